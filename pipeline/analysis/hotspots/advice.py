"""Suggests what to try at a hotspot, from its source line and from the libraries that the samples found it running."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from pipeline.model.hotspots import ALLOCATOR, Advice, Explanation, Hotspot
from pipeline.model.outline import MODULE

_YAML_CALL = re.compile(r"\byaml\.(?:safe_|full_|unsafe_)?(?:load|dump)(?:_all)?\(")
_PURE_YAML = ("scanner", "parser", "reader", "composer", "emitter", "serializer", "tokens", "events", "error")
_IMPORT = re.compile(r"^(?:import|from)\s+([\w.]+)")
_EVALUATES = re.compile(r"(?<![\w.])(?:eval|exec)\(")
_COMPILES = re.compile(r"(?<![\w.])(?:compile|eval|exec)\(|\b(?:re\.compile|ast\.parse)\(")
_PARSES = re.compile(r"\b(?:json|tomllib|toml|pickle)\.loads?\(|\bread_(?:csv|json|parquet|excel)\(|\.strptime\(")
_JOINS = re.compile(r"\b(?:pd|pandas|np|numpy)\.(?:concat|concatenate|append|[hv]stack)\(")
_GROWS = re.compile(r"""^([\w.]+)\s*(?:\+=\s*(?:f?["']|str\()|=\s*\1\s*\+\s*(?:f?["'\[]|str\())|^([\w.]+) = .+\+ \2$""")
_ANY_WORK = "The time goes to computing: do this less often, on less data, or keep its results."
_BY_KIND = {
    "python": "The time goes to running Python code: do this less often, keep its results, or hand it to a library.",
    "native": "The time goes to compiled code, so faster Python will not help: call it less often, or on less data.",
    "system": "The time goes to the system or to waiting: look for fewer and larger reads, writes and allocations.",
}


@dataclass(frozen=True)
class HotspotFacts:
    """What the rules for advice know about a hotspot."""

    hotspot: Hotspot
    in_loop: bool
    """Whether the line stands in a loop, or most of its time was called from one."""
    inside: Mapping[str, float]
    """The share of the hotspot's time in each library module, with '' for the line itself.

    Empty if the profile does not name the modules.
    """

    @property
    def code(self) -> str:
        return self.hotspot.source.partition("  #")[0]

    def share(self, *modules: str) -> float:
        """Returns the share of the hotspot's time in these modules. A package's name covers the modules in it."""
        return sum(share for name, share in self.inside.items() if name in modules or name.split(".")[0] in modules)


_Suggestion = tuple[str, float] | None
"""A rule's advice and the share of the hotspot's time that it could save, or None if the rule does not apply."""


def advise(facts: HotspotFacts) -> Advice | None:
    """Returns the advice of the first rule that applies, or else general advice for the hotspot's kind of time."""
    hotspot = facts.hotspot
    if not hotspot.value_s:
        return None
    rules = _RULES if hotspot.profiler.code == "python" else _COMPILED_RULES
    for name, rule in rules.items():
        if suggestion := rule(facts):
            text, share = suggestion
            return Advice(name, text, hotspot.value_s * share)
    is_any_work = hotspot.profiler.code == "compiled" or (hotspot.kind == "python" and not hotspot.kind_is_known)
    return Advice(hotspot.kind, _ANY_WORK if is_any_work else _BY_KIND[hotspot.kind], hotspot.value_s)


def advise_on_wait(hotspot: Hotspot) -> Advice | None:
    text = "It waits for a child process, or for one to start: start fewer, or profile the child by itself."
    return Advice("child-process", text, hotspot.value_s) if hotspot.value_s else None


def with_gains_up_to(explanation: Explanation, whole_s: float) -> Explanation:
    """Returns the explanation with no advice promising more than `whole_s`, the run's time without a profiler.

    A profiler's overhead, or a machine that was overloaded while it ran, can make one line seem longer than that.
    """

    def limited(hotspot: Hotspot) -> Hotspot:
        advice = hotspot.advice
        return replace(hotspot, advice=advice and replace(advice, saves_s=min(advice.saves_s, whole_s)))

    hotspots, waits = (tuple(map(limited, group)) for group in (explanation.hotspots, explanation.waits))
    return replace(explanation, hotspots=hotspots, waits=waits)


def _import(facts: HotspotFacts) -> _Suggestion:
    named = _IMPORT.match(facts.code)
    if named and facts.hotspot.function == MODULE:
        return (
            f"{named[1]} is imported at start-up. Import it inside the functions that use it; "
            "that saves time only in runs that never need it.",
            1.0,
        )
    return None


def _yaml(facts: HotspotFacts) -> _Suggestion:
    vendored = re.search(rf"(?:^|/)yaml/(?:{'|'.join(_PURE_YAML)})\.py$", facts.hotspot.file)
    by_text = _YAML_CALL.search(facts.code) and not re.search(r"\bC(?:Safe|Full)?(?:Loader|Dumper)", facts.code)
    by_samples = facts.share(*(f"yaml.{module}" for module in _PURE_YAML)) > 0.3
    if not (vendored or by_samples or (by_text and not facts.inside)):
        return None
    if "dump" in facts.code or facts.share("yaml.emitter") > 0.2:
        text = "PyYAML's pure-Python dumper runs here. Use yaml.dump(..., Dumper=yaml.CSafeDumper)"
    else:
        text = "PyYAML's pure-Python loader runs here. Use yaml.load(..., Loader=yaml.CSafeLoader)"
    repeated = " It runs in a loop: if the same file comes up again, handle it once." if facts.in_loop else ""
    return f"{text}, which is several times faster.{repeated}", facts.share("yaml") or 1.0


def _evaluating(facts: HotspotFacts) -> _Suggestion:
    library = max(facts.inside, key=facts.inside.__getitem__, default="").split(".")[0]
    if not (facts.in_loop and _EVALUATES.search(facts.code) and library and facts.share(library) > 0.5):
        return None
    return (
        f"Expressions are compiled and evaluated in a loop. {facts.share(library):.0%} of the time is in {library}, "
        f"called by the expressions, so compiling them once saves at most {facts.share(''):.0%}. Evaluate each "
        "distinct expression once and keep its result, and take lookups that they all repeat out of the loop.",
        1.0,
    )


def _compiling(facts: HotspotFacts) -> _Suggestion:
    if facts.in_loop and _COMPILES.search(facts.code):
        text = "Code or a pattern is compiled in a loop. Compile it once before the loop, or cache it by its text."
        return text, facts.share("", "re", "sre_compile", "sre_parse", "ast") or 1.0
    return None


def _parsing(facts: HotspotFacts) -> _Suggestion:
    if facts.in_loop and (_PARSES.search(facts.code) or _YAML_CALL.search(facts.code)):
        return "Input is parsed in a loop. If the same input comes up again, parse it once and keep the result.", 1.0
    return None


def _concatenating(facts: HotspotFacts) -> _Suggestion:
    if facts.in_loop and (_JOINS.search(facts.code) or _GROWS.search(facts.code)):
        return "Concatenation in a loop copies all that came before. Collect the pieces, and join them once.", 1.0
    return None


def _row_by_row(facts: HotspotFacts) -> _Suggestion:
    if re.search(r"\.iterrows\(|\.apply\(.*axis=1", facts.code):
        return "pandas builds a Series for each row here. Work on whole columns, or use itertuples().", 1.0
    return None


def _copying(facts: HotspotFacts) -> _Suggestion:
    if "deepcopy(" in facts.code:
        return "A deep copy visits every object. Copy only the part that is changed afterwards.", 1.0
    return None


def _sleeping(facts: HotspotFacts) -> _Suggestion:
    if re.search(r"\bsleep\(", facts.code) and facts.hotspot.kind == "system":
        return "The program sleeps here. Wait for the event itself, or sleep for less.", 1.0
    return None


def _allocating(facts: HotspotFacts) -> _Suggestion:
    if (share := facts.share(ALLOCATOR)) > 0.3:
        text = f"{share:.0%} of the time goes to allocating memory. Reserve it once, reuse it, or avoid the copy."
        return text, share
    return None


_COMPILED_RULES: dict[str, Callable[[HotspotFacts], _Suggestion]] = {"allocation": _allocating}
_RULES: dict[str, Callable[[HotspotFacts], _Suggestion]] = {
    "import-at-start": _import,
    "pure-python-yaml": _yaml,
    "evaluate-in-loop": _evaluating,
    "compile-in-loop": _compiling,
    "parse-in-loop": _parsing,
    "concatenate-in-loop": _concatenating,
    "row-by-row": _row_by_row,
    "deep-copy": _copying,
    "sleep": _sleeping,
}
