"""Read the kernels of a side's files."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.model.kernel_names import template_of
from pipeline.model.kernels import Gap, Kernel
from pipeline.readers.kernels import containers
from pipeline.readers.kernels.code_object import CodeObject
from pipeline.readers.kernels.folders import COMPRESSED_BUNDLE
from pipeline.readers.kernels.names import demangled
from pipeline.readers.kernels.window import DamagedError, UnsupportedError, Window
from variants.system.errors import UsageError
from variants.system.files import start_of
from variants.system.text import storable

MOST_KERNELS = 300_000
"""The limit for one side."""
_SEARCHED_FOR_MARKS = 16 << 20


@dataclass
class Findings:
    """What the files of one side hold."""

    kernels: list[Kernel] = field(default_factory=list)
    unlinked: list[str] = field(default_factory=list)
    """The files with kernels that exist only as bitcode."""
    gaps: list[Gap] = field(default_factory=list)
    """The files that have GPU code, and cannot be read."""
    other_damage: list[Gap] = field(default_factory=list)
    """The binaries that cannot be read, and show no sign of GPU code. A test's fixture may be such a file."""
    files_with_kernels: set[str] = field(default_factory=set)


def read(files: Mapping[str, Path]) -> Findings:
    """Read the kernels of these files, which are given by the names that a report is to show.

    A kernel in an object file or an archive is left out if a program or a library has it too.
    """
    findings = Findings()
    intermediate: list[Kernel] = []
    in_bitcode: dict[str, set[str]] = {}
    for name, path in files.items():
        try:
            linked, not_linked, stubs = _read_file(name, path, len(findings.kernels) + len(intermediate))
        except DamagedError as error:
            is_gpu_code = isinstance(error, UnsupportedError) or _shows_signs_of_kernels(path)
            gaps = findings.gaps if is_gpu_code else findings.other_damage
            gaps.append(Gap(name, f"{storable(str(path))} {error}. {error.fix}"))
            continue
        findings.kernels += linked
        intermediate += not_linked
        if linked or not_linked:
            findings.files_with_kernels.add(name)
        if stubs is not None:
            in_bitcode[name] = {_bare(stub).replace(containers.STUB, "") for stub in stubs}
    findings.kernels += _not_yet_in(findings.kernels, intermediate)
    known = {_bare(kernel.symbol) for kernel in findings.kernels} if in_bitcode else set()
    findings.unlinked = [name for name, kernels in in_bitcode.items() if not (known and kernels <= known)]
    return findings


def _bare(symbol: str) -> str:
    return template_of(demangled(symbol))


def _read_file(name: str, path: Path, count_so_far: int) -> tuple[list[Kernel], list[Kernel], set[str] | None]:
    """Return the kernels that are linked, those in objects and archives, and the stubs of any that are bitcode."""
    linked: list[Kernel] = []
    not_linked: list[Kernel] = []
    stubs: set[str] | None = None
    with _opened(path) as window:
        for unit, found in enumerate(containers.device_code(window)):
            if found.code_object is None:
                stubs = {*(stubs or ()), *found.stubs}
                continue
            kernels = not_linked if found.is_intermediate else linked
            kernels += CodeObject(found.code_object).kernels(name, unit)
            if count_so_far + len(linked) + len(not_linked) > MOST_KERNELS:
                raise UnsupportedError(
                    f"brings the number of kernels over the limit of {MOST_KERNELS:,}",
                    "Build for fewer architectures, or compare one file at a time: perf-compare kernels OLD NEW",
                )
    return linked, not_linked, stubs


def code_objects(path: Path, units: Iterable[int]) -> Iterator[tuple[int, CodeObject]]:
    """Open some code objects of a file again. Each can be read only until the next one is asked for."""
    wanted = set(units)
    with _opened(path) as window:
        for unit, found in zip(range(max(wanted) + 1), containers.device_code(window), strict=False):
            if unit in wanted and found.code_object:
                yield unit, CodeObject(found.code_object)


@contextmanager
def _opened(path: Path) -> Iterator[Window]:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    try:
        yield Window(descriptor, 0, os.fstat(descriptor).st_size)
    finally:
        os.close(descriptor)


def _shows_signs_of_kernels(path: Path) -> bool:
    start = start_of(path, _SEARCHED_FOR_MARKS)
    return start.startswith(COMPRESSED_BUNDLE) or any(mark in start for mark in containers.MARKS)


def _not_yet_in(linked: Iterable[Kernel], intermediate: list[Kernel]) -> list[Kernel]:
    """Return each kernel of the objects and archives once, unless a linked file has it."""
    if not intermediate:
        return []
    first_files = {(kernel.name, kernel.arch, kernel.code): kernel.file for kernel in linked}
    # An archive is a product, while the objects that went into it are not.
    ordered = sorted(intermediate, key=lambda kernel: not kernel.file.endswith(".a"))
    return [
        kernel
        for kernel in ordered
        if first_files.setdefault((kernel.name, kernel.arch, kernel.code), kernel.file) == kernel.file
    ]
