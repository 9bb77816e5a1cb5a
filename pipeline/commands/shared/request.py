"""What the user asked for, checked as far as it can be before anything is built, and its way to the engine."""

import logging
import secrets
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pipeline.commands.shared.options import Options
from pipeline.commands.shared.sides import SideSpec, resolve_sides
from pipeline.engine import experiment
from pipeline.engine.conditions import Conditions, Provenance
from pipeline.engine.resume import CannotResumeError
from pipeline.engine.reuse import CannotReuseError
from pipeline.engine.sides import Side
from pipeline.instruments.choosing import check_arguments
from pipeline.measure.slurm import cluster
from pipeline.model.gate import Policy
from pipeline.model.names import listing
from pipeline.model.runs import Case, Experiment, Plan, Recording, SideInfo
from pipeline.reports.hotspots import unexplained
from pipeline.store import outdir
from pipeline.store.experiments import Store
from pipeline.targets.project import Project, find_project
from pipeline.targets.selection import AD_HOC, select_tests
from pipeline.targets.test import Test
from variants.build.builder import Builder
from variants.build.environments import ready_environment
from variants.git.repository import Repository
from variants.system.errors import UsageError
from variants.system.secrets.withholding import withhold

log = logging.getLogger(__name__)
DEFAULT_ITERATIONS = 10
DEFAULT_MAX_ITERATIONS = 30
DEFAULT_PROFILED_ROUNDS = 5


@dataclass(frozen=True)
class Request:
    options: Options
    project: Project
    suite: str
    tests: Sequence[Test]
    sides: Sequence[SideSpec]
    plan: Plan
    builder: Builder
    warnings: Sequence[str]
    unaffected: tuple[SideInfo, ...] = ()

    @property
    def conditions(self) -> Conditions:
        options = self.options
        return Conditions(
            self.project.workdir,
            options.slurm,
            options.cpus,
            options.timeout,
            options.instrument_args,
            unexplained=unexplained,
            spares_unchanged=options.scalene_iterations is None,
            resume=options.resume,
            any_seed=options.seed is None,
        )


def make_request(options: Options) -> Request:
    # First of all, because even resolving a pull request's requirements may run its code.
    if options.branch_is_pr and (names := withhold(options.pass_env)):
        log.info(
            "Withheld as possible secrets from the builds and tests of all sides: %s. To pass one on: --pass-env NAME",
            ", ".join(names),
        )
    check_arguments(options.instrument_args, options.profiler)
    if options.slurm and not (options.prepare_only or options.replot):
        cluster.check(options.slurm)
    project = find_project(options)
    last = Store(project.workdir.store, project.target.name).newest() if options.replot else None
    if last and last.suite == AD_HOC and not (options.suite or options.args or options.tests):
        raise UsageError(
            f"The last run was an ad-hoc test ({shlex.join(last.command)}). To replot it, repeat its arguments "
            "after --; or name a --suite."
        )
    if last and not (options.suite or options.args) and last.suite in project.target.suites:
        options = replace(options, suite=last.suite, tests=options.tests or _chosen_before(last, project))
    suite, tests = select_tests(project.target, options)
    environment = ready_environment(options.python) if options.python else None
    if options.report.outdir:
        outdir.check(options.report.outdir)
    sides, warnings = resolve_sides(project, options)
    builder = Builder(project.repository, project.workdir, project.target.recipe, environment)
    warnings = [*project.target.warnings, *warnings]
    return Request(
        options,
        project,
        suite,
        tests,
        sides,
        _with_policy(_plan(options, last), project.policy, options),
        builder,
        warnings,
    )


def _chosen_before(last: Experiment, project: Project) -> tuple[str, ...]:
    """The --tests that gives the cases of the last run."""
    tests = project.target.suites[last.suite]
    current = {(test.name, size) for test in tests for size in test.sizes}
    cases = [(test.name, size) for test in last.tests for size in test.sizes if (test.name, size) in current]
    listed = tuple(f"{test.name}/" for test in tests if test.traits.is_listed_first)
    inner = [str(Case(test.name, size)) for test in last.tests if test.name.startswith(listed) for size in test.sizes]
    return () if len(cases) == len(current) else (*(f"{name}[{size}]" for name, size in cases), *inner)


def _plan(options: Options, last: Experiment | None) -> Plan:
    """A replot asks for more rounds only where the flags do."""
    if last and options.iterations is None:
        plan = last.plan
    else:
        fixed = options.iterations or DEFAULT_ITERATIONS
        count = fixed if isinstance(fixed, int) else options.max_iterations or DEFAULT_MAX_ITERATIONS
        profiled = last.plan.profiled_rounds if last else min(count, DEFAULT_PROFILED_ROUNDS)
        plan = Plan(
            count, options.iterations == "auto", profiled, seed=last.plan.seed if last else secrets.randbits(31)
        )
    typed = {
        "scalene_iterations": options.scalene_iterations,
        "threshold_pct": options.report.threshold,
        "seed": options.seed,
        "profiler": options.profiler or (last and last.plan.profiler),
    }
    return replace(plan, **{name: value for name, value in typed.items() if value is not None})  # type: ignore[arg-type]


def _with_policy(plan: Plan, policy: Policy, options: Options) -> Plan:
    """--threshold goes before every threshold of the configuration."""
    thresholds = () if options.report.threshold else policy.thresholds
    general = next((one.pct for one in thresholds if not (one.test or one.metric)), plan.threshold_pct)
    exceptions = tuple(one for one in thresholds if one.test or one.metric)
    return replace(plan, threshold_pct=general, thresholds=exceptions, gating=policy.metrics)


def measure(request: Request, sides: Sequence[Side], store: Store, conditions: Conditions) -> Recording:
    """Hand the request to the engine, and say what became of it in terms of the flags."""
    options = request.options
    command = ("perf-compare", *options.argv)
    provenance = Provenance(
        request.suite, command, not options.no_baseline, tuple(request.warnings), request.unaffected
    )
    try:
        recording = experiment.measure(sides, request.tests, request.plan, store, conditions, provenance)
    except CannotReuseError as error:
        flag = "--skip-baseline" if error.side == sides[0].info.name else "--skip-branch"
        raise UsageError(f"{flag} {error}. Run once without {flag}.") from None
    except CannotResumeError as error:
        raise UsageError(
            f"--resume: {error}{_changed_files(error.stored, error.wanted, request.project.repository)} "
            f"It was started as: {shlex.join(error.stored.command)}\n"
            "Repeat that command on the same code, or leave --resume out to start again."
        ) from None
    if not recording.experiment.finished:
        log.warning("Interrupted. The finished rounds are kept; the same command with --resume goes on.")
    return recording


def _changed_files(old: Experiment, new: Experiment, repository: Repository | None) -> str:
    for before, after in zip(old.variants, new.variants, strict=False):
        if repository and before.commit and after.commit:
            changed = repository.ask("diff-tree", "-r", "--name-only", before.commit, after.commit)
            if changed:
                return f" Changed since: {listing(changed.splitlines())}."
    return ""
