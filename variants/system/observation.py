"""Run a program and find out which files it really used. This slows it down, so it is for untimed work only."""

import marshal
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from variants.system.errors import UsageError
from variants.system.logs import masked_log
from variants.system.process import Launch, Outcome, Supervisor, check_tool, tool_launch

_BYTECODE = re.compile(r"(?:/__pycache__)?(/[^/.]+)\.[a-z]+-?\d+[^/]*\.pyc$")
# If a run timed out, and the tracer's CPU time is over this share of the wall time, tracing may be the reason.
_COSTLY_SHARE = 0.1


@dataclass(frozen=True)
class Seen:
    """What the tracer saw a program use.

    Paths are absolute, and spelled as the program spelled them, with links unresolved. The files need not exist.
    """

    executed: frozenset[str] = frozenset()
    read: frozenset[str] = frozenset()
    written: frozenset[str] = frozenset()
    probed: frozenset[str] = frozenset()
    """The paths that the program looked up without reading or writing them, as `stat` and `access` do."""
    gap: str = ""
    """Why the tracer may have missed files, as a clause that follows 'because'. Empty if there is no such reason."""
    hindrance: str = ""
    """How tracing may have made the program fail, such as 'it uses ptrace itself'. Usually empty."""
    altered: frozenset[str] = frozenset()
    """The files and folders that the program created, removed or locked, without writing their content."""
    bound: frozenset[str] = frozenset()
    """The sockets and other named objects that the program made: paths, or words such as 'port 80'."""
    connected: frozenset[str] = frozenset()
    """The sockets that the program connected to, in the same form as `bound`."""
    habits: frozenset[str] = frozenset()
    """What else the program did, such as `syncs`. `_HABITS` in `system_calls.py` lists the possible values."""
    made_from: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """Which files went into which, as the graph of `data_flow.py`."""

    def __or__(self, other: "Seen") -> "Seen":
        """Combine what two programs used. If both wrote a file, `other` counts as the later one in `made_from`."""
        return Seen(
            executed=self.executed | other.executed,
            read=self.read | other.read,
            written=self.written | other.written,
            probed=self.probed | other.probed,
            gap=self.gap or other.gap,
            hindrance=self.hindrance or other.hindrance,
            altered=self.altered | other.altered,
            bound=self.bound | other.bound,
            connected=self.connected | other.connected,
            habits=self.habits | other.habits,
            made_from={**self.made_from, **other.made_from},
        )


def observe(supervisor: Supervisor, launch: Launch, *, probes: bool = False) -> tuple[Outcome, Seen]:
    result = launch.stdout.with_name(f"{launch.stdout.name}.seen")
    result.unlink(missing_ok=True)
    # LeakSanitizer refuses to work under ptrace.
    env = {**launch.env, "LSAN_OPTIONS": f"{launch.env.get('LSAN_OPTIONS', '')}:detect_leaks=0"}
    outcome = supervisor.run(replace(launch, env=env, trace_into=result, trace_probes=probes))
    try:
        found = marshal.loads(result.read_bytes())
    except (FileNotFoundError, EOFError):
        # The CPU time of a run that was cut off is the tracer's alone.
        is_costly = outcome.timed_out and outcome.cpu_s > _COSTLY_SHARE * outcome.wall_s
        return outcome, Seen(gap="it was cut off", hindrance="observing it takes too long" if is_costly else "")
    finally:
        result.unlink(missing_ok=True)
    if found.get("crossed_the_fence"):
        return replace(outcome, crossed_the_fence=True), Seen(gap=found["gap"])
    prefix = launch.env.get("PYTHONPYCACHEPREFIX", "")

    def texts(kind: str) -> frozenset[str]:
        return frozenset(map(os.fsdecode, found.get(kind, ())))

    def paths(kind: str) -> frozenset[str]:
        return frozenset(path for path in texts(kind) if path.startswith("/"))

    @cache
    def as_read(name: str | bytes) -> str:
        """Maps a .pyc file to its .py file, and returns any other path unchanged.

        Python does not read the source of a module whose bytecode is current, but the source must count as read.
        """
        path = os.fsdecode(name)
        return _BYTECODE.sub(r"\1.py", path.removeprefix(prefix)) if path.endswith(".pyc") else path

    graph = found.get("made_from", {})
    return outcome, Seen(
        executed=paths("executed"),
        read=frozenset(map(as_read, paths("read"))),
        written=paths("written"),
        probed=paths("probed"),
        gap=found["gap"],
        hindrance=found.get("hindrance", ""),
        altered=paths("altered"),
        bound=texts("bound"),
        connected=texts("connected"),
        habits=texts("habits"),
        made_from={os.fsdecode(node): frozenset(map(as_read, sources)) for node, sources in graph.items()},
    )


def observe_tool(
    argv: Sequence[str | Path],
    *,
    cwd: Path,
    log: Path,
    what: str,
    env: Mapping[str, str] | None = None,
    error: type[UsageError] = UsageError,
) -> Seen:
    """Runs a tool as `run_tool` does, but under the tracer, and returns what it used.

    If tracing may have made the tool fail, it is run again untraced, and the result has only a `gap`.
    """
    with masked_log(log) as raw, Supervisor() as supervisor:
        launch = tool_launch(argv, cwd, raw, env, math.inf)
        outcome, seen = observe(supervisor, launch, probes=True)
        if seen.hindrance and not outcome.ok:
            outcome, seen = supervisor.run(launch), Seen(gap=seen.hindrance)
    check_tool(outcome, log, what, error)
    return seen
