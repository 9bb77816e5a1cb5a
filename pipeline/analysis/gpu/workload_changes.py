"""Finds what a variant changed in the workload that a `profile` test writes."""

from collections.abc import Iterator, Mapping, Sequence

from pipeline.model.kernel_names import short_names
from pipeline.model.names import listing, plural
from pipeline.model.report import Report
from pipeline.model.runs import Case
from pipeline.model.workloads import KERNEL_METRIC, KernelVerdict, Pairing, Workload, kernel_test


def pairings(report: Report, workloads: Mapping[tuple[Case, str], Workload]) -> Iterator[Pairing]:
    """Pairs each variant's workload with the baseline's of the same case. `workloads` is keyed by case and variant."""
    places = {key: place for place, key in enumerate(workloads)}
    for (case, variant), after in workloads.items():
        if variant in report.compared and (key := (case, report.baseline or "")) in workloads:
            old, new = workloads[key].counters, after.counters
            added, removed = tuple(sorted(new - old)), tuple(sorted(old - new))
            verdicts = tuple(_verdicts(report, case, variant))
            yield Pairing(case, variant, places[key], places[case, variant], added, removed, verdicts)


def _verdicts(report: Report, case: Case, variant: str) -> Iterator[KernelVerdict]:
    prefix = kernel_test(case.test, "")
    for result in report.results:
        if (result.metric, result.size, result.variant) == (
            KERNEL_METRIC,
            case.size,
            variant,
        ) and result.test.startswith(prefix):
            kernel = result.test.removeprefix(prefix)
            yield KernelVerdict(
                result.test,
                kernel,
                result.baseline,
                result.value,
                result.shown_pct,
                result.interval_pct,
                result.verdict,
            )


def warnings(workload_pairs: Sequence[Pairing], workloads: Sequence[Workload]) -> Iterator[str]:
    """Warns where a variant differs from the baseline in its counters, its way of timing or its numbers of dispatches.

    The sentences name the test and not the size, so several sizes of a test can give the same sentence.
    """
    for pairing in workload_pairs:
        before, after, test = workloads[pairing.before], workloads[pairing.after], pairing.case.test
        changes = [
            f"{len(names)} {word} ({listing(_by_family(names))})"
            for word, names in (("added", pairing.counters_added), ("removed", pairing.counters_removed))
            if names
        ]
        if changes:
            yield f"{pairing.variant} collects other counters than the baseline in {test}: {'; '.join(changes)}."
        if pairing.verdicts and before.timed_by != after.timed_by:
            yield (
                f"In {test}, a kernel's duration comes from {before.timed_by} on the baseline, and from "
                f"{after.timed_by} on {pairing.variant}. That alone can change {KERNEL_METRIC}."
            )
        old, new = _calls(before), _calls(after)
        common = (verdict.kernel for verdict in pairing.verdicts if verdict.kernel in old and verdict.kernel in new)
        if counts := [
            f"{name} {plural(new[name], 'time')}, not {old[name]}" for name in common if old[name] != new[name]
        ]:
            yield (
                f"In {test}, {pairing.variant} dispatches {listing(counts, '; ')}. {KERNEL_METRIC} is the mean of one "
                "dispatch, so its verdict does not tell whether the kernel's total time rose or fell."
            )


def _calls(workload: Workload) -> dict[str, int]:
    short = short_names(kernel.name for kernel in workload.kernels)
    return {short[kernel.name]: kernel.calls for kernel in workload.kernels}


def _by_family(names: Sequence[str]) -> list[str]:
    """Merges names such as `TCC_HIT[0]` and `TCC_HIT[1]`, so that one counter's 128 channels do not fill the list."""
    return list(dict.fromkeys(f"{name.partition('[')[0]}[…]" if "[" in name else name for name in names))
