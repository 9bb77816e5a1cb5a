"""Works out from a traced program's system calls which files, sockets and other things it uses."""

import _socket
import ctypes
import fcntl
import os
import struct
from collections import defaultdict

from variants.system.data_flow import DataFlow

# For each call: its numbers on x86-64 and on ARM64, what it does, and which argument is the path.
CALLS = {
    "open": (2, None, "open", 0),
    "openat": (257, 56, "open", 1),
    "openat2": (437, 437, "open", 1),
    "execve": (59, 221, "executed", 0),
    "execveat": (322, 281, "executed", 1),
    "creat": (85, None, "written", 0),
    "rename": (82, None, "rename", 1),
    "renameat": (264, 38, "rename", 3),
    "renameat2": (316, 276, "rename", 3),
    "symlink": (88, None, "written", 1),
    "symlinkat": (266, 36, "written", 2),
    "link": (86, None, "link", 1),
    "linkat": (265, 37, "link", 3),
    "unlink": (87, None, "altered", 0),
    "unlinkat": (263, 35, "altered", 1),
    "rmdir": (84, None, "altered", 0),
    "truncate": (76, 45, "altered", 0),
    "mkdir": (83, None, "create", 0),
    "mkdirat": (258, 34, "create", 1),
    "mknod": (133, None, "create", 0),
    "mknodat": (259, 33, "create", 1),
    "stat": (4, None, "probed", 0),
    "lstat": (6, None, "probed", 0),
    "newfstatat": (262, 79, "probed", 1),
    "statx": (332, 291, "probed", 1),
    "access": (21, None, "probed", 0),
    "faccessat": (269, 48, "probed", 1),
    "faccessat2": (439, 439, "probed", 1),
    "flock": (73, 32, "lock", 0),
    "fcntl": (72, 25, "lock", 0),
    "socket": (41, 198, "socket", 0),
    "bind": (49, 200, "address", 0),
    "connect": (42, 203, "address", 0),
    "shmget": (29, 194, "key", 0),
    "semget": (64, 190, "key", 0),
    "msgget": (68, 186, "key", 0),
    "mq_open": (240, 180, "key", 0),
    "fsync": (74, 82, "syncs", 0),
    "fdatasync": (75, 83, "syncs", 0),
    "sync": (162, 81, "syncs", 0),
    "syncfs": (306, 267, "syncs", 0),
    "sync_file_range": (277, 84, "syncs", 0),
    "msync": (26, 227, "syncs", 0),
    "sched_getaffinity": (204, 123, "asks_for_cpus", 0),
    "sched_setaffinity": (203, 122, "chooses_cpus", 0),
    "io_uring_setup": (425, 425, "uses_io_uring", 0),
    "ptrace": (101, 117, "uses_ptrace", 0),
}
_HABITS = ("syncs", "asks_for_cpus", "chooses_cpus", "uses_io_uring", "uses_ptrace")
"""The actions that say something about the program itself, and not about a file or an address."""
# The calls whose relative paths start from the current folder. In all other calls, the argument before the path is the
# descriptor of the folder that it starts from.
_WITHOUT_FOLDER = (
    *("open", "execve", "creat", "rename", "symlink", "link", "stat", "lstat", "access"),
    *("unlink", "rmdir", "truncate", "mkdir", "mknod"),
)
_CURRENT_FOLDER = -100
_LOCK_COMMANDS = (fcntl.F_SETLK, fcntl.F_SETLKW, fcntl.F_OFD_SETLK, fcntl.F_OFD_SETLKW)
_INTERNET = (_socket.AF_INET, _socket.AF_INET6)
_SOCKET_TYPE_BITS = 0xF
_LONGEST_ADDRESS = 128


class CallLog:
    """Collects what the traced calls use. `found` is keyed by the names of the sets in `observation.Seen`."""

    def __init__(self) -> None:
        self.found: dict[str, set[bytes]] = defaultdict(set)
        self.flow = DataFlow()

    def note(self, pid: int, name: str, arguments: list[int]) -> None:
        """Note a call that the process is about to make. Raises OSError if the process cannot be read."""
        action, place = CALLS[name][2:]
        if action in _HABITS:
            self.found["habits"].add(action.encode())
        elif action == "lock":
            if name == "flock" or arguments[1] in _LOCK_COMMANDS:
                self.found["altered"].add(os.readlink(b"/proc/%d/fd/%d" % (pid, arguments[0])))
        elif action == "socket":
            # A datagram can be sent without `connect`, so creating the socket already counts as connecting.
            if arguments[0] in _INTERNET and arguments[1] & _SOCKET_TYPE_BITS != _socket.SOCK_STREAM:
                self.found["connected"].add(b"a datagram socket")
        elif action == "key":
            # The key 0 makes an object that only the program's own processes know.
            if arguments[0] & 0xFFFFFFFF:
                self.found["bound"].add(b"named shared memory, a semaphore or a message queue")
        else:
            with open(b"/proc/%d/mem" % pid, "rb", buffering=0) as memory:
                call = _Call(pid, name, arguments, memory.fileno())
                if action == "address":
                    self._note_address(call)
                else:
                    self._note_path(call, action, place)

    def _note_path(self, call: "_Call", action: str, place: int) -> None:
        path = call.path(place)
        if action == "open":
            flags = call.arguments[place + 1]
            if call.name == "openat2":
                (flags,) = struct.unpack("Q", call.read(flags, 8))
            self._note_opening(call.pid, path, flags)
        elif action in ("link", "rename"):
            old = call.path(place // 2)
            self.found["read" if action == "link" else "altered"].add(old)
            self.found["written"].add(path)
            self.flow.note_new_name(old, path)
        elif action == "create":
            # `mkdir -p` tries to create every folder on the way, so ignore those that exist.
            if not os.path.lexists(path):
                self.found["altered"].add(path)
        else:
            self.found[action].add(path)
            if action == "executed":
                self.flow.note_read(call.pid, path)
            elif call.name == "creat":
                self.flow.note_written(call.pid, path)

    def _note_opening(self, pid: int, path: bytes, flags: int) -> None:
        if flags & (os.O_DSYNC | os.O_DIRECT):
            self.found["habits"].add(b"syncs")
        if flags & os.O_PATH or flags & os.O_TMPFILE == os.O_TMPFILE:
            self.found["probed"].add(path)
        elif flags & (os.O_WRONLY | os.O_RDWR):
            self.found["written"].add(path)
            self.flow.note_written(pid, path)
        else:
            self.found["read"].add(path)
            self.flow.note_read(pid, path)
            if flags & (os.O_CREAT | os.O_TRUNC):
                self.found["altered"].add(path)

    def _note_address(self, call: "_Call") -> None:
        address = call.read(call.arguments[1], min(call.arguments[2], _LONGEST_ADDRESS))
        (family,), rest = struct.unpack_from("H", address), address[2:]
        kind = "bound" if call.name == "bind" else "connected"
        if family in _INTERNET:
            # For port 0, the kernel chooses one that is free.
            if port := int.from_bytes(rest[:2], "big"):
                self.found[kind].add(b"port %d" % port)
        elif family == _socket.AF_UNIX and rest.startswith(b"\0"):
            self.found[kind].add(b"the socket @" + rest.strip(b"\0"))
        elif family == _socket.AF_UNIX and rest:
            path = os.path.join(os.readlink(b"/proc/%d/cwd" % call.pid), rest.partition(b"\0")[0])
            if kind == "bound" or os.path.exists(path):
                self.found[kind].add(path)


class _Call:
    """One system call of a stopped process, whose memory is open so that the arguments can be read."""

    def __init__(self, pid: int, name: str, arguments: list[int], memory: int) -> None:
        self.pid, self.name, self.arguments, self._memory = pid, name, arguments, memory

    def read(self, address: int, size: int) -> bytes:
        return os.pread(self._memory, size, address)

    def path(self, place: int) -> bytes:
        """Returns the argument at this index as an absolute path."""
        text = self.read(self.arguments[place], 4096).partition(b"\0")[0]
        if text.startswith(b"/") or not (text or self.name == "execveat"):
            return text
        folder = _CURRENT_FOLDER if self.name in _WITHOUT_FOLDER else ctypes.c_int(self.arguments[place - 1]).value
        link = b"cwd" if folder == _CURRENT_FOLDER else b"fd/%d" % folder
        return os.readlink(b"/proc/%d/%s" % (self.pid, link)) + (text and b"/" + text)
