"""The kernels that take the most time."""

from counters.recording import Dispatch


def top_kernels(dispatches: list[Dispatch]) -> list[tuple[str, float]]:
    durations = {}
    for kernel, counters in dispatches:
        durations[kernel] = durations.get(kernel, 0) + counters["DURATION_NS"]
    return sorted(durations.items(), key=lambda item: (-item[1], item[0]))[:10]
