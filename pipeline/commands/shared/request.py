"""A *request* is what the user asked for: the project, tests, sides and plan, checked before anything is built.

This module makes one from the options, and hands it to the engine.
"""

import logging
import secrets
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
from pipeline.model.gate import Condition, Policy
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
INTERRUPTED = "Interrupted. What was measured is kept. To go on, repeat the command with --resume."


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
    """The sides that --skip-unchanged has taken out of `sides`."""

    @property
    def has_nothing_to_run(self) -> bool:
        """Whether --skip-unchanged has left only the baseline."""
        return bool(self.unaffected) and len(self.sides) == 1

    @property
    def fail_on(self) -> tuple[Condition, ...]:
        """The gate's conditions. --fail-on replaces the configured ones, while --fail-on-regression only adds one."""
        report = self.options.report
        return (*report.conditions, *(self.project.policy.fail_on if report.fail_on is None else ()))

    @property
    def provenance(self) -> Provenance:
        command = ("perf-compare", *self.options.argv)
        return Provenance(self.suite, command, not self.options.no_baseline, tuple(self.warnings), self.unaffected)

    @property
    def conditions(self) -> Conditions:
        """Where and under which limits the engine runs the rounds. For the gate's conditions, see `fail_on`."""
        options = self.options
        return Conditions(
            self.project.workdir,
            options.slurm,
            options.cpus,
            jobs=1 if options.slurm else options.jobs,
            timeout_s=options.timeout,
            instrument_args=options.instrument_args,
            unexplained=unexplained,
            profiles_unchanged_cases_less=options.scalene_iterations is None,
            resume=options.resume,
            any_seed=options.seed is None,
        )


def make_request(options: Options) -> Request:
    """Find the project, select its tests, resolve the sides and plan the rounds."""
    # Secrets are withheld before anything else, because even resolving a pull request's requirements may run its code.
    if options.branch_is_pr and (names := withhold(options.pass_env)):
        log.info(
            "Withheld as possible secrets from the builds and tests of all versions: %s. To pass one on: "
            "--pass-env NAME",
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
    suite, tests = select_tests(project.target, options) if options.runs_tests else ("", [])
    builder = make_builder(project, options)
    if options.report.outdir:
        outdir.check(options.report.outdir)
    sides, warnings = resolve_sides(project, options)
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


def make_builder(project: Project, options: Options) -> Builder:
    environment = ready_environment(options.python) if options.python else None
    return Builder(project.repository, project.workdir, project.target.recipe, environment)


def _chosen_before(last: Experiment, project: Project) -> tuple[str, ...]:
    """The values of --tests that select the cases of the last run, so that a replot shows the same ones."""
    tests = project.target.suites[last.suite]
    current = {(test.name, size) for test in tests for size in test.sizes}
    cases = [(test.name, size) for test in last.tests for size in test.sizes if (test.name, size) in current]
    listed = tuple(f"{test.name}/" for test in tests if test.handling.can_be_narrowed)
    inner = [str(Case(test.name, size)) for test in last.tests if test.name.startswith(listed) for size in test.sizes]
    return () if len(cases) == len(current) else (*(f"{name}[{size}]" for name, size in cases), *inner)


def _plan(options: Options, last: Experiment | None) -> Plan:
    """Return the plan of the rounds. For a replot, `last` is the last experiment, whose plan the flags only amend."""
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
    """Add the configured thresholds and gating metrics to the plan. --threshold overrides all those thresholds."""
    thresholds = () if options.report.threshold else policy.thresholds
    general = next((rule.pct for rule in thresholds if not (rule.test or rule.metric)), plan.threshold_pct)
    exceptions = tuple(rule for rule in thresholds if rule.test or rule.metric)
    return replace(plan, threshold_pct=general, thresholds=exceptions, gating=policy.metrics)


def measure(request: Request, sides: Sequence[Side], store: Store) -> Recording:
    """Hand the request to the engine."""
    with errors_in_terms_of_flags(request):
        recording = experiment.measure(
            sides, request.tests, request.plan, store, request.conditions, request.provenance
        )
    if not recording.experiment.finished:
        log.warning(INTERRUPTED)
    return recording


@contextmanager
def errors_in_terms_of_flags(request: Request) -> Iterator[None]:
    """Catch the engine's errors about reuse and resuming, and add the flag that caused them and what to do instead.

    The engine cannot say that itself, since it knows nothing about flags.
    """
    try:
        yield
    except CannotReuseError as error:
        flag = "--skip-baseline" if error.side == request.sides[0].name else "--skip-branch"
        raise UsageError(f"{flag} {error}. Run once without {flag}.") from None
    except CannotResumeError as error:
        raise UsageError(
            f"--resume: {error}{_changed_files(error.stored, error.wanted, request.project.repository)} "
            f"It was started as: {shlex.join(error.stored.command)}\n"
            "Repeat that command on the same code, or leave --resume out to start again."
        ) from None


def _changed_files(old: Experiment, new: Experiment, repository: Repository | None) -> str:
    """A sentence with the files that differ between two experiments, for the first side in which any do."""
    for before, after in zip(old.variants, new.variants, strict=False):
        if repository and before.commit and after.commit:
            changed = repository.try_git("diff-tree", "-r", "--name-only", before.commit, after.commit)
            if changed:
                return f" Changed since: {listing(changed.splitlines())}."
    return ""
