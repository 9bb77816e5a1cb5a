"""What the user asked for, checked as far as it can be before anything is built."""

import re
import secrets
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.analysis.verdicts import stopping
from pipeline.commands.shared import sides as side_steps
from pipeline.commands.shared.options import Options
from pipeline.commands.shared.sides import Side
from pipeline.engine.reuse import History
from pipeline.measure.executors import check_executor
from pipeline.measure.profilers.profiling import check_scalene_args
from pipeline.model.runs import Experiment, Plan
from pipeline.secrets import Masker
from pipeline.store import outdir
from pipeline.targets.project import Project, find_project
from pipeline.targets.selection import AD_HOC, select_tests
from pipeline.targets.target import Test
from variants.build.builds import Builder
from variants.build.environments import ready_environment
from variants.git.revisions import Revision
from variants.system.errors import UsageError

DEFAULT_ITERATIONS = 10
DEFAULT_MAX_ITERATIONS = 30
DEFAULT_SCALENE_ITERATIONS = 5


@dataclass(frozen=True)
class Request:
    """All that can be known and checked before anything is built."""

    options: Options
    project: Project
    suite: str
    tests: Sequence[Test]
    sides: Sequence[Side]
    plan: Plan
    builder: Builder
    warnings: Sequence[str]
    undecided: stopping.Undecided = stopping.undecided


def make_request(options: Options) -> Request:
    check_scalene_args(options.scalene_args)
    check_executor(options)
    project = find_project(options)
    last = History(project.workdir.store, project.target.name).newest() if options.replot else None
    if last and last.suite == AD_HOC and not (options.suite or options.args or options.tests):
        raise UsageError(
            f"The last run was an ad-hoc test ({shlex.join(last.command)}). To replot it, repeat its arguments "
            "after --; or name a --suite."
        )
    if last and not (options.suite or options.args) and last.suite in project.target.suites:
        options = replace(options, suite=last.suite, tests=options.tests or _chosen_before(last, project))
    suite, tests = select_tests(project.target, options)
    environment = ready_environment(options.python) if options.python else None
    warnings = list(project.target.warnings)
    if options.outdir:
        outdir.check(options.outdir)
    sides = side_steps.resolve_sides(project, options, warnings)
    builder = Builder(project.repository, project.workdir, project.target.recipe, environment)
    request = Request(options, project, suite, tests, sides, _plan(options, last), builder, warnings)
    outdir.check(output_folder(request, [side.name for side in sides]))
    return request


def _chosen_before(last: Experiment, project: Project) -> tuple[str, ...]:
    """The --tests that gives the cases of the last run."""
    tests = project.target.suites[last.suite]
    current = {(test.name, size) for test in tests for size in test.sizes}
    cases = [(test.name, size) for test in last.tests for size in test.sizes if (test.name, size) in current]
    return () if len(cases) == len(current) else tuple(f"{name}[{size}]" for name, size in cases)


def _plan(options: Options, last: Experiment | None) -> Plan:
    """A replot asks for more rounds only where the flags do."""
    if last and options.iterations is None:
        plan = last.plan
    else:
        fixed = options.iterations or DEFAULT_ITERATIONS
        count = fixed if isinstance(fixed, int) else options.max_iterations or DEFAULT_MAX_ITERATIONS
        profiled = last.plan.scalene_iterations if last else min(count, DEFAULT_SCALENE_ITERATIONS)
        plan = Plan(
            count, options.iterations == "auto", profiled, seed=last.plan.seed if last else secrets.randbits(31)
        )
    typed = {"scalene_iterations": options.scalene_iterations, "threshold_pct": options.threshold, "seed": options.seed}
    return replace(plan, **{name: value for name, value in typed.items() if value is not None})  # type: ignore[arg-type]


def output_folder(request: Request, names: Sequence[str]) -> Path:
    branch = names[0 if request.options.no_baseline else 1]
    return request.options.outdir or Path(re.sub(r"[^\w.-]", "-", f"plots-{request.suite}-{branch}"))


def dry_run(request: Request) -> str:
    options, plan = request.options, request.plan
    lines = [f"{request.project.target.name}, suite {request.suite}"]
    for side in request.sides:
        source = side.source
        where = f"{source.commit[:9]} ({source.origin})" if isinstance(source, Revision) else str(source)
        settings = [*(f"{name}={value}" for name, value in side.env.items()), *side.build_args]
        lines.append(f"  {side.name}: {' '.join([where, *settings])}")
    lines.append("Tests:")
    for test in request.tests:
        sizes = "" if test.sizes == (None,) else f" {list(test.sizes)}"
        lines.append(f"  {test.name}{sizes}: {f'skipped, {test.skipped}' if test.skipped else test.shown}")
    cases = sum(len(test.sizes) for test in request.tests if not test.skipped)
    measured = (0 if options.skip_branch else len(request.sides) - 1) + (not options.skip_baseline)
    profiled = plan.scalene_iterations if request.project.target.entries else 0
    lines.append(
        f"{'At most ' if plan.adaptive or options.replot else ''}{cases * measured * (1 + plan.iterations + profiled)} "
        f"runs: {cases} cases x {measured} sides x (1 warm-up + {plan.iterations} bare + {profiled} under Scalene)"
    )
    return Masker(*(side.env for side in request.sides)).setting("\n".join(lines))
