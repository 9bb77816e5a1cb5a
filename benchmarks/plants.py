"""Slowdowns of different kinds, for `right_line.py`. Each is a program in which the sides differ in marked lines.

A line that begins with `-` is only in the baseline, and one with `+` only in the branch. `# work` marks the lines that
do the added work, and `# cause` an edit that made an untouched line slow. Every program also runs `STEADY`.
"""

from typing import NamedTuple

STEADY = """
def steady():
    return sum(number % 7 for number in range(1_500_000))
"""


class Plant(NamedTuple):
    kind: str
    text: str
    """It defines `main`."""

    def side(self, sign: str) -> list[str]:
        """The lines of one side, with their marks."""
        lines = [line[1:] if line[:1] == sign else line for line in self.text.splitlines()]
        own = [line for line in lines if line[:1] not in ("+", "-")]
        return [*own, *STEADY.splitlines(), 'if __name__ == "__main__":', "    steady()", "    main()"]


PLANTS = (
    Plant("operator: in a list, before a trivial call", """
-KNOWN = set(range(4000))
+KNOWN = list(range(4000))  # cause
def is_known(x):
    return x in KNOWN  # work
def label(x):
    return x
def main():
    for x in range(4000, 20000):
        is_known(x)
        label(x)
"""),
    Plant("operator: a growing string", """
def main():
-    parts = []
+    text = ""
    for number in range(24_000):
        piece = str(number) * 8
-        parts.append(piece)
+        text = piece + text  # work
        size = len(piece)
"""),
    Plant("operator: big integers", """
def note(x):
    return None
def main():
-    power = 2_000
+    power = 200_000  # cause
    for base in range(3, 43):
        value = base ** power  # work
        note(value)
"""),
    Plant("operator: a slice copied in a loop", """
def main():
    items, total = list(range(16_000)), 0
    while items:
        total += items[-1]
-        items.pop()
+        items = items[:-1]  # work
        total = abs(total)
"""),
    Plant("list comprehension", """
def main():
    rows = list(range(3500))
-    pairs = [a + a for a in rows]
+    pairs = [a + b for a in rows for b in rows if a == b]  # work
    return len(pairs)
"""),
    Plant("dict comprehension in a loop", """
def main():
    names = [str(n) for n in range(3000)]
-    index = {name: at for at, name in enumerate(names)}
    for name in names[:2500]:
+        index = {name: at for at, name in enumerate(names)}  # work
        found = index[name]
"""),
    Plant("generator", """
def rows():
    for number in range(6000):
-        yield number
+        yield max(range(number + 1))  # work
def main():
    total = 0
    for row in rows():
        total += row
"""),
    Plant("library: deepcopy", """
import copy
def main():
    settings = {str(n): [n, {"a": n}] for n in range(100)}
    for _ in range(1200):
-        mine = dict(settings)
+        mine = copy.deepcopy(settings)  # work
        mine["0"] = None
"""),
    Plant("library: JSON with indentation", """
import json
-OPTIONS = {}
+OPTIONS = {"indent": 1}  # cause
def main():
    data = [{"a": n, "b": [n, n]} for n in range(3000)]
    for _ in range(30):
        json.dumps(data, **OPTIONS)  # work
"""),
    Plant("library: a pattern that backtracks", """
import re
-WORDS = re.compile(r"a+$")
+WORDS = re.compile(r"(a+)+$")  # cause
def clean(text):
    return text
def main():
    for _ in range(12):
        WORDS.match("a" * 20 + "b")  # work
        clean("")
"""),
    Plant("a cache removed", """
import functools
-@functools.cache
def cost(n):
    return sum(map(abs, range(n)))  # work
def main():
    for _ in range(700):
        cost(20_000)
"""),
    Plant("import", """
import os
+import scipy.stats  # work
def main():
    return os.getpid()
"""),
    Plant("garbage collection", """
import gc
def main():
    kept = [[n] for n in range(200_000)]
    for step in range(40):
        kept.append([step])
+        gc.collect()  # work
        size = len(kept)
"""),
    Plant("garbage collection, set off by allocations", """
import gc
def main():
-    gc.disable()
+    gc.set_threshold(20, 1, 1)  # cause
    kept = [[[n]] for n in range(700_000)]  # work
    gc.freeze()
"""),
    Plant("a thread, behind a queue", """
import queue, threading
def crunch(box):
-    box.put(sum(n * n for n in range(1000)))
+    box.put(sum(n * n for n in range(7_000_000)))  # work
def main():
    box = queue.SimpleQueue()
    threading.Thread(target=crunch, args=(box,)).start()
    box.get()
"""),
    Plant("a pool of threads that wait", """
import time
from concurrent.futures import ThreadPoolExecutor
def fetch(n):
+    time.sleep(0.125)  # work
    return n
def main():
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(fetch, range(8)))
"""),
    Plant("a pool of processes", """
import multiprocessing
def square(n):
+    sorted(range(300_000), key=str)  # work
    return n * n
def main():
    with multiprocessing.Pool(2) as pool:
        pool.map(square, range(24))
"""),
    Plant("a Python child process", """
import subprocess, sys
def child():
+    return sum(n * n for n in range(10_000_000))  # work
    return 0
def main():
    subprocess.run([sys.executable, "-c", "import tool; tool.child()"], check=True)
"""),
    Plant("asyncio: an await, two calls down", """
import asyncio
async def fetch():
+    await asyncio.sleep(0.1)  # work
    return 1
async def page():
    return await fetch()
async def crawl():
    for _ in range(5):
        await asyncio.gather(page(), page())
def main():
    asyncio.run(crawl())
"""),
    Plant("asyncio: work in a coroutine", """
import asyncio
async def parse(n):
    await asyncio.sleep(0)
+    checksum = sum(map(hash, range(500_000)))  # work
    return n
async def crawl():
    await asyncio.gather(*map(parse, range(25)))
def main():
    asyncio.run(crawl())
"""),
    Plant("native code", """
import hashlib
-ROUNDS = 1_000
+ROUNDS = 300_000  # cause
def show(key):
    return key
def main():
    for _ in range(5):
        key = hashlib.pbkdf2_hmac("sha256", b"a", b"b", ROUNDS)  # work
        show(key)
"""),
    Plant("native code: numpy's @", """
import numpy
def show(x):
    return x
def main():
-    a = numpy.ones((300, 300), dtype=float)
+    a = numpy.ones((300, 300), dtype=int)  # cause
    for _ in range(25):
        b = a @ a  # work
        show(b)
"""),
    Plant("wait: sleep", """
import time
def main():
    for attempt in range(5):
+        time.sleep(0.1)  # work
        ready = attempt == 4
"""),
    Plant("wait: native usleep", """
import ctypes
def main():
    library = ctypes.CDLL(None)
+    library.usleep(500_000)  # work
    library.getpid()
"""),
    Plant("wait: another program", """
import subprocess
def main():
    subprocess.run(["true"], check=True)
+    subprocess.run(["sleep", "0.5"], check=True)  # work
"""),
    Plant("a function moved and slowed", """
-def ranked(rows):
-    best = sorted(rows)
-    first = best[0]
-    return first
def unchanged(rows):
    return sorted(rows, key=str)
def main():
    rows = list(range(200_000))
    unchanged(rows)
    ranked(rows)
+def ranked(rows):
+    best = sorted(rows, key=lambda row: sum(range(150)))  # work
+    first = best[0]
+    return first
"""),
)  # fmt: skip
