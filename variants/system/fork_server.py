"""Start a fork server: a supervisor that runs in the target's interpreter, with its imports done. See `serving.py`."""

import contextlib
import marshal
import os
import select
import signal
import subprocess
from pathlib import Path

from variants.system import descendants
from variants.system.process import Launch, Supervisor

_MAIN = Path(__file__).resolve().with_name("serving.py")


class ForkServer(Supervisor):
    def __init__(self, launch: Launch) -> None:
        """The launch's command line is an interpreter, a driver script and that script's arguments."""
        self._launch, self._is_ready = launch, False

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

    def __exit__(self, *_: object) -> None:
        if not self._is_ready:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        super().__exit__()

    def gets_ready(self) -> bool:
        """Wait for the imports, and return whether the server can be used. If not, its runs can still start afresh."""
        assert self._process.stdout
        if select.select([self], [], [], self._launch.timeout_s)[0]:
            with contextlib.suppress(EOFError, ValueError):
                self._is_ready = marshal.load(self._process.stdout) == "ready"
        return self._is_ready

    @property
    def memory_mb(self) -> float:
        pages = descendants.read(f"/proc/{self._process.pid}/statm").split()[1:2]
        return int(b"".join(pages) or 0) * os.sysconf("SC_PAGE_SIZE") / 2**20
