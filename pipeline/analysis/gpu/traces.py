"""Totals of a trace, and what changed between two."""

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
        busy_ns={one: _busy_ns(starts[owners == one], ends[owners == one]) for one in np.unique(owners).tolist()},
        work_ns=(int(starts[0]), int(ends.max())) if len(starts) else (0, 0),
    )


def totals(trace: Trace, kind: int) -> dict[str, Total]:
    """By name, most time first."""
    chosen = trace.events.kind == kind
    names = trace.events.name[chosen]
    counts = np.bincount(names, minlength=len(trace.names))
    times = np.zeros(len(trace.names), np.int64)
    np.add.at(times, names, trace.events.duration_ns[chosen])
    order = np.argsort(-times, kind="stable")
    return {trace.names[i]: Total(int(counts[i]), int(times[i])) for i in order[counts[order] > 0].tolist()}


def compare(first: Trace, later: Trace, index: int) -> Comparison:
    changes, notes = [], []
    for kind, plural in _COMPARED.items():
        before, after = totals(first, kind), totals(later, kind)
        if bool(before) != bool(after):
            # More likely they were not traced than that none happened.
            notes.append(f"{(later if before else first).name} holds no {plural}, so {plural} are not compared.")
            continue
        if kind == CALL:
            (before, only_before), (after, only_after) = (
                _of_shared_apis(first, before, later, after),
                _of_shared_apis(later, after, first, before),
            )
            notes += only_before + only_after
        changes += [
            Change(KINDS[kind], name, before.get(name, _ABSENT), after.get(name, _ABSENT)) for name in before | after
        ]
    changes.sort(key=lambda c: (-abs(c.change_ns), -abs(c.after.count - c.before.count), -c.before.time_ns, c.name))
    return Comparison(index, tuple(changes), tuple(notes))


def _of_shared_apis(
    trace: Trace, calls: dict[str, Total], other: Trace, other_calls: dict[str, Total]
) -> tuple[dict[str, Total], list[str]]:
    """Each API is traced by a flag of its own. Formats name APIs differently, so a common call is evidence too."""
    theirs, kept, notes = _calls_by_api(other), set(), []
    for api, names in _calls_by_api(trace).items():
        if api in theirs or not names.isdisjoint(other_calls):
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
    """The time in which at least one of these ran; work that overlaps counts once. They are sorted by start."""
    reach = np.maximum.accumulate(ends)
    idle = np.maximum(starts[1:] - reach[:-1], 0).sum()
    return int(reach[-1] - starts[0] - idle)
