"""The branch derives keys on one thread instead of two that run in parallel."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

CHANGED = False


def derive_key(number):
    return hashlib.pbkdf2_hmac("sha256", b"block %d" % number, b"salt", 60_000)


with ThreadPoolExecutor(1 if CHANGED else 2) as pool:
    keys = list(pool.map(derive_key, range(24)))
print(hashlib.sha256(b"".join(keys)).hexdigest())
