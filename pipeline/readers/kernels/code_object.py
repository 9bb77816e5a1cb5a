"""Read the kernels of one code object, from its metadata and from each kernel's descriptor.

The metadata is a note in MessagePack, in which the compiler says what a kernel uses. The descriptor is the 64 bytes
from which the hardware learns what to set aside for it.
"""

import re
import struct
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import msgpack

from pipeline.model.architectures import architecture_of, processor_numbered
from pipeline.model.kernels import Kernel
from pipeline.readers.kernels import names
from pipeline.readers.kernels.elf import Elf
from pipeline.readers.kernels.machine_code import Function, MachineCode, Symbol
from pipeline.readers.kernels.window import LARGEST_PIECE_MB, DamagedError, UnsupportedError
from variants.system.text import decode_output

_NOTE_HEADER = struct.Struct("<III")
_METADATA_NOTE, _OLD_METADATA_NOTE = (b"AMDGPU\0", 32), (b"AMD\0", 10)
# The fields of a descriptor: LDS, scratch, the distance to the code, the word COMPUTE_PGM_RSRC1 and the properties.
_DESCRIPTOR = struct.Struct("<II8xq24xI4xH6x")
_VGPR_BLOCKS, _SPANS_TWO_UNITS, _HAS_WAVES_OF_32 = 0x3F, 1 << 29, 1 << 10
_LARGEST_WORKGROUP = 1024
# The triple before the processor ends in 'amdhsa--', or with newer compilers in 'amdhsa-unknown-'.
_TARGET = re.compile(r"(?<=-)gfx[\w:+-]{1,60}$", re.ASCII)
_COMPILER = re.compile(rb"clang version (\d{1,3})\b")


class CodeObject:
    def __init__(self, file: Elf) -> None:
        self.file = file
        self._sections = file.sections()
        self._entries: list[Mapping[bytes, Any]] = []
        self.arch = processor_numbered(file.flags & 0xFF)
        for note in self._metadata_notes():
            self._read_metadata(note)
        self.code = MachineCode(file, self._sections, self.arch)

    @property
    def has_lines(self) -> bool:
        """Whether debug information can say where a kernel is in the source."""
        return self.file.is_linked and any(section.name == ".debug_line" for section in self._sections)

    def _metadata_notes(self) -> Iterator[memoryview]:
        for section in (section for section in self._sections if section.kind == "SHT_NOTE"):
            content, position = memoryview(self.file.content(section)), 0
            while position + _NOTE_HEADER.size <= len(content):
                name_size, size, kind = _NOTE_HEADER.unpack_from(content, position)
                name = position + _NOTE_HEADER.size
                start = name + _rounded_up(name_size, 4)
                if start + size > len(content):
                    raise DamagedError("is damaged: a note is longer than its section")
                identity = (bytes(content[name : name + min(name_size, 8)]), kind)
                if identity == _METADATA_NOTE:
                    yield content[start : start + size]
                elif identity == _OLD_METADATA_NOTE:
                    raise UnsupportedError("has code objects of version 2", "Build it with ROCm 4 or later.")
                position = start + _rounded_up(size, 4)

    def _read_metadata(self, note: memoryview) -> None:
        """Read a note entry by entry, so that the kernels' arguments, which are most of it, are never unpacked."""
        limits = {"max_array_len": 10_000, "max_map_len": 1000, "max_buffer_size": LARGEST_PIECE_MB << 20}
        unpacker = msgpack.Unpacker(raw=True, **limits)
        try:
            unpacker.feed(note)
            for _ in range(unpacker.read_map_header()):
                key = unpacker.unpack()
                if key == b"amdhsa.kernels":
                    self._entries += (_kernel_entry(unpacker) for _ in range(unpacker.read_array_header()))
                elif key == b"amdhsa.target":
                    target = _TARGET.search(decode_output(unpacker.unpack()))
                    self.arch = sys.intern(target[0]) if target else self.arch
                else:
                    unpacker.skip()
        except (msgpack.UnpackException, ValueError, TypeError, AttributeError, KeyError):
            raise DamagedError("is damaged: the metadata of its kernels cannot be read") from None

    def kernels(self, file_name: str, unit: int) -> list[Kernel]:
        comments = (self.file.content(section) for section in self._sections if section.name == ".comment")
        # The device libraries may come from an older compiler than the one that made the code.
        llvm = max((int(version) for comment in comments for version in _COMPILER.findall(comment)), default=0)
        kernels = [self._kernel(entry, file_name, unit, llvm) for entry in self._entries]
        if not kernels and self.code.has_descriptors:
            raise DamagedError("is damaged: it has kernels, but no metadata about them")
        return kernels

    def entry_points(self) -> list[tuple[str, int]]:
        """Return the symbol of each kernel, with the address of its first instruction."""
        return [(decode_output(entry[b".name"]), self._entry_point(entry)[0].address) for entry in self._entries]

    def functions_of(self, symbol: str) -> list[Function]:
        """Return the function of the kernel with this symbol, and then all those that it can call."""
        entry = next(entry for entry in self._entries if decode_output(entry[b".name"]) == symbol)
        return self.code.reached_from(self._entry_point(entry)[0])[0]

    def _entry_point(self, entry: Mapping[bytes, Any]) -> tuple[Symbol, tuple[int, ...]]:
        """Return a kernel's function, and the fields of its descriptor."""
        descriptor = self.code.symbol_named(entry[b".symbol"])
        if descriptor is None:
            raise DamagedError("is damaged: its metadata names a kernel that it does not have")
        fields = _DESCRIPTOR.unpack(self.code.bytes_at(descriptor.address, _DESCRIPTOR.size))
        function = self.code.symbol_named(descriptor.name.removesuffix(b".kd"))
        if not (function and function.is_function):
            function = Symbol(descriptor.address + fields[2], 0, entry[b".name"], is_function=True)
        return function, fields

    def _kernel(self, entry: Mapping[bytes, Any], file_name: str, unit: int, llvm: int) -> Kernel:
        function, (lds_bytes, scratch_bytes, _, resources, properties) = self._entry_point(entry)
        functions, digest = self.code.reached_from(function)
        architecture, symbol = architecture_of(self.arch), sys.intern(decode_output(entry[b".name"]))
        agprs_lie = architecture.agprs if architecture else None
        used, agprs = entry.get(b".vgpr_count"), entry.get(b".agpr_count", 0 if agprs_lie == "none" else None)
        wave_size = 32 if properties & _HAS_WAVES_OF_32 else 64
        block = 8 if agprs_lie == "shared" or wave_size == 32 else 4
        return Kernel(
            symbol=symbol,
            name=names.demangled(symbol),
            arch=self.arch,
            file=file_name,
            unit=unit,
            code=digest,
            code_bytes=sum(reached.symbol.size for reached in functions),
            vgprs=_vgprs(used, agprs, agprs_lie),
            agprs=agprs,
            sgprs=entry.get(b".sgpr_count"),
            vgpr_spills=entry.get(b".vgpr_spill_count"),
            sgpr_spills=entry.get(b".sgpr_spill_count"),
            scratch_bytes=scratch_bytes,
            lds_bytes=lds_bytes,
            has_dynamic_stack=bool(entry.get(b".uses_dynamic_stack")),
            used_vector_registers=used,
            reserved_vector_registers=((resources & _VGPR_BLOCKS) + 1) * block,
            reserved_sgprs=((resources >> 6 & 0xF) + 1) * 8,
            workgroup_size=min(entry.get(b".max_flat_workgroup_size") or _LARGEST_WORKGROUP, _LARGEST_WORKGROUP),
            is_size_fixed=b".reqd_workgroup_size" in entry,
            wave_size=wave_size,
            spans_two_units=bool(architecture and architecture.is_rdna and resources & _SPANS_TWO_UNITS),
            llvm=llvm,
        )


_TEXTS = frozenset((b".name", b".symbol"))
_NUMBERS = frozenset(
    b".vgpr_count .agpr_count .sgpr_count .vgpr_spill_count .sgpr_spill_count .uses_dynamic_stack "
    b".max_flat_workgroup_size".split()
)


def _kernel_entry(unpacker: Any) -> dict[bytes, Any]:
    """Read the fields that we need of one kernel. Raise ValueError if any is of the wrong kind."""
    entry: dict[bytes, Any] = {}
    for _ in range(unpacker.read_map_header()):
        key = unpacker.unpack()
        if key in _NUMBERS:
            entry[key] = value = unpacker.unpack()
            if not (isinstance(value, int) and 0 <= value < 1 << 32):
                raise ValueError(key)
        elif key in _TEXTS:
            entry[key] = unpacker.unpack()
        else:
            unpacker.skip()
            if key == b".reqd_workgroup_size":
                entry[key] = True
    if not all(isinstance(entry.get(key), bytes) for key in _TEXTS):
        raise ValueError("a kernel has no name")
    return entry


def _vgprs(used: int | None, agprs: int | None, agprs_lie: str | None) -> int | None:
    """Work out the VGPRs alone. The metadata only has what VGPRs and AGPRs together take of the register file.

    In a shared file, the AGPRs start at a multiple of four, so the result may be up to three too high. With separate
    files, the metadata has the larger of the two counts. `disassembly.vgprs_named` can settle both cases.
    """
    if used is None or not agprs:
        return used
    if agprs_lie == "shared":
        return used - agprs if used >= agprs else None
    return used if agprs_lie == "separate" and used > agprs else None


def _rounded_up(number: int, step: int) -> int:
    return -(-number // step) * step
