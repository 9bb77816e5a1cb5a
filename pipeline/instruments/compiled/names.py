"""Shorten the demangled names of C++ and Rust functions to what a reader finds in the source.

Template arguments, parameters and the compiler's suffixes are left out. So all instances of a template have one name,
and that name does not depend on how the function was optimised.
"""

import re
from functools import lru_cache

_LONGEST = 200
_RUST_ESCAPES = {"$LT$": "<", "$GT$": ">", "$LP$": "(", "$RP$": ")", "$RF$": "&", "$BP$": "*", "$C$": ",", "..": "::"}
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}\b.*")
_RUST_CRATE_HASH = re.compile(r"(?<=\w)\[[0-9a-f]{8,16}\]")
# As in <Parser as Iterator>::next. The type's name is kept, and the trait's is not.
_RUST_SELF_TYPE = re.compile(r"_?<(?:&|\*const |\*?mut |dyn )*([\w:]+)")
_CLONE_SUFFIX = re.compile(r"(?: \[clone [^]]*\])+$| \(\.[\w.]+\)$|\.(?:constprop|isra|part|cold|llvm|lto_priv)\b.*")
_OPERATOR = re.compile(r"\boperator(?:\(\)|\[\]|<=>|->\*?|<<=?(?!\w)|>>=?|[<>]=?| (?:new|delete)(?:\[\])?)")
_LAMBDA = re.compile(r"(?:\{lambda[^}]*\}|'lambda\d*'|\$_\d+)(?:::operator\(\))?")
_CLOSING = {"<": ">", "(": ")", "[": "]"}


@lru_cache(maxsize=1 << 16)
def short_name(demangled: str) -> str:
    """Return 'geometry::Mesh::sort' for 'void geometry::Mesh<float>::sort<true>(int) const [clone .cold]'."""
    name = _CLONE_SUFFIX.sub("", _readable_rust(demangled)).replace("(anonymous namespace)::", "")
    if self_type := _RUST_SELF_TYPE.match(name):
        name = self_type[1] + name.removeprefix("_")
    # An operator's brackets and spaces are part of its name, so they are put aside while the others are removed.
    operators = _OPERATOR.findall(name)
    numbers = iter(range(len(operators)))
    name = _without_brackets(_OPERATOR.sub(lambda _: f"\0{next(numbers)}\0", name))
    name = re.sub(r"(?: +(?:const|volatile|&&?))+(?=::|$)", "", name).replace("operator ", "operator\1")
    # What comes before the last space is the type that the function returns.
    name = name.strip().rpartition(" ")[2].lstrip("*&").replace("\1", " ")
    name = re.sub(r"\0(\d+)\0", lambda number: operators[int(number[1])], name)
    name = re.sub(r"::(?:::)+", "::", _LAMBDA.sub("{lambda}", name)).strip(":")
    return (name or demangled)[:_LONGEST]


def _readable_rust(name: str) -> str:
    """Drop the hashes from a Rust name, and undo the escapes that a demangler for C++ leaves in it."""
    name, hashes = _RUST_HASH.subn("", _RUST_CRATE_HASH.sub("", name))
    if hashes:
        for escape, text in _RUST_ESCAPES.items():
            name = name.replace(escape, text)
        name = re.sub(r"\$u([0-7][0-9a-f])\$", lambda code: chr(int(code[1], 16)), name)
        name = re.sub(r"::_(?=[{<])", "::", name)
    return name.replace("{{closure}}", "{closure}")


def _without_brackets(name: str) -> str:
    """Remove every pair of round, square or angle brackets, with all that stands between them."""
    kept: list[str] = []
    awaited: list[str] = []
    for letter in name.replace("->", ""):
        if letter in _CLOSING:
            awaited.append(_CLOSING[letter])
        elif letter in awaited:
            # A comparison in a template's argument may have opened a bracket that is never closed.
            while awaited.pop() != letter:
                pass
        elif not awaited:
            kept.append(letter)
    return "".join(kept)
