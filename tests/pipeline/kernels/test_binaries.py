"""Kernels are found in whatever wraps them, and a binary that cannot be read is named."""

import hashlib
import random
import shutil
import struct
import time
import zlib

import pytest

from pipeline.readers.kernels import files
from pipeline.readers.kernels.folders import candidates_in
from tests.support import hip
from tests.support.hip import holding, needs_hip
from tests.support.program import perf_compare

pytestmark = needs_hip
SOURCE = holding("small", 4) + holding("large", 150)
WITH_A_HOST = """
#include <hip/hip_runtime.h>
__global__ void NAME(float* data) { data[threadIdx.x] *= 2; }
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """One source in many wrappings, and a library that hipcc linked from two files."""
    folder = tmp_path_factory.mktemp("built")
    hip.bundle(folder / "plain.co", SOURCE)
    hip.bundle(folder / "zstd.co", SOURCE, "--offload-compress")
    hip.bundle(folder / "bare.co", SOURCE, "--no-gpu-bundle-output")
    for name in ("first", "second"):
        (folder / f"{name}.cpp").write_text(WITH_A_HOST.replace("NAME", name))
    targets = ["--offload-arch=gfx908", "--offload-arch=gfx90a:xnack-"]
    hip.run("hipcc", *targets, "-fPIC", "-c", "first.cpp", "second.cpp", cwd=folder)
    hip.run("g++", "-shared", "first.o", "second.o", "-o", "libboth.so", cwd=folder)
    hip.run("ar", "rc", "libboth.a", "first.o", "second.o", cwd=folder)
    return folder


def described(path):
    [inventory] = hip.read(path)
    assert not inventory.gaps
    return sorted((kernel.name, kernel.arch, kernel.code, kernel.vgpr_spills) for kernel in inventory.kernels)


def compressed(bundle, version, claimed=None):
    """A compressed bundle as ClangOffloadBundler specifies it, with zlib."""
    data, size = zlib.compress(bundle), claimed or len(bundle)
    sizes = {1: struct.pack("<I", size % 2**32), 2: struct.pack("<II", len(data) + 24, size % 2**32)}
    sizes[3] = struct.pack("<QQ", len(data) + 32, size)
    return b"CCOB" + struct.pack("<HH", version, 0) + sizes[version] + hashlib.md5(bundle).digest()[:8] + data


def test_every_wrapping_of_a_code_object_gives_the_same_kernels(built, tmp_path):
    expected = described(built / "plain.co")
    assert [(name, arch, spills > 0) for name, arch, _, spills in expected] == [
        ("large(float volatile*)", "gfx90a", True),
        ("small(float volatile*)", "gfx90a", False),
    ]
    assert [(built / name).read_bytes()[:4] for name in ("zstd.co", "bare.co")] == [b"CCOB", b"\x7fELF"]
    assert described(built / "zstd.co") == described(built / "bare.co") == expected
    for version in (1, 2, 3):
        (tmp_path / "old.co").write_bytes(compressed((built / "plain.co").read_bytes(), version))
        assert described(tmp_path / "old.co") == expected


def test_compressed_bundles_in_a_row_are_all_read(built, tmp_path):
    parts = [(built / "zstd.co").read_bytes(), compressed((built / "plain.co").read_bytes(), 1)] * 2
    (tmp_path / "row.co").write_bytes(b"".join(part + bytes(-len(part) % 4096) for part in parts))
    assert len(described(tmp_path / "row.co")) == 8


def test_a_library_an_archive_and_their_objects(built, tmp_path):
    expected = [(f"{name}(float*)", arch) for name in ("first", "second") for arch in ("gfx908", "gfx90a:xnack-")]
    assert [entry[:2] for entry in described(built / "libboth.so")] == expected
    assert described(built / "libboth.a") == described(built / "libboth.so")
    for name in ("first.o", "second.o", "libboth.a", "libboth.so"):
        shutil.copy(built / name, tmp_path)
    (tmp_path / "alias.so").symlink_to("libboth.so")
    assert [kernel.file for kernel in hip.read(tmp_path)[0].kernels] == ["libboth.so"] * 4


def test_an_object_that_nothing_was_linked_from_counts(built, tmp_path):
    (tmp_path / "CMakeFiles").mkdir()
    shutil.copy(built / "first.o", tmp_path / "CMakeFiles")
    shutil.copy(built / "plain.co", tmp_path)
    assert {kernel.file for kernel in hip.read(tmp_path)[0].kernels} == {"CMakeFiles/first.o", "plain.co"}


def test_the_old_version_of_a_library_is_passed_over(built, tmp_path):
    for name in ("libboth.so.1", "libboth.so.2"):
        shutil.copy(built / "libboth.so", tmp_path / name)
    (tmp_path / "libboth.so").symlink_to("libboth.so.2")
    assert list(candidates_in(tmp_path)) == ["libboth.so.2"]


@pytest.mark.parametrize("driver", ["--no-offload-new-driver", "--offload-new-driver"])
def test_an_object_with_only_bitcode_says_that_kernels_exist_after_the_link(built, tmp_path, driver):
    declared = 'struct dim3 { unsigned x, y, z; };\nextern "C" int hipConfigureCall(dim3, dim3, long = 0, void* = 0);\n'
    declared += 'extern "C" int hipSetupArgument(void*, long, long), hipLaunchByPtr(void*);\n'
    (tmp_path / "part.hip").write_text(hip.PRELUDE + declared + holding("unlinked", 4))
    flags = [flag for flag in hip.bare_flags() if flag != "--cuda-device-only"]
    hip.run(hip.CLANG, *flags, "-fno-hip-new-launch-api", driver, "-fgpu-rdc", "-c", "part.hip", cwd=tmp_path)
    perf_compare("kernels", "part.o", cwd=tmp_path).assert_refused("only as bitcode, in part.o", "after the link")
    shutil.copy(built / "plain.co", tmp_path)
    beside_others = ("kernels", ".", ".", "--formats", "json")
    assert "some could not be compared" in perf_compare(*beside_others, cwd=tmp_path).stdout
    perf_compare(*beside_others, "--fail-on", "kernels", cwd=tmp_path).assert_refused("only as bitcode, in part.o")
    hip.bundle(tmp_path / "linked.co", holding("unlinked", 4))
    assert perf_compare(*beside_others, "--fail-on", "kernels", cwd=tmp_path).status == 0


@pytest.mark.parametrize("name", ["plain.co", "zstd.co", "bare.co", "libboth.so", "libboth.a"])
def test_a_file_that_is_cut_off_anywhere_is_never_taken_for_whole(built, tmp_path, name):
    content, generator = (built / name).read_bytes(), random.Random(name)
    for length in (len(content) - 2, 30, *(generator.randrange(30, len(content) - 2) for _ in range(40))):
        (tmp_path / name).write_bytes(content[:length])
        found = files.read({name: tmp_path / name})
        [gap] = found.gaps + found.other_damage
        assert gap.message.startswith(str(tmp_path / name))
        assert not found.kernels


@pytest.mark.parametrize("name", ["plain.co", "zstd.co", "bare.co", "libboth.so"])
def test_random_damage_gives_kernels_or_a_message(built, tmp_path, name):
    content, generator, outcomes = (built / name).read_bytes(), random.Random(name), set()
    # Headers and tables lie at the ends of a file and after each ELF magic. Damage elsewhere changes only code.
    starts = [
        0,
        len(content) - 1500,
        *(place for place in range(len(content)) if content.startswith(b"\x7fELF", place)),
    ]
    for _ in range(250):
        damaged = bytearray(content)
        for _ in range(generator.choice([1, 1, 4, 30])):
            place = (generator.choice(starts) + generator.randrange(generator.choice([64, 1500]))) % len(content)
            damaged[place] = generator.choice([0, 1, 0x7F, 0xFF, generator.randrange(256)])
        (tmp_path / name).write_bytes(damaged)
        found = files.read({name: tmp_path / name})
        outcomes.add(bool(found.gaps or found.other_damage))
    assert True in outcomes


def test_a_bundle_that_claims_or_unpacks_to_too_much_is_refused_quickly(built, tmp_path):
    (tmp_path / "claims.co").write_bytes(compressed(b"x", 3, claimed=1 << 40))
    (tmp_path / "bomb.co").write_bytes(compressed(bytes(200 << 20), 3, claimed=1000))
    began = time.process_time()
    found = files.read({name: tmp_path / name for name in ("claims.co", "bomb.co")})
    assert time.process_time() - began < 1
    assert "has a compressed bundle of 1,024 GB, and the limit is 4 GB" in found.gaps[0].message
    assert "does not have the size that it claims" in found.gaps[1].message


def test_too_many_kernels_are_refused(built, monkeypatch):
    monkeypatch.setattr(files, "MOST_KERNELS", 3)
    assert "over the limit of 3" in files.read({"library": built / "libboth.so"}).gaps[0].message


def test_a_damaged_file_in_a_folder_matters_only_if_it_had_kernels(built, tmp_path):
    library = (built / "libboth.so").read_bytes()
    for side, content in (("old", library), ("new", library)):
        (tmp_path / side).mkdir()
        (tmp_path / side / "libboth.so").write_bytes(content)
        (tmp_path / side / "fixture").write_bytes(library[:100])
    assert perf_compare("kernels", "old", "new", "--formats", "json", cwd=tmp_path).status == 0
    (tmp_path / "new" / "libboth.so").write_bytes(library[:100])
    perf_compare("kernels", "old", "new", cwd=tmp_path).assert_refused("new/libboth.so is cut off")
    (tmp_path / "new" / "libboth.so").write_bytes(b"")
    perf_compare("kernels", "old", "new", cwd=tmp_path).assert_refused("new/libboth.so is empty")


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["absent.co"], "absent.co does not exist"),
        (["plain.hip"], "build it first"),
        (["/bin/sh"], "/bin/sh holds no AMD GPU kernel"),
        (["plain.co", "/bin/sh"], "/bin/sh holds no AMD GPU kernel"),
        (["plain.co"] * 3, "That is 3 paths"),
        (["plain.co", "--fail-on", "kernels"], "needs two versions"),
        (["plain.co", "zstd.co", "--fail-on", "worse"], "could never trip"),
        (["plain.co", "zstd.co", "--branch-ref", "HEAD"], "ready files were named"),
        (["plain.co", "libboth.so", "--fail-on", "kernels"], "none of the baseline's kernels"),
        (["--iterations", "3"], "it runs nothing"),
    ],
)
def test_bad_arguments(built, arguments, phrase):
    perf_compare("kernels", *arguments, cwd=built).assert_refused(phrase)
