"""Give each side of a comparison the list of the GPU kernels that its build holds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.metadata import distributions
from pathlib import Path

from pipeline.engine.kernels.inventories import Binaries, inventories_of, with_blob
from pipeline.engine.sides import Side
from pipeline.model.kernels import BLOB_ROLE, Inventory
from pipeline.model.runs import SideInfo
from pipeline.readers.kernels.folders import candidates_in, may_hold_kernels
from pipeline.store import kernel_lists, recordings
from pipeline.store.experiments import Store
from pipeline.targets.project import Project
from variants.build.builds import Build
from variants.system.text import storable


def with_kernels(
    sides: Sequence[Side], project: Project, store: Store, *, has_baseline: bool
) -> tuple[list[Side], dict[str, Inventory]]:
    """Return the sides with their inventories as blobs, and those inventories. There are none without GPU code."""
    by_slot: dict[str, Binaries] = {}
    known: dict[str, Binaries | Inventory] = {}
    for side in sides:
        build = side.build
        if build and (build.step_digest or not (build.revision and project.target.recipe.step)):
            known[side.info.name] = by_slot[build.slot] = by_slot.get(build.slot) or _binaries(build)
        elif inventory := _stored(side, store):
            known[side.info.name] = inventory
    inventories = inventories_of(known, has_baseline=has_baseline and sides[0].info.name in known) if known else {}
    completed = []
    for side in sides:
        if side.info.name in inventories:
            info, blobs = with_blob(side.info, inventories[side.info.name])
            side = replace(side, info=info, blobs={**side.blobs, **blobs})
        completed.append(side)
    return completed, inventories


def _binaries(build: Build) -> Binaries:
    """Find what a build made, or a side has committed: in its sources, its build folder and its installed package."""
    files = {} if build.source.is_relative_to(build.folder) else candidates_in(build.source)
    for name, path in (*candidates_in(build.folder).items(), *_installed(build)):
        files[f"{name} (built)" if name in files else name] = path
    return Binaries(files, (build.source, build.folder), (build.source, build.folder))


def _installed(build: Build) -> Iterator[tuple[str, Path]]:
    """Yield the binaries of the Python packages that were built from the side's source."""
    if not (build.environment and build.installed):
        return
    folders = list(map(str, build.environment.python.parent.parent.glob("lib/*/site-packages")))
    for package in (found for name in build.installed for found in distributions(name=name, path=folders)):
        for file in package.files or ():
            path = Path(str(file.locate()))
            if path.suffix not in (".py", ".pyc") and may_hold_kernels(path):
                yield storable(str(file)), path


def _stored(side: Side, store: Store) -> Inventory | None:
    """Return the inventory that an earlier run made of a side which this one does not build."""

    def identity(info: SideInfo) -> tuple[object, ...]:
        return info.commit, info.code_digest, info.settings_digest

    if content := side.blobs.get(side.info.blobs.get(BLOB_ROLE, "")):
        return kernel_lists.load(content)
    for folder, experiment in store:
        for info in experiment.variants:
            if identity(info) == identity(side.info) and BLOB_ROLE in info.blobs:
                content = recordings.Blobs(folder).get(info.blobs[BLOB_ROLE])
                return replace(kernel_lists.load(content), diffs={}) if content else None
    return None
