"""What a measured number means. The definitions are stored with each experiment: add fields only with a default."""

from dataclasses import dataclass, field
from typing import Literal

from pipeline.model import units

Quantity = Literal["time", "bytes", "rate", "count"]
"""What a metric measures. `count` also stands for a unit that is not known."""
PROFILED_TIME = "scalene_s"
"""The metric for the whole time of a run under a profiler that splits it into Python, native and system time."""


@dataclass(frozen=True)
class Metric:
    name: str
    short: str
    """The name under a heatmap's column, such as 'wall'."""
    label: str
    """The name beside an axis, with the unit, such as 'Wall time (s)'."""
    role: Literal["judged", "profiled", "curve", "undefined"] = "judged"
    """How the metric is used.

    - judged: gets a verdict, which can trip the gate.
    - profiled: is measured under a profiler. Its verdict only helps to explain a change.
    - curve: has a value for each of several sizes within one run. It gets no verdict.
    - undefined: stands in for a definition that is missing or contradictory. It gets no verdict.
    """
    lower_is_better: bool = True
    resolution: float = 0.0
    """The smallest step between two reported values, such as 0.01 for two decimals. 0 if there is no fixed step."""
    of_curve: tuple[str, Literal["first", "max", "area"]] | None = None
    """For a metric that sums up a curve in one number: the name of the curve's metric, and how it is summed up."""
    plotted: bool = False
    """Whether each test's picture has a panel for this metric."""
    part_of: str = ""
    """The name of the metric that this one is a part of, as CPU time is of wall time. Both have the same unit.

    An undecided change in the part does not count if it is tiny beside the whole.
    """
    is_self_reported: bool = field(default=False, metadata={"alias": "is_own"})
    """Whether the measured program reports this metric itself. Zero and negative values are then valid measurements."""
    follows: str = ""
    """The name of the metric from which the program computes this one, as it computes a bandwidth from a time.

    If this metric is undecided, the verdict on the other one is enough.
    """

    @property
    def title(self) -> str:
        return self.label.partition(" (")[0]

    @property
    def unit(self) -> str:
        return self.label.partition(" (")[2].removesuffix(")")

    @property
    def quantity(self) -> Quantity:
        unit = units.parse(self.unit)
        if unit is None:
            return "count"
        if unit.per == "second":
            return "rate"
        if unit.of == "second":
            return "time"
        return "bytes" if unit.of == "byte" else "count"

    @property
    def is_compared(self) -> bool:
        return self.role in ("judged", "profiled")


def own_metric(name: str, unit: str = "", *, lower_is_better: bool = True, title: str = "") -> Metric:
    """Defines a number that a program reports itself, for `Run.metrics`.

    The name consists of letters, digits and underscores.
    """
    label = f"{title or name} ({unit})" if unit else title or name
    return Metric(name, name, label, "judged", lower_is_better, plotted=True, is_self_reported=True)


OF_THE_PROCESS = ("wall_s", "cpu_s", "peak_rss_mb")
"""The metrics that are measured on a test's whole process."""
BUILT_IN = (
    Metric("wall_s", "wall", "Wall time (s)", plotted=True),
    Metric("cpu_s", "cpu", "CPU time (s)", part_of="wall_s"),
    Metric("peak_rss_mb", "mem", "Peak memory (MB)", resolution=0.125, plotted=True),
    Metric("kernel_us", "kernel", "Kernel duration (us)", plotted=True),
    Metric("kernel_s", "kernel", "Kernel time (s)", plotted=True),
    Metric("kernel_dispatches", "dispatches", "Dispatches", "profiled"),
    Metric("kernel_dispatch_us", "each", "Time per dispatch (us)", "profiled"),
    Metric(PROFILED_TIME, "total", "Profiled time (s)", "profiled"),
    Metric("python_s", "python", "Python time (s)", "profiled", resolution=0.02),
    Metric("native_s", "native", "Native time (s)", "profiled", resolution=0.02),
    Metric("system_s", "system", "System time (s)", "profiled", resolution=0.02),
    Metric("latency_us", "lat", "Latency (us)", resolution=0.01, of_curve=("msg_latency_us", "first")),
    # The unit is named as rocSHMEM's logs name it, although their GB/s are really GiB/s.
    Metric("peak_bw_gbs", "bw", "Peak bandwidth (GB/s)", "judged", False, 0.01, ("msg_bw_gbs", "max")),
    Metric("bw_auc", "auc", "Area under the bandwidth curve", "judged", False, 0.01, ("msg_bw_gbs", "area")),
    Metric("msg_latency_us", "lat", "Latency (us)", "curve", resolution=0.01, plotted=True),
    Metric("msg_bw_gbs", "bw", "Bandwidth (GB/s)", "curve", False, 0.01, plotted=True),
)
"""What an experiment measures unless it says otherwise, in the order in which reports show them."""
