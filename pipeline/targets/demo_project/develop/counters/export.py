"""The recording as CSV, of which only the size and a checksum are printed."""

import zlib

from counters.recording import Dispatch

COPIES = 40


def checksum(dispatches: list[Dispatch]) -> list[tuple[str, float]]:
    table = "".join(f"{kernel},{','.join(map(str, counters.values()))}\n" for kernel, counters in dispatches).encode()
    size = crc = 0
    for _ in range(COPIES):
        size, crc = size + len(table), zlib.crc32(table, crc)
    return [("Bytes", size), ("Checksum", crc)]
