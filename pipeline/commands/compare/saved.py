"""The sides of `compare` that come from files which a benchmark harness has written."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pipeline.model.names import listing
from pipeline.model.runs import Run, TestInfo
from pipeline.readers.benchmarks.formats import FORMATS, Format
from pipeline.readers.benchmarks.results import LIMIT_MB, Results, UnreadableError, as_runs
from pipeline.store import recordings
from variants.system.errors import UsageError
from variants.system.secrets.masking import Masker
from variants.system.text import read_text, storable


class Saved(NamedTuple):
    runs: list[Run]
    tests: list[TestInfo]
    warnings: list[str]


def read_saved(side: str, files: Mapping[Path, str], rounds_before: int) -> Saved:
    """`files` gives each one's format. A file is one process, and so one round, whatever it repeats."""
    found, mask = Saved([], [], []), Masker()
    tests: dict[str, Format] = {}
    # Nothing shows that these runs took turns with any others.
    sitting = f"saved-{recordings.new_id()}-{side}"
    for number, (path, name) in enumerate(files.items(), rounds_before + 1):
        results, where = _read(path, name), storable(path.name)
        if unknown := results.undefined:
            results.drop(unknown)
            found.warnings.append(f"Not judged, since nothing says whether more or less is better: {listing(unknown)}.")
        like = Run("", None, side, number, sitting)
        runs = list(as_runs(results, like, lambda case: case._replace(test=mask(case.test))))
        runs += [replace(like, test=name, status="failed", reason=f"{results.error}.")] * bool(results.error)
        if not runs:
            raise UsageError(
                f"{path} looks like {name}, but holds no benchmark. Run the harness again, or leave it out."
            )
        runs[0] = replace(runs[0], metrics=tuple(results.metrics.values()))
        found.runs.extend(
            replace(run, reason=f"{run.reason} That is in {where}.") if run.status == "failed" else run for run in runs
        )
        found.warnings.extend(f"In {where}, {remark}" for remark in results.remarks)
        tests |= dict.fromkeys((run.test for run in runs), FORMATS[name])
    found.tests.extend(TestInfo(test, (None,), one.size_label, one.sizes_are_bytes) for test, one in tests.items())
    if len(files) == 1:
        found.warnings.append(
            "A file is one round: the repetitions inside one process share its luck. Run the harness at least five "
            "times for each side, and name all the files."
        )
    return found


def _read(path: Path, name: str) -> Results:
    try:
        return FORMATS[name].read(read_text(path, "a harness's results", LIMIT_MB), "")
    except UnreadableError as error:
        raise UsageError(f"{path} looks like {name}, but {error}. Save it again, or leave it out.") from None
