"""Find what a process held at its peak, from the raw file that heaptrack's preloaded library writes.

Each line starts with a letter, and its numbers are hexadecimal:

    x LENGTH PATH                        the program
    m LENGTH PATH BASE (START SIZE)...   a loaded file and its segments; "x" is the program, and "-" forgets all files
    t ADDRESS PARENT                     a call stack: one more frame below an earlier stack. They are numbered from 1
    + BYTES STACK POINTER                an allocation
    - POINTER                            its release
"""

import os
from collections.abc import Iterable
from typing import NamedTuple

from pipeline.instruments.compiled.symbols import Address

_FORMAT = 3
_ALLOCATION, _RELEASE, _STACK, _FILE, _PROGRAM, _VERSION = b"+-tmxv"


class _Segment(NamedTuple):
    start: int
    end: int
    base: int
    path: str


def held_at_the_peak(lines: Iterable[bytes]) -> dict[tuple[Address, ...], int]:
    """Return the bytes that each call stack held when the heap was largest. Damage raises ValueError or LookupError."""
    stacks, heap = _CallStacks(), _Heap()
    for line in lines:
        if not line.endswith(b"\n"):
            raise ValueError("the last line is cut off")
        if line[0] == _ALLOCATION:
            _, size, stack, pointer = line.split()
            heap.allocate(pointer, int(size, 16), stack)
        elif line[0] == _RELEASE:
            heap.release(line[2:-1])
        else:
            stacks.read(line)
    held: dict[tuple[Address, ...], int] = {}
    for number, held_bytes in heap.at_the_peak().items():
        if held_bytes:
            addresses = stacks.addresses(int(number, 16))
            held[addresses] = held.get(addresses, 0) + held_bytes
    return held


class _Heap:
    """Follows the allocations in one pass. Rather than copy all at each new peak, it notes what has changed since."""

    def __init__(self) -> None:
        self._blocks: dict[bytes, tuple[int, bytes]] = {}
        self._by_stack: dict[bytes, int] = {}
        self._before_changing: dict[bytes, int] = {}
        """For each stack whose bytes have changed since the peak, its bytes at the peak."""
        self._total = self._peak = 0

    def allocate(self, pointer: bytes, size: int, stack: bytes) -> None:
        if pointer in self._blocks:
            self.release(pointer)
        self._blocks[pointer] = size, stack
        self._add(stack, size)
        if self._total > self._peak:
            self._peak = self._total
            self._before_changing.clear()

    def release(self, pointer: bytes) -> None:
        # A block that was allocated before heaptrack started is not known.
        if block := self._blocks.pop(pointer, None):
            self._add(block[1], -block[0])

    def at_the_peak(self) -> dict[bytes, int]:
        return self._by_stack | self._before_changing

    def _add(self, stack: bytes, size: int) -> None:
        before = self._by_stack.get(stack, 0)
        self._before_changing.setdefault(stack, before)
        self._by_stack[stack] = before + size
        self._total += size


class _CallStacks:
    def __init__(self) -> None:
        self._program = ""
        self._segments: list[_Segment] = []
        self._frames: list[tuple[int, int, list[_Segment]]] = [(0, 0, [])]
        """For each stack, its innermost address, its parent, and the files that were loaded when it was first seen."""

    def read(self, line: bytes) -> None:
        if line[0] == _STACK:
            _, address, parent = line.split()
            if not 0 <= int(parent, 16) < len(self._frames):
                raise ValueError("a stack comes before its parent")
            self._frames.append((int(address, 16), int(parent, 16), self._segments))
        elif line[0] == _PROGRAM:
            self._program = _path_and_numbers(line)[0]
        elif line[0] == _FILE:
            self._load(*_path_and_numbers(line))
        elif line[0] == _VERSION and int(line.split()[2], 16) < _FORMAT:
            raise ValueError("the format is that of an older heaptrack")

    def _load(self, path: str, numbers: list[int]) -> None:
        if path == "-":
            self._segments = []
            return
        base, path = numbers[0], self._program if path == "x" else path
        for start, size in zip(numbers[1::2], numbers[2::2], strict=True):
            self._segments.append(_Segment(base + start, base + start + size, base, path))

    def addresses(self, number: int) -> tuple[Address, ...]:
        """Return a stack's frames, outermost first. heaptrack has already moved each back into its call."""
        innermost_first = []
        while number:
            in_memory, number, segments = self._frames[number]
            segment = next((segment for segment in segments if segment.start <= in_memory < segment.end), None)
            path, base = (segment.path, segment.base) if segment else ("", in_memory)
            innermost_first.append(Address(path, in_memory - base, is_file_offset=False))
        return tuple(reversed(innermost_first))


def _path_and_numbers(line: bytes) -> tuple[str, list[int]]:
    _, length, rest = line.split(b" ", 2)
    end = int(length, 16)
    return os.fsdecode(rest[:end]), [int(word, 16) for word in rest[end:].split()]
