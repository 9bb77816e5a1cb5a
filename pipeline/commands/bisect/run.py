"""`bisect`: find the commit between baseline and branch that brought a change."""

import logging
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial

from pipeline.analysis.bisect import rules
from pipeline.analysis.bisect.search import Search, Unmeasurable
from pipeline.analysis.shares import has_changed
from pipeline.commands.bisect.options import BisectOptions
from pipeline.commands.bisect.probes import Prober, change_in, first_failure
from pipeline.commands.shared.commits import as_commits, code_paths, commit_row
from pipeline.commands.shared.request import Request, make_request
from pipeline.engine.experiment import locked_workdir
from pipeline.engine.tidying import tidy
from pipeline.model.bisection import Bisection, Line, SearchedCommit
from pipeline.model.commits import Commit
from pipeline.model.metrics import BUILT_IN
from pipeline.model.names import listing, plural
from pipeline.model.report import Result
from pipeline.reports.assemble import make_report
from pipeline.targets.project import Project
from variants.git import history, revisions
from variants.git.revisions import Revision
from variants.system.errors import UsageError, did_you_mean
from variants.system.secrets.masking import Masker

log = logging.getLogger(__name__)


def search(options: BisectOptions) -> Bisection:
    request = _request(options)
    start, commits = _main_line(request)
    name = options.test or request.tests[0].name
    if not commits:
        warnings = tuple(map(Masker().setting, request.warnings))
        return Bisection("unchanged", name, None, (Line(start, ()),), warnings=warnings)
    log.info("Measuring the ends of %d commit(s): %s against %s", len(commits), commits[-1].short, start.short)
    prober, project = Prober(request), request.project
    ends, warnings = _measure_ends(prober, start, commits[-1], name, options.metric)
    if has_changed(ends):
        searcher = Search(
            partial(prober.measure, ends),
            partial(_side_of, project),
            partial(_possible_reverts, project),
            options.max_commits,
        )
        outcome, lines, decisive = searcher.run(start, commits, ends)
        found = Bisection(outcome, name, ends, tuple(lines), decisive)
    else:
        line = Line(start, (*map(SearchedCommit, commits[:-1]), SearchedCommit(commits[-1], "measured", ends)))
        found = Bisection("unchanged" if ends.verdict == "same" else "inconclusive", name, ends, (line,))
    report = make_report(prober.checks[found.commit.id]) if found.commit else None
    with locked_workdir(project.workdir):
        tidy(project.workdir, project.repository)
    warnings = tuple(dict.fromkeys([*warnings, *(report.warnings if report else ())]))
    return replace(found, report=report, warnings=warnings, intermittent=prober.intermittent())


def _measure_ends(
    prober: Prober, start: Commit, end: Commit, name: str, metric: str | None
) -> tuple[Result, tuple[str, ...]]:
    """Measure the first commit against the last, and choose the cell (case and metric) that the search will follow.

    Return that cell's result, and warnings. `name` and `metric` are the test and the metric that the user gave.
    """

    def candidates(all_cells: Sequence[Result]) -> list[Result]:
        cells = [cell for cell in all_cells if metric in (None, cell.metric)]
        # One command may yield many tests.
        return [cell for cell in cells if cell.test == name or cell.test.startswith(f"{name}/")] or cells

    all_cells, recording = prober.measure_ends(
        start.id, end.id, lambda cells: rules.open_at_the_ends(candidates(cells))
    )
    cells = [cell for cell in candidates(all_cells) if cell.has_change]
    if not cells:
        if given := dict.fromkeys(cell.metric for cell in all_cells if cell.has_change):
            raise UsageError(f"--metric: {name} gives no {metric}. It gives {', '.join(given)}.")
        raise UsageError(
            f"{name} must run at both ends, and does not: {first_failure(recording) or 'it gave no value'}\n"
            "Name other ends with --baseline-ref and --branch-ref."
        )
    ends = rules.followed(cells)
    rounds = plural(ends.runs, "round")
    log.info("  %s %s %s after %s: %s", ends.case, ends.metric, change_in(ends), rounds, ends.verdict)
    return ends, (*recording.experiment.warnings, *_not_followed(candidates(all_cells), ends))


def _check_metric(metric: str | None, request: Request) -> None:
    """Refuse an unknown --metric before measuring. A test that reports metrics itself must run first, so it passes."""
    judged = [known.name for known in BUILT_IN if known.role == "judged"]
    if metric not in (None, *judged) and not any(test.handling.key for test in request.tests):
        raise UsageError(
            f"--metric: there is no '{metric}'.{did_you_mean(str(metric), judged)} These exist: {', '.join(judged)}."
        )


def _not_followed(cells: Sequence[Result], ends: Result) -> list[str]:
    """Return a note that names the other cells which changed or failed, perhaps at another commit.

    `ends` is the cell that the search follows. A cell that merely moves with it, as CPU time does with wall time, is
    left out.
    """
    others = [
        f"{cell.case} {cell.metric} ({cell.verdict})"
        for cell in cells
        if cell.verdict in ("worse", "better", "failed")
        and cell is not ends
        and (cell.metric, cell.verdict, ends.metric) != ("cpu_s", ends.verdict, "wall_s")
        and not (
            (cell.case, cell.verdict) == (ends.case, ends.verdict)
            and ends.metric in (cell.definition.follows, cell.definition.part_of)
        )
    ]
    return [f"Not followed: {listing(others)}. Choose with --test 'NAME[SIZE]' and --metric."] if others else []


def _request(options: BisectOptions) -> Request:
    request = make_request(options.comparison)
    tests = [test for test in request.tests if not test.skip_reason]
    if len(tests) > 1 and not any(test.handling.has_benchmarks for test in tests):
        raise UsageError(f"--test '{options.test}' matches {', '.join(test.name for test in tests)}. Name one.")
    request = replace(request, tests=tests)
    _check_metric(options.metric, request)
    return request


def _main_line(request: Request) -> tuple[Commit, list[Commit]]:
    baseline, branch = (side.source.commit for side in request.sides if isinstance(side.source, Revision))
    return _line(request.project, baseline, branch)


def _line(project: Project, start: str, end: str) -> tuple[Commit, list[Commit]]:
    assert project.repository
    paths = code_paths(project)
    entries = [history.entry(project.repository, start), *history.line(project.repository, start, end, paths)]
    first, *commits = as_commits(entries)
    return first, commits


def _side_of(project: Project, parent: str, other: str) -> tuple[Commit, list[Commit]] | Unmeasurable:
    assert project.repository
    try:
        # A shallow clone was deepened only to the baseline, and the merged branch may have forked long before that.
        fork = revisions.merge_base(project.repository, other, parent, is_pull_request=False, offline=False)
    except UsageError:
        return Unmeasurable(
            f"it shares no history with {parent[:9]} here. If this clone is shallow, run 'git fetch --unshallow'"
        )
    return _line(project, fork.commit, other)


def _possible_reverts(project: Project, suspect: Commit, later: Sequence[Commit]) -> list[Commit]:
    assert project.repository
    first, *entries = (history.Entry(**asdict(commit)) for commit in (suspect, *later))
    by_id = {commit.id: commit for commit in later}
    return [by_id[found] for found in history.possible_reverts(project.repository, first, entries, code_paths(project))]


def dry_run(options: BisectOptions) -> str:
    """What --dry-run prints: the commits to search, and about how many pairs that takes."""
    request = _request(options)
    start, commits = _main_line(request)
    name = options.test or request.tests[0].name
    if not commits:
        return f"No commit after {start.short} changes the measured code; nothing would be measured."
    later = min(options.max_commits, len(commits) - 1)
    pairs, plan = 2 + math.ceil(math.log2(len(commits))), request.plan
    at_most = "at most " if plan.adaptive else ""
    return "\n".join(
        [
            f"{request.project.target.name}, test {name}. Baseline:",
            commit_row(start),
            f"{plural(len(commits), 'commit')} to search:",
            *map(commit_row, commits),
            f"About {pairs} pairs of commits, each for {at_most}{plural(plan.iterations, 'round')}",
            f"Up to {later} more, to see that the change has stayed in the later commits",
        ]
    )
