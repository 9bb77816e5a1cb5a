"""Real HIP compilers for the tests and benchmarks of `kernels`, and the remarks in which they state their figures.

Debian's hipcc is Clang 15. Its clang-19 also knows gfx942 and compresses bundles.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

CLANG = "clang++-19"
REMARKS = "-Rpass-analysis=kernel-resource-usage"
needs_hip = pytest.mark.skipif(
    not (os.environ.get("REQUIRE_PROFILERS") or all(map(shutil.which, ("hipcc", CLANG, "ld.lld-19")))),
    reason="Debian's hipcc, clang-19 and lld-19 are not installed",
)
_FIGURES = {
    "SGPRs": "sgprs",
    "TotalSGPRs": "sgprs",
    "VGPRs": "vgprs",
    "AGPRs": "agprs",
    "ScratchSize [bytes/lane]": "scratch_bytes",
    "Occupancy [waves/SIMD]": "occupancy",
    "SGPRs Spill": "sgpr_spills",
    "VGPRs Spill": "vgpr_spills",
    "LDS Size [bytes/block]": "lds_bytes",
}

# HIP's headers take a second to compile. Kernels that use only these macros take a tenth of that.
PRELUDE = """\
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define THREADS(most) __attribute__((amdgpu_flat_work_group_size(1, most)))
#define THREAD __builtin_amdgcn_workitem_id_x()
#define BARRIER() __builtin_amdgcn_s_barrier()
"""


def holding(name, values, threads=1024, before=""):
    """A kernel that keeps this many values in registers at once. With 1024 threads, over 128 of them spill."""
    return f"""
{before} __global__ THREADS({threads}) void {name}(volatile float* data) {{
    float held[{values}];
#pragma unroll
    for (int i = 0; i < {values}; ++i) held[i] = data[THREAD + 64 * i];
#pragma unroll
    for (int i = 0; i < {values}; ++i) data[THREAD + 64 * i] = held[{values} - 1 - i];
}}
"""


def run(*argv, cwd=None):
    """Run a tool, and give what it printed on stderr."""
    env = {**os.environ, "HIP_PLATFORM": "amd"}
    done = subprocess.run(list(map(str, argv)), cwd=cwd, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stderr


def bare_flags(*architectures):
    targets = [f"--offload-arch={name}" for name in architectures or ["gfx90a"]]
    return ["-x", "hip", "-O3", "-nogpuinc", "-nogpulib", "--cuda-device-only", *targets]


def bundle(output, source, *flags, architectures=()):
    """Compile kernels that need no header, as `hipcc --genco` would. Gives the path of the output."""
    output.parent.mkdir(parents=True, exist_ok=True)
    file = output.with_suffix(".hip")
    file.write_text(PRELUDE + source)
    remarks = run(CLANG, *bare_flags(*architectures), *flags, file, "-o", output)
    output.with_suffix(".log").write_text(remarks)
    return output


def with_headers(folder):
    """The flags with which clang-19 compiles against Debian's HIP headers and device libraries.

    Those libraries predate gfx942. They differ between architectures only in a constant, so that of gfx940 stands in.
    """
    libraries = folder / "device-libraries"
    if not libraries.exists():
        shutil.copytree(next(Path("/usr/lib").glob("*/amdgcn/bitcode")), libraries)
        shutil.copy(libraries / "oclc_isa_version_940.bc", libraries / "oclc_isa_version_942.bc")
    paths = ["--rocm-path=/usr", "--hip-version=5.2.21153", f"--rocm-device-lib-path={libraries}"]
    return ["-x", "hip", "-O3", "-std=c++17", "--cuda-device-only", *paths]


def stated_figures(remarks):
    """By symbol, the figures that the compiler stated for one architecture. Only a kernel has a size of LDS."""
    stated = {}
    for name, value in re.findall(r"remark: +(?:<unknown>:0:0: +)?([^:\n]+): (\S+)", remarks):
        if name == "Function Name":
            figures = stated[value] = {"agprs": 0}
        elif name in _FIGURES:
            figures[_FIGURES[name]] = int(value)
    return {symbol: figures for symbol, figures in stated.items() if "lds_bytes" in figures}


def read(*paths):
    """The inventory of each file or folder. With several, the first is the baseline."""
    from pipeline.engine.kernels.inventories import Binaries, inventories_of
    from pipeline.readers.kernels.folders import candidates_in

    sides = {
        str(number): Binaries(candidates_in(path)) if path.is_dir() else Binaries({"file": path}, is_named=True)
        for number, path in enumerate(paths)
    }
    return list(inventories_of(sides, has_baseline=len(paths) > 1).values())


def statuses(old, new):
    """The status of each kernel of two files or folders, by its name without the parameters, in a sorted list."""
    from pipeline.analysis.kernels.comparison import compare
    from pipeline.model.kernel_names import without_parameters

    return sorted((without_parameters(one.latest.kernel.name), one.status) for one in compare(*read(old, new), "new"))
