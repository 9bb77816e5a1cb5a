"""The recorded GPU workloads that `analyze` tests read, at any number of dispatches."""

import csv
import gzip
import io
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple, TextIO

from pipeline.targets.choices import Choices
from pipeline.targets.inputs import frozen
from pipeline.targets.target import Setting
from variants.system.cache import cached, digest
from variants.system.files import copy_writable, files_under
from variants.system.text import decode

FOLDER = "tests/workloads/vcopy"
# Long-form recordings take hundreds of rows per dispatch, and every run needs a fresh copy.
_LARGEST_SCALED_BYTES = 2 << 30
_WAY_ON = "Pass --own-workloads to let each revision read its own, or --workload with one that both can read."


class Choice(NamedTuple):
    folder: Path | None
    problem: str = ""
    """Without a folder, why; with one, what to think of if the revision fails on it."""


def choose(choices: Choices, gpu_model: str, setting: Setting) -> Choice:
    if choices.workload:
        hint = "The workload format changed in 3.2, 3.8 and 3.9; if it cannot read yours, record it again."
        return Choice(frozen(choices.workload.resolve(), setting.workdir), hint)
    owner = setting.build if choices.own_workloads else setting.reference
    recorded, own = (build.source / FOLDER / gpu_model for build in (owner, setting.build))
    if not recorded.is_dir():
        return Choice(None, f"{owner.name} has no {FOLDER}/{gpu_model}; name a recording with --workload")
    folder = frozen(recorded, setting.workdir)
    hint = ""
    if own.is_dir() and frozen(own, setting.workdir) != folder:
        hint = (
            f"It was given the recording of {owner.name}, and its own differs: the format may have changed. {_WAY_ON}"
        )
    if setting.size is None:
        return Choice(folder, hint)
    dispatches = int(setting.size)
    if _bytes_per_dispatch(folder) * dispatches > _LARGEST_SCALED_BYTES:
        return Choice(None, f"{dispatches} dispatches of this recording would take over 2 GB")
    key = digest(folder.parent.name, dispatches)
    return Choice(cached(setting.workdir / "inputs" / key, lambda into: scale(folder, into, dispatches)), hint)


def scale(source: Path, destination: Path, dispatches: int) -> None:
    """Repeat the recorded dispatches in every table that has them.

    With only pmc_perf.csv scaled, `analyze` would succeed and silently read the original few.
    """
    for file in files_under(source):
        target = destination / file.relative_to(source)
        table = _dispatch_table(file)
        if table is None:
            copy_writable(file, target)
            continue
        header, column, groups = table
        first = min(groups)
        recorded = [groups[number] for number in sorted(groups)]
        target.parent.mkdir(parents=True, exist_ok=True)
        with _for_writing(target) as stream:
            writer = csv.writer(stream, lineterminator="\n")
            writer.writerow(header)
            for number in range(dispatches):
                rows = recorded[number % len(recorded)]
                writer.writerows([*row[:column], first + number, *row[column + 1 :]] for row in rows)


def _for_writing(path: Path) -> TextIO:
    if path.suffix == ".gz":
        return gzip.open(path, "wt", compresslevel=1, encoding="utf-8", newline="")
    return path.open("w", encoding="utf-8", newline="")


@cache
def _bytes_per_dispatch(folder: Path) -> float:
    tables = filter(None, map(_dispatch_table, files_under(folder)))
    return sum(len(",".join(row)) for _, _, groups in tables for row in groups[min(groups)])


def _dispatch_table(file: Path) -> tuple[list[str], int, dict[int, list[list[str]]]] | None:
    """The header, the position of Dispatch_ID, and the rows of each dispatch; None for any other file."""
    if not file.name.endswith((".csv", ".csv.gz")):
        return None
    data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    header, *rows = [row for row in csv.reader(io.StringIO(decode(data))) if row] or [[]]
    if "Dispatch_ID" not in header or not rows:
        return None
    column = header.index("Dispatch_ID")
    groups = defaultdict(list)
    for row in rows:
        groups[int(float(row[column]))].append(row)
    return header, column, groups
