"""The branch passes two inputs to each subprocess instead of one, so it starts half as many."""

import subprocess
import sys

CHANGED = False

SCRIPT = "import sys; print(sum(sum(range(int(size))) for size in sys.argv[1:]))"

sizes = [str(100_000 + number) for number in range(16)]
batch = 2 if CHANGED else 1
total = 0
for start in range(0, len(sizes), batch):
    command = [sys.executable, "-S", "-c", SCRIPT, *sizes[start : start + batch]]
    total += int(subprocess.check_output(command))
print(total)
