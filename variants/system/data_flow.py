"""Works out which files went into which, from what each traced process read and wrote. It runs in the tracer.

The result is a graph. A node is a file, a pipe, or a stretch of one process's life, and its edges lead to what it was
made from. A file is made from all that its writers read. A process also inherits what its parent had read when it
started the process, since a Makefile decides the compiler's arguments. Where there is doubt, an edge is added. So if no
path leads from a result to a file, that file had no part in the result.
"""

import contextlib
import itertools
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping

PROCESS_MARK = "#"
"""A process's node is called `#PROGRAM/NUMBER`. Forks share PROGRAM, and each exec starts a new one."""


def files_by_program(made_from: Mapping[str, Iterable[str]]) -> list[set[str]]:
    """Returns a set for each program that was started: its executable and all else that its nodes were made from.

    `made_from` is the result of `DataFlow.graph`.
    """
    files: dict[str, set[str]] = defaultdict(set)
    for node, sources in made_from.items():
        if node.startswith(PROCESS_MARK):
            files[node.partition("/")[0]].update(sources)
    return list(files.values())


class _Process:
    def __init__(self, program: bytes, parent: "_Process | None") -> None:
        self.program, self.parent = program, parent
        self.node = b""
        """The node for the current stretch of the process's life. Each exec and each new child begins a new one."""
        self.read_by_name: dict[bytes, bytes] = {}
        self.written: set[bytes] = set()
        self.standard_output = b""


class DataFlow:
    """Builds the graph from the tracer's events. A `thread` argument may be the id of any thread of the process."""

    def __init__(self) -> None:
        self._edges: dict[bytes, set[bytes]] = defaultdict(set)
        self._living: dict[int, _Process] = {}
        self._first_threads: set[int] = set()
        self._processes: list[_Process] = []
        self._renamed_folders: list[tuple[bytes, bytes]] = []
        # The graphs of several builds are merged, so the names of their processes must differ.
        self._token, self._numbers = os.urandom(4).hex().encode(), itertools.count()

    def note_read(self, thread: int, path: bytes) -> None:
        process = self._process(thread)
        self._edges[process.node].add(path)
        process.read_by_name[os.path.basename(path)] = path

    def note_written(self, thread: int, path: bytes) -> None:
        # What one process writes to the kernel's files is not what the next one reads there.
        if not path.startswith((b"/dev/", b"/proc/", b"/sys/")) or path.startswith(b"/dev/shm/"):
            self._process(thread).written.add(path)

    def note_new_name(self, old: bytes, new: bytes) -> None:
        """Notes that `old` was renamed to `new`, or that `new` is a hard link to it."""
        self._edges[new].add(old)
        if os.path.isdir(old):
            self._renamed_folders.append((old.rstrip(b"/") + b"/", new.rstrip(b"/") + b"/"))

    def note_exec(self, thread: int, program: bytes) -> None:
        """Notes that the process now runs `program`.

        Its standard input and output are noted too, since a shell may have opened files or pipes for it.
        """
        process = self._process(thread)
        process.program = self._new_program()
        self._begin_stretch(process, process.node)
        self._edges[process.node].update(filter(None, (program, _redirection(thread, 0))))
        process.standard_output = _redirection(thread, 1)

    def note_end(self, thread: int) -> None:
        process = self._living.pop(thread, None)
        if process and thread in self._first_threads:
            self._first_threads.remove(thread)
            # A process that wrote no file except bytecode gave its result to its parent, as in `$(cat VERSION)`.
            if process.parent and all(b".pyc" in os.path.basename(path) for path in process.written):
                self._edges[process.parent.node].add(process.node)

    def graph(self) -> dict[bytes, set[bytes]]:
        for process in self._processes:
            for path in filter(None, (*process.written, process.standard_output)):
                self._edges[path].add(_original_of(path, process) or process.node)
        for old, new in self._renamed_folders:
            for path in [path for path in self._edges if path.startswith(old)]:
                self._edges[new + path.removeprefix(old)].add(path)
        return dict(self._edges)

    def _process(self, thread: int) -> _Process:
        if thread not in self._living:
            first_thread, parent_id = _ids_of(thread)
            if first_thread != thread:
                self._living[thread] = self._process(first_thread)
            else:
                # The first process is the tracer's child, and an orphan goes to the supervisor.
                is_traced = parent_id not in (0, 1, os.getpid(), os.getppid())
                self._living[thread] = self._started_by(self._process(parent_id) if is_traced else None)
                self._first_threads.add(thread)
        return self._living[thread]

    def _started_by(self, parent: _Process | None) -> _Process:
        process = _Process(parent.program if parent else self._new_program(), parent)
        self._processes.append(process)
        self._begin_stretch(process, parent.node if parent else b"")
        if parent:
            self._begin_stretch(parent, parent.node)
        return process

    def _begin_stretch(self, process: _Process, made_from: bytes) -> None:
        process.node = b"%s/%d" % (process.program, next(self._numbers))
        self._edges[process.node].update(filter(None, [made_from]))

    def _new_program(self) -> bytes:
        return b"%s%s-%d" % (PROCESS_MARK.encode(), self._token, next(self._numbers))


def _ids_of(thread: int) -> tuple[int, int]:
    """Returns the ids of a thread's process and of that process's parent, or (thread, 0) if the thread is gone."""
    try:
        with open(b"/proc/%d/status" % thread, "rb") as stream:
            fields = dict(line.partition(b":")[::2] for line in stream)
    except OSError:
        return thread, 0
    return int(fields[b"Tgid"]), int(fields[b"PPid"])


def _redirection(thread: int, descriptor: int) -> bytes:
    """Returns the file or pipe that a descriptor refers to, or b'' for anything else, such as a device."""
    with contextlib.suppress(OSError):
        target = os.readlink(b"/proc/%d/fd/%d" % (thread, descriptor))
        if target.startswith((b"/", b"pipe:")) and not target.startswith(b"/dev/"):
            return target
    return b""


def _original_of(path: bytes, writer: _Process) -> bytes:
    """Returns another file that the writer read with the same base name and size as `path`, or b''.

    `path` is taken for a copy of that file. This keeps an installed file from depending on all that the installer read.
    """
    original = writer.read_by_name.get(os.path.basename(path), path)
    with contextlib.suppress(OSError):
        if not os.path.samefile(original, path) and os.path.getsize(original) == os.path.getsize(path):
            return original
    return b""
