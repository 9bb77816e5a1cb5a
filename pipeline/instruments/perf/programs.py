"""Make perf read each program that a process executes as a process of its own.

When a process executes another program, perf keeps the libraries of the old one on its list. If the C library is then
on that list twice, perf may unwind with the wrong copy, and every stack that ends in the library loses its callers.
That befalls any program that a shell starts. So before perf reads its recording, this gives a process a new id in the
file at each exec. The layout is that of linux/perf_event.h and of perf's perf.data-file-format.txt.
"""

import mmap
import struct
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_FILE_HEADER = struct.Struct("=8s16xQ8xQQ")
_RECORD_HEADER = struct.Struct("=IHH")
_ID, _WORD = struct.Struct("=I"), struct.Struct("=Q")
_SAMPLE_TYPE_IN_THE_EVENT = 24
# The kinds of record.
_MMAP, _COMM, _EXIT, _FORK, _SAMPLE, _MMAP2 = 1, 3, 4, 7, 9, 10
_COMM_IS_AN_EXEC = 1 << 13
# The bits of the sample type. Each adds a word to the records.
_ADDRESS, _EVENT_ID, _CPU, _STREAM_ID, _IDENTIFIER = 1 << 0, 1 << 6, 1 << 7, 1 << 9, 1 << 16
_BEYOND_ANY_REAL_ID = 1 << 22


class _Record(NamedTuple):
    time: int
    is_exec: bool
    ids: tuple[tuple[int, int], ...]
    """Where in the file the record has the id of a process, and that of one of its threads."""


def separate_programs(recording: Path) -> None:
    """Change the ids in the file. A file that is damaged or cut off raises ValueError."""
    with recording.open("r+b") as stream, mmap.mmap(stream.fileno(), 0) as data:
        try:
            records = list(_records(data))
        except struct.error as error:
            raise ValueError("the recording is cut off") from error
        execs: dict[int, list[int]] = defaultdict(list)
        for record in sorted(record for record in records if record.is_exec):
            execs[_ID.unpack_from(data, record.ids[0][0])[0]].append(record.time)
        for record in records:
            for process, thread in record.ids:
                earlier_execs = bisect_right(execs.get(_ID.unpack_from(data, process)[0], ()), record.time)
                for position in (process, thread):
                    new_id = _ID.unpack_from(data, position)[0] + earlier_execs % 500 * _BEYOND_ANY_REAL_ID
                    _ID.pack_into(data, position, new_id % (1 << 32))


def _records(data: mmap.mmap) -> Iterator[_Record]:
    """Yield the records that name a process."""
    magic, events, position, length = _FILE_HEADER.unpack_from(data)
    if magic != b"PERFILE2" or position + length > len(data):
        raise ValueError("it is no whole recording of perf")
    (sample_type,) = _WORD.unpack_from(data, events + _SAMPLE_TYPE_IN_THE_EVENT)
    words_before_the_ids = (sample_type & (_IDENTIFIER | _ADDRESS)).bit_count()
    words_after_the_time = (sample_type & (_EVENT_ID | _STREAM_ID | _CPU | _IDENTIFIER)).bit_count()
    end = position + length
    while position < end:
        kind, flags, size = _RECORD_HEADER.unpack_from(data, position)
        if size < _RECORD_HEADER.size:
            raise ValueError("a record has no length")
        body, position = position + _RECORD_HEADER.size, position + size
        if kind == _SAMPLE:
            ids = body + 8 * words_before_the_ids
            yield _Record(_WORD.unpack_from(data, ids + 8)[0], False, ((ids, ids + 4),))
        elif kind in (_MMAP, _MMAP2, _COMM, _FORK, _EXIT):
            # These end with the ids of the thread that caused them, and with the time.
            time = position - 8 * (words_after_the_time + 1)
            own = ((body, body + 8), (body + 4, body + 12)) if kind in (_FORK, _EXIT) else ((body, body + 4),)
            is_exec = kind == _COMM and bool(flags & _COMM_IS_AN_EXEC)
            yield _Record(_WORD.unpack_from(data, time)[0], is_exec, (*own, (time - 8, time - 4)))
