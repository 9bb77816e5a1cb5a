"""Recognises waits for other threads or processes.

`text` is the source line, and `inside` is the library module that was running, as in `Stack.inside`.
"""

import re

_CHILD_MODULES = ("subprocess", "asyncio.subprocess")
_CHILD_CALLS = re.compile(
    r"\bos\.(?:system|popen|wait\w*|spawn\w*)\(|\bsubprocess\.\w+\(|\.communicate\(|\.std(?:out|err)\b"
)
_OTHERS_MODULES = ("threading", "queue", "concurrent", "multiprocessing")
_OTHERS_CALLS = re.compile(
    r"""(?<!["'])(?<!path)\.(?:join|acquire|wait|result|recv)\(|\.get\((?:\)|timeout|block|True)"""
    r"|\bwith\s[\w.]*(?:[Ll]ock|LOCK|[Mm]utex|[Ss]emaphore)\b"
)


def is_for_child(text: str, inside: str) -> bool:
    """Returns whether the line waits for a child process, as `subprocess.run(...)` does."""
    return inside in _CHILD_MODULES or bool(_CHILD_CALLS.search(text))


def is_for_others(text: str, inside: str) -> bool:
    """Returns whether the line waits for another thread or process, as `thread.join()` does. Child processes count."""
    return is_for_child(text, inside) or inside.partition(".")[0] in _OTHERS_MODULES or bool(_OTHERS_CALLS.search(text))


def is_sleep(text: str) -> bool:
    return bool(re.search(r"sleep\(", text))
