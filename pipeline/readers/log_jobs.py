"""Sorts the lines of a log by the job that printed them.

docker compose, `gh run view --log`, `parallel --tag` and others put a label before each line, and may interleave the
lines of several jobs. Each job's lines are read by themselves, or one job's header would describe another's rows.

A *job* here is whatever such a label names: a CI job, a container, a pod or one command of `parallel`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pipeline.model.traits import Trait
from pipeline.readers.log_lines import PREFIXES, may_have_prefixes, without_colours, without_prefixes

# A harness prints these at the start of a line. So whatever comes before one of them is a label.
_START_OF_A_LINE = re.compile(
    r"goarch: \w|Benchmark\S* +\d+ +[\d.]+ \S+/op|Benchmark\S* *\t *\d+\t"
    r"|FAIL\t\S+[ \t](?:\[|[\d.]+s)|Benchmark +Time +CPU"
    r'|"(?:context|machine_info)": ?\{|\{ ?"(?:context|machine_info|benchmarks|Time|Action)":'
    r"|# (?:Size|Volume) \(B\)|# nThread \d|# +size +count +type|,(?:roc|hip)blas(?:lt)?-(?:Gflops|GB/s)"
)
# rocblas-bench's line of titles is recognised by a column in its middle. So the text before that column is the label
# followed by the earlier titles.
_LABEL = re.compile(r"(\S.*?(?:\t|[\]|:>] ))[ \t]*(?:(?:\[\d+\]:)?\w+(?:,\w+)+)?")
_LONGEST_LABEL = 300
_TIME = re.compile(r"\d:\d\d:\d\d|\d\.\d{3}")
# Kubernetes ends a pod's name with one or two random words from this alphabet.
_RANDOM_END_OF_A_POD = re.compile(r"(?:-[b-df-hj-np-tv-xz24-9]{8,10})?-[b-df-hj-np-tv-xz24-9]{5}(?=/)")
# A program's own line may look as if it had a label, as '3: done' does. A real label comes before many lines.
_FEWEST_LINES = 3


class Label(NamedTuple):
    """Who printed a line. All parts are empty for a line without a label."""

    job: str = ""
    step: str = ""
    number: str = ""
    """An MPI rank, or the number of a ctest test. It separates outputs, but does not identify a benchmark."""

    @property
    def traits(self) -> tuple[Trait, ...]:
        parts = {"job": _RANDOM_END_OF_A_POD.sub("", self.job), "step": self.step}
        return tuple(Trait("log_label", key, value) for key, value in parts.items() if value)


def outputs_by_label(log: str, *, by_step: bool = True) -> dict[Label, str]:
    """Splits the log into each job's own output, without the prefixes and colours.

    The order of the jobs does not depend on which of them printed first. With `by_step`, each step of a CI job has an
    output of its own.
    """
    log = without_colours(log)
    has_known_prefixes = may_have_prefixes(log) and PREFIXES.search(log)
    own_labels = _own_labels(PREFIXES.sub("", log) if has_known_prefixes else log)
    if not (has_known_prefixes or own_labels):
        return {Label(): log}
    lines = [_split_label(line, own_labels) for line in log.removesuffix("\n").split("\n")]
    counts = Counter(label for label, _ in lines)
    outputs: dict[Label, list[str]] = defaultdict(list)
    for label, line in lines:
        number = label.number if counts[label] >= _FEWEST_LINES else ""
        outputs[Label(label.job, label.step if by_step else "", number)].append(f"{line}\n")
    order = sorted(outputs, key=lambda label: (label.job, label.step, label.number.zfill(20)))
    return {label: "".join(outputs[label]) for label in order}


def without_labels(log: str) -> str:
    """Returns the outputs of all jobs, one after the other."""
    return "".join(outputs_by_label(log, by_step=False).values())


def _own_labels(log: str) -> re.Pattern[str] | None:
    """Returns a pattern for the log's labels of no known form, such as 'job1<TAB>' or '[web] ', if it has any."""
    expressions = []
    for label in sorted(set(_texts_before_known_lines(log)), key=len, reverse=True):
        # Go itself prints a tab after a benchmark's name, and a benchmark may print anything after that.
        if label.endswith("\t") and "Benchmark" not in label:
            expressions.append(re.sub(r"\d+", r"\\d+", re.escape(label)) if _TIME.search(label) else re.escape(label))
        elif _is_frequent(label, log):
            expressions.append(re.escape(label))
    return re.compile("|".join(dict.fromkeys(expressions))) if expressions else None


def _is_frequent(label: str, log: str) -> bool:
    if label.endswith("\t") and f"{label}goarch: " not in log:
        return False
    return log.count(f"\n{label}") + log.startswith(label) >= _FEWEST_LINES


def _texts_before_known_lines(log: str) -> Iterator[str]:
    # If Go's header has no label, text before a benchmark's name is no label either. It is output that a benchmark
    # printed without a newline.
    has_plain_header = "\ngoarch: " in log
    for known in _START_OF_A_LINE.finditer(log):
        if has_plain_header and known[0].startswith("Benchmark"):
            continue
        before = log[max(known.start() - _LONGEST_LABEL, 0) : known.start()].rpartition("\n")[2]
        # A timestamp may stand between the label and the line, as in 'job1<TAB>10:00:00 goarch: amd64'.
        label, tab, rest = before.rpartition("\t")
        if found := _LABEL.fullmatch(label + tab + without_prefixes(rest) if tab else before):
            yield found[1]


def _split_label(line: str, own_labels: re.Pattern[str] | None) -> tuple[Label, str]:
    """Returns a line's label and the rest of the line. Known prefixes may surround a label of another form."""
    parts: dict[str, list[str]] = {"job": [], "step": [], "number": []}
    line = _take_known_prefixes(line, parts)
    if own_labels and (own := own_labels.match(line)):
        if not _TIME.search(own[0]):
            parts["job"].append(" ".join(own[0].strip("[]|:> \t").split()))
        line = _take_known_prefixes(line[own.end() :], parts)
    return Label(*map(" ".join, parts.values())), line


def _take_known_prefixes(line: str, parts: dict[str, list[str]]) -> str:
    """Adds what the prefixes say about the job to `parts`, and returns the rest of the line."""
    prefixes = PREFIXES.match(line)
    if not prefixes:
        return line
    for group, text in prefixes.groupdict().items():
        if text:
            parts[group.partition("_")[0]].append(text)
    return line[prefixes.end() :]
