"""Provide Scalene for the target's interpreter in an *overlay*: a separate folder that holds Scalene's packages.

The target's environment thus stays as it is.
"""

import importlib.util
import os
import re
import sysconfig
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from pipeline.instruments.protocol import ProfiledRun, UnavailableError
from pipeline.instruments.scalene.launching import under_scalene
from variants.build.environments import Environment
from variants.build.uv import Uv
from variants.system.cache import Workdir, cached, digest
from variants.system.errors import UsageError
from variants.system.process import end_of, run_tool

SCALENE_VERSION = "2.4.0"
"""The launcher reaches into the internals of this version. requirements.txt names the same one."""
# Scalene asks for numpy and more, but CPU-only mode imports just these.
_DISTRIBUTIONS = ("rich", "cloudpickle", "pydantic", "pyyaml")
_MODULES = (
    *("scalene", "rich", "cloudpickle", "pydantic", "yaml", "pydantic_core", "annotated_types"),
    *("typing_extensions", "typing_inspection", "pygments", "markdown_it", "mdurl"),
)
_TRIAL_LIMIT_S = 300
_INSTALL_FAILURES = (
    ("Failed to build", "there is no wheel for this Python on this machine, and building from source failed"),
    ("network was disabled|Network connectivity is disabled|Failed to fetch", "the package index cannot be reached"),
    ("No solution found", "the package index has no release that suits this Python on this machine"),
)
"""What uv prints, as a pattern, and what that means."""
_failures: dict[Path, str] = {}
"""Why installing into each overlay folder failed. A failing build is slow, so one invocation tries it only once."""


class NoScaleneError(UnavailableError):
    """Scalene cannot profile programs of this interpreter. The message is one sentence that says why."""

    def __init__(self, environment: Environment, reason: str) -> None:
        super().__init__(f"Scalene cannot be used with Python {environment.version}: {reason}.")


def has_own_scalene() -> bool:
    """Whether perf-compare's own environment has Scalene. It is left out on platforms for which it has no wheel."""
    with suppress(metadata.PackageNotFoundError):
        return metadata.version("scalene") == SCALENE_VERSION
    return False


def overlay_for(environment: Environment, workdir: Workdir) -> Path:
    """A folder with a Scalene that is known to start under this interpreter. Raises NoScaleneError otherwise."""
    if [int(part) for part in environment.version.split(".")[:2]] < [3, 9]:
        raise NoScaleneError(environment, "it needs Python 3.9 or later")
    if has_own_scalene() and environment.abi == sysconfig.get_config_var("SOABI"):
        overlay = _linked_to_our_own(workdir)
    else:
        overlay = _installed(environment, workdir)
    _check_that_it_starts(overlay, environment, workdir)
    return overlay


def _linked_to_our_own(workdir: Workdir) -> Path:
    """Make the folder from links to the packages in perf-compare's own environment, which needs no network."""
    places = [_place(name) for name in _MODULES]

    def link(folder: Path) -> None:
        for place in filter(None, places):
            (folder / place.name).symlink_to(place)

    return cached(workdir / "tools" / f"scalene-{digest(SCALENE_VERSION, places)}", link)


def _installed(environment: Environment, workdir: Workdir) -> Path:
    """Install Scalene with uv into a folder that all interpreters with this ABI share."""
    overlay = workdir / "tools" / f"scalene-{digest(SCALENE_VERSION, environment.abi)}"
    log = overlay.with_suffix(".log")

    def install(folder: Path) -> None:
        command = ["pip", "install", "--quiet", "--python", str(environment.python), "--target", str(folder)]
        for packages in (("--no-deps", f"scalene=={SCALENE_VERSION}"), _DISTRIBUTIONS):
            Uv(workdir).run(*command, *packages, cwd=folder, log=log, what="Installing Scalene", advice="")

    if overlay not in _failures:
        try:
            return cached(overlay, install)
        except UsageError:
            # uv wraps its lines at any space.
            printed = " ".join(log.read_text(errors="replace").split())
            known = (cause for pattern, cause in _INSTALL_FAILURES if re.search(pattern, printed))
            _failures[overlay] = f"it could not be installed, because {next(known, 'uv failed')} (see {log})"
    raise NoScaleneError(environment, _failures[overlay])


def _check_that_it_starts(overlay: Path, environment: Environment, workdir: Workdir) -> None:
    """Raise NoScaleneError unless Scalene can profile an empty script. A success is cached for each interpreter.

    Without this check, a Scalene that cannot start would look like a failure of the measured program.
    """
    key = digest(overlay.name, os.path.realpath(environment.python), environment.version)
    trial = workdir / "tools" / f"scalene-trial-{key}"
    log = trial.with_suffix(".log")

    def profile_nothing(folder: Path) -> None:
        settings = {"overlay": str(overlay), "args": ()}
        argv = under_scalene(
            ProfiledRun((str(environment.python), os.devnull), folder, settings, folder / "result.json")
        )
        run_tool(argv, cwd=folder, log=log, what="It", timeout_s=_TRIAL_LIMIT_S)

    try:
        cached(trial, profile_nothing)
    except UsageError as error:
        # The last line of a traceback names the cause. A crash prints nothing, and its signal is all that is known.
        cause = end_of(log).strip().rpartition("\n")[2] or str(error).partition(". The end of")[0]
        raise NoScaleneError(environment, f"it is installed, but does not start ({cause[:200]}; see {log})") from None


def _place(module: str) -> Path | None:
    """Return the package folder or the file of a module in our own environment."""
    spec = importlib.util.find_spec(module)
    if spec is None or spec.origin is None:
        return None
    return Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
