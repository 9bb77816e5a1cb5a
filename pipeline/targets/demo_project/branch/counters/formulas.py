"""Derived metrics, written as formulas over counters."""

from counters.recording import Dispatch

FORMULAS = {
    "L2 hit rate": "100 * L2_HITS / (L2_HITS + L2_MISSES)",
    "Cycles per wave": "CYCLES / WAVES",
    "Instructions per cycle": "VALU_INSTS / CYCLES",
    "L2 bandwidth": "64 * (L2_HITS + L2_MISSES) / DURATION_NS",
    "Waves per microsecond": "1000 * WAVES / DURATION_NS",
}


def averages(dispatches: list[Dispatch]) -> list[tuple[str, float]]:
    rows = []
    for name, formula in FORMULAS.items():
        total = 0.0
        for _, counters in dispatches:
            total += eval(compile(formula, name, "eval"), {}, counters)
        rows.append((name, total / len(dispatches)))
    return rows
