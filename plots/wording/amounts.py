"""Values and changes as a reviewer would say them."""

import math

from pipeline.model.metrics import Metric
from pipeline.model.report import Result
from plots.wording import words

TIMES = "×"
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_BYTES = {"bytes": 1, "B": 1, "MB": 1 << 20}
_TIME_STEPS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
_BYTE_STEPS = ((1 << 30, "GB"), (1 << 20, "MB"), (1 << 10, "kB"), (1, "B"))


def is_time(metric: Metric) -> bool:
    return metric.unit in _SECONDS and metric.lower_is_better


def quantity(value: float | None, metric: Metric) -> str:
    """With three digits, in the unit that suits it: '41.2 ms'."""
    if value is None:
        return "-"
    for units, steps in ((_SECONDS, _TIME_STEPS), (_BYTES, _BYTE_STEPS)):
        if metric.unit in units and value:
            base = value * units[metric.unit]
            size, unit = next((step for step in steps if abs(base) >= 0.9995 * step[0]), steps[-1])
            return f"{_three_digits(base / size)} {unit}"
    return f"{_three_digits(value)} {metric.unit}".strip()


def _three_digits(value: float) -> str:
    if abs(value) >= 1e12 or 0 < abs(value) < 1e-4:
        return f"{value:.2e}"
    return f"{value:,.0f}" if abs(value) >= 99.95 or value == round(value) == 0 else f"{value:#.3g}"


def before_and_after(result: Result) -> str:
    mark = words.LENGTHENED * result.lengthened
    return f"{quantity(result.baseline, result.definition)} → {quantity(result.value, result.definition)}{mark}"


def factor(result: Result) -> str:
    """'6.6×' from a factor of two either way, and else nothing. Values around zero have no factor."""
    if result.shown_pct is None or result.difference or result.shown_pct <= -100:
        return ""
    times = round(math.exp(abs(math.log1p(result.shown_pct / 100))), 9)
    return "" if times < 2 else f"{times:.1f}{TIMES}" if times < 9.95 else f"{times:,.0f}{TIMES}"


def direction(result: Result) -> str:
    """Which way it went, in a word."""
    metric, is_more = result.definition, (result.shown_pct or (result.difference or (0,))[0]) > 0
    if is_time(metric):
        return "slower" if is_more else "faster"
    if metric.unit in _BYTES:
        return "more" if is_more else "less"
    return "higher" if is_more else "lower"


def change(result: Result) -> str:
    """'6.6× slower', '+12.3% slower', or 'from zero'. Without a word where the cell shows no change."""
    if result.shown_pct is None:
        return "from zero" if result.difference else ""
    if times := factor(result):
        return f"{times} {direction(result)}"
    is_decided = result.verdict in ("better", "worse")
    return words.percent(result.shown_pct) + f" {direction(result)}" * is_decided
