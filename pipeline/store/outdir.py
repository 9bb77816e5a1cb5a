"""The output folder: checked before measuring, filled only when all is ready, and never cleared of others' files."""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from pipeline.model.names import FORMATS
from variants.system.cache import locked
from variants.system.errors import UsageError
from variants.system.files import OUTPUT_MANIFEST, files_under, remove, write_atomically

_STAGING = ".perf-compare-staging"
_OWN_SOURCE = Path(__file__).resolve().parents[2]
# Names that anyone's file might have. The rest are rocSHMEM's, whose old output we are meant to replace.
_COMMON_NAMES = ("report.json", "report.html", "summary.md", "hotspots.md", "samples.csv", "junit.xml")


def check(folder: Path, option: str = "--outdir") -> None:
    """Refuse a folder that we could not, or must not, write to. Nothing is created."""
    resolved = folder.resolve()
    if any(resolved.is_relative_to(_OWN_SOURCE / package) for package in ("pipeline", "plots", "variants")):
        raise UsageError(f"{folder} is inside perf-compare's own source. Choose another folder with {option}.")
    existing = next(path for path in (resolved, *resolved.parents) if os.path.exists(path))
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}. Choose another folder with {option}.") from None
    ours = _manifest(resolved)
    # A downloaded artifact has lost its hidden files.
    unlisted = not ours and (resolved / "runs" / "experiment.json").exists()
    for name in () if unlisted else _COMMON_NAMES:
        if (resolved / name).exists() and name not in ours:
            raise UsageError(
                f"{folder / name} exists, and perf-compare did not write it. Move it, or choose another {option}."
            )


def has_results(folder: Path) -> bool:
    return any((folder / name).exists() for name in _manifest(folder))


def formats_in(folder: Path) -> set[str]:
    """The formats that the report in `folder` was drawn in."""
    found = {Path(name).suffix[1:] for name in _manifest(folder) if not name.startswith(("runs/", "profiles/"))}
    return {"junit" if suffix == "xml" else suffix for suffix in found}.intersection(FORMATS)


@contextlib.contextmanager
def replacing(folder: Path, *, outdates: Sequence[str] = ("*",)) -> Iterator[Path]:
    """A folder to write into. Afterwards its files move in, and our earlier ones that match `outdates` go."""
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        # Or the next snapshot of the working tree would take our output for the user's work.
        (folder / ".gitignore").write_text("*\n")
    staging = folder / _STAGING
    with locked(Path(tempfile.gettempdir(), f"perf-compare-{os.getuid()}-{folder.stat().st_ino}.lock")):
        remove(staging)
        staging.mkdir()
        try:
            yield staging
            _move_in(staging, folder, outdates)
        finally:
            remove(staging)


def names_in(staging: Path) -> list[str]:
    return [str(path.relative_to(staging)) for path in files_under(staging)]


def _move_in(staging: Path, folder: Path, outdates: Sequence[str]) -> None:
    # experiment.json says which stored runs count, so it goes last.
    new = sorted(names_in(staging), key="runs/experiment.json".__eq__)
    # The report of an interrupted run is outdated by this one.
    old = _manifest(folder) | {f"partial/{name}" for name in _manifest(folder / "partial", with_own=True)}
    _save_manifest(folder, {*old, *new})
    for name in new:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(folder / name)
    stale = {name for name in old.difference(new) if any(fnmatchcase(name, pattern) for pattern in outdates)}
    for name in stale:
        (folder / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            with contextlib.suppress(OSError):
                (folder / parent).rmdir()
    _save_manifest(folder, {*old, *new} - stale)


def _manifest(folder: Path, *, with_own: bool = False) -> set[str]:
    try:
        names = [str(name) for name in json.loads((folder / OUTPUT_MANIFEST).read_bytes())]
    except (OSError, ValueError, TypeError):
        return set()
    names += [OUTPUT_MANIFEST, ".gitignore"] if with_own else []
    inside = folder.resolve()
    return {name for name in names if (folder / name).parent.resolve().is_relative_to(inside)}


def _save_manifest(folder: Path, names: set[str]) -> None:
    write_atomically(folder / OUTPUT_MANIFEST, json.dumps(sorted(names), indent=0).encode())
