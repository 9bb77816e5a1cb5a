"""Let the benchmarks of a Python suite share interpreters, so that a run of 0.1 s does not pay for a start and imports.

Two interpreters that run the same code can differ by several percent for as long as they live, because of where their
memory lies and of their hash seed. Rounds in one interpreter would repeat that difference, and it would pass for a
change. So a case never uses an interpreter twice. But one interpreter can serve one round of every case.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import count

from pipeline import machine
from pipeline.measure.host import SharedHost
from pipeline.measure.work import Round
from pipeline.measure.workspace import Workspace
from pipeline.model.runs import Case
from variants.system.fork_server import ForkServer

# The servers that wait may take this share of the memory that was free at the start.
_MOST_OF_FREE_MEMORY = 0.15


@dataclass(eq=False)
class _Group:
    """One server for each side. They have the same hash seed, as the sides of any round have."""

    suite: Hashable
    stack: ExitStack = field(default_factory=ExitStack)
    servers: dict[str, ForkServer] = field(default_factory=dict)
    served: set[Case] = field(default_factory=set)
    memory_mb: float = 0.0


class ForkServers:
    def __init__(self, host: SharedHost, new_workspace: Callable[[str, int], Workspace]) -> None:
        """`new_workspace` makes the folders of one side's server, given the number of its group."""
        self._host, self._new_workspace = host, new_workspace
        self._idle: list[_Group] = []
        """The group that was used longest ago comes first."""
        self._numbers = count(1)
        self._unable: set[Hashable] = set()
        self._room_mb = _MOST_OF_FREE_MEMORY * machine.free_memory_mb()

    @contextmanager
    def lent(self, planned: Round) -> Iterator[Mapping[str, ForkServer]]:
        """Lend each side of the round a server that its case has not had yet. Either all sides get one, or none."""
        case, commands = planned.task.case, planned.task.commands
        suite = tuple((side, commands[side].server_key) for side in sorted(planned.order))
        if suite in self._unable or not all(commands[side].fork_server for side in planned.order):
            yield {}
            return
        group = next((idle for idle in self._idle if idle.suite == suite and case not in idle.served), _Group(suite))
        if group in self._idle:
            self._idle.remove(group)
        with group.stack:
            if not (group.servers or self._start(group, planned)):
                self._unable.add(suite)
                yield {}
                return
            group.served.add(case)
            yield group.servers
            group.stack = group.stack.pop_all()
        self._idle.append(group)
        while sum(idle.memory_mb for idle in self._idle) > self._room_mb:
            self._idle.pop(0).stack.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().stack.close()

    def _start(self, group: _Group, planned: Round) -> bool:
        """Start the group's servers, one after the other since the round has one core. Return whether all work."""
        number = next(self._numbers)
        for side in planned.order:
            space = self._new_workspace(side, number)
            group.stack.callback(space.remove)
            # The hash seed follows from the round's number, and each group needs one of its own.
            server = ForkServer(space.launch_of_fork_server(replace(planned, number=number)))
            group.servers[side] = group.stack.enter_context(self._host.running(server))
            with self._host.cores.unlocked():
                if not server.gets_ready():
                    return False
            group.memory_mb += server.memory_mb
        return True
