"""The sections of an ELF file, with bounds that have been checked."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_SH_TYPE_BASE

from pipeline.readers.kernels.window import DamagedError, Window
from variants.system.text import decode_output

_MOST_SECTIONS = 500_000
_LONGEST_NAME = 200
_SECTION = struct.Struct("<II8xQQQI20x")
_KINDS = {number: kind for kind, number in ENUM_SH_TYPE_BASE.items() if isinstance(number, int)}


class Section(NamedTuple):
    name: str
    kind: str
    address: int
    offset: int
    size: int
    link: int
    """For a table of symbols or relocations, the number of the section that it refers to."""


class Elf:
    def __init__(self, window: Window) -> None:
        self.window = window
        with _checked():
            file = ELFFile(window)  # type: ignore[arg-type]
            header, count = file.header, file.num_sections()
            if not 0 < count <= _MOST_SECTIONS:
                raise DamagedError(f"is stripped of its sections, or damaged: it claims to have {count:,}")
            self._table = window.part(header["e_shoff"], count * header["e_shentsize"])
            names = file.get_section(file.get_shstrndx(), ("SHT_STRTAB",))
            self._names = window.piece(names["sh_offset"], names["sh_size"])
        self._is_usual = file.elfclass == 64 and file.little_endian and header["e_shentsize"] == _SECTION.size
        self.is_amd_gpu = header["e_machine"] == "EM_AMDGPU"
        self.is_linked = header["e_type"] != "ET_REL"
        self.flags: int = header["e_flags"]

    def has_a_section_like(self, *names: str) -> bool:
        return any(name.encode() in self._names for name in names)

    def sections(self) -> list[Section]:
        """Return all the sections in their order. One that takes no room in the file has the size 0.

        pyelftools would also parse the hash tables among them, which takes longer than reading the kernels.
        """
        if not self._is_usual:
            raise DamagedError("is damaged, or is not for a little-endian machine of 64 bits")
        sections = []
        for name, number, address, offset, size, link in _SECTION.iter_unpack(self._table.piece(0, self._table.size)):
            kind = _KINDS.get(number, "")
            if kind in ("SHT_NOBITS", "SHT_NULL") or not size:
                offset = size = 0
            self.window.part(offset, size)
            text = decode_output(self._names[name : name + _LONGEST_NAME].partition(b"\0")[0])
            # In an object file, every section starts at address 0. Its place in the file tells it from the others.
            sections.append(Section(text, kind, address if self.is_linked else offset, offset, size, link))
        return sections

    def content(self, section: Section) -> bytes:
        return self.window.piece(section.offset, section.size)


@contextmanager
def _checked() -> Iterator[None]:
    """Turn whatever pyelftools raises about a bad file into one error."""
    try:
        yield
    except (ELFError, ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise DamagedError("is cut off or damaged: its ELF headers cannot be read") from None
