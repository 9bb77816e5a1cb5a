"""Made-up logs in rocSHMEM's current layout, for the benchmark and the tests."""

import math
import random
from collections.abc import Callable, Iterable
from pathlib import Path

SIZES = tuple(2**power for power in range(3, 31))
HEADER = "# Volume (B)   Msg Size (B)   # of timed Msgs        Latency (us)    Bandwidth (GB/s)    Msg Rate (Msg/s)"
_OPERATIONS = ("get", "put", "waveget", "waveput", "wgget", "wgput", "amo_fadd", "alltoall")


def table(points: Iterable[tuple[int, float]], data_type: str = "") -> str:
    """A header, and a row for each size and its latency."""
    rows = [f"{s:<15}{s:<15}{10:<15}{us:20.2f}{s / us * 1e6 / 2**30:20.2f}{1e6 / us:20.2f}\n" for s, us in points]
    return HEADER + (f"   Type: {data_type}" if data_type else "") + "\n" + "".join(rows)


def write_build(
    folder: Path, tests: int, iterations: int = 10, factor: Callable[[int, int], float] = lambda test, size: 1.0
) -> str:
    """Write one build's iterations, and give the glob for them. `factor` plants changes in the latency.

    Values have 2% noise, and one run in twenty is slow throughout. Every eighth test has a higher peak bandwidth.
    """
    generator = random.Random(folder.name)
    for iteration in range(1, iterations + 1):
        logs = folder / f"logs-heatmap-{iteration}"
        logs.mkdir(parents=True)
        for test in range(tests):
            name, workgroups = _OPERATIONS[test % len(_OPERATIONS)], test // len(_OPERATIONS) + 1
            disturbed = generator.uniform(1.1, 1.7) if generator.random() < 0.05 else 1
            ideal = [(size, 0.85 + size / (12_900 * workgroups)) for size in SIZES]
            points = [(s, us * disturbed * factor(test, s) * math.exp(generator.gauss(0, 0.02))) for s, us in ideal]
            banner = f"### Creating Test:\t{name}\tB=ipc PE=2 W={workgroups} Z=64 ###\n"
            (logs / f"{name}_n2_w{workgroups}_z64_v{SIZES[-1]}B.log").write_text(banner + table(points))
    return str(folder / "logs-heatmap-*")
