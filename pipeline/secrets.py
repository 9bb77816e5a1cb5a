"""Keep tokens out of what is stored and shown."""

import os
import re
from collections.abc import Mapping

MASK = "***"
_SECRET_NAME = re.compile(
    r"TOKEN(?!IZER|S)|SECRET|PASSWORD|PASSWD|CREDENTIAL|(?:^|_)(?:API_?KEY|KEY|PAT|AUTH)$", re.IGNORECASE
)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s@]+(?=@)")
_ASSIGNMENT = re.compile(r"\b(\w+)=[^,:\s]+")
_KNOWN_FORMS = re.compile(r"\b(?:gh[pousr]_|github_pat_|glpat-|hf_)[A-Za-z0-9_-]{16,}")
# Shorter values, such as USE_AUTH=false, would mask ordinary words.
_SHORTEST = 8


class Masker:
    """Masks the login part of URLs, well-known token forms, and the values of variables named like secrets."""

    def __init__(self, *environments: Mapping[str, str]) -> None:
        found = {
            value
            for env in (os.environ, *environments)
            for name, value in env.items()
            if _SECRET_NAME.search(name) and len(value) >= _SHORTEST and not os.path.exists(value)
        }
        self._values = sorted(found, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK)
        return _KNOWN_FORMS.sub(MASK, _URL_LOGIN.sub(MASK, text))

    def setting(self, text: str) -> str:
        """For what was typed as NAME=VALUE, where the name tells a secret however short it is."""
        return _ASSIGNMENT.sub(lambda m: f"{m[1]}={MASK}" if _SECRET_NAME.search(m[1]) else m[0], self(text))
