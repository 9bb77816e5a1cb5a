"""A *fence* keeps a traced program away from everything that another program could use too.

The tracer sees each system call before the kernel carries it out. So it can end a program that is about to write, lock
or connect outside its own folders, and nothing outside has been touched. That makes it safe to run an unknown program
beside others.
"""

import os
import re
from collections.abc import Mapping, Sequence

HARMLESS = re.compile(
    r"/dev/(null|zero|full|u?random|tty|ptmx|pts/\d+|std(in|out|err)|fd/\d+|log)|/proc/(self|thread-self|\d+)/.*"
    r"|(/var)?/run/(nscd|systemd/userdb)/.*|/var/lib/sss/pipes/nss"
)
"""Programs cannot affect one another through these paths. The sockets among them only look up users and host names."""
# A program with one of these habits cannot be followed in full, or may fail only because it is traced.
_UNSAFE_HABITS = (b"uses_io_uring", b"uses_ptrace")


class Fence:
    def __init__(self, folders: Sequence[str]) -> None:
        self._folders = tuple(f"{os.path.realpath(folder)}/" for folder in folders)
        self._checked: dict[str, set[bytes]] = {}

    def is_crossed(self, found: Mapping[str, set[bytes]]) -> bool:
        """Whether any call that was noted since the last check would cross the fence. `found` is `CallLog.found`."""
        for kind, names in found.items():
            checked = self._checked.setdefault(kind, set())
            if len(names) > len(checked):
                new = names - checked
                checked |= new
                if any(self._crosses(kind, name) for name in new):
                    return True
        return False

    def _crosses(self, kind: str, name: bytes) -> bool:
        if kind == "habits":
            return name in _UNSAFE_HABITS
        path = os.path.normpath(os.fsdecode(name))
        if kind in ("executed", "probed") or HARMLESS.fullmatch(path):
            return False
        if path.startswith("/dev/") and not os.path.exists(path) and not path.startswith("/dev/shm/"):
            # Many libraries try to open a GPU's device, and go on without it.
            return False
        if kind == "read":
            return path.startswith("/dev/")
        real = os.path.realpath(path)
        return not (path.startswith("/") and (HARMLESS.fullmatch(real) or f"{real}/".startswith(self._folders)))
