"""`bisect`: find the commit between baseline and branch that brought a change."""

import logging
import math
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from pipeline.analysis.bisect import rules as rules
from pipeline.analysis.bisect.search import Search
from pipeline.analysis.verdicts.results import compare
from pipeline.commands.bisect.pairs import Pairs, trouble_in
from pipeline.commands.main.request import Request, make_request
from pipeline.commands.shared.options import Options, main_options
from pipeline.model.bisection import Bisection, Commit, Line, Outcome, Step
from pipeline.model.metrics import BUILT_IN
from pipeline.model.names import file_name, listing
from pipeline.model.report import Result
from pipeline.reports.assemble import make_report
from pipeline.secrets import Masker
from pipeline.targets.project import Project
from variants.git import history, revisions
from variants.git.revisions import Revision
from variants.system.errors import UsageError, did_you_mean

log = logging.getLogger(__name__)
_FEWEST_ROUNDS = 5


def search(flags: Namespace) -> tuple[Bisection | None, Path]:
    """What was found, unless this is a dry run, and the output folder."""
    try:
        return _search(flags)
    except UsageError as error:
        # The main command's messages name its own flag.
        raise UsageError(str(error).replace("--tests ", "--test ")) from None


def _search(flags: Namespace) -> tuple[Bisection | None, Path]:
    request = _request(_options(flags))
    project, folder = request.project, request.options.outdir
    ends = [side.source for side in request.sides if isinstance(side.source, Revision)]
    assert folder
    start, commits = _line(project, ends[0].commit, ends[1].commit)
    name = flags.test or request.tests[0].name
    if flags.dry_run:
        print(_dry_run(request, name, start, commits))
        return None, folder
    if not commits:
        return Bisection("unchanged", name, None, (Line(start, ()),), warnings=tuple(request.warnings)), folder
    log.info("Measuring the ends of %d commit(s): %s against %s", len(commits), commits[-1].short, start.short)
    return _bisect(request, Pairs(request, ends), start, commits, name, flags.metric), folder


def _bisect(
    request: Request, pairs: Pairs, start: Commit, commits: Sequence[Commit], name: str, metric: str | None
) -> Bisection:
    def candidates(results: Sequence[Result]) -> list[Result]:
        cells = [result for result in results if result.gates and metric in (None, result.metric)]
        # One command may yield many tests.
        return [cell for cell in cells if cell.test == name] or cells

    recording = pairs.run(start.id, commits[-1].id, lambda results: rules.open_at_the_ends(candidates(results)))
    results = compare(recording)
    cells = [cell for cell in candidates(results) if cell.change_pct is not None]
    if not cells:
        given = dict.fromkeys(result.metric for result in results if result.change_pct is not None)
        if given:
            raise UsageError(f"--metric: {name} gives no {metric}. It gives {', '.join(given)}.")
        raise UsageError(
            f"{name} must run at both ends, and does not: {trouble_in(recording) or 'it gave no value'}\n"
            "Name other ends with --baseline-ref and --branch-ref."
        )
    ends = rules.followed(cells)
    log.info("  %s %s %+.1f%% after %d rounds: %s", ends.case, ends.metric, ends.change_pct, ends.runs, ends.verdict)
    warnings = [*recording.experiment.warnings, *_not_followed(candidates(results), ends)]
    if not rules.has_changed(ends):
        line = Line(start, (*map(Step, commits[:-1]), Step(commits[-1], "measured", ends)))
        outcome: Outcome = "unchanged" if ends.verdict == "same" else "inconclusive"
        return Bisection(outcome, name, ends, (line,), warnings=tuple(warnings))
    project = request.project
    searcher = Search(pairs.follow(ends, recording), partial(_side_of, project), partial(_undoers, project))
    outcome, lines, decisive = searcher.run(start, commits, ends)
    found = Bisection(outcome, name, ends, tuple(lines), decisive)
    report = make_report(pairs.checks[found.commit.id]) if found.commit else None
    return replace(
        found, report=report, warnings=tuple(dict.fromkeys([*warnings, *(report.warnings if report else ())]))
    )


def _not_followed(cells: Sequence[Result], ends: Result) -> list[str]:
    """Other changes may have other causes. CPU time that moves with the wall time is no other change."""
    others = [
        f"{cell.case} {cell.metric} ({cell.verdict})"
        for cell in cells
        if cell.verdict in ("worse", "better", "failed")
        and cell is not ends
        and (cell.metric, cell.verdict, ends.metric) != ("cpu_s", ends.verdict, "wall_s")
    ]
    return [f"Not followed: {listing(others)}. Choose with --test 'NAME[SIZE]' and --metric."] if others else []


def _options(flags: Namespace) -> Options:
    if bool(flags.test) == bool(flags.args):
        raise UsageError("bisect follows one test. Give either --test NAME, or the target's own arguments after --.")
    judged = [metric.name for metric in BUILT_IN if metric.role == "judged"]
    if flags.metric not in (None, *judged):
        raise UsageError(
            f"--metric: there is no '{flags.metric}'.{did_you_mean(flags.metric, judged)} "
            f"These exist: {', '.join(judged)}."
        )
    options = main_options(flags)
    if any(isinstance(n, int) and n < _FEWEST_ROUNDS for n in (options.iterations, options.max_iterations)):
        raise UsageError(f"bisect needs at least {_FEWEST_ROUNDS} iterations to tell commits apart. Allow more.")
    folder = options.outdir or Path(f"plots-bisect-{file_name(flags.test or 'ad-hoc')}")
    return replace(options, tests=(flags.test,) if flags.test else (), outdir=folder)


def _request(options: Options) -> Request:
    request = make_request(options)
    tests = [test for test in request.tests if not test.skipped]
    if len(tests) > 1 and not any(test.yields_tests for test in tests):
        raise UsageError(f"--test '{options.tests[0]}' matches {', '.join(test.name for test in tests)}. Name one.")
    return replace(request, tests=tests)


def _code_paths(project: Project) -> list[str]:
    recipe = project.target.recipe
    return recipe.within([*recipe.measured, *filter(None, [recipe.requirements])])


def _line(project: Project, start: str, end: str) -> tuple[Commit, list[Commit]]:
    assert project.repository
    paths, mask = _code_paths(project), Masker()
    entries = [history.entry(project.repository, start), *history.line(project.repository, start, end, paths)]
    first, *commits = (Commit(**entry._replace(subject=mask(entry.subject))._asdict()) for entry in entries)
    return first, commits


def _side_of(project: Project, parent: str, other: str) -> tuple[Commit, list[Commit]] | str:
    assert project.repository
    try:
        # A shallow clone was deepened to the baseline only, and the side may have forked long before that.
        fork = revisions.merge_base(project.repository, other, parent, is_pull_request=False, offline=False)
    except UsageError:
        return f"it shares no history with {parent[:9]} here. If this clone is shallow, run 'git fetch --unshallow'"
    return _line(project, fork.commit, other)


def _undoers(project: Project, suspect: Commit, later: Sequence[Commit]) -> list[Commit]:
    assert project.repository
    first, *entries = (history.Entry(**asdict(commit)) for commit in (suspect, *later))
    by_id = {commit.id: commit for commit in later}
    return [by_id[found] for found in history.undoers(project.repository, first, entries, _code_paths(project))]


def _dry_run(request: Request, name: str, start: Commit, commits: Sequence[Commit]) -> str:
    def row(commit: Commit) -> str:
        return f"  {commit.short} {commit.date} {''.join(filter(str.isprintable, commit.subject))}"

    if not commits:
        return f"No commit after {start.short} changes the measured code; nothing would be measured."
    pairs, plan = 2 + math.ceil(math.log2(len(commits))), request.plan
    return "\n".join(
        [
            f"{request.project.target.name}, test {name}. Baseline:",
            row(start),
            f"{len(commits)} commit(s) to search:",
            *map(row, commits),
            f"About {pairs} pairs of commits, each for {'at most ' if plan.adaptive else ''}{plan.iterations} rounds",
        ]
    )
