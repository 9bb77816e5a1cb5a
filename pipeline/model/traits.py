"""Traits: what a program's output says about a benchmark besides its name, such as its parameters.

Two results with the same name measure the same work only if their traits agree. A trait that is needed to tell
benchmarks apart is added to their names in brackets, as in 'BenchmarkSort (impl=quick)'.
"""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

TraitKind = Literal["log_label", "setting", "program", "label", "parameter", "go_ending", "unit"]
"""
- log_label: the name of the CI job or the container that a log puts before each line.
- setting: a configuration line of Go's format, such as 'impl: quick'.
- program: the path of the program that holds the benchmark.
- label: the text that the benchmark gave to Google Benchmark's SetLabel, without its numbers.
- parameter: an argument of a pytest test, or an option of pytest-benchmark that changes what is timed.
- go_ending: a number at the end of a Go benchmark's name that may or may not be GOMAXPROCS.
- unit: words beside a pattern's number that may be its unit. The key is the metric's name.
"""
_NUMBER_OF_A_NAMESAKE = re.compile(r"(?: #\d+)?$")


class Trait(NamedTuple):
    kind: TraitKind
    key: str
    """The name that tells traits of one kind apart, such as the name of a parameter."""
    value: str
    in_name: str = ""
    """The text that stands for this trait in the benchmark's name. It is empty if the name leaves the trait out."""

    @property
    def subject(self) -> tuple[TraitKind, str]:
        """What the trait describes: its kind and its key. Only traits with the same subject can be compared."""
        return self.kind, self.key

    def named(self, depth: int = 1) -> "Trait":
        """Returns the trait with `in_name` filled in. A program is named by the last `depth` parts of its path."""
        if self.kind == "program":
            return self._replace(in_name=path_ending(self.value, depth))
        has_key = self.kind in ("setting", "parameter")
        return self._replace(in_name=f"{self.key}={self.value}" if has_key else self.value)


def path_ending(path: str, depth: int) -> str:
    return "/".join(path.split("/")[-depth:])


def with_traits(name: str, traits: Iterable[Trait]) -> str:
    """Adds the traits that belong in the name. 'sort #2' becomes 'sort (impl=quick) #2'."""
    brackets = _brackets(traits)
    return _NUMBER_OF_A_NAMESAKE.sub(lambda number: brackets + number[0], name, count=1) if brackets else name


def without_traits(name: str, traits: Iterable[Trait]) -> str:
    """Undoes `with_traits`."""
    brackets = _brackets(traits)
    return "".join(name.rsplit(brackets, 1)) if brackets else name


def _brackets(traits: Iterable[Trait]) -> str:
    texts = [trait.in_name for trait in traits if trait.in_name]
    return f" ({', '.join(texts)})" if texts else ""
