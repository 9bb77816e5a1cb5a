"""The status of a kernel, its partner on the baseline, and the diff of its instructions."""

import pytest

from pipeline.analysis.kernels.comparison import compare
from pipeline.readers.kernels import disassembly
from pipeline.readers.kernels.names import demangled
from plots.wording import kernel_words
from tests.support import hip
from tests.support.hip import holding, needs_hip, statuses

pytestmark = needs_hip

CALLING = """
__device__ float table[64];
__device__ __attribute__((noinline)) float inner(float x) { return x * FACTOR + table[(int) x]; }
__device__ __attribute__((noinline)) float outer(float x) { return inner(x) + inner(x + 1); }
__global__ void caller(float* data) { data[THREAD] = outer(data[THREAD]) + table[THREAD]; }
"""
THROUGH_A_TABLE = """
__device__ __attribute__((noinline)) float one(float x) { return x * FACTOR; }
__device__ __attribute__((noinline)) float other(float x) { return x + 7; }
__device__ float (*choices[])(float) = {one, other};
__global__ void chooser(float* data, int which) { data[THREAD] = choices[which](data[THREAD]); }
"""
IN_THE_WAY = """
__device__ float padding[5000] = {1};
__global__ void added(float* data) { for (int i = 0; i < 9; ++i) data[THREAD * i] += padding[THREAD + i]; }
"""


def pair(folder, old, new, *flags, **settings):
    return [
        hip.bundle(folder / side / "ops.co", text, *flags, **settings) for side, text in (("old", old), ("new", new))
    ]


def the_change(old, new):
    [change] = (change for change in compare(*hip.read(old, new), "new") if change.status != "same")
    return change


@pytest.mark.parametrize("arch", ["gfx90a", "gfx1030", "gfx1100", "gfx1200"])
def test_code_that_only_moved_is_the_same(tmp_path, arch):
    source = (CALLING + THROUGH_A_TABLE).replace("FACTOR", "3")
    old, new = pair(tmp_path, source, IN_THE_WAY + source, architectures=[arch])
    assert statuses(old, new) == [("added", "new"), ("caller", "same"), ("chooser", "same")]
    assert statuses(new, old)[0] == ("added", "gone")


@pytest.mark.parametrize("source", [CALLING, THROUGH_A_TABLE], ids=["directly", "through a table"])
def test_a_change_in_a_function_that_is_not_inlined_changes_its_kernel(tmp_path, source):
    change = the_change(*pair(tmp_path, source.replace("FACTOR", "3"), source.replace("FACTOR", "5")))
    assert change.status == "changed"
    assert [line[0] for line in change.diff.lines if line[0] in "+-"] == ["-", "+"]


def test_a_changed_callee_is_seen_before_the_link_too(tmp_path):
    sources = (CALLING.replace("FACTOR", factor) for factor in "35")
    old, new = pair(tmp_path, *sources, "-S", "--no-gpu-bundle-output")
    for file in (old, new):
        hip.run("llvm-mc-19", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-filetype=obj", file, "-o", f"{file}.o")
    assert statuses(*(file.with_name("ops.co.o") for file in (old, new))) == [("caller", "changed")]


def test_the_diff_has_no_addresses(tmp_path):
    old, new = pair(tmp_path, CALLING.replace("FACTOR", "3"), IN_THE_WAY + CALLING.replace("FACTOR", "5"))
    [change] = (change for change in compare(*hip.read(old, new), "new") if change.status == "changed")
    removed, added = (line for line in change.diff.lines if line[0] in "+-")
    assert "0x40400000" in removed and "0x40a00000" in added


def test_a_spill_is_worse_and_its_removal_better(tmp_path):
    template = (
        "template <class T> "
        + holding("reduce", "COUNT").lstrip()
        + "template __global__ void reduce<float>(volatile float*);"
    )
    old, new = pair(tmp_path, template.replace("COUNT", "20"), template.replace("COUNT", "200"), "-g1")
    change = the_change(old, new)
    spills = change.value.kernel.vgpr_spills
    assert kernel_words.sentence(change) == (
        f"reduce<float> on gfx90a now spills {spills} registers (was 0); "
        "occupancy 8 → 4 waves per SIMD, limited by VGPRs."
    )
    assert (change.status, the_change(new, old).status) == ("worse", "better")
    remark = f"That is on top of the {spills} that it spills."
    assert kernel_words.next_level(change.value) == "With 32 fewer VGPRs, 5 waves would fit. " + remark
    assert change.value.kernel.source == f"…/new/ops.hip:{hip.PRELUDE.count(chr(10)) + 1}"
    mix = {kind: (before, after) for kind, before, after in change.diff.mix}
    assert (mix["Loads"], mix["Stores"], mix["Matrix"]) == ((20, 200), (20, 200), (0, 0))
    assert mix["Scratch accesses"][0] == 0 and mix["Scratch accesses"][1] >= 2 * spills - 2


def test_fewer_spills_with_lower_occupancy_is_worse(tmp_path):
    change = the_change(*pair(tmp_path, holding("trade", 200, threads=1024), holding("trade", 200, threads=256)))
    assert change.value.kernel.vgpr_spills == 0 < change.baseline.kernel.vgpr_spills
    assert change.status == "worse"


def test_a_stack_of_unknown_size_is_worse_than_a_known_one(tmp_path):
    fixed = "__global__ void walk(int* d) { volatile int held[500]; held[d[0]] = 1; d[1] = held[d[2]]; }"
    recursive = """
    __device__ __attribute__((noinline)) int down(int* d, int n) { return n ? down(d, d[n]) * down(d, n - 1) + n : 0; }
    __global__ void walk(int* d) { d[1] = down(d, d[0]); }
    """
    change = the_change(*pair(tmp_path, fixed, recursive))
    assert change.value.kernel.scratch_bytes < change.baseline.kernel.scratch_bytes
    assert change.status == "worse"
    assert "a stack of unknown size" in kernel_words.sentence(change)


def test_a_kernel_is_followed_through_a_new_parameter_and_a_new_file_name(tmp_path):
    hip.bundle(tmp_path / "old" / "ops-1.0.co", holding("work", 20))
    hip.bundle(tmp_path / "new" / "ops-1.1.co", holding("work", 200).replace("* data", "* data, int added"))
    assert statuses(tmp_path / "old", tmp_path / "new") == [("work", "worse")]


def test_namesakes_in_one_file_are_told_apart_by_their_neighbours(tmp_path):
    """Two source files each have a kernel `work`. Both change a little, and their order in the link is swapped."""

    def linked(name, *parts):
        bundles = [hip.bundle(tmp_path / f"{name}{n}.co", text).read_bytes() for n, text in enumerate(parts)]
        (tmp_path / name).write_bytes(b"".join(part + bytes(-len(part) % 4096) for part in bundles))
        return tmp_path / name

    light, heavy = holding("beside_light", 2), holding("beside_heavy", 2)
    old = linked("old", light + holding("work", 8), heavy + holding("work", 200))
    new = linked("new", heavy + holding("work", 190), light + holding("work", 9))
    assert statuses(old, new)[2:] == [("work", "better"), ("work", "changed")]


def test_two_builds_with_link_time_optimisation_in_different_folders_are_the_same(tmp_path):
    source = """#include <hip/hip_runtime.h>
    static __global__ void hidden(float* data) { data[threadIdx.x] += 1; }
    namespace { __global__ void anonymous(float* data) { data[threadIdx.x] += 2; } }
    int main() { hidden<<<1, 1>>>(nullptr); anonymous<<<1, 1>>>(nullptr); }
    """
    programs = [tmp_path / side / "app" for side in ("one", "another")]
    for program in programs:
        program.parent.mkdir()
        program.with_suffix(".cpp").write_text(source)
        hip.run("hipcc", "--offload-arch=gfx90a", "-fgpu-rdc", "-g1", program.with_suffix(".cpp"), "-o", program)
    symbols = [{kernel.symbol for kernel in inventory.kernels} for inventory in hip.read(*programs)]
    assert symbols[0].isdisjoint(symbols[1])
    assert statuses(*programs) == [("anonymous", "same"), ("hidden", "same")]


def test_without_a_disassembler_the_status_stands_and_the_diff_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(disassembly, "_disassemblers", lambda: ("/bin/false",))
    change = the_change(*pair(tmp_path, holding("work", 20), holding("work", 21)))
    assert (change.status, change.diff.lines) == ("changed", ())
    assert "install an llvm-objdump that knows gfx90a" in change.diff.lacking


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_Z6reduceIfEvPT_.intern.5f3a9c", "void reduce<float>(float*)"),
        ("_Z4workPf.llvm.12345.2", "work(float*)"),
        ("__omp_offloading_fe00_3a0c51__Z5scalePfi_l12", "omp target in scale(float*, int)"),
        ("triton_add_0d1d", "triton_add_0d1d"),
        ("_Zbroken", "_Zbroken"),
    ],
)
def test_names(symbol, name):
    assert demangled(symbol) == name
