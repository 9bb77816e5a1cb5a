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
from pipeline.model.runs import Plan, Recording, Run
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


class _UsableRun(NamedTuple):
    profile: Profile
    blobs: dict[str, bytes]
    """What was stored with the run, by role."""

    @classmethod
    def of(cls, run: Run, recording: Recording, args: Sequence[str]) -> "_UsableRun":
        blobs = {role: recording.blobs[name] for role, name in run.blobs.items()}
        # The program saw the paths of the copies. Keep the arguments as typed, for the command that profiles it again.
        return cls(replace(stored.load(blobs[PROFILE_ROLE]), args=tuple(args)), blobs)

    def rank(self) -> tuple[bool, bool, int]:
        """A sort key that puts the best profile first. That of an extension comes after those of the Python program."""
        return self.profile.profiler.code == "compiled", bool(self.profile.gap), self.profile.profiler.rank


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
    program, typed = find_program(options, start, repository)
    args = completed_args(typed) if program.is_rocprof_compute else typed
    workdir = workdir_of(options.workdir, start, repository)
    # Only the file that --label names is kept, so the store is a temporary one.
    store = Store(workdir / "scratch" / "hotspots", program.root.name)
    with locked_workdir(workdir), tidying(workdir, repository):
        side = made_ready(program, options.python, workdir)
        assert side.build
        python = side.build.environment
        watched = WatchedProgram(
            program.root, python, (program.entry,) if program.is_compiled and program.entry else ()
        )
        ready = _ready_instruments(watched, workdir, options)
        notes = [_about_absence(name, why) for name, why in ready.unavailable.items()]
        profiling = Profiling(watched, ready.settings, standalone=True)
        plan = Plan(0, scalene_iterations=1, profiler=options.profiler or "auto")
        log.info("Profiling %s", shlex.join([program.name, *args]))
        words, folder = _stand_in_folder(program, args, workdir)
        interpreter = [str(python.python)] if python else []
        command = Command((*interpreter, *program.words, *words), inputs=folder, profiling=profiling)
        test = Test(program.name, "", lambda _: command, Process(), timeout_s=options.timeout or math.inf)
        try:
            recording = measure([side], [test], plan, store, Conditions(workdir), Provenance(has_baseline=False))
            if not recording.experiment.finished:
                raise KeyboardInterrupt
            # The command that profiles it again must name a compiled program too, unless --entry does.
            return _read(recording, program, options.args if program.is_compiled else args, notes)
        finally:
            remove(store.folder)


def _ready_instruments(program: WatchedProgram, workdir: Workdir, options: HotspotsOptions) -> choosing.Ready:
    """Prepare the instruments. One that cannot run is left out, unless a flag asks for it, which is then an error."""
    names = choosing.from_the_start(options.profiler or choosing.AUTO, has_baseline=False)
    preparer = choosing.Preparer(workdir, options.instrument_args)
    is_chosen = options.profiler not in (None, choosing.AUTO)
    ready = preparer.prepare(program, names) if is_chosen else preparer.prepare_or_replace(program, names)
    for name in names:
        if (is_chosen or options.instrument_args.get(name)) and name not in ready.settings:
            flag = f"--profiler {name}" if is_chosen else f"--{name}-arg"
            if name not in ready.unavailable:
                raise UsageError(
                    f"{flag} cannot be used: that profiler sees none of this program's code. Leave it out."
                )
            if not program.python:
                raise UsageError(f"{flag} cannot be used. {ready.unavailable[name]}")
            others = preparer.prepare(program, choosing.wanted_for(CaseSoFar(has_baseline=False))).settings
            raise UsageError(
                f"{ready.unavailable[name]} Leave out {flag} to profile with {choosing.titles(list(others))} alone, "
                "or give another interpreter with --python."
            )
    if not (ready.settings or ready.unavailable):
        raise UsageError(f"{program.root} has no compiled code to profile. Name a Python script with --entry.")
    if not ready.settings:
        raise UsageError(f"No profiler can run. {choosing.reasons(ready.unavailable)}")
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
    usable = sorted((_UsableRun.of(run, recording, args) for run in good_runs), key=_UsableRun.rank)
    best = usable[0].profile
    notes = [
        _about_disturbance(fault.kind, fault.text, usable)
        if fault.disturbed
        else _about_absence(fault.kind, fault.text)
        for fault in faults(recording)
    ]
    notes += [*earlier_notes, *filter(None, [best.gap])]
    for other in usable[1:]:
        profiler = other.profile.profiler
        if not profiler.finds_exact_lines and (text := other_time_than_in(best, other.profile.elapsed_s, good_runs)):
            usable.remove(other)
            notes.append(_about_disturbance(profiler.name, text, usable))
    if not best.stacks and best.elapsed_s < _SHORT_S:
        notes.append("It ended before a sample fell on any line.")
    elif not best.stacks and not best.unseen_share:
        raise RunFailedError(
            *warnings, f"No sample fell in {program.root}. Profile a longer run, or check --source-dir."
        )
    sources = {file: text for run in usable for file, text in json.loads(run.blobs[SOURCES_ROLE]).items()}
    saved = SavedProfiles(tuple(run.profile for run in usable), sources, notes=tuple(notes))
    viewable = {
        role: json.loads(content) for run in usable for role, content in run.blobs.items() if role in table.NAMES
    }
    return Profiled(saved, viewable, usable[0].blobs["output"], warnings)


def _about_disturbance(name: str, why: str, kept: Sequence[_UsableRun]) -> str:
    others = choosing.titles([run.profile.profiler.name for run in kept])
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
