"""The limits on the size of trace files, and quick ways to tell that a file is past them."""

import gzip
import io
from pathlib import Path

from pipeline.readers import streams
from variants.system.errors import UsageError

WHAT = "a trace"
MOST_EVENTS = 5_000_000
# The limit for a file that has to be unpacked or parsed from end to end. A plain database gets the larger limit,
# since it can be asked for its number of events.
WHOLE_LIMIT_MB = 2048
RANGE_LIMIT_MB = 65_536
SELECT_A_RANGE = "Select a part of it with --time-range START:END, such as --time-range 0:2 for the first two seconds."


def occurrences(path: Path, word: bytes) -> int:
    """How often `word` occurs in a file. Nothing is parsed, and counting stops once it is past `MOST_EVENTS`."""
    count, tail = 0, b""
    for chunk in streams.chunks(path, WHAT):
        count += (tail + chunk).count(word)
        if count > MOST_EVENTS:
            break
        tail = chunk[len(chunk) - len(word) + 1 :]
    return count


def check_size(path: Path, *, database: bool, ranged: bool) -> None:
    packed = streams.is_gzipped(path)
    limit_mb = RANGE_LIMIT_MB if ranged or (database and not packed) else WHOLE_LIMIT_MB
    if path.stat().st_size <= limit_mb << 20 and not (packed and _unpacks_past(path, limit_mb << 20)):
        return
    size = f"{path} has over {limit_mb:,} MB{' when unpacked' if packed else ''}"
    if limit_mb == RANGE_LIMIT_MB:
        raise UsageError(f"{size}, the limit for a trace even with --time-range. Record a shorter run.")
    raise UsageError(f"{size}, the limit for reading a whole trace. {SELECT_A_RANGE}")


def _unpacks_past(path: Path, limit: int) -> bool:
    packed_size = path.stat().st_size
    # Deflate shrinks nothing to less than a 1032nd.
    if packed_size * 1032 <= limit:
        return False
    with path.open("rb") as raw:
        raw.seek(-4, io.SEEK_END)
        declared = int.from_bytes(raw.read(4), "little")
        raw.seek(0)
        size = 0
        try:
            with gzip.open(raw) as stream:
                while chunk := stream.read(streams.CHUNK):
                    size += len(chunk)
                    # The declared size wraps at 4 GB, and means nothing in a file that was cut short. So it only
                    # counts if the ratio of compression so far agrees with it.
                    projected = size * packed_size // raw.tell() if size > limit // 16 else 0
                    if size > limit or min(declared, projected) > limit:
                        return True
        except streams.UNREADABLE as error:
            raise streams.damaged(path, WHAT, error) from None
    return False
