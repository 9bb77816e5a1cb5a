"""Turns the arguments of --baseline and --variants into the files and folders of each side."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.commands.compare.contents import content_of, harness_of
from pipeline.readers.rocshmem_round import operation_of
from variants.spec import check_unique
from variants.system.errors import UsageError

MOST_LOGS = 500_000
_LONGEST_NAME = 100


@dataclass(frozen=True)
class Sources:
    """The files and folders that one side is read from."""

    name: str
    typed: str
    """The paths as the user typed them, shortened for messages."""
    logs: dict[Path, list[Path]]
    """rocSHMEM's logs by folder. Each folder is one round, and they are in the order of the rounds."""
    stored: list[tuple[Path, str]]
    """perf-compare's output folders and samples.csv files, each with the VARIANT of PATH#VARIANT, if given."""
    stray_logs: list[str]
    """The names of .log files that lie among rocSHMEM's test logs but belong to no test, such as build.log."""
    unread_files: list[str]
    """The names of files that were matched, and hold neither a log nor samples."""
    saved: dict[Path, str]
    """The files that a benchmark harness has written, with their formats, in the order of the rounds."""


def find_sides(label: str, baseline: Sequence[str], variants: Sequence[str]) -> list[Sources]:
    named = [(label, list(baseline)), *_grouped(variants)]
    for name, _ in named:
        if not (name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
            raise UsageError(
                f"{name!r} cannot be the name of a version. Use 1 to {_LONGEST_NAME} printable characters."
            )
    check_unique([name for name, _ in named])
    sides = [
        _sources(name, words, f"--variants {name}" if n else "--baseline") for n, (name, words) in enumerate(named)
    ]
    count = sum(len(files) for side in sides for files in (*side.logs.values(), side.saved))
    if count > MOST_LOGS:
        raise UsageError(f"These folders hold {count} logs, and the limit is {MOST_LOGS}. Name fewer of them.")
    return sides


def _grouped(words: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Each variant's name with its paths, also where the shell has split them into several words.

    A shell turns a:logs-{1,2} into a:logs-1 a:logs-2, and a: logs-* into a: logs-1 logs-2.
    """
    groups: list[tuple[str, list[str]]] = []
    for word in words:
        name, colon, pattern = word.partition(":")
        if groups and (os.path.exists(word) or not (colon or groups[-1][1])):
            groups[-1][1].append(word)
        elif not colon:
            raise UsageError(f"--variants '{word}' has no name. Write NAME:GLOB, as in new:'build/logs-heatmap-*'.")
        elif groups and groups[-1][0] == name and not any(map(glob.has_magic, [pattern, *groups[-1][1]])):
            groups[-1][1].append(pattern)
        else:
            groups.append((name, [pattern] if pattern else []))
    return groups


def _sources(name: str, words: Sequence[str], option: str) -> Sources:
    if not words or not all(words):
        raise UsageError(f"{option} names no folder. Give a path or a glob, such as 'build/logs-heatmap-*'.")
    logs: dict[Path, dict[Path, None]] = defaultdict(dict)
    stored: dict[tuple[Path, str], None] = {}
    unread_files: set[str] = set()
    saved: dict[Path, str] = {}
    for word in words:
        paths, variant = _matches(word), ""
        if not paths and "#" in word:
            pattern, _, variant = word.rpartition("#")
            paths = _matches(pattern)
        if not paths:
            raise UsageError(f"{option}: nothing matches '{word}'. Check the path, which starts from {Path.cwd()}.")
        for path in paths:
            harness = "" if variant else harness_of(path)
            content = "other" if harness else content_of(path)
            if harness:
                saved[path] = harness
            elif content == "stored":
                stored[path, variant] = None
            elif variant:
                raise UsageError(f"{option}: {path} is no output folder or samples.csv. Leave out '#{variant}'.")
            elif content == "folder":
                files, inside, unread = _files_in(path)
                unread_files.update(unread)
                saved |= inside
                if files or not inside:
                    logs[path].update(dict.fromkeys(files))
            elif content == "log":
                logs[path.parent][path] = None
            else:
                unread_files.add(path.name)
    if not (stored or saved or any(logs.values())):
        below = next((log.parent for folder in logs for log in folder.glob("*/*.log")), None)
        fix = f"Did you mean '{below.parent / re.sub(r'[0-9]+$', '*', below.name)}'?" if below else ""
        fix = fix or (
            "Name logs of rocSHMEM's tests as plain text, folders of *.log files, an output folder of perf-compare, "
            "its samples.csv, or a harness's results: the JSON of pytest-benchmark or Google Benchmark, or the output "
            "of go test, nccl-tests, rocblas-bench or hipblaslt-bench."
        )
        raise UsageError(f"{option}: there are no logs in '{' '.join(words)}'. {fix}")
    typed = words[0] + (f" and {len(words) - 1} more" if len(words) > 1 else "")
    not_of_a_test = {file.name for files in logs.values() for file in files if not operation_of(file.name)}
    stray_logs = (
        not_of_a_test if any(file.name not in not_of_a_test for files in logs.values() for file in files) else set()
    )
    kept = {
        folder: [file for file in logs[folder] if file.name not in stray_logs] for folder in sorted(logs, key=_natural)
    }
    # A folder that holds only logs of no test, such as build.log, is not a round.
    rounds = {folder: files for folder, files in kept.items() if files or not logs[folder]}
    return Sources(name, typed, rounds, list(stored), sorted(stray_logs), sorted(unread_files), saved)


def _matches(pattern: str) -> list[Path]:
    """The paths that match. Links are resolved, so that one such as logs-latest does not count as another round."""
    pattern = os.path.expanduser(pattern)
    found = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
    return sorted((Path(path).resolve() for path in found), key=_natural)


def _files_in(folder: Path) -> tuple[list[Path], dict[Path, str], list[str]]:
    """A folder's rocSHMEM logs, its harness files with their formats, and the names of its other files.

    A folder that rocSHMEM's driver wrote is not searched for harness files. The other files are only named where
    they lie beside harness files, since they may then be results that cannot be read.
    """
    try:
        with os.scandir(folder) as entries:
            files = [folder / entry.name for entry in entries if entry.is_file()]
    except OSError as error:
        raise UsageError(f"Cannot read the folder {folder}: {error.strerror}. Check its permissions.") from None
    logs = [file for file in files if file.name.endswith(".log")]
    if any(operation_of(file.name) for file in logs):
        return logs, {}, []
    saved = {file: harness for file in sorted(files, key=_natural) if (harness := harness_of(file))}
    unread = [file.name for file in files if saved and file not in saved and file.suffix != ".log"]
    return [file for file in logs if file not in saved], saved, unread


def _natural(path: Path) -> list[str]:
    """A sort key that puts logs-2 before logs-10."""
    return [piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", str(path))]
