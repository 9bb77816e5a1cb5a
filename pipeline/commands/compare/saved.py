"""Reads the sides of `compare` that come from the files of a benchmark harness."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pipeline.model.names import listing
from pipeline.model.runs import Case, Fact, Run, TestInfo
from pipeline.readers.benchmarks.formats import FORMATS, Format, saved_formats
from pipeline.readers.benchmarks.results import LIMIT_MB, Results, UnreadableError, as_runs
from pipeline.store import recordings
from variants.system.errors import UsageError
from variants.system.secrets.masking import Masker
from variants.system.text import read_text, storable


class Saved(NamedTuple):
    runs: list[Run]
    tests: list[TestInfo]
    warnings: list[str]
    facts: set[Fact]
    """What the files say about the machine and the build."""


def read_saved(side: str, files: Mapping[Path, str], rounds_before: int) -> Saved:
    """Reads one side's files. Each file is one round, however many repetitions it holds.

    `files` has the format that each file seems to have. The rounds are numbered on from `rounds_before`.
    """
    found, mask = Saved([], [], [], set()), Masker()
    tests: dict[str, Format] = {}
    # The side gets a session of its own, and so is compared unpaired: nothing shows that the sides took turns.
    session = f"saved-{recordings.new_id()}-{side}"

    def masked(case: Case) -> Case:
        return case._replace(test=mask(case.test))

    for number, (path, apparent_format) in enumerate(files.items(), rounds_before + 1):
        file_name, runs_before = storable(path.name), len(found.runs)
        for name, results in _read(path):
            if unknown := results.undefined:
                results.drop(unknown)
                found.warnings.append(
                    f"Not judged, since nothing says whether more or less is better: {listing(unknown)}."
                )
            template = Run("", None, side, number, session, host=mask(storable(results.host)))
            runs = list(as_runs(results, template, masked))
            runs += [replace(template, test=name, status="failed", reason=f"{results.error}.")] * bool(results.error)
            found.runs.extend(_with_metrics_and_file(runs, results, file_name))
            found.warnings.extend(f"In {file_name}, {warning}" for warning in results.warnings)
            found.facts.update(results.facts)
            tests |= dict.fromkeys((run.test for run in runs), FORMATS[name])
        if len(found.runs) == runs_before:
            raise UsageError(
                f"{path} looks like {apparent_format}, but holds no benchmark that can be read. Run the harness "
                "again, or leave it out."
            )
    found.tests.extend(
        TestInfo(test, (None,), harness.size_label, harness.sizes_are_bytes) for test, harness in tests.items()
    )
    if len(files) == 1:
        found.warnings.append(
            "A file counts as one measurement, since repetitions in one process share its noise. "
            "Run the benchmarks at least five "
            "times for each version, and name all the files."
        )
    return found


def _read(path: Path) -> Iterator[tuple[str, Results]]:
    text = read_text(path, "a harness's results", LIMIT_MB)
    for name in saved_formats(text):
        try:
            # The file may also hold what the harness printed, such as pytest's summary of failures.
            yield name, FORMATS[name].read(text, text)
        except UnreadableError as error:
            raise UsageError(f"{path} looks like {name}, but {error}. Save it again, or leave it out.") from None


def _with_metrics_and_file(runs: Sequence[Run], results: Results, file_name: str) -> Iterator[Run]:
    """Puts the definitions of the metrics on the first run, and the file's name into the reason of each failure."""
    for place, run in enumerate(runs):
        defined = run if place else replace(run, metrics=tuple(results.metrics.values()))
        yield replace(defined, reason=f"{run.reason} That is in {file_name}.") if run.status == "failed" else defined
