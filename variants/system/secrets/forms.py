"""Recognise a secret by the name that it is given under, or by its shape."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

_SECRET_NAME = re.compile(
    r"TOKEN(?!IZER|S)|SECRET|PASSWORD|PASSWD|PASSPHRASE|PASSCODE|CREDENTIAL|AUTHORIZATION|WEBHOOK"
    r"|(?:API|ACCESS|PRIVATE)_?KEY|CONN(?:ECTION)?_?STR|.PWD$|(?<!BY)(?<!COM)(?<!MULTI)PASS$"
    r"|(?:^|_)(?:KEY|PAT|AUTH|PW|PIN_?CODE|SALT)(?:_(?:B64|BASE64|CONFIG|HEADER))?$"
    r"|(?:^|_)(?:PASS|PWD|JWT|DSN|COOKIES?|CREDS|BEARER)(?:$|_(?!COUNT|SIZE|RATE|NAME|LIMIT|ENV))"
)
# Flags such as --key and --pass more often choose a sort key or a compiler pass than give a secret. So their value
# counts as a secret only if it does not look like an ordinary setting.
_AMBIGUOUS_FLAG = re.compile(r"--?(?:pass|(?!.*(?:api|access|secret|private|licen[cs]e))(?:.*[-_])?key)", re.IGNORECASE)
# These flags take no value, or one that only describes a secret: --no-auth, --password-stdin, --token-count.
_FLAG_WITHOUT_SECRET = re.compile(
    r"--?(?:no|use|with|without|skip|ask|enable|disable)[-_].*|.*[-_](?:stdin|count|size|length|limit|type|env|name)"
)
_NAME_OF_A_PATH = re.compile(r"[-_](?:FILE|PATH|DIR)$", re.IGNORECASE)
_NAME = re.compile(r"(?<![\w-])(?:(?P<assigned>[\w-]+)(?::[A-Z]+)?=(?!=\d)|(?P<flag>--?[A-Za-z][\w-]*) +(?![-\s]))")
_QUOTED = re.compile(r"""'([^'\n]+)'(?!["\w])|"([^"\n]+)"(?!\w)""")
# As in --variant-args, an escaped colon is part of a value, and so is a comma that no other NAME= follows.
_VALUE_IN_A_LIST = re.compile(r"(?:\\:|://|,(?=\w)(?!\w+=)|[^,:\s])+")
_VALUE = re.compile(r"(?:,(?=\w)(?!\w+=)|[^,\s])+")
# An HTTP header or a key in JSON or YAML, with its value.
_FIELD = re.compile(r"""(?<![\w-])([\w-]+)["']?: *["']?([^\s"',;]{8,})""")
_LOGIN_FLAGS = ("-u", "--user", "--proxy-user")
# What follows a flag in a sentence about it, such as "--token is required".
_PROSE = frozenset(("is", "was", "must", "needs", "requires", "and", "or", "to", "option", "flag", "argument"))

_URL_LOGIN = re.compile(r"://([^/\s@]+)@")
_TOKEN_PREFIXES = ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "hf_", "xoxb-", "xoxp-")
_TOKEN = re.compile(rf"\b(?:{'|'.join(_TOKEN_PREFIXES)})[A-Za-z0-9_-]{{16,}}")
_HEADER_HINTS = ("earer ", "uthorization", "AUTHORIZATION")
_HEADER = re.compile(
    r"""(?:[Bb]earer +|(?:[Aa]uthorization|AUTHORIZATION)["']?: *["']?(?:[A-Za-z]+ +)?)([\w.+/=~-]{7,}[\w=])"""
)

_PLAIN_WORD = re.compile(r"[A-Z]+|[A-Z]?[a-z]{2,}(?:[A-Z][a-z]{2,})*")
_LONGEST_PLAIN_WORD = 15
_SYLLABLE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_LONG_RUN = re.compile(r"[0-9a-f]{16}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}|[A-Z0-9]{20}|[a-z0-9]{24}")
PIECE = re.compile(r"[A-Za-z0-9_+-]{8,}")
"""A stretch of text that could be a token by itself."""


class TextSpan(NamedTuple):
    """The position of a secret in a text, as in `text[start:end]`."""

    start: int
    end: int


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a variable, a flag or a compiler's -D definition is named like a secret."""
    plain = name.removeprefix("-D").lstrip("-").replace("-", "_").upper()
    return name not in ("PWD", "OLDPWD") and bool(_SECRET_NAME.search(plain))


def is_path_to_secret(name: str, value: str) -> bool:
    """Whether a value under a secret's name only says where the secret is, as in TOKEN_FILE=/run/token."""
    return os.path.exists(value) or bool(_NAME_OF_A_PATH.search(name) and re.fullmatch(r"[\w.~/{}-]+", value))


def is_plain_word(text: str) -> bool:
    return len(text) <= _LONGEST_PLAIN_WORD and bool(_PLAIN_WORD.fullmatch(text))


def looks_random(piece: str) -> bool:
    """Returns whether a piece of text looks like a generated token.

    It does if it switches between digits, capitals and small letters more often than a name would, or has a long
    unbroken run such as 16 hexadecimal digits.
    """
    changes = len(_SYLLABLE.findall(piece)) - len(re.findall(r"[A-Za-z0-9]+", piece))
    return len(piece) >= 12 and (changes >= max(4, len(piece) / 4) or bool(_LONG_RUN.search(piece)))


def has_random_piece(text: str) -> bool:
    return any(map(looks_random, PIECE.findall(text)))


def shaped_secrets(text: str) -> Iterator[TextSpan]:
    """Yields the secrets that have a known shape: logins in URLs, services' tokens, and credentials in headers."""
    # Output may be huge, and looking for a fixed word is many times faster than a regular expression.
    if "://" in text:
        yield from (TextSpan(*match.span(1)) for match in _URL_LOGIN.finditer(text))
    if any(prefix in text for prefix in _TOKEN_PREFIXES):
        yield from (TextSpan(*match.span()) for match in _TOKEN.finditer(text))
    if any(hint in text for hint in _HEADER_HINTS):
        yield from (TextSpan(*match.span(1)) for match in _HEADER.finditer(text) if not is_plain_word(match[1]))


def named_secrets(text: str) -> Iterator[TextSpan]:
    """Yields the values in `API_TOKEN=x`, `--password=x` and `--token x`, however short they are.

    It also yields those in `X-Api-Key: VALUE` and `"password": "VALUE"`, unless that could be a sentence, such as
    "token: expired".
    """
    fields = _FIELD.finditer(text) if ":" in text else ()
    for field in fields:
        is_quoted = text[field.start(2) - 1] in "\"'"
        is_prose = is_plain_word(field[2].rstrip(".")) or not ("-" in field[1] or re.search(r"\d", field[2]))
        is_value = is_quoted or (text[field.start(2) - 1] == " " and not is_prose)
        if is_value and is_secret_name(field[1]) and not is_path_to_secret(field[1], field[2]):
            yield TextSpan(*field.span(2))
    done = 0
    for match in _NAME.finditer(text):
        name = match["assigned"] or match["flag"]
        if match.end() < done or not (is_secret_name(name) and (span := _value_after(match))):
            continue
        value = text[span.start : span.end]
        if match["flag"]:
            is_secret = value not in _PROSE and _is_secret_of_flag(name, value)
        else:
            is_sort_key = name == "key" and text.endswith(("(", ", "), 0, match.start())
            is_secret = not (is_sort_key or (_NAME_OF_A_PATH.search(name) and is_path_to_secret(name, value)))
        if is_secret:
            done = span.end
            yield span


def secrets_in_command(words: Sequence[str]) -> Iterator[tuple[int, TextSpan]]:
    """Yields each secret in a command line, as the index of its word and its span in that word.

    The value of a flag reaches to the end of its word, spaces included.
    """
    for position, (before, word) in enumerate(zip(("", *words), words, strict=False)):
        flag, _, value = word.partition("=")
        if word and not word.startswith("--") and _is_secret_of_flag(before, word):
            yield position, TextSpan(0, len(word))
        elif before in _LOGIN_FLAGS and (login := re.fullmatch(r"[^:]+:(\D.*|.{8,})", word)):
            yield position, TextSpan(*login.span(1))
        elif value and flag.startswith("--") and _is_secret_of_flag(flag, value):
            yield position, TextSpan(len(flag) + 1, len(word))
        else:
            yield from ((position, span) for span in named_secrets(word))


def _is_secret_of_flag(flag: str, value: str) -> bool:
    if not (re.fullmatch(r"--?[A-Za-z][\w-]*", flag) and is_secret_name(flag)):
        return False
    if _FLAG_WITHOUT_SECRET.fullmatch(flag) or is_path_to_secret(flag, value) or re.fullmatch(r"-\w?", value):
        return False
    is_setting = re.fullmatch(r"[A-Za-z_,-]+\d{0,2}|[\d,.]{1,7}", value) and not has_random_piece(value)
    return not (is_setting and _AMBIGUOUS_FLAG.fullmatch(flag))


def _value_after(name: re.Match[str]) -> TextSpan | None:
    """Returns the span of the value that follows a matched `NAME=` or `--flag`, without its quotes."""
    text, start = name.string, name.end()
    before = text[max(name.start() - 1, 0) : name.start()]
    if quoted := _QUOTED.match(text, start):
        return TextSpan(quoted.start() + 1, quoted.end() - 1)
    # A shell's quotes around a whole word, as in '--password=two words'.
    if before == "'" and re.fullmatch(r"--\S+=", name[0]) and (word := _QUOTED.match(text, name.start() - 1)):
        return TextSpan(start, word.end() - 1) if start < word.end() - 1 else None
    value = (_VALUE_IN_A_LIST if before in (":", ",") else _VALUE).match(text, start)
    length = len(value[0].rstrip("'\"")) if value else 0
    return TextSpan(start, start + length) if length else None
