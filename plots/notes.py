"""Users' names and the report's warnings, as pictures and text files show them."""

from collections import defaultdict

from pipeline.model.report import Report
from plots import words


def one_line(name: str) -> str:
    return " ".join(words.printable(name).split())


def notes_by_test(report: Report) -> dict[str, list[str]]:
    """The warnings that are about one test. They start with its name and a colon."""
    notes = defaultdict(list)
    for warning in report.warnings:
        test, colon, note = warning.partition(": ")
        if colon and test in report.results_of:
            notes[test].append(note)
    return dict(notes)
