"""Builds the call tree of a differential flame graph."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from pipeline.analysis.hotspots.line_noise import SamplingNoise
from pipeline.model.hotspots import CallNode, Profile

_Path = tuple[tuple[str, str], ...]
"""A chain of calls, outermost first, as the file and the name of each function."""
_WAIT = ("", "waiting for a child process")
_MOST_NODES = 300
_DEEPEST = 40
_LEAST_SHARE = 0.004
"""A function with less than this share of the whole time gets no box."""


def call_tree(baseline: Sequence[Profile], variant: Sequence[Profile], noise: SamplingNoise) -> CallNode:
    """Returns the root of the tree. The baseline's frames must have been moved to the variant's places already.

    The times are means, since the medians of the children would not add up to their parent's.
    """
    lines: dict[_Path, Counter[int]] = defaultdict(Counter)
    before, after = _inclusive(baseline, lines), _inclusive(variant, lines)
    size = {path: max(fmean(side[path]) for side in (before, after) if path in side) for path in (*before, *after)}
    large = [path for path in size if size[path] >= _LEAST_SHARE * size[()]]
    below: dict[_Path, list[_Path]] = defaultdict(list)
    for path in sorted(large, key=lambda path: (-size[path], len(path), path))[1:_MOST_NODES]:
        below[path[:-1]].append(path)

    def node(path: _Path) -> CallNode:
        file, name = path[-1] if path else ("", "all")
        old, new = before.get(path), after.get(path)
        return CallNode(
            name=name,
            file=file,
            line=abs(max(lines[path], key=lambda line: (line > 0, lines[path][line]))) if file else 0,
            baseline_s=fmean(old) if old else None,
            value_s=fmean(new) if new else None,
            status=noise.judge(old or [0] * len(baseline), new or [0] * len(variant)).status if baseline else None,
            children=tuple(map(node, below[path])),
        )

    return node(())


def _inclusive(rounds: Sequence[Profile], lines: dict[_Path, Counter[int]]) -> dict[_Path, list[float]]:
    """Returns the seconds of each chain of calls by round, including all that the chain calls.

    Also adds each line's milliseconds to `lines`.
    """
    seconds: dict[_Path, list[float]] = defaultdict(lambda: [0.0] * len(rounds))
    for row, profile in enumerate(rounds):
        seconds[()][row] = 0.0
        for stack in profile.stacks:
            path: _Path = ()
            total = stack.seen_s + stack.child_s
            seconds[path][row] += total
            for frame in stack.frames:
                # Recursion, and a function's own comprehensions, stay in one box.
                if path[-1:] != (frame[:2],) and len(path) < _DEEPEST:
                    path += (frame[:2],)
                    seconds[path][row] += total
                    lines[path][frame.line] += round(total * 1000)
            if stack.child_s:
                seconds[(*path, _WAIT)][row] += stack.child_s
    return dict(seconds)
