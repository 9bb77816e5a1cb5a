"""From the flags to the sides of a comparison: which revision or folder each one is."""

import atexit
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pipeline.commands.shared.options import Options
from pipeline.targets.benchmark_changes import about_benchmarks
from pipeline.targets.project import Project
from variants.build.builder import BUILD_VARIABLE
from variants.git import revisions, snapshot
from variants.git.base import baseline_of
from variants.git.repository import Repository
from variants.git.revisions import Revision
from variants.spec import BASELINE, BRANCH, VariantSpec, check_unique
from variants.system.errors import UsageError
from variants.system.files import remove


@dataclass(frozen=True)
class SideSpec:
    """A side before it is built."""

    name: str
    slot: str
    """Sides with the same slot share a worktree and a build."""
    source: Revision | Path
    build_args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)


def resolve_sides(project: Project, options: Options) -> tuple[list[SideSpec], list[str]]:
    """The sides in order (the baseline if there is one, the branch, the variants), and warnings about them."""
    branch, warnings = _branch(project, options)
    sides = [branch]
    if not options.no_baseline:
        baseline, about_the_base = _baseline(project, options, branch)
        sides, warnings = [baseline, branch], [*about_the_base, *warnings]
    for spec in options.variants:
        sides.append(_variant(project, options, spec, branch, sides))
    check_unique([side.name for side in sides])
    warnings += benchmark_warnings(project, sides, has_baseline=not options.no_baseline)
    if project.target.recipe.step is None and (given := [side for side in sides if side.build_args]):
        raise UsageError(
            f"{given[0].name} has build arguments ({' '.join(given[0].build_args)}), but {project.target.name} has "
            "no build step. Leave them out, or set build under [target] in perf-compare.toml."
        )
    return sides, warnings


def described(side: SideSpec) -> str:
    """Return the line for a side that --dry-run prints."""
    source = side.source
    where = f"{source.commit[:9]} ({source.origin})" if isinstance(source, Revision) else str(source)
    settings = [*(f"{name}={value}" for name, value in side.env.items()), *side.build_args]
    return f"  {side.name}: {' '.join([where, *settings])}"


def benchmark_warnings(project: Project, sides: Sequence[SideSpec], *, has_baseline: bool) -> list[str]:
    """Return warnings about the sides whose commits change the benchmark files themselves."""
    names = {side.source: side.name for side in reversed(sides) if isinstance(side.source, Revision)}
    first = sides[0].source
    baseline = first.commit if has_baseline and isinstance(first, Revision) else None
    others = {name: revision for revision, name in reversed(names.items()) if revision.commit != baseline}
    return about_benchmarks(project.repository, project.target.recipe, baseline, others) if project.repository else []


def _repository(project: Project, needed_for: str) -> Repository:
    if project.repository is None:
        raise UsageError(
            f"{needed_for} needs a git repository. Name one with --repo, or give --baseline-dir and --branch-dir."
        )
    return project.repository


def _branch(project: Project, options: Options) -> tuple[SideSpec, list[str]]:
    warnings = []
    if options.branch_dir:
        if options.branch_args or options.cmake_args:
            warnings.append("The branch is a ready folder, so build arguments have no effect on it.")
        return SideSpec(BRANCH, BRANCH, options.branch_dir.resolve()), warnings
    repository = _repository(project, "The branch")
    if options.pr:
        name = f"pr{options.pr}"
        remote = project.base.remote(repository)
        revision = revisions.pull_request(repository, options.pr, remote, offline=options.offline)
    elif options.branch_ref:
        revision = revisions.resolve(repository, options.branch_ref, "--branch-ref")
        name = revision.commit[:9] if revision.commit.startswith(options.branch_ref) else options.branch_ref
    else:
        name = revisions.branch_name(repository)
        revision, warnings = _working_tree(project, repository, options)
    args = options.cmake_args + options.branch_args
    return SideSpec(BRANCH if name == BASELINE else name, BRANCH, revision, args), warnings


def _working_tree(project: Project, repository: Repository, options: Options) -> tuple[Revision, list[str]]:
    """A snapshot of the working tree, without the files that perf-compare itself writes there, and warnings."""
    recipe = project.target.recipe
    paths = replace(recipe, homes=(project.location.home,)).within([".", *recipe.paths])
    # The file that gets our own messages, as under nohup, is left out too: it grows, so --resume would find other code.
    logs = [Path(os.path.realpath(name)) for name in ("nohup.out", "/dev/stdout", "/dev/stderr")]
    ours = [project.workdir.root, *([outdir.resolve()] if (outdir := options.report.outdir) else []), *logs]
    if project.config_file:
        # Every side is measured by this one copy, so an untracked configuration is no change to the branch.
        ours.append(project.config_file)
    if options.dry_run:
        objects = Path(tempfile.mkdtemp(prefix="perf-compare-"))
        atexit.register(remove, objects)
    else:
        project.workdir.create()
        objects = project.workdir / "snapshots"
    leave_out = [path for path in ours if _holds_no_work(repository, path)]
    return snapshot.working_tree(
        repository, paths, leave_out, objects, with_content=not options.dry_run, is_supplied=recipe.is_harness
    )


def _holds_no_work(repository: Repository, folder: Path) -> bool:
    """Whether a path lies within the repository, and git tracks nothing in it."""
    return repository.root in folder.parents and not repository.try_git("ls-files", "--", str(folder))


def _baseline(project: Project, options: Options, branch: SideSpec) -> tuple[SideSpec, list[str]]:
    if options.baseline_dir:
        return SideSpec(BASELINE, BASELINE, options.baseline_dir.resolve()), []
    repository = _repository(project, "The baseline")
    warnings: list[str] = []
    if options.baseline_ref:
        revision = revisions.resolve(repository, options.baseline_ref, "--baseline-ref")
    else:
        head = branch.source if isinstance(branch.source, Revision) else revisions.resolve(repository, "HEAD", "HEAD")
        revision, warnings = baseline_of(repository, head.commit, project.base, options.pr, offline=options.skip_build)
    return SideSpec(BASELINE, BASELINE, revision, options.cmake_args), warnings


def _variant(
    project: Project, options: Options, spec: VariantSpec, branch: SideSpec, others: Sequence[SideSpec]
) -> SideSpec:
    slot, recipe = f"variant {spec.name}", project.target.recipe
    if spec.folder:
        return SideSpec(spec.name, slot, spec.folder.resolve(), env=spec.env)
    if spec.ref:
        revision = revisions.resolve(_repository(project, "--variant-ref"), spec.ref, "--variant-ref")
        return SideSpec(spec.name, slot, revision, options.cmake_args)
    if isinstance(branch.source, Path):
        compiler_settings = [name for name in spec.env if recipe.step and BUILD_VARIABLE.fullmatch(name)]
        if spec.build_args or compiler_settings:
            given = "has build arguments" if spec.build_args else f"sets {compiler_settings[0]} for the build"
            raise UsageError(
                f"--variant-args {spec.name} {given}, but the branch is a ready folder. "
                "Build the variant yourself and name it with --variant-dir."
            )
        return replace(branch, name=spec.name, env=spec.env)
    args = options.cmake_args + spec.build_args
    # A variant shares another side's build only if their variables are equal too. Nobody can see which variables a
    # build reads, and a test such as `make bench` builds as well.
    twins = (
        side.slot
        for side in others
        if side.source is branch.source
        and (side.build_args, recipe.for_the_build(side.env)) == (args, recipe.for_the_build(spec.env))
    )
    return SideSpec(spec.name, next(twins, slot), branch.source, args, spec.env)
