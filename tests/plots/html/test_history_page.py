"""history.html in a browser."""

import json
from dataclasses import replace

import pytest

from pipeline.model.history import Links
from plots.exports import history as files
from plots.html import history_page
from tests.support.browser import PHONE, chromium, overflows, rows, settled, show, visit  # noqa: F401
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
    assert rows(page, "Stepped over") == [["11", "work", "does not build"]]
    assert [page.locator(f".history-chart {part}").count() for part in (".step.worse", ".step.better", ".broken")] == [
        2,
        1,
        1,
    ]
    page.locator(".history-chart a .step").hover()
    assert SUBJECT in page.get_by_role("tooltip").inner_text()
    assert rows(show(page, "#commits"), "Commits")[9][-1] == "work: does not build"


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


def test_every_format_says_what_is_not_settled(visit, tmp_path, capsys):  # noqa: F811
    history = World([1] * 7, pair_noise=0.5, failing={("drift", 6)}).night(most_commits=2)
    history = replace(history, commits=tuple(replace(commit, date="2026-01-01") for commit in history.commits))
    files.write(history, tmp_path, ["json", "md", "png", "html"])
    files.show(history, tmp_path)
    document, page = json.loads((tmp_path / "history.json").read_text()), visit(tmp_path / history_page.FILE)
    assert document["summary"] == (
        "No step confirmed in a sample of 2 of 6 commits; 4 not measured yet; drift since 0: work not comparable; "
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
    page.get_by_label("Case", exact=True).select_option("work")
    assert settled(page).url.endswith("#steps?case=work")
    assert "names a case that this page lacks" in show(page, "#steps?case=other").locator("main").inner_text()
