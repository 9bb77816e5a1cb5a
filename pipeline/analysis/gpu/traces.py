"""Sums up a trace, and finds what changed between two traces."""

import numpy as np

from pipeline.model.traces import CALL, COPY, KERNEL, KINDS, MARKER, Change, Column, Comparison, Summary, Total, Trace

_COMPARED = {KERNEL: "kernels", CALL: "API calls", COPY: "copies", MARKER: "markers"}
_ABSENT = Total(0, 0)


def summarise(trace: Trace) -> Summary:
    counts = np.bincount(trace.events.kind, minlength=len(KINDS)).tolist()
    events = trace.events
    work = np.isin(events.kind, (KERNEL, COPY))
    owners = np.array([track.owner for track in trace.tracks], np.int32)[events.track[work]]
    starts = np.clip(events.start_ns[work], *trace.window_ns)
    ends = np.clip((events.start_ns + events.duration_ns)[work], *trace.window_ns)
    return Summary(
        counts=dict(zip(KINDS, counts, strict=True)),
        kernels=totals(trace, KERNEL),
        busy_ns={
            owner: _busy_ns(starts[owners == owner], ends[owners == owner]) for owner in np.unique(owners).tolist()
        },
        work_ns=(int(starts[0]), int(ends.max())) if len(starts) else (0, 0),
    )


def totals(trace: Trace, kind: int) -> dict[str, Total]:
    """Returns the count and the time of the events of one kind by name, the name with the most time first."""
    chosen = trace.events.kind == kind
    names = trace.events.name[chosen]
    counts = np.bincount(names, minlength=len(trace.names))
    times = np.zeros(len(trace.names), np.int64)
    np.add.at(times, names, trace.events.duration_ns[chosen])
    order = np.argsort(-times, kind="stable")
    return {trace.names[i]: Total(int(counts[i]), int(times[i])) for i in order[counts[order] > 0].tolist()}


def compare(first: Trace, later: Trace, index: int) -> Comparison:
    """Compares a later trace with the first. `index` is the later trace's place among all the traces."""
    changes, notes = [], []
    for kind, plural in _COMPARED.items():
        before, after = totals(first, kind), totals(later, kind)
        if bool(before) != bool(after):
            # It is more likely that such events were not traced than that none happened.
            notes.append(f"{(later if before else first).name} holds no {plural}, so {plural} are not compared.")
            continue
        if kind == CALL:
            shared_before, only_before = _of_shared_apis(first, before, later, after)
            shared_after, only_after = _of_shared_apis(later, after, first, before)
            before, after = shared_before, shared_after
            notes += only_before + only_after
        changes += [
            Change(KINDS[kind], name, before.get(name, _ABSENT), after.get(name, _ABSENT)) for name in before | after
        ]
    changes.sort(
        key=lambda change: (
            -abs(change.change_ns),
            -abs(change.after.count - change.before.count),
            -change.before.time_ns,
            change.name,
        )
    )
    return Comparison(index, tuple(changes), tuple(notes))


def _of_shared_apis(
    trace: Trace, calls: dict[str, Total], other: Trace, other_calls: dict[str, Total]
) -> tuple[dict[str, Total], list[str]]:
    """Returns the calls of the APIs that both traces recorded, and a note on each API that `other` lacks.

    Each API is traced by a flag of its own, so one trace may lack a whole API. Formats name the APIs differently, so an
    API also counts as shared if both traces have a call of the same name.
    """
    other_apis, kept, notes = _calls_by_api(other), set(), []
    for api, names in _calls_by_api(trace).items():
        if api in other_apis or not names.isdisjoint(other_calls):
            kept |= names
        else:
            notes.append(f"{other.name} holds no calls of {api}, so those are not compared.")
    return {name: total for name, total in calls.items() if name in kept}, notes


def _calls_by_api(trace: Trace) -> dict[str, set[str]]:
    chosen = trace.events.kind == CALL
    apis, names = trace.events.category[chosen], trace.events.name[chosen]
    return {
        trace.names[api]: {trace.names[name] for name in np.unique(names[apis == api]).tolist()}
        for api in np.unique(apis).tolist()
    }


def _busy_ns(starts: Column, ends: Column) -> int:
    """Returns the time in which at least one event ran, so that overlaps count once. The events are sorted by start."""
    reach = np.maximum.accumulate(ends)
    idle = np.maximum(starts[1:] - reach[:-1], 0).sum()
    return int(reach[-1] - starts[0] - idle)
