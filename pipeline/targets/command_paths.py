"""Translate the paths in a command that was typed in the user's checkout, so that it runs in a side's folder.

A file that git tracks becomes the side's own version. An untracked script or input goes into the *harness*, which here
means the files that every side gets from the user's checkout. A file that was built from the checkout is refused, since
no side would have its own.
"""

import json
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from pipeline.targets.config import FILE_NAME
from pipeline.targets.harness import users_files
from variants.build.file_kinds import is_elf, is_runnable, is_source
from variants.build.harness import Harness, freeze, is_within, names_under
from variants.git import listing
from variants.git.repository import Repository
from variants.system.errors import UsageError
from variants.system.files import is_third_party, start_of
from variants.system.text import decode_output

SOURCE = "\0source\0"
"""Stands for the side's copy of the checkout."""
_CACHE_BYTES = 4 << 20
_BUILT = re.compile(r"\.(so[.\d]*|a|o|jar|class|pyc|whl|wasm)$|(^|/)(CMakeCache\.txt|build\.ninja)$")


class CommandPaths:
    """Translates the words of one command for the sides, and notes which files the sides need for them."""

    def __init__(self, root: Path, start: Path, repository: Repository | None, args: Sequence[str]) -> None:
        """`args` is the command, `start` is the folder in which it was typed, and `root` is the top of the checkout.

        `repository` is None if the user supplied the sides as folders, as with --baseline-dir. Such folders already
        have all their files.
        """
        self.root, self.start, self.args, self._repository = root, start, args, repository
        self.needed: list[str] = []
        """The files that each side must have. Like the paths in the next two lists, they are relative to `root`."""
        self.own_inputs: list[str] = []
        """The data and tests of which each side uses its own version."""
        self._for_harness: list[str] = []
        """The files and folders of which every side gets the user's copy."""

    def harness(self) -> Harness | None:
        """Return the harness with the scripts and inputs that no revision has, or None if the command names none."""
        noted = self._for_harness
        paths = [path for path in dict.fromkeys(noted) if not is_within(os.path.dirname(path), noted)]
        files = {name: file for path in paths for name, file in self._files(path).items()}
        return freeze(paths, files) if files else None

    def is_project_file(self, path: Path) -> bool:
        return self._from_root(path) is not None

    def program(self, word: str, *, is_file: bool = False) -> str:
        """Translate the word that names the program.

        A name without a slash is left to PATH, unless `is_file` is set.
        """
        if "/" not in word and not is_file:
            return word
        name = self._from_root(self.start / word)
        if name is None:
            path = os.path.normpath(self.start / word)
            if not os.path.exists(path):
                raise UsageError(f"There is no {path}. Correct the path.")
            self._check_outside(Path(path), word)
            return path
        self._note(name, word, is_program=True)
        return self._placed(word, name)

    def module(self, module: str) -> None:
        """Note the module of `python -m`, if git does not track it.

        It may be a new benchmark, which every side needs.
        """
        stem = self.start / module.replace(".", "/")
        for path in (stem / "__main__.py", stem.with_suffix(".py")):
            if path.is_file() and (name := self._from_root(path)) and not self._is_tracked(name):
                is_new_package = path.name == "__main__.py" and not self._is_tracked(os.path.dirname(name))
                self._note(os.path.dirname(name) if is_new_package else name, module, is_program=True)
                return

    def argument(self, word: str) -> str:
        """Translate an argument that may hold a path, as in `data.csv`, `--input=data.csv` or `tests/a.py::test_b`."""
        match = re.fullmatch(r"(-[\w-]+=|\w+=|)(.+?)(::.*|)", word, re.DOTALL)
        if not match or not self._is_path(match[2]):
            return self.in_text(word)
        before, value, after = match.groups()
        name = self._from_root(self.start / value)
        if name is None:
            self._check_outside(self.start / value, value)
            return f"{before}{value if os.path.isabs(value) else os.path.normpath(self.start / value)}{after}"
        if os.path.exists(self.root / name):
            self._note(name, value, is_program=False)
        return f"{before}{self._placed(value, name)}{after}"

    def in_text(self, text: str) -> str:
        """Translate the absolute paths into the checkout inside a longer text, such as a shell script or a search path.

        A path that exists but that git does not track stays as it is. If a side uses it, `variants/build/own_code.py`
        judges that in the warm-up.
        """

        def translated(match: re.Match[str]) -> str:
            name = self._from_root(Path(match[0]))
            is_own = name is not None and (self._is_tracked(name) or not os.path.exists(match[0]))
            return os.path.normpath(f"{SOURCE}/{name}") if is_own else match[0]

        return re.sub(rf"(?<![\w./]){re.escape(str(self.root))}(?![\w.-])[^\s\"';:,|&<>()]*", translated, text)

    def _is_path(self, value: str) -> bool:
        """Return whether the value is an existing path, or looks like an output file in an existing folder."""
        is_output = "/" in value and not re.search(r"[\s:;,]", os.path.basename(value))
        return os.path.exists(self.start / value) or (is_output and os.path.isdir((self.start / value).parent))

    def _from_root(self, path: Path) -> str | None:
        """Return the path relative to the checkout's root, or None if it does not belong to the project.

        Paths outside the checkout, in git's own folder or in an untracked virtual environment do not belong to it.
        """
        plain = Path(os.path.normpath(path))
        # The checkout may have been named through a link.
        tops = [folder for folder in (plain, *plain.parents) if os.path.realpath(folder) == str(self.root)]
        if not tops:
            return None
        name = plain.relative_to(tops[-1])
        if ".git" in name.parts:
            return None
        is_foreign = any(is_third_party(self.root / part) for part in (name, *name.parents) if part.name)
        return None if is_foreign and not self._is_tracked(str(name)) else str(name)

    def _placed(self, word: str, name: str) -> str:
        """Return the word as a side gets it. A relative path that stays inside the checkout works there unchanged."""
        climbs_out = os.path.normpath(os.path.join(os.path.relpath(self.start, self.root), word)).startswith("../")
        if not (os.path.isabs(word) or climbs_out):
            return word
        trailing_slash = "/" if word.endswith("/") else ""
        return os.path.normpath(f"{SOURCE}/{name}") + trailing_slash

    def _is_tracked(self, name: str) -> bool:
        repository = self._repository
        if repository is None or listing.tracked(repository, name):
            return True
        # Git lists neither what is in a submodule nor what lies behind a link.
        above = [str(folder) for folder in Path(name).parents if folder.name]
        gateways = [
            folder for folder in above if (self.root / folder).is_symlink() or (self.root / folder / ".git").exists()
        ]
        return any(listing.tracked(repository, gateway) == [gateway] for gateway in gateways)

    def _note(self, name: str, word: str, *, is_program: bool) -> None:
        """Decide how the sides get the file or folder `name`, which was typed as `word`."""
        repository, path = self._repository, self.root / name
        if repository is None or not path.exists():
            if is_program:
                self.needed.append(name)
            return
        if self._is_tracked(name):
            # A side could only fail if it lacked the program, or an argument that is clearly the name of a file.
            if is_program or (path.is_file() and ("/" in word or "." in word)):
                self.needed.append(name)
            if not is_program:
                self._note_input(name, repository)
            return
        names = list(names_under(self.root, name))
        code = [file for file in names if is_program or is_source(file) or is_runnable(str(self.root / file))]
        is_built = any(_BUILT.search(file) or is_elf(self.root / file) for file in names)
        if is_built or (code and not listing.visible(repository, name)):
            # A plain word may just be the name of what the command builds, as in `make bench`.
            if is_program or "/" in word or "." in word:
                raise self._not_from_git(word, is_built)
        elif code and self._has_lost_code(repository):
            # The untracked code may be the measured program under a new name. If every side got the user's copy, the
            # baseline would run the branch's code.
            self.needed.append(name)
        else:
            self._for_harness.append(name)

    def _check_outside(self, path: Path, word: str) -> None:
        """Refuse a program outside the checkout that CMake built from it. CMake's build folder often lies beside it."""
        real = path.resolve()
        for cache in (folder / "CMakeCache.txt" for folder in (real, *real.parents) if self._repository):
            made_from = re.search(r"(?m)^CMAKE_HOME_DIRECTORY:\w+=(.*)", decode_output(start_of(cache, _CACHE_BYTES)))
            is_code = real == cache.parent or is_runnable(str(real))
            if is_code and made_from and Path(made_from[1]).resolve().is_relative_to(self.root):
                raise self._not_from_git(word, is_built=True)

    def _note_input(self, name: str, repository: Repository) -> None:
        """Decide whether the sides use their own versions of a tracked input, or all get the user's copy."""
        if re.fullmatch(r"(.*/)?tests?(/.*)?", name) and any(map(is_source, names_under(self.root, name))):
            # Each side runs its own tests. They count as inputs, since a side with more tests has more work.
            self.own_inputs.append(name)
            return
        tracked = set(listing.tracked(repository, name))
        if name == "." or any(is_source(file) or is_runnable(str(self.root / file)) for file in tracked):
            return
        untracked = [file for file in names_under(self.root, name) if file not in tracked] if tracked else []
        is_data = not any(is_source(file) or is_runnable(str(self.root / file)) for file in untracked)
        if untracked and is_data:
            self._for_harness.append(name)
        else:
            self.own_inputs.append(name)

    def _files(self, name: str) -> dict[str, Path]:
        """List the files at or below `name`. In a folder without code, those that git ignores count too, as inputs."""
        has_code = any(map(is_source, names_under(self.root, name)))
        return users_files(self.root, name, self._repository if has_code else None)

    def _has_lost_code(self, repository: Repository) -> bool:
        """Return whether the user has deleted or renamed a source file or script without committing that."""
        gone = (name for name in listing.uncommitted(repository, ["."]) if not os.path.lexists(self.root / name))
        return any(is_source(name) or "." not in os.path.basename(name) for name in gone)

    def _not_from_git(self, word: str, is_built: bool) -> UsageError:
        cause = "was built from your checkout" if is_built else "is code that git ignores, and may have been generated"
        other = "" if is_built else "If it is a benchmark that all versions are to share, list it in harness instead. "
        configuration = self.as_configuration('build = ["make"]')
        return UsageError(
            f"{word} {cause}, so no version has its own. Say how each version builds it, and where the result is. "
            f"'perf-compare init' starts such a file; or adapt this:\n\n{configuration}\n\n"
            f"{other}If it is only an input, name a copy outside the repository."
        )

    def as_configuration(self, setting: str) -> str:
        """Return the text of a perf-compare.toml that runs the same command, with one more setting under [target]."""
        words = [word.replace(str(self.root), "{source}") for word in self.args]
        words = ["env", *words] if "=" in words[0] else words
        if self.start != self.root:
            words = ["sh", "-c", f'cd {shlex.quote(os.path.relpath(self.start, self.root))} && exec "$@"', "sh", *words]
        table = f"[tests.mine]\ncommand = {json.dumps(words, ensure_ascii=False)}"
        return f'# {self.root / FILE_NAME}\n[target]\n{setting}\npairing = "auto"\n{table}'
