"""Detects that every test failed alike on all sides.

That points to the machine or the test definitions, not the branch.
"""

from collections import Counter, defaultdict

from pipeline.model.failures import error_summary, signature
from pipeline.model.runs import Case, Recording


def set_up_fault(recording: Recording) -> str:
    """Returns a warning with the likely cause if every test failed alike on all sides. Otherwise an empty string."""
    runs = [run for run in recording.runs if run.kind == "bare" and run.status != "missing"]
    sides = {variant.name for variant in recording.experiment.variants}
    if len(sides) < 2 or not recording.experiment.finished or not runs or any(run.status == "ok" for run in runs):
        return ""
    said: dict[Case, dict[str, str]] = defaultdict(dict)
    for run in runs:
        said[run.case][run.variant] = signature(run)
    differ = any(len(set(by_side.values())) > 1 for by_side in said.values())
    if differ or all(set(by_side) != sides for by_side in said.values()):
        return ""
    ((words, reason), _), *_ = Counter((error_summary(run.stderr), run.reason) for run in runs).most_common()
    cause = f'The likely cause: "{words}"' if words else f"A test printed nothing, and {reason}"
    return (
        "Every test failed in the same way on the baseline too, so the set-up is at fault, and not the branch. "
        f"Check this machine, and the tests' commands. {cause}"
    )
