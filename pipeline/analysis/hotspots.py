"""Each variant's most expensive lines."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from pipeline.analysis.aggregate import filtered
from pipeline.model.hotspots import Explanation, Frame, Hotspot, Profile, TimeKind
from pipeline.model.runs import Case

_TOP = 10
_KINDS: tuple[TimeKind, ...] = ("python", "native", "system")


def explain(profiles: Mapping[tuple[Case, str], Sequence[Profile]]) -> list[Explanation]:
    return [_top_lines(case, variant, rounds) for (case, variant), rounds in profiles.items()]


def _top_lines(case: Case, variant: str, rounds: Sequence[Profile]) -> Explanation:
    seconds: dict[Frame, np.typing.NDArray[np.float64]] = defaultdict(lambda: np.zeros((len(rounds), 3)))
    source = {}
    for row, profile in enumerate(rounds):
        for stack in profile.stacks:
            line = stack.frames[-1]
            seconds[line][row] += (stack.python_s, stack.native_s, stack.system_s)
            source[line] = profile.source.get(line.file, {}).get(line.line, "")
    medians = {line: filtered(values)[1] for line, values in seconds.items()}
    top = sorted((line for line in medians if medians[line].any()), key=lambda line: -medians[line].sum())[:_TOP]
    hotspots = [
        Hotspot(*line, None, float(medians[line].sum()), None, _KINDS[medians[line].argmax()], source[line])
        for line in top
    ]
    return Explanation(case, variant, float(np.median([profile.elapsed_s for profile in rounds])), tuple(hotspots))
