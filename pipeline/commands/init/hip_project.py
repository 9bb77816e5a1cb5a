"""Recognises HIP code, and writes a build that compiles its kernels even on a machine without a GPU."""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pipeline import machine
from pipeline.commands.init.draft import Finding, TargetSetting, literal
from pipeline.commands.init.tree import Tree

_DEFAULT_ARCHITECTURE = "gfx90a"
"""The architecture on a machine without a GPU. Every HIP compiler since ROCm 4.3 knows it."""
_HIP_HEADER = re.compile(r'^\s*#\s*include\s*[<"](hip|hipcub|rocprim|rocwmma|ck|ck_tile)/', re.MULTILINE)
_KERNEL = re.compile(r"\b__global__\b|<<<|\bhipLaunchKernel|\b(rocprim|hipcub|thrust)::")
_CMAKE_LANGUAGE = re.compile(r"(?i:project|enable_language)\s*\([^)]*\bHIP\b")


class HipCode(NamedTuple):
    """What the build of a project with HIP kernels needs."""

    sources: Sequence[str]
    """The files that define or launch kernels. If only headers do, it has all the files that are compiled."""
    architecture: str
    """The architecture to compile for. It is empty if the project names its own."""
    variables: Mapping[str, str]
    cmake_options: Sequence[str]

    @property
    def assignments(self) -> str:
        """The variables, as the start of a shell's command."""
        return " ".join(f"{name}={shlex.quote(value)}" for name, value in self.variables.items())

    @property
    def finding(self) -> Finding:
        notes = [f"The kernels are compiled for {self.architecture}. To use another GPU, replace that in build."]
        missing = [] if machine.rocm_tool("hipcc") else ["hipcc is not on PATH. Install ROCm, or Debian's hipcc."]
        return Finding("GPU kernels in HIP", notes=[*(notes if self.architecture else []), *missing])


def hip_code(tree: Tree) -> HipCode | None:
    compiled = tree.own(r"\.(hip|cu|cc|cpp|cxx)$")
    headers = tree.own(r"\.(h|hh|hpp|cuh)$")
    if not any(name.endswith(".hip") or _HIP_HEADER.search(tree.text(name)) for name in (*compiled, *headers)):
        return None
    sources = [name for name in compiled if name.endswith(".hip") or _KERNEL.search(tree.text(name))]
    if not sources and any(_KERNEL.search(tree.text(name)) for name in headers):
        sources = compiled
    if not sources:
        return None
    scripts = "\n".join(
        re.sub(r"#.*", "", tree.text(name)) for name in tree.own(r"(^|/)(CMakeLists\.txt|[Mm]akefile)$|\.(cmake|mk)$")
    )
    # Without HIP_PLATFORM, hipcc compiles for CUDA if it finds that installed.
    variables, options = {"HIP_PLATFORM": "amd", "HIPCC_COMPILE_FLAGS_APPEND": "-g1"}, []
    if "CMakeLists.txt" in tree.names and not _CMAKE_LANGUAGE.search(scripts):
        options.append("-DCMAKE_CXX_COMPILER=hipcc")
    if re.search(r"\bgfx\d", scripts):
        return HipCode(sources, "", variables, options)
    # Left to themselves, the tools look for a GPU, and fail or guess where there is none.
    architecture = next(iter(machine.amd_gpus()), _DEFAULT_ARCHITECTURE)
    names = ("CMAKE_HIP_ARCHITECTURES",) if _CMAKE_LANGUAGE.search(scripts) else ("GPU_TARGETS", "AMDGPU_TARGETS")
    options += [f"-D{name}={architecture}" for name in names]
    return HipCode(sources, architecture, {**variables, "HCC_AMDGPU_TARGET": architecture}, options)


def build_without_cmake(tree: Tree, hip: HipCode) -> Finding:
    """Returns the build of a project with a Makefile, or else one that compiles each source file by itself."""
    if {"Makefile", "makefile"}.intersection(tree.names):
        script = f'{hip.assignments} make -j "$(nproc)" "$@"'
        comment = '"$@" is what --cmake-args and --variant-args give. -g1 adds source lines.'
        return Finding("a Makefile", [_build(script, comment)], example=["./PROGRAM"])
    # The files are looked for in each build, since a branch may add or move some.
    suffixes = sorted({posixpath.splitext(name)[1] for name in hip.sources})
    skipped = " -o ".join(f'-name "{name}"' for name in (".?*", "third_party", "vendor", "external"))
    wanted = " -o ".join(f'-name "*{suffix}"' for suffix in suffixes)
    includes = "-I. -Iinclude" if tree.own("^include/") else "-I."
    flags = f"--genco -O3 -g1 -std=c++17 {includes} --offload-arch={hip.architecture or _DEFAULT_ARCHITECTURE}"
    script = (
        f"find . \\( {skipped} \\) -prune -o \\( {wanted} \\) -print | "
        'while read -r file; do mkdir -p "$0/$(dirname "$file")"; '
        f'HIP_PLATFORM=amd hipcc {flags} "$@" "$file" -o "$0/$file.co" || exit; done'
    )
    comment = 'This compiles the kernels of each file, and no program. "$@" is what --variant-args gives.'
    return Finding("", [_build(script, comment)])


def _build(script: str, comment: str) -> TargetSetting:
    return TargetSetting("build", ["sh", "-c", literal(script), "{build}"], comment)
