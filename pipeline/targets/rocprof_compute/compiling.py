"""Compiles what `rocprof-compute profile` needs beforehand, so that no timed run includes the compilation."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

from pipeline import machine
from pipeline.model.failures import error_summary
from pipeline.targets.test import CannotRunError
from variants.build.ingredients import cached_while_unchanged
from variants.system.cache import Workdir, digest, resettable_cache
from variants.system.errors import BuildError
from variants.system.files import content_digest
from variants.system.observation import Seen, observe_tool

log = logging.getLogger(__name__)
_COLLECTOR = "librocprofiler-compute-tool.so"
_FIRST_ROCM_WITH_COLLECTOR = 7


def supported_gpus(source: Path) -> tuple[str, ...]:
    return tuple(sorted(path.stem.removeprefix("soc_") for path in source.glob("src/*_soc/soc_gfx*.py")))


@resettable_cache
def sample(source: Path, gpus: tuple[str, ...], workdir: Workdir) -> Path:
    """Compile the HIP sample vcopy, for those of `gpus` that the compiler knows. All sides profile this one program."""

    def compile_into(folder: Path) -> Seen:
        log.info("Compiling the HIP sample")
        return _compile(source / "vcopy.cpp", gpus, folder)

    try:
        folder = workdir / "tools" / f"vcopy-{digest(content_digest(source), gpus)}"
        return cached_while_unchanged(folder, compile_into) / "vcopy"
    except BuildError as error:
        raise CannotRunError(f"hipcc cannot compile sample/vcopy.cpp: {error_summary(str(error))}") from None


def _compile(file: Path, gpus: Sequence[str], folder: Path) -> Seen:
    """Run hipcc. If it rejects some of the architectures, try again without them."""
    argv = [str(machine.rocm_tool("hipcc")), str(file), "-o", "vcopy", *(f"--offload-arch={gpu}" for gpu in gpus)]
    # Without this variable, hipcc compiles for CUDA if it finds CUDA installed.
    env = {"HIP_PLATFORM": "amd"}
    try:
        return observe_tool(argv, cwd=folder, log=folder / "log.txt", what="hipcc", env=env, error=BuildError)
    except BuildError as error:
        known = [gpu for gpu in gpus if not re.search(rf"(invalid|unsupported|unknown).*\b{gpu}\b", str(error))]
        if not known or len(known) == len(gpus):
            raise
        return _compile(file, known, folder)


@resettable_cache
def native_collector(source: Path, tree: Path | None, slot: str, workdir: Workdir) -> str:
    """Build the side's native collector, a library that `profile` would otherwise compile in a timed run.

    A link to the library is put where `profile` looks for it. Return why this failed, or an empty string if it worked
    or no collector is needed.
    """
    major = re.match(r"\d+", machine.rocm_version())
    if not (source / "src/lib/CMakeLists.txt").is_file() or (major and int(major[0]) < _FIRST_ROCM_WITH_COLLECTOR):
        return ""
    if not (tree and tree in source.parents):
        is_installed = any(source.parent.glob(f"lib*/rocprofiler-compute/{_COLLECTOR}"))
        return "" if is_installed else "it looks for one in a folder that is not ours to write to"

    def build_into(folder: Path) -> Seen:
        log.info("Building the native collector")
        configure = ["cmake", "-S", str(source / "src/lib"), "-B", str(folder)]
        build = ["cmake", "--build", str(folder), "--parallel", str(len(os.sched_getaffinity(0)))]
        first, second = (
            observe_tool(argv, cwd=folder, log=folder / "log.txt", what="CMake", error=BuildError)
            for argv in (configure, build)
        )
        return first | second

    try:
        built = next(
            cached_while_unchanged(workdir / "tools" / f"collector-{slot}", build_into).rglob(_COLLECTOR), None
        )
    except BuildError as error:
        return f"CMake failed to build it beforehand ({error_summary(str(error))})"
    if built is None:
        return f"CMake made no {_COLLECTOR}"
    link = source.parent / "lib" / "rocprofiler-compute" / _COLLECTOR
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(built)
    return ""
