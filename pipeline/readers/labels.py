"""The files of `hotspots`: a label, which is Scalene's JSON with our profiles beside it, or Scalene's JSON alone."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import TypeAdapter, ValidationError

from pipeline.model.hotspots import Profile
from pipeline.readers import profiles, scalene
from pipeline.readers.scalene import KEY
from variants.system.errors import UsageError
from variants.system.secrets.masking import Masker
from variants.system.text import read_text

LIMIT_MB = 512


@dataclass(frozen=True)
class Saved:
    """One program's profiles, which stand alone."""

    profiles: tuple[Profile, ...]
    """One for each profiler; py-spy's is first."""
    sources: Mapping[str, str]
    """The text of those of its files that it holds whole."""
    flags: tuple[str, ...] = ()
    """With which the `hotspots` command would make it again."""
    notes: tuple[str, ...] = ()
    """Why a profiler's profile is absent."""
    is_ours: bool = True
    """False if Scalene was run directly."""
    root: str = ""
    """The folder that was taken off the names of the files, where that was our guess."""

    @property
    def args(self) -> tuple[str, ...]:
        return self.profiles[0].args

    @property
    def files(self) -> set[str]:
        return {frame.file for one in self.profiles for stack in (*one.stacks, *one.awaits) for frame in stack.frames}


@dataclass(frozen=True)
class _Extras:
    sources: Mapping[str, str] = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    others: tuple[Any, ...] = ()


def without_secrets(saved: Saved) -> Saved:
    """With its flags and arguments masked. All else in it has come through the store, and so is masked already."""
    mask = Masker()
    found = tuple(replace(profile, args=mask.command(profile.args)) for profile in saved.profiles)
    return replace(saved, profiles=found, flags=mask.command(saved.flags))


def as_json(saved: Saved, report: Mapping[str, Any]) -> bytes:
    """Scalene's `report`, with all that `read` needs beside it."""
    first, *others = (json.loads(profiles.dump(profile)) for profile in saved.profiles)
    record = {**first, "sources": saved.sources, "flags": saved.flags, "notes": saved.notes, "others": others}
    report = report or {"elapsed_time_sec": saved.profiles[0].elapsed_s, "files": {}}
    return json.dumps({**report, KEY: record}, separators=(",", ":")).encode()


def read(path: Path) -> Saved:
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
            found = tuple(map(profiles.from_json, (document[KEY], *extras.others)))
            return Saved(found, extras.sources, extras.flags, extras.notes)
        profile, sources, root, program = scalene.from_own_command(document)
        return Saved((profile,), sources, ("--entry", program) if program else (), is_ours=False, root=root)
    except ValueError as error:
        first: Any = error.errors()[0] if isinstance(error, ValidationError) else {"loc": (), "msg": error}
        where = ".".join(map(str, first["loc"])) or "its content"
        raise UsageError(f"{path} is not a Scalene profile ({where}: {first['msg']}). {fix}") from None


def named_like(saved: Saved, other: Saved) -> Saved:
    """With the other's name for each file that is evidently the same one.

    Scalene's paths are relative in early versions and absolute in later ones, and do not say where the project begins.
    """
    if saved.is_ours and other.is_ours:
        return saved

    def likeness(mine: str, theirs: str) -> int:
        """The number of parts that their paths end in alike; 0 unless that covers the shorter name."""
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

    moved = (one.moved(lambda frame: frame._replace(file=names.get(frame.file, frame.file))) for one in saved.profiles)
    found = tuple(replace(one, source=renamed(one.source), looped=renamed(one.looped)) for one in moved)
    return replace(saved, profiles=found, sources=renamed(saved.sources))
