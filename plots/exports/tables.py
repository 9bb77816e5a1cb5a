"""heatmap_data.csv and samples.csv."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from pipeline.model.report import Report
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
    """So that a spreadsheet shows a name instead of running it as a formula."""
    name = words.printable(name)
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@", "'")) else name


def _changes(report: Report) -> Iterator[Sequence[object]]:
    """rocSHMEM's shape: three header rows, columns sorted by variant and metric, and no sign flipped."""
    changes = {(r.case, r.variant, r.metric): r.change_pct for r in report.results}
    columns = sorted({(variant, metric) for _, variant, metric in changes})
    yield ["variant", *(as_text(variant) for variant, _ in columns)]
    yield ["metric", *(metric for _, metric in columns)]
    yield ["test", *[""] * len(columns)]
    for case in dict.fromkeys(result.case for result in report.results):
        yield [as_text(str(case)), *(changes.get((case, *column)) for column in columns)]


def _samples(report: Report) -> Iterator[str]:
    """The text of the file, a series at a time. With millions of rows, only what is new in each is formatted."""
    yield "test,size,variant,round,metric,value,outlier,sitting\n"
    order = {variant.name: place for place, variant in enumerate(report.experiment.variants)}
    for series in sorted(report.series, key=lambda series: order[series.variant]):
        starts = [f"{_cell(series.test)},{'' if size is None else size}," for size in series.sizes]
        lines = []
        for (sitting, number), values, kept in zip(
            series.rounds, series.values.tolist(), series.kept.tolist(), strict=True
        ):
            middle = f"{_cell(series.variant)},{number},{series.metric},"
            ends = (f",1,{_cell(sitting)}\n", f",0,{_cell(sitting)}\n")
            lines += [
                f"{start}{middle}{value!r}{ends[is_kept]}"
                for start, value, is_kept in zip(starts, values, kept, strict=True)
                if is_kept or math.isfinite(value)
            ]
        yield "".join(lines)


@lru_cache(maxsize=1024)
def _cell(name: str) -> str:
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerow([as_text(name)])
    return stream.getvalue().removesuffix("\n")
