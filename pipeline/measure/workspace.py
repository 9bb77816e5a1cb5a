"""One side's own scratch folder and output files, so that several sides can be alive at once."""

import errno
import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.measure.environment import base_environment, environment
from pipeline.measure.profilers import profiling
from pipeline.measure.schedule import first_cpu
from pipeline.measure.work import SCRATCH, Input, Round, Site, lay_out
from variants.system.cache import digest
from variants.system.files import remove
from variants.system.process import Launch, Outcome, Supervisor

_NEARLY_FULL_BYTES = 1 << 20
# Helpers such as a forkserver end by themselves soon after the program. What takes longer is unfinished work.
_GRACE_S = 0.5


class Workspace:
    def __init__(self, side: str, site: Site, folder: Path, supervisor: Supervisor) -> None:
        self.side, self.folder = side, folder
        self.scratch, self.tmp, self.stdout, self.stderr, self.profile = (
            folder / name for name in ("run", "tmp", "stdout", "stderr", "profile.json")
        )
        self._site, self._supervisor = site, supervisor
        self._base_env = base_environment(site.pycache)

    def set_up(self, planned: Round) -> Outcome | None:
        """Run the command's untimed set-up, unless that is done. Gives its outcome if it failed."""
        command = planned.task.commands[self.side]
        if command.setup and not self._set_up_folder(planned).exists():
            outcome = self._supervisor.run(self._launch(command.setup, planned, command.inputs))
            if not outcome.ok:
                return outcome
            if command.after_setup:
                command.after_setup(self.scratch)
            self.scratch.rename(self._set_up_folder(planned))
        return None

    def launch(self, planned: Round) -> Launch:
        """This side's run of a round, in a fresh folder."""
        command = planned.task.commands[self.side]
        inputs = (Input(self._set_up_folder(planned), "."),) if command.setup else command.inputs
        argv = command.argv
        if planned.kind != "bare":
            argv = profiling.argv_under(
                planned.kind, replace(command, argv=command.profiled_argv or argv), self.profile
            )
            profiling.forget(self.profile)
        return self._launch(argv, planned, inputs)

    def check_disk(self) -> None:
        """A run that failed on a full disk is our failure, not the side's, and a resumed run must repeat it."""
        if shutil.disk_usage(self.folder).free < _NEARLY_FULL_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self.folder))

    def _set_up_folder(self, planned: Round) -> Path:
        return self.folder / digest(planned.task.case)

    def _launch(self, argv: Sequence[str], planned: Round, inputs: Sequence[Input]) -> Launch:
        for folder in (self.scratch, self.tmp):
            remove(folder)
            folder.mkdir(parents=True)
        lay_out(inputs, self.scratch)

        def placed(text: str) -> str:
            return text.replace(f"{SCRATCH}/..", str(self.folder)).replace(SCRATCH, str(self.scratch))

        site, command = self._site, planned.task.commands[self.side]
        env = environment(self._base_env, planned, self.side, site.seed)
        return Launch(
            [placed(word) for word in argv],
            cwd=self.scratch / placed(command.cwd),
            env={name: placed(value) for name, value in env.items()},
            stdout=self.stdout,
            stderr=self.stdout if command.is_standalone else self.stderr,
            timeout_s=planned.task.timeout_s,
            cpus=site.cpus,
            grace_s=_GRACE_S,
            first_cpu=first_cpu(site.cpus or os.sched_getaffinity(0), site.seed, planned.number),
        )
