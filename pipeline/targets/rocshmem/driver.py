"""Turns the logs of one run of rocSHMEM's driver.sh into runs for the store."""

import fnmatch
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from pipeline.measure.output import plain
from pipeline.measure.work import FinishedProcess
from pipeline.model.runs import Run
from pipeline.readers.rocshmem_round import as_runs, key_of, notes, operation_of, read_logs
from variants.system.errors import UsageError
from variants.system.text import decode_output

_FAILED = re.compile(r"^TESTS FAILED[^:\n]*:(.*)", re.MULTILINE)
_STARTED = re.compile(r"^(?:Test|Retry): +(\S+_n\d+_w\d+\S*)", re.MULTILINE)
_SKIPPED = re.compile(r"^Skip: +(.*\S)", re.MULTILINE)
_UNKNOWN = "its own driver.sh has another number for the test, or none"


def collect(patterns: Sequence[str], unknown: Collection[str], process: FinishedProcess, *, flag: str) -> list[Run]:
    """Return a run for each test that driver.sh ran. If it failed and no test explains that, return its own run.

    `unknown` has the operations that the side's driver.sh numbers differently. Their logs hold another test than their
    names say, so they are reported as missing. `patterns` select tests, and `flag` is the option that gave them.
    """
    driver, outcome = process.run, process.outcome
    output = plain(decode_output(process.stdout.read_bytes()), {})
    if outcome.timed_out:
        # The heatmap suites give single tests no time limit, so the last one is the one that hung.
        hung = [key_of(name) for name in _STARTED.findall(output)[-1:]]
        named = replace(driver, reason=f"{driver.reason} It was running {hung[0]}.") if hung else driver
        return [named, *(replace(driver, test=key, job=driver.case) for key in hung)]
    files = sorted(process.scratch.glob("*.log"))
    keys = {key_of(file.name) for file in files}
    failures = [] if outcome.ok else [name for names in _FAILED.findall(output)[-1:] for name in names.split()]
    accounted_for = outcome.ok or (bool(failures) and keys.issuperset(map(key_of, failures)))
    # Output that was cut for its size has lost the driver's list of failures, so the logs must show which tests failed.
    if not (accounted_for or (outcome.stdout_cut and outcome.status == 1)):
        return [driver]
    chosen = _chosen(patterns, sorted(keys), flag) if keys else set()
    absent = sorted(chosen.intersection(key_of(file.name) for file in files if operation_of(file.name) in unknown))
    chosen.difference_update(absent)
    logs = read_logs([file for file in files if key_of(file.name) in chosen], failures)
    if not (accounted_for or logs.failed):
        return [driver]
    template = replace(driver, status="ok", values={}, blobs={}, reason="", stderr="", job=driver.case)
    runs = [replace(run, reason=process.clean(run.reason)) for run in as_runs(logs, template, logs.split)]
    runs += [replace(template, test=key, status="missing", reason=_UNKNOWN) for key in absent]
    remarks = [*logs.remarks, *(("Skipped by the driver", name) for name in _SKIPPED.findall(output))]
    remarks += [(f"Left out, since {_UNKNOWN}", key) for key in absent]
    warnings = tuple(notes(driver.variant, remarks))
    if not runs:
        reason = " ".join(["wrote no log with rows.", *warnings])
        return [replace(driver, status="failed", values={}, reason=reason, stderr="\n".join(output.splitlines()[-20:]))]
    if driver.round == 0 and logs.failed and not logs.good:
        # Nothing worked in the warm-up, and every round would be the same.
        runs.append(replace(driver, status="failed", values={}, reason="passed no test.", stderr=runs[0].stderr))
    return [replace(runs[0], notes=warnings), *runs[1:]]


def _chosen(patterns: Sequence[str], keys: Sequence[str], flag: str) -> set[str]:
    """Return the tests that match the patterns, as globs or else as parts of a name. Without patterns, return all."""
    chosen = set() if patterns else set(keys)
    for pattern in patterns:
        matches = fnmatch.filter(keys, pattern) or [key for key in keys if pattern in key]
        if not matches:
            raise UsageError(f"{flag} '{pattern}' matches no test that the driver ran. These exist: {', '.join(keys)}.")
        chosen.update(matches)
    return chosen
