"""history.html in a browser."""

import json
from dataclasses import replace

import pytest

from pipeline.analysis.report import analyse
from pipeline.model.history import Links, Release
from pipeline.model.metrics import BUILT_IN
from plots.exports import history as files
from plots.html import history_page, report_page
from tests.support import synthetic
from tests.support.browser import PHONE, chromium, overflows, rows, settled, show, tap, visit  # noqa: F401
from tests.support.history_simulation import World, stepped

pytestmark = pytest.mark.xdist_group("history_page")

SUBJECT = "<img src=x onerror=alert(1)> Slower (#12)"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    times = stepped({3: 1.2, 8: 2.5, 15: 0.5}, 20)
    times[11] = None
    history = World(times).night()
    commits = tuple(
        replace(commit, subject=SUBJECT if commit.id == "8" else "Other", date="2026-01-01")
        for commit in history.commits
    )
    steps = tuple(replace(step, check=replace(step.check, comparison=step.commit.id)) for step in history.steps)
    links = Links("https://example.com/commit/{}", "https://example.com/pull/{}")
    folder = tmp_path_factory.mktemp("history")
    history_page.write(
        replace(history, commits=commits, steps=steps, links=links, comparisons={"8": "8/report.html"}), folder
    )
    return folder / history_page.FILE


def test_steps_come_worst_first_and_lead_to_their_commit_request_and_comparison(visit, path):  # noqa: F811
    page = visit(path)
    shown = rows(page, "Steps, new ones first")
    assert [row[0] for row in shown] == ["8", "3", "15"]
    assert shown[0][2] == SUBJECT
    assert shown[0][5].startswith("2.5× slower")
    links = page.get_by_role("table", name="Steps, new ones first").locator("tbody tr").first.locator("a")
    assert links.evaluate_all("links => links.map(link => link.getAttribute('href'))") == [
        "https://example.com/commit/8",
        "https://example.com/pull/12",
        "8/report.html",
    ]
    assert rows(page, "Broken commits") == [["11", "Other", "work", "does not build"]]
    assert [page.locator(f".history-chart {part}").count() for part in (".step.worse", ".step.better", ".broken")] == [
        2,
        1,
        1,
    ]
    page.locator(".history-chart a .step").hover()
    assert SUBJECT in page.get_by_role("tooltip").inner_text()
    assert rows(show(page, "#commits"), "Commits")[9][-1] == "broken work: does not build"


def test_a_step_after_a_broken_commit_is_blamed_on_both(visit, tmp_path):  # noqa: F811
    history = World([1, 1, None, 2, 2]).night()
    history = replace(history, commits=tuple(replace(commit, date="2026-01-01") for commit in history.commits))
    history_page.write(history, tmp_path)
    page = visit(tmp_path / history_page.FILE)
    page.locator(".history-chart .step").hover()
    assert "from 2 or 3" in page.get_by_role("tooltip").inner_text()
    blamed = [row[0] for row in rows(show(page, "#commits"), "Commits") if "slower, from 2 or 3" in row[-1]]
    assert blamed == ["3", "2"]


@pytest.mark.parametrize(("new", "order"), [(("3", "8"), ["8", "3"]), (("3",), ["3", "8"])])
def test_new_steps_are_marked_and_come_first(visit, tmp_path, new, order):  # noqa: F811
    history = World(stepped({3: 1.2, 8: 2.5}, 10)).night()
    steps = tuple(replace(step, is_new=step.commit.id in new) for step in history.steps)
    history_page.write(replace(history, steps=steps), tmp_path)
    shown = rows(visit(tmp_path / history_page.FILE), "Steps, new ones first")
    assert [(row[0], row[-1].startswith("new")) for row in shown] == [(commit, commit in new) for commit in order]


def test_an_old_step_is_new_again_once_another_metric_shows_it(visit, tmp_path):  # noqa: F811
    history = World([1, 2]).night()
    (step,) = history.steps
    memory = replace(step, result=replace(step.result, metric=BUILT_IN[2].name, definition=BUILT_IN[2]))
    history_page.write(replace(history, steps=(replace(step, is_new=False), memory)), tmp_path)
    assert [row[-1] for row in rows(visit(tmp_path / history_page.FILE), "Steps, new ones first")] == ["new"]


def test_every_format_says_what_is_not_settled(visit, tmp_path, capsys):  # noqa: F811
    history = World([1] * 7, pair_noise=0.5, failing={("drift", 6)}).night(most_commits=2)
    history = replace(history, commits=tuple(replace(commit, date="2026-01-01") for commit in history.commits))
    files.write(history, tmp_path, ["json", "md", "png", "html"])
    files.show(history, tmp_path)
    document, page = json.loads((tmp_path / "history.json").read_text()), visit(tmp_path / history_page.FILE)
    assert document["summary"] == (
        "No step confirmed in a sample of 2 of 6 commits; 4 not measured yet; drift from 0 to 6: work not comparable; "
        "2 undecided; 1 failed in some runs"
    )
    assert [(gap["first"], gap["last"], gap["count"]) for gap in document["gaps"]] == [("4", "5", 2), ("1", "2", 2)]
    for text in (capsys.readouterr().out, (tmp_path / "history.md").read_text(), page.locator("main").inner_text()):
        for phrase in (document["summary"], "Not measured yet", "4 to 5", "0..3", "Failed in some runs", "lost a race"):
            assert phrase in text
    marks = [page.locator(f".history-chart .{mark}").count() for mark in ("gap", "undecided", "intermittent", "broken")]
    assert marks == [2, 2, 1, 0]
    assert [page.locator(f".history-chart .{part}").count() for part in ("bridge", "band:not(.lone)")] == [2, 0]
    states = [row[-1] for row in rows(show(page, "#commits"), "Commits")]
    assert states[0].endswith("undecided; work failed in some runs: lost a race")
    assert states[1] == "not measured yet"


def test_the_choice_of_charts_lives_in_the_address_and_fits_a_phone(visit, path):  # noqa: F811
    page = visit(path, viewport=PHONE)
    assert not overflows(page)
    page.get_by_label("Test", exact=True).select_option("work")
    assert settled(page).url.endswith("#steps?case=work")
    assert "names a test that this page lacks" in show(page, "#steps?case=other").locator("main").inner_text()


def every_format(history, folder, capsys, page_of):
    """The page, and the texts of the terminal, history.md and the page."""
    files.write(history, folder, ["md", "png", "html"])
    files.show(history, folder)
    page = page_of(folder / history_page.FILE)
    markdown = (folder / "history.md").read_text().replace("\\", "")
    return page, (capsys.readouterr().out, markdown, page.locator("main").inner_text())


def test_a_drift_names_both_ends_and_its_release_is_on_the_chart(visit, tmp_path, capsys):  # noqa: F811
    history = World(stepped({3: 1.5}, 6)).night()
    drifts = tuple(span._replace(before=history.commits[2], name="v1.0") for span in history.drifts)
    history = replace(history, drifts=drifts, releases=(Release("v1.0", 2), Release("v0.9", None)))
    page, texts = every_format(history, tmp_path, capsys, visit)
    assert all("from v1.0 (2) to 6" in text for text in texts)
    assert rows(page, "Drift, measured directly")[0][:2] == ["v1.0 (2)", "6"]
    assert page.locator("text.release").all_text_contents() == ["v0.9 (earlier)", "v1.0"]
    assert page.locator("line.release").last.get_attribute("x1") == page.locator(".dot").nth(2).get_attribute("cx")


def test_a_step_and_its_comparison_show_the_same_seconds_and_say_why(visit, tmp_path, capsys):  # noqa: F811
    report = analyse(synthetic.recording({"work": {"baseline": [0.2] * 8, "feature": [0.443] * 8}}))
    result = replace(report.results[0], estimate_pct=66, lengthened=True)
    history = World([1, 2]).night()
    history = replace(history, steps=(replace(history.steps[0], result=result),))
    _, texts = every_format(history, tmp_path, capsys, visit)
    report_page.write(replace(report, results=(result,)), tmp_path)
    comparison = visit(tmp_path / "report.html")
    for text in (*texts, comparison.locator("main").inner_text()):
        for phrase in ("200 ms → ≈332 ms†", "≈ The first value", "† Both versions shared one CPU"):
            assert phrase in text
    details = show(comparison, "#test?test=work").locator("main").inner_text()
    assert "≈332 ms in place of the median of 443 ms†" in details


def test_the_change_sorts_worst_first_where_higher_is_better(visit, tmp_path):  # noqa: F811
    history = World(stepped({2: 1.2, 4: 0.5, 6: 0.8}, 7)).night()
    steps = tuple(
        replace(step, result=replace(step.result, definition=replace(step.result.definition, lower_is_better=False)))
        for step in history.steps
    )
    history_page.write(replace(history, steps=steps), tmp_path)
    page = visit(tmp_path / history_page.FILE, "#steps?steps.sort=-percent")
    assert [row[0] for row in rows(page, "Steps, new ones first")] == ["4", "6", "2"]


@pytest.mark.parametrize(
    ("mark", "phrases"),
    [
        (".broken", ["11 Other", "does not build"]),
        ("a .step", [f"8 {SUBJECT}", "2.5× slower", "Open the comparison"]),
        (".dot >> nth=5", ["5 Other", "against 0"]),
    ],
)
def test_a_tap_on_a_phone_shows_the_commit(visit, path, mark, phrases):  # noqa: F811
    page = visit(path, viewport=PHONE)
    tap(page.locator(f".history-chart {mark}"))
    text = page.locator(".history-caption:not(:empty)").inner_text()
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_an_undecided_commit_is_named_with_its_subject(visit, tmp_path):  # noqa: F811
    history = World([1, 1], pair_noise=0.5).night()
    history = replace(history, commits=tuple(replace(commit, subject="Tidy up") for commit in history.commits))
    history_page.write(history, tmp_path)
    page = visit(tmp_path / history_page.FILE)
    assert rows(page, "Undecided")[0][:2] == ["0..1", "Tidy up"]
    page.locator(".history-chart .undecided").click()
    assert page.locator(".history-caption").inner_text().startswith("1 Tidy up\nIts change is undecided.")
    assert show(page, "#commits").locator(".badge").all_inner_texts() == ["undecided"]
