"""Works out where each line of the baseline went in the variant, so that the two sides' profiles can be matched.

Lines are followed through insertions above them, renamed files, and moved or renamed functions.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from itertools import groupby, islice
from typing import TypeVar

from pipeline.analysis.hotspots import braces
from pipeline.model.hotspots import Changes, Edit, Frame, Profile
from pipeline.model.outline import outline

Place = tuple[str, int]
"""A file's name and a line number."""
Lines = list[tuple[Place, str]]
"""Lines with their places. Blank lines are left out, and the text has no indentation."""
_Key = TypeVar("_Key", str, Place, tuple[str, str])
_SIMILAR = 0.5
"""Two files, functions or lines are taken for versions of each other if their similarity is at least this."""
_LONG_ENOUGH_TO_RECOGNISE = 16
"""A line that moved to another function is recognised only if it has this many characters."""
_MOST_PAIRS = 2500
"""Edited lines are not matched within a stretch that would take more comparisons than this."""
_MOST_EDITS = 3000
_COMMENT = re.compile(r"""\s+#[^"']*$""")
_SLASHED_COMMENT = re.compile(r"""\s+//[^"]*$""")
_LONGEST_EDIT = 160


def changes_between(old: Mapping[str, str], new: Mapping[str, str]) -> Changes:
    """Returns how the variant's files differ from the baseline's. Each side is given as its files' text by name."""
    before = {file: _lines(file, text) for file, text in old.items() if text != new.get(file)}
    after = {file: _lines(file, text) for file, text in new.items() if text != old.get(file)}
    # Match the files, then the functions: by name first, and the remaining ones by their content.
    renamed = _most_alike(
        {file: lines for file, lines in before.items() if file not in new},
        {file: lines for file, lines in after.items() if file not in old},
    )
    old_functions, new_functions = _functions(before, old), _functions(after, new)
    functions = {
        key: match for key in old_functions if (match := (renamed.get(key[0], key[0]), key[1])) in new_functions
    }
    taken = set(functions.values())
    functions |= _most_alike(
        {key: lines for key, lines in old_functions.items() if key not in functions},
        {key: lines for key, lines in new_functions.items() if key not in taken},
    )
    # Match the equal lines: within matched functions first, and then in the rest of each file.
    moved_to: dict[Place, Place] = {}
    edits = [
        edit for key, match in functions.items() for edit in _align(old_functions[key], new_functions[match], moved_to)
    ]
    settled = {place for key in functions for place, _ in old_functions[key]}
    arrived = {place for match in functions.values() for place, _ in new_functions[match]}
    for file, lines in before.items():
        edits += _align(_without(lines, settled), _without(after.get(renamed.get(file, file), []), arrived), moved_to)
    unedited = set(moved_to.values())
    # The lines that are still unmatched may have moved into another function, as when a helper is split off.
    left = _unique(_without((line for lines in before.values() for line in lines), set(moved_to)))
    came = _unique(_without((line for lines in after.values() for line in lines), unedited))
    moved_to |= {place: came[text] for text, place in left.items() if text in came}
    # Last, match the lines that were edited, by their similarity.
    gone, taken_places = set(moved_to), set(moved_to.values())
    for olds, news in edits:
        moved_to |= _edited(_without(olds, gone), _without(news, taken_places))
    return Changes(
        moves={
            file: _stretches([(place[1], *moved_to[place]) for place, _ in lines if place in moved_to])
            for file, lines in before.items()
        },
        touched={
            file: tuple((first, first + count - 1) for first, count, _, _ in _stretches(edited))
            for file, lines in after.items()
            if (edited := [(place[1], *place) for place, _ in _without(lines, unedited)])
        },
        files=renamed,
        functions=tuple((*key, *match) for key, match in functions.items() if key != match),
        edits=tuple(islice(_edits(before, after, moved_to, unedited, old, new), _MOST_EDITS)),
    )


def _edits(
    before: Mapping[str, Lines],
    after: Mapping[str, Lines],
    moved_to: Mapping[Place, Place],
    unedited: set[Place],
    old: Mapping[str, str],
    new: Mapping[str, str],
) -> Iterator[Edit]:
    """Yields the added and changed lines of code, and then the removed ones. Comments and docstrings do not count.

    The files that both sides have come before new files, since only the first _MOST_EDITS edits are kept.
    """
    was = {moved_to[place]: text for lines in before.values() for place, text in lines if place in moved_to}
    for file in sorted(after, key=lambda file: file not in old):
        source = _SourceFile(file, new[file])
        for (_, line), text in _without(after[file], unedited):
            if source.is_code(line) and source.without_comment(text) != source.without_comment(
                was.get((file, line), "")
            ):
                yield Edit(file, source.function_at(line), line, text[:_LONGEST_EDIT])
    for file, lines in before.items():
        source, following = _SourceFile(file, old[file]), None
        for place, text in reversed(lines):
            if place in moved_to:
                following = moved_to[place]
            elif following and source.is_code(place[1]):
                yield Edit(following[0], source.function_at(place[1]), following[1], text[:_LONGEST_EDIT], True)


class _SourceFile:
    """What is asked of a file's text, in Python or in a language with braces."""

    def __init__(self, file: str, text: str) -> None:
        self._text, self._lines, self._has_braces = text, text.split("\n"), braces.has_braces(file)

    def is_code(self, line: int) -> bool:
        text = self._lines[line - 1].strip()
        if self._has_braces:
            return not text.startswith(braces.COMMENT_STARTS) and bool(text.strip("{}();*"))
        return not text.startswith("#") and line not in outline(self._text).prose

    def without_comment(self, text: str) -> str:
        return (_SLASHED_COMMENT if self._has_braces else _COMMENT).sub("", text)

    def function_at(self, line: int) -> str:
        return braces.function_at(self._lines, line) if self._has_braces else outline(self._text).function_at(line)


def _lines(file: str, text: str) -> Lines:
    return [((file, number), line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


def _without(lines: Iterable[tuple[Place, str]], places: set[Place]) -> Lines:
    return [line for line in lines if line[0] not in places]


def _unique(lines: Lines) -> dict[str, Place]:
    """Returns the place of each text that occurs only once, and is long enough to be recognised elsewhere."""
    counts = Counter(text for _, text in lines)
    return {text: place for place, text in lines if counts[text] == 1 and len(text) >= _LONG_ENOUGH_TO_RECOGNISE}


def _functions(files: Mapping[str, Lines], texts: Mapping[str, str]) -> dict[tuple[str, str], Lines]:
    """Returns the lines of each function, by its file and name."""
    lines_of: dict[tuple[str, str], Lines] = defaultdict(list)
    for file, lines in files.items():
        function_at = {
            number: function.name for function in outline(texts[file]).functions for number in function.lines
        }
        for line in lines:
            if line[0][1] in function_at:
                lines_of[file, function_at[line[0][1]]].append(line)
    return dict(lines_of)


def _most_alike(old: Mapping[_Key, Lines], new: Mapping[_Key, Lines]) -> dict[_Key, _Key]:
    """Pairs the files or functions that share at least half of their lines, much as git finds renamed files."""
    holders: dict[str, list[_Key]] = defaultdict(list)
    texts = {key: {text for _, text in lines} for key, lines in new.items()}
    for key, key_texts in texts.items():
        for text in key_texts:
            holders[text].append(key)
    scored = []
    for key, lines in old.items():
        key_texts = {text for _, text in lines}
        # Lines that occur in many places, such as `else:`, are ignored here: they would make every pair a candidate.
        candidates = {
            other for text in key_texts if len(holders.get(text, ())) <= 20 for other in holders.get(text, ())
        }
        scored += [
            (len(key_texts & texts[other]) / max(len(key_texts), len(texts[other])), key, other) for other in candidates
        ]
    return _best_pairs(scored)


def _best_pairs(scored: list[tuple[float, _Key, _Key]]) -> dict[_Key, _Key]:
    """Takes the most similar pairs first, and uses each old and each new key at most once."""
    pairs: dict[_Key, _Key] = {}
    taken = set()
    for score, key, other in sorted(scored, key=lambda entry: (-entry[0], entry[1:])):
        if score >= _SIMILAR and key not in pairs and other not in taken:
            pairs[key] = other
            taken.add(other)
    return pairs


def _align(old: Lines, new: Lines, moved_to: dict[Place, Place]) -> list[tuple[Lines, Lines]]:
    """Adds the equal lines to `moved_to`, and returns the old and new stretches that lie between them."""
    # The equal lines at both ends are matched first, since the matcher is slow on the rest of a long file.
    start = _equal_at_the_start(old, new)
    end = _equal_at_the_start(old[start:][::-1], new[start:][::-1])
    for position in (*range(start), *range(-end, 0)):
        moved_to[old[position][0]] = new[position][0]
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    matcher = SequenceMatcher(None, [text for _, text in old], [text for _, text in new], autojunk=len(new) > 2000)
    edits = []
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        olds, news = old[old_start:old_end], new[new_start:new_end]
        if kind == "equal":
            moved_to.update((a, b) for (a, _), (b, _) in zip(olds, news, strict=True))
        else:
            edits.append((olds, news))
    return edits


def _equal_at_the_start(old: Lines, new: Lines) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((position for position, (a, b) in pairs if a[1] != b[1]), min(len(old), len(new)))


def _edited(old: Lines, new: Lines) -> dict[Place, Place]:
    """Pairs the old and the new lines of one edited stretch by the similarity of their text."""
    if len(old) == len(new) == 1:
        return {old[0][0]: new[0][0]}
    if len(old) * len(new) > _MOST_PAIRS:
        return {}
    return _best_pairs([(_likeness(x, y), a, b) for a, x in old for b, y in new])


def _likeness(old: str, new: str) -> float:
    matcher = SequenceMatcher(None, old[:200], new[:200])
    return matcher.ratio() if matcher.quick_ratio() >= _SIMILAR else 0.0


def _stretches(moves: list[tuple[int, str, int]]) -> tuple[tuple[int, int, str, int], ...]:
    """Merges consecutive lines that moved together into the entries of `Changes.moves`.

    Each move is an old line, a new file and a new line: (1, "a.py", 5) and (2, "a.py", 6) give (1, 2, "a.py", 5).
    """

    def offsets(numbered: tuple[int, tuple[int, str, int]]) -> tuple[int, str, int]:
        index, (old_line, file, new_line) = numbered
        return old_line - index, file, new_line - index

    stretches = []
    for _, group in groupby(enumerate(moves), offsets):
        together = [move for _, move in group]
        old_line, file, new_line = together[0]
        stretches.append((old_line, len(together), file, new_line))
    return tuple(stretches)


class Follower:
    """Maps each frame of the baseline to its place in the variant. A line that is gone gets its old number, negated."""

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
        """Returns whether the variant added, edited or removed the frame's line."""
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
        # Stored runs may be of another revision than the diff, or there may be no diff. The line is then found by its
        # text.
        same_text = self._by_text.get((file, function, text), [])
        if same_text and frame.file not in self._changes.moves:
            unclaimed = [other for other in same_text if self._old_texts.get(other) != text]
            return min(unclaimed or [moved], key=lambda other: abs(other.line - frame.line))
        return moved

    def _place(self, frame: Frame) -> Place | None:
        """Returns where the diff puts the frame's line, or None if the line is gone."""
        if frame.file not in self._changes.moves or not frame.line:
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
