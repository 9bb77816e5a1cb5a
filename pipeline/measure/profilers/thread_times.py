"""From py-spy's samples of all threads to seconds at lines, so that work is not also counted as the wait for it.

Every thread's work counts at its own line. The main thread's waiting counts only as far as no other thread or
process worked meanwhile. Where it then waited for another thread that was itself waiting, that thread's line has it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from pipeline.model import waits
from pipeline.model.hotspots import Frame, Stack
from pipeline.readers.py_spy import Place, Samples

_Amounts = dict[Place, float]
"""In samples."""
_Text = Callable[[Place], str]
# Two samplers count the same stretch of time differently, by chance and by missing a process's first moments.
_SIGMAS = 2.5
_ALLOWED_SHORTFALL = 0.15
_LEAST_USED = 0.2
# Each py-spy stops the threads for a moment, and wakes those that sleep. So on a busy machine the other one finds a
# waiting line at work up to this often, and a working line only that often.
_SEEN_WAITING, _SEEN_WORKING = 0.2, 0.8


class Counted(NamedTuple):
    everything: Samples
    working: Samples
    pid: int
    """The script's own."""
    interval_s: float
    cpu_s: float
    """Of the script and the children that it waited for."""
    children_s: float
    """For how long the script had a child process."""


class Times(NamedTuple):
    stacks: list[Stack]
    elapsed_s: float
    compiling_s: float


def times_of(counted: Counted, line_at: Callable[[Frame], str]) -> Times:
    def text(place: Place) -> str:
        return line_at(place.frames[-1]) if place.frames else ""

    work: _Amounts = defaultdict(float)
    idle: _Amounts = {}
    work_by_process: dict[int, float] = defaultdict(float)
    idle_elsewhere: dict[bool, _Amounts] = {True: defaultdict(float), False: defaultdict(float)}
    """By whether it is in another process."""
    all_work = main_samples = compiling = 0.0
    for threads, counts in counted.everything.items():
        busy, waiting = _split(counts, counted.working.get(threads, Counter()))
        for place in (place for place in counts if place.frames):
            work[place] += busy[place]
            if not threads.is_main:
                work_by_process[threads.pid] += busy[place]
                if not waits.is_for_others(text(place), place.inside):
                    idle_elsewhere[threads.pid != counted.pid][place] += waiting[place]
        all_work += sum(busy.values())
        if threads.is_main:
            idle, main_samples = waiting, sum(counts.values())
            compiling = sum(count for place, count in counts.items() if place.is_compiling)
    _leave_out_waits_for_work(idle, work_by_process.values(), text)
    for_children = [place for place in idle if waits.is_for_child(text(place), place.inside)]
    _pass_on(idle, for_children, [idle_elsewhere[True]])
    for_threads = [
        place for place in idle if waits.is_for_others(text(place), place.inside) and place not in for_children
    ]
    _pass_on(idle, for_threads, list(idle_elsewhere.values()))
    # A thread that is ready to run, or that py-spy has stopped, seems to work too. The kernel knows what was used.
    used = counted.cpu_s / max(all_work * counted.interval_s, counted.cpu_s, 1e-9)
    work_interval_s, plain_waiting = counted.interval_s * max(used, _LEAST_USED), sum(idle.values())
    stacks = []
    for place in (place for place in {**work, **idle} if place.frames):
        work_s = round(work.get(place, 0.0) * work_interval_s, 5)
        idle_s = round(idle.get(place, 0.0) * counted.interval_s, 5)
        is_child = place in for_children or (counted.children_s > idle_s / 2 and not waits.is_sleep(text(place)))
        child_s, idle_s = (idle_s, 0.0) if is_child else (0.0, idle_s)
        if work_s or idle_s or child_s:
            stacks.append(Stack(place.frames, work_s, 0.0, idle_s, child_s, idle_s, *place[1:4]))
    elapsed_s = plain_waiting * counted.interval_s + (main_samples - plain_waiting - compiling) * work_interval_s
    return Times(stacks, round(max(elapsed_s, 0.0), 4), round(compiling * work_interval_s, 4))


def _split(everything: Mapping[Place, int], working: Mapping[Place, int]) -> tuple[_Amounts, _Amounts]:
    """Each place's samples, as work and as waiting. Few samples fall on one chain of calls, so its line decides."""
    seen, busy = _by_line(everything), _by_line(working)
    shares = {}
    for line, count in seen.items():
        is_chance = busy[line] and count - busy[line] < _SIGMAS * math.sqrt(count + busy[line])
        share = (busy[line] / count - _SEEN_WAITING) / (_SEEN_WORKING - _SEEN_WAITING)
        shares[line] = 1.0 if is_chance else min(max(share, 0.0), 1.0)
    work = {place: count * shares[_line(place)] for place, count in everything.items()}
    return work, {place: count - work[place] for place, count in everything.items()}


def _line(place: Place) -> tuple[object, ...]:
    return (*place.frames[-1:], place.inside.partition(".")[0])


def _by_line(counts: Mapping[Place, int]) -> Counter[tuple[object, ...]]:
    totals: Counter[tuple[object, ...]] = Counter()
    for place, count in counts.items():
        totals[_line(place)] += count
    return totals


def _leave_out_waits_for_work(idle: _Amounts, work_by_process: Iterable[float], text: _Text) -> None:
    """Processes may have worked at the same time, so only the busiest is sure to have covered other waits too."""
    worked = list(work_by_process)
    for_others = [place for place in idle if waits.is_for_others(text(place), place.inside)]
    rest = [place for place in idle if not waits.is_for_others(text(place), place.inside)]
    covered = _take(idle, for_others, sum(worked))
    left = max(worked, default=0.0) - covered
    if left > _SIGMAS * math.sqrt(covered):
        _take(idle, rest, left)


def _pass_on(idle: _Amounts, waiting: list[Place], groups: list[_Amounts]) -> None:
    offered = sum(amount for group in groups for amount in group.values())
    if offered:
        share = min(_take(idle, waiting, offered) / offered, 1.0)
        for group in groups:
            for place, amount in group.items():
                idle[place] = idle.get(place, 0.0) + amount * share
                group[place] -= amount * share


def _take(amounts: _Amounts, places: list[Place], wanted: float) -> float:
    """Lessen the places alike by `wanted` in all, or to nothing if what would be left is within the sampling error."""
    there = sum(amounts[place] for place in places)
    if not (there and wanted):
        return 0.0
    taken = there if there < wanted * (1 + _ALLOWED_SHORTFALL) + _SIGMAS * math.sqrt(wanted) else wanted
    for place in places:
        amounts[place] *= 1 - taken / there
    return taken
