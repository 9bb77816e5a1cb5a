"""Resolves a side's Python requirements to exact versions (pins), by its lock file or as of its commit's date.

The newest versions are not taken, since the code may predate them. For example, the newest pandas can make an older
revision of rocprof-compute's `analyze` many times slower.
"""

import contextlib
import json
import logging
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from variants.build import cleanliness, locks
from variants.build.ingredients import Ingredients, fingerprint
from variants.build.uv import ADVICE, Uv
from variants.system.cache import Workdir, cached, digest
from variants.system.errors import BuildError
from variants.system.files import source_files
from variants.system.observation import Seen
from variants.system.secrets.forms import has_random_piece

log = logging.getLogger(__name__)
PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# These stand for the side's folder in cached pins, so that sides in other folders can use the same pins.
_TREE, _TREE_URL = "<tree>", "<tree-url>"
_INCLUDE_IT = "A local package outside the project's folder must be listed in include under [target]."


@dataclass(frozen=True)
class Declared:
    """The Python packages that one side asks for."""

    tree: Path
    files: tuple[Path, ...]
    """Requirements files and project files. Relative paths in them start from the first one's folder."""
    packages: tuple[str, ...]
    date: str | None
    """The date of the side's commit. Without a lock file, packages released after it are avoided."""

    @property
    def folder(self) -> Path:
        return self.files[0].parent if self.files else self.tree

    @property
    def lock(self) -> Path | None:
        projects = [file.parent for file in self.files if file.name in PROJECT_FILES]
        return locks.find_lock(projects[0], self.tree) if projects else None


@dataclass(frozen=True)
class Resolved:
    pins: str = ""
    """A requirements file. Under each pin, a comment says which index it is from."""
    local: tuple[Path, ...] = ()
    """The folders and package files that the requirements name by their path."""
    warning: str = ""


class Resolver:
    """Resolves the requirements of one side after another.

    Later sides keep the first side's versions wherever they allow it. Otherwise we would compare packages, and not
    code.
    """

    def __init__(self, workdir: Workdir, uv: Uv) -> None:
        self._workdir, self._uv = workdir, uv
        self._earlier: list[tuple[str, Path]] = []
        """The key and the folder of the pins of each side that was resolved so far."""

    def resolve(self, declared: Declared) -> Resolved:
        if not (declared.files or declared.packages):
            return Resolved()
        named = [*declared.files, *filter(None, [declared.lock])]
        content = [(os.path.relpath(file, declared.tree), file.read_bytes().hex()) for file in named]
        key = digest(content, declared.packages, self._uv.python, self._uv.settings)
        alike = (folder for other, folder in self._earlier if other == key and not _changes(folder, declared.tree))
        folder = next(alike, None) or self._stored(key, declared)
        self._earlier.append((key, folder))
        text = (folder / "pins.txt").read_text()
        lines = text.replace(_TREE_URL, declared.tree.as_uri()).replace(_TREE, str(declared.tree)).splitlines()
        pins = "\n".join(line for line in lines if not locks.is_local(line))
        local = _paths([line for line in lines if locks.is_local(line)], declared.folder)
        return Resolved(pins, local, (folder / "warning.txt").read_text())

    def follow_last(self) -> None:
        """Have later sides keep the versions of the side that was resolved last, in place of the first side's."""
        del self._earlier[:-1]

    def _stored(self, key: str, declared: Declared) -> Path:
        """Return the cached folder with the pins for these requirements, and resolve them if there is none."""
        first = (self._earlier[0][1] / "pins.txt").read_text() if self._earlier else ""
        preferred = "".join(f"{line}\n" for line in first.splitlines() if "==" in line and not locks.is_local(line))
        key, made = digest(key, declared.date, preferred), []

        def make(folder: Path) -> None:
            made.append(folder)
            self._resolve_into(folder, declared, preferred)

        # The key cannot cover files that the requirements include, since those are known only after resolving. So if
        # such a file has changed, its new fingerprint is mixed into the key, and the lookup is repeated.
        while True:
            folder = cached(self._workdir / "tools" / f"pins-{key}", make)
            if made or not (changes := _changes(folder, declared.tree)):
                return folder
            key = digest(key, changes)

    def _resolve_into(self, folder: Path, declared: Declared, preferred: str) -> None:
        """Resolve with uv, and write the pins, any warning and fingerprints of what uv read to `folder`."""
        tree, lock = declared.tree, declared.lock
        is_ours = tree.is_relative_to(self._workdir.root)
        before = cleanliness.listing([tree] if is_ours else [])
        descriptions = [name for name in source_files(tree) if os.path.basename(name) in PROJECT_FILES]
        for path in (tree / name for name in descriptions):
            # uv caches a local project's metadata until this file's ctime changes. Setting the same times again changes
            # only the ctime.
            with contextlib.suppress(OSError):
                os.utime(path, ns=(path.stat().st_atime_ns, path.stat().st_mtime_ns))
        try:
            seen, warning = self._compile(folder, declared, lock, preferred)
        finally:
            cleanliness.sweep([tree] if is_ours else [], before)
        lines = (folder / "pins.txt").read_text().splitlines(keepends=True)
        text = "".join(line for line in lines if not (_repeats_a_login(line) or _repeats_a_secret_index(line)))
        (folder / "pins.txt").write_text(text.replace(tree.as_uri(), _TREE_URL).replace(str(tree), _TREE))
        (folder / "warning.txt").write_text(warning)
        read = self._declarations(seen, tree)
        if seen.gap:
            read += [name for name in source_files(tree) if name.endswith((".txt", ".in", *PROJECT_FILES))]
        (folder / "read.json").write_text(json.dumps({name: fingerprint(tree / name) for name in read}))

    def _declarations(self, seen: Seen, tree: Path) -> list[str]:
        """Return the files that uv read and that may have affected the result. Those in the tree are relative to it."""
        tools = (self._uv.cache, self._workdir.root, sys.prefix, sys.base_prefix, "/usr", "/bin", "/lib", "/etc/ssl")
        outside = Ingredients.of(Seen(read=seen.read, written=seen.written), (tree, *tools)).files
        inside = {os.path.normpath(path) for path in seen.read - seen.written if not os.path.isdir(path)}
        return [
            *(os.path.relpath(path, tree) for path in inside if path.startswith(f"{tree}/") and "/.git" not in path),
            *(path for path in outside if "/.git" not in path),
        ]

    def _compile(self, folder: Path, declared: Declared, lock: Path | None, preferred: str) -> tuple[Seen, str]:
        """Run `uv pip compile`, limited to the lock file's versions or the commit's date. If it fails, drop the limit.

        Return what uv was seen to use, and a warning if the limit was dropped.
        """
        name = declared.files[0].name if declared.files else "the packages"
        (folder / "packages.txt").write_text("\n".join(declared.packages))
        inputs = [os.path.relpath(file, declared.folder) for file in declared.files]
        inputs += [str(folder / "packages.txt")] if declared.packages else []
        if lock:
            project = next(file.parent for file in declared.files if file.name in PROJECT_FILES)
            versions = "\n".join(locks.locked_versions(lock, project, self._uv, folder))
            (folder / "locked.txt").write_text(versions)
            names = set(re.findall(r"(?m)^[\w.-]+", versions))
            others = [line for line in preferred.splitlines() if line.partition("==")[0] not in names]
            preferred = "\n".join([versions, *others])
            limit = ["--constraints", str(folder / "locked.txt")]
            log.info("Resolving %s with the versions of %s", name, lock.name)
            warning = f"{lock.name} is out of date; other versions were allowed where {name} needs them."
        else:
            limit = ["--exclude-newer", declared.date] if declared.date else []
            log.info(
                "Resolving %s%s", name, f" as of {declared.date[:10]}, the date of the commit" if declared.date else ""
            )
            warning = f"{name} cannot be met with the packages of {str(declared.date)[:10]}; newer ones were allowed."

        def attempt(*options: str) -> Seen:
            (folder / "pins.txt").write_text(preferred)
            return self._uv.observe(
                *("pip", "compile", "--quiet", "--no-header", "--no-annotate", "--python", self._uv.python),
                *("--emit-index-url", "--emit-find-links", "--emit-index-annotation", *options),
                *("--output-file", str(folder / "pins.txt"), *inputs),
                cwd=declared.folder,
                log=folder / "log.txt",
                what=f"Resolving {name}",
                advice=f"{_INCLUDE_IT} {ADVICE}",
            )

        try:
            return attempt(*limit), ""
        except BuildError:
            if not limit:
                raise
            return attempt(), warning


def _changes(folder: Path, tree: Path) -> dict[str, str]:
    """Return the files that uv read for the pins in `folder` and that have changed since, with new fingerprints."""
    read = json.loads((folder / "read.json").read_text())
    return {name: now for name, was in read.items() if (now := fingerprint(tree / name)) != was}


def _paths(lines: list[str], start: Path) -> tuple[Path, ...]:
    """Find the local packages that these lines name.

    uv repeats a relative path as it was written. That may have been in another local project, so the path is tried from
    each one that has been found.
    """
    written = [line.partition(" ; ")[0].removeprefix("-e ").strip() for line in lines]
    pending = [
        unquote(text.partition("file://")[2].partition("#")[0]) if "file://" in text else text for text in written
    ]
    starts = [start]
    for base in starts:
        located = [text for text in pending if (base / text).is_file() or is_project(base / text)]
        starts += [Path(os.path.normpath(base / text)) for text in located]
        pending = [text for text in pending if text not in located]
    if pending:
        raise BuildError(f"The local package {pending[0]} is not there. {_INCLUDE_IT}")
    return tuple(dict.fromkeys(starts[1:]))


def is_project(folder: Path) -> bool:
    return any((folder / name).is_file() for name in PROJECT_FILES)


def _repeats_a_secret_index(pin: str) -> bool:
    """Return whether the line names an index from one of uv's variables, with a token in its path.

    Such a line must not be cached. It is not needed either, since uv reads the variable again to install.
    """
    index = re.match(r"(?:--\S+|\s+# from)\s+\w+://(?:[^/\s]+@)?(\S+?)/?$", pin)
    variables = (value for name, value in os.environ.items() if name.startswith("UV_"))
    return bool(index and has_random_piece(index[1]) and any(index[1] in value for value in variables))


def _repeats_a_login(pin: str) -> bool:
    """Return whether the line names an index with a login that comes from a variable.

    CI systems cache our folder, so such a line must not be stored. uv reads the variable again to install.
    """
    login = re.match(r"--\S+\s+\w+://([^/\s]+)@", pin)
    return bool(login and any(unquote(login[1]) in unquote(value) for value in os.environ.values()))
