"""The branch compresses on two threads instead of one, with the same total work."""

import random
import zlib
from concurrent.futures import ThreadPoolExecutor

CHANGED = False

TEXT = random.Random(1).randbytes(150_000).hex().encode()


def compressed_size(offset):
    return len(zlib.compress(TEXT[offset:]))


with ThreadPoolExecutor(2 if CHANGED else 1) as pool:
    print(sum(pool.map(compressed_size, range(24))))
