"""Shortens C++ kernel names, which run to thousands of characters, so that they can be read and matched."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

_LONGEST = 56
_DESCRIPTOR = re.compile(r"\s*(?:\[clone \.kd\]|\(\.kd\)|\.kd)$")
_NAMESPACE = re.compile(r"(?:\(anonymous namespace\)|\b\w+)::")


def canonical(name: str) -> str:
    """Returns the name without the suffix `.kd`, which only some profiler versions add."""
    return _DESCRIPTOR.sub("", name.strip())


def short_names(names: Iterable[str], longest: int = _LONGEST) -> dict[str, str]:
    """Returns a short name for each name. Kernels that would share one, such as two overloads, get a hash added."""
    bare = {name: _bare(canonical(name)) for name in names}
    uses = Counter(short for _, short in {(canonical(name), short) for name, short in bare.items()})
    return {
        name: _tagged(short, canonical(name), longest) if uses[short] > 1 or len(short) > longest else short
        for name, short in bare.items()
    }


def shortened(text: str, longest: int) -> str:
    """Returns the text, cut to `longest` characters if it is longer. A cut text ends in a hash that keeps it unique."""
    return text if len(text) <= longest else _tagged(text, text, longest)


def _bare(name: str) -> str:
    """Removes the return type, the namespaces and the parameters: `void ns::add<int>(int*)` becomes `add<int>`."""
    return without_parameters(_NAMESPACE.sub("", name))


@lru_cache(maxsize=1 << 15)
def without_parameters(name: str) -> str:
    """Removes the return type and the parameters: `void ns::add<int>(int*)` becomes `ns::add<int>`."""
    text = name.removeprefix("void ").replace("(anonymous namespace)::", "")
    angles = brackets = start = 0
    for place, character in enumerate(text):
        if character == "(" and not (angles or brackets) and place:
            # Only a template's name has a return type before it, and that may be a long template itself.
            return text[start if text[place - 1] == ">" else 0 : place].rstrip()
        brackets += (character == "(") - (character == ")")
        if not brackets:
            angles += (character == "<") - (character == ">")
            if character == " " and not angles:
                start = place + 1
    return text or "(unnamed)"


def template_of(name: str) -> str:
    """Returns the name that all instances of a template share: `void ns::add<int>(int*)` gives `ns::add`."""
    return without_parameters(name).partition("<")[0] or name


def _tagged(short: str, name: str, longest: int) -> str:
    tag = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:6]
    return f"{short if len(short) <= longest - 8 else short[: longest - 9] + '…'} #{tag}"
