"""The counter values of a rocpd recording. Each belongs to a dispatch, to a sampled event, or to a stream of samples.

Streamed counters (SPM) came with schema 3.0.3. Such a value names its own sample, and shares its event, if it has one,
with a dispatch and with every other sample of that dispatch.
"""

from functools import cache

from pipeline.readers.traces.database import Timed, optional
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
    values.count_the_rest()


def without_value(recording: Tables) -> str:
    """A condition on a sample `t`: that it is a mere instant, and no counter's."""
    if not recording.has("pmc_event"):
        return "1"
    values = _Values(recording)
    return f"NOT ({values.names_event('t')} OR {values.names_sample('t')})"


def _among(alias: str, column: str, rows: str, their_alias: str, their_column: str) -> str:
    return f"({_KEY.format(alias, column)} IN (SELECT {_KEY.format(their_alias, their_column)} FROM {rows})) IS 1"


class _Values:
    """Queries call their table `p`."""

    def __init__(self, recording: Tables) -> None:
        self.recording, self.builder, self.database = recording, recording.builder, recording.database
        self.source = f"{recording.table('pmc_event')} p"
        table = f"rocpd_pmc_event{recording.suffix}"
        self.sample_id, self.xcc = optional(self.database, table, "p", "sample_id xcc").split(", ")
        self.by_event = (
            f"JOIN {self.source} ON p.event_id = t.event_id AND p.guid IS t.guid AND {self.sample_id} IS NULL"
        )
        self.chart = cache(self._chart)

    def names_event(self, alias: str) -> str:
        return _among(alias, "event_id", f"{self.source} WHERE {self.sample_id} IS NULL", "p", "event_id")

    def names_sample(self, alias: str) -> str:
        return "0" if self.sample_id == "NULL" else _among(alias, "id", self.source, "p", "sample_id")

    def of_dispatches(self, timed: Timed) -> None:
        builder = self.builder
        query = f"""SELECT t.guid, t.agent_id, p.pmc_id, t.start, t.end, sum(p.value) FROM {timed.source}
            {self.by_event} WHERE {timed.within(builder)} GROUP BY t.guid, t.id, p.pmc_id"""
        for guid, agent, pmc, start, end, value in self.database.execute(query):
            _, name, unit, _ = self._described(guid, pmc)
            builder.sample(builder.counter(self.recording.agent(guid, agent), name, unit or ""), start, end, value)

    def sampled(self, timed: Timed) -> None:
        """The Systems Profiler gives all counters of one moment the same event, with a sample and a value for each."""
        query = f"""SELECT t.guid, t.track_id, p.pmc_id, t.samples = 1, t.time, p.value FROM (
            SELECT guid, event_id, min(track_id) AS track_id, min(timestamp) AS time, count(*) AS samples
            FROM {timed.source} WHERE {timed.within(self.builder)} AND NOT {self.names_sample("t")}
            GROUP BY event_id, guid) t {self.by_event}"""
        for guid, track, pmc, alone, time, value in self.database.execute(query):
            self.builder.sample(self.chart(guid, track, pmc, alone, None), time, time, value)

    def streamed(self, timed: Timed) -> None:
        """A series for each XCC, whose samples need not share their times with another's. Its instances add up."""
        if self.sample_id == "NULL":
            return
        query = f"""SELECT t.guid, t.track_id, p.pmc_id, {self.xcc}, t.timestamp, sum(p.value) FROM {self.source}
            JOIN {timed.source} ON t.id = p.sample_id AND t.guid IS p.guid WHERE {timed.within(self.builder)}
            GROUP BY 1, 2, 3, 4, t.id"""
        for guid, track, pmc, xcc, time, value in self.database.execute(query):
            self.builder.sample(self.chart(guid, track, pmc, True, xcc), time, time, value)

    def count_the_rest(self) -> None:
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

    def _described(self, guid: str, pmc: int) -> Row:
        """A counter's agent, name, unit and XCC."""
        return self.recording.counters.get((guid, pmc), (None, f"Counter {pmc}", "", None))

    def _chart(self, guid: str, track: int, pmc: int, alone: bool, xcc: int | None) -> int:
        recording, builder = self.recording, self.builder
        pid, tid, track_name = recording.tracks.get((guid, track), (None,) * 3)
        agent, name, unit, described_xcc = self._described(guid, pmc)
        # Schema 3.0.5 moved the XCC from each value to the counter's description.
        xcc = described_xcc if xcc is None else xcc
        process = recording.process(guid, pid)
        # The same counter may be sampled on many tracks, and by every process that shares the processor.
        parts = [
            name,
            xcc is not None and f"XCC {xcc}",
            alone and recording.string(guid, track_name),
            tid and f"thread {recording.tid(guid, tid)[0]}",
            agent is not None and builder.owners[process].name.lower(),
        ]
        label = ", ".join(dict.fromkeys(part for part in parts if part))
        return builder.counter(process if agent is None else recording.agent(guid, agent), label, unit or "")
