"""Scalene for another interpreter, in a folder of its own, so that the target's packages stay as they are."""

import importlib.util
import sysconfig
from importlib import metadata
from pathlib import Path

from variants.build.environments import Environment
from variants.build.uv import Uv
from variants.system.cache import Workdir, cached, digest
from variants.system.errors import UsageError

# Scalene asks for numpy and more, but CPU-only mode imports just these.
_DISTRIBUTIONS = ("rich", "cloudpickle", "pydantic", "pyyaml")
_MODULES = (
    *("scalene", "rich", "cloudpickle", "pydantic", "yaml", "pydantic_core", "annotated_types"),
    *("typing_extensions", "typing_inspection", "pygments", "markdown_it", "mdurl"),
)


def overlay_for(environment: Environment, workdir: Workdir) -> Path:
    if [int(part) for part in environment.version.split(".")[:2]] < [3, 9]:
        raise UsageError(f"Scalene needs Python 3.9 or later, not {environment.version}. Give another with --python.")
    version = metadata.version("scalene")
    if environment.abi == sysconfig.get_config_var("SOABI"):
        # Our own copy will do, and needs no network.
        places = [_place(name) for name in _MODULES]

        def link(folder: Path) -> None:
            for place in filter(None, places):
                (folder / place.name).symlink_to(place)

        return cached(workdir / "tools" / f"scalene-{digest(version, places)}", link)

    def install(folder: Path) -> None:
        command = ["pip", "install", "--quiet", "--python", str(environment.python), "--target", str(folder)]
        for packages in (("--no-deps", f"scalene=={version}"), _DISTRIBUTIONS):
            what = f"Installing Scalene for Python {environment.version}"
            Uv(workdir).run(*command, *packages, cwd=folder, log=folder.with_suffix(".log"), what=what, advice="")

    return cached(workdir / "tools" / f"scalene-{digest(version, environment.abi)}", install)


def _place(module: str) -> Path | None:
    spec = importlib.util.find_spec(module)
    if spec is None or spec.origin is None:
        return None
    return Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
