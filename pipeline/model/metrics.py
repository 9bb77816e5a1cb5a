"""What can be measured, and what a number of each kind means."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    name: str
    short: str
    """Under a heatmap column."""
    label: str
    """Beside an axis, unit included."""
    role: Literal["judged", "profiled", "curve"] = "judged"
    """`judged` can trip the gate; `profiled` is only shown; `curve` has a value per size of one run, and no verdict."""
    lower_is_better: bool = True
    resolution: float = 0.0
    """The step in which the source reports it."""
    of_curve: tuple[str, Literal["first", "max", "area"]] | None = None
    """The curve that this metric sums up, and how."""


METRICS = {
    metric.name: metric
    for metric in (
        Metric("wall_s", "wall", "Wall time (s)"),
        Metric("cpu_s", "cpu", "CPU time (s)"),
        Metric("peak_rss_mb", "mem", "Peak memory (MB)", resolution=0.125),
        Metric("kernel_us", "kernel", "Kernel duration (us)"),
        Metric("scalene_s", "total", "Profiled time (s)", "profiled"),
        Metric("python_s", "python", "Python time (s)", "profiled", resolution=0.02),
        Metric("native_s", "native", "Native time (s)", "profiled", resolution=0.02),
        Metric("system_s", "system", "System time (s)", "profiled", resolution=0.02),
        Metric("latency_us", "lat", "Latency (us)", resolution=0.01, of_curve=("msg_latency_us", "first")),
        Metric("peak_bw_gbs", "bw", "Peak bandwidth (GB/s)", "judged", False, 0.01, ("msg_bw_gbs", "max")),
        Metric("bw_auc", "auc", "Area under the bandwidth curve", "judged", False, 0.01, ("msg_bw_gbs", "area")),
        Metric("msg_latency_us", "lat", "Latency (us)", "curve", resolution=0.01),
        Metric("msg_bw_gbs", "bw", "Bandwidth (GB/s)", "curve", False, 0.01),
    )
}
