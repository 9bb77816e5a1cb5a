"""Chooses which warnings, failures and differing outputs come first where there is no room for all."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from pipeline.model.names import listing
from pipeline.model.report import Failure, OutputCheck, Report
from pipeline.model.runs import Case
from plots.wording import words

_MOST_NAMED = 8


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


def failures(report: Report, most: int, most_named: int = _MOST_NAMED) -> tuple[list[Failure], int]:
    """Returns up to `most` failures to show, and the number of those that they do not mention.

    Sides that fail in the same way are named together. A test that fails at several sizes is shown once. Of several
    tests that end in the same traceback, the first is shown, and its reason names up to `most_named` of the others.
    """
    alike: dict[tuple[Case, str, str], list[str]] = defaultdict(list)
    for failure in report.failures:
        alike[failure.case, failure.reason, failure.stderr].append(failure.variant)
    groups: dict[tuple[str, frozenset[str]], dict[str, Failure]] = defaultdict(dict)
    for (case, reason, stderr), names in alike.items():
        by_test = groups[stderr if "Traceback" in stderr else case.test, frozenset(names)]
        by_test.setdefault(case.test, Failure(case, " and ".join(names), reason, stderr))
    shown = list(groups.items())[:most]
    mentioned = sum(len(names) * len(by_test) for (_, names), by_test in shown)
    return [_naming_all(by_test, most_named) for _, by_test in shown], len(report.failures) - mentioned


def _naming_all(by_test: Mapping[str, Failure], most_named: int) -> Failure:
    """Returns the first of the failures that share a traceback, with the other tests' names added to its reason."""
    first, *others = by_test.values()
    if not others:
        return first
    names = listing([str(other.case) for other in others], most=most_named)
    return replace(first, reason=f"{first.reason.removesuffix('.')}. Same traceback in: {names}.")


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
