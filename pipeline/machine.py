"""Facts about this host."""

import contextlib
import math
import os
import platform
import re
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from pipeline.model.runs import Host
from variants.system.errors import UsageError
from variants.system.text import decode_output

_OWN_GROUPS, _GROUPS = "/proc/self/cgroup", "/sys/fs/cgroup"


def this_host() -> Host:
    model = re.search(r"^model name\s*:\s*(.+)", read_setting("/proc/cpuinfo"), re.MULTILINE)
    system = f"{platform.system()} {platform.release()}"
    cpu = model[1] if model else platform.machine()
    return Host(socket.gethostname(), cpu, os.cpu_count() or 0, system, cpu_limit())


def started_script() -> str:
    """The path of run_perf_compare.py, or nothing if the installed command was run."""
    return os.path.abspath(sys.argv[0]) if os.path.basename(sys.argv[0]) == "run_perf_compare.py" else ""


def check_cpus(cpus: tuple[int, ...]) -> None:
    allowed = os.sched_getaffinity(0)
    if not allowed.issuperset(cpus):
        raise UsageError(f"--cpus: this process may only use CPUs {','.join(map(str, sorted(allowed)))}.")


def performance_variables() -> dict[str, str]:
    """The inherited variables that are known to change how fast a program runs."""
    prefixes = ("OMP_", "MKL_", "OPENBLAS_", "MALLOC_", "HIP_", "HSA_", "ROCR_", "ROCSHMEM_", "UCX_", "OMPI_MCA_")
    names = ("LD_PRELOAD", "PYTHONOPTIMIZE", "ROCPROF", "CUDA_VISIBLE_DEVICES")
    return {name: value for name, value in os.environ.items() if name.startswith(prefixes) or name in names}


def read_setting(path: str | Path) -> str:
    """Return the content of a file in /proc or /sys, or an empty string if it cannot be read."""
    try:
        return Path(path).read_text().strip()
    except OSError:
        return ""


def core_of(cpu: int) -> str:
    """Return a text that is equal for the CPUs that are threads of one physical core."""
    return read_setting(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") or str(cpu)


def free_memory_mb() -> float:
    """Return the memory that new processes may use: the least that the system or any of our control groups has left."""
    available = re.search(r"^MemAvailable:\s*(\d+)", read_setting("/proc/meminfo"), re.MULTILINE)
    left = [int(available[1]) << 10] if available else []
    for folder in _control_groups("memory"):
        limit = read_setting(folder / "memory.max") or read_setting(folder / "memory.limit_in_bytes")
        # Only anonymous memory is counted as used, because the kernel drops cached files to make room.
        used = re.search(r"^(?:anon|total_rss) (\d+)", read_setting(folder / "memory.stat"), re.MULTILINE)
        if used and limit.isdecimal():
            left.append(int(limit) - int(used[1]))
    return min(left, default=math.inf) / (1 << 20)


def cpu_limit() -> float | None:
    """Return the CPUs' worth of time that our control groups allow, as with `docker run --cpus`. None if unlimited."""
    limits = []
    for folder in _control_groups("cpu"):
        words = read_setting(folder / "cpu.max").split() or [
            read_setting(folder / name) for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")
        ]
        if all(word.isdecimal() for word in words):
            limits.append(round(int(words[0]) / int(words[1]), 2))
    return min((limit for limit in limits if limit < (os.cpu_count() or math.inf)), default=None)


def _control_groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's control groups and of their parents, for both cgroup v1 and v2."""
    for line in read_setting(_OWN_GROUPS).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            yield from (Path(f"{_GROUPS}/{controllers}/{place}") for place in (Path(group), *Path(group).parents))


def rocm_home() -> Path:
    return Path(os.environ.get("ROCM_PATH") or "/opt/rocm")


def rocm_version() -> str:
    """Return ROCm's version from the places where rocprof-compute looks for it, or an empty string."""
    files = sorted((rocm_home() / ".info").glob("version*"))
    return read_setting(files[0]) if files else os.environ.get("ROCM_VER", "")


def rocm_tool(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path=rocm_home() / "bin")


def has_gpu_driver() -> bool:
    """Return whether a GPU driver's device exists: AMD's /dev/kfd, or /dev/dxg under Windows' Linux subsystem."""
    return any(map(os.path.exists, ("/dev/kfd", "/dev/dxg")))


def amd_gpus() -> list[str]:
    """The architecture of each GPU that rocminfo lists."""
    if tool := rocm_tool("rocminfo"):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            listing = subprocess.run([tool], stdin=subprocess.DEVNULL, capture_output=True, timeout=60).stdout
            return re.findall(r"^\s*Name:\s*(gfx\w+)\s*$", decode_output(listing), re.MULTILINE)
    return []
