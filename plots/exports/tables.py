"""Writes heatmap_data.csv and samples.csv."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from pipeline.model.report import Report, Series
from plots.wording import words


def write(report: Report, folder: Path) -> None:
    if report.compared:
        save(folder / "heatmap_data.csv", _changes(report))
    with (folder / "samples.csv").open("w", newline="", encoding="utf-8") as stream:
        stream.writelines(_samples(report))


def save(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, lineterminator="\n").writerows(rows)


def as_text(name: str) -> str:
    """Puts a quote before a name such as `=1+1`, so that a spreadsheet shows it instead of running it as a formula."""
    name = words.printable(name)
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@", "'")) else name


def _changes(report: Report) -> Iterator[Sequence[object]]:
    """Yields the rows of heatmap_data.csv, in the layout of rocSHMEM's file of that name.

    There are three header rows, and the columns are sorted by variant and metric. Unlike in the heatmap, a positive
    change always means that the value rose, whether that is better or worse.
    """
    changes = {(result.case, result.variant, result.metric): result.change_pct for result in report.results}
    columns = sorted({(variant, metric) for _, variant, metric in changes})
    yield ["variant", *(as_text(variant) for variant, _ in columns)]
    yield ["metric", *(as_text(metric) for _, metric in columns)]
    yield ["test", *[""] * len(columns)]
    for case in dict.fromkeys(result.case for result in report.results):
        yield [as_text(str(case)), *(changes.get((case, *column)) for column in columns)]


def _samples(report: Report) -> Iterator[str]:
    """Yields the text of samples.csv in pieces, one for each `Series`.

    There may be millions of rows, so the parts that rows share are formatted only once.
    """
    has_own = any(series.definition.is_self_reported for series in report.series)
    definition_columns = ",unit,better,resolution" if has_own else ""
    yield f"test,size,variant,round,metric,value,outlier,sitting{definition_columns}\n"
    order = {variant.name: place for place, variant in enumerate(report.experiment.variants)}
    for series in sorted(report.series, key=lambda series: order[series.variant]):
        starts = [f"{_cell(series.test)},{'' if size is None else size}," for size in series.sizes]
        tails = _definitions(series) if has_own else ["\n"] * len(starts)
        lines = []
        for (session, number), values, kept in zip(
            series.rounds, series.values.tolist(), series.kept.tolist(), strict=True
        ):
            middle = f"{_cell(series.variant)},{number},{_cell(series.metric)},"
            ends = (f",1,{_cell(session)}", f",0,{_cell(session)}")
            lines += [
                f"{start}{middle}{value!r}{ends[is_kept]}{tail}"
                for start, value, is_kept, tail in zip(starts, values, kept, tails, strict=True)
                if is_kept or math.isfinite(value)
            ]
        yield "".join(lines)


def _definitions(series: Series) -> list[str]:
    """Returns, for each size, the last three columns of its rows: unit, better and resolution.

    They let `compare` judge a program's own metric from this file alone.
    """
    metric = series.definition
    if not metric.is_self_reported:
        return [",,,\n"] * len(series.sizes)
    better = ""
    if metric.role != "undefined":
        better = "lower" if metric.lower_is_better else "higher"
    unit = metric.unit and _cell(metric.unit)
    return [f",{unit},{better},{step or ''}\n" for step in series.steps or [0] * len(series.sizes)]


@lru_cache(maxsize=1024)
def _cell(name: str) -> str:
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerow([as_text(name)])
    return stream.getvalue().removesuffix("\n")
