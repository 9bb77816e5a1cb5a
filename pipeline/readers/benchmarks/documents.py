"""Finds the JSON documents of a harness in a text that may hold several of them, and other lines too."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from pipeline.readers.benchmarks.results import UnreadableError

Document = dict[str, Any]
_Shape = TypeVar("_Shape", bound=BaseModel)
_START = re.compile(
    r'\{\s*"(?:context|machine_info|commit_info)"\s*:\s*\{|\{\s*"benchmarks"\s*:\s*\['
    # The benchmarked program may print lines between the opening brace and the first key.
    r'|\{\n(?:(?!\{$).*\n){1,20}? +"context": \{',
    re.MULTILINE,
)
_LIST_OF_RESULTS = re.compile(r'"benchmarks": \[\n.*\{\n.*"(?:name|group)": ')
_DECODER = json.JSONDecoder(strict=False)


def documents(text: str, salvage: Callable[[str], Document | None] = lambda text: None) -> Iterator[Document]:
    """Yields every JSON object in `text` that has the key "benchmarks".

    If an object is not valid JSON, `salvage` gets its text to repair. If that returns None, UnreadableError is raised.
    """
    with contextlib.suppress(ValueError, RecursionError):
        whole = _DECODER.decode(text)
        if isinstance(whole, dict) and "benchmarks" in whole:
            yield whole
            return
    position = count = 0
    while start := _START.search(text, position):
        try:
            found, position = _DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            following = _START.search(text, start.end())
            position = following.start() if following else len(text)
            if (found := salvage(text[start.start() : position])) is None:
                raise UnreadableError(f"the JSON is cut off or damaged ({error})") from None
        if "benchmarks" in found:
            count += 1
            yield found
    if count < len(_LIST_OF_RESULTS.findall(text)):
        raise UnreadableError("the JSON is cut off or damaged (its start is lost, or unknown text is before its lines)")


def validated(document: Document, shape: type[_Shape]) -> _Shape:
    try:
        return shape.model_validate(document)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        where = ".".join(map(str, first["loc"]))
        raise UnreadableError(f"the JSON is cut off or damaged ({first['msg']} at {where})") from None
