"""Lines with a checksum, for files that are appended to and may be cut short or damaged."""

import zlib


def sealed(payload: bytes) -> bytes:
    """Return the payload as a line that starts with its checksum."""
    return b"%08x %s\n" % (zlib.crc32(payload), payload)


def payload_of(line: bytes) -> bytes:
    """Return the payload of a sealed line, or nothing if its checksum does not match."""
    payload = line[9:].rstrip(b"\r\n")
    return payload if line[:8] == b"%08x" % zlib.crc32(payload) else b""


def is_ended(line: bytes) -> bool:
    """Return whether the line ends in a newline and is not blank.

    Only such a line counts as damaged if it cannot be read. A last line without a newline was cut short by a kill.
    """
    return line.endswith(b"\n") and bool(line.strip())
