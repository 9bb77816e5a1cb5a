"""The instructions of kernels as text, without their addresses. This takes llvm-objdump."""

import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from glob import glob
from pathlib import Path
from shutil import which

from pipeline import machine
from pipeline.model.architectures import processor_of
from pipeline.readers.kernels import names
from pipeline.readers.kernels.code_object import CodeObject
from pipeline.readers.kernels.machine_code import Function
from variants.system.text import decode_output

_TIME_LIMIT_S = 120
_LARGEST_SKIPPED_BYTES = 32 << 10
"""Functions that lie closer together than this are disassembled in one call, with what is between them."""
_INSTRUCTION = re.compile(r"^\t(\S.*?)\s*// ([0-9A-F]{8,16}):", re.MULTILINE)
_JUMP = re.compile(r"(s_branch|s_cbranch_\w+) (\S+)")
_VGPRS = re.compile(r"\bv(?:\[\d+:)?(\d+)\b")
_MEMORY = r"(?:global|flat|buffer|tbuffer|image)_"
_BUFFER_ACCESS = re.compile(r"buffer_(?:load|store)_\w+ \S+ (\S+), (s\[\d+:\d+\])")
# The first pattern that matches an instruction gives its kind.
_KINDS = {
    "Matrix": r"v_(?:mfma|smfmac|wmma|swmmac)_",
    "Scratch accesses": r"scratch_",
    "Loads": rf"{_MEMORY}(?:load|sample)",
    "Stores": rf"{_MEMORY}store",
    "Atomics": rf"{_MEMORY}atomic",
    "LDS accesses": r"ds_",
    "Scalar loads": r"s_(?:buffer_)?load_",
    "Waits": r"s_wait",
    "Barriers": r"s_barrier",
    "Branches and calls": r"s_(?:c?branch|setpc|swappc|call)",
    "Other vector": r"v_",
    "Other scalar": r"",
}
_KIND = re.compile("|".join(f"({pattern})" for pattern in _KINDS.values()))


class NoDisassemblyError(Exception):
    """The message says why there are no instructions to show, and what would mend that."""


def instructions_of(code_object: CodeObject, file: Path, symbols: Iterable[str]) -> dict[str, list[str]]:
    """Return the instructions of each kernel and of all that it calls. `file` holds a copy of the code object."""
    if not code_object.file.is_linked:
        raise NoDisassemblyError("The instructions are shown only for a code object that is linked.")
    functions = {symbol: code_object.functions_of(symbol) for symbol in symbols}
    by_address: dict[int, str] = {}
    for start, end in _ranges(function for reached in functions.values() for function in reached):
        by_address |= _disassembled(file, processor_of(code_object.arch), start, end)
    return {symbol: list(_normalised(reached, by_address, code_object)) for symbol, reached in functions.items()}


def _ranges(functions: Iterable[Function]) -> list[tuple[int, int]]:
    ranges: list[tuple[int, int]] = []
    for start, size in sorted({function.symbol[:2] for function in functions if function.symbol.size}):
        if ranges and start - ranges[-1][1] < _LARGEST_SKIPPED_BYTES:
            ranges[-1] = (ranges[-1][0], max(ranges[-1][1], start + size))
        else:
            ranges.append((start, start + size))
    return ranges


def _disassembled(file: Path, processor: str, start: int, end: int) -> dict[int, str]:
    """Return the instructions in a range, by address, from the first disassembler that knows the processor."""
    flags = ["--disassemble", f"--mcpu={processor}", f"--start-address={start}", f"--stop-address={end}"]
    for program in _disassemblers():
        try:
            done = subprocess.run([program, *flags, file], capture_output=True, timeout=_TIME_LIMIT_S, check=False)
        except (OSError, subprocess.TimeoutExpired):
            continue
        found = _INSTRUCTION.findall(decode_output(done.stdout))
        if found and done.returncode == 0 and b"not a recognized" not in done.stderr:
            return {int(address, 16): text for text, address in found}
    raise NoDisassemblyError(
        f"To see the instructions, install an llvm-objdump that knows {processor}, and compare again. ROCm has one, "
        "and so does the package llvm-19 of Debian and Ubuntu."
    )


@cache
def _disassemblers() -> tuple[str, ...]:
    """Return the disassemblers to try. One that is too old for an architecture may stand first on PATH."""
    versioned = [path for path in glob("/usr/bin/llvm-objdump-*") if path.rpartition("-")[2].isdigit()]
    versioned.sort(key=lambda path: -int(path.rpartition("-")[2]))
    first = which("llvm-objdump", path=machine.rocm_home() / "llvm/bin"), which("llvm-objdump")
    return (*filter(None, first), *(path for path in versioned if which(Path(path).name)))


def _normalised(functions: Sequence[Function], by_address: Mapping[int, str], code_object: CodeObject) -> Iterator[str]:
    """Yield the instructions, with names in place of distances, so that code which only moved reads the same."""
    for function in functions:
        start, size, name, _ = function.symbol
        if function is not functions[0]:
            yield f"; {names.demangled(decode_output(name)) or 'a function without a name'}"
        targets = dict(function.references)
        for address in (address for address in range(start, start + size, 4) if address in by_address):
            text = by_address[address]
            if address in targets:
                yield f"{text.rpartition(', ')[0]}, <{_target_name(targets[address], code_object)}>"
            elif jump := _JUMP.fullmatch(text):
                # The distance is printed as an unsigned number of 16 bits. Hand-written code has a label there.
                way = ("<forwards>", "<backwards>")[int(jump[2]) >= 1 << 15] if jump[2].isdigit() else jump[2]
                yield f"{jump[1]} {way}"
            else:
                yield text


def _target_name(address: int | None, code_object: CodeObject) -> str:
    if address is None:
        return "upper half"
    symbol = code_object.code.symbol_at(address)
    return names.demangled(decode_output(symbol.name)) if symbol else "address"


def mix(instructions: Sequence[str], *, has_scratch: bool) -> dict[str, int]:
    """Count the instructions of each kind. This counts the code as it is written, not as it runs.

    Before gfx942, scratch is a buffer like any other. Its descriptor is in s[0:3], or else in the registers that the
    spills name, which have no address of their own.
    """
    accesses = {text: access for text in instructions if has_scratch and (access := _BUFFER_ACCESS.match(text))}
    of_scratch = {access[2] for access in accesses.values() if access[1] == "off"} or {"s[0:3]"}
    texts = ("scratch_" if text in accesses and accesses[text][2] in of_scratch else text for text in instructions)
    matches = (_KIND.match(text) for text in texts if not text.startswith(";"))
    counts = Counter(match.lastindex for match in matches if match)
    return {kind: counts[number] for number, kind in enumerate(_KINDS, 1)}


def vgprs_named(instructions: Iterable[str]) -> int:
    """Return the number of VGPRs up to the highest that an instruction names."""
    operands = "\n".join(text.partition("<")[0] for text in instructions if not text.startswith(";"))
    return max(map(int, _VGPRS.findall(operands)), default=-1) + 1
