"""Looks up a kernel's metrics by name, and says why a metric is absent.

It works alike for both of rocprof-compute's forms: a workload folder and an analysis database.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property

from pipeline.analysis.gpu import workload_peaks as peaks
from pipeline.analysis.gpu.workload_clocks import CLOCKS
from pipeline.analysis.gpu.workload_formulas import formulas_for
from pipeline.analysis.gpu.workload_metrics import means
from pipeline.model.names import listing
from pipeline.model.workloads import GpuMetric, Kernel, Workload

Index = Mapping[str, Sequence[tuple[GpuMetric, int]]]
"""For each name, the metrics that have it, each with the position of its main value in `Kernel.values`."""
# rocprof-compute writes Gb/s and Gbps for gigabytes, too.
_TO_BILLIONS_A_SECOND = {"gb/s": 1, "gbps": 1, "gflop/s": 1, "giop/s": 1, "gop/s": 1, "bytes/s": 1e-9, "b/s": 1e-9}
_NO_TIME = "the kernel has no usable timestamps"
_PROFILE_AGAIN = "Profile again with a current rocprof-compute, without --block or --roof-only."


class UnknownError(Exception):
    """A number is not available. The message is a clause that says why, and `remedy` a sentence on how to get it."""

    def __init__(self, why: str, remedy: str = "") -> None:
        super().__init__(why)
        self.remedy = remedy

    def after(self, opening: str) -> "UnknownError":
        """Returns the same error with some words before its clause."""
        return UnknownError(f"{opening} {self}", self.remedy)


def index_of(metrics: Sequence[GpuMetric]) -> Index:
    index, slot = defaultdict(list), 0
    for metric in metrics:
        if main := next((name for name in ("Avg", "Value") if name in metric.statistics), None):
            index[metric.name].append((metric, slot + metric.statistics.index(main)))
        slot += len(metric.statistics)
    return dict(index)


class Readings:
    """The metrics of one kernel.

    `get` and `get_rate` return None for a metric that is absent. `value`, `rate` and `peak` raise UnknownError.
    """

    def __init__(self, workload: Workload, index: Index, kernel: Kernel) -> None:
        self.workload, self.kernel, self._index = workload, kernel, index
        self.machine = peaks.machine(workload.system)
        # The oldest databases have values for the whole workload only.
        self.values = kernel.values or (workload.values if len(workload.kernels) == 1 else ())

    def without_assumed_clocks(self) -> "Readings":
        readings = copy(self)
        readings.machine = peaks.recorded_facts(self.workload.system)
        return readings

    def get(self, name: str, table: str = "") -> float | None:
        """Returns a metric's value. For a name that several tables use, give a part of the table's title."""
        return max((value for _, value in self._found(name, table)), default=None)

    def get_rate(self, name: str) -> float | None:
        """Returns a rate in billions per second.

        If several tables have the metric, the greatest value is used. The reason is that before rocprof-compute 3.5,
        the Speed-of-Light table shows only half of the reads on gfx950.
        """
        rates = ((_TO_BILLIONS_A_SECOND.get(metric.unit.lower()), value) for metric, value in self._found(name))
        return max((factor * value for factor, value in rates if factor), default=None)

    def value(self, name: str, table: str = "") -> float:
        if (value := self.get(name, table)) is None:
            raise self.absence(name, table)
        return value

    def rate(self, name: str) -> float:
        if (rate := self.get_rate(name)) is None:
            raise self.absence(name)
        return rate

    def peak(self, formula: peaks.Formula) -> float:
        if (peak := peaks.evaluate(formula, self.machine)) is None:
            facts = [name for name in peaks.lacking(formula, self.machine) if name in peaks.FACTS]
            raise self._lack_of_facts(facts) if facts else UnknownError("no peak is known")
        return peak

    def names(self, prefix: str) -> list[str]:
        return [name for name in self._index if name.startswith(prefix)]

    def why_absent(self, name: str, table: str = "") -> str:
        """Returns a clause that says why the kernel has no usable value of this metric."""
        return str(self.absence(name, table))

    def absence(self, name: str, table: str = "") -> UnknownError:
        """Returns the error that says why the kernel has no usable value of this metric, and how to get one."""
        if matches := self._found(name, table):
            return UnknownError(f"{name} is in a unit that perf-compare does not know, '{matches[0][0].unit}'")
        if not self.workload.counters:
            why = f"the database has no value of {f'{table} {name}'.strip()} for this kernel"
            return UnknownError(why, "View the workload's folder instead.")
        architecture = self.workload.system.get("gpu_arch", "")
        formula = next((derived.value for _, derived in formulas_for(architecture) if derived.name == name), None)
        if formula is None:
            return UnknownError(f"{architecture} has no counters for this")
        names = peaks.lacking(formula, self._means)
        if counters := [needed for needed in names if needed != "ns" and needed not in peaks.FACTS]:
            return UnknownError(f"the recording lacks {listing(counters, most=4)}", _PROFILE_AGAIN)
        if "ns" in names:
            return UnknownError(_NO_TIME, "Profile again.")
        return self._lack_of_facts(names) if names else UnknownError("the kernel's cycles were counted as 0")

    def _lack_of_facts(self, names: Sequence[str]) -> UnknownError:
        fields = " and ".join(f"{name} (in MHz)" if name in CLOCKS else name for name in names)
        then = "" if self.workload.counters else ", and view the folder"
        remedy = f"Enter {fields} in the sysinfo.csv of the workload's folder{then}."
        return UnknownError(peaks.about_facts(names, self.workload.system), remedy)

    @cached_property
    def _means(self) -> Mapping[str, float]:
        return means(self.workload, self.values, [self.kernel])

    def _found(self, name: str, table: str = "") -> list[tuple[GpuMetric, float]]:
        """Returns each metric of this name that has a value for the kernel, with that value."""
        places = self._index.get(name, ()) if self.values else ()
        return [
            (metric, value)
            for metric, slot in places
            if table in metric.table and (value := self.values[slot]) is not None
        ]
