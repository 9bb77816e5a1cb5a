"""Which pinned packages would be compiled from source, and whether another installed Python avoids that."""

import json
import re
from pathlib import Path

from variants.build.uv import Uv
from variants.system.errors import BuildError

_WITHOUT_WHEEL = re.compile(r"([\w.-]+)==(\S+)\s+has\s+no\s+(?:usable\s+)?wheels")
_OLDEST_MINOR = 9


def without_wheels(pins: str, python: str, uv: Uv, scratch: Path) -> list[str]:
    """As 'numpy 1.26.4'. uv names one at a time."""
    found: dict[str, str] = {}
    lines = [line for line in pins.splitlines() if line.startswith("--") or re.match(r"[\w.-]+==", line)]
    while True:
        (scratch / "asked.txt").write_text("\n".join(line for line in lines if line.partition("==")[0] not in found))
        options = ("--quiet", "--no-deps", "--only-binary", ":all:", "--python", python)
        try:
            uv.run("pip", "compile", *options, "asked.txt", cwd=scratch, log=scratch / "asked.log", what="uv")
        except BuildError as error:
            if (named := _WITHOUT_WHEEL.search(str(error))) and named[1] not in found:
                found[named[1]] = named[2]
                continue
        return [f"{name} {version}" for name, version in found.items()]


def python_with_wheels(pins: str, uv: Uv, scratch: Path) -> str:
    """Ours, or else the newest installed one for which the fewest packages lack a wheel."""
    lacking = {uv.python: without_wheels(pins, uv.python, uv, scratch)}
    for python in installed(uv, scratch).values() if lacking[uv.python] else ():
        lacking[python] = without_wheels(pins, python, uv, scratch)
        if not lacking[python]:
            break
    return min(lacking, key=lambda python: len(lacking[python]))


def installed(uv: Uv, scratch: Path) -> dict[int, str]:
    """A Python for each minor version, newest first."""
    log = scratch / "pythons.log"
    output = uv.run(
        "python", "list", "--only-installed", "--output-format", "json", cwd=scratch, log=log, what="Listing Pythons"
    )
    listed = json.loads(next(line for line in output.splitlines() if line.startswith("[")))
    plain = [one for one in listed if (one["implementation"], one["variant"]) == ("cpython", "default")]
    by_minor = {one["version_parts"]["minor"]: one["path"] for one in reversed(plain)}
    return {minor: by_minor[minor] for minor in sorted(by_minor, reverse=True) if minor >= _OLDEST_MINOR}
