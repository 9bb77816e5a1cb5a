"""Where a project's asv benchmarks are."""

import posixpath
from collections.abc import Iterable
from pathlib import Path

from variants.git.repository import GitError, git
from variants.system.errors import UsageError
from variants.system.files import VENDORED, is_third_party, source_files
from variants.system.text import read_commented_json

LIMIT_MB = 4
_NAMES = ("asv.conf.json", "asv.conf.jsonc")


def nearest(names: Iterable[str]) -> str | None:
    """Pick asv's configuration among a project's files: the one fewest folders down, outside vendored code."""
    configurations = [name for name in names if posixpath.basename(name) in _NAMES and not VENDORED.search(name)]
    return min(configurations, key=lambda name: (name.count("/"), name.endswith("c"), name), default=None)


def _candidates(project: Path) -> list[str]:
    """List the project's asv configurations: those at most one folder down, or else any deeper ones.

    Among the deeper ones, those that git ignores are left out, because builds and asv itself keep copies there.
    """
    near = (file for pattern in ("", "*/") for name in _NAMES for file in project.glob(pattern + name))
    if names := [file.relative_to(project).as_posix() for file in near]:
        return names
    try:
        listed = git(project, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", "*/asv.conf.json*")
    except (GitError, UsageError):
        return [name for name in source_files(project) if ".asv/" not in name]
    names = [name for name in listed.split("\0") if (project / name).is_file()]
    return [name for name in names if not any(is_third_party(project / up) for up in Path(name).parents[:-1])]


def benchmark_folder(project: Path, where: str) -> str:
    """Return the benchmarks' folder, relative to the project. `where` names the test in an error message."""
    candidates = _candidates(project)
    configuration = nearest(candidates) or next((name for name in candidates if name.count("/") == 1), None)
    if not configuration:
        raise UsageError(
            f"{where} has the format asv, but there is no {_NAMES[0]} in {project} or below it. "
            'Add one, if only with {"benchmark_dir": "benchmarks"}.'
        )
    file = project / configuration
    named = read_commented_json(file, "asv's configuration", LIMIT_MB).get("benchmark_dir") or "benchmarks"
    if not isinstance(named, str) or posixpath.isabs(named):
        raise UsageError(f"{file}: benchmark_dir is {named!r}. Make it a folder's name relative to that file.")
    folder = posixpath.normpath(posixpath.join(file.parent.relative_to(project).as_posix(), named))
    if folder == "." or folder.startswith(".."):
        raise UsageError(f"{file}: benchmark_dir is '{named}'. Keep the benchmarks in a folder inside {project}.")
    return folder
