"""Tell a broken set-up from a broken branch."""

import re
from collections import Counter, defaultdict

from pipeline.model.failures import last_words
from pipeline.model.runs import Case, Recording


def set_up_fault(recording: Recording) -> str:
    """A sentence with the likely cause, if every test failed on all sides alike."""
    runs = [run for run in recording.runs if run.kind == "bare" and run.status != "missing"]
    sides = {variant.name for variant in recording.experiment.variants}
    if len(sides) < 2 or not recording.experiment.finished or not runs or any(run.status == "ok" for run in runs):
        return ""
    said: dict[Case, dict[str, str]] = defaultdict(dict)
    for run in runs:
        # Process ids, addresses and times differ between any two runs.
        said[run.case][run.variant] = re.sub(r"\w*\d\w*", "", f"{run.status} {last_words(run.stderr)}")
    if any(len(set(words.values())) > 1 for words in said.values()) or not any(
        map(sides.__eq__, map(set, said.values()))
    ):
        return ""
    ((words, reason), _), *_ = Counter((last_words(run.stderr), run.reason) for run in runs).most_common()
    cause = f'The likely cause: "{words}" The test {reason}' if words else f"A test printed nothing, and {reason}"
    return f"Every test failed on all sides alike, so the set-up is at fault, not the branch. {cause}"
