"""Python environments for the measured code: made by uv, and cached by content."""

import ast
import json
import logging
import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

from variants.build import wheels
from variants.build.ingredients import fingerprint
from variants.build.resolving import Declared, Resolver
from variants.build.uv import Uv
from variants.system.cache import Workdir, cached, digest
from variants.system.errors import UsageError
from variants.system.files import remove

log = logging.getLogger(__name__)
# This runs in the interpreter that is to be described, and prints its version, its ABI, its import path and the folders
# of its editable installs. Importing json or importlib.metadata there would take several times as long as all of this.
_DESCRIBE = """
import os, sys, sysconfig
if sys.version_info >= (3, 8):
    finders = [module for name, module in list(sys.modules.items()) if name.startswith("__editable__")]
    editable = [os.path.dirname(path) for finder in finders for path in getattr(finder, "MAPPING", {}).values()]
    print(ascii([sys.version.split()[0], sysconfig.get_config_var("SOABI"), sys.path[1:], editable]))
"""


@dataclass(frozen=True)
class Environment:
    """A Python interpreter with its packages."""

    python: Path
    version: str
    abi: str
    packages: Mapping[str, str] = field(default_factory=dict)
    warning: str = ""
    import_paths: tuple[str, ...] = ()
    """The folders in which the interpreter looks for modules, editable installs included."""
    origin: Path | None = None
    """The folder of the cached environment that this one is, or was copied from. None for the user's interpreter."""
    declared_in: Path | None = None
    """The folder from which relative paths in its requirements start."""
    local: tuple[Path, ...] = ()
    """The packages that the side names by their path. `installing.py` adds them."""


def ready_environment(python: str) -> Environment:
    """Describe the interpreter that the user named, without installing anything into it."""
    program = shutil.which(os.path.expanduser(python))
    if program is None:
        raise UsageError(
            f"--python: '{python}' is not a program. Give the path of an interpreter, as .venv/bin/python."
        )
    return _describe(Path(program).absolute())


class Environments:
    """The environments of one comparison. Sides with the same versions share one."""

    def __init__(self, workdir: Workdir, *, any_python: bool = False) -> None:
        self.uv = Uv(workdir)
        self._tools = workdir / "tools"
        self._may_choose = any_python and not os.environ.get("UV_PYTHON")
        self._folder = workdir / "envs"
        self.resolver = Resolver(workdir, self.uv)

    def get(self, declared: Declared) -> Environment:
        """Return an environment with the packages that a side asks for, except those that it names by their path."""
        resolved = self.resolver.resolve(declared)
        if self._may_choose and self._choose_python(resolved.pins):
            resolved = self.resolver.resolve(declared)

        def install(folder: Path) -> None:
            if compiled := resolved.pins and wheels.without_wheels(resolved.pins, self.uv.python, self.uv, folder):
                log.info(
                    "Building %s from source, for want of a wheel. If that is slow, choose another UV_PYTHON.",
                    ", ".join(compiled),
                )
            (folder / "pins.txt").write_text(resolved.pins)
            made = _describe(self._make(folder, resolved.pins, declared.folder))
            (folder / "described.json").write_text(json.dumps([made.version, made.abi, made.packages]))

        interpreter = (self.uv.python, sys.version, fingerprint(self.uv.python))
        local = _local_wheels(resolved.pins, declared.folder)
        folder = self._folder / digest(resolved.pins, interpreter, self.uv.settings, local)
        if not (folder / "bin" / "python").exists() or not (folder / "described.json").exists():
            folder.with_suffix(".done").unlink(missing_ok=True)
        cached(folder, install)
        version, abi, packages = json.loads((folder / "described.json").read_text())
        python = folder / "bin" / "python"
        return Environment(
            python, version, abi, packages, resolved.warning, (), folder, declared.folder, resolved.local
        )

    def _choose_python(self, pins: str) -> bool:
        """Switch to the installed Python that has the most wheels for the pins. Return whether that was a change.

        This is done once, for the first side, and holds for all.
        """
        self._may_choose, ours = False, self.uv.python

        def choose(folder: Path) -> None:
            (folder / "python").write_text(os.path.realpath(wheels.python_with_wheels(pins, self.uv, folder)))

        folder = self._tools / f"python-{digest(pins, ours, self.uv.settings)}"
        chosen = (cached(folder, choose) / "python").read_text() if pins else ours
        if chosen == ours or not os.path.exists(chosen):
            return False
        log.info("Using %s, since the requirements lack wheels for our own Python", chosen)
        self.uv.python = chosen
        return True

    def copy(self, environment: Environment, folder: Path) -> Environment:
        """Make an environment with the same packages in `folder`, which a single side may then change."""
        assert environment.origin and environment.declared_in
        remove(folder)
        folder.mkdir(parents=True)
        pins = (environment.origin / "pins.txt").read_text()
        return replace(environment, python=self._make(folder, pins, environment.declared_in))

    def _make(self, folder: Path, pins: str, cwd: Path) -> Path:
        """Make a virtual environment in `folder`, install the pins, and return its interpreter."""
        log_file = folder.with_name(f"{folder.name}.log")
        arguments = ("venv", "--quiet", "--allow-existing", "--no-project", "--python", self.uv.python, folder)
        self.uv.run(*arguments, cwd=folder, log=log_file, what="Making an environment")
        for options, lines in _by_index(pins):
            count = sum(not line.startswith("--") for line in lines)
            log.info("Installing %d %s", count, "package" if count == 1 else "packages")
            (folder / "wanted.txt").write_text("\n".join(lines))
            install = ("pip", "install", "--quiet", "--no-deps", "--python", folder, "-r", folder / "wanted.txt")
            self.uv.run(*install, *options, cwd=cwd, log=log_file, what="Installing the requirements")
        return folder / "bin" / "python"


def _by_index(pins: str) -> list[tuple[list[str], list[str]]]:
    """Group the pins by package index, and return uv's options and the requirement lines for each group.

    A project may tie a package to an index that serves no others, so that package needs an install of its own.
    """
    options = [line for line in pins.splitlines() if line.startswith("--")]
    general = re.sub(r"//[^/\s]+@", "//", " ".join([*options, *os.environ.values()]))
    groups = defaultdict(list)
    for pin, index in re.findall(r"(?m)^(\w.*)(?:\n\s+# from (\S+))?", pins):
        is_special = index.startswith("http") and index.rstrip("/") not in general
        groups[index if is_special else ""].append(pin)
    return [(["--index", index], lines) if index else ([], options + lines) for index, lines in groups.items()]


def _local_wheels(pins: str, start: Path) -> list[tuple[str, str]]:
    """Fingerprint the pinned packages in --find-links folders, since one may be built again under the same version."""
    places = re.findall(r"(?m)^--find-links (?:file://)?(?!\w+://)(.+)", pins)
    pinned = {name.replace("-", "_") for name in re.findall(r"(?m)^([\w.-]+)==", pins)}
    files = (file for place in places for file in sorted((start / unquote(place)).glob("*-*")))
    return [(file.name, fingerprint(file)) for file in files if file.name.partition("-")[0].lower() in pinned]


def _describe(python: Path) -> Environment:
    env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
    try:
        done = subprocess.run(
            [python, "-B", "-c", _DESCRIBE], cwd="/", env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        )
        version, abi, paths, editable = ast.literal_eval(done.stdout.splitlines()[-1].decode())
        packages = _packages_in(paths)
    except (OSError, ValueError, TypeError, SyntaxError, IndexError, subprocess.TimeoutExpired):
        raise UsageError(f"{python} does not run as Python 3.8 or later. Give another with --python.") from None
    return Environment(python, version, abi, packages, import_paths=(*paths, *editable))


def _packages_in(paths: list[str]) -> dict[str, str]:
    """Return the version of each package on an import path. If a package is there twice, the first one counts."""
    from importlib import metadata

    headers = (distribution.metadata for distribution in reversed(list(metadata.distributions(path=paths))))
    return {header["Name"].lower(): header["Version"] for header in headers if "Name" in header}
