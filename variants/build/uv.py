"""How we call uv."""

import os
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from variants.system.cache import Workdir
from variants.system.errors import BuildError
from variants.system.observation import Seen, observe_tool
from variants.system.process import run_tool

# These variables do not change what is installed.
_HARMLESS = (
    "UV_CACHE_DIR",
    "UV_OFFLINE",
    "UV_LINK_MODE",
    "UV_NO_PROGRESS",
    "UV_HTTP_TIMEOUT",
    "UV_RUN_RECURSION_DEPTH",
)
ADVICE = "Without a network, give a ready interpreter with --python. To build on another Python version, set UV_PYTHON."


class Uv:
    def __init__(self, workdir: Workdir) -> None:
        self._workdir = workdir
        self.python = os.environ.get("UV_PYTHON") or os.path.realpath(sys.executable)
        """The interpreter from which environments are made."""
        self.settings = {
            name: value
            for name, value in os.environ.items()
            if name.startswith("UV_") and name not in _HARMLESS and not name.endswith(("_PASSWORD", "_TOKEN"))
        }
        """The UV_ variables that may change what is installed, for the keys of cached environments."""

    @cached_property
    def cache(self) -> Path:
        """The folder of uv's cache: the user's own if it can be written to, and otherwise one in the work folder."""
        from platformdirs import user_cache_path

        usual = Path(os.environ.get("UV_CACHE_DIR") or user_cache_path("uv")).absolute()
        with suppress(OSError):
            usual.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=usual).close()
            return usual
        return self._workdir / "uv-cache"

    def run(self, *args: str | Path, cwd: Path, log: Path, what: str, advice: str = ADVICE) -> str:
        try:
            return run_tool(_argv(args), cwd=cwd, env=self._env(), log=log, what=what, error=BuildError)
        except BuildError as error:
            raise BuildError(f"{error}\n{advice}".strip()) from None

    def observe(
        self,
        *args: str | Path,
        cwd: Path,
        log: Path,
        what: str,
        env: Mapping[str, str] | None = None,
        advice: str = ADVICE,
    ) -> Seen:
        """Work like `run`, but under the tracer, and return what uv was seen to use."""
        try:
            return observe_tool(
                _argv(args), cwd=cwd, env=self._env() | dict(env or {}), log=log, what=what, error=BuildError
            )
        except BuildError as error:
            raise BuildError(f"{error}\n{advice}".strip()) from None

    def _env(self) -> dict[str, str]:
        is_ours = self.cache.is_relative_to(self._workdir.root)
        return {"UV_CACHE_DIR": str(self.cache), "UV_PYTHON_INSTALL_DIR": str(self.cache / "python")} if is_ours else {}


def _argv(args: tuple[str | Path, ...]) -> list[str | Path]:
    from uv import find_uv_bin

    return [find_uv_bin(), *args]
