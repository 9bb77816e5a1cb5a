"""List the kernels of a large library, against LLVM's own tools, and open the page that lists them.

    apt-get download librocsparse0 && dpkg-deb -x librocsparse0*.deb sparse
    python -m benchmarks.kernel_library sparse/usr/lib/*/librocsparse.so.0.1

The peer copies the section out with llvm-objcopy, unbundles each bundle with one call of clang-offload-bundler, and
prints the notes of its code objects with one call of llvm-readelf. Ours is the whole command, with every output.
"""

import argparse
import mmap
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.common import PROGRAM, TIMEOUT_S
from tests.support import browser

_BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"


def ours(library: Path, outdir: Path) -> tuple[float, float, int]:
    """The seconds, the peak memory in MB, and the number of kernels."""
    began = time.monotonic()
    process = subprocess.Popen([*PROGRAM, "kernels", library, "--outdir", outdir], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - began
    assert status == 0
    with (outdir / "kernels.csv").open() as rows:
        return seconds, usage.ru_maxrss / 1024, sum(1 for _ in rows) - 1


def peer(library: Path, scratch: Path, llvm: str) -> tuple[float, int]:
    """The seconds and the number of kernels. Counting the kernels in the notes is not timed."""

    def tool(name: str, *args: object, output: Path = scratch / "printed") -> None:
        with output.open("wb") as stream:
            subprocess.run([f"{name}-{llvm}", *map(str, args)], stdout=stream, check=True, timeout=TIMEOUT_S)

    began, count, untimed = time.monotonic(), 0, 0.0
    section, bundle, notes = scratch / "section", scratch / "bundle", scratch / "notes"
    tool("llvm-objcopy", "-O", "binary", "--only-section=.hip_fatbin", library, section)
    with section.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        starts = [place for place in range(0, len(content), 4096) if content[place : place + len(_BUNDLE)] == _BUNDLE]
        for start, end in zip(starts, [*starts[1:], len(content)], strict=True):
            bundle.write_bytes(content[start:end])
            tool("clang-offload-bundler", "--list", "--type=o", f"--input={bundle}")
            targets = re.findall(r"\S*amdgcn\S*", (scratch / "printed").read_text())
            objects = [scratch / f"{number}.co" for number in range(len(targets))]
            files = [f"--input={bundle}", *(f"--output={path}" for path in objects)]
            tool("clang-offload-bundler", "--unbundle", "--type=o", f"--targets={','.join(targets)}", *files)
            tool("llvm-readelf", "--notes", *objects, output=notes)
            counting = time.monotonic()
            count += notes.read_bytes().count(b" .vgpr_count:")
            untimed += time.monotonic() - counting
    return time.monotonic() - began - untimed, count


def opening(page: Path) -> float:
    with browser.launched() as chromium:
        window = browser.Window(chromium)
        began = time.monotonic()
        shown = window.open(page, problems=[])
        seconds = time.monotonic() - began
        assert browser.rows(shown, "GPU kernels")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("--llvm", default="19", help="the suffix of LLVM's tools")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    ratios = []
    for _ in range(options.repeats):
        with tempfile.TemporaryDirectory() as scratch:
            seconds, peak_mb, count = ours(options.library, Path(scratch, "out"))
            page_s = opening(Path(scratch, "out", "report.html"))
            peer_s, peer_count = peer(options.library, Path(scratch), options.llvm)
        assert count == peer_count, (count, peer_count)
        ratios.append(seconds / peer_s)
        print(f"{count} kernels: {seconds:.1f} s and {peak_mb:.0f} MB, peer {peer_s:.1f} s, page {page_s:.2f} s")
    print(f"Median ratio to the peer: {median(ratios):.2f}")


if __name__ == "__main__":
    main()
