"""Give a fork its own copy of the memory that it inherited, before anything is timed in it.

A fork shares its parent's pages until it writes to them, and Python writes to every object that it touches. Each first
write costs microseconds, which would make a benchmark that reads much data seem far slower than it is.
"""

import ctypes
import mmap
import re

_MADV_POPULATE_WRITE = 23
_libc = ctypes.CDLL(None)
_libc.mincore.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p]
_libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def is_possible() -> bool:
    """Whether the kernel can do it, as Linux 5.14 and later can."""
    return bool(_libc.madvise(0, 0, _MADV_POPULATE_WRITE) == 0)


def copy_inherited_pages() -> None:
    """Copy the private pages that are in memory. Those that were never touched stay so, as in any other process."""
    with open("/proc/self/maps", "rb") as maps:
        regions = re.findall(rb"(?m)^(\w+)-(\w+) rw.p ", maps.read())
    for start, end in ((int(start, 16), int(end, 16)) for start, end in regions):
        states = ctypes.create_string_buffer((end - start) // mmap.PAGESIZE)
        _libc.mincore(start, end - start, states)
        for resident in re.finditer(rb"[^\0]+", states.raw):
            first, last = (start + page * mmap.PAGESIZE for page in resident.span())
            _libc.madvise(first, last - first, _MADV_POPULATE_WRITE)
