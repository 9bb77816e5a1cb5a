"""The output folder. It is checked before measuring, and filled only when all new files are ready.

A *manifest* in the folder lists the files that we wrote, each with its command. Other files are never deleted.
"""

import contextlib
import json
import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from pipeline.model.names import FORMATS
from pipeline.store import ledger, migrations, recordings
from variants.system.cache import locked, user_lock
from variants.system.errors import UsageError
from variants.system.files import OUTPUT_MANIFEST, files_under, remove, start_of, write_atomically

log = logging.getLogger(__name__)
_STAGING = ".perf-compare-staging"
_OWN_SOURCE = Path(__file__).resolve().parents[2]
# The main files of a report. A user's file with one of these names is refused before measuring. A clash with any other
# file of the report is found just before writing.
REPORT_NAMES = (
    *("report.json", "report.html", "summary.md", "hotspots.md", "samples.csv", "junit.xml", "runs/experiment.json"),
    *("heatmap_summary.png", "heatmap_summary.txt", "heatmap_data.csv"),
)
HISTORY_NAMES = ("history.json", "history.md", "history.png", "history.html")
_REPORT_PARTS = ("heatmap_", "kernels.", "per_test/", "profiles/", "runs/", "bisect")
_ROCSHMEM_HEADING = b"SUMMARY: metrics for tests common to all variants"


def check(folder: Path, names: Sequence[str] = REPORT_NAMES) -> None:
    """Refuse a folder that we could not, or must not, write to. Nothing is created."""
    resolved = folder.resolve()
    if any(resolved.is_relative_to(_OWN_SOURCE / package) for package in ("pipeline", "plots", "variants")):
        raise UsageError(f"{folder} is inside perf-compare's own source. Choose another folder with --outdir.")
    existing = next(path for path in (resolved, *resolved.parents) if os.path.exists(path))
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}. Choose another folder with --outdir.") from None
    _in_the_way(folder, names)


def _in_the_way(folder: Path, names: Sequence[str]) -> list[str]:
    """Return those of `names` that exist in the folder and that we did not write.

    Only the output of rocSHMEM's own script is returned, for the caller to move aside. Any other such file raises
    `UsageError`.
    """
    ours = _manifest(folder)
    taken = [name for name in names if name not in ours and os.path.lexists(folder / name)]
    summary = "heatmap_summary.txt"
    is_rocshmems = summary not in ours and _ROCSHMEM_HEADING in start_of(folder / summary, 1 << 20)
    for name in taken:
        if not (is_rocshmems and name.startswith(("heatmap_", "per_test/"))):
            raise UsageError(
                f"{folder / name} exists, and perf-compare did not write it. Move it, or choose another --outdir."
            )
    return taken


def _holds_stored_runs(folder: Path) -> bool:
    try:
        recordings.load_experiment(folder / "runs")
    except UsageError:
        return False
    return True


def has_results(folder: Path) -> bool:
    return any((folder / name).exists() for name in _manifest(folder))


def formats_in(folder: Path) -> set[str]:
    """The formats that the report in `folder` was drawn in."""
    suffixes = {
        Path(name).suffix[1:]
        for name, command in _manifest(folder).items()
        if command in ("report", "") and not name.startswith(("runs/", "profiles/"))
    }
    return {"junit" if suffix == "xml" else suffix for suffix in suffixes}.intersection(FORMATS)


def create(folder: Path) -> None:
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        # Without this, the next snapshot of the working tree would take our output for the user's work.
        (folder / ".gitignore").write_text("*\n")


@contextlib.contextmanager
def replacing(folder: Path, command: str = "report", *, outdates: Sequence[str] = ("*",)) -> Iterator[Path]:
    """Yield a staging folder to write into. If the block succeeds, its files move into `folder`.

    The files that the same command wrote earlier are then removed, if they match a pattern in `outdates`.
    """
    create(folder)
    staging = folder / _STAGING
    with locked(user_lock(str(folder.stat().st_ino))):
        remove(staging)
        staging.mkdir()
        try:
            yield staging
            _move_in(staging, folder, command, outdates)
        finally:
            remove(staging)


def names_in(staging: Path) -> list[str]:
    return [str(path.relative_to(staging)) for path in files_under(staging)]


def _move_in(staging: Path, folder: Path, command: str, outdates: Sequence[str]) -> None:
    """Move the staged files in and remove the outdated ones. The manifest lists each file before it appears."""
    # experiment.json says which stored runs count, so it goes last.
    new = sorted(names_in(staging), key="runs/experiment.json".__eq__)
    try:
        others = _in_the_way(folder, new)
    except UsageError as error:
        raise UsageError(f"{error} Whatever was measured is kept, and --resume writes it out.") from None
    if others:
        aside = Path(tempfile.mkdtemp(prefix="earlier-", dir=folder))
        log.warning("The earlier output of rocSHMEM's script is now in %s", aside)
        _move(others, folder, aside)
    old = _manifest(folder)
    if command == "report" and (partial := _manifest(folder / "partial")):
        # The report of an interrupted run is outdated by this one.
        old |= {f"partial/{name}": command for name in (*filter(partial.get, partial), OUTPUT_MANIFEST, ".gitignore")}
    listed = old | dict.fromkeys(new, command)
    _save_manifest(folder, listed)
    _move(new, staging, folder)
    for name in old.keys() - set(new):
        is_inside = (folder / name).parent.resolve().is_relative_to(folder.resolve())
        if old[name] == command and is_inside and any(fnmatchcase(name, pattern) for pattern in outdates):
            del listed[name]
            (folder / name).unlink(missing_ok=True)
            for parent in Path(name).parents[:-1]:
                with contextlib.suppress(OSError):
                    (folder / parent).rmdir()
    _save_manifest(folder, listed)


def _move(names: Sequence[str], source: Path, destination: Path) -> None:
    for name in names:
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).replace(destination / name)


def _manifest(folder: Path) -> dict[str, str]:
    """Return our files in an output folder, each with the command that wrote it."""
    try:
        return migrations.manifest(json.loads((folder / OUTPUT_MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError, AttributeError):
        # There is no usable manifest, as in a downloaded CI artifact, which loses its hidden files. So our files are
        # recognised by name. Those of a report get no command, so they may be replaced but are never deleted.
        names = names_in(folder) if _holds_stored_runs(folder) else []
        histories = HISTORY_NAMES if (folder / ledger.FILE).is_file() else ()
        reports = {name: "" for name in names if name.startswith((*REPORT_NAMES, *_REPORT_PARTS))}
        return reports | dict.fromkeys(histories, "history")


def _save_manifest(folder: Path, listed: dict[str, str]) -> None:
    write_atomically(folder / OUTPUT_MANIFEST, json.dumps(listed, indent=0, sort_keys=True).encode())
