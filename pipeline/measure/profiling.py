"""Our side of a run under Scalene: the launcher's command line, and what is kept of its result."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.measure.work import Command
from pipeline.model.runs import Run
from pipeline.readers import scalene
from pipeline.store import Blobs
from variants.errors import UsageError

TIME_ALLOWANCE = 3
"""A profiled run may take this many times the test's time limit."""
_LAUNCHER = str(Path(__file__).with_name("launcher.py"))
_NOT_CPU_ONLY = ("--memory", "--gpu")
_OURS = ("-o", "--outfile", "--off", "--pid", "---", "--")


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


def with_profile(run: Run, result: Path, blobs: Blobs, clean: Callable[[str], str]) -> Run:
    """The run with its profile stored, or marked as having none."""
    try:
        text = clean(result.read_text(encoding="utf-8"))
        document = json.loads(text)
        profile = scalene.parse(document)
    except (OSError, ValueError) as error:
        why = "nothing" if isinstance(error, OSError) else "no usable profile"
        return replace(run, status="missing", reason=f"Scalene wrote {why}.")
    kept = {"profile": blobs.add(scalene.dump(profile))}
    if document.get("files"):
        kept["scalene"] = blobs.add(text.encode())
    values = {
        "scalene_s": profile.elapsed_s,
        "python_s": sum(stack.python_s for stack in profile.stacks),
        "native_s": sum(stack.native_s for stack in profile.stacks),
        "system_s": sum(stack.system_s for stack in profile.stacks),
    }
    return replace(run, values=values, blobs=kept)
