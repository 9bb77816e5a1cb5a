"""Replace secrets in text by `***`.

Some environment variables are hidden only as a precaution, because they are not known to be harmless. Their values
become `***(VARIABLE_NAME)`.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote

from variants.system.secrets import forms
from variants.system.secrets.forms import TextSpan
from variants.system.secrets.harmless import SHORTEST_SECRET, is_harmless, without_paths
from variants.system.secrets.withholding import withheld
from variants.system.text import storable

MASK = "***"
_remembered: dict[str, str] = {}


def remember(words: Sequence[str] = (), env: Mapping[str, str] | None = None) -> None:
    """From now on, also mask the secrets in this command line and in these variables.

    A variable that was set for one side or one test is a setting, which the report must show. So it is hidden only if
    it is named like a secret or looks like one.
    """
    typed = [words[position][start:end] for position, (start, end) in forms.secrets_in_command(words)]
    for value in typed:
        if not (forms.is_plain_word(value) and any(word.endswith(f"key={value}") for word in words)):
            _remembered.update(_hidden_texts("SECRET", value))
    _remembered.update((text, MASK) for word in words for text in _shaped_texts(word))
    for name, value in (env or {}).items():
        if os.environ.get(name) != value and (hidden := _hidden_texts(name, value)):
            is_secret = forms.is_secret_name(name) or forms.has_random_piece(without_paths(value))
            _remembered.update(hidden if is_secret else {text: MASK for text in hidden if hidden[text] == MASK})


def remembered() -> dict[str, str]:
    """Returns each text that `remember` has found, with its mask. Another process takes them over with `adopt`."""
    return dict(_remembered)


def adopt(texts: Mapping[str, str]) -> None:
    _remembered.update(texts)


class Masker:
    """Masks the secrets that are known when it is created. Call it on any text that comes from outside."""

    def __init__(self) -> None:
        by_variable = [_hidden_texts(*variable) for variable in sorted({**withheld(), **os.environ}.items())]
        pairs = [pair for texts in (*by_variable, remembered()) for pair in texts.items()]
        # If two variables have the same value, it gets the mask of the one that is named like a secret.
        self._masks = dict(sorted(pairs, key=lambda pair: pair[1] == MASK))

    def __call__(self, text: str) -> str:
        return self._without(text, ())

    def setting(self, text: str) -> str:
        """Masks text that may contain the user's own settings, such as `TOKEN=abc`.

        This hides all that `__call__` hides. It also hides any value, however short, whose name suggests a secret.
        """
        return self._without(text, forms.named_secrets(text))

    def command(self, words: Sequence[str]) -> tuple[str, ...]:
        """Like `setting`, but for a command line, in which a flag and its value may be separate words."""
        secrets = list(forms.secrets_in_command(words))
        return tuple(
            self._without(word, [span for place, span in secrets if place == position])
            for position, word in enumerate(words)
        )

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        return {name: MASK if forms.is_secret_name(name) else self.setting(value) for name, value in env.items()}

    def document(self, item: Any) -> Any:
        """Masks parsed JSON. A list that holds only strings may be a command line, and is masked as one."""
        if isinstance(item, str):
            return self(item)
        if isinstance(item, dict):
            return {self(key): self.document(part) for key, part in item.items()}
        if isinstance(item, list):
            is_command = all(isinstance(part, str) for part in item)
            return list(self.command(item) if is_command else map(self.document, item))
        return item

    def _without(self, text: str, named: Iterable[TextSpan]) -> str:
        masked_spans = [(span, MASK) for span in (*named, *forms.shaped_secrets(text))]
        for secret in self._masks:
            if secret in text:
                masked_spans += [(span, self._masks[secret]) for span in _occurrences(secret, text)]
        if not masked_spans:
            return storable(text)
        # Secrets may overlap, so all are found before any is replaced. If several start at the same position, the
        # longest one's mask is used.
        pieces, done = [], 0
        for (start, end), mask in sorted(masked_spans, key=lambda entry: (entry[0].start, -entry[0].end)):
            if start >= done:
                pieces += [text[done:start], mask]
            done = max(done, end)
        return storable("".join([*pieces, text[done:]]))


def _occurrences(secret: str, text: str) -> Iterator[TextSpan]:
    start = text.find(secret)
    while start >= 0:
        yield TextSpan(start, start + len(secret))
        start = text.find(secret, start + 1)


@lru_cache(maxsize=2048)
def _hidden_texts(name: str, value: str) -> Mapping[str, str]:
    """Returns the texts by which a variable's value could leak, each with its mask."""
    is_named = forms.is_secret_name(name)
    if is_harmless(name, value) or (is_named and forms.is_path_to_secret(name, value)):
        return {}
    # Each line counts too, because long output is masked in pieces.
    texts = {value, *map(str.strip, value.splitlines()), *_spellings(value)}
    # A program may print only the token out of a URL or a JSON document.
    texts.update(piece for piece in forms.PIECE.findall(without_paths(value)) if _may_be_token(piece, is_named))
    certain = {*_shaped_texts(value), *(value[start:end] for start, end in forms.named_secrets(value))}
    masks = dict.fromkeys(sorted(texts), MASK if is_named else f"{MASK}({name})") | dict.fromkeys(certain, MASK)
    return {text: mask for text, mask in masks.items() if len(text) >= SHORTEST_SECRET and MASK not in (text, value)}


def _spellings(value: str) -> set[str]:
    """Returns the value as it is spelled inside JSON, in a URL, in a shell's quotes, and in a Python string."""
    if len(value) < SHORTEST_SECRET:
        return set()
    in_url = quote(value, safe="", errors="replace")
    return {json.dumps(value)[1:-1], in_url, value.replace("'", "'\"'\"'"), repr(value)[1:-1]}


def _may_be_token(piece: str, is_in_named_secret: bool) -> bool:
    if is_in_named_secret and re.search(r"\d", piece) and re.search("[A-Za-z]", piece):
        return True
    return forms.looks_random(piece) or (len(piece) >= 16 and bool(re.search(r"\d{4}", piece)))


def _shaped_texts(text: str) -> set[str]:
    """Returns the secrets in the text that are recognised by their shape.

    For a `user:password` login, only the password is returned, since a program may print it alone.
    """
    secrets = [text[start:end].split(":", 1)[-1] for start, end in forms.shaped_secrets(text)]
    return {form for secret in secrets for form in (secret, unquote(secret)) if len(form) >= SHORTEST_SECRET}
