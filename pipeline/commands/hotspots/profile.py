"""The profiled runs of `hotspots --label`, each on fresh copies of its input."""

import json
import logging
import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.analysis.hotspots.faults import faults, other_time_than_in
from pipeline.commands.hotspots.arguments import completed_args
from pipeline.commands.hotspots.flags import HotspotsOptions
from pipeline.commands.hotspots.program import Program, find_program, made_ready
from pipeline.engine.conditions import Conditions, Provenance
from pipeline.engine.experiment import locked_workdir, measure
from pipeline.engine.tidying import tidying
from pipeline.instruments import choosing, stored, table
from pipeline.instruments.protocol import CaseSoFar, WatchedProgram
from pipeline.instruments.scalene.labels import SavedProfiles
from pipeline.measure.work import Command, Profiling, RunInput
from pipeline.model.hotspots import PROFILE_ROLE, SOURCES_ROLE, Profile
from pipeline.model.names import listing
from pipeline.model.runs import Plan, Recording
from pipeline.store.experiments import Store
from pipeline.targets import inputs
from pipeline.targets.kinds import Process
from pipeline.targets.project import workdir_of
from pipeline.targets.rocprof_compute.target import is_workload
from pipeline.targets.test import Test
from variants.git.repository import Repository
from variants.system.cache import Workdir
from variants.system.errors import UsageError
from variants.system.files import remove

log = logging.getLogger(__name__)
# A run that is shorter than this may well end without a single sample.
_SHORT_S = 0.1


class RunFailedError(Exception):
    """The program failed, or left no profile."""


class Profiled(NamedTuple):
    saved: SavedProfiles
    viewable: dict[str, Any]
    """The tools' own reports, by the names of their instruments."""
    output: bytes
    warnings: tuple[str, ...]


def profile_once(options: HotspotsOptions) -> Profiled:
    """Profile the program, as an experiment with one side and no bare rounds.

    It runs once under the instrument that --profiler names. With `auto`, it runs once under each instrument that is
    wanted when there is no baseline. An instrument that cannot run here is left out, unless a flag asks for it.
    """
    choosing.check_arguments(options.instrument_args, options.profiler)
    if options.repo and not options.repo.is_dir():
        raise UsageError(f"--repo: {options.repo} is not a folder. Check the path.")
    start = (options.repo or Path.cwd()).resolve()
    repository = Repository.find(start)
    program = find_program(options, start, repository)
    args = completed_args(options.args) if program.is_rocprof_compute else options.args
    workdir = workdir_of(options.workdir, start, repository)
    # Only the file that --label names is kept, so the store is a temporary one.
    store = Store(workdir / "scratch" / "hotspots", program.root.name)
    with locked_workdir(workdir), tidying(workdir, repository):
        side = made_ready(program, options.python, workdir)
        assert side.build and side.build.environment
        environment = side.build.environment
        ready = _ready_instruments(WatchedProgram(program.root, environment), workdir, options)
        notes = [_about_absence(name, why) for name, why in ready.unavailable.items()]
        profiling = Profiling(program.root, ready.settings, standalone=True)
        plan = Plan(0, scalene_iterations=1, profiler=options.profiler or "auto")
        log.info("Profiling %s", shlex.join([program.name, *args]))
        words, folder = _stand_in_folder(program, args, workdir)
        command = Command((str(environment.python), *program.words, *words), inputs=folder, profiling=profiling)
        test = Test(program.name, "", lambda _: command, Process(), timeout_s=options.timeout or math.inf)
        try:
            recording = measure([side], [test], plan, store, Conditions(workdir), Provenance(has_baseline=False))
            if not recording.experiment.finished:
                raise KeyboardInterrupt
            return _read(recording, program, args, notes)
        finally:
            remove(store.folder)


def _ready_instruments(program: WatchedProgram, workdir: Workdir, options: HotspotsOptions) -> choosing.Ready:
    """Prepare the instruments. One that cannot run is left out, unless a flag asks for it, which is then an error."""
    names = choosing.from_the_start(options.profiler or choosing.AUTO, has_baseline=False)
    ready = choosing.prepare(program, workdir, options.instrument_args, names)
    for name, why in ready.unavailable.items():
        if options.profiler == name or options.instrument_args.get(name):
            flag = f"--profiler {name}" if options.profiler == name else f"--{name}-arg"
            others = choosing.titles([other for other in choosing.wanted_for(CaseSoFar(False)) if other != name])
            raise UsageError(
                f"{why} Leave out {flag} to profile with {others} alone, or give another interpreter with --python."
            )
    return ready


def _read(recording: Recording, program: Program, args: Sequence[str], earlier_notes: Sequence[str]) -> Profiled:
    """Gather the usable profiles, best first, with notes on the others. Raise `RunFailedError` if none is usable."""
    warnings = recording.experiment.warnings
    good_runs = [run for run in recording.runs if run.status == "ok"]
    if not good_runs:
        run = recording.runs[-1]
        ending = run.stderr.replace("{scratch}/", "")
        about_output = f"The end of its output:\n{ending}" if ending else "It printed nothing."
        raise RunFailedError(
            *warnings,
            *earlier_notes,
            run.reason if run.status == "missing" else f"{program.name} {run.reason} {about_output}",
        )
    good_runs.sort(key=lambda run: stored.profiler_named(run.kind).rank)
    blobs = [{role: recording.blobs[name] for role, name in run.blobs.items()} for run in good_runs]
    # The program saw the paths of the copies. Keep the arguments as typed, for the command that profiles it again.
    profiles = [replace(stored.load(run_blobs[PROFILE_ROLE]), args=tuple(args)) for run_blobs in blobs]
    notes = [
        _about_disturbance(fault.kind, fault.text, profiles)
        if fault.disturbed
        else _about_absence(fault.kind, fault.text)
        for fault in faults(recording)
    ]
    notes += earlier_notes
    for profile in profiles[1:]:
        if not profile.profiler.finds_exact_lines and (
            text := other_time_than_in(profiles[0], profile.elapsed_s, good_runs)
        ):
            del blobs[profiles.index(profile)]
            profiles.remove(profile)
            notes.append(_about_disturbance(profile.profiler.name, text, profiles))
    if not profiles[0].stacks and profiles[0].elapsed_s < _SHORT_S:
        notes.append("It ended before a sample fell on any line.")
    elif not profiles[0].stacks and not profiles[0].unseen_share:
        raise RunFailedError(
            *warnings, f"No sample fell in {program.root}. Profile a longer run, or check --source-dir."
        )
    sources = {file: text for run_blobs in blobs for file, text in json.loads(run_blobs[SOURCES_ROLE]).items()}
    saved = SavedProfiles(tuple(profiles), sources, notes=tuple(notes))
    viewable = {
        role: json.loads(content) for run_blobs in blobs for role, content in run_blobs.items() if role in table.NAMES
    }
    return Profiled(saved, viewable, blobs[0]["output"], warnings)


def _about_disturbance(name: str, why: str, kept: Sequence[Profile]) -> str:
    others = " and ".join(profile.profiler.title for profile in kept)
    title = choosing.titles([name])
    return f"{title} disturbs the program, or it cannot run twice, so the figures are from {others} alone. {why}"


def _about_absence(name: str, why: str) -> str:
    return f"There is no profile by {choosing.titles([name])}. {why}"


def _stand_in_folder(program: Program, args: Sequence[str], workdir: Workdir) -> tuple[list[str], tuple[RunInput, ...]]:
    """The arguments to use in a fresh folder, and the inputs that make it look like the current one."""
    words, named = inputs.named_in(args, workdir, lambda at: program.is_rocprof_compute and is_workload(args, at))
    copied = listing([item.name for item in named if not item.link])
    log.info("It runs in a temporary folder%s; what it adds there is not kept.", copied and f", on copies of {copied}")
    return words, (*named, *_links_to_the_rest(Path(), {Path(item.name) for item in named}))


def _links_to_the_rest(folder: Path, named: set[Path]) -> Iterator[RunInput]:
    """Yield links to everything else in the folder, since the program may read files that its arguments do not name."""
    for path in set(folder.iterdir()) - named:
        if any(path in named_path.parents for named_path in named):
            yield from _links_to_the_rest(path, named)
        else:
            yield RunInput(path.absolute(), str(path), link=True, is_named=False)
