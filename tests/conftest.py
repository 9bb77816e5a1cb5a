import os

import pytest
from hypothesis import settings
from platformdirs import user_cache_path

from tests.support.program import Repo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated_from_the_user(tmp_path_factory):
    """No test reads the user's git settings or uses the user's cache."""
    home = tmp_path_factory.mktemp("home")
    (home / "gitconfig").write_text("[user]\nname = Test\nemail = test@localhost\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GIT_CONFIG_GLOBAL", str(home / "gitconfig"))
        # Downloaded packages are the exception: fetching them for every test run would be slow.
        patch.setenv("UV_CACHE_DIR", os.environ.get("UV_CACHE_DIR") or str(user_cache_path("uv")))
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        for name in list(os.environ):
            if name.startswith(("PERF_", "GITHUB_")) or name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):
                patch.delenv(name)
        yield


@pytest.fixture
def repo(tmp_path):
    return Repo.create(tmp_path / "project")
