"""Whether --pairing auto reads the true change, or runs sequentially, for planted changes of many kinds.

python -m benchmarks.fidelity [--rounds 30]

The true change is that of sequential rounds, which alternate with those of auto. It needs a C compiler.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.common import main_command, make_repository, timed

WORK = """
import fcntl, os, socket, subprocess, sys, threading, time
def loop(millions):
    total = 0
    for step in range(int(millions * 1e6)):
        total += step % 7
def child(millions):
    subprocess.run([sys.executable, __file__, "loop(%r)" % millions], check=True)
def naps(count):
    for _ in range(count):
        loop(0.15)
        time.sleep(0.005)
def chase(megabytes, millions):
    os.execv(os.environ["SHARED_FILE"] + "-chase", ["chase", str(megabytes), str(millions)])
def spread(millions):
    if os.fork() == 0:
        loop(millions / 2)
        os._exit(0)
    loop(millions / 2)
    os.wait()
def threads(millions, nap_s):
    both = [threading.Thread(target=loop, args=(millions / 2,)) for _ in range(2)]
    [one.start() for one in both], [one.join() for one in both], time.sleep(nap_s)
def locked(millions):
    with open(os.environ["SHARED_FILE"], "w") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)
        loop(millions)
def serving(millions):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("\\0" + os.environ["SHARED_FILE"][-80:])
        loop(millions)
def until(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass
exec(sys.argv[1] if "(" in sys.argv[1] else open("calls/" + sys.argv[1]).read())
"""
CHASE = """
#include <stdlib.h>
int main(int count, char **words) {
    long cells = atol(words[1]) << 17, place = 0, *next = malloc(cells * 8);
    for (long cell = 0; cell < cells; cell++) next[cell] = (cell * 1664525 + 1013904223) & (cells - 1);
    for (long step = atol(words[2]) * 1000000; step; step--) place = next[place];
    return place < 0;
}
"""
CHANGES = {
    "more-work": ("loop(4)", "loop(5.6)"),
    "added-sleeps": ("loop(3)", "naps(20)"),
    "slower-child": ("child(3)", "child(4.5)"),
    "sleep-after-threads": ("threads(3, 0)", "threads(3, 0.1)"),
    "cache-1MB": ("chase(1, 20)", "chase(1, 28)"),
    "cache-8MB": ("chase(8, 5)", "chase(8, 7)"),
    "onto-two-cores": ("loop(6)", "spread(6)"),
    "onto-one-core": ("spread(6)", "loop(6)"),
    "shared-lock": ("locked(3)", "locked(4.2)"),
    "shared-socket": ("serving(3)", "serving(4.2)"),
    "goes-by-the-clock": ("loop(2)", "loop(2); until(0.15)"),
}
_WAYS = ("sequential", "auto")


def _project(folder: Path) -> Path:
    config = '[target]\nentry = "work.py"\n' + "".join(
        f'[tests.{name}-{way}]\nargs = ["{name}"]\npairing = "{way}"\n' for name in CHANGES for way in _WAYS
    )
    (folder.parent / "chase.c").write_text(CHASE)
    timed("cc", "-O1", "chase.c", "-o", "shared-chase", cwd=folder.parent)
    old, new = ({f"calls/{name}": calls[side] for name, calls in CHANGES.items()} for side in (0, 1))
    work = WORK.replace('os.environ["SHARED_FILE"]', repr(str(folder.parent / "shared")))
    return make_repository(folder, {"work.py": work, "perf-compare.toml": config, **old}, new)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30)
    flags, further = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        report = main_command(_project(Path(name, "project")), Path(name), "--iterations", flags.rounds, *further)[1]
    reasons = {one["test"]: one["reason"] for one in report["pairing"]}
    cells = {result["test"]: result for result in report["results"] if result["metric"] == "wall_s"}
    for kind in (kind for kind in CHANGES if f"{kind}-auto" in cells):
        true, auto = (cells[f"{kind}-{way}"] for way in _WAYS)
        low, high = true["interval_pct"]
        read = f"{auto['estimate_pct']:+.1f}%, off by {auto['estimate_pct'] / true['estimate_pct'] - 1:+.0%}"
        told = read if auto["pairing"] == "lockstep" else reasons[auto["test"]]
        print(f"{kind:<20}true {true['estimate_pct']:+.1f}% [{low:+.1f}%, {high:+.1f}%]; {auto['pairing']}: {told}")


if __name__ == "__main__":
    main()
