"""A small process that starts programs for us, times them, and ends whatever they leave behind.

It is a process of its own because a child's peak memory starts at its parent's size, and because
something has to outlive a SIGKILL of perf-compare to end the child. It runs with `python -I -S`,
and imports little, since its own size is the floor of every memory reading.
Requests and replies are marshalled dictionaries on stdin and stdout; see `process.py`.
"""

import contextlib
import ctypes
import marshal
import os
import resource
import select
import signal
import sys
import time

if __name__ == "__main__":
    # Under -I our packages are not on the path. Their __init__ files import nothing.
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))))

from variants.system import activity, descendants
from variants.system.apparent_cpus import ApparentCpus

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Start = Callable[[list[str]], None]

_PR_SET_CHILD_SUBREAPER = 36
_SAMPLE_EVERY_S = 0.002
_WATCHED = ("waiting_s", "parallel_s", "overlap_s", "hides_children")
_CHECK_EVERY_S = 0.2
_MOST_NAMES = 8


def _exec_program(
    request: dict[str, object], outputs: list[int], report: int, apparent: ApparentCpus | None, start: "Start | None"
) -> None:
    """Runs in the forked child: sets it up, and executes the program.

    It first writes to `report` what the set-up has used, and the time of the start.
    """
    argv, env, cpus, first_cpu = request["argv"], request["env"], request["cpus"], request["first_cpu"]
    assert isinstance(argv, list) and isinstance(env, dict) and isinstance(cpus, list)
    try:
        os.setsid()
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        for standard, descriptor in enumerate([os.open(os.devnull, os.O_RDONLY), *outputs]):
            os.dup2(descriptor, standard)
        os.chdir(str(request["cwd"]))
        allowed = cpus or os.sched_getaffinity(0)
        if isinstance(first_cpu, int):
            # Pinning to `first_cpu` for a moment moves this process there. The next call allows all its CPUs again, so
            # that the kernel can move it off a busy one.
            with contextlib.suppress(OSError):
                os.sched_setaffinity(0, [first_cpu])
        os.sched_setaffinity(0, allowed)
        if apparent:
            apparent.install()
        so_far = descendants.queued_s(os.getpid()), resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
        if request["trace_into"]:
            # Imported in the fork, so that the supervisor itself stays small.
            from variants.system.tracer import fork_traced

            fence = request["fence"]
            assert isinstance(fence, list)
            fork_traced(str(request["trace_into"]), probes=bool(request["trace_probes"]), fence=fence)
        os.write(report, b"%r %r %r %r " % (*so_far, time.process_time(), time.monotonic()))
        if start:
            start(argv)
        os.execve(str(request["program"]), argv, env)
    except (OSError, ValueError) as error:
        os.write(2, os.fsencode(f"cannot start {argv[0]}: {error}\n"))
    finally:
        os._exit(127)


class Reaper:
    """Waits for processes, and adds up what the kernel says that they and their own children used."""

    def __init__(self) -> None:
        self.cpu_s, self.peak_kb, self.waits = 0.0, 0, 0

    def reap(self, pid: int) -> tuple[int, int]:
        """Returns the id and the wait status of a process that has ended, or zeros.

        Raises ChildProcessError if none is left.
        """
        ended, status, usage = os.wait4(pid, os.WNOHANG)
        if ended:
            self.cpu_s += usage.ru_utime + usage.ru_stime
            self.peak_kb = max(self.peak_kb, usage.ru_maxrss)
            self.waits += usage.ru_nvcsw
        return ended, status

    def wait_for_the_rest(self, seconds: float, *, kill: bool = False) -> bool:
        """Waits for the remaining processes, and returns whether all have ended in time.

        Orphans, even those that left the process group, have become our children, so they are waited for too.
        """
        deadline = time.monotonic() + seconds
        try:
            while True:
                if self.reap(-1)[0]:
                    continue
                if time.monotonic() > deadline:
                    return False
                if kill:
                    for pid in descendants.children():
                        with contextlib.suppress(OSError):
                            os.kill(pid, signal.SIGKILL)
                time.sleep(0.001)
        except ChildProcessError:
            return True

    def end_the_rest(self, group: int, grace_s: float) -> tuple[float, tuple[str, ...]]:
        """Gives the remaining processes `grace_s` to end, and then kills them.

        Returns how long they went on, and the names of those that had to be killed.
        """
        began = time.monotonic()
        if self.wait_for_the_rest(-1):
            return 0.0, ()
        if self.wait_for_the_rest(grace_s):
            return time.monotonic() - began, ()
        names = sorted(set(map(descendants.name_of, descendants.children())))[:_MOST_NAMES]
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)
        self.wait_for_the_rest(10, kill=True)
        return grace_s, tuple(names)


def _cut(descriptor: int, limit: int) -> bool:
    """Cuts an output file down to its last 16 KB if it has more than `limit` bytes. Returns whether it did."""
    size = os.fstat(descriptor).st_size
    if size <= limit:
        return False
    end = os.pread(descriptor, 1 << 14, size - (1 << 14))
    os.ftruncate(descriptor, 0)
    os.write(descriptor, end)
    return True


def _run(request: dict[str, object], signals: int, start_in_fork: "Start | None") -> dict[str, object] | None:
    """Runs one program to its end, and returns the fields of its `Outcome`.

    Returns None if perf-compare has gone away, or the supervisor was told to end.
    """
    timeout_s, grace_s, limit = request["timeout_s"], request["grace_s"], request["output_limit"]
    assert isinstance(timeout_s, float) and isinstance(grace_s, float) and isinstance(limit, int)
    flags = os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
    outputs = [os.open(str(request[name]), flags, 0o600) for name in ("stdout", "stderr")]
    started, report = os.pipe()
    deadline = time.monotonic() + timeout_s
    apparent_cpus, watch, most_memory_mb = request["apparent_cpus"], request["watch"], request["most_memory_mb"]
    assert isinstance(apparent_cpus, list) and isinstance(most_memory_mb, float)
    apparent = ApparentCpus(apparent_cpus) if apparent_cpus else None
    family, reaper = descendants.Descendants(), Reaper()
    totals = descendants.SampledUsage(family, time.monotonic())
    sampler = activity.Activity(family, time.monotonic(), thorough=watch == "all") if watch else None
    pid = os.fork()
    if pid == 0:
        _exec_program(request, outputs, report, apparent, start_in_fork)
    os.close(report)
    if apparent:
        apparent.take_over()
    listeners = [apparent.listener] if apparent and apparent.listener else []
    timed_out = cut = abandoned = is_too_large = False
    while True:
        pause_s = _SAMPLE_EVERY_S if sampler else min(max(totals.due - time.monotonic(), 0), _CHECK_EVERY_S)
        ready = select.select([0, signals, *listeners], [], [], pause_s)[0]
        now = time.monotonic()
        ended = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        received = os.read(signals, 256) if signals in ready else b""
        abandoned = abandoned or 0 in ready or signal.SIGTERM in received
        cut = _cut(outputs[0], limit) or cut
        _cut(outputs[1], limit)
        if ended:
            break
        if apparent and apparent.listener in ready:
            apparent.answer()
        elif sampler:
            sampler.sample(now)
        if now >= totals.due:
            totals.sample(now)
            if totals.resident_kb > most_memory_mb * 1024:
                is_too_large = True
                os.kill(pid, signal.SIGKILL)
        if abandoned or now > deadline:
            timed_out = True
            os.kill(pid, signal.SIGKILL)
    if signal.SIGCHLD not in received:
        # The program ended just after the clock was read, so read it again.
        now = time.monotonic()
    if sampler:
        sampler.finish(now)
    # Read the time spent waiting for a CPU now: the kernel forgets it once the process is reaped.
    queued_s = descendants.queued_s(pid)
    status = reaper.reap(pid)[1]
    if apparent:
        apparent.close()
    outlived_s, unfinished = reaper.end_the_rest(pid, 0.0 if status else grace_s)
    setup_queued_s, setup_waits, setup_cpu_s, start = map(float, os.read(started, 256).split() or (0, 0, 0, now))
    for descriptor in (started, *outputs):
        os.close(descriptor)
    if abandoned:
        return None
    return {
        "status": os.waitstatus_to_exitcode(status),
        "timed_out": timed_out,
        "crossed_the_fence": is_too_large,
        "stdout_cut": cut,
        "started_at": time.time() - (time.monotonic() - start),
        "wall_s": now - start,
        "cpu_s": max(reaper.cpu_s - setup_cpu_s, totals.cpu_s - setup_cpu_s, 0.0),
        "peak_rss_mb": max(reaper.peak_kb, totals.peak_kb) / 1024,
        "outlived_s": outlived_s,
        "unfinished": unfinished,
        "queued_s": min(max(queued_s - setup_queued_s, 0.0), now - start),
        "waits": max(reaper.waits - int(setup_waits), 0),
        "saw_true_cpus": bool(apparent and not listeners),
        **({name: getattr(sampler, name) for name in _WATCHED} if sampler else {}),
    }


def adopt_orphans() -> None:
    """Makes every descendant whose parent ends a child of this process."""
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def main(start: "Start | None" = None) -> None:
    """Answers requests until the input ends. A fork server gives `start`, which replaces executing a program."""
    adopt_orphans()
    signals, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    with contextlib.suppress(EOFError, BrokenPipeError), open(0, "rb", closefd=False) as requests:
        while True:
            request = marshal.load(requests)
            reply: dict[str, object] | None
            try:
                reply = _run(request, signals, start)
            except OSError as error:
                reply = {"errno": error.errno, "filename": error.filename}
            if reply is None:
                return
            os.write(1, marshal.dumps(reply))


if __name__ == "__main__":
    main()
