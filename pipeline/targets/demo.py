"""The bundled sample project, as a real git repository with a branch."""

import shutil
import subprocess
from functools import partial
from pathlib import Path

from variants.git.repository import git
from variants.system.cache import cache_home, cached, digest
from variants.system.files import content_digest, files_under

_FILES = Path(__file__).with_name("demo_project")
_IDENTITY = {"NAME": "perf-compare demo", "EMAIL": "demo@localhost", "DATE": "2025-01-01T00:00:00Z"}
_ENV = {
    "GIT_CONFIG_GLOBAL": "/dev/null",
    **{f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in _IDENTITY.items()},
}
_BUILD = 'build = ["cc", "-O2", "-g", "histogram.c", "-o", "{build}/histogram"]\n'
_COMPILED_TEST = '\n[tests.histogram]\ncommand = ["{build}/histogram"]\n'


def demo_repository() -> Path:
    """Return the repository, which is made on first use. Where there is a C compiler, it has a program in C too."""
    with_c = _can_compile()
    folder = cache_home() / f"demo-{digest(content_digest(_FILES), with_c)}"
    return cached(folder, partial(_create, with_c=with_c)) / "counter-analyser"


def _can_compile() -> bool:
    """Whether there is a C compiler with the C library's headers, which a small container image may lack."""
    if not shutil.which("cc"):
        return False
    argv = ["cc", "-fsyntax-only", str(_FILES / "compiled_develop" / "histogram.c")]
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode == 0


def _create(folder: Path, *, with_c: bool) -> None:
    repository = folder / "counter-analyser"
    repository.mkdir()
    git(repository, "init", "--quiet", "--initial-branch=develop", env=_ENV)
    _copy("develop", repository)
    if with_c:
        _copy("compiled_develop", repository)
        configuration = repository / "perf-compare.toml"
        configuration.write_text(
            configuration.read_text().replace("[target]\n", f"[target]\n{_BUILD}") + _COMPILED_TEST
        )
    _commit(repository, "Add the counter analyser")
    git(repository, "update-ref", "refs/remotes/origin/develop", "HEAD", env=_ENV)
    git(repository, "checkout", "--quiet", "-b", "rework-metrics", env=_ENV)
    _copy("branch", repository)
    if with_c:
        _copy("compiled_branch", repository)
    _commit(repository, "Simplify the reports")


def _copy(layer: str, repository: Path) -> None:
    """Copy the files of one layer of the demo project over the repository."""
    for file in files_under(_FILES / layer):
        target = repository / file.relative_to(_FILES / layer)
        target.parent.mkdir(exist_ok=True)
        target.write_bytes(file.read_bytes())


def _commit(repository: Path, subject: str) -> None:
    git(repository, "add", "--all", env=_ENV)
    git(repository, "commit", "--quiet", "--message", subject, env=_ENV)
