"""Note every file that a program and its descendants open, run or write. It runs in a fork of the supervisor.

A seccomp filter stops the program at the system calls that name a file, and ptrace lets us read the name. This sees
static programs and scripts of any language alike, and needs neither privileges nor a compiler.
"""

import contextlib
import ctypes
import errno
import marshal
import os
import signal
import stat
import struct

_SEIZE, _CONTINUE, _LISTEN, _SYSCALL_INFO = 0x4206, 7, 0x4208, 0x420E
# Follow fork, vfork, clone and exec; stop at the filter; and end the program if we are ended.
_OPTIONS = 0x2 | 0x4 | 0x8 | 0x10 | 0x80 | 0x100000
_EVENT_EXEC, _EVENT_FILTER, _EVENT_STOP = 4, 7, 128
_ALL_CHILDREN = 0x40000000
_CURRENT_FOLDER = -100
_PR_SET_DUMPABLE, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 4, 22, 38

# For each system call: its numbers on x86-64 and on ARM64, what it does, and which argument is the path.
_CALLS = {
    "open": (2, None, "open", 0),
    "openat": (257, 56, "open", 1),
    "openat2": (437, 437, "open", 1),
    "execve": (59, 221, "executed", 0),
    "execveat": (322, 281, "executed", 1),
    "creat": (85, None, "written", 0),
    "rename": (82, None, "written", 1),
    "renameat": (264, 38, "written", 3),
    "renameat2": (316, 276, "written", 3),
    "symlink": (88, None, "written", 1),
    "symlinkat": (266, 36, "written", 2),
    "link": (86, None, "link", 1),
    "linkat": (265, 37, "link", 3),
    "stat": (4, None, "probed", 0),
    "lstat": (6, None, "probed", 0),
    "newfstatat": (262, 79, "probed", 1),
    "statx": (332, 291, "probed", 1),
    "access": (21, None, "probed", 0),
    "faccessat": (269, 48, "probed", 1),
    "faccessat2": (439, 439, "probed", 1),
    "ptrace": (101, 117, "trace", 0),
}
# In all other calls, the argument before the path is the folder that it is relative to.
_WITHOUT_FOLDER = ("open", "execve", "creat", "rename", "symlink", "link", "stat", "lstat", "access")
_MACHINES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}

_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.argtypes = [ctypes.c_long] * 4
_libc.prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]


def fork_traced(result: str, *, probes: bool) -> None:
    """Return in a traced child. This process writes what it saw to `result`, and ends as the child did."""
    machine = os.uname().machine
    if machine not in _MACHINES:
        _save(result, {"gap": f"that is not supported on {machine}"})
        return
    column = list(_MACHINES).index(machine)
    calls = {
        number: (name, action, place)
        for name, (*numbers, action, place) in _CALLS.items()
        if (number := numbers[column]) is not None and (probes or action != "probed")
    }
    answer, tell = os.pipe()
    if (child := os.fork()) == 0:
        if os.read(answer, 1) == b"1" and not _install_filter(_MACHINES[machine], list(calls)):
            _save(result, {"gap": "seccomp filters are not allowed here"})
        return
    try:
        is_traced = _libc.ptrace(_SEIZE, child, 0, _OPTIONS) == 0
        os.write(tell, b"%d" % is_traced)
        tracer = _Tracer(calls)
        status = tracer.follow(child)
        if not os.path.exists(result):
            _save(result, tracer.found() if is_traced else {"gap": "ptrace is not allowed here"})
        if os.WIFSIGNALED(status):
            with contextlib.suppress(OSError):
                signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
            # The program has dumped its own core.
            _libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
            os.kill(os.getpid(), os.WTERMSIG(status))
        os._exit(os.WEXITSTATUS(status))
    finally:
        os._exit(127)


def _save(result: str, found: dict[str, object]) -> None:
    with open(result, "wb") as stream:
        marshal.dump(found, stream)


def _install_filter(machine: int, numbers: list[int]) -> bool:
    load, jump_if_equal, give, allow, trace = 0x20, 0x15, 0x06, 0x7FFF0000, 0x7FF00000
    count = len(numbers)
    steps = [(load, 0, 0, 4), (jump_if_equal, 0, count + 1, machine), (load, 0, 0, 0)]
    steps += [(jump_if_equal, count - place, 0, number) for place, number in enumerate(numbers)]
    steps += [(give, 0, 0, allow), (give, 0, 0, trace)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    _libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    return bool(_libc.prctl(_PR_SET_SECCOMP, 2, ctypes.addressof(program), 0, 0) == 0)


class _Tracer:
    def __init__(self, calls: dict[int, tuple[str, str, int]]) -> None:
        self._calls = calls
        self._paths: dict[str, set[bytes]] = {kind: set() for kind in ("executed", "read", "written", "probed")}
        self._gap = self._hindrance = ""
        self._info = ctypes.create_string_buffer(88)

    def follow(self, child: int) -> int:
        """Gives the child's wait status."""
        while True:
            pid, status = os.waitpid(-1, _ALL_CHILDREN)
            if not os.WIFSTOPPED(status):
                if pid == child:
                    return status
                continue
            event, number = status >> 16, os.WSTOPSIG(status)
            try:
                if event == _EVENT_FILTER:
                    self._note_call(pid)
                elif event == _EVENT_EXEC:
                    # For a script, this is the interpreter, which the kernel loads without a system call.
                    self._paths["executed"].add(os.readlink(b"/proc/%d/exe" % pid))
            except PermissionError:
                self._gap = "a process forbade reading its memory"
            except (OSError, OverflowError, struct.error):
                # The process was killed meanwhile, or its call has a bad argument and will fail.
                pass
            is_suspended = event == _EVENT_STOP and number != signal.SIGTRAP
            _libc.ptrace(_LISTEN if is_suspended else _CONTINUE, pid, 0, 0 if event else number)

    def found(self) -> dict[str, object]:
        for path in self._paths["executed"] if os.geteuid() else ():
            with contextlib.suppress(OSError):
                if os.stat(path).st_mode & (stat.S_ISUID | stat.S_ISGID):
                    self._hindrance = f"{os.fsdecode(path)} cannot gain its privileges while it is observed"
        return {**self._paths, "gap": self._gap, "hindrance": self._hindrance}

    def _note_call(self, pid: int) -> None:
        if _libc.ptrace(_SYSCALL_INFO, pid, len(self._info), ctypes.addressof(self._info)) < 0:
            if ctypes.get_errno() != errno.ESRCH:
                self._gap = "that takes Linux 5.3 or later"
            return
        number, *arguments = struct.unpack_from("7Q", self._info, 24)
        if number not in self._calls:
            return
        name, action, place = self._calls[number]
        if action == "trace":
            self._hindrance = "it uses ptrace itself"
            return
        memory = os.open(b"/proc/%d/mem" % pid, os.O_RDONLY)
        try:

            def path(at: int) -> bytes:
                text = os.pread(memory, 4096, arguments[at]).partition(b"\0")[0]
                if text.startswith(b"/") or not (text or action == "executed"):
                    return text
                folder = _CURRENT_FOLDER if name in _WITHOUT_FOLDER else ctypes.c_int(arguments[at - 1]).value
                link = b"cwd" if folder == _CURRENT_FOLDER else b"fd/%d" % folder
                return os.readlink(b"/proc/%d/%s" % (pid, link)) + (text and b"/" + text)

            if action == "open":
                flags = arguments[place + 1]
                if name == "openat2":
                    (flags,) = struct.unpack("Q", os.pread(memory, 8, flags))
                action = "probed" if flags & os.O_PATH else "written" if flags & (os.O_WRONLY | os.O_RDWR) else "read"
            elif action == "link":
                self._paths["read"].add(path(place // 2))
                action = "written"
            self._paths[action].add(path(place))
        finally:
            os.close(memory)
