"""The project's files, as `init` reads them."""

import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from variants.git import listing
from variants.git.repository import Repository
from variants.system.errors import UsageError
from variants.system.files import VENDORED, is_third_party
from variants.system.text import read_text

LIMIT_MB = 4
MOST_FILES = 200_000
# Matches the folders that hold only benchmarks. It is strict, since every side gets the same copy of such a folder. If
# it also held the code under test, all sides would be the same.
_BENCHMARK_FOLDER = re.compile(
    r"(.*/)?(asv_|py|micro|g)?bench(es|marks?|marking)?([_-]tests?)?|(tests?/)?perf([_-]tests?)?|tests?/performance",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Tree:
    folder: Path
    names: tuple[str, ...]
    """The files that git does not ignore, as paths from `folder`."""

    @classmethod
    def of(cls, folder: Path, repository: Repository) -> "Tree":
        visible = listing.visible(repository, str(folder.relative_to(repository.root)))
        if len(visible) > MOST_FILES:
            raise UsageError(f"{folder} has over {MOST_FILES:,} files. Run init in the folder of one project.")
        names = [os.path.relpath(repository.root / name, folder) for name in visible if name.isprintable()]
        above = {str(up) for name in names for up in PurePosixPath(name).parents if up.name}
        environments = tuple(f"{name}/" for name in above if is_third_party(folder / name))
        return cls(folder, tuple(sorted(name for name in names if not name.startswith(environments))))

    def own(self, pattern: str) -> list[str]:
        """Returns the files whose names match, without those in vendored copies of other people's projects."""
        return [name for name in self.names if re.search(pattern, name) and not VENDORED.search(name)]

    def text(self, name: str) -> str:
        """Returns a file's text, for searching. It is empty if the file is absent, unreadable or too large."""
        with contextlib.suppress(UsageError):
            if (self.folder / name).is_file():
                return read_text(self.folder / name, "a source file", LIMIT_MB)
        return ""


def benchmark_folder(name: str) -> str | None:
    """Returns the outermost folder around this file that, by its name, holds only benchmarks."""
    folders = reversed(PurePosixPath(name).parents)
    return next((str(folder) for folder in folders if _BENCHMARK_FOLDER.fullmatch(str(folder))), None)
