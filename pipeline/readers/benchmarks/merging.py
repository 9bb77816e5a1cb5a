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
    """Its case in `source`."""
    traits: tuple[Trait, ...]


def merged(results_by_label: dict[Label, Results]) -> Results:
    """One set of results, in which a name holds the traits that are needed to tell it from its namesakes."""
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
    """The traits of each result with one name. Those in which the results differ are marked as parts of the name."""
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
        # A value with a digit may be a seed or a result, and so another one in each run. Such results are numbered.
        may_vary = trait.kind != "log_label" and any(re.search(r"\d", value) for value in seen)
        return trait if may_vary else trait.named()

    return [tuple(map(marked, traits)) for traits in namesakes]
