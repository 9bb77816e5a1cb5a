"""The profiled runs of `hotspots --label`, each on fresh copies of its input."""

import json
import logging
import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.analysis.hotspots.profilers import NAMES, faults, other_time_than_under_py_spy
from pipeline.commands.hotspots.arguments import completed_args
from pipeline.commands.hotspots.flags import HotspotsOptions
from pipeline.commands.hotspots.program import Program, find_program, made_ready
from pipeline.engine.conditions import Conditions, Provenance
from pipeline.engine.experiment import holding, measure
from pipeline.engine.tidying import tidying
from pipeline.measure.profilers.overlay import NoScaleneError, overlay_for
from pipeline.measure.profilers.profiling import check_scalene_args
from pipeline.measure.work import Command, Input, Profiling
from pipeline.model.names import listing
from pipeline.model.runs import Plan, Recording
from pipeline.readers import profiles
from pipeline.readers.labels import Saved
from pipeline.store.experiments import Store
from pipeline.targets import inputs
from pipeline.targets.project import workdir_of
from pipeline.targets.rocprof_compute.target import is_workload
from pipeline.targets.target import Test
from variants.build.environments import Environment
from variants.git.repository import Repository
from variants.system.cache import Workdir
from variants.system.errors import UsageError
from variants.system.files import remove

log = logging.getLogger(__name__)
_SHORT_S = 0.1


class RunFailedError(Exception):
    """The program failed, or left no profile."""


class Profiled(NamedTuple):
    saved: Saved
    report: dict[str, Any]
    """Scalene's own."""
    output: bytes
    warnings: tuple[str, ...]


def profile_once(options: HotspotsOptions) -> Profiled:
    check_scalene_args(options.scalene_arg, options.profiler)
    if options.repo and not options.repo.is_dir():
        raise UsageError(f"--repo: {options.repo} is not a folder. Check the path.")
    start = (options.repo or Path.cwd()).resolve()
    repository = Repository.find(start)
    program = find_program(options, start, repository)
    args = completed_args(options.args) if program.is_rocprof_compute else options.args
    workdir = workdir_of(options.workdir, start, repository)
    # The label's own file is what is kept, so the store is a temporary one.
    store = Store(workdir / "scratch" / "hotspots", program.root.name)
    with holding(workdir), tidying(workdir, repository):
        side = made_ready(program, options.python, workdir)
        assert side.build and side.build.environment
        environment = side.build.environment
        overlay, notes = _scalene_for(environment, workdir, options)
        profiling = Profiling(program.root, overlay, tuple(options.scalene_arg), standalone=True)
        plan = Plan(0, scalene_iterations=1, profiler=options.profiler or "auto")
        log.info("Profiling %s", shlex.join([program.name, *args]))
        words, folder = _stand_in_folder(program, args, workdir)
        command = Command((str(environment.python), *program.words, *words), inputs=folder, profiling=profiling)
        test = Test(program.name, "", lambda _: command, timeout_s=options.timeout or math.inf)
        try:
            recording = measure([side], [test], plan, store, Conditions(workdir), Provenance(has_baseline=False))
            if not recording.experiment.finished:
                raise KeyboardInterrupt
            return _read(recording, program, args, notes)
        finally:
            remove(store.folder)


def _scalene_for(environment: Environment, workdir: Workdir, options: HotspotsOptions) -> tuple[Path | None, list[str]]:
    """The folder that holds Scalene, or else a note on why py-spy has to serve alone."""
    if options.profiler == "py-spy":
        return None, []
    try:
        return overlay_for(environment, workdir), []
    except NoScaleneError as error:
        if options.profiler or options.scalene_arg:
            flag = "--profiler scalene" if options.profiler else "--scalene-arg"
            raise UsageError(
                f"{error} Leave out {flag} to profile with py-spy alone, or give another interpreter with --python."
            ) from None
        return None, [_note("scalene", str(error), disturbed=False)]


def _read(recording: Recording, program: Program, args: Sequence[str], earlier_notes: Sequence[str]) -> Profiled:
    warnings = recording.experiment.warnings
    good = [run for run in recording.runs if run.status == "ok"]
    if not good:
        run = recording.runs[-1]
        ending = run.stderr.replace("{scratch}/", "")
        told = f"The end of its output:\n{ending}" if ending else "It printed nothing."
        raise RunFailedError(
            *warnings, *earlier_notes, run.reason if run.status == "missing" else f"{program.name} {run.reason} {told}"
        )
    blobs = [{role: recording.blobs[name] for role, name in run.blobs.items()} for run in good]
    # As typed, for the command to profile again; the program saw the paths of the copies.
    found = [replace(profiles.load(own["profile"]), args=tuple(args)) for own in blobs]
    notes = [_note(fault.profiler, fault.text, disturbed=fault.disturbed) for fault in faults(recording)]
    notes += earlier_notes
    if len(found) > 1:
        spied, scalene = found
        if text := other_time_than_under_py_spy(scalene.elapsed_s, spied, good):
            found, blobs, notes = found[:1], blobs[:1], [_note("scalene", text, disturbed=True)]
    if not found[0].stacks and found[0].elapsed_s < _SHORT_S:
        notes.append("It ended before a sample fell on any line.")
    elif not found[0].stacks and not found[0].unseen_share:
        raise RunFailedError(
            *warnings, f"No sample fell in {program.root}. Profile a longer run, or check --source-dir."
        )
    sources = {file: text for own in blobs for file, text in json.loads(own["sources"]).items()}
    saved = Saved(tuple(found), sources, notes=tuple(notes))
    return Profiled(saved, json.loads(blobs[-1].get("scalene", b"{}")), blobs[0]["output"], warnings)


def _note(profiler: str, why: str, *, disturbed: bool) -> str:
    if disturbed:
        return f"Scalene disturbs the program, or it cannot run twice, so the figures are from py-spy alone. {why}"
    return f"There is no profile by {NAMES[profiler]}. {why}"


def _stand_in_folder(program: Program, args: Sequence[str], workdir: Workdir) -> tuple[list[str], tuple[Input, ...]]:
    """The arguments to use in a fresh folder, and the inputs that make it look like the current one."""
    words, named = inputs.named_in(args, workdir, lambda at: program.is_rocprof_compute and is_workload(args, at))
    copied = listing([item.name for item in named if not item.link])
    log.info("It runs in a temporary folder%s; what it adds there is not kept.", copied and f", on copies of {copied}")
    return words, (*named, *_links_to_the_rest(Path(), {Path(item.name) for item in named}))


def _links_to_the_rest(folder: Path, named: set[Path]) -> Iterator[Input]:
    """The program may read files that its arguments do not name, such as the modules beside a script."""
    for path in set(folder.iterdir()) - named:
        if any(path in one.parents for one in named):
            yield from _links_to_the_rest(path, named)
        else:
            yield Input(path.absolute(), str(path), link=True, is_named=False)
