"""The benchmark harnesses that are known. To add one, write its reader and enter it here."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from pipeline.readers.benchmarks import blas_bench, go, go_events, google_benchmark, nccl_tests, pytest_benchmark
from pipeline.readers.benchmarks.results import Results
from pipeline.readers.log_lines import without_prefixes


@dataclass(frozen=True)
class Format:
    reader: Callable[[str, str], Results]
    saved: str
    """A regular expression for a file with its results."""
    shown: str = ""
    """One for what it prints, where that is something else."""
    size_label: str = "Size"
    sizes_are_bytes: bool = False

    def read(self, text: str, said: str) -> Results:
        """From its results, and what it printed."""
        plain = without_prefixes(text)
        return self.reader(plain, plain if said is text else without_prefixes(said))


FORMATS = {
    "pytest-benchmark": Format(
        pytest_benchmark.read,
        r'"machine_info"\s*:\s*\{|\A\s*\{(?s:.*?)"fullname"\s*:',
        r"^-+ benchmark( '.*')?: \d+ tests -+$",
    ),
    "google-benchmark": Format(
        google_benchmark.read,
        google_benchmark.CONTEXT + r'|"run_type"\s*:\s*"(iteration|aggregate)"|\A\s*\{(?s:.*?)"real_time"\s*:',
        rf"{google_benchmark.TABLE}|^name,iterations,real_time,cpu_time",
    ),
    "go": Format(go.read, rf"{go.ROW}|goos: \w+\n(?:.*\n){{0,9}}?goarch: |^--- FAIL: Benchmark|{go_events.EVENT}"),
    "nccl-tests": Format(
        nccl_tests.read, rf"{nccl_tests.HEADER}|# nThread \d+ nGpus \d", size_label="Message size", sizes_are_bytes=True
    ),
    "blas-bench": Format(blas_bench.read, blas_bench.HEADER, size_label="First dimension"),
}


def saved_formats(text: str) -> list[str]:
    """The formats of the results in a file. The log of a CI job may hold several."""
    plain = without_prefixes(text)
    return [name for name, harness in FORMATS.items() if re.search(harness.saved, plain, re.MULTILINE)]


def shown_format(output: str) -> str:
    """The harness that printed this, or nothing."""
    shown = (
        name for name, harness in FORMATS.items() if harness.shown and re.search(harness.shown, output, re.MULTILINE)
    )
    return next(shown, "") or next(iter(saved_formats(output)), "")
