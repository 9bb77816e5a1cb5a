"""`bisect`: find the commit between baseline and branch that brought a change."""

import logging
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from pipeline.analysis.bisect import rules
from pipeline.analysis.bisect.search import Search
from pipeline.analysis.verdicts.results import compare
from pipeline.commands.bisect.options import BisectOptions
from pipeline.commands.bisect.pairs import Pairs, change_in, trouble_in
from pipeline.commands.shared.commits import as_commits, code_paths
from pipeline.commands.shared.options import Options
from pipeline.commands.shared.request import Request, make_request
from pipeline.engine.experiment import holding
from pipeline.engine.tidying import tidy
from pipeline.model.bisection import Bisection, Line, Outcome, Step
from pipeline.model.commits import Commit
from pipeline.model.metrics import BUILT_IN
from pipeline.model.names import listing
from pipeline.model.report import Result
from pipeline.reports.assemble import make_report
from pipeline.targets.project import Project
from variants.git import history, revisions
from variants.git.revisions import Revision
from variants.system.errors import UsageError, did_you_mean
from variants.system.secrets.masking import Masker

log = logging.getLogger(__name__)


def search(options: BisectOptions) -> tuple[Bisection | str, Path]:
    """What was found, or the text of a dry run; and the output folder."""
    request = _request(options.comparison)
    _check_metric(options.metric, request)
    project, folder = request.project, request.options.report.outdir
    ends = [side.source for side in request.sides if isinstance(side.source, Revision)]
    assert folder
    start, commits = _line(project, ends[0].commit, ends[1].commit)
    name = options.test or request.tests[0].name
    if request.options.dry_run:
        return _dry_run(request, name, start, commits, options.max_commits), folder
    if not commits:
        warnings = tuple(map(Masker().setting, request.warnings))
        return Bisection("unchanged", name, None, (Line(start, ()),), warnings=warnings), folder
    log.info("Measuring the ends of %d commit(s): %s against %s", len(commits), commits[-1].short, start.short)
    pairs = Pairs(request, ends)
    found = _bisect(request, pairs, start, commits, name, options)
    found = replace(found, intermittent=pairs.failures.intermittent())
    with holding(project.workdir):
        tidy(project.workdir, project.repository)
    return found, folder


def _bisect(
    request: Request, pairs: Pairs, start: Commit, commits: Sequence[Commit], name: str, options: BisectOptions
) -> Bisection:
    metric = options.metric

    def candidates(results: Sequence[Result]) -> list[Result]:
        cells = [result for result in results if result.gates and metric in (None, result.metric)]
        # One command may yield many tests.
        return [cell for cell in cells if cell.test == name or cell.test.startswith(f"{name}/")] or cells

    recording = pairs.run(start.id, commits[-1].id, lambda results: rules.open_at_the_ends(candidates(results)))
    results = compare(recording)
    cells = [cell for cell in candidates(results) if cell.has_change]
    if not cells:
        given = dict.fromkeys(result.metric for result in results if result.has_change)
        if given:
            raise UsageError(f"--metric: {name} gives no {metric}. It gives {', '.join(given)}.")
        raise UsageError(
            f"{name} must run at both ends, and does not: {trouble_in(recording) or 'it gave no value'}\n"
            "Name other ends with --baseline-ref and --branch-ref."
        )
    ends = rules.followed(cells)
    log.info("  %s %s %s after %d rounds: %s", ends.case, ends.metric, change_in(ends), ends.runs, ends.verdict)
    warnings = [*recording.experiment.warnings, *_not_followed(candidates(results), ends)]
    if not rules.has_changed(ends):
        line = Line(start, (*map(Step, commits[:-1]), Step(commits[-1], "measured", ends)))
        outcome: Outcome = "unchanged" if ends.verdict == "same" else "inconclusive"
        return Bisection(outcome, name, ends, (line,), warnings=tuple(warnings))
    project = request.project
    searcher = Search(
        pairs.follow(ends, recording), partial(_side_of, project), partial(_undoers, project), options.max_commits
    )
    outcome, lines, decisive = searcher.run(start, commits, ends)
    found = Bisection(outcome, name, ends, tuple(lines), decisive)
    report = make_report(pairs.checks[found.commit.id]) if found.commit else None
    return replace(
        found, report=report, warnings=tuple(dict.fromkeys([*warnings, *(report.warnings if report else ())]))
    )


def _check_metric(metric: str | None, request: Request) -> None:
    """Only the runs can tell which metrics a program reports itself."""
    judged = [one.name for one in BUILT_IN if one.role == "judged"]
    if metric not in (None, *judged) and not any(test.traits.key for test in request.tests):
        raise UsageError(
            f"--metric: there is no '{metric}'.{did_you_mean(str(metric), judged)} These exist: {', '.join(judged)}."
        )


def _not_followed(cells: Sequence[Result], ends: Result) -> list[str]:
    """Other changes may have other causes. CPU time that moves with the wall time is no other change."""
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


def _request(options: Options) -> Request:
    request = make_request(options)
    tests = [test for test in request.tests if not test.skip_reason]
    if len(tests) > 1 and not any(test.traits.has_benchmarks for test in tests):
        raise UsageError(f"--test '{options.tests[0]}' matches {', '.join(test.name for test in tests)}. Name one.")
    return replace(request, tests=tests)


def _line(project: Project, start: str, end: str) -> tuple[Commit, list[Commit]]:
    assert project.repository
    paths = code_paths(project)
    entries = [history.entry(project.repository, start), *history.line(project.repository, start, end, paths)]
    first, *commits = as_commits(entries)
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
    return [by_id[found] for found in history.undoers(project.repository, first, entries, code_paths(project))]


def _dry_run(request: Request, name: str, start: Commit, commits: Sequence[Commit], most_later: int) -> str:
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
            f"Up to {min(most_later, len(commits) - 1)} more, to see that the change has stayed in the later commits",
        ]
    )
