"""Bytecode that the tests' work folders share.

A measured program keeps all bytecode in its work folder. So in every test it would first compile the parts of the
standard library that it imports, which takes as long as the rest of a short command.
"""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path

STANDARD_LIBRARY = Path(os.__file__).parent
_NEVER_IMPORTED = ("__pycache__", "site-packages", "dist-packages", "test", "tests", "idlelib", "lib2to3", "turtledemo")


def place(folder, prefix):
    """Where Python keeps the bytecode of the modules in `folder`, if PYTHONPYCACHEPREFIX is `prefix`."""
    return prefix / folder.relative_to(folder.anchor)


def copy(folder, target):
    """Copy the bytecode that lies beside the modules under `folder` into `target`, and give the modules.

    Python checks each file against its module's size and date, so one that does not fit is only compiled again.
    """
    modules = []
    for parent, folders, names in os.walk(folder):
        folders[:] = (name for name in folders if name not in _NEVER_IMPORTED)
        inside = target / os.path.relpath(parent, folder)
        for module in (os.path.join(parent, name) for name in names if name.endswith(".py")):
            modules.append(module)
            if os.path.exists(compiled := cache_from_source(module)):
                inside.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(compiled, inside / os.path.basename(compiled))
    return modules


@cache
def of_standard_library():
    """A folder with the bytecode of the whole standard library.

    It has to be whole. A program that added to it would be seen to write outside its own folders, which decides its
    pairing, and so one test would depend on another.
    """
    prefix = Path(tempfile.mkdtemp(prefix="perf-compare-tests-"))
    atexit.register(shutil.rmtree, prefix, ignore_errors=True)
    modules = copy(STANDARD_LIBRARY, place(STANDARD_LIBRARY, prefix))
    # The interpreter itself, and not our environment's, so that it also compiles what its .pth files import.
    compiling = [os.path.realpath(sys.executable), "-I", "-X", f"pycache_prefix={prefix}", "-m", "compileall"]
    subprocess.run([*compiling, "-qq", "-i", "-"], input="\n".join(modules), text=True, check=False)
    return place(STANDARD_LIBRARY, prefix)


def link_standard_library(prefix, shared):
    """Let the bytecode folder `prefix` use `shared`, which `of_standard_library` gave."""
    link = place(STANDARD_LIBRARY, prefix)
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(shared)
