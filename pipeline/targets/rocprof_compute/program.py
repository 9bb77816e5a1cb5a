"""The rocprof-compute program across its versions."""

import re
from pathlib import Path

from pipeline.targets.target import entry_in
from variants.builds import Build
from variants.cache import Workdir, cached, digest
from variants.errors import BuildError
from variants.process import run_tool

ENTRIES = ("src/rocprof-compute", "src/rocprof-compute.py", "src/omniperf")
# Log lines hold absolute paths, and --version names the commit.
VARYING_LINES = (r"^\s*(INFO|WARNING|DEBUG)\b", r"^Git revision:", r"^(rocprofiler-compute|Omniperf) version:")


def flags_of(build: Build, mode: str, workdir: Workdir) -> set[str]:
    """The long flags in a mode's --help. The version number changes before a release's features land."""
    entry = entry_in(build.source, ENTRIES)
    environment = build.environment
    assert entry and environment

    def ask(folder: Path) -> None:
        argv = [str(environment.python), str(entry), mode, "--help"]
        env = {"PYTHONPYCACHEPREFIX": str(workdir / "pycache"), "PYTHONDONTWRITEBYTECODE": ""}
        what = f"'rocprof-compute {mode} --help' of {build.name}"
        run_tool(argv, cwd=folder, env=env, log=folder / "help.txt", what=what, timeout_s=300, error=BuildError)

    folder = cached(workdir / "tools" / f"help-{digest(build.code_digest, environment.python, mode)}", ask)
    return set(re.findall(r"--[a-z][\w-]+", (folder / "help.txt").read_text(errors="replace")))
