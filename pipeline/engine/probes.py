"""Ask each side whether it can run a test here, before any round and on the machine that the rounds will get."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pipeline.engine.conditions import Conditions
from pipeline.engine.questions import asked
from pipeline.engine.sides import Side
from pipeline.measure.work import Command
from pipeline.model.failures import has_crashed, last_words, signature
from pipeline.model.runs import Run
from pipeline.store.experiments import Store
from pipeline.targets.test import Setting, Test


def probed(
    sides: Sequence[Side], tests: Sequence[Test], store: Store, conditions: Conditions, *, has_baseline: bool
) -> list[Test]:
    """A test whose probe fails on all sides alike is skipped, and one that the baseline cannot run is missing there.

    Any other failure is not excused: the change may have broken the program.
    """
    probes = {test.probe.name: test.probe for test in tests if test.probe and not test.skip_reason}
    if probes and (known := _known(sides, store, conditions)) and all(test.name in known for test in tests):
        return [
            replace(test, skip_reason=test.skip_reason or known[test.name] or None) if test.probe else test
            for test in tests
        ]
    built = [side for side in sides if side.build]
    tests = list(tests)
    for probe in probes.values():
        failed = _ask(built, probe, conditions)
        is_hopeless = len(failed) == len(built) and len(set(map(signature, failed.values()))) == 1
        is_hopeless &= has_baseline or not any(map(has_crashed, failed.values()))
        if not is_hopeless:
            # Its GPU may only have been busy.
            failed = _ask(built, probe, conditions) if has_baseline and built[0].info.name in failed else {}
        if run := failed.get(built[0].info.name):
            tests = [_heeding(test, run, is_hopeless) if test.probe == probe else test for test in tests]
    return tests


def _known(sides: Sequence[Side], store: Store, conditions: Conditions) -> dict[str, str]:
    """Why each test was skipped in the run that is replotted or resumed. That needs no GPU, and no place in a queue."""
    last = store.newest() if conditions.resume or all(side.reuse != "none" for side in sides) else None
    if last is None or {side.info.code_digest for side in sides} - {side.code_digest for side in last.variants}:
        return {}
    return {test.name: test.skipped for test in last.tests}


def _ask(sides: Sequence[Side], probe: Test, conditions: Conditions) -> dict[str, Run]:
    """The run of each side that failed."""
    with asked(sides, probe, conditions) as recording:
        return {run.variant: run for run in recording.runs if run.status == "failed"}


def _heeding(test: Test, failure: Run, on_all_sides: bool) -> Test:
    reason = f'{failure.test} here: "{last_words(failure.stderr)}" It {failure.reason}'
    if on_all_sides:
        return replace(test, skip_reason=test.skip_reason or f"no side can {reason}")
    return replace(test, plain_command=partial(_missing_on, failure.variant, f"it cannot {reason}", test))


def _missing_on(side: str, reason: str, test: Test, setting: Setting) -> Command:
    command = test.plain_command(setting)
    return replace(command, missing=reason) if setting.build.name == side else command
