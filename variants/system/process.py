"""Run a program under the supervisor: timed, bounded, and with nothing left behind."""

import contextlib
import marshal
import math
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from variants.system.errors import UsageError
from variants.system.logs import masked_log
from variants.system.secrets.masking import remember
from variants.system.text import decode_output

OUTPUT_LIMIT_BYTES = 32 << 20
_LONGEST_POLL_MS = 2**31 - 1
# What git sets for its hooks. Inherited, these would point any git command at the user's checkout.
GIT_LOCATION_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
)


@dataclass(frozen=True)
class Launch:
    """A program to start, and how."""

    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    stdout: Path
    stderr: Path
    timeout_s: float = math.inf
    cpus: Sequence[int] = ()
    """The CPUs that the program may use. If it is empty, the program may use all of ours."""
    first_cpu: int | None = None
    """The CPU on which the program starts. The kernel may move it afterwards."""
    watch: Literal["", "waiting", "all"] = ""
    """Which of the last four fields of `Outcome` to measure by sampling: none, only `waiting_s`, or all."""
    apparent_cpus: Sequence[int] = ()
    """The CPUs that the program is told it may use, if it asks. If it is empty, the program gets the true answer."""
    grace_s: float = 0.0
    """How long the program's descendants may go on after it has succeeded, before they are killed."""
    keeps_all_output: bool = False
    """Whether to keep output of any size. Otherwise, output that exceeds OUTPUT_LIMIT_BYTES is cut down to its end."""
    trace_into: Path | None = None
    trace_probes: bool = False
    """`trace_into` and `trace_probes` are set by `observation.observe`."""
    fence: Sequence[str] = ()
    """If it is not empty, an observed program is ended before it changes anything outside these folders."""
    most_memory_mb: float = math.inf
    """The program is ended once its processes hold more than this."""


@dataclass(frozen=True)
class Outcome:
    """How a program ended, and what it used."""

    status: int
    timed_out: bool
    stdout_cut: bool
    wall_s: float
    cpu_s: float
    peak_rss_mb: float
    """`cpu_s` and `peak_rss_mb` cover all the program's descendants, whether it waited for them or not."""
    started_at: float
    """The time of the start, in seconds since 1970."""
    outlived_s: float = 0.0
    """How long the program's descendants went on after it had ended."""
    unfinished: tuple[str, ...] = ()
    """The names of the descendants that had to be killed."""
    queued_s: float = 0.0
    """How long the program's first thread waited for a CPU."""
    waits: int = 0
    """How often one of its threads went to sleep. The end of each thread counts as one."""
    saw_true_cpus: bool = False
    """Whether the launch's `apparent_cpus` had no effect, because the kernel refused the filter."""
    waiting_s: float = 0.0
    """The time in which none of its threads could run: sleeps, I/O and locks, but not the wait for a CPU."""
    parallel_s: float = 0.0
    """The time in which two threads or more could run."""
    overlap_s: float = 0.0
    """Like `parallel_s`, but counted once for each thread beyond the first.

    On one CPU, the program would take longer by this amount.
    """
    hides_children: bool = False
    """Whether a process ignored SIGCHLD, so that the CPU time of its children is lost."""
    left_out_s: float = 0.0
    """How much of the elapsed time `wall_s` leaves out, where it was replaced by one without the wait for a CPU."""
    was_in_lockstep: bool = False
    contention: float = 1.0
    """It grows with the use that others made of the run's core. It is 1 for all runs in which it was not measured."""
    crossed_the_fence: bool = False
    """Whether it was ended for the launch's `fence` or `most_memory_mb`."""

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.timed_out

    @property
    def never_waited(self) -> bool:
        """Whether it had one thread, which could run from its start to its end."""
        return self.waits <= 1

    @property
    def reason(self) -> str:
        if self.timed_out:
            return f"timed out after {self.wall_s:.1f} s"
        if self.status < 0:
            return f"was killed by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"


class Supervisor:
    """One supervisor process, good for any number of runs. Leaving the `with` block kills a run in progress."""

    def __enter__(self) -> "Supervisor":
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def run(self, launch: Launch) -> Outcome:
        self.start(launch)
        return self.wait()

    def start(self, launch: Launch) -> None:
        assert self._process.stdin
        remember(launch.argv, launch.env)
        request = {
            **{name: str(value) if isinstance(value, Path) else value for name, value in vars(launch).items()},
            "program": find_program(launch.argv[0], launch.cwd, launch.env) or launch.argv[0],
            "argv": list(launch.argv),
            "env": dict(launch.env),
            "timeout_s": float(launch.timeout_s),
            "cpus": list(launch.cpus),
            "fence": list(launch.fence),
            "apparent_cpus": list(launch.apparent_cpus),
            "output_limit": sys.maxsize if launch.keeps_all_output else OUTPUT_LIMIT_BYTES,
        }
        # If the supervisor is gone, `wait` finds that out.
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(marshal.dumps(request))
            self._process.stdin.flush()

    def abort(self) -> None:
        """End the run in progress, or else the next one. `wait` then raises KeyboardInterrupt, in whichever thread."""
        self._process.terminate()

    def fileno(self) -> int:
        """Returns a descriptor for `select`, which becomes readable when the run has ended."""
        assert self._process.stdout
        return self._process.stdout.fileno()

    def has_replied(self, *, within_s: float) -> bool:
        replies = select.poll()
        replies.register(self, select.POLLIN)
        return bool(replies.poll(min(within_s * 1000, _LONGEST_POLL_MS)))

    def wait(self) -> Outcome:
        assert self._process.stdout
        try:
            reply = marshal.load(self._process.stdout)
        except EOFError:
            # The supervisor was killed, as when a batch system ends a job. Treat that as an interruption, not a result.
            raise KeyboardInterrupt from None
        if "errno" in reply:
            raise OSError(reply["errno"], os.strerror(reply["errno"]), reply["filename"])
        return Outcome(**reply)


def find_program(name: str, cwd: Path, env: Mapping[str, str]) -> str | None:
    if os.sep in name:
        return str(cwd / name) if (cwd / name).exists() else None
    return shutil.which(name, path=env.get("PATH", os.defpath))


def inherited_env() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in GIT_LOCATION_VARIABLES}


def end_of(path: Path, lines: int = 20) -> str:
    """Returns the last lines of a log, whatever its size and encoding."""
    with contextlib.suppress(FileNotFoundError), path.open("rb") as stream:
        start = stream.seek(max(path.stat().st_size - 8192, 0))
        text = decode_output(stream.read())
        if start:
            # The first word may be the end of a secret, which could not be recognised without its beginning.
            text = re.sub(r'^[^\s,"]+(?=[\s,"]+\S)', "", text)
        return "\n".join(text.rstrip().splitlines()[-lines:])
    return ""


def run_tool(
    argv: Sequence[str | Path],
    *,
    cwd: Path,
    log: Path,
    what: str,
    env: Mapping[str, str] | None = None,
    timeout_s: float = math.inf,
    error: type[UsageError] = UsageError,
) -> str:
    """Runs an untimed helper program, such as uv, and writes its output to `log` with secrets masked.

    A failure raises `error` with the end of that log. Otherwise this returns the unmasked output, for a caller that
    parses it.
    """
    with masked_log(log) as raw, Supervisor() as supervisor:
        outcome = supervisor.run(tool_launch(argv, cwd, raw, env, timeout_s))
        output = decode_output(raw.read_bytes())
    check_tool(outcome, log, what, error)
    return output


def tool_launch(
    argv: Sequence[str | Path], cwd: Path, log: Path, env: Mapping[str, str] | None, timeout_s: float
) -> Launch:
    return Launch([str(word) for word in argv], cwd, {**inherited_env(), **(env or {})}, log, log, timeout_s)


def check_tool(outcome: Outcome, log: Path, what: str, error: type[UsageError]) -> None:
    if not outcome.ok:
        # The log is indented, so that a traceback in it is not taken for one of perf-compare.
        raise error(f"{what} {outcome.reason}. The end of {log}:\n{textwrap.indent(end_of(log), '  ')}")
