"""Provide a profiler for the target's interpreter in an *overlay*: a separate folder that holds its packages.

The target's environment thus stays as it is.
"""

import importlib.util
import os
import re
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from pipeline.instruments.protocol import ProfiledRun, UnavailableError
from variants.build.environments import Environment
from variants.build.uv import Uv
from variants.system.cache import Workdir, cached, digest
from variants.system.errors import UsageError
from variants.system.process import end_of, run_tool

_TRIAL_LIMIT_S = 300
_INSTALL_FAILURES = (
    ("Failed to build", "there is no wheel for this Python on this machine, and building from source failed"),
    ("network was disabled|Network connectivity is disabled|Failed to fetch", "the package index cannot be reached"),
    ("No solution found", "the package index has no release that suits this Python on this machine"),
)
"""What uv prints, as a pattern, and what that means."""
_failures: dict[Path, str] = {}
"""Why installing into each overlay folder failed. A failing build is slow, so one invocation tries it only once."""


class Package(NamedTuple):
    """A profiler that is a Python package, and runs inside the measured program."""

    title: str
    name: str
    version: str
    """The exact version. requirements.txt names the same one."""
    argv: Callable[[ProfiledRun], tuple[str, ...]]
    """Returns the command that runs a script under the profiler. The run's settings have `overlay` and `args`."""
    needs: tuple[str, ...] = ()
    """The distributions that it imports when it runs here. It may ask for more than these."""
    needed_modules: tuple[str, ...] = ()
    """The top-level modules of those distributions, and of all that they import."""

    @property
    def is_installed(self) -> bool:
        """Whether perf-compare's own environment has it. It is left out on platforms for which it has no wheel."""
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(self.name) == self.version
        return False

    def state(self) -> str:
        """Return the line for `doctor`."""
        if self.is_installed:
            return self.version
        return f"{self.title} is not installed here, and will be installed for each project whose Python can run it"


def overlay_for(package: Package, environment: Environment, workdir: Workdir) -> Path:
    """A folder with the package, which is known to start under this interpreter. Raises UnavailableError otherwise."""
    if [int(part) for part in environment.version.split(".")[:2]] < [3, 9]:
        raise _unavailable(package, environment, "it needs Python 3.9 or later")
    if package.is_installed and environment.abi == sysconfig.get_config_var("SOABI"):
        overlay = _linked_to_our_own(package, workdir)
    else:
        overlay = _installed(package, environment, workdir)
    _check_that_it_starts(package, overlay, environment, workdir)
    return overlay


def _unavailable(package: Package, environment: Environment, reason: str) -> UnavailableError:
    return UnavailableError(f"{package.title} cannot be used with Python {environment.version}: {reason}.")


def _linked_to_our_own(package: Package, workdir: Workdir) -> Path:
    """Make the folder from links to the packages in perf-compare's own environment, which needs no network."""
    places = [_place(name) for name in (package.name, *package.needed_modules)]

    def link(folder: Path) -> None:
        for place in filter(None, places):
            (folder / place.name).symlink_to(place)

    return cached(workdir / "tools" / f"{package.name}-{digest(package.version, places)}", link)


def _installed(package: Package, environment: Environment, workdir: Workdir) -> Path:
    """Install the package with uv into a folder that all interpreters with this ABI share."""
    overlay = workdir / "tools" / f"{package.name}-{digest(package.version, environment.abi)}"
    log = overlay.with_suffix(".log")

    def install(folder: Path) -> None:
        command = ["pip", "install", "--quiet", "--python", str(environment.python), "--target", str(folder)]
        for packages in filter(None, (("--no-deps", f"{package.name}=={package.version}"), package.needs)):
            Uv(workdir).run(*command, *packages, cwd=folder, log=log, what=f"Installing {package.title}", advice="")

    if overlay not in _failures:
        try:
            return cached(overlay, install)
        except UsageError:
            # uv wraps its lines at any space.
            printed = " ".join(log.read_text(errors="replace").split())
            known = (cause for pattern, cause in _INSTALL_FAILURES if re.search(pattern, printed))
            _failures[overlay] = f"it could not be installed, because {next(known, 'uv failed')} (see {log})"
    raise _unavailable(package, environment, _failures[overlay])


def _check_that_it_starts(package: Package, overlay: Path, environment: Environment, workdir: Workdir) -> None:
    """Raise UnavailableError unless the package can profile an empty script. A success is cached for each interpreter.

    Without this check, a profiler that cannot start would look like a failure of the measured program.
    """
    key = digest(overlay.name, os.path.realpath(environment.python), environment.version)
    trial = workdir / "tools" / f"{package.name}-trial-{key}"
    log = trial.with_suffix(".log")

    def profile_nothing(folder: Path) -> None:
        settings = {"overlay": str(overlay), "args": ()}
        run = ProfiledRun((str(environment.python), os.devnull), folder, settings, folder / "result.json")
        run_tool(package.argv(run), cwd=folder, log=log, what="It", timeout_s=_TRIAL_LIMIT_S)

    try:
        cached(trial, profile_nothing)
    except UsageError as error:
        # The last line of a traceback names the cause. A crash prints nothing, and its signal is all that is known.
        cause = end_of(log).strip().rpartition("\n")[2] or str(error).partition(". The end of")[0]
        reason = f"it is installed, but does not start ({cause[:200]}; see {log})"
        raise _unavailable(package, environment, reason) from None


def _place(module: str) -> Path | None:
    """Return the package folder or the file of a module in our own environment."""
    spec = importlib.util.find_spec(module)
    if spec is None or spec.origin is None:
        return None
    return Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
