"""The benchmark harnesses that are known. To add one, write its reader and enter it here."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from pipeline.readers.benchmarks import (
    blas_bench,
    go,
    go_events,
    google_benchmark,
    google_tables,
    nccl_tests,
    pytest_benchmark,
)
from pipeline.readers.benchmarks.merging import merged
from pipeline.readers.benchmarks.results import Results
from pipeline.readers.log_jobs import Label, outputs_by_label, without_labels


@dataclass(frozen=True)
class Format:
    reader: Callable[[str, str], Results]
    """The function that reads the format. Its arguments are the text with the results, and what the harness printed."""
    saved: str
    """A regular expression that recognises a file with the harness's results."""
    shown: str = ""
    """A regular expression that recognises what the harness prints, if its results go to a file of their own."""
    size_label: str = "Size"
    sizes_are_bytes: bool = False

    def read(self, text: str, said: str) -> Results:
        """Reads the results in `text`. `said` is what the harness printed, which may be the same text."""
        if self.shown and said != text:
            return merged({Label(): self.reader(without_labels(text), without_labels(said))})
        # A harness that writes JSON may run in one step of a CI job, and its JSON be printed in the next.
        outputs = outputs_by_label(text, by_step=not self.shown)
        return merged({label: self.reader(output, output) for label, output in outputs.items()})


FORMATS = {
    "pytest-benchmark": Format(
        pytest_benchmark.read,
        r'"machine_info"\s*:\s*\{|\A\s*\{(?s:.*?)"fullname"\s*:',
        r"^-+ benchmark( '.*')?: \d+ tests -+$",
    ),
    "google-benchmark": Format(
        google_benchmark.read,
        google_benchmark.CONTEXT + r'|"run_type"\s*:\s*"(iteration|aggregate)"|\A\s*\{(?s:.*?)"real_time"\s*:',
        google_tables.HEADER,
    ),
    "go": Format(go.read, rf"{go.ROW}|goos: \w+\n(?:.*\n){{0,9}}?goarch: |^--- FAIL: Benchmark|{go_events.EVENT}"),
    "nccl-tests": Format(
        nccl_tests.read, rf"{nccl_tests.HEADER}|# nThread \d+ nGpus \d", size_label="Message size", sizes_are_bytes=True
    ),
    "blas-bench": Format(blas_bench.read, blas_bench.HEADER, size_label="First dimension"),
}


def saved_formats(text: str) -> list[str]:
    """The names of the formats whose results are in `text`. The log of a CI job may hold several."""
    plain = without_labels(text)
    found = {name for name, harness in FORMATS.items() if re.search(harness.saved, plain, re.MULTILINE)}
    # Google Benchmark's table only counts beside other results. A file with nothing but the table often lies beside the
    # JSON of the same run, and must not count as a second round.
    if found and re.search(google_tables.HEADER, plain, re.MULTILINE):
        found.add("google-benchmark")
    return [name for name in FORMATS if name in found]


def shown_format(output: str) -> str:
    """The name of the harness that printed this output, or the empty string."""
    shown = (
        name for name, harness in FORMATS.items() if harness.shown and re.search(harness.shown, output, re.MULTILINE)
    )
    return next(shown, "") or next(iter(saved_formats(output)), "")
