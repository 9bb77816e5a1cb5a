"""The benchmark harnesses that are known. To add one, write its reader and enter it here."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from pipeline.readers.benchmarks import blas_bench, go, google_benchmark, nccl_tests, pytest_benchmark
from pipeline.readers.benchmarks.results import Results


@dataclass(frozen=True)
class Format:
    read: Callable[[str, str], Results]
    """From its results, and what it printed."""
    saved: str
    """A regular expression for the start of a file with its results."""
    shown: str = ""
    """One for what it prints, where that is something else."""
    size_label: str = "Size"
    sizes_are_bytes: bool = False


FORMATS = {
    "pytest-benchmark": Format(
        pytest_benchmark.read,
        r'\A\s*\{(?s:.*?)"(machine_info|fullname)"\s*:',
        r"^-+ benchmark( '.*')?: \d+ tests -+$",
    ),
    "google-benchmark": Format(
        google_benchmark.read,
        r'\A\s*\{(?s:.*?)"(mhz_per_cpu|real_time)"\s*:',
        rf"{google_benchmark.TABLE}|^name,iterations,real_time,cpu_time",
    ),
    "go": Format(go.read, rf"{go.ROW}|^goos: \w+\ngoarch: |^--- FAIL: Benchmark"),
    "nccl-tests": Format(
        nccl_tests.read, rf"{nccl_tests.HEADER}|# nThread \d+ nGpus \d", size_label="Message size", sizes_are_bytes=True
    ),
    "blas-bench": Format(blas_bench.read, blas_bench.HEADER, size_label="First dimension"),
}


def saved_format(start: str) -> str:
    """The format of a file with results, or nothing."""
    return next((name for name, one in FORMATS.items() if re.search(one.saved, start, re.MULTILINE)), "")


def shown_format(output: str) -> str:
    """The harness that printed this, or nothing."""
    shown = (name for name, one in FORMATS.items() if one.shown and re.search(one.shown, output, re.MULTILINE))
    return next(shown, "") or saved_format(output)
