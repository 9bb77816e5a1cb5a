"""Which pinned packages would be compiled from source, and whether another installed Python avoids that."""

import json
import re
from pathlib import Path

from variants.build.uv import Uv
from variants.system.errors import BuildError

_WITHOUT_WHEEL = re.compile(r"([\w.-]+)==(\S+)\s+has\s+no\s+(?:usable\s+)?wheels")
_OLDEST_MINOR = 9


def without_wheels(pins: str, python: str, uv: Uv, scratch: Path) -> list[str]:
    """Return the pinned packages that have no wheel for this Python, in the form 'numpy 1.26.4'.

    uv's error names only one at a time, so it is asked again without each one that it has named.
    """
    lacking: dict[str, str] = {}
    lines = [line for line in pins.splitlines() if line.startswith("--") or re.match(r"[\w.-]+==", line)]
    while True:
        (scratch / "asked.txt").write_text("\n".join(line for line in lines if line.partition("==")[0] not in lacking))
        options = ("--quiet", "--no-deps", "--only-binary", ":all:", "--python", python)
        try:
            uv.run("pip", "compile", *options, "asked.txt", cwd=scratch, log=scratch / "asked.log", what="uv")
        except BuildError as error:
            if (named := _WITHOUT_WHEEL.search(str(error))) and named[1] not in lacking:
                lacking[named[1]] = named[2]
                continue
        return [f"{name} {version}" for name, version in lacking.items()]


def python_with_wheels(pins: str, uv: Uv, scratch: Path) -> str:
    """Return our own Python, or else the newest installed one for which the fewest packages lack a wheel."""
    lacking = {uv.python: without_wheels(pins, uv.python, uv, scratch)}
    if not lacking[uv.python]:
        return uv.python
    for python in installed(uv, scratch).values():
        lacking[python] = without_wheels(pins, python, uv, scratch)
        if not lacking[python]:
            break
    return min(lacking, key=lambda python: len(lacking[python]))


def installed(uv: Uv, scratch: Path) -> dict[int, str]:
    """Return the path of an installed CPython for each minor version from 3.9 on, newest first."""
    log = scratch / "pythons.log"
    output = uv.run(
        "python", "list", "--only-installed", "--output-format", "json", cwd=scratch, log=log, what="Listing Pythons"
    )
    listed = json.loads(next(line for line in output.splitlines() if line.startswith("[")))
    plain = [python for python in listed if (python["implementation"], python["variant"]) == ("cpython", "default")]
    by_minor = {python["version_parts"]["minor"]: python["path"] for python in reversed(plain)}
    return {minor: by_minor[minor] for minor in sorted(by_minor, reverse=True) if minor >= _OLDEST_MINOR}
