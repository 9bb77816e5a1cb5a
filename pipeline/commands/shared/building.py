"""Build the sides of a comparison, or take earlier builds and stored runs where a --skip-* flag says so."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pipeline.commands.shared.request import Request
from pipeline.commands.shared.sides import SideSpec, benchmark_warnings
from pipeline.engine.changed_code import with_changed_code
from pipeline.engine.experiment import locked_workdir
from pipeline.engine.sides import Side, ready_side
from pipeline.engine.tidying import tidying
from pipeline.store.experiments import Store
from pipeline.store.masking import masked_side
from variants.build.builder import BUILD_VARIABLE
from variants.build.builds import Build, harness_key
from variants.git.revisions import Revision
from variants.spec import BASELINE, BRANCH, check_unique
from variants.system.cache import digest
from variants.system.errors import BuildError, UsageError
from variants.system.secrets.masking import Masker


@contextlib.contextmanager
def built_sides(request: Request) -> Iterator[tuple[list[Side], Store]]:
    """Lock the work folder, build the sides, and yield them with the store. The folder is tidied afterwards."""
    project = request.project
    with locked_workdir(project.workdir), tidying(project.workdir, project.repository):
        store = Store(project.workdir.store, project.target.name)
        yield _build_sides(request, store), store


def _build_sides(request: Request, store: Store) -> list[Side]:
    """Build the sides for the engine. With --skip-build, the branch keeps the name that it was built under."""
    options = request.options
    wanted = request.sides[:1] if options.skip_branch else request.sides
    if options.skip_build:
        wanted = [_on_an_existing_build(spec, request) for spec in wanted]
    firsts = {spec.slot: spec for spec in reversed(wanted)}
    owners = [spec for spec in wanted if firsts[spec.slot] is spec]
    try:
        built = [_build(spec, request) for spec in owners]
    except BuildError as error:
        # A side often fails to build because it lacks the benchmark, or the benchmark needs what the side lacks.
        hints = benchmark_warnings(request.project, request.sides, has_baseline=not options.no_baseline)
        raise BuildError("\n".join([str(error), *hints])) from None
    builds, warnings = request.builder.finish(built, as_they_are=options.skip_build)
    by_slot = {spec.slot: build for spec, build in zip(owners, builds, strict=True)}
    sides: list[Side] = []
    for spec in wanted:
        build = by_slot[spec.slot]
        name = build.name if firsts[spec.slot] is spec and spec.slot == BRANCH else spec.name
        side = ready_side(request.project, replace(build, name=name), spec.env, builds)
        if options.skip_baseline and not sides:
            side = replace(side, reuse="all")
        elif options.replot:
            side = replace(side, reuse="what is stored")
        sides.append(replace(side, warnings=(*warnings, *side.warnings)))
    sides += [_as_stored(spec, request, store) for spec in request.sides[len(wanted) :]]
    check_unique([side.info.name for side in sides])
    if len({harness_key(side.info.code_digest) for side in sides}) > 1:
        flag = "--skip-branch" if options.skip_branch else "--skip-build"
        raise UsageError(
            f"{flag}: the harness has changed, so the versions would not run the same benchmark. "
            f"Run once without {flag}."
        )
    if options.no_baseline or not options.runs_tests:
        return sides
    workloads = [test.workload for test in request.tests if test.workload and not options.own_workloads]
    return with_changed_code(sides, request.project, workloads)


def _on_an_existing_build(side: SideSpec, request: Request) -> SideSpec:
    """With --skip-build, let a new variant use the branch's build, if it only sets variables that no build needs."""
    branch = next(spec for spec in request.sides if spec.slot == BRANCH)
    needs_a_build = request.project.target.recipe.step or any(map(BUILD_VARIABLE.fullmatch, side.env))
    if side.source is not branch.source or needs_a_build or request.builder.last(side.slot):
        return side
    return replace(side, slot=BRANCH)


def _build(side: SideSpec, request: Request) -> Build:
    """Build a side. With --skip-build, take its last build, with warnings on what has changed since."""
    builder, options = request.builder, request.options
    if isinstance(side.source, Path):
        return builder.from_folder(side.name, side.source)
    will_run = not (side.slot == BASELINE and options.skip_baseline)
    env = request.project.target.recipe.for_the_build(side.env)
    if not options.skip_build:
        return builder.from_revision(side.slot, side.name, side.source, side.build_args, run_step=will_run, env=env)
    build, warnings = builder.last(side.slot, built=will_run), []
    if build is None or build.revision is None:
        raise UsageError(
            f"--skip-build: there is no earlier build of {side.name} in the work folder. Run once without "
            "--skip-build; to redraw an output folder, use 'perf-compare report DIR'."
        )
    if build.revision.commit != side.source.commit:
        warnings.append(_moved_on(side.name, side.source, build.name, build.revision.commit, "--skip-build"))
    if side.build_args and not build.has_args(side.build_args):
        warnings.append(f"--skip-build: {side.name} was built with '{' '.join(build.args)}', not with what you typed.")
    if (build.step_digest or request.project.target.recipe.install) and build.env_digest != digest(env):
        warnings.append(f"--skip-build: {side.name} was built with other variables than those that you typed.")
    if will_run and (change := builder.outdated(build)) and not options.replot:
        warnings.append(f"--skip-build: {side.name} is measured as it was built, but since then {change}.")
    return replace(build, warnings=(*build.warnings, *warnings))


def _as_stored(side: SideSpec, request: Request, store: Store) -> Side:
    """Return the side as the store has it, for --skip-branch, which reuses its runs instead of measuring it.

    Raise UsageError if the stored runs had other environment variables or build arguments. For a side that the user
    supplied as a folder, the files must be unchanged too. A different commit only gives a warning.
    """
    found = ((folder, info) for folder, stored in store for info in stored.variants if info.name == side.name)
    folder, info = next(found, (None, None))
    if folder is None or info is None:
        raise UsageError(f"--skip-branch: the work folder holds no runs of {side.name}. Run once without it.")
    warnings = []
    if isinstance(side.source, Path):
        last: Build | None = request.builder.from_folder(side.name, side.source)
        same_source = bool(last and info.code_digest == last.code_digest)
    else:
        last = None
        with contextlib.suppress(UsageError):
            last = request.builder.last(side.slot)
        same_source = info.commit is not None
        if info.commit and info.commit != side.source.commit:
            warnings.append(_moved_on(side.name, side.source, info.name, info.commit, "--skip-branch"))
    typed, mask = replace(info, env=dict(side.env), build_args=side.build_args), Masker()
    if not same_source or masked_side(typed, mask) != masked_side(info, mask):
        difference = "other variables or build arguments" if same_source else f"other files ({info.origin})"
        raise UsageError(f"--skip-branch: the stored runs of {side.name} are from {difference}. Run once without it.")
    stored_blobs = store.load(folder).blobs
    blobs = {name: stored_blobs[name] for name in info.blobs.values() if name in stored_blobs}
    return Side(info, None, reuse="all", blobs=blobs, warnings=tuple(warnings), last_build=last)


def _moved_on(side: str, now: Revision, name: str, measured: str, flag: str) -> str:
    return (
        f"The source has moved on: {side} is at {now.commit[:9]}, "
        f"but with {flag} this report is about {name} at {measured[:9]}."
    )
