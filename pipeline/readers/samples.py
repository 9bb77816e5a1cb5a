"""Reads our own samples.csv, also after a spreadsheet has saved it."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from pipeline.model.metrics import BUILT_IN, Metric, own_metric
from pipeline.model.runs import Curve, Run, Size
from variants.system.cache import digest
from variants.system.errors import UsageError, did_you_mean
from variants.system.text import read_text

LIMIT_MB = 512
# samples.csv gives a unit and a direction only for metrics that a program reports itself. Those of the built-in metrics
# are looked up here.
_METRICS = {metric.name: metric for metric in BUILT_IN}
_NEEDED = ("test", "size", "variant", "round", "metric", "value")
_OPTIONAL = ("sitting", "unit", "better", "resolution")
_MOST_TITLE_LINES = 20
_LARGEST = 1e30
_ABSENT = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_SPACES = re.compile(r"[\s'\u2019]")
_FORMS = {
    ".": re.compile(r"[-+]?(?:\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?(?:[eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?(?:[eE][-+]?\d+)?"),
}


def read_samples(path: Path) -> list[Run]:
    text = read_text(path, "a samples.csv", LIMIT_MB)
    mark = _decimal_mark(path, text)

    @lru_cache(maxsize=4096)
    def number(cell: str, may_be_negative: bool = False) -> float:
        digits = _SPACES.sub("", cell).replace("\u2212", "-")
        if not _FORMS[mark].fullmatch(digits):
            raise ValueError(cell)
        value = float(digits.replace(".", "").replace(",", ".") if mark == "," else digits.replace(",", ""))
        if value and not 1 / _LARGEST < (abs(value) if may_be_negative else value) < _LARGEST:
            raise ValueError(cell)
        return value

    found: dict[tuple[str, str, int, str], dict[str, dict[Size, float]]] = defaultdict(lambda: defaultdict(dict))
    defined: dict[str, Metric] = {}
    steps: dict[tuple[str, Size, str], dict[str, float]] = defaultdict(dict)
    for line, (test, size, variant, round_, metric, value, session, unit, better, step) in _rows(path, text):
        where, metric = f"{path}, line {line}", _unquoted(metric)
        if (definition := _definition(metric, unit, better.lower())) is None:
            raise UsageError(
                f"{where}: '{metric}' is not a metric.{did_you_mean(metric, _METRICS)} Correct or delete the row; or, "
                "for a program's own metric, put lower or higher into a column named better."
            )
        if (first := defined.setdefault(metric, definition)) is not definition and first != definition:
            raise UsageError(f"{where}: an earlier row gives {metric} another unit or direction. Make them alike.")
        if not (test and variant):
            raise UsageError(f"{where}: the test or the variant is empty. Fill in every row.")
        try:
            at = None if size.lower() in _ABSENT else _int_if_whole(number(size))
            key = (_unquoted(test), _unquoted(variant), int(number(round_)), session)
            measured = math.nan if value.lower() in _ABSENT else number(value, definition.is_self_reported)
            if step.lower() not in _ABSENT:
                steps[key[0], at, key[1]][metric] = number(step)
        except ValueError:
            raise UsageError(
                f"{where}: size '{size}', round '{round_}' and value '{value}' must be numbers from 0 to {_LARGEST:g}"
                f"{', as must a resolution; only the value may be negative' * definition.is_self_reported}. "
                "Format these columns as plain numbers, and save the file again."
            ) from None
        if definition.role == "curve" and not isinstance(at, int):
            raise UsageError(f"{where}: {metric} needs a size in whole bytes, not '{size}'. Fill in every row.")
        if math.isfinite(measured) and found[key][metric].setdefault(at, measured) != measured:
            raise UsageError(f"{where}: an earlier row has another value for the same run. Delete one of them.")
    if not found:
        raise UsageError(f"{path} has no values under its header. Name a samples.csv that holds some.")
    runs = _with_distinct_rounds([run for key, values in found.items() for run in _runs(*key, values, defined, path)])
    own = tuple(metric for metric in defined.values() if metric.is_self_reported)
    return [_with_definitions(run, own, steps) for run in runs] if own else runs


@lru_cache(maxsize=1024)
def _definition(name: str, unit: str, better: str) -> Metric | None:
    if name and better in ("lower", "higher"):
        return own_metric(name, _unquoted(unit), lower_is_better=better == "lower")
    return None if better else _METRICS.get(name)


def _with_definitions(
    run: Run, own: Sequence[Metric], steps: Mapping[tuple[str, Size, str], Mapping[str, float]]
) -> Run:
    """Adds to a run its resolutions and the definitions of its metrics.

    Each run has its own definitions, since `compare` may take only some of the file's variants.
    """
    used = tuple(metric for metric in own if metric.name in run.values)
    return replace(run, metrics=used, steps=steps.get((run.test, run.size, run.variant), {}))


def _rows(path: Path, text: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number, and its cells in the order of _NEEDED, followed by those of _OPTIONAL."""
    skipped, separator, titles = _header(path, text)
    places = [titles.index(name) if name in titles else -1 for name in (*_NEEDED, *_OPTIONAL)]
    # io.StringIO would copy the text, at four bytes a letter.
    lines = islice((line[0] for line in re.finditer(r".*\n|.+", text)), skipped, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t")
    unended = 0 if text.endswith("\n") else text.count("\n") + 1
    try:
        for row in reader:
            if any(map(str.strip, row[len(titles) :])):
                raise UsageError(
                    f"{path}, line {skipped + reader.line_num} has more cells than the header. Quote its "
                    f"'{separator}', or save the file again from the spreadsheet."
                )
            cells = [row[place].strip() if 0 <= place < len(row) else "" for place in places]
            if any(cells) and cells[4].lower() != "metric" and not (row[0].startswith("#") and not cells[4]):
                if len(row) <= max(places) and skipped + reader.line_num == unended:
                    raise UsageError(f"{path} is cut off in line {unended}. Copy it again, or delete that line.")
                yield skipped + reader.line_num, cells
    except csv.Error as error:
        raise UsageError(f"{path}, line {skipped + reader.line_num} is not CSV ({error}). Save it again.") from None


def _header(path: Path, text: str) -> tuple[int, str, list[str]]:
    """The line number of the header, its separator, and its titles in lower case."""
    for number, line in enumerate(text[:20_000].replace("\0", "").split("\n")[:_MOST_TITLE_LINES], 1):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t"), [])
            titles = [cell.strip().lower() for cell in cells]
            if set(_NEEDED) <= set(titles):
                return number, separator, titles
    raise UsageError(
        f"{path} has no header with the columns {', '.join(_NEEDED)}. "
        "Name a samples.csv that perf-compare wrote, saved as CSV."
    )


def _decimal_mark(path: Path, text: str) -> str:
    """The file's decimal mark, '.' or ','. The first number that is valid with only one of the two decides."""
    doubtful = ""
    for line, cells in _rows(path, text):
        for cell in (cells[5], cells[1]):
            marks = [mark for mark, form in _FORMS.items() if form.fullmatch(_SPACES.sub("", cell))]
            if len(marks) == 1:
                return marks[0]
            if marks and ("," in cell or ("." in cell and _header(path, text)[1] != ",")):
                doubtful = doubtful or f"line {line}: '{cell}'"
    if doubtful:
        raise UsageError(
            f"{path}, {doubtful} may have decimals or thousands, and no other number says which. "
            "Save the file with more decimals, or without a thousands separator."
        )
    return "."


def _with_distinct_rounds(runs: list[Run]) -> list[Run]:
    """The runs, with their rounds renumbered if two would be the same round of the same case and side.

    That happens where files were joined, and a store would keep only one of the two.
    """
    if len({(run.case, run.kind, run.variant, run.round) for run in runs}) == len(runs):
        return runs
    numbers = {key: number for number, key in enumerate(sorted({(run.session, run.round) for run in runs}), 1)}
    return [replace(run, round=numbers[run.session, run.round]) for run in runs]


def _int_if_whole(number: float) -> int | float:
    return int(number) if number.is_integer() else number


def _unquoted(name: str) -> str:
    """A name without the quote that we put before it so that a spreadsheet does not run it as a formula."""
    return name[1:] if name.startswith("'") and name[1:].lstrip().startswith(tuple("=+-@'")) else name


def _runs(
    test: str,
    variant: str,
    number: int,
    session: str,
    metrics: dict[str, dict[Size, float]],
    defined: Mapping[str, Metric],
    path: Path,
) -> Iterator[Run]:
    # Without the column `sitting`, nothing shows that two sides took turns, so each side gets a session of its own.
    session = session or f"samples-{digest(path.resolve(), variant)}"
    curves = {name: points for name, points in metrics.items() if defined[name].role == "curve"}
    if curves:
        sizes = tuple(sorted({int(size or 0) for points in curves.values() for size in points}))
        values = {name: tuple(points.get(size, math.nan) for size in sizes) for name, points in curves.items()}
        yield Run(test, None, variant, number, session, curve=Curve(sizes, values))
    single: dict[tuple[Size, bool], dict[str, float]] = defaultdict(dict)
    for name, points in metrics.items():
        for size, value in () if name in curves or (curves and defined[name].of_curve) else points.items():
            single[size, defined[name].role == "profiled"][name] = value
    for (size, profiled), measured in single.items():
        yield Run(test, size, variant, number, session, "scalene" if profiled else "bare", values=measured)
