"""Made-up counters, the same on every run."""

import random

COUNTERS = ("WAVES", "CYCLES", "L2_HITS", "L2_MISSES", "VALU_INSTS", "DURATION_NS")
Dispatch = tuple[str, dict[str, int]]


def synthetic(count: int) -> list[Dispatch]:
    numbers = random.Random(0)
    return [
        (f"kernel_{number % 700}", {name: numbers.randrange(1, 100_000) for name in COUNTERS})
        for number in range(count)
    ]


def totals(dispatches: list[Dispatch]) -> list[tuple[str, float]]:
    return [(name, sum(counters[name] for _, counters in dispatches)) for name in COUNTERS]
