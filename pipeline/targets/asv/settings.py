"""Where a project's asv benchmarks are."""

import posixpath
from pathlib import Path

from variants.system.errors import UsageError
from variants.system.text import read_commented_json

LIMIT_MB = 4
_NAMES = ("asv.conf.json", "asv.conf.jsonc")


def benchmark_folder(project: Path, where: str) -> str:
    """Relative to the project. asv's configuration lies there, or in a folder just below."""
    files = [file for pattern in ("", "*/") for name in _NAMES for file in sorted(project.glob(pattern + name))]
    if not files:
        raise UsageError(
            f"{where} has the format asv, but there is no {_NAMES[0]} in {project} or a folder just below. "
            'Add one, if only with {"benchmark_dir": "benchmarks"}.'
        )
    named = read_commented_json(files[0], "asv's configuration", LIMIT_MB).get("benchmark_dir") or "benchmarks"
    if not isinstance(named, str) or posixpath.isabs(named):
        raise UsageError(f"{files[0]}: benchmark_dir is {named!r}. Make it a folder's name relative to that file.")
    folder = posixpath.normpath(posixpath.join(files[0].parent.relative_to(project).as_posix(), named))
    if folder == "." or folder.startswith(".."):
        raise UsageError(f"{files[0]}: benchmark_dir is '{named}'. Keep the benchmarks in a folder inside {project}.")
    return folder
