"""Load a profiler into a program with LD_PRELOAD, together with a small library of ours that starts it."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from pipeline.instruments.protocol import ProfiledRun, UnavailableError
from variants.system.cache import Workdir, cached, digest
from variants.system.errors import UsageError
from variants.system.process import run_tool

_COMPILING_LIMIT_S = 120


def compiler() -> str:
    if path := shutil.which("cc"):
        return path
    raise UnavailableError.lacking("A C compiler (cc)", "gcc")


def starter(source: Path, workdir: Workdir, linked_with: Sequence[str] = ()) -> Path:
    """Compile a C file into a library in the work folder, unless that was done before, and return the library."""
    folder = workdir / "tools" / f"{source.parent.name}-{digest(source.read_text(), linked_with)}"
    library, log = folder / "starter.so", folder.with_suffix(".log")
    if set(str(library)) & set(": "):
        raise UnavailableError(
            f"LD_PRELOAD cannot name a file in {workdir.root}. Give --workdir a path without spaces or colons."
        )
    argv = [compiler(), "-O1", "-shared", "-fPIC", "-pthread", "-o", str(library), str(source), "-Wl,--no-as-needed"]

    def compile_it(_: Path) -> None:
        run_tool([*argv, *linked_with, "-ldl", "-lrt"], cwd=folder, log=log, what="cc", timeout_s=_COMPILING_LIMIT_S)

    try:
        cached(folder, compile_it)
    except UsageError:
        raise UnavailableError(f"The library that starts it does not compile; see {log}.") from None
    return library


def preloaded(run: ProfiledRun, libraries: Sequence[str], variables: Mapping[str, str]) -> tuple[str, ...]:
    """Return the run's command with these libraries and variables. What the user preloads stays preloaded."""
    script = 'LD_PRELOAD="$0${LD_PRELOAD:+:$LD_PRELOAD}" exec "$@"'
    settings = (f"{name}={value}" for name, value in variables.items())
    return ("env", *settings, "/bin/sh", "-c", script, os.pathsep.join(libraries), *run.argv)
