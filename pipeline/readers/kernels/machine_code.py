"""Find the code that belongs to a kernel, and make a digest of it that does not change when the code only moves.

A kernel reaches a function or a variable by reading the program counter and adding a distance to it:

    s_getpc_b64 s[4:5]
    s_add_u32   s4, s4, DISTANCE
    s_addc_u32  s5, s5, ITS_UPPER_HALF

Those distances are the only addresses in the code, and they can be found without a disassembler. They say which
functions a kernel calls, and they are left out of the digest.
"""

import hashlib
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pipeline.readers.kernels.elf import Elf, Section
from pipeline.readers.kernels.window import DamagedError

_SYMBOL = struct.Struct("<IBxHQQ")
_RELOCATION = struct.Struct("<Q4xIq")
_OBJECT, _FUNCTION = 1, 2
# The instruction s_getpc_b64, without its destination, in the encodings of gfx9, gfx10, and gfx11 and later.
_GET_PC = (0xBE801C00, 0xBE801F00, 0xBE804700)
_DESTINATION = 0x7F << 16
_ADD, _ADD_WITH_CARRY, _LITERAL = 0x80000000, 0x82000000, 0xFF
_ANY_FUNCTION = -1
"""The target of a reference that the linker has yet to fill in."""
_LOOKAHEAD = 8
"""How many words after s_getpc_b64 the additions may come. Some architectures need waits in between."""


class Symbol(NamedTuple):
    address: int
    size: int
    name: bytes
    is_function: bool


class Reference(NamedTuple):
    """An instruction that adds a distance to the program counter."""

    instruction: int
    target: int | None
    """The address that results, or None for the instruction that adds the upper half."""


class Function(NamedTuple):
    symbol: Symbol
    digest: bytes
    references: tuple[Reference, ...]


class MachineCode:
    """The symbols, functions and data of one code object."""

    def __init__(self, file: Elf, sections: Sequence[Section], arch: str) -> None:
        self._file, self._sections = file, sections
        generation = 0 if arch.startswith(("gfx8", "gfx9")) else 1 if arch.startswith("gfx10") else 2
        self._get_pc = _GET_PC[generation]
        tables = sorted(
            (section for section in sections if section.kind in ("SHT_SYMTAB", "SHT_DYNSYM")),
            key=lambda section: section.kind != "SHT_SYMTAB",
        )
        self._symbols = sorted(self._symbols_in(tables[0])) if tables else []
        self._addresses = [symbol.address for symbol in self._symbols]
        self._by_name = {symbol.name: symbol for symbol in self._symbols}
        self._functions: dict[int, Function] = {}

    def _entries(self, table: Section, layout: struct.Struct) -> Iterator[tuple[int, ...]]:
        if table.size % layout.size or table.link >= len(self._sections):
            raise DamagedError(f"is damaged: its table {table.name} is malformed")
        return layout.iter_unpack(self._file.content(table))

    def _symbols_in(self, table: Section) -> Iterator[Symbol]:
        entries = self._entries(table, _SYMBOL)
        names = self._file.content(self._sections[table.link])
        for name, info, section, value, size in entries:
            if info & 0xF in (_OBJECT, _FUNCTION) and 0 < section < len(self._sections):
                address = value if self._file.is_linked else self._sections[section].address + value
                yield Symbol(address, size, names[name : names.find(b"\0", name)], info & 0xF == _FUNCTION)

    @property
    def has_descriptors(self) -> bool:
        return any(name.endswith(b".kd") for name in self._by_name)

    def symbol_named(self, name: bytes) -> Symbol | None:
        return self._by_name.get(name)

    def symbol_at(self, address: int) -> Symbol | None:
        """Return the function or variable that holds this address."""
        place = bisect_right(self._addresses, address) - 1
        symbol = self._symbols[place] if place >= 0 else None
        return symbol if symbol and address < symbol.address + max(symbol.size, 1) else None

    def bytes_at(self, address: int, size: int) -> bytes:
        section = self._section_at(address)
        if section is None or address + size > section.address + section.size:
            raise DamagedError("is damaged: a symbol lies outside its sections")
        return self._file.window.piece(section.offset + address - section.address, size)

    def _section_at(self, address: int) -> Section | None:
        holding = (section for section in self._loaded if 0 <= address - section.address < section.size)
        return next(holding, None)

    @cached_property
    def _loaded(self) -> list[Section]:
        return [section for section in self._sections if section.kind == "SHT_PROGBITS" and section.address]

    def reached_from(self, entry: Symbol) -> tuple[list[Function], str]:
        """Return a kernel's function and all that it can call, in the order of their first use, and their digest."""
        functions, places, hasher = [self._function(entry)], {entry.address: 0}, hashlib.sha256()
        for function in functions:
            hasher.update(function.digest)
            for reference in function.references:
                for callee in self._functions_behind(reference.target):
                    if callee.address not in places:
                        places[callee.address] = len(functions)
                        functions.append(self._function(callee))
                    hasher.update(b"%d," % places[callee.address])
        return functions, hasher.hexdigest()[:16]

    def _functions_behind(self, target: int | None) -> Iterator[Symbol]:
        """Yield the function at an address. For data, such as a table of virtual functions, yield those it lists."""
        if target == _ANY_FUNCTION:
            yield from (one for one in self._symbols if one.is_function and one.name + b".kd" not in self._by_name)
            return
        pending, seen = [] if target is None else [target], set()
        for address in pending:
            symbol = self.symbol_at(address) or self._unnamed_at(address)
            if symbol.is_function:
                yield symbol
            elif symbol.address not in seen:
                seen.add(symbol.address)
                first = bisect_left(self._pointers, (symbol.address,))
                last = bisect_left(self._pointers, (symbol.address + symbol.size,))
                pending += (pointed_at for _, pointed_at in self._pointers[first:last])

    def _unnamed_at(self, address: int) -> Symbol:
        """Describe what has no symbol: a function that was stripped, or else a pointer or a constant."""
        section = self._section_at(address)
        is_function = bool(section and section.name.startswith(".text"))
        return Symbol(address, 0 if is_function else 8, b"", is_function)

    @cached_property
    def _pointers(self) -> list[tuple[int, int]]:
        """Each place in the data that the loader fills with an address, and that address."""
        pointers = []
        for table in self._sections if self._file.is_linked else ():
            if table.kind == "SHT_RELA" and table.name == ".rela.dyn":
                relocations = self._entries(table, _RELOCATION)
                values = [entry[3] for entry in self._entries(self._sections[table.link], _SYMBOL)]
                pointers += [(at, values[symbol] + added) for at, symbol, added in relocations if symbol < len(values)]
        return sorted(pointers)

    def _function(self, symbol: Symbol) -> Function:
        if symbol.address not in self._functions:
            code = self.bytes_at(symbol.address, symbol.size) if symbol.size else self._code_without_a_size(symbol)
            words = np.frombuffer(code, "<u4", len(code) // 4)
            references = tuple(self._references(words, symbol.address))
            if references:
                words = words.copy()
                words[[(reference.instruction - symbol.address) // 4 + 1 for reference in references]] = 0
            digest = hashlib.sha256(words.data).digest()
            self._functions[symbol.address] = Function(symbol._replace(size=len(code)), digest, references)
        return self._functions[symbol.address]

    def _code_without_a_size(self, symbol: Symbol) -> bytes:
        """Return the code up to the next symbol, less the padding. Hand-written assembly often states no size."""
        section = self._section_at(symbol.address)
        if section is None:
            raise DamagedError("is damaged: a function lies outside its sections")
        place = bisect_right(self._addresses, symbol.address)
        end = min([section.address + section.size, *self._addresses[place : place + 1]])
        code = self.bytes_at(symbol.address, (end - symbol.address) // 4 * 4)
        # The padding is zeros, s_nop 0 or s_code_end.
        real = np.flatnonzero(~np.isin(np.frombuffer(code, "<u4"), (0, 0xBF800000, 0xBF9F0000)))
        return code[: 4 * (int(real[-1]) + 1)] if real.size else b""

    def _references(self, words: np.ndarray, start: int) -> Iterator[Reference]:
        """Yield the references that leave the function. A long jump within it is left alone, since it cannot move."""
        for place in np.flatnonzero(words & np.uint32(0xFFFFFFFF ^ _DESTINATION) == self._get_pc).tolist():
            register = int(words[place]) >> 16 & 0x7F
            following = words[place + 1 : place + 2 + _LOOKAHEAD].tolist()
            lower = _addition(following, _ADD, register)
            if lower is None:
                continue
            distance = following[lower + 1] - (following[lower + 1] >> 31 << 32)
            after = start + 4 * place + 4
            if not (distance or self._file.is_linked):
                yield Reference(after + 4 * lower, _ANY_FUNCTION)
            elif not start <= after + distance < start + 4 * len(words):
                yield Reference(after + 4 * lower, after + distance)
                if (upper := _addition(following, _ADD_WITH_CARRY, register + 1)) is not None:
                    yield Reference(after + 4 * upper, None)


def _addition(words: Sequence[int], operation: int, register: int) -> int | None:
    """Return the place of the instruction that adds a literal, which is the next word, to this register."""
    plain = operation | register << 16
    forms = (plain | _LITERAL << 8 | register, plain | register << 8 | _LITERAL)
    return next((place for place, word in enumerate(words[:-1]) if word in forms), None)
