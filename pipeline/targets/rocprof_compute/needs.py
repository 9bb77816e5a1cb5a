"""What `profile` needs on a machine, for `doctor`."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator

from pipeline import machine

_OLDEST_CMAKE = (3, 21)


def lacking() -> Iterator[str]:
    """Yield each thing that `profile` needs and this machine lacks, with what it is needed for."""
    home = machine.rocm_home()
    if not os.access("/dev/kfd", os.R_OK | os.W_OK) and not os.path.exists("/dev/dxg"):
        yield "access to /dev/kfd (the amdgpu driver, and the group render or video)"
    if not machine.rocm_version():
        yield f"{home}/.info/version (set ROCM_PATH)"
    for tool, use in (("rocminfo", ""), ("hipcc", ", for the sample"), ("rocprofv3", ""), ("amd-smi", ", up to 3.3")):
        if not machine.rocm_tool(tool):
            yield f"{tool}{use}"
    if not (home / "share/amd_smi/amdsmi").is_dir():
        yield f"{home}/share/amd_smi, the Python module that 3.4 and later import"
    if for_collector := list(_lacking_for_collector()):
        yield f"{', '.join(for_collector)}, for the native collector of 3.5 and later on ROCm 7"


def _lacking_for_collector() -> Iterator[str]:
    version = re.search(r"(\d+)\.(\d+)", _output("cmake", "--version"))
    if not version or (int(version[1]), int(version[2])) < _OLDEST_CMAKE:
        yield "CMake {}.{}".format(*_OLDEST_CMAKE)
    yield from (tool for tool in (os.environ.get("CXX", "c++").split()[0], "pkg-config") if not shutil.which(tool))
    for library, package in (("libdw", "libdw-dev"), ("zlib", "zlib1g-dev")):
        is_bundled = (machine.rocm_home() / f"lib/rocm_sysdeps/lib/pkgconfig/{library}.pc").exists()
        if not (is_bundled or _output("pkg-config", "--modversion", library)):
            yield package
    for package in ("rocprofiler-sdk", "amd_comgr"):
        if not any(machine.rocm_home().glob(f"lib*/cmake/{package}")):
            yield f"the CMake package {package}"


def _output(*argv: str) -> str:
    if not shutil.which(argv[0]):
        return ""
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace").stdout
