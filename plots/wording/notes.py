"""Users' names, and which of the report's warnings and troubles come first where there is no room for all."""

from collections import defaultdict

from pipeline.model.names import listing
from pipeline.model.report import Failure, OutputCheck, Report
from pipeline.model.runs import Case
from plots.wording import words


def one_line(name: str) -> str:
    return " ".join(words.printable(name).split())


def notes_by_test(report: Report) -> dict[str, list[str]]:
    notes = defaultdict(list)
    for warning in report.warnings:
        if test := _test_of(warning, report):
            notes[test].append(warning.removeprefix(f"{test}: "))
    return dict(notes)


def general_first(report: Report) -> list[str]:
    """The warnings. Those that put every cell in doubt must not sink among those about one test, which are grouped."""
    tests: dict[str, list[str]] = defaultdict(list)
    for test, own in notes_by_test(report).items():
        for note in own:
            tests[note].append(test)
    general = [warning for warning in report.warnings if not _test_of(warning, report)]
    return [*general, *(f"{listing(names, most=3)}: {note}" for note, names in tests.items())]


def failures(report: Report, most: int) -> tuple[list[Failure], int]:
    """Those to show, and how many are left. Sides that fail alike are named together, and a test's sizes count once.

    So do tests that end in the very same traceback.
    """
    alike: dict[tuple[Case, str, str], list[str]] = defaultdict(list)
    for failure in report.failures:
        alike[failure.case, failure.reason, failure.stderr].append(failure.variant)
    first: dict[tuple[str, frozenset[str]], Failure] = {}
    for (case, reason, stderr), names in alike.items():
        first.setdefault(
            (stderr if "Traceback" in stderr else case.test, frozenset(names)),
            Failure(case, " and ".join(names), reason, stderr),
        )
    shown = list(first.items())[:most]
    return [failure for _, failure in shown], len(report.failures) - sum(len(names) for (_, names), _ in shown)


def differing_outputs(report: Report, most: int) -> tuple[list[OutputCheck], int]:
    """As `failures`. One changed line tends to show in every size of a test, and in every variant of the branch."""
    differing = [check for check in report.outputs if check.status == "differs"]
    first: dict[str, OutputCheck] = {}
    for check in differing:
        first.setdefault(check.case.test, check)
    shown = list(first.values())[:most]
    return shown, len(differing) - len(shown)


def _test_of(warning: str, report: Report) -> str | None:
    """A warning about one test starts with its name and a colon."""
    test, colon, _ = warning.partition(": ")
    return test if colon and test in report.results_of else None
