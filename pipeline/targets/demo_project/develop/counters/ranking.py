"""The kernels that take the most time."""

from counters.recording import Dispatch


def top_kernels(dispatches: list[Dispatch]) -> list[tuple[str, float]]:
    durations = {}
    for kernel in {name for name, _ in dispatches}:
        durations[kernel] = sum(counters["DURATION_NS"] for name, counters in dispatches if name == kernel)
    return sorted(durations.items(), key=lambda item: (-item[1], item[0]))[:10]
