"""Start the program by forking a process that has its modules loaded, which saves half of a short command's time.

It is still a process of its own, with the given folder, variables and output files.
"""

import atexit
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import bytecode, empty_environment

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preloaded"])
_READ_AT_START = ("PYTHON", "LD_", "LC_", "LANG")


def suits(env):
    """Whether these added variables can do without a new interpreter."""
    return not any(name.startswith(_READ_AT_START) for name in env)


class Forked:
    """The program, running in the background. It has the methods of `subprocess.Popen` that the tests need."""

    def __init__(self, args, cwd, env):
        self.args, self._folder = args, tempfile.TemporaryDirectory()
        self._outputs = [Path(self._folder.name, name) for name in ("stdout", "stderr")]
        for path in self._outputs:
            path.touch()
        shared = (bytecode.of_standard_library(), empty_environment.original())
        self._process = _CONTEXT.Process(target=_become, args=(args, cwd, env, self._outputs, *shared))
        self._process.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """Kill the program if it is still running, as it may be after a failed assertion."""
        self.kill()
        self._process.join()
        self._folder.cleanup()

    @property
    def returncode(self):
        return self._process.exitcode

    def printed(self):
        """What it has written so far to its standard output and to its standard error."""
        return tuple(path.read_text(errors="replace") for path in self._outputs)

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self._process.pid, number)

    def kill(self):
        self._process.kill()

    def wait(self, timeout):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def communicate(self, timeout):
        self.wait(timeout)
        return self.printed()


def run(args, cwd, env, timeout):
    with Forked(args, cwd, env) as process:
        return subprocess.CompletedProcess(args, process.wait(timeout), *process.printed())


def _share_bytecode(shared):
    """Give every new work folder the standard library's bytecode."""
    from variants.system.cache import Workdir
    from variants.system.files import MARKER

    create = Workdir.create

    def create_with_bytecode(workdir):
        is_new = not (workdir.root / MARKER).exists()
        create(workdir)
        if is_new:
            bytecode.link_standard_library(workdir / "pycache", shared)

    Workdir.create = create_with_bytecode


def _become(args, cwd, env, outputs, shared_bytecode, shared_environment):
    import run_perf_compare
    from pipeline.engine import tidying
    from pipeline.measure import calibration

    tidying._STARTED = time.time() - 0.1
    # A calibration takes as long as a round of most tests' programs.
    calibration._EVERY_S = 2.0
    _share_bytecode(shared_bytecode)
    empty_environment.use_copies_of(shared_environment)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    multiprocessing.set_start_method(None, force=True)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for standard, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), standard)
    try:
        sys.exit(run_perf_compare.main(args))
    finally:
        atexit._run_exitfuncs()
