"""Our side of a run under Scalene: the launcher's command line, and what is kept of its result."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.measure.work import Command
from pipeline.model.hotspots import Split
from pipeline.model.runs import Run
from pipeline.readers import scalene
from pipeline.store.recordings import Blobs
from variants.system.errors import UsageError

TIME_ALLOWANCE = 3
"""A profiled run may take this many times the test's time limit."""
_LAUNCHER = str(Path(__file__).with_name("launcher.py"))
_NOT_CPU_ONLY = ("--memory", "--gpu")
_OURS = ("-o", "--outfile", "--off", "--pid", "--profile-interval", "---", "--")


def check_scalene_args(args: Sequence[str]) -> None:
    for word in args:
        flag = word.partition("=")[0]
        if flag in _NOT_CPU_ONLY + _OURS:
            why = "Scalene runs in CPU-only mode here" if flag in _NOT_CPU_ONLY else "perf-compare sets that itself"
            raise UsageError(f"--scalene-arg {word} cannot be used: {why}. Leave it out.")


def scalene_argv(command: Command, result: Path, *, viewable: bool) -> tuple[str, ...]:
    """`viewable` also asks for Scalene's own report, which takes longer to write."""
    assert command.profiling
    settings = {
        "overlay": str(command.profiling.overlay),
        "root": str(command.profiling.root),
        "scalene_args": command.profiling.scalene_args,
        "result": str(result),
        "viewable": viewable,
    }
    return (command.argv[0], _LAUNCHER, json.dumps(settings), *command.argv[1:])


def warm_up_argv(command: Command) -> tuple[str, ...]:
    return scalene_argv(replace(command, argv=(command.argv[0], "/dev/null")), Path("/dev/null"), viewable=False)


def read_result(result: Path, clean: Callable[[str], str]) -> tuple[scalene.Saved, dict[str, Any]]:
    """The profile, and Scalene's own report if it wrote one. Raises ValueError with what is wrong."""
    try:
        document = json.loads(result.read_bytes())
        if "lost" not in document:
            return scalene.from_launcher(document, clean)
    except OSError:
        raise ValueError("Scalene wrote nothing, as when a program replaces itself with another.") from None
    except (ValueError, LookupError, TypeError):
        raise ValueError("Scalene wrote no usable profile.") from None
    raise ValueError("The program took over or blocked SIGURG, which times the samples, so part of it was not seen.")


def refusal(result: Path) -> str:
    """Why Scalene did not take the user's arguments, if that is what stopped the launcher."""
    try:
        return str(json.loads(result.read_bytes())["refused"])
    except (OSError, ValueError, LookupError, TypeError):
        return ""


def with_profile(run: Run, result: Path, blobs: Blobs, clean: Callable[[str], str], with_sources: bool = False) -> Run:
    """The run with its profile stored, or marked as having none."""
    try:
        saved, report = read_result(result, clean)
    except ValueError as error:
        return replace(run, status="missing", reason=str(error))
    profile = saved.profile
    kept = {"profile": blobs.add_json(scalene.dump(profile))}
    if report.get("files"):
        kept["scalene"] = blobs.add_json(json.dumps(report).encode())
    if with_sources:
        kept["sources"] = blobs.add_json(json.dumps(saved.sources).encode())
    # A run that ended before the first sample does not say of what kind its time was.
    kinds = Split._fields if profile.stacks else ()
    values = {"scalene_s": profile.elapsed_s}
    values |= {kind: sum(getattr(stack, kind) for stack in profile.stacks) for kind in kinds}
    return replace(run, values=values, blobs=kept)
