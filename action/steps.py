"""The `locate` and `measure` steps of action.yml. They run on the runner's own Python, with no packages."""

import hashlib
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
import time
import uuid
from itertools import takewhile
from pathlib import Path
from typing import NoReturn

import event_base

CLONE = Path(__file__).resolve().parent.parent
GATE_TRIPPED, BAD_USAGE = 1, 2
_INPUT_VARIABLES = ("INPUT_ARGS", "INPUT_FAIL_ON_REGRESSION", "INPUT_FAIL_ON", "INPUT_SKIP_UNCHANGED", "INPUT_COMMENT")


def locate() -> None:
    """The environments, and a key that changes whenever they would."""
    listing = ["git", "ls-files", "--stage", "--", "*requirements*.txt", "*perf-compare.toml"]
    try:
        requirements = subprocess.run(listing, capture_output=True).stdout
    except OSError:
        requirements = b""
    # Packages are chosen as of each commit's date, so a cache that never changed would slowly stop being used.
    machine = (sys.version, os.path.realpath(sys.executable), platform.machine(), platform.libc_ver())
    own = [(CLONE / name).read_bytes() for name in ("requirements.txt", "constraints.txt")]
    key = hashlib.sha256(repr((machine, requirements, own, time.strftime("%G-%V"))).encode()).hexdigest()[:24]
    paths = (CLONE / ".venv", _workdir() / "envs", _workdir() / ".perf-compare-workdir")
    _set_outputs(key=f"perf-compare-{key}", paths="\n".join(map(str, paths)))


def measure() -> None:
    gate, comment = _switch("fail-on-regression"), _switch("comment")
    command, typed = _arguments()
    folder = Path(tempfile.mkdtemp(prefix="perf-compare-", dir=os.environ["RUNNER_TEMP"]))
    ours = ["--artifact-dir", str(folder), *(["--fail-on-regression"] if gate else [])]
    if conditions := os.environ.get("INPUT_FAIL_ON", "").strip():
        ours.append(f"--fail-on={','.join(conditions.replace(',', ' ').split())}")
    if not command:
        ours += ["--skip-unchanged"] * _switch("skip-unchanged")
        try:
            ours += ["--workdir", str(_workdir()), *event_base.options(_options_in(typed))]
        except event_base.NoComparisonError as error:
            _refuse(str(error))
    # The inputs are read by now. Left in the environment, each would count as a possible secret.
    env = {name: value for name, value in os.environ.items() if name not in _INPUT_VARIABLES}
    # What is typed comes last: it wins, and may end in `-- ARGS`.
    argv = [sys.executable, str(CLONE / "run_perf_compare.py"), *command, *ours, *typed]
    status = subprocess.run(argv, env=env).returncode
    reported = any(not path.name.startswith(".") for path in folder.iterdir())
    if status < 0 or (status == GATE_TRIPPED and not reported):
        # Killed or crashed: that is no verdict.
        status = BAD_USAGE
    _set_outputs(status=str(status), folder=str(folder), reported=str(reported).lower(), comment=str(comment).lower())


def _arguments() -> tuple[list[str], list[str]]:
    """The command, if one is named, and its options."""
    try:
        typed = shlex.split(re.sub(r"\\\r?\n", "", os.environ["INPUT_ARGS"]))
    except ValueError as error:
        _refuse(f"Cannot split the input 'args' ({error}). Check its quotes.")
    command = [typed.pop(0)] if typed[:1] == ["compare"] else []
    if typed and not typed[0].startswith("-"):
        _refuse(
            "The input 'args' takes options of the main command, or 'compare' and its options. Start it with those."
        )
    # Outputs that went elsewhere would not be uploaded, and a regression would read as a crash.
    if _options_in(typed).keys() & {"--outdir", "--artifact-dir"}:
        _refuse("The action chooses the output folder, and gives it as the output 'folder'. Leave it out of 'args'.")
    return command, typed


def _options_in(typed: list[str]) -> dict[str, str]:
    """Each option before `--`, with its value. For an option that takes none, that is just the next word."""
    words = list(takewhile("--".__ne__, typed))
    options = {}
    for word, following in zip(words, [*words[1:], ""], strict=False):
        name, equals, value = word.partition("=")
        if name.startswith("--"):
            options[name] = value if equals else following
    return options


def _workdir() -> Path:
    # The same path in every job, because an environment cannot be moved.
    return Path(os.environ["RUNNER_TEMP"]).resolve() / "perf-compare-work"


def _switch(name: str) -> bool:
    value = os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "false").strip().lower()
    if value not in ("true", "false"):
        _refuse(f"The input '{name}' must be true or false.")
    return value == "true"


def _refuse(message: str) -> NoReturn:
    print(f"::error title=perf-compare::{message}")
    sys.exit(BAD_USAGE)


def _set_outputs(**outputs: str) -> None:
    end = uuid.uuid4().hex
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as stream:
        stream.writelines(f"{name}<<{end}\n{value}\n{end}\n" for name, value in outputs.items())


if __name__ == "__main__":
    {"locate": locate, "measure": measure}[sys.argv[1]]()
