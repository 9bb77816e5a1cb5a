import gc
import os
import sys

import pytest
from hypothesis import settings
from platformdirs import user_cache_path

from tests.support import empty_environment
from tests.support.program import Repo

# At its usual pace, the garbage collector takes a quarter of the time of collecting the tests, and of a simulation.
gc.set_threshold(100_000)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


# Tests here start few processes and no browser. Those that make a repository or run a simulation are left out.
QUICK_FOLDERS = ("analysis", "model", "readers", "store", "exports", "figures")
QUICK_FILES = ("test_bad_input.py", "test_compare.py", "test_view.py")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        is_light = item.path.parent.name in QUICK_FOLDERS or item.path.name in QUICK_FILES
        if is_light and "repo" not in item.fixturenames and "simulation" not in item.name:
            item.add_marker(pytest.mark.quick)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def isolated_from_the_user(tmp_path_factory):
    """No test reads the user's git settings or uses the user's cache."""
    home = tmp_path_factory.mktemp("home")
    (home / "gitconfig").write_text("[user]\nname = Test\nemail = test@localhost\n[maintenance]\nauto = false\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GIT_CONFIG_GLOBAL", str(home / "gitconfig"))
        # Downloaded packages are the exception: fetching them for every test run would be slow.
        patch.setenv("UV_CACHE_DIR", os.environ.get("UV_CACHE_DIR") or str(user_cache_path("uv")))
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        # Or numpy spins up a thread for each core at every start of the program.
        patch.setenv("OPENBLAS_NUM_THREADS", "1")
        # A version manager's shim in place of python3 takes ten times as long to start.
        patch.setenv("PATH", f"{os.path.dirname(os.path.realpath(sys.executable))}{os.pathsep}{os.environ['PATH']}")
        for name in list(os.environ):
            if name.startswith(("PERF_", "GITHUB_")) or name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):
                patch.delenv(name)
        # It is made now, before a test can change the variables that uv reads.
        empty_environment.original()
        yield


@pytest.fixture
def repo(tmp_path):
    return Repo.create(tmp_path / "project")
