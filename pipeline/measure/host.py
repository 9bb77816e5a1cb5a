"""What all workers on one host share: its cores, the supervisors that start programs on them, and its calibration."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from pipeline.measure.calibration import Calibrator
from pipeline.measure.cores import Cores, Seat, cores_for
from pipeline.measure.work import ExperimentContext
from variants.system.fork_server import ForkServer
from variants.system.process import Supervisor


class SharedHost:
    def __init__(self, context: ExperimentContext, new_supervisor: Callable[[], Supervisor]) -> None:
        self.cpus = sorted(context.cpus or os.sched_getaffinity(0))
        self.cores = Cores(cores_for(context.jobs, self.cpus))
        self.calibrator = Calibrator()
        self._new_supervisor = new_supervisor
        self._supervisors: dict[tuple[int, int], Supervisor] = {}
        self._fork_servers: set[ForkServer] = set()

    def supervisor(self, seat: Seat, place: int) -> Supervisor:
        """Return the supervisor for the side that has this place in a round at this seat."""
        if (seat.number, place) not in self._supervisors:
            self._supervisors[seat.number, place] = self._new_supervisor()
        return self._supervisors[seat.number, place]

    @contextmanager
    def running(self, server: ForkServer) -> Iterator[ForkServer]:
        """Start a fork server, which `abort_programs` reaches until the block ends."""
        with server:
            self._fork_servers.add(server)
            try:
                yield server
            finally:
                self._fork_servers.remove(server)

    def abort_programs(self) -> None:
        for supervisor in (*self._supervisors.values(), *self._fork_servers):
            supervisor.abort()


@contextmanager
def open_host(context: ExperimentContext, supervisor: type[Supervisor] = Supervisor) -> Iterator[SharedHost]:
    """Take the CPUs that the experiment may use. When the block ends, the supervisors are stopped."""
    with ExitStack() as stack:
        yield SharedHost(context, lambda: stack.enter_context(supervisor()))
