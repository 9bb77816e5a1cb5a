"""Packs a trace as the data of its page. `assets/traces/unpack.js` undoes the packing."""

import base64
import zlib
from dataclasses import asdict, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.model.traces import KINDS, Counter, Summary, Trace
from plots.wording.trace_words import contents, headline

# The events' arguments are the largest part of the data and are seldom looked at, so the page unpacks them a chunk at a
# time.
_ARGUMENTS_PER_CHUNK = 4096
_NARROWEST_NS = 10
# These columns mostly grow from event to event, so they are stored as differences, which are small.
_GROWING = {"start_ns", "correlation_id", "dispatch_id"}


def trace_data(trace: Trace, summary: Summary, labels: dict[str, str]) -> dict[str, object]:
    starts = range(0, len(trace.arguments), _ARGUMENTS_PER_CHUNK)
    return {
        "name": trace.name,
        "format": trace.format,
        "files": trace.files,
        # As text, since a browser's numbers are exact only up to 2**53.
        "origin": str(trace.origin_ns),
        "work": summary.work_ns,
        "extent": (trace.extent_ns[0], max(trace.extent_ns[1], trace.extent_ns[0] + _NARROWEST_NS)),
        "lengthNs": trace.length_ns,
        "headline": headline(trace, summary, labels),
        "contents": contents(trace, summary),
        "notes": trace.notes,
        "kinds": KINDS,
        "owners": [{**asdict(owner), "fullName": trace.owner_name(i)} for i, owner in enumerate(trace.owners)],
        "tracks": [asdict(track) for track in trace.tracks],
        "names": trace.names,
        "labels": {place: labels[name] for place, name in enumerate(trace.names) if name in labels},
        "columns": {
            field.name: _column(getattr(trace.events, field.name), field.name in _GROWING)
            for field in fields(trace.events)
        },
        "counters": [_counter(counter) for counter in trace.counters],
        "argumentsPerChunk": _ARGUMENTS_PER_CHUNK,
        "arguments": [
            _packed("\n".join(trace.arguments[first : first + _ARGUMENTS_PER_CHUNK]).encode(errors="replace"))
            for first in starts
        ],
    }


def _counter(counter: Counter) -> dict[str, object]:
    return {
        "track": counter.track,
        "unit": counter.unit,
        "start": _column(counter.start_ns, growing=True),
        "duration": _column(counter.duration_ns),
        "values": _packed(counter.values.astype("<f8").tobytes()),
    }


def _column(values: NDArray[Any], growing: bool = False) -> dict[str, object]:
    """Packs a column of whole numbers so that it compresses well.

    The least value is subtracted. Then the lowest bytes of all numbers are stored together, then the next bytes, and so
    on, since similar bytes compress best side by side.
    """
    # An id that is too large for JavaScript to hold exactly becomes -1, which means none, so that no wrong id is shown.
    numbers = np.where(abs(values.astype(np.int64)) < 2**53, values, -1).astype(np.int64)
    # Differences span twice the range of the values, and must stay exact too.
    first = int(numbers[0]) if growing and len(numbers) and np.ptp(numbers) < 2**52 else None
    if first is not None:
        numbers = np.diff(numbers, prepend=first)
    least = int(numbers.min(initial=0))
    width = (int(numbers.max(initial=0) - least).bit_length() + 7) // 8
    planes = (numbers - least).astype("<u8").view(np.uint8).reshape(-1, 8)[:, :width].T
    return {"length": len(numbers), "first": first, "least": least, "planes": _packed(planes.tobytes())}


def _packed(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 3)).decode()
