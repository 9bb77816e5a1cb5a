"""Takes back the verdicts of a side that exits while its child processes still work, and so only seems faster."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from pipeline.model.names import listing
from pipeline.model.report import Result
from pipeline.model.runs import Case, Recording, Run


def without_false_gains(recording: Recording, results: list[Result]) -> list[Result]:
    """Makes `better` and `same` inconclusive where the variant left work to processes that were not timed."""
    if not any(run.outlived_s for run in recording.runs):
        return results
    runs: dict[tuple[Case, str], list[Run]] = defaultdict(list)
    for run in recording.runs:
        if run.kind == "bare" and "wall_s" in run.values:
            runs[run.case, run.variant].append(run)
    baseline = recording.experiment.variants[0].name

    def checked(result: Result) -> Result:
        before, after = runs[result.case, baseline], runs[result.case, result.variant]
        if result.verdict not in ("better", "same") or result.definition.is_self_reported or not (before and after):
            return result
        if _killed(after) and (result.verdict == "better" or not _killed(before)):
            note = f"{result.variant} left work unfinished, which is not counted"
        elif result.metric == "wall_s" and _hides(result, before, after):
            note = f"{result.variant} ends before the processes that it started, and their time is not counted"
        else:
            return result
        return replace(result, verdict="inconclusive", runs_needed=None, note=note, obstacle="unfinished_work")

    return list(map(checked, results))


def warnings(recording: Recording) -> list[str]:
    names: dict[tuple[str, Case], set[str]] = defaultdict(set)
    for run in (run for run in recording.runs if run.unfinished):
        names[run.variant, run.case].update(run.unfinished)
    return [
        f"{side} left processes running after {case} ({listing(sorted(left))}). They were killed, and the rest of "
        "their work is not counted; have the program wait for them, or end them."
        for (side, case), left in names.items()
    ]


def _killed(runs: Sequence[Run]) -> bool:
    return any(run.unfinished for run in runs)


def _hides(result: Result, before: Sequence[Run], after: Sequence[Run]) -> bool:
    """Returns whether the verdict would no longer hold if each run were timed until its last child process ended."""
    old_s, new_s = (median(run.outlived_s for run in runs) for runs in (before, after))
    extra = (new_s - old_s) / median(run.values["wall_s"] for run in before)
    shown, threshold = (result.shown_pct or 0) / 100, result.threshold_pct / 100
    # `shown + extra` has no confidence interval, so to be safe a gain must keep at least half of its size.
    limit = min(-threshold, shown / 2) if result.verdict == "better" else threshold
    return extra > threshold / 2 and shown + extra > limit
