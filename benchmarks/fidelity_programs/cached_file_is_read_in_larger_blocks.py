"""The branch reads a file from the page cache in blocks of 2048 bytes instead of 1024."""

import tempfile
import zlib

CHANGED = False

with tempfile.TemporaryFile(buffering=0) as file:
    for _ in range(64):
        file.write(bytes(range(256)) * 256)
    checksum = 0
    for _ in range(30):
        file.seek(0)
        while block := file.read(2048 if CHANGED else 1024):
            checksum = zlib.crc32(block, checksum)
print(checksum)
