"""Git commands that fire no hooks, ignore an inherited GIT_DIR and never prompt."""

import json
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from variants.system.errors import UsageError
from variants.system.process import GIT_LOCATION_VARIABLES
from variants.system.secrets.withholding import withheld

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
)


class GitError(UsageError):
    def __init__(self, args: tuple[str, ...], stderr: str) -> None:
        super().__init__(f"git {' '.join(args)} failed:\n{stderr}")
        self.stderr = stderr


def git(folder: Path, *args: str, env: Mapping[str, str] | None = None, names: Sequence[str] = ()) -> str:
    """Runs git in `folder`, and returns its output. `names` are file names for a command with `-z --stdin`."""
    if shutil.which("git") is None:
        raise UsageError("git is not on PATH. Install it, or compare two folders with --baseline-dir and --branch-dir.")
    from git import Git

    # Git gets the withheld variables, since in a partial clone any command may fetch and need credentials.
    variables = {**withheld(), "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **(env or {})}
    # GitPython can add variables, but cannot remove any. So the program `env` removes those that we have inherited.
    unwanted = [name for name in GIT_LOCATION_VARIABLES if name in os.environ and name not in variables]
    command = [
        *(("env", *(word for name in unwanted for word in ("-u", name))) if unwanted else ()),
        *("git", "-C", str(folder)),
        *(word for setting in _SETTINGS for word in ("-c", setting)),
        *args,
    ]
    with tempfile.TemporaryFile() if names else nullcontext() as stdin:
        if stdin:
            stdin.writelines(os.fsencode(name) + b"\0" for name in names)
            stdin.seek(0)
        status, stdout, stderr = Git().execute(
            command, istream=stdin, with_extended_output=True, with_exceptions=False, env=variables
        )
    if status != 0:
        raise GitError(args, stderr)
    return str(stdout)


def alternates(*folders: Path) -> dict[str, str]:
    """Returns the environment variable that has git read objects from these folders too.

    The quotes protect a colon in a path.
    """
    return {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": ":".join(json.dumps(str(folder), ensure_ascii=False) for folder in folders)
    }


@dataclass(frozen=True)
class Repository:
    """The user's checkout."""

    root: Path
    git_dir: Path
    common_dir: Path
    fetched: set[str] = field(default_factory=set, compare=False)
    """The refs of ours that this command has already fetched."""
    borrowed: list[Path] = field(default_factory=list, compare=False)
    """Extra folders of git objects, which hold our snapshots of uncommitted work.

    No ref in the user's repository may lead to these objects, because the user's own git cannot see them.
    """
    _answers: dict[tuple[str, ...], str] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def find(cls, start: Path) -> "Repository | None":
        if shutil.which("git") is None:
            return None
        try:
            output = git(start, "rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir")
        except GitError as error:
            if "dubious ownership" in error.stderr:
                raise UsageError(f"git refuses to read {start}:\n{error.stderr}") from None
            return None
        root, git_dir, common_dir = ((start / line).resolve() for line in output.splitlines())
        return cls(root, git_dir, common_dir)

    def git(self, *args: str, env: Mapping[str, str] | None = None) -> str:
        return git(self.root, *args, env={**self.borrowing, **(env or {})})

    @property
    def borrowing(self) -> dict[str, str]:
        """The environment with which git also reads the objects in `borrowed`."""
        return alternates(*(folder for folder in self.borrowed if folder.is_dir()))

    def try_git(self, *args: str) -> str | None:
        """Returns the output of a git command, or None if it fails. This is for commands whose failure is an answer."""
        try:
            return self.git(*args)
        except GitError:
            return None

    def git_once(self, *args: str) -> str:
        """Works like `git`, but keeps the output. This is for questions whose answers last as long as our command."""
        if args not in self._answers:
            self._answers[args] = self.git(*args)
        return self._answers[args]

    def remotes(self) -> list[str]:
        return self.git_once("remote").split()

    def commit(self, ref: str) -> str | None:
        """Returns the id of the commit that `ref` names, or None if there is none."""
        return self.try_git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def is_ancestor(self, older: str, newer: str) -> bool:
        """Returns whether `older` is `newer` itself or one of its ancestors. It is False if either is unknown."""
        return self.try_git("merge-base", "--is-ancestor", older, newer) is not None

    def entries(self, commit: str, *paths: str) -> list[tuple[str, str, str]]:
        """Returns the mode, the object id and the path of every file and submodule at or below `paths`."""
        listing = self.git("--literal-pathspecs", "ls-tree", "-r", "-z", commit, "--", *paths)
        rows = (row.partition("\t") for row in listing.split("\0") if row)
        return [(head.split()[0], head.split()[2], path) for head, _, path in rows]
