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
# Of a run that timed out, the share that went to observing it, from which that may be the reason.
_COSTLY_SHARE = 0.1


@dataclass(frozen=True)
class Seen:
    """Absolute paths as the program wrote them, with links unresolved. The files need not exist."""

    executed: frozenset[str] = frozenset()
    read: frozenset[str] = frozenset()
    written: frozenset[str] = frozenset()
    probed: frozenset[str] = frozenset()
    """Of these it only asked whether they exist."""
    gap: str = ""
    """Why files may be lacking here, as a clause that follows 'because'."""
    hindrance: str = ""
    """Why the program may have failed only because it was observed."""
    altered: frozenset[str] = frozenset()
    """The files and folders that it created, removed or locked, without writing their content."""
    bound: frozenset[str] = frozenset()
    """The sockets and other named objects that it made: paths, or words such as 'port 80'."""
    connected: frozenset[str] = frozenset()
    """The sockets that it connected to, in the same form."""
    habits: frozenset[str] = frozenset()
    """What else it did, such as `syncs`; `system_calls.py` lists these."""
    made_from: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """Which files went into which, as the graph of `data_flow.py`."""

    def __or__(self, other: "Seen") -> "Seen":
        return Seen(
            self.executed | other.executed,
            self.read | other.read,
            self.written | other.written,
            self.probed | other.probed,
            self.gap or other.gap,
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
    prefix = launch.env.get("PYTHONPYCACHEPREFIX", "")

    def texts(kind: str) -> frozenset[str]:
        return frozenset(map(os.fsdecode, found.get(kind, ())))

    def paths(kind: str) -> frozenset[str]:
        return frozenset(path for path in texts(kind) if path.startswith("/"))

    @cache
    def as_read(name: str | bytes) -> str:
        """Python only looks at the date of a module whose bytecode it has."""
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
    """As `run_tool`, for a step whose result is cached."""
    with masked_log(log) as raw, Supervisor() as supervisor:
        launch = tool_launch(argv, cwd, raw, env, math.inf)
        outcome, seen = observe(supervisor, launch, probes=True)
        if seen.hindrance and not outcome.ok:
            outcome, seen = supervisor.run(launch), Seen(gap=seen.hindrance)
    check_tool(outcome, log, what, error)
    return seen
