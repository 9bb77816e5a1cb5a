"""Python environments for the measured code: made by uv, as of the commit's date, and cached by content."""

import json
import logging
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from variants.system.cache import Workdir, cached, digest
from variants.system.errors import BuildError, UsageError
from variants.system.process import run_tool
from variants.system.text import decode

log = logging.getLogger(__name__)
_INCLUDE = re.compile(r"^\s*(?:-r|-c|--requirement|--constraint)[\s=]*(\S+)", re.MULTILINE)
_LOCAL = re.compile(r"^\s*(?:-e\s+|--editable[\s=]+)?(\.[^\s\[]*)", re.MULTILINE)
_DESCRIBE = """
import json, os, platform, sys, sysconfig
from importlib import metadata
packages = {d.metadata["Name"].lower(): d.version for d in reversed(list(metadata.distributions())) if d.metadata["Name"]}
finders = [module for name, module in list(sys.modules.items()) if name.startswith("__editable__")]
paths = sys.path[1:] + [os.path.dirname(path) for finder in finders for path in getattr(finder, "MAPPING", {}).values()]
print(json.dumps([platform.python_version(), sysconfig.get_config_var("SOABI"), packages, paths]))
"""  # noqa: E501


@dataclass(frozen=True)
class Environment:
    python: Path
    version: str
    abi: str
    packages: Mapping[str, str] = field(default_factory=dict)
    warning: str = ""
    import_paths: tuple[str, ...] = ()
    """Where it looks for modules, editable installs included."""


def ready_environment(python: str) -> Environment:
    """The user's own interpreter, as it is."""
    found = shutil.which(os.path.expanduser(python))
    if found is None:
        raise UsageError(
            f"--python: '{python}' is not a program. Give the path of an interpreter, as .venv/bin/python."
        )
    return _describe(Path(found).absolute())


def uv() -> str:
    from uv import find_uv_bin

    return find_uv_bin()


class Environments:
    """The environments of one comparison.

    Equal requirements share the first one's packages, and different ones keep the first one's versions
    wherever they allow it: otherwise we would compare the packages instead of the code.
    """

    def __init__(self, workdir: Workdir) -> None:
        self._folder = workdir / "envs"
        self._base = os.environ.get("UV_PYTHON") or os.path.realpath(sys.executable)
        self._by_requirements: dict[str, Environment] = {}
        self._first_pins = ""

    def get(self, requirements: Path | None, date: str | None) -> Environment:
        key = _requirements_digest(requirements, set())
        if key not in self._by_requirements:
            pins, warning = self._resolve(requirements, key, date) if requirements else ("", "")
            self._first_pins = self._first_pins or pins
            self._by_requirements[key] = self._install(pins, warning)
        return self._by_requirements[key]

    def _resolve(self, requirements: Path, key: str, date: str | None) -> tuple[str, str]:
        def compile_into(folder: Path, *cutoff: str) -> None:
            (folder / "pins.txt").write_text(self._first_pins)
            command = [uv(), "pip", "compile", "--quiet", "--no-header", "--no-annotate", "--python", self._base]
            command += ["--emit-index-url", "--emit-find-links", *cutoff]
            command += ["--output-file", str(folder / "pins.txt"), requirements.name]
            _uv(command, requirements.parent, folder / "log.txt", f"Resolving {requirements.name}")
            lines = (folder / "pins.txt").read_text().splitlines(keepends=True)
            (folder / "pins.txt").write_text("".join(line for line in lines if not _repeats_a_login(line)))

        def resolve(folder: Path) -> None:
            log.info("Resolving %s%s", requirements.name, f" as of {date[:10]}" if date else "")
            try:
                compile_into(folder, *(["--exclude-newer", date] if date else []))
            except BuildError:
                if not date:
                    raise
                compile_into(folder)
                (folder / "undated").touch()

        folder = cached(self._folder / f"pins-{digest(key, self._base, date, self._first_pins)}", resolve)
        # The project itself is never installed: every variant runs its own tree.
        pins = [line for line in (folder / "pins.txt").read_text().splitlines() if not _is_local(line)]
        warning = f"{requirements.name} cannot be met with the packages of {str(date)[:10]}; newer ones were allowed."
        return "\n".join(pins), warning if (folder / "undated").exists() else ""

    def _install(self, pins: str, warning: str) -> Environment:
        def install(folder: Path) -> None:
            log_file = folder.with_suffix(".log")
            command = [uv(), "venv", "--quiet", "--allow-existing", "--no-project", "--python", self._base, str(folder)]
            _uv(command, folder, log_file, "Making an environment")
            if "==" in pins or " @ " in pins:
                log.info("Installing %d packages", pins.count("=="))
                (folder / "pins.txt").write_text(pins)
                command = [uv(), "pip", "install", "--quiet", "--no-deps", "--python", str(folder), "-r", "pins.txt"]
                _uv(command, folder, log_file, "Installing the requirements")
            made = _describe(folder / "bin" / "python")
            (folder / "described.json").write_text(json.dumps([made.version, made.abi, made.packages]))

        folder = self._folder / digest(pins, self._base, sys.version)
        if not (folder / "bin" / "python").exists() or not (folder / "described.json").exists():
            folder.with_suffix(".done").unlink(missing_ok=True)
        cached(folder, install)
        version, abi, packages = json.loads((folder / "described.json").read_text())
        return Environment(folder / "bin" / "python", version, abi, packages, warning)


def _uv(command: list[str], cwd: Path, log_file: Path, what: str) -> None:
    try:
        run_tool(command, cwd=cwd, log=log_file, what=what, error=BuildError)
    except BuildError as error:
        raise BuildError(
            f"{error}\nWithout a network, give a ready interpreter with --python. "
            "To build on another Python version, set UV_PYTHON."
        ) from None


def _repeats_a_login(pin: str) -> bool:
    """An index with a login from a variable. uv reads that again to install, and CI systems cache our folder."""
    login = re.match(r"--\S+\s+\w+://([^/\s]+)@", pin)
    return bool(login and any(unquote(login[1]) in unquote(value) for value in os.environ.values()))


def _is_local(pin: str) -> bool:
    return pin.startswith(("-e ", ".")) or ("file://" in pin and not pin.endswith((".whl", ".tar.gz")))


def _requirements_digest(requirements: Path | None, seen: set[Path]) -> str:
    """A key for what a requirements file asks for, through its includes and local projects."""
    if requirements is None or not requirements.is_file() or requirements.resolve() in seen:
        return ""
    seen.add(requirements.resolve())
    text = decode(requirements.read_bytes())
    others = [requirements.parent / name for name in _INCLUDE.findall(text)]
    for local in _LOCAL.findall(text):
        others += [requirements.parent / local / name for name in ("pyproject.toml", "setup.py", "setup.cfg")]
    lines = sorted(filter(None, (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines())))
    return digest(lines, [_requirements_digest(other, seen) for other in others])


def _describe(python: Path) -> Environment:
    env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
    try:
        done = subprocess.run(
            [python, "-B", "-c", _DESCRIBE], cwd="/", env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        )
        version, abi, packages, paths = json.loads(done.stdout.splitlines()[-1])
    except (OSError, ValueError, IndexError, subprocess.TimeoutExpired):
        raise UsageError(f"{python} does not run as Python 3.8 or later. Give another with --python.") from None
    return Environment(python, version, abi, packages, import_paths=tuple(paths))
