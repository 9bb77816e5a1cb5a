"""The *ledger*: the append-only file in which `history` keeps its results.

Each line is a CRC-32 in hex, a space and a `_StoredLine` as JSON. It holds either the result of a pair of commits, or
the steps (confirmed changes) that a finished run has reported. A kill can only cut the last line short. A damaged line
is reported, and its pair is measured again.

The fields below are the stored format: add to them with a default, and never rename one. tests/stored/history-1 holds
a ledger that every later release must open.
"""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

from pydantic import TypeAdapter
from pydantic_core import from_json

from pipeline.model.commits import CommitPair, IntermittentFailure, PairResult, Purpose, TaskSeries
from pipeline.model.history import Announced, History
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
class _StoredCell:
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
class _StoredResult:
    """A `PairResult`, whose `failures` are stored as `troubles`."""

    test: str
    size: Size
    definition: str
    purpose: Purpose
    before: str
    after: str
    cells: tuple[_StoredCell, ...] = ()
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
class _StoredLine:
    format: int
    reading: _StoredResult | None = None
    announced: tuple[Announced, ...] = ()
    start: str = ""
    """The history's first commit. The first pair's result names it too, but that line may get damaged."""


_LINE = TypeAdapter(_StoredLine)
_CELL_FIELDS = [member.name for member in fields(_StoredCell)]
_PLAIN_FIELDS = [member.name for member in fields(PairResult) if member.name not in ("pair", "cells", "failures")]


def exclusive(folder: Path) -> AbstractContextManager[object]:
    """Return the lock of the folder's ledger.

    Hold it from loading the history until its steps are announced, so that two runs do not both report them as new.
    """
    lock = user_lock(f"history-{digest(str(folder.resolve()))}")
    return locked(lock, f"Another perf-compare is adding to the history in {folder}; waiting until it ends.")


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE
        self.results: list[PairResult] = []
        self.announced: set[Announced] = set()
        self._starts: set[str] = set()
        self.damaged = 0
        """The number of whole lines that could not be read."""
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
        if self.damaged and not (self.results or self.announced):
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
        self.results += [_opened(line.reading)] if line.reading else []
        self.announced.update(line.announced)
        self._starts.update(filter(None, [line.start]))

    @property
    def commits(self) -> set[str]:
        """The stored commits of the followed branch: the history's starts, and the commits of its "link" results.

        Other results are left out, since a "drift" may be measured from a release that is not on the branch.
        """
        return self._starts.union(*(result.pair.commits for result in self.results if result.pair.purpose == "link"))

    def add(self, result: PairResult) -> PairResult:
        """Store a result, and return it as every later run will read it."""
        # Mask the reasons for failures. All other text here comes from stored runs, and so is masked already.
        mask = Masker()
        failures = {commit: mask.setting(reason) for commit, reason in result.failures.items()}
        intermittent = tuple(failure._replace(reason=mask.setting(failure.reason)) for failure in result.intermittent)
        stored = _stored(replace(result, failures=failures, intermittent=intermittent))
        self._append(_StoredLine(FORMAT, stored))
        self.results.append(_opened(stored))
        return self.results[-1]

    def announce(self, history: History) -> None:
        """Record that the history's steps have been reported, so that they are not new to later runs."""
        new = tuple(key for step in history.steps for key in step.keys if key not in self.announced)
        start = history.commits[0].id
        if new or (self.results and start not in self._starts):
            self._append(_StoredLine(FORMAT, announced=new, start=start))
            self.announced.update(new)
            self._starts.add(start)

    def _append(self, line: _StoredLine) -> None:
        """Add a line. If a kill has cut the last one short, remove that first."""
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
            stream.write(sealed(_LINE.dump_json(line, by_alias=True, exclude_defaults=True)))


def _stored(result: PairResult) -> _StoredResult:
    series, purpose, before, after = result.pair
    cells = tuple(_StoredCell(**{name: getattr(cell, name) for name in _CELL_FIELDS}) for cell in result.cells)
    metrics = tuple({cell.metric: cell.definition for cell in result.cells}.values())
    plain = {name: getattr(result, name) for name in _PLAIN_FIELDS}
    return _StoredResult(*series, purpose, before, after, cells, metrics, result.failures, **plain)


def _opened(stored: _StoredResult) -> PairResult:
    metrics = {metric.name: metric for metric in stored.metrics}
    cells = tuple(
        Result(variant="", outliers=0, output="unchecked", definition=metrics[cell.metric], **vars(cell))
        for cell in stored.cells
    )
    series = TaskSeries(stored.test, stored.size, stored.definition)
    pair = CommitPair(series, stored.purpose, stored.before, stored.after)
    return PairResult(pair, cells, stored.troubles, **{name: getattr(stored, name) for name in _PLAIN_FIELDS})
