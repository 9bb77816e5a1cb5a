"""Reduce the call stacks of compiled code to the lines of the project.

The cost of a stack goes to its innermost line in a file of the project. What lies below that line, inlined or not, is a
library that the line calls. So the result does not depend on what the compiler chose to inline.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

from pipeline.instruments import profiles
from pipeline.instruments.compiled.names import short_name
from pipeline.instruments.compiled.symbols import Address, Symbol, look_up
from pipeline.instruments.protocol import ProfiledRun
from pipeline.model.hotspots import ALLOCATOR, Frame, Stack

Chain = tuple[Symbol, ...]
"""A call stack, outermost first."""
# The standard libraries' templates are compiled into the project's binaries, but are not the project's code.
_STANDARD = re.compile(r"(?:std|__gnu_cxx|core|alloc|hashbrown)::|_start$|__libc_|__rust|__rdl_")
_ALLOCATING = re.compile(r"(?:__libc_)?(?:malloc|calloc|realloc|c?free|posix_memalign)|operator (?:new|delete).*")
# The folders, inside a project's, in which CMake, Python and Cargo keep other people's code.
_DEPENDENCIES = re.compile(r"(?:^|/)(?:_deps|(?:site|dist)-packages|\.cargo/(?:registry|git))/")
_START_UP = re.compile(r"main|_GLOBAL__sub_I_.*|__static_initialization_and_destruction_\d+")


def chains_of(costs: Mapping[tuple[Address, ...], float]) -> dict[Chain, float]:
    """Look up the addresses of each stack, which are given outermost first."""
    symbols = look_up(address for stack in costs for address in stack)
    chains: dict[Chain, float] = defaultdict(float)
    for stack, cost in costs.items():
        chains[tuple(symbol for address in stack for symbol in symbols[address])] += cost
    return chains


class ProjectCode:
    """Tells the project's code from libraries, for the call stacks of one run."""

    def __init__(
        self, run: ProfiledRun, clean: Callable[[str], str], shorten: Callable[[str], str] = short_name
    ) -> None:
        self._root, self._harness = os.path.realpath(run.root), run.harness_namespace
        self._own = [os.path.realpath(path) for path in (run.root, *run.products)]
        self._clean, self._shorten = clean, shorten
        self._source_file = cache(self._source_file_of)
        self.sources: dict[str, str] = {}
        """The text of each source file that the stacks name."""

    def stacks(self, chains: Mapping[Chain, float]) -> dict[Stack, float]:
        """Return the cost of each different stack of project lines. The stacks themselves have no cost filled in."""
        frames = self._frames({symbol for chain in chains for symbol in chain})
        costs: dict[Stack, float] = defaultdict(float)
        for chain, cost in chains.items():
            if stack := self._reduced(self._below_the_harness(chain), frames):
                costs[stack] += cost
        return costs

    def _frames(self, symbols: Iterable[Symbol]) -> dict[Symbol, Frame]:
        """Return a frame for each symbol that is the project's."""
        frames, without_source = {}, []
        names: dict[tuple[str, int], str] = {}
        for symbol in sorted(symbols, key=lambda symbol: -len(self._shorten(symbol.function))):
            function = self._shorten(symbol.function)
            if self._harness and function.startswith(self._harness):
                continue
            if symbol.line and (file := self._file_of(symbol, function)):
                # A function may have a short name where it is inlined, and its full name where it is not.
                known = names.setdefault((file, symbol.line), function)
                frames[symbol] = Frame(file, known if known.endswith(f"::{function}") else function, symbol.line)
            elif not symbol.line and self._is_own(symbol.binary) and not _STANDARD.match(function):
                without_source.append(symbol)
        # In a binary that has lines of the project, what has none is a library that was linked in.
        with_lines = {symbol.binary for symbol in frames}
        for symbol in without_source:
            if symbol.binary not in with_lines:
                name = profiles.shown_name(os.path.basename(symbol.binary), self._root, self._clean)
                frames[symbol] = Frame(name, self._shorten(symbol.function), 0)
        return frames

    def _is_own(self, binary: str) -> bool:
        """Whether the side's build made this program or library."""
        # What is no file has a name such as [vdso], which is no path from the current folder.
        real = os.path.realpath(binary) if os.path.isabs(binary) else ""
        if real in self._own:
            return True
        inside = (real.removeprefix(folder) for folder in self._own if real.startswith(f"{folder}/"))
        return any(not _DEPENDENCIES.search(name) for name in inside)

    def _file_of(self, symbol: Symbol, function: str) -> str:
        """Return the name of the project's file that holds the symbol's line, or an empty string."""
        path, is_a_guess = self._source_file(symbol.file, symbol.binary)
        if not path:
            return ""
        name = profiles.shown_name(path, self._root, self._clean)
        text = self.sources.get(name) or self._clean(profiles.source_of(Path(path)))
        if is_a_guess and (re.findall(r"\w+", re.sub(r"\{.*?\}|\.func\d.*", "", function)) or [""])[-1] not in text:
            return ""
        self.sources[name] = text
        return name

    def _source_file_of(self, recorded: str, binary: str) -> tuple[str, bool]:
        """Find the project's file for a path in the debug information, and say whether that took a guess."""
        path = os.path.realpath(recorded) if recorded.startswith("/") else ""
        if path.startswith(f"{self._root}/") and os.path.isfile(path):
            return ("" if _DEPENDENCIES.search(path.removeprefix(self._root)) else path), False
        is_foreign = recorded.startswith(("/rustc/", "/rust/", "/usr/", "library/")) or _DEPENDENCIES.search(recorded)
        if is_foreign or os.path.exists(path) or not self._is_own(binary):
            return "", False
        # The code was compiled in a copy that is gone, or its paths were shortened, as by -ffile-prefix-map.
        parts = [part for part in PurePosixPath(os.path.normpath(recorded)).parts if part not in ("/", "..")]
        endings = (os.path.join(self._root, *parts[start:]) for start in range(len(parts)))
        return next(filter(os.path.isfile, endings), ""), True

    def _below_the_harness(self, chain: Chain) -> Chain:
        """Leave out what a benchmark's program does outside its benchmarks, and the frames that lead to the harness."""
        if not self._harness:
            return chain
        names = [self._shorten(symbol.function) for symbol in chain]
        for position, name in enumerate(names):
            if name.startswith(self._harness):
                return chain[position:]
        return () if any(map(_START_UP.fullmatch, names)) else chain

    def _reduced(self, chain: Chain, frames: Mapping[Symbol, Frame]) -> Stack | None:
        own = [position for position, symbol in enumerate(chain) if symbol in frames]
        if not own:
            return None
        stack = Stack(tuple(frames[chain[position]] for position in own), 0.0, 0.0, 0.0)
        below = [self._library_name(symbol) for symbol in chain[own[-1] + 1 :]]
        # A name that the symbolizer could not demangle would tell the reader nothing.
        below = [name for name in below if not name.startswith(("_Z", "_RN"))]
        if not below:
            return stack
        inside = ALLOCATOR if any(map(_ALLOCATING.fullmatch, below)) else ""
        return replace(stack, inside=inside, called=below[0], deepest=below[-1])

    def _library_name(self, symbol: Symbol) -> str:
        name = self._shorten(symbol.function) or os.path.basename(symbol.binary)
        return profiles.shown_name(name, self._root, self._clean)
