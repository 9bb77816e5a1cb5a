"""Facts about this host."""

import contextlib
import os
import platform
import re
import shutil
import socket
import subprocess
from pathlib import Path

from pipeline.model.runs import Host


def this_host() -> Host:
    model = re.search(r"^model name\s*:\s*(.+)", read_setting("/proc/cpuinfo"), re.MULTILINE)
    system = f"{platform.system()} {platform.release()}"
    return Host(socket.gethostname(), model[1] if model else platform.machine(), os.cpu_count() or 0, system)


def read_setting(path: str | Path) -> str:
    """A file of /proc or /sys; empty where there is none."""
    try:
        return Path(path).read_text().strip()
    except OSError:
        return ""


def rocm_tool(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path=f"{os.environ.get('ROCM_PATH', '/opt/rocm')}/bin")


def amd_gpus() -> list[str]:
    """The architecture of each GPU that rocminfo lists."""
    if tool := rocm_tool("rocminfo"):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            listing = subprocess.run([tool], stdin=subprocess.DEVNULL, capture_output=True, timeout=60).stdout
            return re.findall(r"^\s*Name:\s*(gfx\w+)\s*$", listing.decode(errors="replace"), re.MULTILINE)
    return []
