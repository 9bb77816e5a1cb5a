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

from tests.support import bytecode

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preloaded"])
_READ_AT_START = ("PYTHON", "LD_", "LC_", "LANG")


def suits(env):
    """Whether these added variables can do without a new interpreter."""
    return not any(name.startswith(_READ_AT_START) for name in env)


def run(args, cwd, env, timeout):
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _CONTEXT.Process(target=_become, args=(args, cwd, env, outputs, bytecode.of_standard_library()))
        process.start()
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise subprocess.TimeoutExpired(args, timeout)
        return subprocess.CompletedProcess(
            args, process.exitcode, *(path.read_text(errors="replace") for path in outputs)
        )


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


def _become(args, cwd, env, outputs, shared_bytecode):
    import run_perf_compare
    from pipeline.engine import tidying

    tidying._STARTED = time.time() - 0.1
    _share_bytecode(shared_bytecode)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    multiprocessing.set_start_method(None, force=True)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for standard, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), standard)
    try:
        sys.exit(run_perf_compare.main(args))
    finally:
        atexit._run_exitfuncs()
