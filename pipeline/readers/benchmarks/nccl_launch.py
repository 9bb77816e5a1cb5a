"""Reads the lines above a table of nccl-tests, which say how the program was launched."""

import re
from dataclasses import dataclass, field

_STARTING = re.compile(r"# Collective test starting: (\S+)")
_SETTINGS = re.compile(r"# nThread (\d{1,9}) nGpus (\d{1,9})\b(.*)")
_RANK = re.compile(r"#\s+Rank\s+(\d{1,9})(?:\s+Group\s+(\d+))?\s+Pid\s+\d+ on\s+(\S+) device\s+\d+(?: \[\S*\] (.*))?")
# The settings that change what is timed, each with its usual value. The numbers of warm-up and timed iterations are
# left out, since they only change how often it is timed.
_USUAL = {"agg iters": "1", "graph": "0", "unalign": "0"}


@dataclass
class NcclLaunch:
    collective: str = ""
    """The collective, such as all_reduce. It is empty for older versions and rccl-tests, which do not print it."""
    ranks: int = 0
    options: list[str] = field(default_factory=list)
    hosts: set[str] = field(default_factory=set)
    groups: set[str] = field(default_factory=set)
    gpus: set[str] = field(default_factory=set)
    has_table: bool = False

    @property
    def words(self) -> list[str]:
        """The start of a benchmark's name, such as 'all_reduce', '16 ranks' and '2 nodes'."""
        words = [
            self.collective,
            f"{self.ranks} rank{'s' * (self.ranks > 1)}" * bool(self.ranks),
            f"{len(self.hosts)} nodes" * (len(self.hosts) > 1),
            f"{len(self.groups)} groups" * (len(self.groups) > 1),
        ]
        return [*filter(None, words), *self.options]

    def after(self, line: str) -> "NcclLaunch":
        """Reads a comment line. Returns this launch with what the line adds, or a new one if another run starts."""
        if starting := _STARTING.search(line):
            # Builds of one program get names such as all_reduce_perf_mpi.
            return NcclLaunch(starting[1].partition("_perf")[0])
        if settings := _SETTINGS.search(line):
            threads, gpus = int(settings[1]), int(settings[2])
            given = dict(re.findall(rf"\b({'|'.join(_USUAL)}): (\d+)", settings[3]))
            options = [f"{name}={value}" for name, value in given.items() if value != _USUAL[name]]
            collective = "" if self.has_table or self.ranks else self.collective
            return NcclLaunch(collective, threads * gpus, [f"{threads} threads"] * (threads > 1) + options)
        if rank := _RANK.search(line):
            launch = NcclLaunch() if self.has_table else self
            # With MPI, nGpus counts the GPUs of one process only, so the highest rank gives the number of ranks.
            launch.ranks = max(launch.ranks, int(rank[1]) + 1)
            launch.groups.add(rank[2] or "0")
            launch.hosts.add(rank[3])
            launch.gpus.add((rank[4] or "").strip())
            return launch
        if "# Blocking Enabled" in line:
            self.options.append("blocking")
        return self
