"""Chooses which warnings, failures and differing outputs come first where there is no room for all."""

from collections import defaultdict

from pipeline.model.names import listing
from pipeline.model.report import Failure, OutputCheck, Report
from pipeline.model.runs import Case
from plots.wording import words


def one_line(name: str) -> str:
    """Returns a user's text as one printable line."""
    return " ".join(words.printable(name).split())


def notes_by_test(report: Report) -> dict[str, list[str]]:
    """Returns the warnings that are about a single test, by test, and without the test's name before them."""
    notes = defaultdict(list)
    for warning in report.warnings:
        if test := _test_of(warning, report):
            notes[test].append(warning.removeprefix(f"{test}: "))
    return dict(notes)


def general_first(report: Report) -> list[str]:
    """Returns the warnings, with the general ones first, since those may put every cell in doubt.

    Tests that have the same warning share one line.
    """
    tests: dict[str, list[str]] = defaultdict(list)
    for test, test_notes in notes_by_test(report).items():
        for note in test_notes:
            tests[note].append(test)
    general = [warning for warning in report.warnings if not _test_of(warning, report)]
    return [*general, *(f"{listing(names, most=3)}: {note}" for note, names in tests.items())]


def failures(report: Report, most: int) -> tuple[list[Failure], int]:
    """Returns up to `most` failures to show, and the number of the others.

    Sides that fail in the same way are named together. A test that fails at several sizes is shown once. Of several
    tests that end in the same traceback, only the first is shown.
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
    """Returns up to `most` differing outputs to show, and the number of the others.

    Each test is shown once, since one changed line tends to show at every size, and on every variant of the branch.
    """
    differing = [check for check in report.outputs if check.status == "differs"]
    first: dict[str, OutputCheck] = {}
    for check in differing:
        first.setdefault(check.case.test, check)
    shown = list(first.values())[:most]
    return shown, len(differing) - len(shown)


def _test_of(warning: str, report: Report) -> str | None:
    """Returns the test that a warning is about, if any. Such a warning starts with the test's name and a colon."""
    test, colon, _ = warning.partition(": ")
    return test if colon and test in report.results_of else None
