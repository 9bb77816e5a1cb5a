"""Ask each side whether it can run a test here, before any round and on the machine that the rounds will get."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from pipeline.engine.conditions import Conditions
from pipeline.engine.sides import Side
from pipeline.engine.tasks import make_tasks
from pipeline.measure.executors import open_executor
from pipeline.measure.work import Command, Round, Site
from pipeline.model.failures import last_words
from pipeline.model.runs import Experiment, Plan
from pipeline.store import recordings
from pipeline.store.experiments import Store
from pipeline.targets.target import Setting, Test
from variants.system.files import remove

log = logging.getLogger(__name__)


def probed(sides: Sequence[Side], tests: Sequence[Test], store: Store, conditions: Conditions) -> list[Test]:
    """A test that no side can run is skipped, and one that the baseline cannot run is missing there.

    A variant that fails where the baseline does not is not excused: its change may have broken the program.
    """
    probes = {test.probe.name: test.probe for test in tests if test.probe and not test.skipped}
    if probes and all(side.reuse != "none" for side in sides) and (last := store.newest()):
        # A replot needs no GPU, and no place in a queue.
        skipped = {test.name: test.skipped for test in last.tests}
        return [
            replace(test, skipped=test.skipped or skipped.get(test.name, "")) if test.probe else test for test in tests
        ]
    built = [replace(side, reuse="none") for side in sides if side.build]
    reasons = {name: _ask(built, probe, conditions) for name, probe in probes.items()}
    names = [side.info.name for side in built]
    return [_heeding(test, reasons.get(test.probe.name, {}), names) if test.probe else test for test in tests]


def _ask(sides: Sequence[Side], probe: Test, conditions: Conditions) -> dict[str, str]:
    """Why each side that failed did so, in its own words."""
    tasks = make_tasks(sides, [probe], conditions, profiled=False).tasks
    if not tasks:
        return {}
    log.info("Asking each side whether it can %s here", probe.name)
    workdir, experiment = conditions.workdir, Experiment(recordings.new_id(), "", Plan(1), (), ())
    folder = workdir / "scratch" / f"probe-{experiment.id}"
    recordings.save_experiment(folder, experiment)
    site = Site(folder, experiment.id, workdir / "scratch", workdir / "pycache", 0, conditions.cpus)
    with open_executor(site, conditions.slurm) as execute:
        execute([Round(replace(task, warms_up=False), "bare", 1, tuple(task.commands), task.choice) for task in tasks])
    failed = [run for run in recordings.load(folder).runs if run.status == "failed"]
    remove(folder)
    return {
        run.variant: f'cannot {probe.name} here, and says: "{last_words(run.stderr)}" It {run.reason}' for run in failed
    }


def _heeding(test: Test, reasons: Mapping[str, str], sides: Sequence[str]) -> Test:
    if test.skipped or sides[0] not in reasons:
        return test
    if len(reasons) == len(sides):
        return replace(test, skipped=f"{sides[-1]} {reasons[sides[-1]]}")
    return replace(test, command=partial(_missing_on, sides[0], reasons[sides[0]], test))


def _missing_on(side: str, reason: str, test: Test, setting: Setting) -> Command:
    command = test.command(setting)
    return replace(command, missing=f"it {reason}") if setting.build.name == side else command
