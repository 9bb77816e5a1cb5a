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
    """For the answer. Nothing unless the variant changes code, and none of that ran."""
    found = next((own for own in report.coverage if own.variant == variant and own.is_untested), None)
    if found is None:
        return ""
    names = [name for file in found.files for name in _functions(file) or [file.name]]
    return f"the tests did not run the change ({listing(list(dict.fromkeys(names)), most=_MOST_IN_THE_ANSWER)})"


def gaps(report: Report) -> list[str]:
    """A line for each change of which a part did not run or may not have, or that has nothing to run."""
    return [line for found, line in _lines(report) if not _is_whole(found)]


def confirmations(report: Report) -> list[str]:
    """A line for each change that ran in full."""
    return [line for found, line in _lines(report) if _is_whole(found)]


def _is_whole(found: Coverage) -> bool:
    return bool(found.files) and all(file.ran == file.changed for file in found.files)


def _lines(report: Report) -> Iterator[tuple[Coverage, str]]:
    """Variants with the same changes and the same findings share a line."""
    groups: dict[Coverage, list[str]] = {}
    for found in report.coverage:
        groups.setdefault(found._replace(variant=""), []).append(found.variant)
    for found, variants in groups.items():
        where = "" if variants == report.compared else f" On {listing(variants)}:"
        yield found, f"{where} {' '.join(filter(None, _sentences(found, report)))}".strip()


def _sentences(found: Coverage, report: Report) -> Iterator[str]:
    files = found.files
    if not files:
        yield _NO_CODE
        return
    if _is_whole(found):
        amounts = _amounts(files, is_whole=True)
        if all(file.is_by_line for file in files):
            yield f"The tests ran all of the change ({amounts})."
        else:
            yield f"The tests used all of the change ({amounts}). A file counts as a whole, whichever of its lines ran."
        return
    unknown = [file.name for file in files if file.unknown]
    if any(file.ran or not file.unknown for file in files):
        yield f"The tests ran {'at least ' * bool(unknown)}{_amounts(files, is_whole=False)}."
    places = [
        f"{listing(_functions(file), most=_MOST_NAMED)} in {file.name}" if _functions(file) else file.name
        for file in files
        if file.ran + file.unknown < file.changed
    ]
    yield f"Not reached: {listing(places, '; ', _MOST_NAMED)}." if places else ""
    yield f"It cannot be told whether the tests ran the changes in {listing(unknown, most=3)}." if unknown else ""
    skipped = [test.name for test in report.tests if test.skipped]
    if found.is_untested and skipped:
        yield f"Skipped tests might reach it: {listing(skipped, most=_MOST_NAMED)}."
    yield _TO_BUILD if found.lacks_a_build else ""


def _functions(file: FileCoverage) -> list[str]:
    return [name for name in file.unreached if name != MODULE]


def _amounts(files: Sequence[FileCoverage], *, is_whole: bool) -> str:
    parts: list[str] = []
    for is_by_line in (True, False):
        if own := [file for file in files if file.is_by_line == is_by_line]:
            noun = "line" if is_by_line else "other file" if parts else "file"
            total = words.plural(sum(file.changed for file in own), noun if is_whole or parts else f"changed {noun}")
            parts.append(total if is_whole else f"{sum(file.ran for file in own)} of {total}")
    return " and ".join(parts)
