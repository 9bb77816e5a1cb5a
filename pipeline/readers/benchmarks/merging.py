"""Merges the results of the jobs in one log, and tells results with one name apart by their traits."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.model.runs import Case
from pipeline.model.traits import Trait, path_ending, with_traits
from pipeline.readers.benchmarks.results import Results
from pipeline.readers.log_jobs import Label


class _Benchmark(NamedTuple):
    source: Results
    case: Case
    """The benchmark's case in `source`, which may differ from its case after merging."""
    traits: tuple[Trait, ...]


def merged(results_by_label: dict[Label, Results]) -> Results:
    """Merges the results of a log's jobs into one `Results`.

    Where several benchmarks have the same name, the traits in which they differ, such as the job, are added to their
    names.
    """
    by_name: dict[Case, list[_Benchmark]] = defaultdict(list)
    whole = Results()
    for label, source in results_by_label.items():
        whole.take_general_findings(source)
        for name, cases in source.namesakes.items():
            for case in cases:
                source.add_traits(case, label.traits)
            by_name[name] += [_Benchmark(source, case, source.traits.get(case, ())) for case in cases]
    for name, benchmarks in by_name.items():
        named = _with_differences_named([benchmark.traits for benchmark in benchmarks])
        for (source, old_case, _), traits in zip(benchmarks, named, strict=True):
            full = source.full_cases.get(old_case)
            if full and old_case != name:
                full = full._replace(test=re.sub(r" #\d+$", "", full.test))
            case = whole.identify(
                name._replace(test=with_traits(name.test, traits)),
                spelling=source.spellings.get(old_case, ""),
                full=full,
                traits=traits,
            )
            whole.take_benchmark(case, source, old_case)
    return whole


def _with_differences_named(namesakes: Sequence[tuple[Trait, ...]]) -> Sequence[tuple[Trait, ...]]:
    """Takes the traits of each of several results with the same name, and marks those that tell the results apart.

    A marked trait becomes part of its result's name.
    """
    if len(namesakes) == 1:
        return namesakes
    values = [{trait.subject: trait.value for trait in traits} for traits in namesakes]

    def marked(trait: Trait) -> Trait:
        seen = {own.get(trait.subject, "") for own in values}
        if len(seen) == 1 or trait.kind == "go_ending":
            return trait
        if trait.kind == "program":
            depths = range(1, max(path.count("/") for path in seen) + 2)
            return trait.named(next(n for n in depths if len({path_ending(path, n) for path in seen}) == len(seen)))
        # A value with a digit may be a seed or a measurement, which changes from run to run. It stays out of the name,
        # and the results are told apart by #2, #3 and so on.
        may_vary = trait.kind != "log_label" and any(re.search(r"\d", value) for value in seen)
        return trait if may_vary else trait.named()

    return [tuple(map(marked, traits)) for traits in namesakes]
