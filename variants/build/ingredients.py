"""The outside files, programs and variables that a build or a run used. It is reused only while they are unchanged."""

import hashlib
import json
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from variants.system.cache import cached, digest, forget
from variants.system.files import write_atomically
from variants.system.observation import Seen
from variants.system.process import inherited_env

# A larger file is known by its size and date, since compilers and GPU libraries take seconds to read.
_HASHED_UP_TO_BYTES = 256 << 10
_EVER_CHANGING = (
    *("/proc/", "/sys/", "/dev/", "/run/", "/var/run/"),
    *("/etc/ld.so.cache", "/etc/hosts", "/etc/resolv.conf", "/etc/passwd", "/etc/group", "/etc/mtab"),
)
# Variables about the terminal, the login or the CI job, which are not ingredients. The tracer cannot see which
# variables a program reads, so all other variables count as ingredients.
_ABOUT_THE_SESSION = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|DISPLAY|WINDOWID|STY|COLORTERM|LS_COLORS|PS[1-4]|HOSTNAME|INVOCATION_ID"
    r"|(TERM|TMUX|SSH_|XDG_SESSION_|DBUS_|GNOME_|VSCODE_|SLURM|GITHUB_|RUNNER_|ACTIONS_|CI_|PERF_COMPARE_).*"
    r"|PERF_(BASELINE|BRANCH)_DIR|(KITTY|WT|WEZTERM|ITERM|ALACRITTY|KONSOLE|VTE|GHOSTTY|ZELLIJ)_.*"
)


@dataclass(frozen=True)
class Ingredients:
    """The files, programs and variables that a build or a run used, as they were at that time."""

    files: Mapping[str, str] = field(default_factory=dict)
    """The fingerprint of each file or folder that was opened, or looked for in vain."""
    present: Mapping[str, bool] = field(default_factory=dict)
    """Whether each path existed, for those that were only looked for and not opened."""
    programs: Mapping[str, str] = field(default_factory=dict)
    """For each program that was run by its name, the file that was found on PATH."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """A digest of each inherited variable's value. The value itself may be a secret."""
    gap: str = ""
    """Why the ingredients are not all known. It is empty if they are."""

    @property
    def compiled_for_a_gpu(self) -> bool:
        return any("/clang-offload-" in path or "/clang-linker-wrapper" in path for path in self.files)

    @classmethod
    def of(cls, seen: Seen, known: Iterable[str | Path]) -> "Ingredients":
        """Return the ingredients that the tracer saw. Paths in the `known` folders are accounted for elsewhere."""
        folders = [f"{folder}/" for folder in known]
        left_out = (*_EVER_CHANGING, *folders)
        written = {os.path.normpath(path) for path in seen.written}
        # Leave out each folder that the program wrote into, and each folder above such a folder or a known one. Their
        # listings change with every run.
        busy_folders = (*folders, *map(os.path.dirname, written), tempfile.gettempdir())
        volatile = written | {str(up) for folder in set(busy_folders) for up in (Path(folder), *Path(folder).parents)}

        def outside(paths: Iterable[str]) -> list[str]:
            named = ((path, os.path.normpath(path)) for path in sorted(paths))
            return [path for path, plain in named if plain not in volatile and not f"{plain}/".startswith(left_out)]

        files = {path: fingerprint(path) for path in outside(seen.executed | seen.read)}
        names = {os.path.basename(path) for path in seen.executed}
        return cls(
            files,
            {path: os.path.exists(path) for path in outside(seen.probed) if path not in files},
            {name: program for name in sorted(names) if (program := shutil.which(name)) and program in seen.executed},
            _variables(),
            seen.gap,
        )

    def __or__(self, later: "Ingredients") -> "Ingredients":
        return Ingredients(
            {**self.files, **later.files},
            {**self.present, **later.present},
            {**self.programs, **later.programs},
            later.variables,
            self.gap or later.gap,
        )

    def changed_programs(self) -> list[str]:
        now = {name: shutil.which(name) or "not on PATH" for name in self.programs}
        return [f"{name} was {was}, and is now {now[name]}" for name, was in self.programs.items() if now[name] != was]

    def changed_files(self) -> list[str]:
        return [
            *(path for path, was in self.files.items() if fingerprint(path) != was),
            *(path for path, was in self.present.items() if os.path.exists(path) != was),
        ]

    def changed_variables(self) -> list[str]:
        now = _variables()
        return sorted(name for name in {*now, *self.variables} if now.get(name) != self.variables.get(name))

    def change(self) -> str:
        """Return the first change as a clause, such as 'the variable CC has changed', or '' if there is none."""
        if self.gap:
            return f"what went into it could not be observed ({self.gap})"
        if programs := self.changed_programs():
            return programs[0]
        if variables := self.changed_variables():
            return f"the variable {variables[0]} has changed"
        return next((f"{path} has changed" for path in self.changed_files()), "")

    def save(self, path: Path) -> None:
        write_atomically(path, json.dumps(vars(self)).encode())

    @staticmethod
    def load(path: Path) -> "Ingredients | None":
        try:
            return Ingredients(**json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None


def fingerprint(path: str | Path) -> str:
    """Return a text that changes when a file's content or a folder's list of names does, or '' for a missing path."""
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            return digest(sorted(set(os.listdir(path)) - {"__pycache__"}))
        if not stat.S_ISREG(status.st_mode):
            return "special"
        if status.st_size > _HASHED_UP_TO_BYTES:
            return digest(os.path.realpath(path), status.st_size, status.st_mtime_ns)
        with open(path, "rb") as stream:
            return hashlib.sha256(stream.read()).hexdigest()[:12]
    except OSError:
        return ""


def cached_while_unchanged(folder: Path, make: Callable[[Path], Seen]) -> Path:
    """Work like `cached`, but make the folder again when something has changed that `make` was seen to use."""
    record = folder / "ingredients.json"
    ingredients = Ingredients.load(record)
    if ingredients is None or ingredients.change():
        forget(folder)
    return cached(folder, lambda into: Ingredients.of(make(into), [into]).save(record))


def _variables() -> dict[str, str]:
    return {name: digest(value) for name, value in inherited_env().items() if not _ABOUT_THE_SESSION.fullmatch(name)}
