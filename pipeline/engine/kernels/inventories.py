"""Read the kernels of each side's files, and put them into the form in which they are stored."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pipeline.model.kernels import BLOB_ROLE, Gap, Inventory
from pipeline.model.runs import SideInfo
from pipeline.readers.kernels.folders import may_hold_kernels
from pipeline.store import kernel_lists
from pipeline.store.recordings import blob_digest
from variants.system.text import storable


class Binaries(NamedTuple):
    """The files of one side that may hold kernels."""

    files: Mapping[str, Path]
    """The files, by the names that a report is to show."""
    roots: tuple[Path, ...] = ()
    """The folders to which the paths of source files are made relative."""
    folders: tuple[Path, ...] = ()
    """The folders in which the files were found."""
    is_named: bool = False
    """Whether the user named the file, so that any damage in it matters."""


def inventories_of(sides: Mapping[str, Binaries | Inventory], *, has_baseline: bool) -> dict[str, Inventory]:
    """Return the inventory of each side, or none at all if no side has any GPU code.

    The baseline comes first, if there is one. A side that was not built is given as its stored inventory.
    """
    to_read = {name: side for name, side in sides.items() if isinstance(side, Binaries) and side.files}
    inventories = {name: side if isinstance(side, Inventory) else Inventory() for name, side in sides.items()}
    if to_read:
        # These load pyelftools, which a project without any binary need not wait for.
        from pipeline.engine.kernels.details import with_details
        from pipeline.readers.kernels import files

        # Sides that share a build have the same files, which are read once.
        distinct = {tuple(side.files.items()): side.files for side in to_read.values()}
        read = {paths: files.read(named) for paths, named in distinct.items()}
        findings = {name: read[tuple(side.files.items())] for name, side in to_read.items()}
        with_kernels = {file for found in findings.values() for file in found.files_with_kernels}
        for name, found in findings.items():
            # What is left of a file may show no sign of GPU code, while another side's copy proves that it had some.
            damage = [gap for gap in found.other_damage if gap.file in with_kernels or to_read[name].is_named]
            inventories[name] = Inventory(tuple(found.kernels), (*found.gaps, *damage), tuple(found.unlinked))
        for name, side in sides.items():
            if isinstance(side, Binaries) and (emptied := tuple(_no_longer_binaries(side, with_kernels))):
                inventories[name] = replace(inventories[name], gaps=(*inventories[name].gaps, *emptied))
        if with_kernels:
            inventories = with_details(inventories, to_read, has_baseline=has_baseline)
    has_gpu_code = any(inventory.kernels or inventory.gaps or inventory.unlinked for inventory in inventories.values())
    return inventories if has_gpu_code else {}


def _no_longer_binaries(side: Binaries, with_kernels: Iterable[str]) -> Iterator[Gap]:
    """Yield the files that have kernels on another side, and that are empty or unrecognisable on this one."""
    for name in sorted(set(with_kernels).difference(side.files)):
        for path in (folder / name for folder in side.folders):
            if path.is_file() and not may_hold_kernels(path):
                yield Gap(name, f"{storable(str(path))} is empty or damaged. Build or copy it again.")


def with_blob(info: SideInfo, inventory: Inventory) -> tuple[SideInfo, dict[str, bytes]]:
    """Return the side with a reference to its inventory, and that inventory as a blob by its digest."""
    content = kernel_lists.dump(inventory)
    digest = blob_digest(content)
    return replace(info, blobs={**info.blobs, BLOB_ROLE: digest}), {digest: content}
