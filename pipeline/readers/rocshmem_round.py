"""Reads the logs of one run of rocSHMEM's driver, as runs that are named by rocSHMEM's test keys."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.model.runs import Case, Run
from pipeline.readers.rocshmem_log import Log, read_log
from variants.system.process import end_of
from variants.system.text import storable

_NAME = re.compile(r"(.+?)_n(\d+)_w(\d+)_z(\d+)")
# Tests of wave tiles have _wf4 in place of _z64. rocSHMEM has no key for them, so they go by their log's name.
_OPERATION = re.compile(r"(.+?)_n\d+_w\d+_[a-z]+\d+")
_SUFFIXES = re.compile(r"(\.retry)?(\.[A-Za-z]{1,4})?$")
# Copying a folder gives its files new times in any order, so a retry may seem this much older than its first attempt.
_COPYING_TIME_S = 30


@dataclass(frozen=True)
class Logs:
    """What the logs in one folder hold."""

    good: dict[str, Log]
    """The logs of the tests that passed, by test key."""
    failed: dict[str, tuple[str, str]]
    """For each test that failed, by its key: the reason, and the end of its log."""
    remarks: list[tuple[str, str]]
    """Warnings for the user, each with the name of the file that it is about."""

    @property
    def split(self) -> set[str]:
        """The keys whose log holds several tables."""
        return {key for key, log in self.good.items() if len(log.tables) > 1}


def key_of(log_name: str) -> str:
    """The test key of a log: put_n2_w1_z64_1024B.log gives put_pe2w1z64. Any other name is its own key."""
    log_name = storable(log_name)
    parts = _NAME.match(log_name)
    return sys.intern("{}_pe{}w{}z{}".format(*parts.groups()) if parts else _stem(log_name))


def operation_of(log_name: str) -> str:
    """The operation that a log's name begins with, such as put. It is empty for a name of another form."""
    parts = _OPERATION.match(log_name)
    return parts[1] if parts else ""


def read_logs(files: Iterable[Path], failures: Collection[str] = ()) -> Logs:
    """Reads the logs of one folder. Where a test was retried, only the retry counts.

    `failures` names the logs, without their suffix, that the driver counted as failed, whatever they hold.
    """
    found = Logs({}, {}, [])
    attempts: dict[str, Path] = {}
    for file in sorted(files, key=lambda file: _is_retry(file)):
        first = attempts.setdefault(_stem(file.name), file)
        # The driver never clears a folder, so a retry that is older than the first attempt is of an earlier run.
        if first is not file and file.stat().st_mtime < first.stat().st_mtime - _COPYING_TIME_S:
            found.remarks.append(("Passed over as the retry of an earlier run in the same folder", file.name))
        else:
            attempts[_stem(file.name)] = file
    chosen: dict[str, str] = {}
    for stem, file in sorted(attempts.items()):
        key, log = key_of(file.name), read_log(file)
        # The tester goes on after some errors, and the driver then counts it as passed.
        if log.crash or stem in failures:
            found.failed[key] = (f"failed ({file.name}{f': {log.crash}' if log.crash else ''}).", end_of(file))
            continue
        if _is_retry(file):
            found.remarks.append(("Retried after a failure, and only the retry counts", file.name))
        if log.damaged_rows:
            found.remarks.append(("Rows that are cut off or damaged were left out of", file.name))
        if not log.tables:
            found.remarks.append(("No rows, and so no result, in", file.name))
            continue
        if key in chosen:
            longer = log.rows > found.good[key].rows
            passed_over = chosen[key] if longer else file.name
            found.remarks.append(("Passed over for a log of the same test with at least as many rows", passed_over))
            if not longer:
                continue
        found.good[key], chosen[key] = log, file.name
    return found


def typed_keys(folders: Iterable[Logs]) -> set[str]:
    """The test keys whose runs need the data type in their names to be told apart.

    A key needs it if one of its logs has several tables, or if its logs in different folders name different types.
    """
    types: dict[str, set[str]] = defaultdict(set)
    split: set[str] = set()
    for logs in folders:
        split |= logs.split
        for key, log in logs.good.items():
            types[key].update(data_type for data_type, _ in log.tables if data_type)
    return split | {key for key, found in types.items() if len(found) > 1}


def as_runs(logs: Logs, template: Run, split: Collection[str]) -> Iterator[Run]:
    """A run for each table, copied from `template`. For keys in `split`, the name holds the table's data type."""
    for key, (reason, end) in logs.failed.items():
        yield replace(template, test=key, status="failed", reason=reason, stderr=end)
    for key, log in logs.good.items():
        seen, counts = Counter[str](), Counter(data_type for data_type, _ in log.tables)
        for data_type, curve in () if key in logs.failed else log.tables:
            seen[data_type] += 1
            block = f"_block{seen[data_type]}" * (seen[data_type] > 1)
            typed = "_".join([key, *data_type.split()]) + block
            yield replace(
                template,
                test=typed if key in split else key + block,
                curve=curve,
                full_case=Case(typed) if data_type else None,
                namesakes=dict.fromkeys(curve.values, counts[data_type])
                if counts[data_type] > 1
                else template.namesakes,
            )


def notes(variant: str, remarks: Sequence[tuple[str, str]]) -> list[str]:
    """One sentence for each kind of remark, naming every file."""
    names: dict[str, set[str]] = defaultdict(set)
    for remark, name in remarks:
        names[remark].add(name)
    return [f"Logs of {variant}. {remark}: {', '.join(sorted(files))}." for remark, files in names.items()]


def _stem(log_name: str) -> str:
    """A log's name without '.retry' and without its extension, which need not be .log if the user named the file."""
    return _SUFFIXES.sub("", log_name, count=1)


def _is_retry(file: Path) -> bool:
    return ".retry" in file.suffixes
