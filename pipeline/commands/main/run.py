"""The main command and `demo`: build the sides, and measure them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.commands.main.unchanged import nothing_to_run, without_unchanged
from pipeline.commands.shared.building import built_sides
from pipeline.commands.shared.options import Options
from pipeline.commands.shared.request import Request, make_request, measure
from pipeline.commands.shared.sides import described
from pipeline.engine.kernels.builds import with_kernels
from pipeline.engine.sides import Side
from pipeline.engine.tasks import make_tasks
from pipeline.instruments import choosing, table
from pipeline.instruments.protocol import CaseSoFar
from pipeline.model.names import listing, plural
from pipeline.model.runs import Recording
from pipeline.reports.kernels import NOTHING_TO_GATE, check_comparable
from pipeline.store import outdir
from pipeline.store.experiments import Store
from pipeline.targets.demo import demo_repository
from pipeline.targets.suites import split_where_possible
from variants.system.errors import UsageError


def checked_request(options: Options) -> Request:
    """Make the request, check that its output folder is usable, and drop the sides that --skip-unchanged skips."""
    request = make_request(options)
    folder = _output_folder(request, [side.name for side in request.sides])
    outdir.check(folder)
    if not options.skip_unchanged:
        return request
    request = without_unchanged(request)
    if request.unaffected:
        # The folder is named after the branch, even if that is one of the sides that are left out.
        request = replace(
            request, options=replace(request.options, report=replace(request.options.report, outdir=folder))
        )
    return request


def run(request: Request) -> tuple[Recording, Path]:
    """Build and measure the sides. Return their runs and the output folder."""
    if request.has_nothing_to_run:
        return nothing_to_run(request), _output_folder(request, ())
    with built_sides(request) as (sides, store):
        names = [side.info.name for side in sides]
        last = store.newest() if request.options.replot else None
        if last and (dropped := [side.name for side in last.variants[2:] if side.name not in names]):
            warning = (
                f"The last run also had {', '.join(dropped)}. Those runs are kept; repeat their flags to see them."
            )
            request = replace(request, warnings=[*request.warnings, warning])
        request = replace(request, tests=list(map(split_where_possible, request.tests)))
        return measure(request, _with_kernels(request, sides, store), store), _output_folder(request, names)


def prepare(request: Request) -> str:
    """Build the sides and prepare their inputs and profilers, for --prepare-only. Return the message to print."""
    with built_sides(request) as (sides, _):
        # This scales the workloads and installs the profiler.
        make_tasks(sides, request.tests, request.conditions, profiler=request.plan.profiler_in_use)
    return "Prepared. To measure, repeat the command with --skip-build in place of --prepare-only."


def _with_kernels(request: Request, built: Sequence[Side], store: Store) -> list[Side]:
    """Add the GPU kernels of the builds. If the gate needs them and they cannot be had, say so before any round."""
    sides, inventories = with_kernels(built, request.project, store, has_baseline=not request.options.no_baseline)
    if "kernels" in request.fail_on and not request.options.no_baseline:
        if not inventories:
            raise UsageError(NOTHING_TO_GATE)
        check_comparable(inventories, [side.info.name for side in sides], gates=True)
    return sides


def for_demo(options: Options) -> Options:
    """Return the options of `demo`: the bundled repository, and few enough rounds for a first look."""
    repository = demo_repository()
    return replace(
        options,
        repo=repository,
        workdir=options.workdir or repository.parent / "work",
        baseline_dir=None,
        branch_dir=None,
        iterations=options.iterations or 8,
        scalene_iterations=3 if options.scalene_iterations is None else options.scalene_iterations,
        report=replace(options.report, outdir=options.report.outdir or Path("plots-demo")),
    )


def _output_folder(request: Request, names: Sequence[str]) -> Path:
    """Return the output folder that the user gave, or else one named after the branch. `names` are the sides' names."""
    if request.options.report.outdir:
        return request.options.report.outdir
    branch = names[0 if request.options.no_baseline else 1]
    return Path(re.sub(r"[^\w.-]", "-", f"plots-{request.suite}-{branch}"))


def dry_run(request: Request) -> str:
    """Return what --dry-run prints: the sides, the tests and the number of runs."""
    options = request.options
    lines = [f"{request.project.target.name}, suite {request.suite}"]
    lines += map(described, request.sides)
    lines += [f"  {side.name}: not affected, so it is not run" for side in request.unaffected]
    if request.has_nothing_to_run:
        return "\n".join(lines)
    lines.append("Tests:")
    for test in request.tests:
        sizes = "" if test.sizes == (None,) else f" {list(test.sizes)}"
        lines.append(f"  {test.name}{sizes}: {f'skipped, {test.skip_reason}' if test.skip_reason else test.shown}")
    cases = sum(len(test.sizes) for test in request.tests if not test.skip_reason)
    measured = (0 if options.skip_branch else len(request.sides) - 1) + (not options.skip_baseline)
    lines += _about_the_rounds(request, cases, measured)
    if measured == len(request.sides) > 1 and any(
        test.pairing in ("auto", "lockstep") and not (test.handling.runs_alone or test.skip_reason)
        for test in request.tests
    ):
        lines.append(
            "Each test is first checked for whether its versions can run at once on one CPU (lockstep). "
            "That takes about as long as three more iterations."
        )
    return "\n".join(lines)


def _about_the_rounds(request: Request, cases: int, sides: int) -> Iterator[str]:
    """Say how many runs there will be, and under which instruments."""
    options, plan = request.options, request.plan
    names = table.NAMES if plan.profiled_rounds else ()
    runs_python = request.project.target.python_program or any("{python}" in test.shown for test in request.tests)
    code = "python" if runs_python else "compiled"
    suiting = [name for name in names if table.instrument(name).profiler.code == code]
    first = [name for name in choosing.from_the_start(plan.profiler, has_baseline=True) if name in suiting]
    parts = ["1 untimed to warm up", f"{plan.iterations} timed"]
    parts += [f"{plan.profiled_rounds} under {choosing.titles([name])}" for name in first]
    runs = cases * sides * (1 + plan.iterations + plan.profiled_rounds * len(first))
    at_most = "At most " if plan.adaptive or options.replot else ""
    yield f"{at_most}{runs} runs: {plural(cases, 'test')} x {plural(sides, 'version')} x ({' + '.join(parts)})"
    if suites := [test.name for test in request.tests if test.handling.has_benchmarks]:
        yield f"The benchmarks of {listing(suites)} are listed only once it is built, so here it counts as one test."
    has_fewer = request.conditions.profiles_unchanged_cases_less and plan.profiled_rounds > 1
    if first and has_fewer and not (plan.adaptive or options.no_baseline):
        yield f"A test that turns out unchanged runs only once under {choosing.titles(first)}."
    if plan.profiled_rounds and plan.profiler == choosing.AUTO:
        on_change = choosing.wanted_for(CaseSoFar(changed=frozenset({"time"})))
        later = next(name for name in on_change if name in suiting and name not in first)
        which = "Each test" if options.no_baseline else "A test whose time changes"
        yield (
            f"{which} also has up to {plural(plan.profiled_rounds, 'run')} of each version under "
            f"{choosing.titles([later])}."
        )
