"""Lines with a checksum, for files that are appended to and may be cut short or damaged."""

import zlib


def sealed(payload: bytes) -> bytes:
    return b"%08x %s\n" % (zlib.crc32(payload), payload)


def payload_of(line: bytes) -> bytes:
    """Empty unless the line is whole."""
    payload = line[9:].rstrip(b"\r\n")
    return payload if line[:8] == b"%08x" % zlib.crc32(payload) else b""


def is_ended(line: bytes) -> bool:
    """A last line without its end is a write that was cut short, and no damage."""
    return line.endswith(b"\n") and bool(line.strip())
