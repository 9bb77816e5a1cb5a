"""Find the AMD GPU code objects in a file, through whatever wraps them: sections, bundles, compression and archives."""

import struct
import sys
import tempfile
import zlib
from collections.abc import Generator, Iterator
from typing import IO, NamedTuple

from pipeline.readers.kernels import elf
from pipeline.readers.kernels.folders import (
    ARCHIVE,
    BUNDLE,
    COMPRESSED_BUNDLE,
    ELF,
    LLVM_BITCODE,
    OFFLOAD_BINARY,
    SPIR_V,
)
from pipeline.readers.kernels.window import CHUNK, DamagedError, UnsupportedError, Window
from variants.system.text import decode_output

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LARGEST_BUNDLE_GB = 4
"""The limit on a compressed bundle once it is unpacked. It is unpacked into a temporary file."""
MARKS = (BUNDLE, b"__hipRegisterFatBinary", b"amdgcn-amd-amdhsa", b"amdhsa.kernels")
"""Bytes by which even a damaged file shows that it had kernels."""
_SECTIONS = (".hip_fatbin", ".llvm.offloading", BUNDLE.decode())
STUB = "__device_stub__"
"""What the compiler puts before a kernel's name, for the host's function that launches it."""
_MOST_ENTRIES = 1000
_DEEPEST = 4
_ZSTD_WINDOW_BITS = 28
# For each version, the header after the magic, the version and the method. It ends with the unpacked size and a hash.
_COMPRESSED_HEADERS = {1: "<IQ", 2: "<IIQ", 3: "<QQQ"}


class DeviceCode(NamedTuple):
    """GPU code that was found in a file."""

    code_object: elf.Elf | None
    """None stands for bitcode, which has no kernels until it is linked."""
    is_intermediate: bool = False
    """Whether it is in an object file or an archive, from which a program or a library is yet to be linked."""
    stubs: tuple[str, ...] = ()
    """For bitcode in an object file, the symbols of the host's functions that launch its kernels."""


def device_code(window: Window, depth: int = 0) -> Iterator[DeviceCode]:
    """Yield the GPU code in a file. Each code object can be read only until the next one is asked for."""
    if depth > _DEEPEST:
        raise DamagedError("is damaged: its bundles are nested without end")
    start = window.up_to(0, len(BUNDLE))
    if start.startswith(ELF):
        yield from _in_elf(elf.Elf(window), depth)
    elif start.startswith(ARCHIVE):
        for member in _members(window):
            yield from (found._replace(is_intermediate=True) for found in device_code(member, depth + 1))
    elif start.startswith((BUNDLE, COMPRESSED_BUNDLE, OFFLOAD_BINARY)):
        yield from _in_bundles(window, depth)


def _in_elf(file: elf.Elf, depth: int) -> Iterator[DeviceCode]:
    if file.is_amd_gpu:
        yield DeviceCode(file, not file.is_linked)
    elif file.has_a_section_like(*_SECTIONS):
        sections = file.sections()
        tables = (section for section in sections if section.kind == "SHT_STRTAB" and not file.is_linked)
        names = (name for table in tables for name in file.content(table).split(b"\0") if STUB.encode() in name)
        stubs = tuple(decode_output(name) for name in names if not name.startswith(b"."))
        for section in sections:
            content = file.window.part(section.offset, section.size)
            if section.name in _SECTIONS:
                found = _in_bundles(content, depth)
            elif section.name.startswith(BUNDLE.decode()):
                found = _in_entry(section.name.encode(), content, depth)
            else:
                continue
            yield from found if file.is_linked else (code._replace(is_intermediate=True, stubs=stubs) for code in found)


def _in_bundles(window: Window, depth: int) -> Iterator[DeviceCode]:
    """Go through a row of bundles. The linker joins those of all source files, with zeros between them."""
    position = _after_zeros(window, 0)
    while position < window.size:
        rest = window.part(position, window.size - position)
        start = rest.up_to(0, len(BUNDLE))
        if start == BUNDLE:
            length = yield from _in_bundle(rest, depth)
        elif start.startswith(COMPRESSED_BUNDLE):
            length = yield from _in_compressed_bundle(rest, depth)
        elif start.startswith(OFFLOAD_BINARY):
            length = yield from _in_offload_binary(rest, depth)
        else:
            raise DamagedError("is damaged: it has other data where a bundle of GPU code should start")
        position = _after_zeros(window, position + length)


def _after_zeros(window: Window, position: int) -> int:
    while chunk := window.up_to(position, 1 << 14):
        rest = chunk.lstrip(b"\0")
        position += len(chunk) - len(rest)
        if rest:
            break
    return position


def _in_bundle(window: Window, depth: int) -> Generator[DeviceCode, None, int]:
    """Yield the code of the bundle at the window's start, and return the bundle's length."""
    (count,) = window.unpack("<Q", len(BUNDLE))
    if not 0 < count <= _MOST_ENTRIES:
        raise DamagedError(f"is damaged: a bundle claims to have {count:,} entries")
    position = end = len(BUNDLE) + 8
    for _ in range(count):
        offset, size, name_length = window.unpack("<QQQ", position)
        target = window.part(position + 24, name_length).up_to(0, 200)
        position += 24 + name_length
        end = max(end, position, offset + size if size else 0)
        if size:
            yield from _in_entry(target, window.part(offset, size), depth)
    return end


def _in_entry(target: bytes, content: Window, depth: int) -> Iterator[DeviceCode]:
    """Yield the code of one entry of a bundle, unless it is for the host or for another vendor's GPU."""
    if b"-amd-amdhsa" not in target or not content.size:
        return
    start = content.up_to(0, len(BUNDLE))
    if start.startswith((LLVM_BITCODE, SPIR_V)):
        yield DeviceCode(None)
    elif start.startswith(ELF) and (file := elf.Elf(content)).is_amd_gpu:
        yield DeviceCode(file, not file.is_linked)
    elif start.startswith((BUNDLE, COMPRESSED_BUNDLE)):
        yield from device_code(content, depth + 1)
    else:
        raise DamagedError("is damaged: an entry for a GPU is neither a code object nor bitcode")


def _in_offload_binary(window: Window, depth: int) -> Generator[DeviceCode, None, int]:
    """Like `_in_bundle`, for the wrapper that Clang's newer offloading driver and OpenMP use."""
    version, length, entries, size_or_count = window.unpack("<IQQQ", len(OFFLOAD_BINARY))
    if version not in (1, 2):
        raise _unknown_version("an offload binary", version)
    count = 1 if version == 1 else size_or_count
    if length < 32 or count > _MOST_ENTRIES:
        raise DamagedError("is damaged: an offload binary has an impossible header")
    binary = window.part(0, length)
    for number in range(count):
        strings, _, offset, size = binary.unpack("<8xQQQQ", entries + 40 * number)
        # The target triple is among the strings, which lie before the image.
        yield from _in_entry(binary.up_to(strings, min(offset - strings, CHUNK)), binary.part(offset, size), depth)
    return int(length)


def _in_compressed_bundle(window: Window, depth: int) -> Generator[DeviceCode, None, int]:
    version, method = window.unpack("<HH", len(COMPRESSED_BUNDLE))
    if version not in _COMPRESSED_HEADERS or method > 1:
        raise _unknown_version("a compressed bundle", version)
    *_, size, _ = window.unpack(_COMPRESSED_HEADERS[version], 8)
    if size > LARGEST_BUNDLE_GB << 30:
        raise UnsupportedError(
            f"has a compressed bundle of {size >> 30:,} GB, and the limit is {LARGEST_BUNDLE_GB} GB",
            "If the file is sound, build it for fewer architectures.",
        )
    header = 8 + struct.calcsize(_COMPRESSED_HEADERS[version])
    with tempfile.TemporaryFile(buffering=0) as unpacked:
        length = _unpack(window.part(header, window.size - header), unpacked, size, is_zstd=method == 1)
        bundle = Window(unpacked.fileno(), 0, size)
        if bundle.up_to(0, len(BUNDLE)) != BUNDLE and bundle.up_to(0, 4) != ELF:
            raise DamagedError("is damaged: a compressed bundle holds no bundle")
        yield from device_code(bundle, depth + 1)
    return header + length


def _unpack(packed: Window, destination: IO[bytes], size: int, *, is_zstd: bool) -> int:
    """Unpack the stream at the window's start, which must give `size` bytes, and return its packed length."""
    options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: _ZSTD_WINDOW_BITS}
    unpacker = zstd.ZstdDecompressor(options=options) if is_zstd else zlib.decompressobj()
    position = written = 0
    try:
        while not unpacker.eof and written <= size:
            # A small piece of zlib's data cannot grow beyond a few megabytes, so its output needs no limit.
            wants_input = not isinstance(unpacker, zstd.ZstdDecompressor) or unpacker.needs_input
            chunk = packed.up_to(position, 1 << 14) if wants_input else b""
            if wants_input and not chunk:
                raise DamagedError("is cut off: a compressed bundle ends too early")
            position += len(chunk)
            content = unpacker.decompress(chunk, CHUNK if is_zstd else 0)
            written += len(content)
            destination.write(content)
    except (zlib.error, zstd.ZstdError) as error:
        raise DamagedError(f"has a compressed bundle that cannot be unpacked ({error})") from None
    if written != size:
        raise DamagedError("is damaged: a compressed bundle does not have the size that it claims")
    return position - len(unpacker.unused_data)


def _unknown_version(what: str, version: int) -> UnsupportedError:
    return UnsupportedError(
        f"is damaged, or has {what} of an unknown kind (version {version})", "Build it again, or upgrade perf-compare."
    )


def _members(archive: Window) -> Iterator[Window]:
    position = len(ARCHIVE)
    while position < archive.size:
        size, ending = archive.unpack("48x10s2s", position)
        if ending != b"`\n" or not size.strip().isdigit():
            raise DamagedError("is damaged: a member of the archive has no header")
        yield archive.part(position + 60, int(size))
        position += 60 + int(size) + int(size) % 2
