"""The Python environment without packages, which most tests' projects get.

uv makes it once, and each work folder gets a copy. An environment with packages, with another interpreter or with other
settings of uv has another name in the work folder, and so is really made.
"""

import atexit
import shutil
import tempfile
from functools import cache, partial
from pathlib import Path

from variants.build import environments
from variants.build.resolving import Declared
from variants.system.cache import Workdir, cached


@cache
def original():
    """The folder of the environment that is copied."""
    workdir = Workdir(Path(tempfile.mkdtemp(prefix="perf-compare-tests-")))
    atexit.register(shutil.rmtree, workdir.root, ignore_errors=True)
    return environments.Environments(workdir).get(Declared(workdir.root, (), (), None)).origin


def use_copies_of(folder):
    """Have this process copy `folder`, which `original` gave, whenever it would make the same environment."""
    copy = partial(shutil.copytree, folder, symlinks=True, dirs_exist_ok=True)
    environments.cached = lambda wanted, make: cached(wanted, copy if wanted.name == folder.name else make)
