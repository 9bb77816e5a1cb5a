"""Profiles as they are stored. A stored profile has only the name of its profiler; the table has the rest."""

import json
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from pipeline.instruments import table
from pipeline.instruments.profiles import checked
from pipeline.model.hotspots import Profile
from pipeline.model.profilers import Profiler

_PROFILE = TypeAdapter(Profile)
# The profiles that name no profiler were made by a sampler that perf-compare once had itself.
_UNNAMED = Profiler("recorder", "an earlier release's sampler", rank=20, finds_exact_lines=False, splits_time=True)


def profiler_named(name: str) -> Profiler:
    """A newer release may have stored a name that is not in the table."""
    if name == _UNNAMED.name:
        return _UNNAMED
    return table.instrument(name).profiler if name in table.NAMES else Profiler(name, name, rank=100)


def as_json(profile: Profile) -> dict[str, Any]:
    return {**_PROFILE.dump_python(profile, mode="json", exclude_defaults=True), "profiler": profile.profiler.name}


def from_json(document: object) -> Profile:
    """Raises ValueError unless it is a whole profile."""
    name = document.get("profiler", _UNNAMED.name) if isinstance(document, dict) else None
    if not isinstance(document, dict) or not isinstance(name, str):
        raise ValueError("it is no profile")
    profiler = profiler_named(name)
    return checked(replace(_PROFILE.validate_python({**document, "profiler": profiler}), profiler=profiler))


def dump(profile: Profile) -> bytes:
    return json.dumps(as_json(profile), separators=(",", ":")).encode()


def load(stored: bytes) -> Profile:
    return from_json(json.loads(stored))
