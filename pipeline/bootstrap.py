"""Give a fresh clone an environment of its own. This runs before any dependency exists."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

CLONE = Path(__file__).resolve().parent.parent
_NEEDED = (
    *("asv_runner", "bs4", "filelock", "git", "jinja2", "json5", "platformdirs", "pydantic", "rich"),
    *("elftools", "msgpack", "scipy", "seaborn", "uv"),
)
"""The modules that an interpreter must have to run perf-compare.

Scalene is not among them, because it has no wheel for some platforms, and perf-compare works without it.
"""


def enter_environment(script: str) -> None:
    """Start `script` again in our own environment, unless this interpreter has what it needs."""
    if not (CLONE / "constraints.txt").exists():
        return
    has_py_spy = Path(sysconfig.get_path("scripts"), "py-spy").exists()
    if Path(sys.prefix) == _folder() or not (has_py_spy and all(map(find_spec, _NEEDED))):
        was_ready = _is_ready("requirements.txt")
        python = prepare("requirements.txt")
        if Path(sys.prefix) != _folder() or not was_ready:
            os.execv(python, [str(python), script, *sys.argv[1:]])


def prepare(requirements: str) -> Path:
    """The interpreter of our environment, with `requirements` installed at the versions of constraints.txt."""
    folder = _folder()
    if not _is_ready(requirements):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_name(".venv.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not _is_ready(requirements):
                print(f"Setting up perf-compare's own environment in {folder} (first use only)", file=sys.stderr)
                _install(folder, requirements)
                for satisfied in (requirements, "requirements.txt"):
                    _stamp(satisfied).touch()
    return folder / "bin" / "python"


def _folder() -> Path:
    if os.access(CLONE, os.W_OK):
        return CLONE / ".venv"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "perf-compare" / f"self-{hashlib.sha256(bytes(CLONE)).hexdigest()[:12]}" / ".venv"


def _stamp(requirements: str) -> Path:
    content = b"".join((CLONE / name).read_bytes() for name in (requirements, "requirements.txt", "constraints.txt"))
    return _folder() / f"ready-{hashlib.sha256(content).hexdigest()[:12]}"


def _is_ready(requirements: str) -> bool:
    return _stamp(requirements).exists() and (_folder() / "bin" / "python").exists()


def _install(folder: Path, requirements: str) -> None:
    python, uv = str(folder / "bin" / "python"), str(folder / "bin" / "uv")
    pinned = ("--quiet", "-c", "constraints.txt")
    if not (os.path.exists(python) and os.path.exists(uv)):
        # Debian and Ubuntu ship Python without ensurepip, but often with pip.
        if _succeeds(sys.executable, "-m", "venv", "--clear", str(folder), quiet=True):
            _succeeds(python, "-m", "pip", "install", *pinned, "uv")
        elif _succeeds(sys.executable, "-m", "venv", "--clear", "--without-pip", str(folder)):
            version = f"python{sys.version_info.major}.{sys.version_info.minor}"
            site = str(folder / "lib" / version / "site-packages")
            _succeeds(sys.executable, "-m", "pip", "install", *pinned, "--target", site, "uv", quiet=True)
            uv = shutil.which("uv", path=f"{site}/bin") or shutil.which("uv") or uv
    install = ("install", *pinned, "-r", requirements)
    compiling = () if "UV_COMPILE_BYTECODE" in os.environ else ("--compile-bytecode",)
    # pip goes second because it reads pip.conf, where a site's own index may be set.
    if not (_succeeds(uv, "pip", *install, "--python", python, *compiling) or _succeeds(python, "-m", "pip", *install)):
        print(
            "perf-compare: error: could not install its own dependencies. It needs a package index, and Python's "
            "venv module (Debian and Ubuntu: apt install python3-venv). Without a network, install "
            f"{CLONE / 'requirements.txt'} into any interpreter and run it with that one.",
            file=sys.stderr,
        )
        raise SystemExit(2)


def _succeeds(*argv: str, quiet: bool = False) -> bool:
    output = subprocess.DEVNULL if quiet else sys.stderr
    try:
        return subprocess.run(argv, cwd=CLONE, stdin=subprocess.DEVNULL, stdout=output, stderr=output).returncode == 0
    except OSError:
        return False
