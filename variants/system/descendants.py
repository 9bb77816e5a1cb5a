"""Tracks the supervisor's descendants, and samples their memory and CPU time, which the kernel reports only in part."""

import os
import time

_SAMPLE_EVERY_S = 0.025
# After a sample, pause for this many times as long as it took. Reading the memory map of a large process takes
# milliseconds, during which the process cannot change that map.
_PAUSE_PER_COST = 100
_PAGE_KB = os.sysconf("SC_PAGE_SIZE") // 1024
_TICK_S = 1 / os.sysconf("SC_CLK_TCK")


def read(path: str) -> bytes:
    """Returns the first 4096 bytes of a file in /proc, or b'' if it cannot be read, as when its process has ended."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, 4096)
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def entries(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def fields(path: str, most: int = 2) -> list[bytes]:
    """Returns the fields of a stat file that follow the name: the state, the parent, and the rest."""
    return read(path).rpartition(b") ")[2].split(maxsplit=most)


def children() -> list[int]:
    me = [b"%d" % os.getpid()]
    return [int(pid) for pid in filter(str.isdigit, entries("/proc")) if fields(f"/proc/{pid}/stat")[1:2] == me]


def name_of(pid: int) -> str:
    return read(f"/proc/{pid}/comm").decode(errors="replace").strip()


def queued_s(pid: int) -> float:
    """Returns how long a process's main thread has waited for a CPU, or zero where the kernel does not count that."""
    return int(b"".join(read(f"/proc/{pid}/schedstat").split()[1:2]) or 0) / 1e9


class Descendants:
    """The processes that descend from this one. Create it before the first of them starts.

    This process is a subreaper, so a process whose parent ends remains its descendant.
    """

    def __init__(self) -> None:
        self.pids: list[str] = []
        self._is_ours = dict.fromkeys(entries("/proc"), False)
        self._newest = b""

    def refresh(self) -> bytes:
        """Updates `pids`, and returns a mark that changes whenever there may be new processes or threads."""
        # The last field is the newest process id that the system gave out. While that stays the same, nothing is new.
        newest = read("/proc/loadavg").rpartition(b" ")[2].strip().lstrip(b"0") or b"%r" % time.monotonic()
        if newest != self._newest:
            self._newest = newest
            self._is_ours = {pid: self._descends(pid) for pid in entries("/proc") if pid.isdigit()}
            self.pids = [pid for pid, is_ours in self._is_ours.items() if is_ours]
        return newest

    def _descends(self, pid: str) -> bool:
        if pid not in self._is_ours:
            parent = b"".join(fields(f"/proc/{pid}/stat")[1:2]).decode()
            self._is_ours[pid] = parent == str(os.getpid()) or (parent not in ("", "0") and self._descends(parent))
        return self._is_ours[pid]


class SampledUsage:
    """Lower bounds for the CPU time and the peak memory of all descendants together, from samples.

    The kernel reports the memory of the largest process only, and no CPU time where a parent ignores SIGCHLD.
    """

    def __init__(self, descendants: Descendants, now: float) -> None:
        self.due = now + _SAMPLE_EVERY_S
        self.peak_kb = 0
        self.resident_kb = 0
        """The sum of the processes' sizes at the last sample. Pages that they share count once for each."""
        self._descendants = descendants
        self._ticks: dict[tuple[str, bytes], int] = {}
        self._last_pids: list[str] = []
        self._memory_due = now

    @property
    def cpu_s(self) -> float:
        return sum(self._ticks.values()) * _TICK_S

    def sample(self, now: float) -> None:
        began = time.process_time()
        self._descendants.refresh()
        resident_kb = {}
        for pid in self._descendants.pids:
            if len(stat := fields(f"/proc/{pid}/stat", 22)) > 21 and stat[0] != b"Z":
                self._ticks[pid, stat[19]] = int(stat[11]) + int(stat[12])
                resident_kb[pid] = int(stat[21]) * _PAGE_KB
        self.resident_kb = sum(resident_kb.values())
        self.due = now + max(_SAMPLE_EVERY_S, (time.process_time() - began) * _PAUSE_PER_COST)
        # A process counts only if two samples in a row show it, since a child shares all its parent's pages between
        # vfork and exec.
        settled = [pid for pid in self._last_pids if pid in resident_kb]
        self._last_pids = list(resident_kb)
        if now >= self._memory_due and len(settled) > 1 and sum(resident_kb[pid] for pid in settled) > self.peak_kb:
            self.peak_kb = max(self.peak_kb, _together_kb(settled))
            self._memory_due = now + (time.process_time() - began) * _PAUSE_PER_COST


def _together_kb(pids: list[str]) -> int:
    """Returns the combined memory of the processes.

    Pages that they share count once. Mapped files count only for the process that has the most of them in memory.
    """

    def value(text: bytes, name: bytes) -> int:
        return int(b"".join(text.partition(b"\n%s:" % name)[2].split()[:1]) or 0)

    maps = [read(f"/proc/{pid}/smaps_rollup") for pid in pids]
    files_kb = max(value(read(f"/proc/{pid}/status"), b"RssFile") for pid in pids)
    return files_kb + sum(value(rollup, b"Pss_Anon") + value(rollup, b"Pss_Shmem") for rollup in maps)
