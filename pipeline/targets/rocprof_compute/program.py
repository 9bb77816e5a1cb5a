"""How to start each version of rocprof-compute: its script, its environment and the flags that it accepts."""

import locale
import os
import re
from functools import cache
from pathlib import Path

from pipeline import machine
from pipeline.targets.target import entry_in
from variants.build.builds import Build
from variants.system.cache import Workdir, cached, digest, resettable_cache
from variants.system.errors import BuildError
from variants.system.process import run_tool

ENTRIES = ("src/rocprof-compute", "src/rocprof-compute.py", "src/omniperf")
_LOCALE = "en_US.UTF-8"
# Log lines hold absolute paths, and --version names the commit.
VARYING_LINES = (r"^\s*(INFO|WARNING|DEBUG)\b", r"^Git revision:", r"^(rocprofiler-compute|Omniperf) version:")


CAUSES = (
    (
        r"(?i)import.*\bamdsmi\b|No module named 'amdsmi",
        "This revision imports amdsmi as it starts, as those of November 2025 do. That module comes with ROCm: "
        "install amd-smi-lib, or set ROCM_PATH.",
    ),
    (
        r"NameError: name '(RocProfCompute|Omniperf|console_error)'",
        "Its script hides a failed import. To see that, run 'import rocprof_compute_base' in its src folder.",
    ),
    (
        r"Can't find ROCm asset|Required command not found|ROCm installation|native (counter collection )?tool",
        "'perf-compare doctor' lists what profile needs.",
    ),
)


def variables(workdir: Workdir) -> dict[str, str]:
    """Return the variables that every run needs: a locale, and ROCm's tools on PATH.

    `profile` calls rocminfo and other tools by their bare names, but ROCm does not put itself on PATH.
    """
    tools, path = machine.rocm_home() / "bin", os.get_exec_path()
    is_off_path = tools.is_dir() and str(tools) not in path
    return {**_locale_variables(workdir), **({"PATH": os.pathsep.join([*path, str(tools)])} if is_off_path else {})}


@resettable_cache
def _locale_variables(workdir: Workdir) -> dict[str, str]:
    """Provide en_US.UTF-8 if the machine lacks it, as most containers do, by linking C.UTF-8 under that name.

    Versions of rocprof-compute before 3.2 exit without that locale.
    """
    current = locale.setlocale(locale.LC_MONETARY)
    try:
        locale.setlocale(locale.LC_MONETARY, _LOCALE)
        return {}
    except locale.Error:
        neutral = next(Path("/usr/lib/locale").glob("C.[uU][tT][fF]*8"), None)
    finally:
        locale.setlocale(locale.LC_MONETARY, current)
    if neutral is None:
        return {}
    return {"LOCPATH": str(cached(workdir / "tools" / "locale", lambda folder: (folder / _LOCALE).symlink_to(neutral)))}


def flags_of(build: Build, mode: str, workdir: Workdir) -> set[str] | None:
    """Return the long flags that `rocprof-compute MODE --help` lists on this side, or None if that command fails.

    The version number does not tell which flags a revision has.
    """
    entry = entry_in(build.source, ENTRIES)
    environment = build.environment
    assert entry and environment
    return _flags(entry, environment.python, build.code_digest, mode, workdir)


@cache
def _flags(entry: Path, python: Path, code_digest: str, mode: str, workdir: Workdir) -> set[str] | None:
    """Run --help once. The result is also cached in memory, because the work folder does not cache a failure."""

    def ask(folder: Path) -> None:
        argv = [str(python), str(entry), mode, "--help"]
        env = {"PYTHONPYCACHEPREFIX": str(workdir / "pycache"), "PYTHONDONTWRITEBYTECODE": ""}
        env |= variables(workdir)
        what = f"'rocprof-compute {mode} --help'"
        help_text = run_tool(
            argv, cwd=folder, env=env, log=folder / "help.log", what=what, timeout_s=300, error=BuildError
        )
        (folder / "flags.txt").write_text("\n".join(re.findall(r"--[a-z][\w-]+", help_text)))

    try:
        folder = cached(workdir / "tools" / f"flags-{digest(code_digest, python, mode)}", ask)
    except BuildError:
        return None
    return set((folder / "flags.txt").read_text().split())
