"""Decides which traits belong in a benchmark's name, by looking at all rounds and sides together.

A trait is something that the output says about a benchmark, such as a parameter; see `model/traits.py`. A *job* here is
the work that a benchmark measures, not a Slurm job.

A reader sees one process, and adds to the names those traits that tell that process's results apart. This module adds
the same traits to the names from all other processes. It also adds a trait if the result files of one side come from
several jobs, such as the programs parse/bench and write/bench.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pipeline.model.runs import Case, Run
from pipeline.model.traits import Trait, TraitKind, with_traits, without_traits

_Subject = tuple[TraitKind, str]
_WORD = re.compile(r"[^\W_]+")


def without_named_traits(run: Run) -> Run:
    """Returns the run under the name that the harness gave it, without the traits that the reader added to the name.

    `Trait.in_name` still records which traits the reader added.
    """
    test = without_traits(run.test, run.traits)
    return run if test == run.test else replace(run, test=test)


def with_named_traits(runs: Sequence[Run]) -> list[Run]:
    """Adds traits to the runs' names, so that each name stands for the same job on all sides.

    The runs must have been through `without_named_traits`.
    """
    places: dict[Case, list[int]] = defaultdict(list)
    for place, run in enumerate(runs):
        if run.traits:
            places[run.case].append(place)
    renamed = list(runs)
    for own_places in places.values():
        for place, run in zip(own_places, _named([runs[place] for place in own_places]), strict=True):
            renamed[place] = run
    return renamed


def _named(runs: list[Run]) -> list[Run]:
    """Returns the runs with the traits that tell their jobs apart added to their names. All must have one case."""
    distinct = {trait for traits in {run.traits for run in runs} for trait in traits}
    counts = Counter(trait.subject for trait in distinct)
    subjects = {trait.subject for trait in distinct if trait.in_name or counts[trait.subject] > 1}
    depths = {subject: depth for subject in subjects if (depth := _depth_in_name(runs, subject))}
    if not depths:
        return runs
    traits = [
        tuple(trait.named(depths[trait.subject]) if trait.subject in depths else trait for trait in run.traits)
        for run in runs
    ]
    for subject in depths:
        if subject[0] == "log_label":
            traits = _without_words_of_one_log(runs, traits, subject)
    return [replace(run, test=with_traits(run.test, own), traits=own) for run, own in zip(runs, traits, strict=True)]


def _depth_in_name(runs: list[Run], subject: _Subject) -> int:
    """Returns 0 if the benchmark's name should leave this trait out, and otherwise 1.

    For a program's path, returns how many of its last parts belong in the name.
    """
    found = [(run.variant, trait) for run in runs for trait in run.traits if trait.subject == subject]
    if subject[0] in ("go_ending", "unit"):
        return 0
    if subject[0] != "program":
        is_named = any(trait.in_name for _, trait in found)
        return int(is_named or _tells_jobs_apart([(side, trait.value) for side, trait in found]))
    depth = max((trait.in_name.count("/") + 1 for _, trait in found if trait.in_name), default=0)
    paths = [(side, trait.value.split("/")) for side, trait in found]
    for level in range(2, max(len(parts) for _, parts in paths) + 1):
        if _tells_jobs_apart([(side, parts[-level]) for side, parts in paths if len(parts) >= level]):
            depth = max(depth, level)
    return depth


def _tells_jobs_apart(values: list[tuple[str, str]]) -> bool:
    """Returns whether a trait shows that one side's result files come from several jobs.

    `values` has each file's side and its value of the trait. A value that belongs to only one round or one side, such
    as a seed, 'run-3' or a temporary folder, does not identify a job.
    """
    by_side: dict[str, Counter[str]] = defaultdict(Counter)
    for side, value in values:
        by_side[side][value] += 1
    for side, counts in by_side.items():
        elsewhere = {value for other, own in by_side.items() if other != side for value in own}
        shared = counts.keys() & elsewhere if elsewhere else set()
        all_recur = min(counts.values()) > 1
        has_digits = any(re.search(r"\d", value) for value in counts)
        if len(counts) > 1 and ((all_recur and (shared or not elsewhere)) or (shared and not has_digits)):
            return True
    return False


def _without_words_of_one_log(
    runs: list[Run], traits: list[tuple[Trait, ...]], subject: _Subject
) -> list[tuple[Trait, ...]]:
    """Returns each run's traits, with the log labels shortened if the sides have no label in common.

    The words that all labels of one log share are dropped. For example, 'old-a' and 'old-b' on one side and 'new-a' and
    'new-b' on the other become 'a' and 'b' on both.
    """
    by_side: dict[str, set[str]] = defaultdict(set)
    by_log: dict[tuple[str, int], set[str]] = defaultdict(set)
    for run, own in zip(runs, traits, strict=True):
        labels = {trait.value for trait in own if trait.subject == subject}
        by_side[run.variant] |= labels
        by_log[run.variant, run.round] |= labels
    if len(by_side) < 2 or set.intersection(*by_side.values()):
        return traits

    def shortened(trait: Trait, labels: set[str]) -> Trait:
        common = set.intersection(*(set(_WORD.findall(label)) for label in labels))
        words = [word for word in _WORD.findall(trait.value) if word not in common]
        return trait._replace(in_name=" ".join(words) or trait.in_name)

    return [
        tuple(shortened(trait, by_log[run.variant, run.round]) if trait.subject == subject else trait for trait in own)
        for run, own in zip(runs, traits, strict=True)
    ]
