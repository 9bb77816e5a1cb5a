"""The two things the benchmark is made of: a project that can be written out, and a plant that can be applied to it."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

DRIVERS = Path(__file__).parent / "drivers"


@dataclass(frozen=True)
class Project:
    """Real source from Debian packages, with the driver and build files kept in `drivers/<name>/`."""

    name: str
    language: Literal["c", "c++", "rust"]
    packages: tuple[str, ...]
    program: str
    sources: tuple[tuple[str, str], ...]  # Each pair is an installed file or folder and its place in the project.

    def write(self, folder: Path) -> None:
        """Write the project, without any plant, into the folder. Every file gets a fresh modification time."""
        for installed, _ in self.sources:
            if not Path(installed).exists():
                raise SystemExit(
                    f"The project {self.name} needs {installed} from Debian 12. "
                    f"Run: apt-get install -y --no-install-recommends {' '.join(self.packages)}"
                )
        _copy(DRIVERS / self.name, folder)
        for installed, place in self.sources:
            _copy(Path(installed), folder / place)


@dataclass(frozen=True)
class Edit:
    """A replacement of text that occurs exactly once in a file."""

    file: str
    old: str
    new: str


@dataclass(frozen=True)
class Site:
    """The line of a planted file on which `text` starts.

    The text must be unique in the file. Where it is not, `after` is unique and the site is the first match from there.
    """

    file: str
    text: str
    after: str = ""


@dataclass(frozen=True)
class Plant:
    """One regression: the edits that cause it, and the lines that do the added work or allocate the added bytes."""

    project: str
    kind: str
    metric: Literal["time", "memory"]
    functions: tuple[str, ...]
    edits: tuple[Edit, ...]
    sites: tuple[Site, ...]

    def apply(self, folder: Path) -> None:
        """Plant the regression in a freshly written project. No file changes unless every edit matches."""
        texts = {edit.file: _read(folder / edit.file) for edit in self.edits}
        for edit in self.edits:
            _find_once(texts[edit.file], edit.old, edit.file)
            texts[edit.file] = texts[edit.file].replace(edit.old, edit.new)
        for file, text in texts.items():
            (folder / file).write_bytes(text.encode())

    def lines(self, folder: Path) -> list[tuple[str, int]]:
        """Return the relative file and the line number of each site in the planted tree."""
        found = []
        for site in self.sites:
            text = _read(folder / site.file)
            offset = text.index(site.text, _find_once(text, site.after or site.text, site.file))
            found.append((site.file, text.count("\n", 0, offset) + 1))
        return found


def _copy(source: Path, target: Path) -> None:
    if source.is_dir():
        for child in source.iterdir():
            _copy(child, target / child.name)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)


def _read(path: Path) -> str:
    return path.read_bytes().decode()


def _find_once(text: str, anchor: str, file: str) -> int:
    count = text.count(anchor)
    if count != 1:
        raise ValueError(f"Expected {anchor!r} once in {file}, but found it {count} times.")
    return text.index(anchor)
