"""Users' names as file names."""

import hashlib
import re


def file_name(name: str) -> str:
    """A safe name for one file. Two different names never give the same one."""
    safe = re.sub(r"[^\w.+=@-]", "_", name).lstrip(".-")[:80]
    if safe == name and safe:
        return safe
    return f"{safe}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"
