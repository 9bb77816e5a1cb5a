"""Sentences on how much of the change the tests ran."""

from collections.abc import Iterator, Sequence

from pipeline.model.changed_code import Coverage, FileCoverage
from pipeline.model.names import listing
from pipeline.model.outline import MODULE
from pipeline.model.report import Report
from plots.wording import words

_MOST_IN_THE_ANSWER, _MOST_NAMED = 2, 6
_TO_BUILD = "Nothing compiles the changed code: set build, or install = true, under [target] in perf-compare.toml."
_NO_CODE = "Only comments, layout, documentation, tests or the settings of other tools have changed."


def untested_clause(report: Report, variant: str) -> str:
    """Returns a clause such as 'the tests did not run the change (parse)' for the variant's answer.

    It is empty unless the variant changes code and none of that code ran.
    """
    untested = next(
        (coverage for coverage in report.coverage if coverage.variant == variant and coverage.is_untested), None
    )
    if untested is None:
        return ""
    names = [name for file in untested.files for name in _functions(file) or [file.name]]
    return f"the tests did not run the change ({listing(list(dict.fromkeys(names)), most=_MOST_IN_THE_ANSWER)})"


def gaps(report: Report) -> list[str]:
    """Returns a line for each variant whose changed code did not all run, may not have, or that changes no code.

    An example is 'The tests ran 3 of 5 changed lines. Not reached: parse in a.py.'
    """
    return [line for coverage, line in _lines(report) if not _is_whole(coverage)]


def confirmations(report: Report) -> list[str]:
    """Returns a line such as 'The tests ran all of the change (5 lines).' for each variant of which that is true."""
    return [line for coverage, line in _lines(report) if _is_whole(coverage)]


def _is_whole(coverage: Coverage) -> bool:
    return bool(coverage.files) and all(file.ran == file.changed for file in coverage.files)


def _lines(report: Report) -> Iterator[tuple[Coverage, str]]:
    """Yields each coverage with its line. Variants with the same changes and the same coverage share a line."""
    groups: dict[Coverage, list[str]] = {}
    # Where every test failed, the failures are the news, and what code they reached would only distract from them.
    all_failed = {result.variant for result in report.results} - {
        result.variant for result in report.results if result.verdict != "failed"
    }
    for coverage in (coverage for coverage in report.coverage if coverage.variant not in all_failed):
        groups.setdefault(coverage._replace(variant=""), []).append(coverage.variant)
    for coverage, variants in groups.items():
        where = "" if variants == report.compared else f" On {listing(variants)}:"
        yield coverage, f"{where} {' '.join(filter(None, _sentences(coverage, report)))}".strip()


def _sentences(coverage: Coverage, report: Report) -> Iterator[str]:
    files = coverage.files
    if not files:
        yield _NO_CODE
        return
    if _is_whole(coverage):
        amounts = _amounts(files, is_whole=True)
        if all(file.is_by_line for file in files):
            yield f"The tests ran all of the change ({amounts})."
        else:
            yield f"The tests used all of the change ({amounts}). A file counts as a whole, whichever of its lines ran."
        return
    unknown = [file.name for file in files if file.unknown]
    if any(file.ran or not file.unknown for file in files):
        yield f"The tests ran {'at least ' if unknown else ''}{_amounts(files, is_whole=False)}."
    places = [
        f"{listing(_functions(file), most=_MOST_NAMED)} in {file.name}" if _functions(file) else file.name
        for file in files
        if file.ran + file.unknown < file.changed
    ]
    yield f"Not reached: {listing(places, '; ', _MOST_NAMED)}." if places else ""
    yield f"It is not known whether the tests ran the changes in {listing(unknown, most=3)}." if unknown else ""
    skipped = [test.name for test in report.tests if test.skipped]
    if coverage.is_untested and skipped:
        yield f"Skipped tests might reach it: {listing(skipped, most=_MOST_NAMED)}."
    yield _TO_BUILD if coverage.lacks_a_build else ""


def _functions(file: FileCoverage) -> list[str]:
    return [name for name in file.unreached if name != MODULE]


def _amounts(files: Sequence[FileCoverage], *, is_whole: bool) -> str:
    """Counts what ran, as in '3 of 5 changed lines and 1 of 2 other files'."""
    parts: list[str] = []
    for is_by_line in (True, False):
        if group := [file for file in files if file.is_by_line == is_by_line]:
            if is_by_line:
                noun = "line"
            elif parts:
                noun = "other file"
            else:
                noun = "file"
            total = words.plural(sum(file.changed for file in group), noun if is_whole or parts else f"changed {noun}")
            parts.append(total if is_whole else f"{sum(file.ran for file in group)} of {total}")
    return " and ".join(parts)
