"""The branch evicts its own file from the page cache before each pass, so it reads from disk."""

import hashlib
import os
import tempfile

CHANGED = False

with tempfile.TemporaryFile(buffering=0) as file:
    for _ in range(128):
        file.write(bytes(range(256)) * 256)
    os.fsync(file.fileno())
    digest = hashlib.blake2b()
    for _ in range(16):
        if CHANGED:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        file.seek(0)
        while block := file.read(65_536):
            digest.update(block)
print(digest.hexdigest())
