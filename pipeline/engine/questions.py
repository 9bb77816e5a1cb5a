"""Ask the built sides a question before any round, such as which benchmarks a suite has.

A question is a test that runs once on each side, on the same executor as the rounds, and is not reported.
"""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pipeline.engine.conditions import Conditions
from pipeline.engine.sides import Side
from pipeline.engine.tasks import make_tasks
from pipeline.measure.executors import open_executor
from pipeline.measure.work import Command, ExperimentContext, FinishedProcess, Round
from pipeline.model.failures import error_summary
from pipeline.model.runs import Experiment, Plan, Recording, Run
from pipeline.store import recordings
from pipeline.targets.exemptions import Unchecked
from pipeline.targets.kinds import Process
from pipeline.targets.test import ANSWER_FILE, ELAPSED_KEY, CommandContext, Test
from variants.system.cache import cached, digest
from variants.system.errors import UsageError
from variants.system.files import remove, write_atomically

log = logging.getLogger(__name__)


@contextmanager
def asked(sides: Sequence[Side], question: Test, conditions: Conditions) -> Iterator[Recording]:
    """Run the question on each built side, and yield its runs from a temporary store."""
    built = [replace(side, reuse="none") for side in sides if side.build]
    tasks = make_tasks(built, [question], conditions, profiler=None).tasks if built else []
    workdir, experiment = conditions.workdir, Experiment(recordings.new_id(), "", Plan(1), (), ())
    folder = workdir / "scratch" / f"question-{experiment.id}"
    recordings.save_experiment(folder, experiment)
    context = ExperimentContext(folder, experiment.id, workdir / "scratch", workdir / "pycache", 0, conditions.cpus)
    if tasks:
        log.info("Asking each version to %s", question.name)
        rounds = [Round(replace(task, warms_up=False), "bare", 1, tuple(task.commands)) for task in tasks]
        with open_executor(workdir, conditions.slurm) as execute:
            execute({context: rounds})
    yield recordings.load(folder)
    remove(folder)


def expanded(sides: Sequence[Side], tests: Sequence[Test], conditions: Conditions) -> list[Test]:
    """Return the tests, with each suite that only the built sides can list replaced by the tests in it."""
    ask = _Asker(sides, conditions)
    all_tests: list[Test] = []
    for test in tests:
        if test.handling.is_listed_first and not test.skip_reason:
            all_tests += [replace(listed, pairing=test.pairing) for listed in test.kind.listed(ask, conditions.workdir)]
        else:
            all_tests.append(test)
    ask.save()
    return all_tests


class _Asker:
    """The engine's `Ask`. It keeps each side's numbers of calls in the work folder, for a later run that reuses it."""

    def __init__(self, sides: Sequence[Side], conditions: Conditions) -> None:
        self._sides, self._conditions = sides, conditions
        self._agreed: dict[str, int] = {}
        self._stored: dict[str, int] = {}
        for side in sides:
            if side.reuse != "none" and self._file(side).exists():
                self._stored |= json.loads(self._file(side).read_bytes())

    def __call__(self, question: Test) -> dict[str, Any]:
        return _answers(self._sides, self._conditions, question)

    def agreed_calls(self, benchmark: str, proposed: int) -> int:
        return self._agreed.setdefault(benchmark, self._stored.get(benchmark, proposed))

    def save(self) -> None:
        for side in self._sides if self._agreed else ():
            file = cached(self._file(side).parent, lambda _: None) / self._file(side).name
            earlier = json.loads(file.read_bytes()) if file.exists() else {}
            write_atomically(file, json.dumps(earlier | self._agreed).encode())

    def _file(self, side: Side) -> Path:
        return self._conditions.workdir / "tools" / f"calls-{_identity(side)}" / "calls.json"


def _identity(side: Side, *more: str) -> str:
    info = side.info
    return digest(*more, info.commit, info.code_digest, info.packages, info.settings_digest)


def _answers(sides: Sequence[Side], conditions: Conditions, question: Test) -> dict[str, Any]:
    """Return each side's answer to the question, by side, as `Ask` in `targets/test.py` describes it.

    The answers are cached in the work folder, so that a replot, a resumed run and a side without a build get the same
    tests as before.
    """
    answer_files = {}
    for side in sides:
        folder = conditions.workdir / "tools" / f"answer-{_identity(side, question.name, question.shown)}"
        answer_files[side.info.name] = cached(folder, lambda _: None) / ANSWER_FILE
    may_use_cache = {side.info.name for side in sides if conditions.resume or side.reuse != "none"}
    to_ask = [side for side in sides if not (side.info.name in may_use_cache and answer_files[side.info.name].exists())]
    command, kind = partial(_answering, question), Process(Unchecked.NO_TEST)
    test = replace(question, plain_command=command, kind=kind, pairing="sequential")
    failures = []
    with asked(to_ask, test, conditions) as recording:
        for run in recording.runs:
            answer_files[run.variant].unlink(missing_ok=True)
            if "answer" in run.blobs:
                write_atomically(answer_files[run.variant], recording.blobs[run.blobs["answer"]])
            else:
                colon = ":" if run.status == "missing" else ""
                failures.append(f"{run.variant}{colon} {run.reason}\n{run.stderr}".strip())
                if run.status != "missing":
                    why = f"it {run.reason.partition('. ')[0].rstrip('.')}. {error_summary(run.stderr)}".strip()
                    write_atomically(answer_files[run.variant], json.dumps({"failure": why}).encode())
    answers = {name: json.loads(file.read_bytes()) for name, file in answer_files.items() if file.exists()}
    if all("failure" in answer for answer in answers.values()):
        raise UsageError(f"No version can {question.name}. {next(iter(failures), 'None is built')}")
    return answers


def _answering(question: Test, context: CommandContext) -> Command:
    return replace(question.plain_command(context), collect=_with_answer)


def _with_answer(process: FinishedProcess) -> list[Run]:
    """Collect a question's result: store the answer file that a successful run has left in its folder."""
    file, run = process.scratch / ANSWER_FILE, process.run
    if run.status == "ok" and file.exists():
        try:
            answer = {**json.loads(file.read_bytes()), ELAPSED_KEY: process.outcome.wall_s}
        except (ValueError, TypeError):
            return [replace(run, status="failed", reason="gave an answer that cannot be read.")]
        return [replace(run, blobs={"answer": process.blobs.add_json(json.dumps(answer).encode())})]
    return [run]
