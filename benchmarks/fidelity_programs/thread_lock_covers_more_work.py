"""The branch holds a lock during three quarters of the hashing, so two threads overlap less."""

import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor

CHANGED = False

LOCK = threading.Lock()
LOCKED_ROUNDS = 30_000 if CHANGED else 2_000


def sign(number):
    key = hashlib.pbkdf2_hmac("sha256", b"%d" % number, b"salt", 40_000 - LOCKED_ROUNDS)
    with LOCK:
        return hashlib.pbkdf2_hmac("sha256", key, b"salt", LOCKED_ROUNDS)


with ThreadPoolExecutor(2) as pool:
    print(len(set(pool.map(sign, range(36)))))
