"""A stored history: one file in the output folder, which only ever grows. docs/history.md describes the format.

Each line has a checksum, and a reading or the steps that a finished run has announced. A kill can only cut
the last line short. The fields below are the stored format: add to them with a default, and never rename one.
"""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

from pydantic import TypeAdapter
from pydantic_core import from_json

from pipeline.model.history import Announced, History, IntermittentFailure, Pair, Purpose, Reading, Track
from pipeline.model.metrics import Metric
from pipeline.model.report import Result, Verdict
from pipeline.model.runs import Size
from pipeline.store.lines import is_ended, payload_of, sealed
from variants.system.cache import digest, locked, user_lock
from variants.system.errors import UsageError
from variants.system.secrets.masking import Masker

FILE = "history-ledger.jsonl"
FORMAT = 1
LIMIT_GB = 2


@dataclass(frozen=True)
class _Cell:
    """The part of a `Result` that a history needs."""

    test: str
    size: Size
    metric: str
    verdict: Verdict
    baseline: float | None
    value: float | None
    change_pct: float | None
    interval_pct: tuple[float, float] | None
    runs: int
    threshold_pct: float
    estimate_pct: float | None = None
    error: float | None = None
    difference: tuple[float, float, float] | None = None
    note: str = ""
    lengthened: bool = False
    is_minor: bool = False
    is_withheld: bool = False
    is_only_shown: bool = False


@dataclass(frozen=True)
class _Reading:
    test: str
    size: Size
    definition: str
    purpose: Purpose
    before: str
    after: str
    cells: tuple[_Cell, ...] = ()
    metrics: tuple[Metric, ...] = ()
    troubles: Mapping[str, str] = field(default_factory=dict)
    experiment: str = ""
    host: str = ""
    packages: tuple[str, ...] = ()
    only_packages: bool = False
    comparison: str = ""
    causes: Mapping[str, str] = field(default_factory=dict)
    other_output: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    intermittent: tuple[IntermittentFailure, ...] = ()
    is_repeat: bool = False


@dataclass(frozen=True)
class _Line:
    format: int
    reading: _Reading | None = None
    announced: tuple[Announced, ...] = ()
    start: str = ""
    """Said a second time, since a damaged first link would shorten the history."""


_LINE = TypeAdapter(_Line)
_CELL_FIELDS = [one.name for one in fields(_Cell)]
_PLAIN_FIELDS = [one.name for one in fields(Reading) if one.name not in ("pair", "results")]


def exclusive(folder: Path) -> AbstractContextManager[object]:
    """From reading a history to announcing its steps: two runs at once would each measure and report them."""
    lock = user_lock(f"history-{digest(str(folder.resolve()))}")
    return locked(lock, f"Another perf-compare is adding to the history in {folder}; waiting until it ends.")


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE
        self.readings: list[Reading] = []
        self.announced: set[Announced] = set()
        self._starts: set[str] = set()
        self.damaged = 0
        if self.path.exists():
            self._load()

    def _load(self) -> None:
        if self.path.stat().st_size > LIMIT_GB << 30:
            raise UsageError(f"{self.path} has over {LIMIT_GB} GB. Start a new history, in another --outdir.")
        with self.path.open("rb") as stream:
            for text in filter(bytes.strip, stream):
                try:
                    self._take(from_json(payload_of(text)))
                except (ValueError, KeyError, TypeError):
                    self.damaged += is_ended(text)
        if self.damaged and not (self.readings or self.announced):
            raise UsageError(
                f"{self.path} is damaged: none of its lines is as perf-compare wrote it. "
                "Restore it from a copy, or remove it to start a new history."
            )

    def _take(self, content: dict[str, int]) -> None:
        if content["format"] > FORMAT:
            raise UsageError(
                f"{self.path} was written by a newer perf-compare (format {content['format']}; this one reads up to "
                f"{FORMAT}). Upgrade perf-compare to open it."
            )
        line = _LINE.validate_python(content)
        self.readings += [_opened(line.reading)] if line.reading else []
        self.announced.update(line.announced)
        self._starts.update(filter(None, [line.start]))

    @property
    def commits(self) -> set[str]:
        """Those on the line; a release need not be."""
        return self._starts.union(*(reading.pair[2:] for reading in self.readings if reading.pair.purpose == "link"))

    def add(self, reading: Reading) -> Reading:
        """Gives it as every later run will read it."""
        # The reason for a failure is the only text here that may not have come through the store of runs.
        mask = Masker()
        troubles = {commit: mask.setting(reason) for commit, reason in reading.troubles.items()}
        intermittent = tuple(failure._replace(reason=mask.setting(failure.reason)) for failure in reading.intermittent)
        stored = _stored(replace(reading, troubles=troubles, intermittent=intermittent))
        self._append(_Line(FORMAT, stored))
        self.readings.append(_opened(stored))
        return self.readings[-1]

    def announce(self, history: History) -> None:
        new = tuple(key for step in history.steps for key in step.keys if key not in self.announced)
        start = history.commits[0].id
        if new or (self.readings and start not in self._starts):
            self._append(_Line(FORMAT, announced=new, start=start))
            self.announced.update(new)
            self._starts.add(start)

    def _append(self, line: _Line) -> None:
        with self.path.open("a+b") as stream:
            stream.seek(max(stream.tell() - 1, 0))
            if stream.read(1) not in (b"", b"\n"):
                stream.seek(0)
                whole = stream.read()
                cut = whole.rfind(b"\n") + 1
                if payload_of(whole[cut:]):
                    stream.write(b"\n")
                else:
                    stream.truncate(cut)
            stream.write(sealed(_LINE.dump_json(line, exclude_defaults=True)))


def _stored(reading: Reading) -> _Reading:
    track, purpose, before, after = reading.pair
    cells = tuple(_Cell(**{name: getattr(one, name) for name in _CELL_FIELDS}) for one in reading.results)
    metrics = tuple({one.metric: one.definition for one in reading.results}.values())
    plain = {name: getattr(reading, name) for name in _PLAIN_FIELDS}
    return _Reading(*track, purpose, before, after, cells, metrics, **plain)


def _opened(stored: _Reading) -> Reading:
    metrics = {metric.name: metric for metric in stored.metrics}
    results = tuple(
        Result(variant="", outliers=0, output="unchecked", definition=metrics[cell.metric], **vars(cell))
        for cell in stored.cells
    )
    pair = Pair(Track(stored.test, stored.size, stored.definition), stored.purpose, stored.before, stored.after)
    return replace(Reading(pair, results), **{name: getattr(stored, name) for name in _PLAIN_FIELDS})
