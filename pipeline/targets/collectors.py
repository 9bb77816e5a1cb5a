"""Collectors: functions that read the numbers that a finished program reported itself, and return them as runs.

In this module, a harness is a program that runs and times benchmarks itself, such as pytest-benchmark.
"""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pipeline.measure.work import FinishedProcess
from pipeline.model.metrics import Metric
from pipeline.model.names import listing
from pipeline.model.runs import Case, Run
from pipeline.readers.benchmarks import patterns
from pipeline.readers.benchmarks.formats import FORMATS, shown_format
from pipeline.readers.benchmarks.results import LIMIT_MB, Results, UnreadableError, as_runs
from pipeline.targets.harness_commands import RESULTS_FILE
from variants.system.errors import UsageError
from variants.system.process import OUTPUT_LIMIT_BYTES, end_of
from variants.system.text import decode_output, read_text

_ENDS_BYTES = 1 << 16
_PYTEST_FOUND_NO_TEST = 5
_TOO_MUCH = f"it printed over {OUTPUT_LIMIT_BYTES >> 20} MB, which is the limit"
_NO_PLUGIN = 'Add packages = ["pytest-benchmark"] under [target].'
_HARNESS_FLAGS = {
    "pytest-benchmark": r"--benchmark-(only|json|save|autosave|quiet)\b",
    "google-benchmark": r"--benchmark_(out|filter|min_time|repetitions)=",
    "go": r"\bgo test\b.* --?bench\b| --?test\.bench\b",
}


@dataclass(frozen=True)
class Wanted:
    """The benchmarks that --tests asks for; without patterns, all."""

    patterns: tuple[str, ...] = ()

    def holds(self, case: Case, spelling: str) -> bool:
        """Whether --tests asks for a benchmark: by its name, a row such as 'sort [64]', a glob, or part of a name."""
        row = str(case).replace(" ", "")
        return not self.patterns or any(
            row.endswith(pattern.replace(" ", ""))
            or (pattern in name and not re.match(r"\d", name.partition(pattern)[2] if pattern[-1].isdigit() else ""))
            or ("[" not in pattern and fnmatch.fnmatchcase(name, pattern))
            for pattern in self.patterns
            for name in (case.test, spelling)
        )

    def names(self, full_case: Case | None) -> bool:
        """Whether a pattern is exactly the benchmark's full name. A report often shows a shorter name."""
        return full_case is not None and not {full_case.test, str(full_case)}.isdisjoint(self.patterns)


def of_harness(name: str, counters: Sequence[Metric], wanted: Wanted, process: FinishedProcess) -> list[Run]:
    """Read a harness's results in the format `name`. Return the command's run, and then a run for each benchmark.

    If the harness reports that one benchmark failed, the other benchmarks are still judged.
    """
    run, outcome = process.run, process.outcome
    if outcome.timed_out or outcome.status < 0:
        return [run]
    if "unrecognized arguments: --benchmark-json" in run.stderr:
        return [replace(run, reason=f"{outcome.reason}. {_NO_PLUGIN}")]
    said, file = _printed(process, process.stdout), process.scratch / RESULTS_FILE
    try:
        if not FORMATS[name].shown:
            text = said
            if outcome.stdout_cut:
                raise UnreadableError(_TOO_MUCH)
        else:
            # A name may hold a path, which must read the same on every side.
            text = process.clean(read_text(file, "a harness's results", LIMIT_MB)) if file.exists() else ""
        results = FORMATS[name].read(text, said)
    except (UnreadableError, UsageError) as error:
        return [_failed(process, f"gave results that cannot be read as {name}: {error}") if outcome.ok else run]
    if wanted.patterns and not results.cases and outcome.status in (0, _PYTEST_FOUND_NO_TEST):
        return [_unmatched(run, wanted, results)]
    if not outcome.ok and (results.error or not results.failed or outcome.status > 127):
        return [run]
    if results.error:
        return [_failed(process, results.error)]
    if not results.cases:
        hint = "Check the format, and that the command runs benchmarks"
        return [_failed(process, f"reported no benchmark in the format {name}. {hint}")]
    absent = [metric.name for metric in counters if metric.name not in results.metrics]
    if absent and not (wanted.patterns or results.failed):
        return [_failed(process, f"reported no counter {listing(absent)}. It has {listing(list(results.metrics))}")]
    _keep_declared(results, counters)
    passed = replace(run, status="ok", reason="", stderr="", blobs={})
    return _runs(passed, results, wanted, process)


def of_patterns(
    found: Sequence[patterns.Pattern], ignored: Sequence[str], wanted: Wanted, process: FinishedProcess
) -> list[Run]:
    run = process.run
    if run.status != "ok":
        return [run]
    said = _printed(process, process.stdout)
    try:
        if process.outcome.stdout_cut:
            raise UnreadableError(_TOO_MUCH)
        results = patterns.read(found, f"{said}\n{_printed(process, _stderr(process))}")
    except UnreadableError as error:
        return [_failed(process, f"gave no result: {error}")]
    if "output" in run.blobs:
        expressions = [re.compile(expression) for expression in ignored]
        lines = patterns.other_lines(found, said).splitlines()
        rest = "".join(
            f"{line.rstrip()}\n" for line in lines if not any(expression.search(line) for expression in expressions)
        )
        run = replace(run, blobs={**run.blobs, "output": process.blobs.add_text([rest])})
    return _runs(run, results, wanted, process)


def marked_if_harness(words: Sequence[str], process: FinishedProcess) -> Run:
    """Return the command's run, with `looks_like` set to a format's name if the command seems to be a harness.

    This is for a test that names no format. The format is guessed from the output, or else from flags in `words`.
    """
    if process.run.status != "ok":
        return process.run
    with process.stdout.open("rb") as stream:
        start = stream.read(_ENDS_BYTES)
        stream.seek(max(stream.seek(0, 2) - _ENDS_BYTES, len(start)))
        shown = shown_format(process.clean(decode_output(start + stream.read())))
    typed = (name for name, flags in _HARNESS_FLAGS.items() if re.search(flags, " ".join(words)))
    return replace(process.run, looks_like=shown or next(typed, ""))


def _runs(run: Run, results: Results, wanted: Wanted, process: FinishedProcess) -> list[Run]:
    """Return the command's run, and then a run for each wanted benchmark.

    The command's run carries the definitions of the metrics, and the warnings.
    """
    rows = {case: Case(case.test, _placed(run.case, case).size) for case in results.cases}
    chosen = {
        case
        for case, row in rows.items()
        if wanted.holds(row, results.spellings.get(case, "")) or wanted.names(results.full_cases.get(case))
    }
    if not chosen:
        return [_unmatched(run, wanted, results)]
    like = replace(run, values={}, blobs={}, job=run.case, outlived_s=0.0, unfinished=(), looks_like="")
    notes = tuple(f"{run.case.test}: {warning[0].upper()}{warning[1:]}" for warning in results.warnings)
    run = replace(run, metrics=tuple(results.metrics.values()), notes=(*run.notes, *notes))
    others = []
    for case, benchmark in zip(results.cases, as_runs(results, like, partial(_placed, run.case)), strict=True):
        if benchmark.case != run.case:
            others += [benchmark] * (case in chosen)
        elif benchmark.status == "failed":
            return [_failed(process, benchmark.reason)]
        else:
            run = replace(run, values={**run.values, **benchmark.values}, steps=benchmark.steps)
            run = replace(run, units=benchmark.units, namesakes=benchmark.namesakes, traits=benchmark.traits)
    if run.round == 0 and chosen.issubset(results.failed):
        # Nothing worked in the warm-up, and every round would be the same.
        run = _failed(process, "passed no benchmark")
    return [run, *others]


def _placed(parent: Case, case: Case) -> Case:
    test = parent.test if case.size is None or parent.size is None else str(parent)
    return Case(f"{test}/{case.test}" if case.test else test, parent.size if case.size is None else case.size)


def _keep_declared(results: Results, counters: Sequence[Metric]) -> None:
    """Drop the custom counters that are not in `counters` from `results`, and add a remark that says so.

    A counter that the benchmark's author defined can be judged only if the configuration says which way is better.
    """
    declared = {metric.name: metric for metric in counters}
    unknown = [name for name in results.undefined if name not in declared]
    results.drop(set(unknown))
    results.metrics.update((name, metric) for name, metric in declared.items() if name in results.metrics)
    if unknown:
        results.remarks.append(
            f"nothing says whether more or less of {listing(unknown)} is better, so that is not judged. To judge it, "
            f'add metrics.{unknown[0]}.better = "lower" or "higher" to the test.'
        )


def _unmatched(run: Run, wanted: Wanted, results: Results) -> Run:
    names = list(dict.fromkeys(case.test for case in results.cases))
    known = f". These exist: {listing(names, most=20)}" if names else ""
    reason = f"no benchmark matches {listing([repr(pattern) for pattern in wanted.patterns])} in {run.test}{known}"
    return replace(run, status="missing", values={}, blobs={}, reason=reason, stderr="", is_unmatched=True)


def _failed(process: FinishedProcess, reason: str) -> Run:
    reason = f"{reason.rstrip('.')}."
    return replace(process.run, status="failed", values={}, blobs={}, reason=reason, stderr=_ending(process))


def _ending(process: FinishedProcess) -> str:
    return "\n".join(filter(None, map(end_of, (_stderr(process), process.stdout)))) or "(it printed nothing)"


def _stderr(process: FinishedProcess) -> Path:
    return process.stdout.with_name("stderr")


def _printed(process: FinishedProcess, path: Path) -> str:
    with path.open("rb") as stream:
        return re.sub(r"\r\n?", "\n", process.clean(decode_output(stream.read(OUTPUT_LIMIT_BYTES))))
