"""Find the tests that cannot run here, by running their probes once on each side before any round.

A probe is a short test, for example one that needs a GPU. It runs on the same executor as the rounds will.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pipeline.engine.conditions import Conditions
from pipeline.engine.questions import asked
from pipeline.engine.sides import Side
from pipeline.measure.work import Command
from pipeline.model.failures import error_summary, has_crashed, signature
from pipeline.model.runs import Run
from pipeline.store.experiments import Store
from pipeline.targets.test import CommandContext, Test


def probed(
    sides: Sequence[Side], tests: Sequence[Test], store: Store, conditions: Conditions, *, has_baseline: bool
) -> list[Test]:
    """Return the tests, changed according to what their probes show.

    If a probe fails in the same way on all sides, its tests are skipped. If it fails twice on the baseline, its tests
    are marked as missing there. No other failure is excused, because the branch may have broken the program.
    """
    probes = {test.probe.name: test.probe for test in tests if test.probe and not test.skip_reason}
    stored_reasons = _stored_skip_reasons(sides, store, conditions) if probes else {}
    if stored_reasons and all(test.name in stored_reasons for test in tests):
        return [
            replace(test, skip_reason=test.skip_reason or stored_reasons[test.name] or None) if test.probe else test
            for test in tests
        ]
    built = [side for side in sides if side.build]
    tests = list(tests)
    for probe in probes.values():
        failures = _failures_of(probe, built, conditions)
        first_side = built[0].info.name
        no_side_can = len(failures) == len(built) and len(set(map(signature, failures.values()))) == 1
        if not has_baseline and any(map(has_crashed, failures.values())):
            # With no baseline to compare with, a crash may be the program's fault rather than the machine's.
            no_side_can = False
        if not no_side_can:
            if not (has_baseline and first_side in failures):
                continue
            # The baseline gets a second try, since the GPU may only have been busy.
            failures = _failures_of(probe, built, conditions)
        if failure := failures.get(first_side):
            tests = [_excused(test, failure, no_side_can) if test.probe == probe else test for test in tests]
    return tests


def _stored_skip_reasons(sides: Sequence[Side], store: Store, conditions: Conditions) -> dict[str, str]:
    """Return why each test was skipped in the experiment that is being replotted or resumed, if there is one.

    The probes then need not run again, so a replot needs neither a GPU nor a place in a cluster's queue.
    """
    last = store.newest() if conditions.resume or all(side.reuse != "none" for side in sides) else None
    if last is None or {side.info.code_digest for side in sides} - {side.code_digest for side in last.variants}:
        return {}
    return {test.name: test.skipped for test in last.tests}


def _failures_of(probe: Test, sides: Sequence[Side], conditions: Conditions) -> dict[str, Run]:
    """Run the probe on each side, and return the runs that failed, by side."""
    with asked(sides, probe, conditions) as recording:
        return {run.variant: run for run in recording.runs if run.status == "failed"}


def _excused(test: Test, failure: Run, on_all_sides: bool) -> Test:
    """Return the test as skipped, or as missing on the one side whose probe failed."""
    reason = f'{failure.test} here: "{error_summary(failure.stderr)}" It {failure.reason}'
    if on_all_sides:
        return replace(test, skip_reason=test.skip_reason or f"no version can {reason}")
    return replace(test, plain_command=partial(_missing_on, failure.variant, f"it cannot {reason}", test))


def _missing_on(side: str, reason: str, test: Test, context: CommandContext) -> Command:
    command = test.plain_command(context)
    return replace(command, missing=reason) if context.build.name == side else command
