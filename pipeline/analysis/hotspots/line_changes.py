"""The diff of two trees, as where each line went: through shifts, renamed files, and moved or renamed functions."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from itertools import groupby, islice
from typing import TypeVar

from pipeline.model.hotspots import Changes, Edit, Frame, Profile
from pipeline.model.outline import outline

Place = tuple[str, int]
Lines = list[tuple[Place, str]]
"""Those that are not blank, without their indentation."""
_Key = TypeVar("_Key", str, Place, tuple[str, str])
_SIMILAR = 0.5
_LONG_ENOUGH_TO_RECOGNISE = 16
_MOST_PAIRS = 2500
_MOST_EDITS = 3000
_COMMENT = re.compile(r"""\s+#[^"']*$""")
_LONGEST_EDIT = 160


def changes_between(old: Mapping[str, str], new: Mapping[str, str]) -> Changes:
    """From the text of each side's files, by name."""
    before = {file: _lines(file, text) for file, text in old.items() if text != new.get(file)}
    after = {file: _lines(file, text) for file, text in new.items() if text != old.get(file)}
    renamed = _most_alike(
        {file: lines for file, lines in before.items() if file not in new},
        {file: lines for file, lines in after.items() if file not in old},
    )
    old_functions, new_functions = _functions(before, old), _functions(after, new)
    functions = {key: twin for key in old_functions if (twin := (renamed.get(key[0], key[0]), key[1])) in new_functions}
    taken = set(functions.values())
    functions |= _most_alike(
        {key: lines for key, lines in old_functions.items() if key not in functions},
        {key: lines for key, lines in new_functions.items() if key not in taken},
    )
    went: dict[Place, Place] = {}
    edits = [edit for key, twin in functions.items() for edit in _align(old_functions[key], new_functions[twin], went)]
    settled = {place for key in functions for place, _ in old_functions[key]}
    arrived = {place for twin in functions.values() for place, _ in new_functions[twin]}
    for file, lines in before.items():
        edits += _align(_without(lines, settled), _without(after.get(renamed.get(file, file), []), arrived), went)
    unedited = set(went.values())
    # What is left may have gone into another function, as when a helper is split off.
    left = _unique(_without((line for lines in before.values() for line in lines), set(went)))
    came = _unique(_without((line for lines in after.values() for line in lines), unedited))
    went |= {place: came[text] for text, place in left.items() if text in came}
    gone, taken_places = set(went), set(went.values())
    for olds, news in edits:
        went |= _edited(_without(olds, gone), _without(news, taken_places))
    return Changes(
        moves={file: _stretches([(p[1], *went[p]) for p, _ in lines if p in went]) for file, lines in before.items()},
        touched={
            file: tuple((first, first + count - 1) for first, count, _, _ in _stretches(edited))
            for file, lines in after.items()
            if (edited := [(place[1], *place) for place, _ in _without(lines, unedited)])
        },
        files=renamed,
        functions=tuple((*key, *twin) for key, twin in functions.items() if key != twin),
        edits=tuple(islice(_edits(before, after, went, unedited, old, new), _MOST_EDITS)),
    )


def _edits(
    before: Mapping[str, Lines],
    after: Mapping[str, Lines],
    went: Mapping[Place, Place],
    unedited: set[Place],
    old: Mapping[str, str],
    new: Mapping[str, str],
) -> Iterator[Edit]:
    """The files that both sides have come first, since there is a limit."""
    was = {went[place]: text for lines in before.values() for place, text in lines if place in went}
    for file in sorted(after, key=lambda file: file not in old):
        for (_, line), text in _without(after[file], unedited):
            is_comment = text.startswith("#") or _COMMENT.sub("", text) == _COMMENT.sub("", was.get((file, line), ""))
            if line not in outline(new[file]).prose and not is_comment:
                yield Edit(file, outline(new[file]).function_at(line), line, text[:_LONGEST_EDIT])
    for file, lines in before.items():
        following = None
        for place, text in reversed(lines):
            if place in went:
                following = went[place]
            elif following and place[1] not in outline(old[file]).prose and not text.startswith("#"):
                yield Edit(
                    following[0], outline(old[file]).function_at(place[1]), following[1], text[:_LONGEST_EDIT], True
                )


def _lines(file: str, text: str) -> Lines:
    return [((file, number), line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


def _without(lines: Iterable[tuple[Place, str]], places: set[Place]) -> Lines:
    return [line for line in lines if line[0] not in places]


def _unique(lines: Lines) -> dict[str, Place]:
    counts = Counter(text for _, text in lines)
    return {text: place for place, text in lines if counts[text] == 1 and len(text) >= _LONG_ENOUGH_TO_RECOGNISE}


def _functions(files: Mapping[str, Lines], texts: Mapping[str, str]) -> dict[tuple[str, str], Lines]:
    found: dict[tuple[str, str], Lines] = defaultdict(list)
    for file, lines in files.items():
        owner = {number: function.name for function in outline(texts[file]).functions for number in function.lines}
        for line in lines:
            if line[0][1] in owner:
                found[file, owner[line[0][1]]].append(line)
    return dict(found)


def _most_alike(old: Mapping[_Key, Lines], new: Mapping[_Key, Lines]) -> dict[_Key, _Key]:
    """Pairs that share at least half of their lines, as git finds renamed files."""
    holders: dict[str, list[_Key]] = defaultdict(list)
    texts = {key: {text for _, text in lines} for key, lines in new.items()}
    for key, own in texts.items():
        for text in own:
            holders[text].append(key)
    scored = []
    for key, lines in old.items():
        own = {text for _, text in lines}
        # A line such as `else:` says nothing, and would make every pair a candidate.
        candidates = {other for text in own if len(holders.get(text, ())) <= 20 for other in holders.get(text, ())}
        scored += [(len(own & texts[other]) / max(len(own), len(texts[other])), key, other) for other in candidates]
    return _best_pairs(scored)


def _best_pairs(scored: list[tuple[float, _Key, _Key]]) -> dict[_Key, _Key]:
    pairs: dict[_Key, _Key] = {}
    taken = set()
    for score, key, other in sorted(scored, key=lambda entry: (-entry[0], entry[1:])):
        if score >= _SIMILAR and key not in pairs and other not in taken:
            pairs[key] = other
            taken.add(other)
    return pairs


def _align(old: Lines, new: Lines, went: dict[Place, Place]) -> list[tuple[Lines, Lines]]:
    """Adds the equal lines to `went`, and gives the stretches between them."""
    matcher = SequenceMatcher(None, [text for _, text in old], [text for _, text in new], autojunk=len(new) > 2000)
    edits = []
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        olds, news = old[old_start:old_end], new[new_start:new_end]
        if kind == "equal":
            went.update((a, b) for (a, _), (b, _) in zip(olds, news, strict=True))
        else:
            edits.append((olds, news))
    return edits


def _edited(old: Lines, new: Lines) -> dict[Place, Place]:
    if len(old) == len(new) == 1:
        return {old[0][0]: new[0][0]}
    if len(old) * len(new) > _MOST_PAIRS:
        return {}
    return _best_pairs([(_likeness(x, y), a, b) for a, x in old for b, y in new])


def _likeness(old: str, new: str) -> float:
    matcher = SequenceMatcher(None, old[:200], new[:200])
    return matcher.ratio() if matcher.quick_ratio() >= _SIMILAR else 0.0


def _stretches(moves: list[tuple[int, str, int]]) -> tuple[tuple[int, int, str, int], ...]:
    runs = groupby(enumerate(moves), lambda item: (item[1][0] - item[0], item[1][1], item[1][2] - item[0]))
    return tuple((run[0][0], len(run), *run[0][1:]) for run in ([move for _, move in group] for _, group in runs))


class Follower:
    """Puts the baseline's frames at the variant's places. A line that is gone gets its old number, negated."""

    def __init__(self, changes: Changes, baseline: Iterable[Profile], variant: Iterable[Profile]) -> None:
        self._changes = changes
        self._functions = {(file, name): (new_file, new_name) for file, name, new_file, new_name in changes.functions}
        self._old_texts, new_texts = _texts(baseline), _texts(variant)
        self._sampled: dict[Place, dict[Frame, str]] = defaultdict(dict)
        self._by_text: dict[tuple[str, str, str], list[Frame]] = defaultdict(list)
        for frame, text in new_texts.items():
            self._sampled[frame.file, frame.line][frame] = text
            self._by_text[frame.file, frame.function, text].append(frame)
        self.places = {frame: self._follow(frame) for frame in self._old_texts}

    def is_touched(self, frame: Frame) -> bool:
        stretches = self._changes.touched.get(frame.file, ())
        return frame.line < 0 or any(first <= frame.line <= last for first, last in stretches)

    def _follow(self, frame: Frame) -> Frame:
        here = (self._changes.files.get(frame.file, frame.file), frame.function)
        file, function = self._functions.get(frame[:2], here)
        place, text = self._place(frame), self._old_texts[frame]
        if place is None:
            return Frame(file, function, -frame.line)
        moved = Frame(place[0], function, place[1])
        there = self._sampled.get(place, {})
        # The line may have gone into another function, or the two profiles may name its function differently.
        if there and moved not in there and (frame.file in self._changes.moves or text in there.values()):
            moved = next(iter(there))
        if there.get(moved) == text or self.is_touched(moved):
            return moved
        # Stored runs can be of another revision than the diff, or come without one; the text still tells.
        twins = self._by_text.get((file, function, text), [])
        if twins and frame.file not in self._changes.moves:
            unclaimed = [twin for twin in twins if self._old_texts.get(twin) != text]
            return min(unclaimed or [moved], key=lambda twin: abs(twin.line - frame.line))
        return moved

    def _place(self, frame: Frame) -> Place | None:
        if frame.file not in self._changes.moves:
            return frame.file, frame.line
        for first, count, file, line in self._changes.moves[frame.file]:
            if first <= frame.line < first + count:
                return file, line + frame.line - first
        return None


def _texts(profiles: Iterable[Profile]) -> dict[Frame, str]:
    return {
        frame: profile.source.get(frame.file, {}).get(frame.line, "").strip()
        for profile in profiles
        for frame in dict.fromkeys(frame for stack in (*profile.stacks, *profile.awaits) for frame in stack.frames)
    }
