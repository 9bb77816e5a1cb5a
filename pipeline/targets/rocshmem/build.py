"""Building with scripts/build_configs/, and finding Open MPI as rocSHMEM's own scripts do."""

import os
import re
from pathlib import Path

from variants.build.builds import Build, BuildStep
from variants.system.cache import digest
from variants.system.errors import BuildError, UsageError, did_you_mean
from variants.system.text import decode

CONFIGS = "scripts/build_configs"
DEFAULT_CONFIG = "all_backends"
# The variables that the scripts read. A change in one of them makes a new build.
_BUILD_VARIABLES = ("OMPI_HOME", "ROCM_PATH", "BUILD_TYPE", "ASAN", "CODE_COV")
# Shell code that puts Open MPI on the search paths. A shell does this, so that a variant's own OMPI_HOME or PATH
# counts, and so that our PATH is no part of a build's key.
_WITH_MPI = (
    'mpi="${OMPI_HOME:-$HOME/ompi}"; if [ -d "$mpi" ]; then '
    'export PATH="$mpi/bin:$PATH" LD_LIBRARY_PATH="$mpi/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"; fi; exec "$@"'
)


def with_mpi(script: Path, *args: str, label: str = "sh") -> tuple[str, ...]:
    """Return the command that runs a script with Open MPI on its search paths. `label` becomes the shell's $0."""
    # Many releases of driver.sh have their licence above the #! line. sh would run those itself, so name bash.
    interpreter = () if os.access(script, os.X_OK) and script.read_bytes().startswith(b"#!") else ("bash",)
    return ("sh", "-c", _WITH_MPI, label, *interpreter, str(script), *args)


def check_mpi() -> None:
    home = os.environ.get("OMPI_HOME")
    if home and not os.path.isdir(home):
        raise UsageError(f"OMPI_HOME is {home}, which is not a folder. Point it at Open MPI's prefix, or unset it.")


def check_no_spaces(folder: Path) -> None:
    if re.search(r"\s", str(folder)):
        raise UsageError(f"rocSHMEM's scripts cannot work in '{folder}'. Choose a --workdir without spaces.")


def build_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in _BUILD_VARIABLES if os.environ.get(name)}


def script_of(source: Path, config: str, whose: str) -> Path:
    known = sorted(path.name for path in (source / CONFIGS).glob("[!_.]*") if path.is_file())
    if config not in known:
        raise BuildError(
            f"--build-config: {whose} has no {CONFIGS}/{config}.{did_you_mean(config, known)} "
            f"It has: {', '.join(known) or 'none'}."
        )
    return source / CONFIGS / config


def step(config: str, build: Build) -> BuildStep:
    """Return the step that builds a side with the script `config`, and installs it inside the side's build folder.

    Depending on their age, the scripts take the install prefix as a variable, as $1, or as an option for CMake.
    """
    script, prefix = script_of(build.source, config, build.name), str(build.folder / "install")
    check_no_spaces(build.folder)
    code = _code_of(script)
    takes_args = bool(re.search(r"\$\{?[*@]", code))
    if build.args and not takes_args:
        raise BuildError(
            f"{CONFIGS}/{config} of {build.name} is too old to pass arguments to CMake, so it would ignore "
            f"'{' '.join(build.args)}'. Leave them out, or build it yourself and name the build folder."
        )
    args, reads_variable = list(build.args), bool(re.search(r"\$\{?INSTALL_PREFIX\b", code))
    if not reads_variable and re.search(r"\$\{?1\b", code):
        args.insert(0, prefix)
    elif not (reads_variable or takes_args) and "install" in code.lower():
        raise BuildError(
            f"{CONFIGS}/{config} of {build.name} cannot be told where to install, so builds would overwrite one "
            "another. Choose another --build-config, or build it yourself and name the build folder."
        )
    elif not reads_variable or any("CMAKE_INSTALL_PREFIX" in arg for arg in args):
        args.append(f"-DCMAKE_INSTALL_PREFIX={prefix}")
    # The label holds a digest of the script, so that a changed script builds in an empty folder. Otherwise CMake would
    # remember options that the script no longer sets.
    argv = with_mpi(script, *args, label=f"{config}-{digest(code)}")
    return BuildStep(argv, cwd=build.folder, env={**build_variables(), "INSTALL_PREFIX": prefix})


def _code_of(script: Path) -> str:
    """Return the script's code without comments, together with that of the scripts beside it that it names.

    For example, gda_mlx5 only passes an option on to gda, which does the work.
    """
    scripts, code = [script], ""
    for path in scripts:
        script_code = re.sub(r"(?m)^\s*#.*", "", decode(path.read_bytes()))
        named = (script.parent / name for name in dict.fromkeys(re.findall(r"/([\w.-]+)", script_code)))
        scripts += [other for other in named if other.is_file() and other not in scripts]
        code += script_code
    return code
