"""The folders and records that the work folder keeps for one side, from one run to the next."""

import json
import math
import operator
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from variants.build import cleanliness
from variants.build.builds import Build
from variants.build.ingredients import Ingredients
from variants.build.origins import Origins
from variants.git import worktrees
from variants.git.repository import Repository
from variants.system.cache import Workdir
from variants.system.files import remove, write_atomically
from variants.system.secrets.masking import Masker

_BUILD = TypeAdapter(Build)


@dataclass(frozen=True)
class Record:
    """What a `Stage` last made, what went into it, and how its folders looked when it was done."""

    build: Build
    key: str = ""
    """A digest of the settings, other than `build` and `ingredients`, that must be unchanged for reuse."""
    ingredients: Ingredients = field(default_factory=Ingredients)
    listing: cleanliness.Listing = field(default_factory=dict)
    written: tuple[str, ...] = ()
    """The files that the stage wrote outside the side's folders."""
    opened: tuple[str, ...] = ()
    """The side's source files that the stage read."""
    origins: Origins = field(default_factory=Origins)
    """Which sources went into each file that the stage produced."""


@dataclass(frozen=True)
class Stage:
    """One thing that is made for a side: its build, or the environment with its own package."""

    file: Path
    folders: tuple[Path, ...]

    def load(self) -> Record | None:
        """Return the record of what was last made, or None if nothing was finished."""
        try:
            content = json.loads(self.file.read_bytes())
            details = content.pop("record", None)
            build = _BUILD.validate_python(content)
        except (OSError, ValueError, ValidationError):
            return None
        if details is None or "origins" not in details:
            return Record(build, ingredients=Ingredients(gap="an earlier release made it"))
        return Record(
            build,
            details["key"],
            Ingredients(**details["ingredients"]),
            details["listing"],
            tuple(details["written"]),
            tuple(details["opened"]),
            Origins.from_json(details["origins"]),
        )

    def sweep(self, record: Record) -> list[str]:
        """Remove the files that runs have added to the folders, and return the files that runs changed or removed."""
        return cleanliness.sweep(self.folders, record.listing) if record.listing else []

    def begin(self) -> None:
        """Remove the record before any change, so that a kill leaves nothing that is taken for complete."""
        self.file.unlink(missing_ok=True)

    def finish(self, record: Record) -> None:
        """Write the record, without secrets and with a listing of the folders as they are now."""
        details = {"key": record.key, "ingredients": vars(record.ingredients), "written": record.written}
        details |= {"opened": record.opened, "origins": record.origins.as_json()}
        details |= {"listing": cleanliness.listing(self.folders)}
        build, mask = record.build, Masker()
        args = mask.command(build.args) if build.args_digest else build.args
        build = replace(build, args=args, env={}, warnings=tuple(map(mask, build.warnings)))
        content = {**_BUILD.dump_python(build, mode="json"), "record": details}
        write_atomically(self.file, json.dumps(content).encode())


class Slot:
    """A worktree, a build folder and their environments, which are updated from run to run rather than made anew."""

    def __init__(self, workdir: Workdir, name: str) -> None:
        self.name, self._workdir = name, workdir
        self.tree, self.folder = workdir / "trees" / name, workdir / "builds" / name
        self.build_env = self.folder.with_suffix(".env")
        """The build step's private Python environment, since the step may install things into it."""
        self.package_env = self.folder.with_suffix(".package")
        self.folders = (self.tree, self.folder, self.build_env, self.package_env)
        self.built = Stage(workdir / "slots" / f"{name}.json", (self.tree, self.folder, self.build_env))
        self.packaged = Stage(workdir / "slots" / f"{name}.package.json", (self.package_env,))
        self._mark = workdir / "slots" / f"{name}.used"

    def ingredients(self, build: Build) -> Ingredients | None:
        """Return the ingredients of the build step and the installed package together, or None if it has neither."""
        parts = [record.ingredients for record in self._records(build)]
        return reduce(operator.or_, parts) if parts else None

    def opened(self, build: Build) -> set[str]:
        return {path for record in self._records(build) for path in record.opened}

    def origins(self, build: Build) -> Origins | None:
        """Return what the built and installed files were made from, or None if that was not observed."""
        records = self._records(build)
        is_known = not any(record.ingredients.gap for record in records)
        return reduce(operator.or_, (record.origins for record in records), Origins()) if is_known else None

    def written(self) -> set[str]:
        return {path for stage in (self.built, self.packaged) if (record := stage.load()) for path in record.written}

    def _records(self, build: Build) -> list[Record]:
        stages = [*([self.built] if build.step_digest else []), *([self.packaged] if build.installed else [])]
        return [record for stage in stages if (record := stage.load())]

    def empty_folder(self) -> None:
        remove(self.folder)
        self._workdir.forget_bytecode(self.folder)
        self.folder.mkdir(parents=True)

    def mark_used(self, *, is_kept: bool) -> None:
        write_atomically(self._mark, b"kept" if is_kept else b"")

    @property
    def last_used(self) -> float:
        """When the slot was last used. It is infinite for a slot that is kept, so that tidying never removes it."""
        if not self._mark.exists():
            return 0.0
        return math.inf if self._mark.read_bytes() else self._mark.stat().st_mtime

    def discard(self, repository: Repository | None) -> None:
        for file in (self._workdir / "slots").glob(f"{self.name}.*"):
            file.unlink()
        if owner := worktrees.owner_of(self.tree) or repository:
            worktrees.discard(owner, self.tree)
        for folder in (*self.folders, *self.folder.parent.glob(f"{self.name}.*")):
            remove(folder)
            self._workdir.forget_bytecode(folder)
