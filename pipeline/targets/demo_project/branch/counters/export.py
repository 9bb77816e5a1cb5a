"""The recording as CSV, of which only the size and a checksum are printed."""

import zlib

from counters.recording import Dispatch

COPIES = 40


def checksum(dispatches: list[Dispatch]) -> list[tuple[str, float]]:
    table = "".join(f"{kernel},{','.join(map(str, counters.values()))}\n" for kernel, counters in dispatches).encode()
    content = table * COPIES
    return [("Bytes", len(content)), ("Checksum", zlib.crc32(content))]
