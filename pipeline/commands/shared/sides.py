"""From the flags to the sides of a comparison: first their revisions, then their builds."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pipeline.commands.shared.options import Options
from pipeline.model.runs import SideInfo
from pipeline.secrets import Masker
from pipeline.targets.project import Project
from variants.build.builds import Build, Builder
from variants.git import revisions, snapshot
from variants.git.repository import Repository
from variants.git.revisions import Revision
from variants.spec import BASELINE, VariantSpec, check_unique
from variants.system.cache import digest
from variants.system.errors import UsageError

BRANCH = "branch"


@dataclass(frozen=True)
class Side:
    name: str
    slot: str
    """Sides with the same slot share a worktree and a build."""
    source: Revision | Path
    build_args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)


def resolve_sides(project: Project, options: Options, warnings: list[str]) -> list[Side]:
    """The baseline, if there is one; then the branch; then the variants. Nothing is built."""
    branch = _branch(project, options, warnings)
    sides = [] if options.no_baseline else [_baseline(project, options, branch)]
    sides.append(branch)
    for spec in options.variants:
        sides.append(_variant(project, options, spec, branch, sides))
    check_unique([side.name for side in sides])
    if project.target.recipe.step is None and (given := [side for side in sides if side.build_args]):
        raise UsageError(
            f"{given[0].name} has build arguments ({' '.join(given[0].build_args)}), but {project.target.name} has "
            "no build step. Leave them out, or set build under [target] in perf-compare.toml."
        )
    return sides


def _repository(project: Project, needed_for: str) -> Repository:
    if project.repository is None:
        raise UsageError(f"{needed_for} needs a git repository. Name one with --repo, or give a folder for every side.")
    return project.repository


def _branch(project: Project, options: Options, warnings: list[str]) -> Side:
    if options.branch_dir:
        if options.branch_args or options.cmake_args:
            warnings.append("The branch is a ready folder, so build arguments have no effect on it.")
        return Side(BRANCH, BRANCH, options.branch_dir.resolve())
    repository = _repository(project, "The branch")
    if options.pr:
        name = f"pr{options.pr}"
        offline = options.skip_build or options.skip_branch
        revision = revisions.pull_request(repository, options.pr, project.base_branch, offline=offline)
    elif options.branch_ref:
        revision = revisions.resolve(repository, options.branch_ref, "--branch-ref")
        name = revision.commit[:9] if revision.commit.startswith(options.branch_ref) else options.branch_ref
    else:
        name = revisions.branch_name(repository)
        recipe = project.target.recipe
        paths = replace(recipe, homes=(project.place.home,)).within([".", *recipe.paths])
        # Also where our own messages go, as under nohup: that file grows, and --resume would find other code.
        logs = [Path(os.path.realpath(name)) for name in ("nohup.out", "/dev/stdout", "/dev/stderr")]
        ours = [project.workdir.root, *([options.outdir.resolve()] if options.outdir else []), *logs]
        revision = snapshot.working_tree(repository, paths, [path for path in ours if _holds_no_work(repository, path)])
        for path in snapshot.edited_submodules(repository, paths):
            warnings.append(f"Edits inside the submodule {path} are not measured. Commit them there first.")
    return Side(BRANCH if name == BASELINE else name, BRANCH, revision, options.cmake_args + options.branch_args)


def _holds_no_work(repository: Repository, folder: Path) -> bool:
    return repository.root in folder.parents and not repository.ask("ls-files", "--", str(folder))


def _baseline(project: Project, options: Options, branch: Side) -> Side:
    if options.baseline_dir:
        return Side(BASELINE, BASELINE, options.baseline_dir.resolve())
    repository = _repository(project, "The baseline")
    if options.baseline_ref:
        revision = revisions.resolve(repository, options.baseline_ref, "--baseline-ref")
    else:
        head = branch.source if isinstance(branch.source, Revision) else revisions.resolve(repository, "HEAD", "HEAD")
        revision = revisions.merge_base(
            repository, head.commit, project.base_branch, is_pull_request=bool(options.pr), offline=options.skip_build
        )
    return Side(BASELINE, BASELINE, revision, options.cmake_args)


def _variant(project: Project, options: Options, spec: VariantSpec, branch: Side, others: Sequence[Side]) -> Side:
    slot = f"variant {spec.name}"
    if spec.folder:
        return Side(spec.name, slot, spec.folder.resolve(), env=spec.env)
    if spec.ref:
        revision = revisions.resolve(_repository(project, "--variant-ref"), spec.ref, "--variant-ref")
        return Side(spec.name, slot, revision, options.cmake_args)
    if isinstance(branch.source, Path):
        if spec.build_args:
            raise UsageError(
                f"--variant-args {spec.name} has build arguments, but the branch is a ready folder. "
                "Build the variant yourself and name it with --variant-dir."
            )
        return replace(branch, name=spec.name, env=spec.env)
    args = options.cmake_args + spec.build_args
    twins = (side.slot for side in others if side.source is branch.source and side.build_args == args)
    return Side(spec.name, next(twins, slot), branch.source, args, spec.env)


def build_sides(sides: Sequence[Side], builder: Builder, options: Options, warnings: list[str]) -> dict[str, Build]:
    """A build for each side, by its name. With --skip-build, the branch has the name it was built under."""
    by_slot: dict[str, Build] = {}
    builds: dict[str, Build] = {}
    for side in sides:
        first = side.slot not in by_slot
        if first:
            by_slot[side.slot] = _build(side, builder, options, warnings)
        build = by_slot[side.slot]
        name = build.name if first and side.slot == BRANCH else side.name
        check_unique([*builds, name])
        builds[name] = replace(build, name=name)
    return builds


def _build(side: Side, builder: Builder, options: Options, warnings: list[str]) -> Build:
    if isinstance(side.source, Path):
        return builder.from_folder(side.name, side.source)
    only_identified = side.slot == BASELINE and options.skip_baseline
    if not options.skip_build:
        return builder.from_revision(side.slot, side.name, side.source, side.build_args, run_step=not only_identified)
    build = builder.last(side.slot, built=not only_identified)
    if build is None or build.revision is None:
        raise UsageError(
            f"--skip-build: there is no earlier build of {side.name} in the work folder. Run once without "
            "--skip-build; to redraw an output folder, use 'perf-compare report DIR'."
        )
    if build.revision.commit != side.source.commit:
        warnings.append(moved_on(side, build.name, build.revision.commit, "--skip-build"))
    if side.build_args and side.build_args != build.args:
        warnings.append(f"--skip-build: {side.name} was built with '{' '.join(build.args)}', not with what you typed.")
    return build


def moved_on(side: Side, name: str, measured: str, flag: str) -> str:
    now = f"{side.name} is at {side.source.commit[:9]}" if isinstance(side.source, Revision) else f"{side.source}"
    return f"The source has moved on: {now}, but with {flag} this report is about {name} at {measured[:9]}."


def masked(env: Mapping[str, str]) -> dict[str, str]:
    return {name: Masker(env).setting(f"{name}={value}").partition("=")[2] for name, value in env.items()}


def describe(build: Build, env: Mapping[str, str]) -> SideInfo:
    """The provenance of a side, as it is stored."""
    return SideInfo(
        name=build.name,
        commit=build.revision.commit if build.revision else None,
        origin=build.revision.origin if build.revision else str(build.folder),
        uncommitted=bool(build.revision and build.revision.uncommitted),
        env=masked(env),
        build_args=tuple(map(Masker(env).setting, build.args)),
        python=build.environment.version if build.environment else "",
        packages=build.environment.packages if build.environment else {},
        code_digest=build.code_digest,
        settings_digest=digest(env, build.args, build.recipe_digest),
    )
