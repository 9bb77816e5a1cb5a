"""Read what `go tool pprof -raw` prints: the samples, each with the numbers of its locations, and those locations."""

import re
from collections import defaultdict

from pipeline.instruments.compiled.stacks import Chain
from pipeline.instruments.compiled.symbols import Symbol

_SAMPLE = re.compile(r"^\s*\d+\s+(\d+): ([\d ]+)$", re.MULTILINE)
_LOCATION = re.compile(r"^\s*(\d+): 0x[0-9a-f]+ (?:M=\d+ )?", re.MULTILINE)
_LINE = re.compile(r"^\s*(\S+) (.+?):(\d+)(?::\d+)? s=", re.MULTILINE)


def samples_in(text: str, binary: str) -> dict[Chain, float]:
    """Return the seconds of each call stack, outermost frame first. A damaged text raises ValueError or LookupError."""
    samples, locations = text.split("\nLocations\n")
    _, *pieces = _LOCATION.split(locations.partition("\nMappings\n")[0])
    # A location has a line for each function that was inlined there, innermost first.
    symbols = {
        number: [Symbol(binary, function, file, int(line)) for function, file, line in _LINE.findall(lines)]
        for number, lines in zip(pieces[::2], pieces[1::2], strict=True)
    }
    seconds: dict[Chain, float] = defaultdict(float)
    for nanoseconds, numbers in _SAMPLE.findall(samples):
        innermost_first = [symbol for number in numbers.split() for symbol in symbols[number]]
        seconds[tuple(reversed(innermost_first))] += int(nanoseconds) / 1e9
    return seconds
