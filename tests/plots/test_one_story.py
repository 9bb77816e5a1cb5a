"""The terminal, the text files and the page say the same about one run."""

import json
import re
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from pipeline.analysis.report import analyse
from pipeline.model.runs import Run
from plots import formats
from plots.terminal import overview
from plots.wording import words
from tests.support import synthetic
from tests.support.browser import chromium, visit  # noqa: F401
from tests.support.sample_reports import with_experiment
from tests.support.synthetic import noisy

pytestmark = pytest.mark.xdist_group("one_story")

# ruff: noqa: F811

SAME = {"baseline": noisy(1, 10, 0.004), "pr": noisy(1, 10, 0.004, seed=1)}


@pytest.fixture
def told(tmp_path, capsys, visit):
    """told(report) gives what each format shows at first sight."""

    def told(report):
        formats.write(report, tmp_path, ["txt", "json", "md", "junit", "html"])
        overview.show(report)
        texts = {
            "terminal": capsys.readouterr().out,
            "summary.md": (tmp_path / "summary.md").read_text().partition("<details>")[0].replace("\\", ""),
            "junit.xml": "\n".join(ElementTree.parse(tmp_path / "junit.xml").getroot().itertext()),
            "report.html": visit(tmp_path / "report.html").locator("main").inner_text(),
        }
        if report.compared:
            texts["heatmap_summary.txt"] = (tmp_path / "heatmap_summary.txt").read_text()
        return texts

    return told


def lacking(texts, phrase):
    return [name for name, text in texts.items() if phrase not in text]


def crash(test, size=None, stderr="KeyError: 'grid'"):
    return Run(test, size, "pr", 11, "s", status="failed", reason="exited with 1", stderr=stderr)


def test_a_large_slowdown_in_larger_noise_is_inconclusive_everywhere(told, tmp_path):
    sides = {"baseline": [0.6, 1.4, 0.8, 1.2], "pr": [1.9, 0.8, 1.5, 1.1]}
    texts = told(analyse(synthetic.recording({"work": sides})))
    assert all(re.search("1 inconclusive|1 test undecided", text) for text in texts.values())
    # The geometric mean of the four ratios; the medians are 30% apart.
    assert not lacking(texts, "+32.8%")
    assert not any(re.search(r"(?i)no change|1 same|1 worse", text) for text in texts.values())
    assert json.loads((tmp_path / "report.json").read_text())["results"][0]["verdict"] == "inconclusive"


def test_one_iteration_shows_the_change_and_how_many_a_verdict_takes(told):
    texts = told(analyse(synthetic.recording({"work": {"baseline": [4.0], "pr": [4.25]}})))
    assert all(re.search("1 inconclusive|1 test undecided", text) for text in texts.values())
    assert not lacking(texts, "at least 3 iterations")
    # 6.25 is a tie, which Python and JavaScript round apart.
    assert not lacking(texts, "+6.2%")
    assert not any("6.3%" in text for text in texts.values())


def test_a_crash_in_one_run_of_many_is_never_a_speed_up(told):
    sides = {"baseline": noisy(2, 10), "pr": noisy(1, 10)}
    texts = told(analyse(synthetic.recording({"work": sides}, extra=[crash("work")])))
    assert all(re.search("1 (test )?failed", text) for text in texts.values())
    assert not lacking(texts, "KeyError: 'grid'")
    assert not any(re.search(r"better|-\d+\.\d%", text) for text in texts.values())


def test_a_test_that_crashes_at_every_size_leaves_room_for_another(told):
    crashes = [*(crash("parse", size) for size in range(1, 7)), crash("render", stderr="MemoryError")]
    texts = told(analyse(synthetic.recording({"work": SAME}, extra=crashes)))
    assert lacking(texts, "MemoryError") == []
    assert "5 more failures" in texts["terminal"]


def test_tests_that_share_a_traceback_are_all_named(told):
    crashes = [crash(test, stderr="Traceback:\nKeyError: 'grid'") for test in ("parse", "render", "export")]
    texts = told(analyse(synthetic.recording({"work": SAME}, extra=crashes)))
    for name in ("terminal", "summary.md", "report.html"):
        assert texts[name].count("KeyError") == 1, name
        assert "Same traceback in: render, export." in texts[name], name
        assert "more failure" not in texts[name], name


def test_a_crash_that_the_baseline_shares_is_told_once(told):
    texts = told(analyse(synthetic.recording({"t": SAME}, extra=[replace(crash("t"), variant="baseline"), crash("t")])))
    for name in ("terminal", "summary.md"):
        assert "t: baseline and pr exited with 1" in texts[name]
        assert texts[name].count("KeyError") == 1 and "ore failure" not in texts[name]


def test_values_too_coarse_to_judge_say_so_and_ask_for_no_more_iterations(told):
    sides = {"baseline": [0.02] * 8, "pr": [0.01] * 8}
    texts = told(analyse(synthetic.recording({"tiny": sides}, metric="peak_bw_gbs")))
    assert not any("iterations" in text for text in texts.values())
    assert not lacking(texts, "too coarsely")


def test_a_cell_without_a_ratio_says_why(told):
    absent = Run("huge", None, "pr", 1, "s", status="missing", reason="the recording is too large")
    values = {"idle": {"baseline": [0.0] * 5, "pr": [1.0] * 5}, "huge": {"baseline": noisy(1, 5)}}
    texts = told(analyse(synthetic.recording(values, extra=[absent])))
    assert all(
        re.search("1 missing, 1 inconclusive|1 test undecided, 1 in one version", text) for text in texts.values()
    )
    assert not lacking(texts, "the baseline is zero")
    assert not lacking(texts, "the recording is too large")
    assert not any(re.search(r"\binf\b|Infinity|NaN|0\.0%", text) for text in texts.values())


def test_an_interrupted_run_passes_nowhere(told, tmp_path, visit):
    texts = told(analyse(with_experiment(synthetic.recording({"work": SAME}), finished=False)))
    assert not lacking(texts, "interrupted")
    assert texts["summary.md"].splitlines()[0].startswith("## ⚠️")
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("errors") == "1"
    assert visit(tmp_path / "report.html").locator(".answer.warning h2").inner_text().endswith("(interrupted)")


def test_a_doubt_about_every_cell_is_not_buried_under_notes_on_single_tests(told):
    report = analyse(synthetic.recording({f"t{number}": SAME for number in range(9)}, paired=False))
    notes = tuple(f"{test.name}: it is slower at middle sizes" for test in report.tests)
    assert not lacking(told(replace(report, warnings=(*notes, *report.warnings))), "were not interleaved")


def test_a_single_build_has_values_and_failures_but_no_verdicts(told):
    recording = synthetic.recording({"work": {"pr": [2.125] * 3}}, extra=[crash("broken")])
    texts = told(analyse(with_experiment(recording, has_baseline=False)))
    assert not lacking(texts, "2.12")
    assert not lacking(texts, "KeyError: 'grid'")
    assert not any(re.search("missing|inconclusive", text) for text in texts.values())
    assert re.search(r"broken +wall_s +failed", texts["terminal"])


def test_each_overall_figure_names_its_own_number_of_cases():
    kernels = {f"kernel{n}": {"baseline": [{"kernel_us": 1}], "pr": [{"kernel_us": 2}]} for n in range(3)}
    report = analyse(synthetic.recording({**{name: {"baseline": [1], "pr": [1.5]} for name in "ab"}, **kernels}))
    line = words.overall_line(report, "pr")
    assert "wall_s +50.0% over 2 tests" in line and "kernel_us +100.0% over 3 tests" in line


def test_unchanged_cases_are_counted_and_listed_only_on_request(capsys):
    report = analyse(synthetic.recording({f"case{number}": SAME for number in range(45)}))
    overview.show(replace(report, warnings=()))
    shown = capsys.readouterr().out
    assert shown.startswith("pr: no change beyond 5% in 45 tests") and "case44" not in shown
    overview.show(report, full_table=True)
    assert re.search("case44 +wall_s .* same", capsys.readouterr().out)


@pytest.mark.parametrize("columns", [60, 100, 160])
def test_the_table_fits_a_terminal_without_breaking_a_name_or_a_number(capsys, monkeypatch, columns):
    sides = {"baseline": noisy(2, 8, 0.2), "pr4574": noisy(12, 8), "one-thread": noisy(2, 8, 0.2, seed=1)}
    report = analyse(synthetic.recording({("analyze-speed-of-light", 1000): sides}, metric="peak_rss_mb"))
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    overview.show(report, full_table=True)
    _, table, changes, *_ = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out).split("\n\n")
    assert max(map(len, (*table.splitlines(), *changes.splitlines()))) <= columns
    assert re.search(r"analyze-speed-of-light \[1000\] on pr4574\s+1.96 MB → ≈11.9 MB  6.1× more", changes)
    assert ("Baseline" in table) == (columns > 60)
    for result in report.results:
        parts = (str(result.case), result.variant, words.interval(result.interval_pct), words.verdict_text(result))
        assert re.search(".*".join(map(re.escape, parts)), table, re.DOTALL)
