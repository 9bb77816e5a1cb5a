"""The branch gives a child process a larger buffer, though the child stays smaller than its parent."""

import subprocess
import sys

CHANGED = False

CHILD = """
import sys
sys.stdin.read()
buffer = bytearray(b"x") * int(sys.argv[1])
print(sum(number * number % 7 for number in range(2_800_000)))
"""

size = 26_000_000 if CHANGED else 4_000_000
command = [sys.executable, "-S", "-c", CHILD, str(size)]
with subprocess.Popen(command, stdin=subprocess.PIPE) as child:
    table = bytearray(b"y") * 30_000_000
    child.communicate()
assert child.returncode == 0
print(len(table))
