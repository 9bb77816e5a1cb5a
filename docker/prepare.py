"""While the image is built: clone the project, pin the PR and its merge-base, and make both ready to run."""

import json
import shlex
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from launcher import DEFAULTS, run, with_defaults

import run_perf_compare
from pipeline.commands.shared import values
from variants.git import revisions
from variants.git.base import Base, baseline_of
from variants.git.repository import Repository, git
from variants.spec import split_args
from variants.system.errors import UsageError
from variants.system.secrets.masking import Masker


def clone(url: str, branch: str, project_dir: str, folder: Path) -> Repository:
    """Every commit, so that the merge-base is the true one; but only the project's own files."""
    folder.mkdir(parents=True)
    git(folder, "clone", "--filter=blob:none", "--no-checkout", "--single-branch", f"--branch={branch}", "--", url, ".")
    if Path(project_dir) != Path():
        git(folder, "sparse-checkout", "init", "--cone")
        git(folder, "sparse-checkout", "set", "--", project_dir)
    git(folder, "checkout", "--quiet", branch, "--")
    repository = Repository.find(folder / project_dir)
    if repository is None:
        raise UsageError(f"{branch} has no folder {project_dir}. Set PROJECT_DIR to the project's folder, or to '.'.")
    return repository


def pin(repository: Repository, number: int, base: str) -> dict[str, str]:
    """Refs that never move, so that a container measures what its image holds and needs no network."""
    head = revisions.pull_request(repository, number, "origin", offline=False)
    start, _ = baseline_of(repository, head.commit, Base(base), number, offline=False)
    pinned = {"branch": (f"pr{number}", head.commit), "baseline": ("merge-base", start.commit)}
    for name, commit in pinned.values():
        repository.git("update-ref", f"refs/tags/{name}", commit)
        print(f"{name} is {commit}", flush=True)
    return {side: name for side, (name, _) in pinned.items()}


def prepare(flags: Namespace) -> int:
    options = split_args(flags.options, "OPTIONS")
    repository = clone(flags.url, flags.base_branch, flags.project_dir, flags.home / "repository")
    base = f"origin/{flags.base_branch}"
    defaults = {
        "repo": str(repository.root / flags.project_dir),
        "workdir": str(flags.home / "work"),
        "results": str(flags.results),
        "base_branch": base,
        "options": options,
        **(pin(repository, flags.pr, base) if flags.pr else {}),
    }
    (flags.home / DEFAULTS).write_text(json.dumps(defaults))
    if not flags.pr:
        print("PR_NUM is not set, so nothing is prepared: give --pr when you run the image.")
        return 0
    argv = with_defaults(["--prepare-only"], defaults)
    print(shlex.join(Masker().command(["perf-compare", *argv])), flush=True)
    return run(["--prepare-only"], defaults)


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    for name in ("--url", "--project-dir", "--base-branch", "--options"):
        parser.add_argument(name, required=True)
    parser.add_argument("--pr", metavar="PR_NUM", type=lambda text: values.pull_request(text) if text else None)
    parser.add_argument("--home", type=Path, required=True)
    parser.add_argument("--results", type=Path, required=True)
    try:
        return prepare(parser.parse_args())
    except UsageError as error:
        print(f"perf-compare: error: {Masker().setting(str(error))}", file=sys.stderr)
        return run_perf_compare.BAD_USAGE


if __name__ == "__main__":
    sys.exit(main())
