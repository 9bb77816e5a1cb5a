"""Formats values and changes as a reviewer would say them, such as '41.2 ms' or '6.6× slower'."""

import math
from collections.abc import Sequence

from pipeline.model.metrics import Metric
from pipeline.model.report import Result
from plots.wording import words

_AGREEMENT = 0.01
_LARGEST_LOSS = 1000.0
"""Stands for an infinite loss, which JSON cannot hold."""
TIMES = "×"
_ABOUT_APPROXIMATE = (
    "≈ The first value with the measured change applied. The machine's speed varied, so the plain median differs."
)
_ABOUT_LOCKSTEP = (
    f"{words.LENGTHENED} Both versions shared one CPU, so these times are somewhat longer than a run alone."
)
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_BYTES = {"bytes": 1, "B": 1, "MB": 1 << 20}
_TIME_STEPS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
_BYTE_STEPS = ((1 << 30, "GB"), (1 << 20, "MB"), (1 << 10, "kB"), (1, "B"))


def is_time(metric: Metric) -> bool:
    return metric.unit in _SECONDS and metric.lower_is_better


def quantity(value: float | None, metric: Metric) -> str:
    """Returns the value with three digits, in the unit that suits it: '41.2 ms'."""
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


def value_after(result: Result) -> tuple[float | None, str]:
    """Returns the value to show for the variant, and the mark to put before it: '≈' or nothing.

    The value is normally its median. But the change is estimated from paired runs, and on a noisy machine the
    ratio of the two medians can contradict it. The value is then the baseline's median with the change applied,
    and is marked as approximate.
    """
    if result.difference or result.estimate_pct is None or not (result.baseline and result.value):
        return result.value, ""
    implied = result.baseline * (1 + result.estimate_pct / 100)
    return (result.value, "") if math.isclose(implied, result.value, rel_tol=_AGREEMENT) else (implied, "≈")


def before_and_after(result: Result) -> str:
    (value, about), mark = value_after(result), words.LENGTHENED if result.lengthened else ""
    return f"{quantity(result.baseline, result.definition)} → {about}{quantity(value, result.definition)}{mark}"


def about_approximate(results: Sequence[Result]) -> str:
    """Returns the sentence on the mark ≈, if `before_and_after` puts it on any of these results."""
    return _ABOUT_APPROXIMATE if any(value_after(result)[1] for result in results) else ""


def explained_marks(results: Sequence[Result]) -> list[str]:
    """Returns a sentence for each mark that `before_and_after` puts on any of these results."""
    about_lockstep = _ABOUT_LOCKSTEP if any(result.lengthened for result in results) else ""
    return list(filter(None, (about_approximate(results), about_lockstep)))


def factor(result: Result) -> str:
    """Returns a change of a factor of two or more, in either direction, as '6.6×'.

    The result is empty for a smaller change, and for values around zero, which have no factor.
    """
    if result.shown_pct is None or result.difference or result.shown_pct <= -100:
        return ""
    times = round(math.exp(abs(math.log1p(result.shown_pct / 100))), 9)
    if times < 2:
        return ""
    return f"{times:.1f}{TIMES}" if times < 9.95 else f"{times:,.0f}{TIMES}"


def loss(result: Result) -> float | None:
    """Returns a number that grows with how much worse the result is, for sorting a page's column.

    It is negative for an improvement, and None if there is no change to show.
    """
    if not result.has_change:
        return None
    is_worse = _is_more(result) == result.definition.lower_is_better
    return round(min(result.extent, _LARGEST_LOSS), 5) * (1 if is_worse else -1)


def _is_more(result: Result) -> bool:
    return (result.shown_pct or (result.difference[0] if result.difference else 0)) > 0


def direction(result: Result) -> str:
    """Returns the word for the direction of the change, such as 'slower' for a time or 'more' for bytes."""
    metric, is_more = result.definition, _is_more(result)
    if is_time(metric):
        return "slower" if is_more else "faster"
    if metric.unit in _BYTES:
        return "more" if is_more else "less"
    return "higher" if is_more else "lower"


def change(result: Result) -> str:
    """Returns the change in words, such as '6.6× slower', '12.3% faster', '+1.2%' or 'from zero'.

    A percentage has a word such as 'slower' if the verdict is `better` or `worse`, and otherwise a sign; never both.
    """
    if result.shown_pct is None:
        return "from zero" if result.difference else ""
    if times := factor(result):
        return f"{times} {direction(result)}"
    if result.verdict in ("better", "worse"):
        return f"{abs(words.rounded(result.shown_pct)):.1f}% {direction(result)}"
    return words.percent(result.shown_pct)
