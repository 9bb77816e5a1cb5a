"""Turn addresses in programs and libraries into functions and source lines, with llvm-symbolizer or addr2line."""

import os
import re
import shutil
import struct
import subprocess
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from pipeline.instruments.protocol import NoProfileError, UnavailableError
from variants.system.text import decode_output

TIME_LIMIT_S = 300
_ROCM_TOOLS = "/opt/rocm/llvm/bin"
_ADDRESS = re.compile(r"^0x[0-9a-f]+$\n", re.MULTILINE)
_PLACE = re.compile(r"(.*):(\d+)(?: \(discriminator \d+\))?")
_ELF_64_SYMBOL = struct.Struct("<8xQQ")


class Address(NamedTuple):
    """An instruction in a program or a library."""

    binary: str
    position: int
    is_file_offset: bool = True
    """Whether `position` counts bytes in the file. Otherwise it is the address that the linker gave the instruction."""


class Symbol(NamedTuple):
    """What is known of a place in compiled code. What is not known is empty, or 0."""

    binary: str
    function: str = ""
    file: str = ""
    line: int = 0


def symbolizer() -> list[str]:
    """Return the command that looks addresses up. Raise UnavailableError if there is none.

    LLVM's is preferred, since it is faster and names more inlined functions. ROCm comes with one.
    """
    if llvm := shutil.which("llvm-symbolizer") or shutil.which("llvm-symbolizer", path=_ROCM_TOOLS):
        return [llvm, "--output-style=GNU"]
    if gnu := shutil.which("addr2line"):
        return [gnu]
    raise UnavailableError.lacking("addr2line", "binutils")


def look_up(addresses: Iterable[Address]) -> dict[Address, tuple[Symbol, ...]]:
    """Return the symbols of each address, outermost first. There are several where functions were inlined."""
    by_binary: dict[str, list[Address]] = defaultdict(list)
    for address in set(addresses):
        by_binary[address.binary].append(address)
    symbols: dict[Address, tuple[Symbol, ...]] = {}
    for path, in_binary in by_binary.items():
        if binary := _opened(path):
            symbols |= binary.look_up(in_binary)
        else:
            symbols |= dict.fromkeys(in_binary, (Symbol(path),))
    return symbols


def _opened(path: str) -> "_Binary | None":
    """Return the binary, or None for what is no file on disk, such as code that was compiled at run time."""
    if not (path.startswith("/") and os.path.isfile(path)):
        return None
    status = os.stat(path)
    return _cached(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=128)
def _cached(path: str, *_version: int) -> "_Binary | None":
    from elftools.common.exceptions import ELFError

    try:
        return _Binary(path)
    except (OSError, ELFError):
        return None


class _Binary:
    """A program or a library. It remembers the addresses that were looked up, since later rounds meet them again."""

    def __init__(self, path: str) -> None:
        from elftools.elf.elffile import ELFFile

        self._path = path
        self._known: dict[int, tuple[Symbol, ...]] = {}
        self._exported: list[tuple[int, int]] | None = None
        """If the binary is stripped, the start and the size of each symbol that it still exports."""
        with open(path, "rb") as stream:
            elf = ELFFile(stream)
            self._segments = [segment.header for segment in elf.iter_segments("PT_LOAD")]
            if elf.get_section_by_name(".symtab") is None and elf.elfclass == 64:
                table = elf.get_section_by_name(".dynsym")
                self._exported = sorted(_ELF_64_SYMBOL.iter_unpack(table.data())) if table else []

    def look_up(self, addresses: Sequence[Address]) -> dict[Address, tuple[Symbol, ...]]:
        linked = {address: self._linked_address(address) for address in addresses}
        if new := sorted(set(linked.values()).difference(self._known)):
            self._known.update(zip(new, map(self._symbols, new, self._ask(new)), strict=True))
        return {address: self._known[position] for address, position in linked.items()}

    def _linked_address(self, address: Address) -> int:
        for segment in self._segments if address.is_file_offset else ():
            if 0 <= address.position - segment.p_offset < segment.p_filesz:
                return int(address.position - segment.p_offset + segment.p_vaddr)
        return address.position

    def _ask(self, positions: Sequence[int]) -> list[str]:
        """Return what the symbolizer prints for each position: a function and a place, on two lines, inner first."""
        try:
            argv = [*symbolizer(), "--addresses", "--functions", "--inlines", "--demangle", f"--exe={self._path}"]
            # With DEBUGINFOD_URLS, which Ubuntu sets, the symbolizer would ask a server about every library.
            env = {**os.environ, "DEBUGINFOD_URLS": ""}
            asked = "".join(f"{position:#x}\n" for position in positions).encode()
            done = subprocess.run(argv, input=asked, capture_output=True, env=env, timeout=TIME_LIMIT_S, check=False)
        except UnavailableError as error:
            raise NoProfileError(str(error)) from None
        except subprocess.TimeoutExpired:
            raise NoProfileError(f"Looking up the lines of {self._path} took over {TIME_LIMIT_S} s.") from None
        answers = _ADDRESS.split(decode_output(done.stdout))[1:]
        if len(answers) != len(positions):
            raise NoProfileError(f"{os.path.basename(argv[0])} could not read {self._path}.")
        return answers

    def _symbols(self, position: int, answer: str) -> tuple[Symbol, ...]:
        lines, symbols = answer.split("\n"), []
        for function, text in zip(lines[::2], lines[1::2], strict=False):
            place = _PLACE.fullmatch(text)
            file, line = (place[1], int(place[2])) if place and place[1] != "??" else ("", 0)
            is_named = function != "??" and (bool(line) or self._has_a_symbol_at(position))
            symbols.append(Symbol(self._path, function if is_named else "", file, line))
        return tuple(reversed(symbols)) or (Symbol(self._path),)

    def _has_a_symbol_at(self, position: int) -> bool:
        """In a stripped binary, addr2line names the nearest exported function, even for an address beyond its end."""
        if self._exported is None:
            return True
        following = bisect_right(self._exported, (position, float("inf")))
        return following > 0 and position < sum(self._exported[following - 1])
