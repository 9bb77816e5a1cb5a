"""What it costs to profile compiled code, as a ratio to the bare run, and how long a long profile takes to read.

    python -m benchmarks.compiled_cost

The program is the demo's histogram, repeated until it takes 0.5 s, 2 s and 60 s. For the last, `hotspots --label`
profiles it and writes its report, and the program's own time is subtracted.
"""

import subprocess
import tempfile
import time
from itertools import product
from pathlib import Path
from statistics import median

from benchmarks.common import PROGRAM, timed
from pipeline.instruments import table
from pipeline.instruments.protocol import ProfiledRun, WatchedProgram
from variants.system.cache import Workdir

_SOURCE = Path(__file__).resolve().parent.parent / "pipeline/targets/demo_project/compiled_branch/histogram.c"
_REPEATING = """
#undef main
#include <stdlib.h>
#include <time.h>
int main(int count, char **words) {
    for (int left = atoi(words[1]); left > 0; left--) once();
    FILE *file = fopen(words[2], "w");
    return fprintf(file, "%f", (double)clock() / CLOCKS_PER_SEC) < 0;
}
"""
_PROFILERS = ("perf", "gperftools")
_ROUNDS = 7


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "main.c").write_text(f"#define main once\n{_SOURCE.read_text()}{_REPEATING}")
        subprocess.run(["cc", "-O2", "-g", "main.c", "-o", "program"], cwd=folder, check=True)

        def command(seconds: float, once_s: float) -> tuple[str, ...]:
            return (str(folder / "program"), str(max(round(seconds / once_s), 1)), str(folder / "seconds"))

        once_s = min(timed(*command(1, 1), cwd=folder) for _ in range(3))
        for profiler, seconds in product(_PROFILERS, (0.5, 2)):
            instrument = table.instrument(profiler)
            settings = instrument.prepare(WatchedProgram(folder, None), Workdir(folder / "starters"), ())
            run = ProfiledRun(command(seconds, once_s), folder, settings, folder / "result", bare_cpu_s=seconds)
            ratios = [timed(*instrument.argv(run), cwd=folder) / timed(*run.argv, cwd=folder) for _ in range(_ROUNDS)]
            print(f"{profiler}: a run of {seconds} s takes {median(ratios):.2f} times as long", flush=True)
        for profiler in _PROFILERS:
            began = time.monotonic()
            flags = ("--label", profiler, "--profiler", profiler, "--workdir", folder / "work")
            timed(*PROGRAM, "hotspots", *flags, "--", *command(60, once_s), cwd=folder)
            total_s, own_s = time.monotonic() - began, float((folder / "seconds").read_text())
            print(f"{profiler}: the report on {own_s:.0f} s of samples takes {total_s - own_s:.1f} s more", flush=True)


if __name__ == "__main__":
    main()
