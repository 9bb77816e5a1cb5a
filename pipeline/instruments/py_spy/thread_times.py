"""Turn py-spy's samples of all threads into seconds per line, without counting any time as both work and waiting.

Every thread's work counts at the line that did it. Time in which the main thread waits for other threads or processes
counts only as far as none of them worked meanwhile. If they were waiting too, the time goes to the lines at which they
waited.

The samples say where the time went, and the kernel says how much there was: work is limited to the CPU time, and
waiting to the time for which the threads were asleep.

The samples come from two py-spys that run at once: one records every thread, and one only those that work.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

from pipeline.instruments.py_spy.reader import Samples, Threads
from pipeline.instruments.python.frames import Location
from pipeline.model import waits
from pipeline.model.hotspots import Frame, Stack

_Amounts = dict[Location, float]
"""An amount of time at each location, as a number of samples."""
# The two py-spys count the same stretch of time differently. These allow for chance, in standard deviations, and for
# the share that is lost by missing a process's first moments.
_SIGMAS = 2.5
_ALLOWED_SHORTFALL = 0.15
# However little CPU time the kernel reports, a sample of work counts for at least this share of its interval.
_LEAST_USED = 0.2
# Each py-spy stops the threads for a moment, and wakes those that sleep, which misleads the other py-spy. So on a busy
# machine a line that waits may seem to work in up to `_SEEN_WAITING` of its samples, and a line that works in as few as
# `_SEEN_WORKING` of them.
_SEEN_WAITING, _SEEN_WORKING = 0.2, 0.8
# Where the program gets only a small share of a CPU, a working line may be found at work no more often than this.
_SEEN_WORKING_IF_CROWDED = 0.4
# With fewer samples than this, a working line may by chance never have been found at work.
_ENOUGH_SAMPLES = 12
# Threads are taken to compete for the interpreter's lock if more than `_SEVERAL` of them want it on average, and they
# work for more than `_LOCK_HELD` of the run.
_SEVERAL, _LOCK_HELD = 1.5, 0.3


class RawCounts(NamedTuple):
    """What the two py-spys sampled, and what the kernel counted, during one run."""

    everything: Samples
    """The samples of the py-spy that records every thread."""
    working: Samples
    """The samples of the py-spy that records only working threads."""
    pid: int
    """The id of the script's own process."""
    interval_s: float
    cpu_s: float
    """The CPU time of the script and of the children that it waited for."""
    children_s: float
    """For how long the script had a child process."""
    awake_s: float
    """For how long its threads and those of its children were running, queueing for a CPU, or stopped by py-spy."""
    asleep_s: Mapping[Threads, float]
    """For how long each group of threads was asleep. It lacks the processes that were not found in /proc."""


class Times(NamedTuple):
    stacks: list[Stack]
    elapsed_s: float
    compiling_s: float
    unplaced_s: float
    """The time for which the main thread waited with no code of the project on its stack."""


class _Group(NamedTuple):
    """The samples of the main thread, or of the other threads of one process, split into work and waiting."""

    work: _Amounts
    idle: _Amounts


def times_of(counted: RawCounts, line_at: Callable[[Frame], str]) -> Times:
    """Turn the samples into seconds at stacks. `line_at` returns the source text of a frame's line."""
    return _TimeAccounting(counted, line_at).times()


class _TimeAccounting:
    """Decides which samples were work and which were waiting, and to which line each belongs. Start at `times`."""

    def __init__(self, counted: RawCounts, line_at: Callable[[Frame], str]) -> None:
        self._counted, self._line_at = counted, line_at
        main = Threads(counted.pid, True)
        self._run = sum(counted.everything.get(main, {}).values())
        """The length of the run, in samples."""
        self._main = self._group(main)
        self._others = {threads.pid: self._group(threads) for threads in counted.everything if not threads.is_main}
        self._compiling = sum(count for place, count in counted.everything.get(main, {}).items() if place.is_compiling)

    def _text(self, place: Location) -> str:
        return self._line_at(place.frames[-1]) if place.frames else ""

    def _is_for_others(self, place: Location) -> bool:
        return waits.is_for_others(self._text(place), place.inside)

    def _is_for_child(self, place: Location) -> bool:
        return waits.is_for_child(self._text(place), place.inside)

    def _says_that_it_waits(self, place: Location) -> bool:
        return self._is_for_others(place) or waits.is_sleep(self._text(place))

    def _group(self, threads: Threads) -> _Group:
        """Split the samples of a group of threads into work and waiting."""
        counts, busy = (
            samples.get(threads, Counter[Location]()) for samples in (self._counted.everything, self._counted.working)
        )
        work = _work_among(counts, busy)
        idle = {place: count - work[place] for place, count in counts.items()}
        if threads in self._counted.asleep_s:
            asleep = self._counted.asleep_s[threads] / self._counted.interval_s
            idle = self._confirmed_waiting(_Group(work, idle), busy, asleep)
            work = {place: count - idle[place] for place, count in counts.items()}
        if threads.is_main:
            return _Group(work, idle)
        unsure = [place for place in counts if not self._says_that_it_waits(place)]
        sampled, seen_working = (sum(samples.get(place, 0) for place in unsure) for samples in (counts, busy))
        if sampled > _SEVERAL * self._run and seen_working > _LOCK_HELD * self._run:
            # These threads take turns at the interpreter's lock. Each seems to wait most of the time, but only for the
            # others. Between them, they work all through.
            share = max(min(self._run, sampled) / sampled, sum(work[place] for place in unsure) / sampled)
            work |= {place: counts[place] * share for place in unsure}
            idle |= dict.fromkeys(unsure, 0.0)
        return _Group(work, idle)

    def _confirmed_waiting(self, group: _Group, busy: Mapping[Location, float], asleep: float) -> _Amounts:
        """Return the group's waiting, limited to what the kernel confirms: `asleep` samples in all.

        Lines that surely waited keep their samples, and lines that may only seem to wait share what is left.

        The two py-spys get in each other's way: while one has stopped a thread, the other finds that thread idle or
        cannot read it. On a busy machine those stops are long, and a working line seems to wait for half of its time.
        """
        counted = self._counted
        work, idle, found_working = _by_line(group.work), _by_line(group.idle), _by_line(busy)
        cpu_share = min(counted.cpu_s / (counted.awake_s or math.inf), 1.0)
        least_seen = _SEEN_WORKING_IF_CROWDED + (_SEEN_WORKING - _SEEN_WORKING_IF_CROWDED) * cpu_share

        def surely_waited(place: Location) -> bool:
            line = _line(place)
            if not work[line] and self._says_that_it_waits(place):
                return True
            if idle[line] * _LEAST_USED > asleep:
                return False
            expected = least_seen * (work[line] + idle[line])
            # Each sample of the working threads counts twice, which doubles its variance.
            chance = _SIGMAS * math.sqrt(expected * (2 + least_seen))
            return found_working[line] < expected - chance or (not work[line] and idle[line] >= _ENOUGH_SAMPLES)

        unsure = {place: amount for place, amount in group.idle.items() if amount and not surely_waited(place)}
        claimed = sum(unsure.values())
        explained = sum(group.idle.values()) - claimed
        left = asleep - explained * (1 + _ALLOWED_SHORTFALL) - _SIGMAS * math.sqrt(max(explained, 0.0))
        return group.idle | {place: amount * min(max(left / claimed, 0.0), 1.0) for place, amount in unsure.items()}

    def _leave_out_waits_for_work(self) -> None:
        """Remove from the main thread's waiting the time in which other threads or processes worked.

        That time already counts at the lines that did the work. Lines that visibly wait for others lose it first. Other
        lines lose only what is left of the work of the script's threads or of the busiest child, since several children
        may have worked at the same time.
        """
        idle, script_pid = self._main.idle, self._counted.pid
        worked = {
            pid: sum(count for location, count in group.work.items() if location.frames)
            for pid, group in self._others.items()
        }
        covered = _take(idle, list(filter(self._is_for_others, idle)), sum(worked.values()) * self._lost_work_factor())
        rest = [place for place in idle if not self._says_that_it_waits(place)]
        # Beside another thread, a line that works waits for the interpreter's lock. Beside a child, it reads a pipe.
        beside_threads = [place for place in rest if self._main.work[place]]
        busiest_child = max((amount for pid, amount in worked.items() if pid != script_pid), default=0.0)
        for places, amount in ((beside_threads, worked.get(script_pid, 0.0)), (rest, busiest_child)):
            if amount - covered > _SIGMAS * math.sqrt(covered):
                _take(idle, places, amount - covered)

    def _lost_work_factor(self) -> float:
        """Return how many times as long the other threads and processes were awake as their samples of work say.

        On a busy machine py-spy loses many of those samples, and the main thread would seem to wait for nothing. The
        factor is limited by how crowded the CPU was, so on a quiet machine the wait for an unseen child stays whole.
        """
        counted = self._counted
        sampled_s = counted.interval_s * sum(sum(group.work.values()) for group in self._others.values())
        main_asleep_s = counted.asleep_s.get(Threads(counted.pid, True))
        if not (sampled_s and counted.cpu_s) or main_asleep_s is None:
            return 1.0
        others_awake_s = counted.awake_s - max(self._run * counted.interval_s - main_asleep_s, 0.0)
        return max(min(others_awake_s / sampled_s, counted.awake_s / counted.cpu_s), 1.0)

    def _waits_elsewhere(self) -> _Amounts:
        """Move the main thread's waiting for other threads or processes to the lines at which those were waiting.

        It is not known which of several such waits held the main thread up, so each gets all the time that it may have.
        """
        idle, script_pid, passed = self._main.idle, self._counted.pid, defaultdict[Location, float](float)
        has_seen_children = any(pid != script_pid for pid in self._others)
        for is_for_child in (True, False):
            offered: _Amounts = defaultdict(float)
            for group in (group for pid, group in self._others.items() if pid != script_pid or not is_for_child):
                for place, amount in group.idle.items():
                    is_last = not self._is_for_others(place) or (self._is_for_child(place) and not has_seen_children)
                    offered[place] += amount if place.frames and is_last else 0.0
            waiting = [
                location
                for location in idle
                if self._is_for_others(location) and self._is_for_child(location) == is_for_child
            ]
            taken, by_line = _take(idle, waiting, sum(offered.values())), _by_line(offered)
            for place in filter(offered.get, offered):
                passed[place] += offered[place] * min(taken / by_line[_line(place)], 1.0)
        return passed

    def times(self) -> Times:
        counted, idle = self._counted, self._main.idle
        work: _Amounts = defaultdict(float)
        for group in (self._main, *self._others.values()):
            for place, amount in group.work.items():
                work[place] += amount
        # py-spy loses more samples of a working thread than of a sleeping one, which would lengthen the waiting.
        asleep_s = counted.asleep_s.get(Threads(counted.pid, True), math.inf)
        idle_interval_s = min(counted.interval_s, asleep_s / max(sum(idle.values()), 1.0))
        self._leave_out_waits_for_work()
        waiting = sum(idle.values())
        elsewhere = self._waits_elsewhere()
        # A thread that is ready to run, or that py-spy has stopped, seems to work too. The kernel knows what was used.
        used = counted.cpu_s / max(sum(work.values()) * counted.interval_s, counted.cpu_s, 1e-9)
        work_interval_s = counted.interval_s * max(used, _LEAST_USED)
        stacks = [
            self._stack(place, work[place] * work_interval_s, idle.get(place, 0.0) * idle_interval_s)
            for place in list(work)
            if place.frames and (work[place] or idle.get(place))
        ]
        stacks += [
            self._stack(location, 0.0, count * idle_interval_s, is_elsewhere=True)
            for location, count in elsewhere.items()
            if count
        ]
        elapsed_s = waiting * idle_interval_s + (self._run - waiting - self._compiling) * work_interval_s
        unplaced_s = sum(amount for place, amount in idle.items() if not place.frames) * idle_interval_s
        return Times(stacks, round(max(elapsed_s, 0.0), 4), round(self._compiling * work_interval_s, 4), unplaced_s)

    def _stack(self, place: Location, work_s: float, idle_s: float, *, is_elsewhere: bool = False) -> Stack:
        """Make a location's stack, with its waiting booked either as waiting for a child process or as idle time."""
        # Programs wait for a child in too many ways to know them all by name.
        may_be_child = not (work_s or is_elsewhere or waits.is_sleep(self._text(place)))
        is_child = self._is_for_child(place) or (may_be_child and self._counted.children_s > idle_s / 2)
        child_s, idle_s = (round(idle_s, 5), 0.0) if is_child else (0.0, round(idle_s, 5))
        return Stack(place.frames, round(work_s, 5), 0.0, idle_s, child_s, idle_s, *place[1:4], False, is_elsewhere)


def _work_among(everything: Mapping[Location, float], working: Mapping[Location, float]) -> _Amounts:
    """Return how many of each location's samples are work.

    One location gets too few samples to tell, so the share of work is estimated from all locations on the same line.
    """
    seen, busy = _by_line(everything), _by_line(working)
    shares = {}
    for line, count in seen.items():
        is_chance = busy[line] and count - busy[line] < _SIGMAS * math.sqrt(count + busy[line])
        share = (busy[line] / (count or 1) - _SEEN_WAITING) / (_SEEN_WORKING - _SEEN_WAITING)
        shares[line] = 1.0 if is_chance else min(max(share, 0.0), 1.0)
    return {place: count * shares[_line(place)] for place, count in everything.items()}


def _line(place: Location) -> tuple[object, ...]:
    """Return the key under which locations count as one line: the innermost frame, and the package that it called."""
    return (*place.frames[-1:], place.inside.partition(".")[0])


def _by_line(counts: Mapping[Location, float]) -> dict[tuple[object, ...], float]:
    totals: dict[tuple[object, ...], float] = defaultdict(float)
    for place, count in counts.items():
        totals[_line(place)] += count
    return totals


def _take(amounts: _Amounts, places: list[Location], wanted: float) -> float:
    """Take `wanted` samples from the places, in proportion, and return how many were taken.

    All are taken if what would be left is within the sampling error.
    """
    available = sum(amounts[place] for place in places)
    if not (available and wanted):
        return 0.0
    taken = available if available < wanted * (1 + _ALLOWED_SHORTFALL) + _SIGMAS * math.sqrt(wanted) else wanted
    for place in places:
        amounts[place] *= 1 - taken / available
    return taken
