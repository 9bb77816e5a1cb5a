"""From the words after --baseline and --variants to the files and folders of each side."""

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
    """What one side is read from."""

    name: str
    typed: str
    logs: dict[Path, list[Path]]
    """By folder, in the order of the rounds."""
    stored: list[tuple[Path, str]]
    """Our own output folders and tables, each with the variant that was asked for, if one was."""
    strays: list[str]
    """The names of other logs among the driver's, such as build.log."""
    others: list[str]
    """The names of files that were matched, and hold neither a log nor samples."""
    saved: dict[Path, str]
    """The files that a benchmark harness has written, with their formats, in the order of the rounds."""


def find_sides(label: str, baseline: Sequence[str], variants: Sequence[str]) -> list[Sources]:
    named = [(label, list(baseline)), *_grouped(variants)]
    for name, _ in named:
        if not (name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
            raise UsageError(f"{name!r} cannot name a side. Use 1 to {_LONGEST_NAME} printable characters.")
    check_unique([name for name, _ in named])
    sides = [
        _sources(name, words, f"--variants {name}" if n else "--baseline") for n, (name, words) in enumerate(named)
    ]
    count = sum(len(files) for side in sides for files in (*side.logs.values(), side.saved))
    if count > MOST_LOGS:
        raise UsageError(f"These folders hold {count} logs, and the limit is {MOST_LOGS}. Name fewer of them.")
    return sides


def _grouped(words: Sequence[str]) -> list[tuple[str, list[str]]]:
    """A shell turns a:logs-{1,2} into a:logs-1 a:logs-2, and a: logs-* into a: logs-1 logs-2."""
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
    others: set[str] = set()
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
                others.update(unread)
                saved |= inside
                if files or not inside:
                    logs[path].update(dict.fromkeys(files))
            elif content == "log":
                logs[path.parent][path] = None
            else:
                others.add(path.name)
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
    free = {file.name for files in logs.values() for file in files if not operation_of(file.name)}
    strays = free if any(file.name not in free for files in logs.values() for file in files) else set()
    kept = {folder: [file for file in logs[folder] if file.name not in strays] for folder in sorted(logs, key=_natural)}
    # A folder that held only strays is no round.
    rounds = {folder: files for folder, files in kept.items() if files or not logs[folder]}
    return Sources(name, typed, rounds, list(stored), sorted(strays), sorted(others), saved)


def _matches(pattern: str) -> list[Path]:
    """Resolved, so that a link such as logs-latest does not count as one more round."""
    pattern = os.path.expanduser(pattern)
    found = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
    return sorted((Path(path).resolve() for path in found), key=_natural)


def _files_in(folder: Path) -> tuple[list[Path], dict[Path, str], list[str]]:
    """Its logs of rocSHMEM; and, unless the driver wrote there, its files of a harness with their formats.

    Beside those, the names of its other files are given too, since they may be results that cannot be read.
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
    """logs-2 before logs-10."""
    return [piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", str(path))]
