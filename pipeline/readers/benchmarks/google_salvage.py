"""Recovers Google Benchmark's JSON from stdout, where the benchmarked program has printed other lines into it."""

import contextlib
import json
import re

from pipeline.readers.benchmarks.documents import Document

# The library writes one key to a line.
_PAIR = re.compile(r'^[ \t]+("(?:[^"\\\n]|\\.)*": (?:"(?:[^"\\\n]|\\.)*"|[-+.\w]+)),?[ \t]*$', re.MULTILINE)
_LIST = re.compile(r'"benchmarks": \[')
_ENTRY = re.compile(r'^(?=[ \t]+"name": )', re.MULTILINE)
_END_OF_ENTRY = re.compile(r"^[ \t]+\}", re.MULTILINE)
_END_OF_LIST = re.compile(r"^[ \t]+\][ \t]*$", re.MULTILINE)


def salvaged(text: str) -> Document | None:
    """The document, rebuilt from the lines that hold a key and a value. It is None if the text was cut off."""
    start = _LIST.search(text)
    if not start:
        return None
    before, *entries = _ENTRY.split(text[start.end() :])
    if not (_END_OF_LIST.search(entries[-1] if entries else before) and all(map(_END_OF_ENTRY.search, entries))):
        return None
    head = text[: start.start()]
    context = _pairs(head)
    with contextlib.suppress(ValueError, RecursionError):
        context = json.JSONDecoder().raw_decode(head, head.index("{", head.index('"context"')))[0]
    return {"context": context, "benchmarks": [_pairs(_END_OF_ENTRY.split(entry)[0]) for entry in entries]}


def _pairs(text: str) -> Document:
    pairs: Document = {}
    for pair in _PAIR.findall(text):
        with contextlib.suppress(ValueError):
            pairs |= json.loads(f"{{{pair}}}", strict=False)
    return pairs
