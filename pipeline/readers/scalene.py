"""Profiles, from the launcher's JSON and from the store."""

from pydantic import TypeAdapter

from pipeline.model.hotspots import Profile

_PROFILE = TypeAdapter(Profile)


def parse(document: object) -> Profile:
    """Raises ValueError for anything but a whole profile."""
    if not isinstance(document, dict) or "perf_compare" not in document:
        raise ValueError("not a profile")
    return _PROFILE.validate_python(document["perf_compare"])


def dump(profile: Profile) -> bytes:
    return _PROFILE.dump_json(profile)


def load(stored: bytes) -> Profile:
    return _PROFILE.validate_json(stored)
