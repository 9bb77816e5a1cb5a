"""Keep tokens out of what is stored and shown. The store masks what enters it, and the driver what it prints."""

import os
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

from variants.system.text import storable

MASK = "***"
_SECRET_NAME = re.compile(
    r"TOKEN(?!IZER|S)|SECRET|PASSWORD|PASSWD|CREDENTIAL|(?:^|_)(?:API_?KEY|KEY|PAT|AUTH)$", re.IGNORECASE
)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s@]+(?=@)")
_ASSIGNED = re.compile(r"\b(\w+)=")
# As in --variant-args, an escaped colon is part of a value, and so is a comma that no other NAME= follows.
_VALUE = re.compile(r"(?:\\:|,(?=\w)(?!\w+=)|[^,:\s])+")
_KNOWN_FORMS = re.compile(r"\b(?:gh[pousr]_|github_pat_|glpat-|hf_)[A-Za-z0-9_-]{16,}")
# Shorter values, such as USE_AUTH=false, would mask ordinary words.
_SHORTEST = 8


# Fields that hold settings as they were typed, where a variable's name tells a secret however short it is.
_SETTINGS = ("command", "args", "flags", "build_args", "system", "config")
# Fields that other records refer to, or that are masked already, or are large and hold no typed text.
_LEFT_ALONE = ("id", "variant", "report", "blobs", "digests", "kernels")
_remembered: dict[str, None] = {}
_Value = TypeVar("_Value")


def is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def remember(env: Mapping[str, str]) -> None:
    """From now on, also mask the secrets among these variables, which are not in our own environment."""
    _remembered.update(dict.fromkeys(_secrets_in(env)))


def _secrets_in(env: Mapping[str, str]) -> list[str]:
    values = [value for name, value in env.items() if is_secret(name) and not os.path.exists(value)]
    # Also each line of a key, since long texts are masked in pieces.
    return [text for value in values for text in {value, *value.splitlines()} if len(text) >= _SHORTEST]


class Masker:
    """Masks the login part of URLs, well-known token forms, and the values of variables named like secrets."""

    def __init__(self) -> None:
        self._values = sorted({*_remembered, *_secrets_in(os.environ)}, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK)
        return _KNOWN_FORMS.sub(MASK, _URL_LOGIN.sub(MASK, storable(text)))

    def setting(self, text: str) -> str:
        """For what was typed as NAME=VALUE."""
        text = self(text)
        # From the end, so that the places before it stay. One may lie inside another, as in --cmake-args=-DTOKEN=x.
        for name in reversed(list(_ASSIGNED.finditer(text))):
            if is_secret(name[1]) and (value := _VALUE.match(text, name.end())):
                text = text[: value.start()] + MASK + text[value.end() :]
        return text


def masked(value: _Value, *, settings: bool = False) -> _Value:
    """A copy of a text, or of any record of texts, without secrets. `settings` says that it is NAME=VALUE text."""
    # Here, so that --help does not wait for it.
    from pipeline.model.runs import SideInfo, TestInfo

    mask = Masker()

    def copy(item: Any, typed: bool, field: str = "") -> Any:
        typed = typed or field in _SETTINGS
        if isinstance(item, str):
            return mask.setting(item) if typed else mask(item)
        if field == "env" and isinstance(item, dict):
            return {name: MASK if is_secret(name) else mask.setting(text) for name, text in item.items()}
        if isinstance(item, dict):
            return {copy(key, False): copy(part, typed, str(key)) for key, part in item.items()}
        if isinstance(item, list | tuple):
            return getattr(item, "_make", type(item))(copy(part, typed) for part in item)
        if is_dataclass(item) and not isinstance(item, type):
            kept = (*_LEFT_ALONE, "name") if isinstance(item, SideInfo | TestInfo) else _LEFT_ALONE
            names = [one.name for one in fields(item) if one.name not in kept]
            return replace(item, **{name: copy(getattr(item, name), typed, name) for name in names})
        return item

    return cast(_Value, copy(value, settings))
