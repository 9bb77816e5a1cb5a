"""Run the engine with an executor that starts no process, so that its decisions are tested without time passing."""

import random
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

from pipeline.engine import experiment
from pipeline.engine.conditions import Conditions, Provenance
from pipeline.engine.sides import Side
from pipeline.instruments.protocol import WatchedProgram
from pipeline.measure.work import Command, Profiling
from pipeline.model.runs import Run, SideInfo
from pipeline.store import recordings
from pipeline.store.experiments import Store
from pipeline.targets.kinds import Process
from pipeline.targets.test import Test
from variants.build.builds import Build
from variants.system.cache import Workdir

USUAL = {"wall_s": 1.0, "peak_rss_mb": 100.0}


class ScriptedEngine:
    """Compares a baseline with a branch. `branch` has, for each test, the values in which the branch differs."""

    def __init__(self, folder, branch, *, noise=0.002, broken=()):
        """`broken` has pairs of a test and an instrument that gives no profile of it."""
        self._folder, self._branch, self._noise, self._broken = folder, branch, noise, broken
        self._generator = random.Random(1)
        self.runs_made = 0

    def rounds(self, plan, *, has_baseline=True, **conditions):
        """Measure, and give the branch's number of stored rounds for each test and kind of run."""
        workdir, names = Workdir(self._folder / "work"), ("baseline", "branch")[not has_baseline :]
        sides = [Side(SideInfo(name), Build(name, None, self._folder, self._folder, (), None, "")) for name in names]
        command = Command(
            ("tool",), profiling=Profiling(WatchedProgram(self._folder, None), dict.fromkeys(("py-spy", "scalene"), ()))
        )
        tests = [Test(name, name, lambda _: command, Process()) for name in self._branch]
        with patch.object(experiment, "open_executor", lambda *_: nullcontext(self._execute)):
            recording = experiment.measure(
                sides,
                tests,
                plan,
                Store(workdir.store, "scripted"),
                Conditions(workdir, **conditions),
                Provenance(has_baseline=has_baseline),
            )
        return Counter((run.test, run.kind) for run in recording.runs if run.variant == "branch")

    def _execute(self, work):
        for context, rounds in work.items():
            log = recordings.RunLog(context.store, context.experiment_id, "scripted")
            for planned in rounds:
                log.add_round([self._run(planned, side) for side in planned.order])

    def _run(self, planned, side):
        self.runs_made += 1
        run = Run(*planned.task.case, side, planned.number, "scripted", planned.kind)
        if (run.test, run.kind) in self._broken:
            return replace(run, status="missing", reason="It wrote nothing.")
        if run.kind != "bare":
            return run
        values = USUAL | (self._branch[run.test] if side == "branch" else {})
        return replace(
            run, values={name: value * self._generator.gauss(1, self._noise) for name, value in values.items()}
        )
