"""Whether two files are versions of one thing, judged by their content. It knows no programming language.

Each file is reduced to its features: the lines of a text, the symbols that a library defines, or the strings of a
program. Two files resemble each other if most of those are the same.
"""

import re
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from variants.system.files import start_of

_ELF, _ARCHIVE = b"\x7fELF", b"!<arch>\n"
_LONGEST_TEXT_BYTES = 4 << 20
# Comments, imports and bare keywords are alike in unrelated files.
_UNTELLING_LINE = re.compile(
    rb"//|/\*|\*|;|#(?!define|if)|(from|import|use|using|package|namespace)\s|['\"]use strict|\W*[a-z]{0,6}\W*$"
)
_FROM_THE_TOOLCHAIN = re.compile(rb"_init$|_fini$|_end$|_edata$|__bss|__gmon|_ITM_|__cxa_|__libc_|GLIBC|libc\.so")
_NUMBER = re.compile(rb"\d+")
MOST = 0.5
FEW_FEATURES = 3
"""Files with fewer features than this may well be alike by chance."""


class Features(NamedTuple):
    kind: Literal["text", "library", "program", "other"]
    items: frozenset[bytes] = frozenset()

    def resembles(self, other: "Features", share: float = MOST) -> bool:
        """Whether more than this share of the features is common to both."""
        if self.kind != other.kind:
            return False
        # A static library also defines the symbols that its shared twin hides.
        size = (min if self.kind == "library" else max)(len(self.items), len(other.items))
        common = len(self.items & other.items)
        return common > MOST * size or (common > share * size and common >= FEW_FEATURES)


def features_of(path: str) -> Features:
    start = start_of(path, 512)
    if start.startswith(_ELF):
        return _of_elf(path)
    content = start_of(path, _LONGEST_TEXT_BYTES)
    if start.startswith(_ARCHIVE):
        return Features("library", _archive_index(content))
    if b"\0" in start:
        # A zip file, such as a jar or a wheel, shows the names of its members.
        return Features("other", frozenset(re.findall(rb"[\w/.$-]{8,}", content)))
    # Versions often differ in little but their numbers.
    lines = (_NUMBER.sub(b"0", b" ".join(line.split())) for line in content.splitlines())
    return Features("text", frozenset(line for line in lines if not _UNTELLING_LINE.match(line)))


def _of_elf(path: str) -> Features:
    from elftools.common.exceptions import ELFError

    try:
        with open(path, "rb") as stream:
            if ".so" in Path(path).name or path.endswith(".o"):
                return Features("library", _telling(_defined_symbols(stream)))
            return Features("program", _telling(_strings(stream)))
    except (OSError, ELFError):
        return Features("other")


def _defined_symbols(stream: BinaryIO) -> list[bytes]:
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    elf = ELFFile(stream)
    table = elf.get_section_by_name(".dynsym") or elf.get_section_by_name(".symtab")
    symbols = table.iter_symbols() if isinstance(table, SymbolTableSection) else ()
    return [
        symbol.name.encode()
        for symbol in symbols
        if symbol["st_shndx"] != "SHN_UNDEF" and symbol["st_info"]["bind"] == "STB_GLOBAL"
    ]


def _strings(stream: BinaryIO) -> list[bytes]:
    """Return the strings of an ELF program that remain after stripping, with each number replaced by 0."""
    from elftools.elf.elffile import ELFFile

    sections = map(ELFFile(stream).get_section_by_name, (".dynstr", ".rodata"))
    texts = (text for section in sections if section for text in re.findall(rb"[ -~]{4,}", section.data()))
    return [_NUMBER.sub(b"0", text) for text in texts]


def _archive_index(content: bytes) -> frozenset[bytes]:
    """Return the symbols that a static library defines.

    The archive starts with the member `/`, which has the number of symbols, an offset for each, and their names.
    """
    header, index = content[8:68], content[68:]
    if not (header.startswith(b"/ ") and header[48:58].strip().isdigit()):
        return frozenset()
    return _telling(index[4 + 4 * int.from_bytes(index[:4], "big") : int(header[48:58])].split(b"\0"))


def _telling(names: list[bytes]) -> frozenset[bytes]:
    return frozenset(name for name in names if name and not _FROM_THE_TOOLCHAIN.match(name))
