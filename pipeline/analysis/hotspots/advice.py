"""What to try at a hotspot, from its source line and from what the samples found it running."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pipeline.model.hotspots import Advice, Hotspot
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
class Evidence:
    hotspot: Hotspot
    in_loop: bool
    """The line stands in a loop, or most of its time was called from one."""
    inside: Mapping[str, float]
    """The share of its time in each library; '' is the line itself. Empty where the profile does not say."""

    @property
    def code(self) -> str:
        return self.hotspot.source.partition("  #")[0]

    def share(self, *modules: str) -> float:
        return sum(share for name, share in self.inside.items() if name in modules or name.split(".")[0] in modules)


_Found = tuple[str, float] | None
"""The advice, and the share of the hotspot's time that it could save."""


def advise(evidence: Evidence) -> Advice | None:
    hotspot = evidence.hotspot
    if not hotspot.value_s:
        return None
    for name, rule in _RULES.items():
        if found := rule(evidence):
            return Advice(name, found[0], hotspot.value_s * found[1])
    is_any_work = hotspot.kind == "python" and not hotspot.kind_is_known
    return Advice(hotspot.kind, _ANY_WORK if is_any_work else _BY_KIND[hotspot.kind], hotspot.value_s)


def advise_on_wait(hotspot: Hotspot) -> Advice | None:
    text = "It waits for a child process, or for one to start: start fewer, or profile the child by itself."
    return Advice("child-process", text, hotspot.value_s) if hotspot.value_s else None


def _import(evidence: Evidence) -> _Found:
    named = _IMPORT.match(evidence.code)
    if named and evidence.hotspot.function == MODULE:
        return (
            f"{named[1]} is imported at start-up. Import it inside the functions that use it; "
            "that saves time only in runs that never need it.",
            1.0,
        )
    return None


def _yaml(evidence: Evidence) -> _Found:
    vendored = re.search(rf"(?:^|/)yaml/(?:{'|'.join(_PURE_YAML)})\.py$", evidence.hotspot.file)
    by_text = _YAML_CALL.search(evidence.code) and not re.search(r"\bC(?:Safe|Full)?(?:Loader|Dumper)", evidence.code)
    by_samples = evidence.share(*(f"yaml.{module}" for module in _PURE_YAML)) > 0.3
    if not (vendored or by_samples or (by_text and not evidence.inside)):
        return None
    if "dump" in evidence.code or evidence.share("yaml.emitter") > 0.2:
        text = "PyYAML's pure-Python dumper runs here. Use yaml.dump(..., Dumper=yaml.CSafeDumper)"
    else:
        text = "PyYAML's pure-Python loader runs here. Use yaml.load(..., Loader=yaml.CSafeLoader)"
    repeated = " It runs in a loop: if the same file comes up again, handle it once." if evidence.in_loop else ""
    return f"{text}, which is several times faster.{repeated}", evidence.share("yaml") or 1.0


def _evaluating(evidence: Evidence) -> _Found:
    library = max(evidence.inside, key=evidence.inside.__getitem__, default="").split(".")[0]
    if not (evidence.in_loop and _EVALUATES.search(evidence.code) and library and evidence.share(library) > 0.5):
        return None
    return (
        f"Expressions are compiled and evaluated in a loop. {evidence.share(library):.0%} of the time is in {library}, "
        f"called by the expressions, so compiling them once saves at most {evidence.share(''):.0%}. Evaluate each "
        "distinct expression once and keep its result, and take lookups that they all repeat out of the loop.",
        1.0,
    )


def _compiling(evidence: Evidence) -> _Found:
    if evidence.in_loop and _COMPILES.search(evidence.code):
        text = "Code or a pattern is compiled in a loop. Compile it once before the loop, or cache it by its text."
        return text, evidence.share("", "re", "sre_compile", "sre_parse", "ast") or 1.0
    return None


def _parsing(evidence: Evidence) -> _Found:
    if evidence.in_loop and (_PARSES.search(evidence.code) or _YAML_CALL.search(evidence.code)):
        return "Input is parsed in a loop. If the same input comes up again, parse it once and keep the result.", 1.0
    return None


def _concatenating(evidence: Evidence) -> _Found:
    if evidence.in_loop and (_JOINS.search(evidence.code) or _GROWS.search(evidence.code)):
        return "Concatenation in a loop copies all that came before. Collect the pieces, and join them once.", 1.0
    return None


def _row_by_row(evidence: Evidence) -> _Found:
    if re.search(r"\.iterrows\(|\.apply\(.*axis=1", evidence.code):
        return "pandas builds a Series for each row here. Work on whole columns, or use itertuples().", 1.0
    return None


def _copying(evidence: Evidence) -> _Found:
    if "deepcopy(" in evidence.code:
        return "A deep copy visits every object. Copy only the part that is changed afterwards.", 1.0
    return None


def _sleeping(evidence: Evidence) -> _Found:
    if re.search(r"\bsleep\(", evidence.code) and evidence.hotspot.kind == "system":
        return "The program sleeps here. Wait for the event itself, or sleep for less.", 1.0
    return None


_RULES: dict[str, Callable[[Evidence], _Found]] = {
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
