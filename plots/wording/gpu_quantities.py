"""Times and counts as text, for workloads and traces."""

_UNITS = (("s", 10**9), ("ms", 10**6), ("us", 10**3))


def time_text(ns: float) -> str:
    """Returns a time in the unit that suits it, as '52.32 us'."""
    unit, factor = next(((unit, factor) for unit, factor in _UNITS if ns >= factor), ("ns", 1))
    return f"{ns / factor:,.0f} {unit}" if ns >= 1000 * factor else f"{ns / factor:.4g} {unit}"


def counted(count: int, noun: str, several: str = "") -> str:
    """Returns a count with its noun, and with its thousands set apart: '1,176 copies'."""
    return f"{count:,} {noun if count == 1 else several or f'{noun}s'}"
