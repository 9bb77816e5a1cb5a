"""Our side of a profiled run: the launcher's command line, and what is kept of its result."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.measure.profilers.inside_py_spy import WATCHERS
from pipeline.measure.profilers.thread_times import Counted, times_of
from pipeline.measure.work import SCRATCH, Command, Profiling
from pipeline.model.hotspots import Profile, Split
from pipeline.model.runs import Profiler, Run
from pipeline.readers import profiles, py_spy, scalene
from pipeline.store.recordings import Blobs
from variants.system.errors import UsageError

PTRACE_ADVICE = (
    "It needs ptrace: start a container with --cap-add SYS_PTRACE, or have kernel.yama.ptrace_scope set to 0 or 1."
)
_LAUNCHER = Path(__file__).resolve().with_name("launcher.py")
_NOT_CPU_ONLY = ("--memory", "--gpu")
_OURS = ("-o", "--outfile", "--off", "--pid", "--profile-interval", "---", "--")
# With fewer of its samples than this, py-spy has lost the script, and the rest must not be stretched over the run.
_LEAST_SHARE_OF_SAMPLES = 0.25


class NoProfileError(Exception):
    """The message says why, in sentences."""


class Found(NamedTuple):
    profile: Profile
    sources: dict[str, str]
    report: dict[str, Any]
    """Scalene's own."""


def check_scalene_args(args: Sequence[str], profiler: str | None) -> None:
    if args and profiler == "py-spy":
        raise UsageError("--scalene-arg has no effect with --profiler py-spy. Keep one of them.")
    for word in args:
        flag = word.partition("=")[0]
        if flag in _NOT_CPU_ONLY + _OURS:
            why = "Scalene runs in CPU-only mode here" if flag in _NOT_CPU_ONLY else "perf-compare sets that itself"
            raise UsageError(f"--scalene-arg {word} cannot be used: {why}. Leave it out.")


def py_spy_program() -> str:
    return str(Path(sysconfig.get_path("scripts"), "py-spy"))


def argv_under(profiler: Profiler, command: Command, result: Path) -> tuple[str, ...]:
    given = command.profiling
    assert given
    for_scalene = {"overlay": str(given.overlay), "root": str(given.root), "scalene_args": given.scalene_args}
    settings = json.dumps(for_scalene) if profiler == "scalene" else f"{given.py_spy_rate} {py_spy_program()}"
    return (command.argv[0], str(_LAUNCHER), profiler, settings, str(result), *command.argv[1:])


def time_limit_s(test_limit_s: float, bare_s: float) -> float:
    """A profiler may make a program hang, and that should not cost the whole of a generous limit."""
    return min(3 * test_limit_s, 60 + 10 * bare_s)


def py_spy_rate(bare_s: float) -> int:
    """A short run needs more samples a second to tell its lines apart, and each sample stops the program briefly."""
    return round(min(max(200 / bare_s, 100), 500))


def forget(result: Path) -> None:
    for ending in ("", *WATCHERS):
        Path(f"{result}{ending}").unlink(missing_ok=True)


def refusal(result: Path) -> str:
    """Why Scalene did not take the user's arguments, if that is what stopped the launcher."""
    try:
        return str(json.loads(result.read_bytes())["refused"])
    except (OSError, ValueError, LookupError, TypeError):
        return ""


def read_result(profiler: Profiler, command: Command, result: Path, clean: Callable[[str], str]) -> Found:
    assert command.profiling
    name = "Scalene" if profiler == "scalene" else profiler
    try:
        document = json.loads(result.read_bytes())
        if "unwatched" in document:
            raise NoProfileError(_why_unwatched(document["unwatched"]))
        if "unwritten" in document:
            raise NoProfileError(f"Scalene could not write its report ({clean(document['unwritten'])}).")
        if profiler == "scalene":
            return Found(*scalene.from_launcher(document, clean))
        profile, sources = _from_py_spy(document, command.profiling, result, clean)
    except OSError:
        raise NoProfileError(f"{name} wrote nothing, as when a program replaces itself with another.") from None
    except (ValueError, LookupError, TypeError):
        raise NoProfileError(f"{name} wrote no usable profile.") from None
    args = command.argv[3 if command.argv[1] == "-m" else 2 :]
    return Found(replace(profile, args=tuple(clean(word.replace(SCRATCH, "{scratch}")) for word in args)), sources, {})


def why_py_spy_cannot_run() -> str:
    """Nothing if it can, on this host."""
    with tempfile.TemporaryDirectory(prefix="perf-compare-") as folder:
        command = Command((sys.executable, os.devnull), profiling=Profiling(Path(folder), None))
        result = Path(folder, "result")
        subprocess.run(argv_under("py-spy", command, result), stdin=subprocess.DEVNULL, timeout=120, check=False)
        try:
            read_result("py-spy", command, result, str)
        except NoProfileError as error:
            return f"{error} Until then, only Scalene can find hotspots."
    return ""


def _why_unwatched(printed: str) -> str:
    cause = re.sub(r".* from process \d+: ", "", printed.splitlines()[0])[:200]
    if re.search("suspend|[Pp]ermi|EPERM|open process|Failed to get process", cause):
        return f"py-spy may not read the program here ({cause}). {PTRACE_ADVICE}"
    return f"py-spy could not read the program ({cause})."


def _from_py_spy(
    record: dict[str, Any], given: Profiling, result: Path, clean: Callable[[str], str]
) -> tuple[Profile, dict[str, str]]:
    root, sources = str(given.root.resolve()), {}

    def name(path: str) -> str:
        shown = profiles.shown_name(path, root, clean)
        sources[shown] = clean(profiles.source_of(Path(path)))
        return shown

    project = py_spy.Project(root, record["folder"], _LAUNCHER, name)
    everything, working = (
        py_spy.samples_in(Path(f"{result}{ending}"), record["pid"], project, weight)
        for ending, (_, weight) in WATCHERS.items()
    )
    main, elapsed_s = everything.get(py_spy.Threads(record["pid"], True), Counter()), record["elapsed_s"]
    expected = elapsed_s * given.py_spy_rate
    if sum(main.values()) < _LEAST_SHARE_OF_SAMPLES * expected - 20:
        raise NoProfileError(
            "py-spy missed most of the run: the machine is overloaded, or the program replaces itself."
        )
    # The main thread is there all the time, so its samples say what one is worth.
    interval_s = min(elapsed_s / max(sum(main.values()), 1), 1 / given.py_spy_rate / _LEAST_SHARE_OF_SAMPLES)
    lines = {file: text.split("\n") for file, text in sources.items()}
    asleep_s = {py_spy.Threads(int(pid), False): seconds for pid, seconds in record["others_asleep_s"].items()}
    asleep_s[py_spy.Threads(record["pid"], True)] = record["main_asleep_s"]
    kernel_times = (record["cpu_s"], record["children_s"], record["awake_s"], asleep_s)
    counted = Counted(everything, working, record["pid"], interval_s, *kernel_times)
    stacks, elapsed_s, compiling_s, unplaced_s = times_of(
        counted, lambda at: "".join(lines[at.file][at.line - 1 : at.line])
    )
    profile = Profile(elapsed_s, tuple(stacks), interval_s=interval_s, compiling_s=compiling_s, profiler="py-spy")
    profile = replace(profile, unseen_share=round(min(unplaced_s / (elapsed_s or 1), 1.0), 3))
    return profiles.annotated(profile, sources), sources


def stored(run: Run, found: Found, blobs: Blobs, *, with_sources: bool) -> Run:
    """The run with its profile. Scalene's own report, which is large, is kept of the first round only."""
    profile = found.profile
    kept = {"profile": blobs.add_json(profiles.dump(profile))}
    if found.report.get("files") and run.round == 1:
        kept["scalene"] = blobs.add_json(json.dumps(found.report).encode())
    if with_sources:
        kept["sources"] = blobs.add_json(json.dumps(found.sources).encode())
    if profile.profiler != "scalene":
        return replace(run, blobs=kept)
    # A run that ended before the first sample does not say of what kind its time was.
    kinds = Split._fields if profile.stacks else ()
    values = {"scalene_s": profile.elapsed_s}
    values |= {kind: sum(getattr(stack, kind) for stack in profile.stacks) for kind in kinds}
    return replace(run, values=values, blobs=kept)
