"""Have the kernel stop a process at chosen system calls. It is used inside the supervisor, so it imports little."""

import ctypes
import os
import struct

TO_TRACER, TO_LISTENER = 0x7FF00000, 0x7FC00000
"""The actions of a filter. It reports a call to the tracing process, or to the holder of a listener descriptor."""
MACHINES = ("x86_64", "aarch64")
"""Tables of system calls give a call's number on each of these machines, in this order."""
_ARCHITECTURES = (0xC000003E, 0xC00000B7)
_SECCOMP = (317, 277)
_SET_MODE_FILTER, _PR_SET_NO_NEW_PRIVS = 1, 38
# Flags for the filter. Without _ALLOW_SPECULATION, kernels before 5.16 slow a filtered process down with their guards
# against speculative execution.
_ALLOW_SPECULATION, _NEW_LISTENER = 4, 8

libc = ctypes.CDLL(None, use_errno=True)
libc.prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]


def machine_column() -> int | None:
    """Returns this machine's index in `MACHINES`, or None if it is not supported."""
    machine = os.uname().machine
    return MACHINES.index(machine) if machine in MACHINES else None


def install_filter(column: int, numbers: list[int], action: int) -> int:
    """Filters these system calls in this process and its descendants.

    Returns the listener's descriptor for TO_LISTENER, 0 for TO_TRACER, and -1 on failure.
    """
    # A BPF program: if the architecture is this machine's and the call is in `numbers`, return `action`; otherwise
    # allow the call.
    load, jump_if_equal, give, allow = 0x20, 0x15, 0x06, 0x7FFF0000
    count = len(numbers)
    steps = [(load, 0, 0, 4), (jump_if_equal, 0, count + 1, _ARCHITECTURES[column]), (load, 0, 0, 0)]
    steps += [(jump_if_equal, count - place, 0, number) for place, number in enumerate(numbers)]
    steps += [(give, 0, 0, allow), (give, 0, 0, action)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    flags = _ALLOW_SPECULATION | (_NEW_LISTENER if action == TO_LISTENER else 0)
    result: int = libc.syscall(_SECCOMP[column], _SET_MODE_FILTER, flags, program)
    if result < 0:
        # Unless we are root, the kernel accepts a filter only after we forbid setuid programs to gain privileges.
        libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        result = libc.syscall(_SECCOMP[column], _SET_MODE_FILTER, flags, program)
    return result
