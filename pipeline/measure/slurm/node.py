"""One Slurm job: how its rounds travel to the node, and what happens there."""

import io
import json
import os
import pickle
import signal
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from pipeline.machine import check_cpus
from pipeline.measure.dispatch import run_rounds
from pipeline.measure.host import open_host
from pipeline.measure.work import ExperimentContext, Round
from pipeline.measure.worker import start_worker
from variants.build.own_code import WrongCodeError
from variants.system.errors import UsageError
from variants.system.process import Outcome, Supervisor
from variants.system.secrets import forms, masking

SECRETS_VARIABLE = "PERF_COMPARE_JOB_SECRETS"
HEARTBEAT = "heartbeat"
"""A file beside the journals, which the coordinator rewrites for as long as it waits."""
# A job stops by itself if the heartbeat is this old.
ABANDONED_AFTER_S = 600
# Slurm sends SIGCONT just before the SIGTERM that ends a job, and after a suspension, which spoils a timing too.
_DISTURBANCES = (signal.SIGCONT, signal.SIGTERM, signal.SIGUSR2)
_SIGNAL_ARRIVES_WITHIN_S = 1.0


@dataclass(frozen=True)
class Journal:
    """The file in which a job reports to the coordinator: the seconds of each round, and then how it ended."""

    path: Path

    def note(self, **entry: float | str) -> None:
        with self.path.open("a") as stream:
            stream.write(json.dumps(entry) + "\n")

    def read(self) -> tuple[list[float], str | None]:
        """Return the seconds that each round took, and how the job ended.

        The end is None while the job runs, empty if it ended well, and otherwise the error.
        """
        entries = self._entries()
        ends = (entry["end"] for entry in entries if "end" in entry)
        return [entry["seconds"] for entry in entries if "seconds" in entry], next(ends, None)

    def refusal(self) -> str:
        """Return the error if the job ended because a side runs code that is not its own, or else an empty string."""
        return next((entry["refusal"] for entry in self._entries() if "refusal" in entry), "")

    def _entries(self) -> list[dict[str, Any]]:
        try:
            # The last piece is empty, or a line that is still being written.
            return [json.loads(line) for line in self.path.read_text().split("\n")[:-1]]
        except (OSError, ValueError):
            return []


def pack(context: ExperimentContext, rounds: Sequence[Round], secrets: list[str]) -> bytes:
    """Pickle the work for a job, and move every string that contains a secret into the list `secrets`.

    The pickle is written to a shared disk, so the job gets `secrets` through its environment instead.
    """
    tasks = {planned.task.case: planned.task for planned in rounds}
    # Values that are secret by the name of their variable or flag. They may be too short for the masker to find.
    named_secrets: set[str] = set()
    for command in (command for task in tasks.values() for command in task.commands.values()):
        named_secrets.update(value for name, value in command.env.items() if forms.is_secret_name(name))
        for words in filter(None, (command.argv, command.setup, command.profiled_argv)):
            masking.remember(words, command.env)
            named_secrets.update(words[position] for position, _ in forms.secrets_in_command(words))
    mask = masking.Masker()

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: object) -> int | None:
            if not isinstance(value, str) or (value not in named_secrets and mask.setting(value) == value):
                return None
            if value not in secrets:
                secrets.append(value)
            return secrets.index(value)

    stream = io.BytesIO()
    Pickler(stream).dump((context, list(rounds), masking.remembered()))
    return stream.getvalue()


def unpack(packed: bytes, secrets: Sequence[str]) -> tuple[ExperimentContext, list[Round]]:
    """Undo `pack` on the node. The secrets that were typed on the login node are then masked here too."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, position: int) -> str:
            return secrets[position]

    context, rounds, remembered = Unpickler(io.BytesIO(packed)).load()
    masking.adopt(remembered)
    return context, rounds


def work(packed: bytes, journal: Journal) -> None:
    """Run one job's rounds, and report on them in the journal. This is what submitit calls on the node."""
    context, rounds = unpack(packed, json.loads(os.environ.pop(SECRETS_VARIABLE)))
    for name in [name for name in os.environ if name.startswith("SUBMITIT_")]:
        del os.environ[name]
    for number in _DISTURBANCES:
        signal.signal(number, _give_up)
    try:
        check_cpus(context.cpus)
        with open_host(context, _SlurmSupervisor) as host, start_worker(context, host) as worker:
            for planned in rounds:
                _check_heartbeat(journal)
                started = time.monotonic()
                run_rounds(host, {worker: [planned]})
                journal.note(seconds=time.monotonic() - started)
    except KeyboardInterrupt:
        # No end is noted. The coordinator then asks Slurm, which knows why the job was stopped.
        raise SystemExit(128 + signal.SIGTERM) from None
    except WrongCodeError as error:
        journal.note(end=f"it refuses the code: {error}", refusal=str(error))
    except (UsageError, OSError) as error:
        journal.note(end=str(error))
    else:
        journal.note(end="")


class _SlurmSupervisor(Supervisor):
    """A supervisor that pauses after a failed run, so that a signal from Slurm can arrive first.

    When Slurm ends a job, the measured program may die before we get the signal. That must not count as its failure.
    """

    def wait(self) -> Outcome:
        outcome = super().wait()
        if not outcome.ok:
            time.sleep(_SIGNAL_ARRIVES_WITHIN_S)
        return outcome


def _give_up(*_: object) -> NoReturn:
    for number in _DISTURBANCES:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _check_heartbeat(journal: Journal) -> None:
    """Stop the job if the coordinator has not rewritten the heartbeat file for too long.

    The age is the difference of two file dates. Both come from the file server, so the nodes' clocks need not agree.
    """
    journal.path.touch()
    # Opening a file is what makes NFS ask for its current time.
    with journal.path.with_name(HEARTBEAT).open() as stream:
        silence_s = journal.path.stat().st_mtime - os.fstat(stream.fileno()).st_mtime
    if silence_s > ABANDONED_AFTER_S:
        raise UsageError(f"perf-compare had not looked at it for {silence_s:.0f} s")
