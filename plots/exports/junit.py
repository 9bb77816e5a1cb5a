"""Writes junit.xml, with a suite for each variant, and a test case for each judged cell and each output check."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from pipeline.model.names import plural
from pipeline.model.report import OutputCheck, Report, Result
from plots.wording import kernel_words, words

# The JUnit element for each verdict that does not pass. An inconclusive cell is `skipped`: it has not passed, and CI
# pages show a skipped case's message.
_OUTCOMES = {"worse": "failure", "failed": "error", "inconclusive": "skipped", "missing": "skipped"}
_OUTPUT_OUTCOMES = {"differs": "failure", "unchecked": "skipped"}
_COUNTS = {"failure": "failures", "error": "errors", "skipped": "skipped"}
_NOT_XML = re.compile("[\ufffe\uffff]")


class _Case(NamedTuple):
    group: str
    name: str
    outcome: str | None
    """The JUnit element for the outcome, such as 'failure', or None for a pass."""
    message: str
    detail: str = ""


def write(report: Report, folder: Path) -> None:
    root = ElementTree.Element("testsuites", name="perf-compare")
    totals: Counter[str | None] = Counter()
    variants = report.compared if report.baseline else report.experiment.side_names
    for variant in variants:
        cases = list(_cases(report, variant))
        outcomes = Counter(case.outcome for case in cases)
        totals += outcomes
        suite = _add(root, "testsuite", name=f"perf-compare {variant}", **_counts(outcomes))
        properties = _add(suite, "properties")
        for side in report.experiment.variants:
            if side.name in (variant, report.baseline):
                _add(properties, "property", name=side.name, value=words.variant_text(side))
        for case in cases:
            element = _add(suite, "testcase", classname=f"{variant}.{case.group}", name=f"{case.group} {case.name}")
            text = f"{case.message}\n{case.detail}".strip()
            if case.outcome:
                _add(element, case.outcome, text, message=case.message)
            else:
                _add(element, "system-out", text)
        _add(suite, "system-out", "\n".join(_remarks(report, variant)))
    for side in report.experiment.unaffected:
        suite = _add(root, "testsuite", name=f"perf-compare {side.name}", **_counts(Counter([None])))
        _add(suite, "testcase", classname=f"{side.name}.perf-compare", name="not affected")
        totals[None] += 1
    root.attrib.update(_counts(totals))
    ElementTree.indent(root)
    (folder / "junit.xml").write_bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True) + b"\n")


def _cases(report: Report, variant: str) -> Iterator[_Case]:
    stderr = {(failure.case, failure.variant): failure.stderr for failure in report.failures}
    for result in report.judged:
        if result.variant == variant:
            detail = "\n".join(stderr.get((result.case, side or ""), "") for side in (variant, report.baseline))
            yield _compared(result, detail) if report.baseline else _alone(result, detail)
    yield from (_output(check) for check in report.outputs if check.variant == variant)
    yield from _kernels(report, variant)
    yield from (_Case(test.name, "not run", "skipped", test.skipped) for test in report.tests if test.skipped)
    if not report.experiment.finished:
        # Without this error an interrupted run could pass, since the tests that it never reached have no case.
        yield _Case("perf-compare", "finished", "error", "the run was interrupted; go on with --resume")


def _kernels(report: Report, variant: str) -> Iterator[_Case]:
    """Yields a test case for each GPU kernel that differs, and one for all of them together."""
    if not (report.kernels and report.baseline):
        return
    # Beside timings, a kernel's figures only explain. They fail a test case if they are what was asked about.
    fails = report.is_only_about_kernels or "kernels" in report.tripped
    for change in (change for change in report.kernels.differing if change.variant == variant):
        kernel, outcome = change.latest.kernel, "failure" if fails and change.status == "worse" else None
        name = f"{kernel_words.short_name(kernel.name)} on {kernel.arch} in {kernel.file}"
        yield _Case("kernels", name, outcome, f"{change.status}: {kernel_words.sentence(change)}", kernel.name)
    outcome = "skipped" if report.kernels.doubts else None
    yield _Case("kernels", "compared", outcome, kernel_words.tally(report.kernels, variant), kernel_words.NO_CLAIM)


def _compared(result: Result, stderr: str) -> _Case:
    parts = [words.verdict_text(result)]
    if result.shown_pct is not None:
        shared = " on a shared CPU" if result.lengthened else ""
        change = f"{words.percent(result.shown_pct)} {words.interval(result.interval_pct)}".strip()
        parts.append(f"{change}, from {words.number(result.baseline)} to {words.number(result.value)}{shared}")
    elif result.difference:
        parts.append(f"from {words.number(result.baseline)} to {words.number(result.value)}")
    message = ": ".join(filter(None, [*parts, result.note]))
    outcome = None if result.is_only_shown and result.verdict != "failed" else _OUTCOMES.get(result.verdict)
    return _Case(str(result.case), result.metric, outcome, message, stderr)


def _alone(result: Result, stderr: str) -> _Case:
    """Returns the test case for a cell without a baseline, which passes if the test ran."""
    if result.value is None:
        return _compared(result, stderr)
    text = f"{words.number(result.value)} in {plural(result.runs, 'run')}"
    return _Case(str(result.case), result.metric, None, text)


def _output(check: OutputCheck) -> _Case:
    return _Case(str(check.case), "output", _OUTPUT_OUTCOMES.get(check.status), f"output {check.status}", check.detail)


def _remarks(report: Report, variant: str) -> Iterator[str]:
    if report.baseline and not report.is_only_about_kernels:
        yield from filter(None, (words.answer(report, variant), words.overall_line(report, variant)))
    yield from (f"Note: {warning}" for warning in report.warnings)


def _counts(outcomes: Counter[str | None]) -> dict[str, str]:
    return {"tests": str(outcomes.total()), **{name: str(outcomes[outcome]) for outcome, name in _COUNTS.items()}}


def _add(parent: ElementTree.Element, tag: str, text: str = "", **attributes: str) -> ElementTree.Element:
    element = ElementTree.SubElement(parent, tag, {name: _legal(value) for name, value in attributes.items()})
    element.text = _legal(text) or None
    return element


def _legal(text: str) -> str:
    return _NOT_XML.sub("\ufffd", words.printable(text))
