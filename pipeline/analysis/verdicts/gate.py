"""Decides whether a report trips the gate, that is, whether a condition of `--fail-on` holds."""

from collections.abc import Collection

from pipeline.model.gate import CONDITIONS, Condition
from pipeline.model.report import Report


def tripped(report: Report, fail_on: Collection[Condition]) -> list[Condition]:
    """Returns the conditions in `fail_on` that hold.

    A side that was not run because the change does not affect it has no results, and so trips no condition.
    """
    counted = [result for result in report.results if result.counts]
    compared = {
        result.variant
        for result in report.results
        if result.has_change and result.is_judged and not result.is_only_shown
    }
    is_lost = any(result.verdict == "missing" and result.baseline is not None for result in counted)
    holds: dict[Condition, bool] = {
        "worse": any(result.verdict == "worse" for result in counted),
        "undecided": any(result.verdict == "inconclusive" for result in counted),
        "output": any(check.status == "differs" for check in report.outputs),
        "missing": is_lost or not (report.baseline and compared.issuperset(report.compared)),
        "untested": any(coverage.is_untested for coverage in report.coverage),
        "kernels": bool(report.kernels and any(counts["worse"] for counts in report.kernels.counts.values())),
    }
    return [condition for condition in CONDITIONS if condition in fail_on and holds[condition]]
