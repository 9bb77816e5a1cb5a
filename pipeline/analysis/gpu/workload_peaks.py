"""Computes a GPU's theoretical peaks from the system information of a recording."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from pipeline.analysis.gpu.workload_clocks import usual_clocks

Numbers = Mapping[str, float]
Formula = Callable[[Numbers], float]
"""A function of named numbers: each counter's mean per dispatch, the mean duration `ns`, and `machine`'s facts."""

LANES = 64
_MI300 = {"F8": 4096, "F16": 2048, "BF16": 2048, "F32": 256, "F64": 256, "Int8": 4096}
MATRIX_OPERATIONS: Mapping[str, Mapping[str, int]] = {
    # MI100 has matrix units, but no counters for them.
    "gfx908": {},
    "gfx90a": {"F16": 1024, "BF16": 1024, "F32": 256, "F64": 256, "Int8": 1024},
    "gfx940": _MI300,
    "gfx941": _MI300,
    "gfx942": _MI300,
    "gfx950": {"F6F4": 16384, "F8": 8192, "F16": 4096, "BF16": 4096, "F32": 256, "F64": 128, "Int8": 8192},
}
"""The matrix operations that one compute unit can do in a cycle, by architecture and data type.

rocprof-compute 3.3 has 16,834 for F6F4, which swaps two digits.
"""
ARCHITECTURES = tuple(MATRIX_OPERATIONS)
ONE_DIE = ("gfx908", "gfx90a")
FACTS = (
    *("max_sclk", "max_mclk", "cu_per_gpu", "max_waves_per_cu", "num_xcd"),
    *("total_l2_chan", "lds_banks_per_cu", "num_hbm_channels", "hbm_bw"),
)
"""The fields of the system information that formulas use."""
_OTHER_NAMES = {"num_hbm_channels": "num_memory_channels"}


def machine(system: Mapping[str, str]) -> dict[str, float]:
    """Returns the facts about the GPU as numbers: those that were recorded, and the clocks that are assumed."""
    return recorded_facts(system) | assumed_clocks(system)


def assumed_clocks(system: Mapping[str, str]) -> dict[str, float]:
    """Returns the model's usual clocks for those that the formulas need and the recording lacks."""
    recorded = recorded_facts(system)
    if not recorded:
        return {}
    settled = {*recorded, "max_mclk"} if "hbm_bw" in recorded else set(recorded)
    return {name: mhz for name, mhz in usual_clocks(system).items() if name not in settled}


def recorded_facts(system: Mapping[str, str]) -> dict[str, float]:
    """Returns the recorded facts about the GPU as numbers, or nothing for an unknown architecture.

    A fact that the profiler could not read, and wrote as 0, is left out.
    """
    architecture = system.get("gpu_arch", "")
    if architecture not in ARCHITECTURES:
        return {}
    numbers: dict[str, float] = {f"matrix_{kind}": count for kind, count in MATRIX_OPERATIONS[architecture].items()}
    numbers["is_one_die"] = architecture in ONE_DIE
    numbers["l1_line_bytes"] = 64 if architecture in ONE_DIE else 128
    # rocprof-compute 3.3 takes 64 bytes on gfx90a too, but its own roofline benchmark exceeds that peak.
    numbers["l2_line_bytes"] = 64 if architecture == "gfx908" else 128
    other_names = _OTHER_NAMES
    if architecture in ONE_DIE:
        numbers["num_xcd"] = 1
        other_names = {**other_names, "total_l2_chan": "l2_banks"}
    for name in FACTS:
        with suppress(ValueError):
            if 0 < (value := float(system.get(name) or system.get(other_names.get(name, name), ""))) < math.inf:
                numbers[name] = value
    return numbers


def evaluate(formula: Formula | None, numbers: Numbers) -> float | None:
    """Returns the formula's value, or None if a number is missing or the result is not finite."""
    try:
        value = formula(numbers) if formula else math.nan
    except (KeyError, ZeroDivisionError):
        return None
    return value if math.isfinite(value) else None


def lacking(formula: Formula, numbers: Numbers) -> list[str]:
    """Returns the names that the formula needs and that `numbers` lacks."""
    names: dict[str, None] = {}

    class Watched(dict[str, float]):
        def __missing__(self, name: str) -> float:
            names[name] = None
            return math.nan

    evaluate(formula, Watched(numbers))
    return list(names)


def about_facts(names: Iterable[str], system: Mapping[str, str]) -> str:
    """Returns a clause that says what is wrong with these facts, such as 'the system information has no max_sclk'."""
    faults = (f"gives {name} as {system[name]}" if system.get(name) else f"has no {name}" for name in names)
    return f"the system information {' and '.join(faults)}"


def _per_unit_and_cycle(c: Numbers, amount: float) -> float:
    """Converts an amount per compute unit and cycle to billions a second for the whole GPU."""
    return amount * c["max_sclk"] / 1000 * c["cu_per_gpu"]


def vector(c: Numbers) -> float:
    return _per_unit_and_cycle(c, 2 * LANES)


def matrix(kind: str) -> Formula:
    return lambda c: _per_unit_and_cycle(c, c[f"matrix_{kind}"])


def lds(c: Numbers) -> float:
    return _per_unit_and_cycle(c, 128)


def l1(c: Numbers) -> float:
    return _per_unit_and_cycle(c, c["l1_line_bytes"])


def l2(c: Numbers) -> float:
    return c["l2_line_bytes"] * c["max_sclk"] / 1000 * c["total_l2_chan"]


def hbm(c: Numbers) -> float:
    # Older recordings state the bandwidth. It is preferred to the formula, since their number of channels is too low on
    # MI300A.
    return c.get("hbm_bw") or c["max_mclk"] / 1000 * 32 * c["num_hbm_channels"]


def wavefronts(c: Numbers) -> float:
    return c["max_waves_per_cu"] * c["cu_per_gpu"]
