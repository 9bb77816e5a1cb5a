"""A scratch folder and output files for each side, so that several sides can run at once."""

import errno
import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.measure.environment import base_environment, environment
from pipeline.measure.profiled_runs import argv_under
from pipeline.measure.schedule import first_cpu
from pipeline.measure.work import SCRATCH, ExperimentContext, Round, RunInput, lay_out
from variants.system.cache import digest
from variants.system.files import remove
from variants.system.process import Launch, Outcome, Supervisor

# A disk with less free space than this counts as full.
_NEARLY_FULL_BYTES = 1 << 20
# How long a program's child processes may outlive it. Helpers such as a forkserver end by themselves within this time.
# A process that takes longer counts as unfinished work.
_GRACE_S = 0.5
# The path of a Unix socket may have 107 bytes, and programs put theirs a few folders below TMPDIR.
_LONGEST_TMP_PARENT = 32
_TMP_PREFIX = "pc-"


def remove_workspaces(folder: Path) -> None:
    """Remove the folder of one session, with the temporary folders that its links lead to."""
    for link in folder.glob("*/tmp"):
        if link.is_symlink() and link.readlink().name.startswith(_TMP_PREFIX):
            remove(link.readlink())
    remove(folder)


def _short_tmp() -> Path:
    """Make a folder in the user's temporary folder, or in /tmp if that path would be too long for sockets."""
    usual = tempfile.gettempdir()
    is_long = len(usual) > _LONGEST_TMP_PARENT and os.access("/tmp", os.W_OK)
    return Path(tempfile.mkdtemp(prefix=_TMP_PREFIX, dir="/tmp" if is_long else usual))


class Workspace:
    """Prepares the runs of one side. `scratch` is the fresh folder of each run, and `tmp` is its TMPDIR."""

    def __init__(self, side: str, context: ExperimentContext, folder: Path) -> None:
        self.side, self.folder = side, folder
        self.scratch, self.stdout, self.stderr, self.profile = (
            folder / name for name in ("run", "stdout", "stderr", "profile.json")
        )
        folder.mkdir(parents=True)
        self.tmp = _short_tmp()
        # The link lets the next command find and remove the temporary folder, if this command is killed.
        (folder / "tmp").symlink_to(self.tmp)
        self._context = context
        self._base_env = base_environment(context.pycache)

    def set_up(self, planned: Round, supervisor: Supervisor) -> Outcome | None:
        """Run `Command.setup`, untimed, unless it has run already. Return its outcome only if it failed."""
        command = planned.task.commands[self.side]
        if command.setup and not self._set_up_folder(planned).exists():
            launch = self._launch(command.setup, planned, command.inputs)
            outcome = supervisor.run(replace(launch, timeout_s=max(launch.timeout_s, command.setup_timeout_s)))
            if not outcome.ok:
                return outcome
            if command.after_setup:
                command.after_setup(self.scratch)
            self.scratch.rename(self._set_up_folder(planned))
        return None

    def launch(self, planned: Round) -> Launch:
        """Prepare a fresh folder for this side's run of a round, and return how to start the run."""
        command = planned.task.commands[self.side]
        inputs = (RunInput(self._set_up_folder(planned), "."),) if command.setup else command.inputs
        is_watched = command.is_under_an_instrument(planned.kind)
        argv = argv_under(planned.kind, command, self.profile) if is_watched else command.argv
        return self._launch(argv, planned, inputs)

    def launch_of_fork_server(self, planned: Round) -> Launch:
        command = planned.task.commands[self.side]
        return self._launch(command.fork_server, planned, command.inputs)

    def remove(self) -> None:
        remove(self.tmp)
        remove(self.folder)

    def check_disk(self) -> None:
        """Raise `OSError` if the disk is full, so that a run which failed for that reason is not blamed on the side."""
        for folder in (self.folder, self.tmp.parent):
            if shutil.disk_usage(folder).free < _NEARLY_FULL_BYTES:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))

    def _set_up_folder(self, planned: Round) -> Path:
        return self.folder / digest(planned.task.case)

    def _launch(self, argv: Sequence[str], planned: Round, inputs: Sequence[RunInput]) -> Launch:
        """Empty the scratch and temporary folders, lay out the inputs, and fill in `SCRATCH`."""
        self.tmp.mkdir(mode=0o700, exist_ok=True)
        for path in (self.scratch, *self.tmp.iterdir()):
            remove(path)
        self.scratch.mkdir()
        lay_out(inputs, self.scratch)

        def placed(text: str) -> str:
            return text.replace(SCRATCH, str(self.scratch))

        context, command = self._context, planned.task.commands[self.side]
        env = environment(self._base_env, planned, self.side, context.seed, self.tmp)
        return Launch(
            [placed(word) for word in argv],
            cwd=self.scratch / placed(command.cwd),
            env={name: placed(value) for name, value in env.items()},
            stdout=self.stdout,
            stderr=self.stdout if command.is_standalone else self.stderr,
            timeout_s=planned.task.timeout_s,
            cpus=context.cpus,
            grace_s=_GRACE_S,
            first_cpu=first_cpu(context.cpus or os.sched_getaffinity(0), context.seed, planned.number),
        )
