"""Start a fork server: a supervisor that runs in the target's interpreter, with its imports done. See `serving.py`."""

import contextlib
import marshal
import os
import subprocess
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from variants.system.process import Launch, Supervisor

_MAIN = Path(__file__).resolve().with_name("serving.py")


def rehearsal(
    server: Sequence[str], runs: Sequence[Sequence[str]], marks: Path, scratch: Path, tmp: Path
) -> tuple[str, ...]:
    """Return the command line that does each of a server's runs once, and then ends. See `rehearsal.py`."""
    python, *driver = server
    paths = map(str, (_MAIN.with_name("rehearsal.py"), marks, scratch, tmp))
    return (python, *paths, ",".join(str(len(argv)) for argv in runs), *chain(*runs), *driver)


class ForkServer(Supervisor):
    def __init__(self, launch: Launch) -> None:
        """The launch's command line is an interpreter, a driver script and that script's arguments."""
        self._launch = launch
        self.memory_mb = 0.0

    def __enter__(self) -> "ForkServer":
        launch = self._launch
        with launch.stderr.open("wb") as log:
            self._process = subprocess.Popen(
                [launch.argv[0], str(_MAIN), *launch.argv[1:]],
                cwd=launch.cwd,
                env=launch.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        if launch.cpus:
            os.sched_setaffinity(self._process.pid, launch.cpus)
        return self

    def gets_ready(self) -> bool:
        """Wait for the imports, and return whether the server can be used. If not, its runs can still start afresh."""
        assert self._process.stdout
        if self.has_replied(within_s=self._launch.timeout_s):
            with contextlib.suppress(EOFError):
                self.memory_mb = marshal.load(self._process.stdout) * os.sysconf("SC_PAGE_SIZE") / 2**20
        return self.memory_mb > 0
