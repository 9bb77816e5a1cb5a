"""report.html, used as a reviewer uses it, for reports of every kind."""

import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from pipeline.analysis.report import analyse
from pipeline.model.runs import Recording, Run, SideInfo
from plots.html import report_page
from plots.html.report_provenance import provenance
from plots.wording import amounts, story, words
from tests.support import sample_reports, synthetic
from tests.support.browser import LAPTOP, PHONE, chromium, overflows, rows, settled, show, tap, visit  # noqa: F401
from tests.support.program import CONFIG
from tests.support.sample_reports import with_experiment

pytestmark = pytest.mark.xdist_group("report_page")

# ruff: noqa: F811

BEYOND_THE_EDGE_WITHOUT_A_CUE = """async () => {
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
    const isCut = (box) => box.scrollWidth > box.clientWidth && box.previousSibling.hidden;
    return [...document.querySelectorAll(".table-scroll")].filter(isCut).length;
}"""
HOSTILE = "{}</script><img src=x onerror=alert(1)>&#?=\"'" + "W" * 60


@pytest.fixture
def opened(tmp_path, visit):
    def opened(report, address="", **settings):
        report_page.write(report, tmp_path)
        return visit(tmp_path / "report.html", address, **settings)

    return opened


@pytest.fixture(scope="module")
def troubled():
    return sample_reports.troubled()


def card(page, title):
    return page.locator(".card").filter(has=page.get_by_role("heading", name=title))


def click(page, locator):
    locator.click()
    return settled(page)


def first_column(page):
    return [row[0] for row in rows(page, "Heatmap")]


def test_it_opens_with_the_answer_and_ends_with_the_notes(opened, troubled):
    long = "Outliers: " + "; ".join(f"test-{number} has some" for number in range(40))
    first, *others = troubled.explanations
    doubted = replace(first, hotspots=(replace(first.hotspots[0], caveat="few samples"), *first.hotspots[1:]))
    report = replace(troubled, warnings=("short", long), tripped=("worse",), explanations=(doubted, *others))
    page = opened(with_experiment(report, finished=True))
    assert page.locator("main h2").all_inner_texts() == [
        story.headline(with_experiment(report, finished=True)),
        *("Changed (3)", "Failed", "Output differs (1)", "Undecided", "Skipped (1)", "Notes (2)"),
        "How it was measured",
    ]
    assert page.locator(".answers .notice").inner_text() == "The gate trips: something is worse."
    assert card(page, "Changed").locator(".subject a").all_inner_texts() == ["slowest", "slower", "faster"]
    assert page.locator(".metric-line strong").all_inner_texts() == [story.change(r.lead) for r in story.rows(report)]
    assert "1.00 s → 2.00 s" in page.locator(".changed").first.inner_text()
    assert "doubtful: few samples" in page.locator(".changed", has_text=first.case.test).last.inner_text()
    assert "KeyError: 'grid'" in card(page, "Failed").inner_text()
    assert "Undecided: noisy (" in card(page, "Undecided").inner_text()
    assert page.locator(".next-step code").inner_text().startswith("perf-compare --tests '*' --resume --iterations")
    assert "Unchanged: 1 test." in page.locator("main").inner_text()
    assert "no GPU" in card(page, "Skipped").inner_text()
    assert "test-39" not in card(page, "Notes").inner_text()
    page.locator(".note summary").click()
    assert " ".join(card(page, "Notes").inner_text().split()) == f"Notes (2) short {long}"


def test_the_first_regression_is_on_the_first_screen_under_any_number_of_notes(opened):
    page = opened(replace(sample_reports.curves(8, variants=2), warnings=tuple(f"{n} doubt. " * 60 for n in range(30))))
    for screen in ({"width": 1280, "height": 800}, {"width": 360, "height": 640}):
        page.set_viewport_size(screen)
        box = page.locator(".metric-line.worse strong").first.bounding_box()
        assert box["y"] + box["height"] < screen["height"] and box["x"] + box["width"] < screen["width"]
    page.get_by_role("button", name="Show 24 more").click()
    click(page, page.locator(".subject a").first).go_back()
    assert settled(page).locator(".note").count() == 30


def test_a_side_that_is_not_affected_has_its_answer_and_nothing_else(opened, troubled):
    baseline, branch = troubled.experiment.variants
    experiment = replace(troubled.experiment, variants=(baseline,), unaffected=(branch,), tests=(), finished=True)
    report = analyse(Recording(experiment, ()))
    assert "not affected" in story.headline(report)
    assert opened(report).locator("main").inner_text() == story.headline(report)


def test_a_failure_of_the_baseline_alone_is_not_the_branchs(opened):
    crash = Run("work", None, "baseline", 4, "s", status="failed", reason="exited 1")
    page = opened(analyse(synthetic.recording({"work": {"baseline": [1] * 3, "feature": [1] * 4}}, extra=[crash])))
    assert "1 test failed on the baseline only" in page.locator(".answer.warning").inner_text()
    assert rows(show(page, "#heatmap"), "Heatmap") == [["work", "baseline failed", "baseline failed"]]


def test_a_case_counts_once_and_shows_what_it_trades(opened):
    def runs(wall_s, peak_rss_mb):
        return [
            {"wall_s": wall_s * noise, "peak_rss_mb": peak_rss_mb * noise}
            for noise in synthetic.noisy(1, 8, seed=wall_s)
        ]

    page = opened(analyse(synthetic.recording({"cache": {"baseline": runs(2, 100), "feature": runs(1, 300)}})))
    assert page.locator("main h2").all_inner_texts()[:2] == [
        "feature: 1 test worse; output not compared",
        "Changed (1)",
    ]
    assert page.locator(".metric-line.worse > span").first.inner_text() == "Peak memory"
    assert page.locator(".metric-line.better strong").inner_text().endswith("faster")


def test_too_few_runs_are_not_called_no_change(opened):
    def summary(runs):
        sides = {"baseline": synthetic.noisy(1, runs, 0.002), "feature": synthetic.noisy(1, runs, 0.002, seed=1)}
        return opened(analyse(synthetic.recording({"work": sides}))).locator("main").inner_text()

    few, enough = summary(1), summary(10)
    assert few.startswith("feature: not proven") and "Unchanged" not in few
    assert enough.startswith("feature: no change beyond 5% in 1 test") and "Undecided" not in enough


def test_the_page_shows_the_verdict_it_is_given_and_makes_none(opened, troubled):
    (result,) = troubled.results_of["slowest"]
    given = replace(result, verdict="same", estimate_pct=560, interval_pct=(-100, 48516519441), threshold_pct=12)
    page = opened(replace(troubled, results=(given,)), "#heatmap")
    assert rows(page, "Heatmap") == [["slowest", "same", "6.6× slower\nsame"]]
    assert "within 12%" in page.locator("main").inner_text()
    assert rows(show(page, "#test?test=slowest"), "Results")[0][1:4] == ["same", "6.6× slower", "too wide to use"]
    show(page, "#heatmap")
    assert page.locator(".worse").count() == 0


def test_every_cell_of_eight_variants_agrees_with_the_report(opened):
    report = analyse(synthetic.large(12, variants=8, sizes=(10, 2.5)))
    page = opened(report, "#heatmap")
    columns = [(variant, metric) for variant in report.compared for metric in words.metrics_of(report, report.judged)]
    shown = {(row[0], *key): text for row in rows(page, "Heatmap") for key, text in zip(columns, row[2:], strict=True)}

    def change(result):
        return amounts.change(result) if amounts.factor(result) else words.percent(result.estimate_pct)

    assert shown == {(str(r.case), r.variant, r.metric): f"{change(r)}\n{r.verdict}" for r in report.judged}
    page.get_by_label("Version").select_option("variant-3")
    settled(page).get_by_label("Metric").select_option("cpu_s")
    assert {row[0]: row[2:] for row in rows(settled(page), "Heatmap")} == {
        case: [text] for (case, *column), text in shown.items() if column == ["variant-3", "cpu_s"]
    }
    click(page, page.get_by_role("link", name="test-0 [10]"))
    assert page.get_by_role("group", name="Version").locator("[aria-pressed=true]").inner_text().startswith("variant-3")
    click(page, page.get_by_role("link", name="Heatmap"))
    click(page, page.get_by_role("row", name="test-11 [2.5]").locator(".cell a"))
    assert [text.split()[0] for text in page.locator("[aria-pressed=true]").all_inner_texts()[:2]] == [
        "2.5",
        "variant-3",
    ]
    assert page.locator("tr[aria-current=true] td").first.inner_text() == "CPU time"


def test_the_heatmap_sorts_and_filters_and_back_returns_to_it_as_it_was(opened, troubled):
    page = opened(troubled, "#heatmap")
    assert first_column(page) == ["broken", "slowest", "slower", "faster", "added", "noisy", "steady"]
    page.get_by_label("Verdict").select_option("output differs")
    assert first_column(settled(page)) == ["faster"]
    page.get_by_label("Verdict").select_option("")
    settled(page).get_by_role("button", name="Test").click()
    page.get_by_label("Filter").fill("slow")
    assert first_column(page) == ["slower", "slowest"]
    click(page, page.locator(".cell a").first).go_back()
    assert first_column(settled(page)) == ["slower", "slowest"]


def test_a_column_sorts_worst_first_where_higher_is_better_and_filters_in_percent(opened):
    page = opened(sample_reports.curves(4), "#heatmap")
    for query in ("lat > 10", "lat>10%", "variant-1 bw<-10"):
        page.get_by_label("Filter").fill(query)
        assert first_column(page) == ["put-0"], query
    page.get_by_label("Filter").fill("")
    page.get_by_role("button", name="bw").click()
    assert first_column(page)[::3] == ["put-0", "put-1"]


def test_a_fall_to_a_third_is_worse_than_a_doubling(opened):
    def sides(metric, factor):
        return {"baseline": [{metric: 100}] * 8, "feature": [{metric: 100 * factor}] * 8}

    changes = {"double": ("wall_s", 2), "third": ("peak_bw_gbs", 1 / 3), "fifth-off": ("peak_bw_gbs", 0.8)}
    page = opened(analyse(synthetic.recording({test: sides(*change) for test, change in changes.items()})))
    assert card(page, "Changed").locator(".subject a").all_inner_texts() == ["third", "double", "fifth-off"]
    assert first_column(show(page, "#heatmap")) == ["third", "double", "fifth-off"]


def test_a_test_is_reached_by_keyboard_alone(opened, troubled):
    page = opened(troubled)
    for keys in (["Tab"] * 4 + ["Enter"], ["Tab"] * 8 + ["ArrowDown", "ArrowRight", "Enter"]):
        for key in keys:
            page.keyboard.press(key)
        settled(page)
    assert page.url.endswith("#test?test=slowest&variant=feature&metric=wall_s")
    assert page.evaluate("document.activeElement.id") == "view"


def test_a_test_shows_its_interval_and_every_sample_with_outliers_marked(opened, troubled):
    page = opened(troubled, "#test?test=slowest")
    (result,) = troubled.results_of["slowest"]
    assert rows(page, "Results")[0][:4] == [
        *("Wall time", "worse", amounts.change(result)),
        " to ".join(map(words.percent, result.interval_pct)),
    ]
    assert (page.locator(".sample").count(), page.locator(".outlier").count()) == (15, 1)
    page.get_by_text("Samples as a table").click()
    assert rows(page, "Samples")[6:] == [["7", "0.999", "1.998"], ["8", "1.003", "outlier 9"]]


def test_a_tap_on_a_sample_shows_its_value_until_the_next_touch(opened, troubled):
    page = opened(troubled, "#test?test=slowest", viewport=PHONE)
    tap(page.locator(".outlier"))
    settled(page)
    assert page.get_by_role("tooltip").inner_text(timeout=5000).startswith("feature, round 8\n9 s")
    tap(page.locator("#samples .legend"))
    page.get_by_role("tooltip").wait_for(state="hidden")


def test_a_test_shows_its_diff_its_failure_or_why_it_was_skipped(opened, troubled):
    page = opened(troubled, "#test?test=faster")
    assert page.locator(".diff .added").last.inner_text().strip() == "+total 11"
    assert "KeyError: 'grid'" in card(show(page, "#test?test=broken"), "Failures").inner_text()
    assert "Skipped: no GPU" in show(page, "#test?test=on-gpu").locator("main").inner_text()
    assert "no test of the name" in show(page, "#test?test=constructor").locator("main").inner_text()


def test_a_test_with_named_rows_lists_them_and_marks_the_one_that_failed(repo, visit):
    config = CONFIG + "judge_process = false\n[tests.work.metrics.speed]\nbetter = 'higher'\n"
    config += "pattern = '(?P<row>Copy|Add) (?P<value>\\S+)'\n"
    program = "print('Copy 100\\nAdd {}')"
    repo.branch_from({"perf-compare.toml": config, "tool.py": program.format(1)}, {"tool.py": program.format("nan")})
    repo.run("--iterations", 5, "--scalene-iterations", 0, "--pairing", "sequential", "--formats", "html")
    page = visit(repo.outdir / "report.html", "#test?test=work")
    assert "No run" not in page.locator("main").inner_text()
    assert [(row[0], row[2]) for row in rows(page, "Reported results")] == [
        ("work/Add", "failed"),
        ("work/Copy", "same"),
    ]
    assert "'nan'" in card(click(page, page.get_by_role("link", name="work/Add")), "Failures").inner_text()


def test_a_cause_leads_to_its_source_lines(opened, troubled):
    page = opened(troubled)
    click(page, card(page, "Changed").get_by_role("link", name="src/parser.py:10").first)
    (hotspot,) = next(one for one in troubled.explanations if one.case.test == "slowest").changes
    line = page.locator(".hotspot[open] .hot")
    assert line.inner_text().strip() == f"10 +{hotspot.source}"
    assert 0 < line.bounding_box()["y"] < page.viewport_size["height"]
    assert [row[5] for row in rows(show(page, "#hotspots"), "Hotspots")] == ["slowest", "faster", "slower"]


def test_the_flame_graph_is_to_scale_and_its_zoom_is_in_the_link(opened, troubled):
    page = opened(troubled, "#test?test=slowest")
    tree = next(one for one in troubled.explanations if one.case.test == "slowest").tree
    changed, same, *_ = tree.children

    def box(page, node):
        return page.locator(".flame").get_by_role("button", name=f"{node.name} {node.file}")

    def share(page, node):
        return box(page, node).bounding_box()["width"] / page.locator(".flame").bounding_box()["width"]

    assert share(page, same) == pytest.approx(same.value_s / tree.value_s, abs=0.002)
    assert [box(page, node).get_attribute("class") for node in (changed, same)] == ["worse", "same"]
    box(page, tree).focus()
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    page.reload()
    assert share(settled(page), same) == pytest.approx(1, abs=0.002)
    assert box(page, changed).count() == 0
    assert f"feature: {same.value_s:.2f} s" in page.locator(".flame-caption").inner_text()


def test_a_function_that_is_gone_shows_with_the_baselines_widths(opened, troubled):
    first = troubled.explanations[0]
    gone = replace(first.tree.children[0], name="removed", value_s=None, status="gone", children=())
    explanation = replace(first, tree=replace(first.tree, children=(gone,)))
    page = opened(replace(troubled, explanations=(explanation,)), f"#test?test={first.case.test}")
    assert page.locator(".flame .better").count() == 0
    page.get_by_role("group", name="Widths").get_by_role("button", name="baseline").click()
    assert page.locator(".flame .better").inner_text() == f"removed {gone.file}"


def test_rocshmem_has_both_curves_and_the_samples_of_any_message_size(opened):
    report = sample_reports.curves(2)
    page = opened(report, "#test?test=put-0")
    assert card(page, "Bandwidth by message size").locator(".curve").count() == 2
    page.get_by_role("table", name="Results").locator("tr[aria-current=true]").focus()
    for _ in range(7):
        page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.closest('.card').id") == "samples"
    page.evaluate("scrollTo(0, 0)")
    click(page, card(page, "Latency by message size").locator(".strip").nth(17))
    box = page.locator("#samples").bounding_box()
    assert 0 <= box["y"] <= LAPTOP["height"] - box["height"] + 1
    assert page.locator(".strip.chosen").count() == 1
    assert page.get_by_label("Message Size", exact=True).locator(":checked").inner_text() == "1 MiB"
    page.get_by_text("Samples as a table").click()
    series = next(s for s in report.series_of["put-0"] if (s.variant, s.metric) == ("variant-1", "msg_latency_us"))
    assert [float(row[2].split()[-1]) for row in rows(page, "Samples")] == series.values[:, 17].tolist()
    click(page, page.get_by_role("button", name="Against baseline").first)
    assert "+20%" in card(page, "Latency by message size").locator(".plot").text_content()


def test_a_slowdown_at_middle_sizes_is_marked_in_every_view(opened):
    page = opened(sample_reports.curves(4, slower_sizes=(256, 512, 1024)))
    assert page.locator("main").inner_text().count("256 B to 1024 B") == 1
    marked = [name for name in first_column(show(page, "#heatmap")) if "middle" in name]
    assert marked == ["put-2\nslower at middle sizes"]
    click(page, card(show(page, "#summary"), "Slower at middle sizes").get_by_role("link", name="put-2"))
    assert "256 B to 1024 B" in page.locator(".notice.warning").inner_text()
    curve = card(page, "Latency by message size")
    shade = curve.locator("rect.slower-range").bounding_box()
    middles = [box["x"] + box["width"] / 2 for box in (strip.bounding_box() for strip in curve.locator(".strip").all())]
    sizes = zip(sample_reports.MESSAGE_SIZES, middles, strict=True)
    assert [size for size, x in sizes if 0 < x - shade["x"] < shade["width"]] == [256, 512, 1024]
    assert show(page, "#test?test=put-3").locator(".slower-range").count() == 0


def test_a_size_that_crashed_now_and_then_has_no_ratio_in_its_curve(opened):
    values = {("parse", size): {"baseline": [2] * 4, "feature": [1] * 3} for size in (10, 20)}
    crash = Run("parse", 20, "feature", 4, "s", status="failed", reason="exited 1")
    page = opened(analyse(synthetic.recording(values, extra=[crash])), "#test?test=parse&curve=relative")
    tips = []
    for strip in page.locator(".strip").all():
        strip.hover()
        strip.hover(position={"x": 5, "y": 50})
        tips.append(page.get_by_role("tooltip").text_content().splitlines()[2:])
    assert tips == [["feature: 1 s (-50.0%)"], ["feature: 1 s", "feature exited 1"]]
    assert [len(line.get_attribute("points").split()) for line in page.locator(".curve").all()] == [2, 1]


def test_a_size_that_always_crashed_is_a_marked_gap_in_the_curve(opened):
    values = {("parse", size): {"baseline": [2] * 3, "feature": [1] * 3} for size in (10, 20, 30, 40)}
    del values["parse", 20]["feature"]
    crash = Run("parse", 20, "feature", 1, "s", status="failed", reason="exited 1")
    page = opened(analyse(synthetic.recording(values, extra=[crash])), "#test?test=parse")
    assert [len(line.get_attribute("points").split()) for line in page.locator(".curve").all()] == [4, 1, 2]
    assert page.locator("text.failure").all_text_contents() == ["failed"]


def test_without_a_baseline_there_are_values_and_curves_but_no_verdicts(opened):
    values = {("parse", size): {"feature": [size / 10] * 3} for size in (10, 20)}
    page = opened(analyse(with_experiment(synthetic.recording(values), has_baseline=False)))
    assert rows(page, "Measurements") == [["parse [10]", "1"], ["parse [20]", "2"]]
    click(page, page.get_by_role("link", name="parse [20]"))
    assert rows(page, "Results") == [["Wall time", "2 s", "3", "0"]]
    assert (page.locator(".curve").count(), page.locator(".badge").count()) == (1, 0)


def test_a_run_that_was_interrupted_at_once_has_every_view(opened, troubled):
    empty = replace(troubled, series=(), results=(), outputs=(), failures=(), overall=(), explanations=())
    page = opened(empty)
    assert page.locator(".answer h2").inner_text() == "feature: nothing was compared; 1 test skipped (interrupted)"
    assert rows(show(page, "#heatmap"), "Heatmap") == [["Nothing to show."]]
    assert "No run" in show(page, "#test?test=slower").locator("main").inner_text()


def test_it_ends_with_the_provenance(opened, troubled):
    page = opened(with_experiment(troubled, command=(*troubled.experiment.command, "SORT_KEY=***")))
    text = click(page, page.locator(".tabs a").last).locator("main").inner_text()
    assert "Fill in each ***" in text and not any("***" in hint for hint in provenance(troubled)["hints"])
    for fact in (troubled.experiment.variants[1].commit, "EPYC 9654", "interrupted", "perf-compare --tests '*'"):
        assert fact in text
    assert "perf-compare report . --threshold 5" in text
    assert rows(page, "Packages") == [["numpy differs", "2.0", "2.1"], ["yaml", "6.0", "6.0"]]


def test_the_command_of_a_clone_is_pasted_with_its_folder_and_script(troubled):
    report = with_experiment(troubled, folder="/my project", script="/clone/run_perf_compare.py")
    assert provenance(report)["command"] == "cd '/my project' && python3 /clone/run_perf_compare.py --tests '*'"


@pytest.mark.parametrize("args", [("demo",), ("--pr=7",), ("--branch-dir", "x"), ("--skip-build",)])
def test_commits_are_pinned_only_where_the_command_takes_them(troubled, args):
    assert provenance(troubled)["pinned"]
    assert not provenance(with_experiment(troubled, command=("perf-compare", *args)))["pinned"]


@pytest.mark.parametrize("args", [("--variant-ref", "old=HEAD~3"), ("--variant-ref=old=HEAD~3",)])
def test_a_variants_revision_is_pinned_too(troubled, args):
    variants = (*troubled.experiment.variants, SideInfo("old", "c" * 40))
    report = with_experiment(troubled, command=("perf-compare", *args, "--", *args), variants=variants)
    ours, theirs = provenance(report)["pinned"].split(" -- ")
    assert f"old={'c' * 40}" in ours and "HEAD" not in ours
    assert shlex.split(theirs) == list(args)


def test_names_stay_text_and_no_view_is_wider_than_a_phone(opened):
    report = sample_reports.troubled(HOSTILE)
    page = opened(report, viewport=PHONE, theme="dark")
    links = page.locator(".tabs a, .subject a").evaluate_all("links => links.map(link => link.hash)")
    for address in dict.fromkeys(links):
        show(page, address).evaluate("document.querySelectorAll('details').forEach(one => { one.open = true; })")
        assert HOSTILE.format("") in page.locator("main").text_content(), address
        assert "no test of the name" not in page.locator("main").text_content(), address
        assert page.locator("img").count() == 0, address
        assert not overflows(page), address
        assert page.evaluate(BEYOND_THE_EDGE_WITHOUT_A_CUE) == 0, address


def test_two_hundred_tests_take_under_five_megabytes(tmp_path):
    for report in (sample_reports.explained(analyse(synthetic.large(200))), sample_reports.curves(200)):
        report_page.write(report, tmp_path)
        assert (tmp_path / "report.html").stat().st_size < 5e6


def test_a_real_run_names_the_slow_line_and_its_command_measures_the_same_commits(repo, visit):
    program = "import time\n\n\ndef work():\n    time.sleep({})\n\n\nwork()\n"
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": program.format(0.05)}, {"tool.py": program.format(0.4)})
    flags = ("--iterations", 1, "--scalene-iterations", 1, "--formats", "json,html", "--branch-ref", "feature")
    first = repo.run(*flags).report
    page = visit(repo.outdir / "report.html", "#test?test=work")
    assert "time.sleep(0.4)" in page.locator(".hotspot").first.text_content()
    assert page.locator(".flame").get_by_role("button", name="work tool.py").count() == 1
    _, folder, _, *typed = shlex.split(show(page, "#provenance").locator(".command pre").nth(1).inner_text())
    assert (Path(folder) / "tool.py").exists()
    pinned = typed[2:] if typed[0] == "python3" else typed[1:]
    repo.commit({"tool.py": "print('moved on')\n"})
    again = repo.run(*pinned).report
    assert [one["commit"] for one in again["variants"]] == [one["commit"] for one in first["variants"]]
