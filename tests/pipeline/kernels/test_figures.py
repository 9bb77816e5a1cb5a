"""Every figure that is read from a binary equals the one in the compiler's own remarks."""

import pytest

from pipeline.analysis.kernels.comparison import assess
from pipeline.analysis.kernels.occupancy import occupancy
from pipeline.model.architectures import KNOWN_PROCESSORS, processor_numbered
from tests.support import hip
from tests.support.hip import REMARKS, holding, needs_hip

pytestmark = needs_hip

ON_ROCPRIM = """
#include <hip/hip_runtime.h>
#include <rocprim/rocprim.hpp>
template <class T> void use(void* scratch, size_t& bytes, T* in, T* out, unsigned* count, size_t size) {
    rocprim::reduce(scratch, bytes, in, out, size);
    rocprim::inclusive_scan(scratch, bytes, in, out, size);
    rocprim::radix_sort_keys(scratch, bytes, in, out, size);
    rocprim::unique(scratch, bytes, in, out, count, size);
}
template void use<float>(void*, size_t&, float*, float*, unsigned*, size_t);
template void use<long>(void*, size_t&, long*, long*, unsigned*, size_t);
"""
MATRIX = """
typedef float Tile __attribute__((ext_vector_type(32)));
__global__ THREADS(256) void matrix(Tile* tiles, float* factors) {
    tiles[THREAD] = __builtin_amdgcn_mfma_f32_32x32x1f32(factors[THREAD], factors[1], tiles[THREAD], 0, 0, 0);
}
"""


def with_lds(name, size, threads):
    body = f"__shared__ volatile float s[{size // 4}]; s[THREAD] = d[0]; BARRIER(); d[THREAD] = s[(int) d[1]];"
    return f"__global__ THREADS({threads}) void {name}(float* d) {{ {body} }}\n"


def at_the_limits():
    """Kernels that VGPRs, LDS, SGPRs, the workgroup's size or an attribute limit."""
    sizes = [(4, 1024), (20, 64), (30, 192), (45, 768), (90, 128), (150, 1024), (300, 256)]
    shares = [(4, 128), (4, 320), (3300, 128), (5000, 192), (13000, 256), (21900, 512), (65536, 256), (65536, 1024)]
    return "".join(
        [
            *(holding(f"holds_{values}", values, threads) for values, threads in sizes),
            *(with_lds(f"shares_{size}_{threads}", size, threads) for size, threads in shares),
            *(f'__global__ THREADS(256) void scalar_{n}() {{ asm volatile("" ::: "s{n}"); }}\n' for n in (70, 80, 99)),
            holding("capped", 4, 256, "__attribute__((amdgpu_waves_per_eu(2, 3)))"),
        ]
    )


def assert_as_stated(file, remarks):
    stated, [inventory] = hip.stated_figures(remarks), hip.read(file)
    read = {kernel.symbol: assess(kernel, kernel.llvm).figures._asdict() for kernel in inventory.kernels}
    assert all(figures.pop("code_bytes") > 0 for figures in read.values())
    assert read == stated
    return {kernel.name.partition("(")[0]: kernel for kernel in inventory.kernels}


@pytest.mark.parametrize("arch", ["gfx908", "gfx90a", "gfx942"])
def test_the_kernels_of_rocprim(tmp_path, arch):
    (tmp_path / "use.hip").write_text(ON_ROCPRIM)
    flags = [*hip.with_headers(tmp_path), f"--offload-arch={arch}", REMARKS]
    remarks = hip.run(hip.CLANG, *flags, "use.hip", "-o", "use.co", cwd=tmp_path)
    assert len(hip.stated_figures(remarks)) >= 50
    assert_as_stated(tmp_path / "use.co", remarks)


@pytest.mark.parametrize(
    "target", ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx1010", "gfx1030 -mwavefrontsize64", "gfx1100 -mcumode"]
)
def test_kernels_at_every_limit(tmp_path, target):
    arch, *flags = target.split()
    source = at_the_limits() + MATRIX * (arch in ("gfx908", "gfx90a", "gfx942"))
    file = hip.bundle(tmp_path / "limits.co", source, REMARKS, *flags, architectures=[arch])
    kernels = assert_as_stated(file, file.with_suffix(".log").read_text())
    assert len(kernels) >= 19
    assert {kernel.arch for kernel in kernels.values()} == {arch}


def test_the_saving_that_is_advised_is_the_least_that_reaches_the_next_level(tmp_path):
    [inventory] = hip.read(hip.bundle(tmp_path / "limits.co", at_the_limits(), architectures=["gfx908"]))
    found = {kernel.name.partition("(")[0]: (kernel, occupancy(kernel, 19)) for kernel in inventory.kernels}
    limits = {name: result.limits for name, (_, result) in found.items()}
    assert (limits["holds_90"], limits["shares_65536_256"], limits["scalar_99"]) == (("vgprs",), ("lds",), ("sgprs",))
    assert (limits["capped"], limits["holds_4"], limits["scalar_70"]) == (("reserved",), ("workgroup",), ())
    fields = {"vgprs": ("used_vector_registers", "reserved_vector_registers"), "sgprs": ["sgprs"], "lds": ["lds_bytes"]}
    for kernel, result in (pair for pair in found.values() if pair[1].savings):
        for short, waves in ((0, result.next_waves), (1, result.waves)):
            saved = {
                field: getattr(kernel, fields[name][0]) - saving + short
                for name, saving in result.savings
                for field in fields[name]
            }
            assert occupancy(kernel._replace(**saved), 19).waves == waves
        assert result.next_waves > result.waves


def test_newer_compilers_count_by_their_own_rules(tmp_path):
    """The expected figures are from the remarks of Clang 23, which `.ci/run` does not install."""
    [inventory] = hip.read(hip.bundle(tmp_path / "limits.co", at_the_limits(), architectures=["gfx908"]))
    kernels = {kernel.name.partition("(")[0]: kernel for kernel in inventory.kernels}
    assert [occupancy(kernels["holds_4"], llvm).waves for llvm in (19, 23)] == [8, 10]
    assert [occupancy(kernels["scalar_70"], llvm).waves for llvm in (19, 23)] == [10, 8]
    just_over = kernels["shares_13000_256"]
    assert [occupancy(just_over, llvm)[:2] for llvm in (19, 23)] == [(5, ("lds",)), (4, ("lds",))]
    assert occupancy(just_over, 23).savings == (("lds", 200),)


def test_each_processor_has_the_number_that_the_compiler_gives_it(tmp_path):
    listed = hip.run(hip.CLANG, "--target=amdgcn-amd-amdhsa", "-nogpulib", "--print-supported-cpus").split()
    names = [name for name in KNOWN_PROCESSORS if name in listed]
    assert len(names) > 30
    (tmp_path / "empty.s").touch()
    for name in names:
        flags = ["--target=amdgcn-amd-amdhsa", f"-mcpu={name}", "-mcode-object-version=6", "-nogpulib", "-c"]
        hip.run(hip.CLANG, *flags, "empty.s", cwd=tmp_path)
        assert processor_numbered((tmp_path / "empty.o").read_bytes()[48]) == name
