"""Convert profiles to and from their stored JSON.

The JSON identifies the profiler only by its name. The rest of its description is looked up in `table`.
"""

import json
from typing import Any

from pydantic import TypeAdapter

from pipeline.instruments import table
from pipeline.instruments.profiles import checked
from pipeline.model.hotspots import Profile
from pipeline.model.profilers import Profiler
from pipeline.store import migrations

_PROFILE = TypeAdapter(Profile)


def profiler_named(name: str) -> Profiler:
    """Return the profiler with this stored name. A name that only a newer release knows gets a stand-in."""
    if name == migrations.RECORDER.name:
        return migrations.RECORDER
    return table.instrument(name).profiler if name in table.NAMES else Profiler(name, name, rank=100)


def as_json(profile: Profile) -> dict[str, Any]:
    return {**_PROFILE.dump_python(profile, mode="json", exclude_defaults=True), "profiler": profile.profiler.name}


def from_json(document: object) -> Profile:
    """Make a profile from its stored form. Raise `ValueError` unless it is a whole profile."""
    document = migrations.profile(document) if isinstance(document, dict) else {}
    if not isinstance(name := document.get("profiler"), str):
        raise ValueError("it is no profile")
    return checked(_PROFILE.validate_python({**document, "profiler": profiler_named(name)}))


def dump(profile: Profile) -> bytes:
    return json.dumps(as_json(profile), separators=(",", ":")).encode()


def load(stored: bytes) -> Profile:
    return from_json(json.loads(stored))
