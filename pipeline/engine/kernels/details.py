"""Add to the inventories what takes another tool: diffs of instructions, source lines, and exact counts of VGPRs.

A library may have a hundred thousand kernels, so each of these has a budget. The worst changes come first.
"""

import difflib
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path

from pipeline.analysis.kernels.comparison import compare, worst_first
from pipeline.engine.kernels.inventories import Binaries
from pipeline.instruments.compiled.symbols import Address, look_up
from pipeline.instruments.protocol import NoProfileError
from pipeline.model.architectures import architecture_of
from pipeline.model.kernels import CodeDiff, Inventory, Kernel, diff_key
from pipeline.readers.kernels import disassembly, files
from pipeline.readers.kernels.code_object import CodeObject
from variants.system.text import storable

MOST_DIFFS = 200
MOST_DISASSEMBLED_BYTES = 4 << 20
_MOST_DIFF_LINES = 1500
_MOST_COMPARED_LINES = 4000
"""Comparing takes quadratic time, so only this many instructions are compared, from the first that differs."""
_CONTEXT_LINES = 3
# How many code objects are opened for source lines: those with a kernel that changed, and others.
_MOST_CHANGED_UNITS, _MOST_OTHER_UNITS = 200, 16

_Located = tuple[str, Kernel]
"""A kernel, with the side that has it."""


def with_details(
    inventories: Mapping[str, Inventory], binaries: Mapping[str, Binaries], *, has_baseline: bool
) -> dict[str, Inventory]:
    """`binaries` has only the sides whose files are at hand."""
    first, *others = inventories
    changes = [
        change
        for name in (others if has_baseline else ())
        for change in compare(inventories[first], inventories[name], name)
        if change.status != "same"
    ]
    pairs: list[tuple[_Located, _Located]] = []
    details = _Details(binaries)
    for change in worst_first(changes):
        located = [
            (side, assessed.kernel)
            for side, assessed in ((first, change.baseline), (change.variant, change.value))
            if assessed
        ]
        details.want_source(located[-1], _MOST_CHANGED_UNITS)
        is_rewritten = len({kernel.code for _, kernel in located}) == 2
        if is_rewritten and len(pairs) < MOST_DIFFS and details.want_instructions(located):
            pairs.append((located[0], located[1]))
    for side in reversed(list(inventories)):
        for kernel in sorted(
            inventories[side].kernels, key=lambda kernel: (-(kernel.vgpr_spills or 0), -kernel.scratch_bytes)
        ):
            details.want_source((side, kernel), _MOST_OTHER_UNITS)
            if _has_inexact_vgprs(kernel):
                details.want_instructions([(side, kernel)])
    details.look()
    diffs: dict[str, dict[str, CodeDiff]] = defaultdict(dict)
    for (_, old), (side, new) in pairs:
        if diff_key(old, new) not in diffs[side]:
            diffs[side][diff_key(old, new)] = details.diff(old, new)
    return {
        side: replace(
            inventory,
            kernels=tuple(details.completed(side, kernel) for kernel in inventory.kernels),
            diffs={**inventory.diffs, **diffs[side]},
        )
        for side, inventory in inventories.items()
    }


class _Details:
    """Collects what is wanted, and then opens each code object once to get it."""

    def __init__(self, binaries: Mapping[str, Binaries]) -> None:
        self._binaries = binaries
        self._units: dict[tuple[str, str, int], list[Kernel]] = {}
        """By side, file and unit, the code objects to open, each with the kernels to disassemble."""
        self._wanted_code: set[str] = set()
        self._bytes_left = MOST_DISASSEMBLED_BYTES
        self._instructions: dict[str, list[str] | str] = {}
        """By the digest of a kernel's code, its instructions, or why there are none."""
        self._sources: dict[tuple[str, str, int, str], str] = {}
        """By side, file, unit and symbol, where a kernel is in the source."""

    def want_source(self, located: _Located, most_units: int) -> None:
        side, kernel = located
        if side in self._binaries and len(self._units) < most_units:
            self._units.setdefault((side, kernel.file, kernel.unit), [])

    def want_instructions(self, kernels: Sequence[_Located]) -> bool:
        """Ask for the instructions of all these kernels, or of none if the budget is spent. Return which."""
        new = [(side, kernel) for side, kernel in kernels if kernel.code not in self._wanted_code]
        # Opening a code object and starting the disassembler costs as much as this many bytes of code.
        cost = sum(
            kernel.code_bytes + (0 if self._units.get((side, kernel.file, kernel.unit)) else 16 << 10)
            for side, kernel in new
        )
        if cost > self._bytes_left or any(side not in self._binaries for side, _ in new):
            return False
        self._bytes_left -= cost
        for side, kernel in new:
            self._wanted_code.add(kernel.code)
            self._units.setdefault((side, kernel.file, kernel.unit), []).append(kernel)
        return True

    def look(self) -> None:
        units_by_file = defaultdict(list)
        for side, file, unit in self._units:
            units_by_file[side, file].append(unit)
        for (side, file), units in units_by_file.items():
            for unit, code_object in files.code_objects(self._binaries[side].files[file], units):
                if self._units[side, file, unit] or code_object.has_lines:
                    with tempfile.NamedTemporaryFile(prefix="perf-compare-", suffix=".co") as copy:
                        code_object.file.window.seek(0)
                        shutil.copyfileobj(code_object.file.window, copy)
                        copy.flush()
                        self._disassemble(code_object, Path(copy.name), self._units[side, file, unit])
                        for symbol, source in _sources(code_object, copy.name, self._binaries[side].roots):
                            self._sources[side, file, unit, symbol] = source

    def _disassemble(self, code_object: CodeObject, copy: Path, kernels: Sequence[Kernel]) -> None:
        if not kernels:
            return
        try:
            by_symbol = disassembly.instructions_of(code_object, copy, (kernel.symbol for kernel in kernels))
            self._instructions.update((kernel.code, by_symbol[kernel.symbol]) for kernel in kernels)
        except disassembly.NoDisassemblyError as error:
            self._instructions.update((kernel.code, str(error)) for kernel in kernels)

    def completed(self, side: str, kernel: Kernel) -> Kernel:
        """Return the kernel with its source line and its exact count of VGPRs, where those were found."""
        if source := self._sources.get((side, kernel.file, kernel.unit, kernel.symbol)):
            kernel = kernel._replace(source=source)
        instructions = self._instructions.get(kernel.code)
        if isinstance(instructions, list) and _has_inexact_vgprs(kernel):
            named = disassembly.vgprs_named(instructions)
            most = (kernel.used_vector_registers or 0) if kernel.vgprs is None else kernel.vgprs
            if (0 if kernel.vgprs is None else most - 3) <= named <= most:
                return kernel._replace(vgprs=named)
        return kernel

    def diff(self, old: Kernel, new: Kernel) -> CodeDiff:
        before, after = self._instructions[old.code], self._instructions[new.code]
        if isinstance(before, str) or isinstance(after, str):
            return CodeDiff(lacking=before if isinstance(before, str) else str(after))
        old_mix, new_mix = (
            disassembly.mix(instructions, has_scratch=bool(kernel.scratch_bytes or kernel.has_dynamic_stack))
            for instructions, kernel in ((before, old), (after, new))
        )
        mix = tuple((kind, old_mix[kind], new_mix[kind]) for kind in old_mix)
        lines, is_cut = _unified(before, after)
        return CodeDiff(lines, is_cut, mix, "" if lines else "The instructions differ only in where they jump to.")


def _has_inexact_vgprs(kernel: Kernel) -> bool:
    """See `_vgprs` in readers/kernels/code_object.py."""
    architecture = architecture_of(kernel.arch) if kernel.agprs else None
    return bool(architecture and (kernel.vgprs is None or architecture.agprs == "shared"))


def _unified(before: Sequence[str], after: Sequence[str]) -> tuple[tuple[str, ...], bool]:
    """Return the lines of a unified diff, and whether some were left out."""
    equal = sum(1 for _ in takewhile(bool, map(str.__eq__, before, after)))
    start = max(equal - _CONTEXT_LINES, 0)
    end = start + _MOST_COMPARED_LINES
    is_cut = max(len(before), len(after)) > end
    matcher = difflib.SequenceMatcher(None, before[start:end], after[start:end])
    hunks = list(matcher.get_grouped_opcodes(_CONTEXT_LINES))
    # Where both lists were cut, the last hunk may only show what the other list has after the cut.
    lines = _lines_of(hunks[:-1] if is_cut and len(hunks) > 1 else hunks, before, after, start)
    kept = tuple(islice(lines, _MOST_DIFF_LINES + 1))
    return kept[:_MOST_DIFF_LINES], is_cut or len(kept) > _MOST_DIFF_LINES


def _lines_of(
    hunks: Iterable[Sequence[tuple[str, int, int, int, int]]], before: Sequence[str], after: Sequence[str], start: int
) -> Iterator[str]:
    for hunk in hunks:
        yield f"@@ instruction {start + hunk[0][1] + 1} @@"
        for operation, old_start, old_end, new_start, new_end in hunk:
            mark = " " if operation == "equal" else "-"
            yield from (mark + text for text in before[start + old_start : start + old_end])
            if operation != "equal":
                yield from (f"+{text}" for text in after[start + new_start : start + new_end])


def _sources(code_object: CodeObject, copy: str, roots: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """Yield the symbol of each kernel, with the source line at which it starts."""
    if not code_object.has_lines:
        return
    entries = {Address(copy, start, is_file_offset=False): symbol for symbol, start in code_object.entry_points()}
    with suppress(NoProfileError):
        for address, (outermost, *_) in look_up(entries).items():
            if outermost.file and outermost.line:
                yield entries[address], f"{_shown_path(outermost.file, roots)}:{outermost.line}"


def _shown_path(file: str, roots: Sequence[Path]) -> str:
    """Return the path from the project's folder. Of a file elsewhere, only the end is shown."""
    path = Path(os.path.normpath(storable(file)))
    for root in (*roots, *map(Path.resolve, roots)):
        if path.is_relative_to(root):
            return str(path.relative_to(root))
    return f"…/{Path(*path.parts[-2:])}" if len(path.parts) > 3 else str(path)
