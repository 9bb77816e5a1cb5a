"""The stored fields that hold text from outside, and how each is masked on its way into the store.

Names, commits and digests stay as they are, because other records refer to them.
"""

from dataclasses import replace

from pipeline.model.runs import Experiment, Run, SideInfo
from variants.system.secrets.masking import Masker


def masked_experiment(experiment: Experiment) -> Experiment:
    mask = Masker()
    return replace(
        experiment,
        variants=tuple(masked_side(side, mask) for side in experiment.variants),
        unaffected=tuple(masked_side(side, mask) for side in experiment.unaffected),
        tests=tuple(
            replace(test, command=mask.setting(test.command), skipped=mask(test.skipped)) for test in experiment.tests
        ),
        command=mask.command(experiment.command),
        warnings=tuple(map(mask.setting, experiment.warnings)),
        folder=mask(experiment.folder),
        script=mask(experiment.script),
    )


def masked_side(side: SideInfo, mask: Masker) -> SideInfo:
    facts = tuple(fact._replace(label=mask(fact.label), value=mask(fact.value)) for fact in side.facts)
    build_args = mask.command(side.build_args)
    return replace(side, origin=mask(side.origin), env=mask.variables(side.env), build_args=build_args, facts=facts)


def masked_run(run: Run, mask: Masker) -> Run:
    # The name of a benchmark inside a test comes from the program's output.
    if run.job and run.test != run.job.test and (name := _masked_name(run.test, run.job.test, mask)) != run.test:
        run = replace(run, test=name)
    if run.job and run.full_case:
        run = replace(run, full_case=run.full_case._replace(test=_masked_name(run.full_case.test, run.job.test, mask)))
    if run.units:
        run = replace(run, units={metric: mask(unit) for metric, unit in run.units.items()})
    if not (run.reason or run.stderr or run.notes):
        return run
    return replace(run, reason=mask(run.reason), stderr=mask(run.stderr), notes=tuple(map(mask, run.notes)))


def _masked_name(benchmark: str, test: str, mask: Masker) -> str:
    """Mask a benchmark's name, but not the test's name at its start, which ties the benchmark to its test."""
    return test + mask(benchmark.removeprefix(test)) if benchmark.startswith(test) else mask(benchmark)
