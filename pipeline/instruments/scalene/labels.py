"""Read and write the profile files of the `hotspots` command.

A *label* is the file that `hotspots --label` saves: Scalene's JSON, with our profiles added under one key. A file that
Scalene wrote without perf-compare can be read too.
"""

import json
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import TypeAdapter, ValidationError

from pipeline.instruments import stored
from pipeline.instruments.scalene import reader
from pipeline.instruments.scalene.launching import PACKAGE
from pipeline.instruments.scalene.reader import KEY
from pipeline.model.hotspots import Profile
from variants.system.errors import UsageError
from variants.system.secrets.masking import Masker
from variants.system.text import read_text

LIMIT_MB = 512
FOLDER = Path(".scalene-profiles")
ABOUT_A_FOREIGN_FILE = (
    "Scalene alone spreads the waiting for child processes over the other lines, and counts a busy machine as "
    "system time. 'hotspots --label' finds the lines with py-spy."
)


@dataclass(frozen=True)
class SavedProfiles:
    """The profiles of one run of `hotspots --label`, or the one in a file that Scalene itself wrote."""

    profiles: tuple[Profile, ...]
    """One profile for each profiler, the best first."""
    sources: Mapping[str, str]
    """The text of each source file of which the whole text is known."""
    flags: tuple[str, ...] = ()
    """The flags with which the `hotspots` command would make these profiles again."""
    notes: tuple[str, ...] = ()
    """Notes for the user, such as why a profiler's profile is absent."""
    is_ours: bool = True
    """False if Scalene was run directly."""
    root: str = ""
    """For a file that Scalene itself wrote, our guess at the project's folder, which was taken off the file names."""

    @property
    def args(self) -> tuple[str, ...]:
        return self.profiles[0].args

    @property
    def files(self) -> set[str]:
        return {
            frame.file
            for profile in self.profiles
            for stack in (*profile.stacks, *profile.awaits)
            for frame in stack.frames
        }


@dataclass(frozen=True)
class _Extras:
    """What a label holds under our key, beside its first profile. `others` are the further profiles."""

    sources: Mapping[str, str] = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    others: tuple[Any, ...] = ()


def is_a_label(path: Path) -> bool:
    return path.is_file() and f'"{KEY}"'.encode() in path.read_bytes()


def viewing(saved: SavedProfiles, path: Path) -> tuple[tuple[str, str], ...]:
    """Return a suggestion to open the file in Scalene's viewer, as one (description, command) pair.

    The result is empty if Scalene is not installed, or made none of the profiles.
    """
    if not (PACKAGE.is_installed and any(profile.profiler.splits_time for profile in saved.profiles)):
        return ()
    # Scalene is installed in our own environment, which is not on the user's PATH.
    command = shlex.join([sys.executable, "-m", "scalene", "view", str(path)])
    return (("See all sampled lines in Scalene's own viewer", command),)


def without_secrets(saved: SavedProfiles) -> SavedProfiles:
    """Mask the flags and the arguments. Everything else has come through the store, and so is masked already."""
    mask = Masker()
    profiles = tuple(replace(profile, args=mask.command(profile.args)) for profile in saved.profiles)
    return replace(saved, profiles=profiles, flags=mask.command(saved.flags))


def as_json(saved: SavedProfiles, viewable: Mapping[str, Mapping[str, Any]]) -> bytes:
    """Return the content of a label's file: Scalene's report, with all that `read` needs added under `KEY`.

    `viewable` maps each instrument's name to its report in the profiler's own format. Only Scalene's is used. Without
    it, an empty report stands in.
    """
    first, *others = map(stored.as_json, saved.profiles)
    record = {**first, "sources": saved.sources, "flags": saved.flags, "notes": saved.notes, "others": others}
    report = viewable.get(reader.SCALENE.name) or {"elapsed_time_sec": saved.profiles[0].elapsed_s, "files": {}}
    return json.dumps({**report, KEY: record}, separators=(",", ":")).encode()


def read(path: Path) -> SavedProfiles:
    text = read_text(path, "a Scalene profile", LIMIT_MB)
    fix = "Profile again, with 'perf-compare hotspots --label NAME' or 'scalene run' (1.5: --json --outfile FILE)."
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        problem = "is empty" if not text.strip() else f"is not whole JSON ({error})"
        raise UsageError(f"{path} {problem}. {fix}") from None
    if document == {}:
        raise UsageError(f"{path} holds no samples: the program ended before Scalene took one. Profile a longer run.")
    try:
        if isinstance(document, dict) and KEY in document:
            extras = TypeAdapter(_Extras).validate_python(document[KEY])
            profiles = tuple(map(stored.from_json, (document[KEY], *extras.others)))
            return SavedProfiles(profiles, extras.sources, extras.flags, extras.notes)
        profile, sources, root, program = reader.from_own_command(document)
        return SavedProfiles((profile,), sources, ("--entry", program) if program else (), is_ours=False, root=root)
    except ValueError as error:
        first: Any = error.errors()[0] if isinstance(error, ValidationError) else {"loc": (), "msg": error}
        where = ".".join(map(str, first["loc"])) or "its content"
        raise UsageError(f"{path} is not a Scalene profile ({where}: {first['msg']}). {fix}") from None


def named_like(saved: SavedProfiles, other: SavedProfiles) -> SavedProfiles:
    """Rename the files in `saved` to the names that `other` has for what are evidently the same files.

    Scalene's paths are relative in early versions and absolute in later ones, and do not say where the project begins.
    """
    if saved.is_ours and other.is_ours:
        return saved

    def likeness(mine: str, theirs: str) -> int:
        """Return how many trailing parts two paths share, or 0 if they do not cover all of the shorter name."""
        ends = zip(
            PurePosixPath(saved.root, mine).parts[::-1], PurePosixPath(other.root, theirs).parts[::-1], strict=False
        )
        alike = next((place for place, (a, b) in enumerate([*ends, ("", "/")]) if a != b))
        return alike if alike > min(mine.count("/"), theirs.count("/")) else 0

    mine, theirs = saved.files, other.files
    pairs = sorted(((likeness(a, b), a, b) for a in mine - theirs for b in theirs - mine), reverse=True)
    names: dict[str, str] = {}
    for alike, old, new in pairs:
        if alike and old not in names and new not in names.values():
            names[old] = new

    def renamed(by_file: Mapping[str, Any]) -> dict[str, Any]:
        return {names.get(file, file): value for file, value in by_file.items()}

    moved = (
        profile.moved(lambda frame: frame._replace(file=names.get(frame.file, frame.file)))
        for profile in saved.profiles
    )
    profiles = tuple(
        replace(profile, source=renamed(profile.source), looped=renamed(profile.looped)) for profile in moved
    )
    return replace(saved, profiles=profiles, sources=renamed(saved.sources))
