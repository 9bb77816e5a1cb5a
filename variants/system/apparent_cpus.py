"""Make a program that is confined to one CPU believe that it has all the CPUs that it would have if it ran alone.

Programs size their pools and buffers by the answer of `sched_getaffinity`, so the true answer would make them do other
work than they do alone. A seccomp filter hands that one call to the supervisor, inside which this module runs.
"""

import _socket
import contextlib
import ctypes
import errno
import os
import select
import struct

from variants.system import seccomp

_SCHED_GETAFFINITY = (204, 123)
_RECEIVE, _SEND = ctypes.c_ulong(0xC0502100), ctypes.c_ulong(0xC0182101)
_REQUEST = struct.Struct("QIIiIQ6Q")
_REPLY = struct.Struct("QqiI")


class ApparentCpus:
    """Answers a program's calls of `sched_getaffinity`.

    Create it before the fork. The child then calls `install`, and the parent `take_over`.
    """

    def __init__(self, cpus: list[int]) -> None:
        self._mask = sum(1 << cpu for cpu in cpus).to_bytes((max(cpus) // 64 + 1) * 8, "little")
        self._parents_end, self._childs_end = _socket.socketpair()
        self.listener: int | None = None
        """A file descriptor that becomes readable when the program calls `sched_getaffinity`.

        None if the kernel refused the filter.
        """

    def install(self) -> None:
        """In the child: installs the filter, and sends its listener to the parent."""
        column = seccomp.machine_column()
        if column is not None:
            listener = seccomp.install_filter(column, [_SCHED_GETAFFINITY[column]], seccomp.TO_LISTENER)
            if listener > 0:
                rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))
                self._childs_end.sendmsg([b"!"], [rights])
        self._childs_end.close()

    def take_over(self) -> None:
        """In the parent: receives the listener from the child."""
        self._childs_end.close()
        for _, _, content in self._parents_end.recvmsg(1, _socket.CMSG_SPACE(4))[1]:
            (self.listener,) = struct.unpack("i", content)
        self._parents_end.close()

    def answer(self) -> None:
        """Answer one call, if one is waiting."""
        assert self.listener is not None
        waiting = select.poll()
        waiting.register(self.listener, select.POLLIN)
        request = ctypes.create_string_buffer(_REQUEST.size)
        # The listener also becomes readable when the program ends, and receiving would then block.
        if not any(events & select.POLLIN for _, events in waiting.poll(0)):
            return
        if seccomp.libc.ioctl(self.listener, _RECEIVE, request) == 0:
            call, pid, _, _, _, _, _, size, address, *_ = _REQUEST.unpack(request.raw)
            error = errno.EINVAL if size & 0xFFFFFFFF < len(self._mask) else self._write_mask(pid, address)
            reply = _REPLY.pack(call, 0 if error else len(self._mask), -error, 0)
            seccomp.libc.ioctl(self.listener, _SEND, ctypes.create_string_buffer(reply))

    def _write_mask(self, pid: int, address: int) -> int:
        """Writes the CPU mask into the program's memory. Returns the error number for the program, or 0."""
        with contextlib.suppress(OSError, OverflowError), open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), self._mask, address)
            return 0
        return errno.EFAULT

    def close(self) -> None:
        if self.listener is not None:
            os.close(self.listener)
