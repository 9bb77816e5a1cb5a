"""The bundled sample project, as a real git repository with a branch."""

from pathlib import Path

from variants.git.repository import git
from variants.system.cache import cache_home, cached
from variants.system.files import content_digest, files_under

_FILES = Path(__file__).with_name("demo_project")
_IDENTITY = {"NAME": "perf-compare demo", "EMAIL": "demo@localhost", "DATE": "2025-01-01T00:00:00Z"}
_ENV = {
    "GIT_CONFIG_GLOBAL": "/dev/null",
    **{f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in _IDENTITY.items()},
}


def demo_repository() -> Path:
    return cached(cache_home() / f"demo-{content_digest(_FILES)}", _create) / "counter-analyser"


def _create(folder: Path) -> None:
    repository = folder / "counter-analyser"
    repository.mkdir()
    git(repository, "init", "--quiet", "--initial-branch=develop", env=_ENV)
    _commit(repository, "develop", "Add the counter analyser")
    git(repository, "update-ref", "refs/remotes/origin/develop", "HEAD", env=_ENV)
    git(repository, "checkout", "--quiet", "-b", "rework-metrics", env=_ENV)
    _commit(repository, "branch", "Simplify formulas and ranking")


def _commit(repository: Path, layer: str, subject: str) -> None:
    """Copy the files of one layer of the demo project over the repository, and commit them."""
    for file in files_under(_FILES / layer):
        target = repository / file.relative_to(_FILES / layer)
        target.parent.mkdir(exist_ok=True)
        target.write_bytes(file.read_bytes())
    git(repository, "add", "--all", env=_ENV)
    git(repository, "commit", "--quiet", "--message", subject, env=_ENV)
