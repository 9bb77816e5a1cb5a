"""The one profiled run of `hotspots --label`, on fresh copies of its input."""

import logging
import math
import shlex
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.commands.hotspots.arguments import completed_args
from pipeline.commands.hotspots.program import Program, find_program, made_ready
from pipeline.measure.output import plain
from pipeline.measure.profilers import profiling
from pipeline.measure.profilers.overlay import overlay_for
from pipeline.measure.work import SCRATCH, Command, Profiling, lay_out
from pipeline.model.names import listing
from pipeline.readers.scalene import Saved
from pipeline.secrets import Masker
from pipeline.targets import inputs
from pipeline.targets.project import workdir_of
from pipeline.targets.rocprof_compute.target import is_workload
from variants.git.repository import Repository
from variants.system.cache import Workdir
from variants.system.errors import UsageError
from variants.system.files import remove
from variants.system.process import Supervisor, end_of

log = logging.getLogger(__name__)


class RunFailedError(Exception):
    """The program failed, or left no profile."""


class Profiled(NamedTuple):
    saved: Saved
    report: dict[str, Any]
    """Scalene's own."""
    output: str


def profile_once(flags: Namespace, warnings: list[str]) -> Profiled:
    profiling.check_scalene_args(flags.scalene_arg)
    if flags.repo and not flags.repo.is_dir():
        raise UsageError(f"--repo: {flags.repo} is not a folder. Check the path.")
    start = (flags.repo or Path.cwd()).resolve()
    repository = Repository.find(start)
    program = find_program(flags, start, repository)
    args = completed_args(flags.args) if program.is_rocprof_compute else flags.args
    workdir = Workdir(flags.workdir.resolve()) if flags.workdir else workdir_of(start, repository)
    # The same for every label, so that two programs that print their paths still print the same.
    scratch = workdir / "scratch" / "hotspots"
    with workdir.exclusive():
        remove(scratch)
        try:
            return _run(program, args, flags, workdir, scratch, warnings)
        finally:
            remove(scratch)


def _run(
    program: Program, args: Sequence[str], flags: Namespace, workdir: Workdir, scratch: Path, warnings: list[str]
) -> Profiled:
    environment, variables = made_ready(program, flags.python, workdir, warnings)
    settings = Profiling(program.root, overlay_for(environment, workdir), tuple(flags.scalene_arg))
    folder, result, output = (scratch / name for name in ("run", "profile.json", "output"))
    mask = Masker()
    log.info("Profiling %s", mask(shlex.join([program.entry.name, *args])))
    words = _fill(folder, program, args, workdir)
    command = Command((str(environment.python), str(program.entry), *words), profiling=settings)
    with Supervisor() as supervisor:
        outcome = supervisor.run(
            profiling.scalene_argv(command, result, viewable=True),
            cwd=folder,
            env={**variables, "PWD": str(folder)},
            stdout=output,
            stderr=output,
            timeout_s=flags.timeout or math.inf,
        )
    if refusal := profiling.refusal(result):
        raise UsageError(f"--scalene-arg: Scalene refused '{shlex.join(flags.scalene_arg)}': {refusal}.")
    if not outcome.ok:
        ending = mask(plain(end_of(output), {f"{folder}/": ""}))
        told = f"The end of its output:\n{ending}" if ending else "It printed nothing."
        raise RunFailedError(f"{program.entry.name} {outcome.reason}. {told}")
    try:
        saved, report = profiling.read_result(result, mask)
    except ValueError as error:
        raise RunFailedError(error) from None
    if not saved.profile.stacks:
        raise RunFailedError(mask(f"No sample fell in {program.root}. Profile a longer run, or check --source-dir."))
    # As typed, for the command to profile again; the program saw the paths of the copies.
    typed = tuple(mask(word).encode(errors="replace").decode() for word in args)
    saved = replace(saved, profile=replace(saved.profile, args=typed))
    return Profiled(saved, report, mask(output.read_text(errors="replace")))


def _fill(folder: Path, program: Program, args: Sequence[str], workdir: Workdir) -> list[str]:
    """Make `folder` stand in for the current one, and give the arguments to use there."""
    words, named = inputs.named_in(args, workdir, lambda at: program.is_rocprof_compute and is_workload(args, at))
    folder.mkdir(parents=True)
    lay_out(named, folder)
    _link_the_rest(Path.cwd(), folder, {folder / item.name for item in named})
    copied = Masker()(listing([item.name for item in named if not item.link]))
    log.info("It runs in a temporary folder%s; what it adds there is not kept.", copied and f", on copies of {copied}")
    return [word.replace(SCRATCH, str(folder)) for word in words]


def _link_the_rest(real: Path, stand_in: Path, named: set[Path]) -> None:
    """The program may read files that its arguments do not name, such as the modules beside a script."""
    for path in real.iterdir():
        twin = stand_in / path.name
        if not (twin.exists() or twin in named):
            twin.symlink_to(path)
        elif twin not in named and path.is_dir():
            _link_the_rest(path, twin, named)
