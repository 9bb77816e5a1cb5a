"""What --skip-baseline, --skip-branch and a replot take from earlier runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.commands.main.request import Request
from pipeline.commands.shared.options import Options
from pipeline.commands.shared.sides import Side, masked, moved_on
from pipeline.engine.reuse import History, Reused
from pipeline.measure.work import Task
from pipeline.model.runs import Experiment, SideInfo
from pipeline.secrets import Masker
from pipeline.store import recordings
from variants.system.errors import UsageError


def as_stored(side: Side, request: Request, history: History, blobs: dict[str, bytes], warnings: list[str]) -> SideInfo:
    """A side that --skip-branch does not even build. Its code may have moved on, but not what was typed for it."""
    variant, recording = history.stored_variant(side.name, "--skip-branch")
    if isinstance(side.source, Path):
        same_source = variant.code_digest == request.builder.from_folder(side.name, side.source).code_digest
    else:
        same_source = variant.commit is not None
        if variant.commit and variant.commit != side.source.commit:
            warnings.append(moved_on(side, variant.name, variant.commit, "--skip-branch"))
    typed = (masked(side.env), tuple(map(Masker(side.env).setting, side.build_args)))
    if not same_source or typed != (variant.env, variant.build_args):
        difference = "other variables or build arguments" if same_source else f"other files ({variant.origin})"
        raise UsageError(f"--skip-branch: the stored runs of {side.name} are from {difference}. Run once without it.")
    blobs.update({name: recording.blobs[name] for name in variant.blobs.values() if name in recording.blobs})
    return variant


def with_reused_runs(
    folder: Path, experiment: Experiment, options: Options, jobs: Sequence[Task], history: History
) -> Experiment:
    """Store the reused runs in `folder`; the experiment gains the warnings about them."""
    plan, warnings = experiment.plan, list(experiment.warnings)
    reused: list[Reused] = []
    newest = history.newest() if options.skip_baseline or options.skip_branch else None
    for position, variant in enumerate(experiment.variants):
        flag = "--skip-branch" if position else "--skip-baseline"
        skipped = options.skip_branch if position else options.skip_baseline
        for job in jobs if skipped or options.replot else ():
            found = history.runs_of(variant, job.case, experiment)
            if isinstance(found, Reused):
                reused.append(found)
                origin = found.origin.experiment
                if skipped and newest and origin.id != newest.id:
                    warnings.append(f"{flag}: runs of {variant.name} come from the earlier run of {origin.started}.")
                if skipped and not plan.adaptive and 0 < found.rounds < plan.iterations:
                    warnings.append(
                        f"{flag}: only {found.rounds} of {plan.iterations} rounds of {variant.name} are stored."
                    )
            elif skipped:
                raise UsageError(f"{flag} cannot reuse {variant.name}: {found}. Run once without {flag}.")
    last = newest if options.replot else None
    names = [variant.name for variant in experiment.variants]
    if last and (dropped := [variant.name for variant in last.variants[2:] if variant.name not in names]):
        warnings.append(
            f"The last run also had {', '.join(dropped)}. Those runs are kept; repeat their flags to see them."
        )
    limits = {"bare": plan.iterations, "scalene": plan.scalene_iterations}
    for one in reused:
        recordings.save_runs(
            folder, experiment.id, (r for r in one.runs if r.round <= limits[r.kind]), one.origin.blobs
        )
    return replace(experiment, warnings=tuple(dict.fromkeys(warnings)))
