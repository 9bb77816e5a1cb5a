"""What one run of driver.sh leaves behind, as stored runs."""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import replace

from pipeline.measure.output import plain
from pipeline.measure.work import Finished
from pipeline.model.runs import Run
from pipeline.readers.rocshmem_round import as_runs, key_of, notes, read_logs
from variants.errors import UsageError

_FAILED = re.compile(r"^TESTS FAILED[^:\n]*:(.*)", re.MULTILINE)
_SKIPPED = re.compile(r"^Skip: +(\S+_n\d+_w\d+_z\d+\S*)", re.MULTILINE)


def collect(patterns: Sequence[str], finished: Finished) -> list[Run]:
    """A run for each test. Only a failure that no test accounts for is the driver's own, which ends its rounds."""
    driver, outcome = finished.run, finished.outcome
    said = plain(finished.stdout.read_bytes().decode(errors="replace"), {})
    files = sorted(finished.scratch.glob("*.log"))
    failures = [] if outcome.ok else [name for names in _FAILED.findall(said)[-1:] for name in names.split()]
    if outcome.timed_out or not (outcome.ok or failures or (outcome.stdout_cut and outcome.status == 1)):
        return [driver]
    keys = sorted({key_of(file.name) for file in files})
    chosen = _chosen(patterns, keys) if keys else set()
    # An output past the limit has lost its summary, and then the logs must tell.
    logs = read_logs(
        [file for file in files if key_of(file.name) in chosen], failures if outcome.ok or failures else None
    )
    if not outcome.ok and not logs.failed and not (patterns and failures):
        return [driver]
    like = replace(driver, status="ok", values={}, blobs={}, reason="", stderr="", job=driver.case)
    runs = list(as_runs(logs, like, logs.split))
    remarks = [*logs.remarks, *(("Skipped by the driver, for want of GPUs", name) for name in _SKIPPED.findall(said))]
    warnings = tuple(notes(driver.variant, remarks))
    if not runs:
        reason = " ".join(["wrote no log with rows.", *warnings])
        return [replace(driver, status="failed", values={}, reason=reason, stderr="\n".join(said.splitlines()[-20:]))]
    return [replace(runs[0], notes=warnings), *runs[1:]]


def _chosen(patterns: Sequence[str], keys: Sequence[str]) -> set[str]:
    chosen = set() if patterns else set(keys)
    for pattern in patterns:
        matches = fnmatch.filter(keys, pattern) or [key for key in keys if pattern in key]
        if not matches:
            raise UsageError(
                f"--tests '{pattern}' matches no test that the driver ran. These exist: {', '.join(keys)}."
            )
        chosen.update(matches)
    return chosen
