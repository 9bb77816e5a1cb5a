"""Turns the events of `go test -json` into the text that `go test` would have printed."""

import json
import re
from collections import defaultdict

EVENT = r'"Output":\s*"(?:goarch: |[^"\n]* ns/op)|"Test":\s*"Benchmark'
_START = re.compile(r'^[ \t]*(?=\{\s*"(?:Time|Action|Package|ImportPath|Test|Output|Elapsed)"\s*:)', re.MULTILINE)


def as_text(text: str) -> tuple[str, int]:
    """Returns the plain text, and the number of damaged events.

    The events of packages that ran at the same time are interleaved, so the output is grouped by package.
    """
    plain, *pieces = _START.split(text)
    outside, damaged, decoder = [plain], 0, json.JSONDecoder(strict=False)
    packages: dict[str, list[str]] = defaultdict(list)
    for piece in pieces:
        try:
            event, end = decoder.raw_decode(piece)
        except (ValueError, RecursionError):
            damaged, event, end = damaged + 1, {}, piece.find("\n") + 1 or len(piece)
        if "Action" in event and isinstance(event.get("Output"), str):
            packages[str(event.get("Package", ""))].append(event["Output"])
        outside.append(piece[end:])
    named = (f"pkg: {package}\n" * bool(package) + "".join(outputs) for package, outputs in packages.items())
    return "\n".join(["".join(outside), *named]), damaged
