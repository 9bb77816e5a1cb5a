"""Reads a rocpd recording's counter values. Each belongs to a dispatch, a sampled event, or a stream of samples.

Streamed counters (SPM) came with schema 3.0.3. A streamed value refers to its sample by `sample_id`. Its `event_id`, if
it has one, does not identify the sample: a dispatch and all samples of that dispatch share it.
"""

from functools import cache

from pipeline.readers.traces.database import TimedTable, optional
from pipeline.readers.traces.rocpd_tables import Row, Tables

# Row ids are unique only within a guid.
_KEY = "coalesce({0}.guid, '') || ' ' || {0}.{1}"


def read(recording: Tables) -> None:
    if not recording.has("pmc_event"):
        return
    values = _Values(recording)
    if dispatches := recording.timed.get("kernel_dispatch"):
        values.of_dispatches(dispatches)
    if samples := recording.timed.get("sample"):
        values.sampled(samples)
        values.streamed(samples)
    values.report_unplaced()


def without_value(recording: Tables) -> str:
    """An SQL condition which says that the sample `t` only marks an instant, and has no counter's value."""
    if not recording.has("pmc_event"):
        return "1"
    values = _Values(recording)
    return f"NOT ({values.names_event('t')} OR {values.names_sample('t')})"


def _among(alias: str, column: str, rows: str, their_alias: str, their_column: str) -> str:
    """An SQL condition: `alias.column` equals `their_alias.their_column` in one of `rows` with the same guid."""
    return f"({_KEY.format(alias, column)} IN (SELECT {_KEY.format(their_alias, their_column)} FROM {rows})) IS 1"


class _Values:
    """Reads the table of counter values, which queries call `p`."""

    def __init__(self, recording: Tables) -> None:
        self.recording, self.builder, self.database = recording, recording.builder, recording.database
        self.source = f"{recording.table('pmc_event')} p"
        table = f"rocpd_pmc_event{recording.suffix}"
        self.sample_id, self.xcc = optional(self.database, table, "p", "sample_id xcc").split(", ")
        self.by_event = (
            f"JOIN {self.source} ON p.event_id = t.event_id AND p.guid IS t.guid AND {self.sample_id} IS NULL"
        )
        self.counter_track = cache(self._counter_track)

    def names_event(self, alias: str) -> str:
        """An SQL condition: a value that is not streamed refers to the event of the row `alias`."""
        return _among(alias, "event_id", f"{self.source} WHERE {self.sample_id} IS NULL", "p", "event_id")

    def names_sample(self, alias: str) -> str:
        """An SQL condition: a streamed value refers to the sample `alias`."""
        return "0" if self.sample_id == "NULL" else _among(alias, "id", self.source, "p", "sample_id")

    def of_dispatches(self, timed: TimedTable) -> None:
        builder = self.builder
        query = f"""SELECT t.guid, t.agent_id, p.pmc_id, t.start, t.end, sum(p.value) FROM {timed.source}
            {self.by_event} WHERE {timed.within(builder)} GROUP BY t.guid, t.id, p.pmc_id"""
        for guid, agent, pmc, start, end, value in self.database.execute(query):
            _, name, unit, _ = self._description(guid, pmc)
            builder.sample(builder.counter(self.recording.agent(guid, agent), name, unit or ""), start, end, value)

    def sampled(self, timed: TimedTable) -> None:
        """Adds the ROCm Systems Profiler's samples, in which all values that were read at one moment share an event."""
        query = f"""SELECT t.guid, t.track_id, p.pmc_id, t.samples = 1, t.time, p.value FROM (
            SELECT guid, event_id, min(track_id) AS track_id, min(timestamp) AS time, count(*) AS samples
            FROM {timed.source} WHERE {timed.within(self.builder)} AND NOT {self.names_sample("t")}
            GROUP BY event_id, guid) t {self.by_event}"""
        for guid, track, pmc, is_only_sample, time, value in self.database.execute(query):
            self.builder.sample(self.counter_track(guid, track, pmc, is_only_sample, None), time, time, value)

    def streamed(self, timed: TimedTable) -> None:
        """Adds the streamed counters, with a track for each XCC (GPU chiplet), since their sample times may differ."""
        if self.sample_id == "NULL":
            return
        query = f"""SELECT t.guid, t.track_id, p.pmc_id, {self.xcc}, t.timestamp, sum(p.value) FROM {self.source}
            JOIN {timed.source} ON t.id = p.sample_id AND t.guid IS p.guid WHERE {timed.within(self.builder)}
            GROUP BY 1, 2, 3, 4, t.id"""
        for guid, track, pmc, xcc, time, value in self.database.execute(query):
            self.builder.sample(self.counter_track(guid, track, pmc, True, xcc), time, time, value)

    def report_unplaced(self) -> None:
        timed = self.recording.timed
        placed = [
            f"{self.sample_id} IS NULL AND {_among('p', 'event_id', timed[kind].source, 't', 'event_id')}"
            for kind in ("kernel_dispatch", "sample")
            if kind in timed
        ]
        if "sample" in timed and self.sample_id != "NULL":
            placed.append(_among("p", "sample_id", timed["sample"].source, "t", "id"))
        query = f"SELECT count(*) FROM {self.source} WHERE NOT ({' OR '.join(placed) or 0})"
        (rows,) = self.database.execute(query).fetchone()
        self.builder.left_out["counter values that belong to no dispatch or sample"] += rows

    def _description(self, guid: str, pmc: int) -> Row:
        """A counter's agent, name, unit and XCC."""
        return self.recording.counters.get((guid, pmc), (None, f"Counter {pmc}", "", None))

    def _counter_track(self, guid: str, track: int, pmc: int, is_only_sample: bool, xcc: int | None) -> int:
        recording, builder = self.recording, self.builder
        pid, tid, track_name = recording.tracks.get((guid, track), (None,) * 3)
        agent, name, unit, described_xcc = self._description(guid, pmc)
        # Schema 3.0.5 moved the XCC from each value to the counter's description.
        xcc = described_xcc if xcc is None else xcc
        process = recording.process(guid, pid)
        # The same counter may be sampled on many tracks, and by every process that shares the processor.
        parts = [
            name,
            xcc is not None and f"XCC {xcc}",
            is_only_sample and recording.string(guid, track_name),
            tid and f"thread {recording.tid(guid, tid)[0]}",
            agent is not None and builder.owners[process].name.lower(),
        ]
        label = ", ".join(dict.fromkeys(part for part in parts if part))
        return builder.counter(process if agent is None else recording.agent(guid, agent), label, unit or "")
