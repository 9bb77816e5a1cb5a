"""Follow a program and its descendants, and note what they use. It runs in a fork of the supervisor.

A seccomp filter stops the program at the system calls of `system_calls.py`, and ptrace lets us read their arguments.
This sees static programs and scripts of any language alike, and needs neither privileges nor a compiler.
"""

import contextlib
import ctypes
import errno
import marshal
import os
import signal
import stat
import struct

from variants.system import seccomp
from variants.system.fence import Fence
from variants.system.seccomp import libc
from variants.system.system_calls import CALLS, CallLog

_SEIZE, _CONTINUE, _LISTEN, _SYSCALL_INFO = 0x4206, 7, 0x4208, 0x420E
# Follow fork, vfork, clone and exec; stop at the filter; and end the program if we are ended.
_OPTIONS = 0x2 | 0x4 | 0x8 | 0x10 | 0x80 | 0x100000
_EVENT_EXEC, _EVENT_FILTER, _EVENT_STOP = 4, 7, 128
_ALL_CHILDREN = 0x40000000
_PR_SET_DUMPABLE = 4
_ELF_OF_32_BITS = b"\x7fELF\x01"

libc.ptrace.argtypes = [ctypes.c_long] * 4


def fork_traced(result: str, *, probes: bool, fence: list[str]) -> None:
    """Forks, and returns only in the child, which is traced.

    The parent follows the child, writes what it saw to the file `result`, and then ends in the same way as the child.
    With the folders of a `fence`, a child that would cross it, or that cannot be followed in full, does not go on.
    """

    def note_gap(why: str) -> None:
        if fence:
            _stop_at_the_fence(result)
        _save(result, {"gap": why})

    column = seccomp.machine_column()
    if column is None:
        note_gap(f"that is not supported on {os.uname().machine}")
        return
    names = {
        number: name
        for name, (on_x86, on_arm, action, _) in CALLS.items()
        if (number := (on_x86, on_arm)[column]) is not None and (probes or action != "probed")
    }
    answer, tell = os.pipe()
    if (child := os.fork()) == 0:
        if os.read(answer, 1) == b"1" and seccomp.install_filter(column, list(names), seccomp.TO_TRACER) < 0:
            note_gap("seccomp filters are not allowed here")
        return
    try:
        is_traced = libc.ptrace(_SEIZE, child, 0, _OPTIONS) == 0
        if fence and not is_traced:
            os.kill(child, signal.SIGKILL)
            _stop_at_the_fence(result)
        os.write(tell, b"%d" % is_traced)
        tracer = _Tracer(names, Fence(fence) if fence else None)
        status = tracer.follow(child)
        if not os.path.exists(result):
            _save(result, tracer.found() if is_traced else {"gap": "ptrace is not allowed here"})
        if os.WIFSIGNALED(status):
            with contextlib.suppress(OSError):
                signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
            # Do not dump the tracer's core: the program has already dumped its own.
            libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
            os.kill(os.getpid(), os.WTERMSIG(status))
        os._exit(os.WEXITSTATUS(status))
    except _FenceReachedError:
        _stop_at_the_fence(result)
    finally:
        os._exit(127)


class _FenceReachedError(Exception):
    pass


def _stop_at_the_fence(result: str) -> None:
    """Ends this process. The kernel then kills every process that it traces, without carrying out their calls."""
    _save(result, {"gap": "it was stopped", "crossed_the_fence": True})
    os._exit(1)


def _save(result: str, observations: dict[str, object]) -> None:
    with open(result, "wb") as stream:
        marshal.dump(observations, stream)


class _Tracer:
    def __init__(self, names: dict[int, str], fence: Fence | None) -> None:
        self._names, self._log, self._fence = names, CallLog(), fence
        self._gap = ""
        self._info = ctypes.create_string_buffer(88)

    def follow(self, child: int) -> int:
        """Notes the calls of the child and its descendants until the child ends, and returns its wait status."""
        while True:
            pid, status = os.waitpid(-1, _ALL_CHILDREN)
            if not os.WIFSTOPPED(status):
                if pid == child:
                    return status
                self._log.flow.note_end(pid)
                continue
            event, number = status >> 16, os.WSTOPSIG(status)
            try:
                if event == _EVENT_FILTER:
                    self._note_call(pid)
                elif event == _EVENT_EXEC:
                    self._note_program(pid)
            except PermissionError:
                self._gap = "a process forbade reading its memory"
            except (OSError, OverflowError, struct.error):
                # The process was killed meanwhile, or its call has a bad argument and will fail.
                pass
            if self._fence and (self._gap or self._fence.is_crossed(self._log.found)):
                raise _FenceReachedError
            is_suspended = event == _EVENT_STOP and number != signal.SIGTRAP
            libc.ptrace(_LISTEN if is_suspended else _CONTINUE, pid, 0, 0 if event else number)

    def found(self) -> dict[str, object]:
        """Returns all that was seen.

        `gap` says why that may be incomplete, and `hindrance` why tracing may have disturbed the program.
        """
        seen, gap, hindrance = self._log.found, self._gap, ""
        if b"uses_io_uring" in seen["habits"]:
            gap = "it uses io_uring, through which files are opened unseen"
        if b"uses_ptrace" in seen["habits"]:
            hindrance = "it uses ptrace itself"
        for path in filter(_gains_privileges, sorted(seen["executed"])):
            hindrance = f"{os.fsdecode(path)} may not gain its privileges while it is observed"
            # A traced program gains its privileges only if the tracer is root. Without them, it may have used other
            # files than it usually does.
            gap = hindrance if os.geteuid() else gap
        return {**seen, "gap": gap, "hindrance": hindrance, "made_from": self._log.flow.graph()}

    def _note_call(self, pid: int) -> None:
        if libc.ptrace(_SYSCALL_INFO, pid, len(self._info), ctypes.addressof(self._info)) < 0:
            if ctypes.get_errno() != errno.ESRCH:
                self._gap = "that takes Linux 5.3 or later"
            return
        number, *arguments = struct.unpack_from("7Q", self._info, 24)
        if number in self._names:
            self._log.note(pid, self._names[number], arguments)

    def _note_program(self, pid: int) -> None:
        """Notes the program that a process now runs.

        For a script, that is the interpreter, which the kernel loads without a system call.
        """
        link = b"/proc/%d/exe" % pid
        path = os.readlink(link)
        self._log.found["executed"].add(path)
        self._log.flow.note_exec(pid, path)
        with open(link, "rb") as program:
            if program.read(len(_ELF_OF_32_BITS)) == _ELF_OF_32_BITS:
                self._gap = "it runs a 32-bit program, whose system calls are not seen"


def _gains_privileges(program: bytes) -> bool:
    """Whether the program is setuid or setgid, or has file capabilities. A snap package starts through such a one."""
    with contextlib.suppress(OSError):
        is_set_id = os.stat(program).st_mode & (stat.S_ISUID | stat.S_ISGID)
        return bool(is_set_id) or "security.capability" in os.listxattr(program)
    return False
