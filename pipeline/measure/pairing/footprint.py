"""A side's *footprint*: the files, sockets and devices that its warm-up used and that another side could use too."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from pipeline.model.runs import OutsideWait
from variants.system.fence import HARMLESS
from variants.system.observation import Seen

_GPU_DEVICES = ("/dev/kfd", "/dev/dri/", "/dev/dxg", "/dev/nvidia", "/dev/accel/")
# The C library and Python's multiprocessing give their semaphores and shared memory such names, with a random ending.
_MAY_BE_GENERATED = ("/dev/shm/sem.", "/dev/shm/pym-", "/dev/shm/psm_")
# From these files a program can learn that it has only one CPU, or how busy that CPU is.
_ABOUT_THE_CPU = re.compile(
    r"/proc/(loadavg|stat|pressure/cpu|(self|thread-self|\d+)(/task/\d+)?/(status|sched(stat)?))"
)
_PROCESS_LIST = "the list of processes"
_Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class Footprint:
    """What one side did in its warm-up that matters for running it beside another side."""

    gap: str = ""
    """Why the other fields may be incomplete, as a clause that follows 'because'."""
    outside: frozenset[str] = frozenset()
    """What it wrote, locked, bound or connected to outside its private folders. An item is a path or a description."""
    uses_gpu: bool = False
    syncs: bool = False
    """Whether it waits until its writes have reached the disk."""
    calls_a_server: bool = False
    """Whether the side connected to a socket that it had not made itself."""
    asks_for_cpus: bool = False
    """Whether it asks which CPUs it may use."""
    chooses_cpus: bool = False
    """Whether it sets its own CPU affinity."""
    reads_about_the_cpu: str = ""
    """A file from which it could learn that it shares a CPU."""
    changes_its_own_folders: bool = False
    """Whether it writes into its source or build folder, which the side's other cases use too."""
    peak_mb: float = 0.0
    runs_no_change: bool = False
    """Whether it is known to run nothing that sets it apart from the other sides."""

    @classmethod
    def of(cls, seen: Seen, run_folders: Iterable[_Folder], own_folders: Iterable[_Folder] = ()) -> "Footprint":
        """`run_folders` are those that the worker made for the run, and `own_folders` those that only its side has."""
        own = tuple(f"{os.path.realpath(folder)}/" for folder in own_folders)
        private = (*own, *(f"{os.path.realpath(folder)}/" for folder in run_folders))
        changed = (f"{_resolved(os.path.normpath(name))}/" for name in seen.written | seen.altered | seen.bound)

        def outside(names: Iterable[str]) -> set[str]:
            plain = (os.path.normpath(name) for name in names)
            real = (_resolved(name) for name in plain if not HARMLESS.fullmatch(name))
            return {name for name in real if not (HARMLESS.fullmatch(name) or f"{name}/".startswith(private))}

        devices = {path for path in seen.read | seen.written if path.startswith("/dev/") and _is_device(path)}
        lists_processes = not seen.read.isdisjoint(("/proc", "/proc/"))
        touched = outside(seen.written | seen.altered | seen.bound | seen.connected | devices)
        return cls(
            gap=seen.gap,
            outside=frozenset({*touched, *([_PROCESS_LIST] if lists_processes else [])}),
            uses_gpu=any(path.startswith(_GPU_DEVICES) for path in devices),
            syncs="syncs" in seen.habits,
            calls_a_server=bool(outside(seen.connected - seen.bound)),
            asks_for_cpus="asks_for_cpus" in seen.habits,
            chooses_cpus="chooses_cpus" in seen.habits,
            reads_about_the_cpu=min(filter(_ABOUT_THE_CPU.fullmatch, seen.read), default=""),
            changes_its_own_folders=any(name.startswith(own) for name in changed),
        )

    @property
    def is_independent(self) -> bool:
        """Whether the run touches nothing that a run of another case could touch too."""
        return not (self.gap or self.outside or self.uses_gpu or self.syncs or self.changes_its_own_folders)

    def without_generated_names(self, earlier: "Footprint") -> "Footprint":
        """Drop the semaphores and shared memory that had another name in an earlier run.

        A name that changes from run to run is generated, so no other side can know it.
        """
        generated = {name for name in self.outside - earlier.outside if name.startswith(_MAY_BE_GENERATED)}
        return replace(self, outside=self.outside - generated)

    @property
    def waits_for(self) -> OutsideWait:
        if self.calls_a_server:
            return "server"
        return "disk" if self.syncs else ""


def _resolved(name: str) -> str:
    return os.path.realpath(name) if name.startswith("/") else name


def _is_device(path: str) -> bool:
    """Return whether the path is a device that exists.

    Many libraries try to open a GPU's device, and go on without it.
    """
    return os.path.exists(path) and not (os.path.isdir(path) or os.path.isfile(path))
