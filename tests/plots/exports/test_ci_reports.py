"""summary.md and junit.xml, read as GitHub and a CI server read them."""

import html
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given, strategies
from markdown_it import MarkdownIt

from pipeline.analysis.report import analyse
from pipeline.model import runs as model
from pipeline.model.report import Failure, OutputCheck
from plots.exports import junit, markdown, summary
from tests.support import synthetic
from tests.support.synthetic import noisy

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
HOSTILE = "<img src=x> [a](http://b.c) ![i](u) @team #12 | `c` **b** </details> \x1b[31m\ud800\uffff"
SIDES = {
    "worse": {"baseline": noisy(1, 10), "pr": noisy(1.5, 10)},
    "better": {"baseline": noisy(1, 10), "pr": noisy(0.5, 10)},
    "same": {"baseline": noisy(1, 10, 0.004), "pr": noisy(1, 10, 0.004, seed=1)},
    "inconclusive": {"baseline": [1, 1.4], "pr": [1.8, 1.3]},
    "missing": {"baseline": [], "pr": noisy(1, 10)},
    "failed": {"baseline": noisy(1, 10), "pr": []},
}
CRASH = model.Run("t-failed", None, "pr", 1, "s", status="failed", reason="exited with 1", stderr="KeyError: 'x'")
DIFF = "--- baseline\n+++ pr\n-row 2\n+row two"


def report_of(*verdicts, differs=None):
    values = {f"t-{verdict}": SIDES[verdict] for verdict in verdicts}
    report = analyse(synthetic.recording(values, extra=[CRASH] * ("failed" in verdicts)))
    assert {result.test: result.verdict for result in report.results} == {f"t-{v}": v for v in verdicts}
    if differs:
        results = tuple(replace(r, output="differs") if r.test == differs else r for r in report.results)
        report = replace(report, results=results, outputs=(OutputCheck(model.Case(differs), "pr", "differs", DIFF),))
    return report


def summary_of(report, folder):
    summary.write(report, folder)
    return (folder / "summary.md").read_text(encoding="utf-8")


def unfolded(report, folder):
    return summary_of(report, folder).partition("<details>")[0]


def junit_of(report, folder):
    junit.write(report, folder)
    return ElementTree.parse(folder / "junit.xml").getroot()


def outcomes(root):
    return {case.get("name"): case[0] for case in root.iter("testcase")}


def tags(content):
    return set(re.findall(r"<(\w+)", GITHUB.render(content)))


@pytest.mark.parametrize(
    ("verdicts", "headline"),
    [
        (["same"], "✅ pr: no change beyond 5% in 1 test"),
        (["same", "missing"], "❔ pr: 1 test in one version only, 1 unchanged"),
        (["same", "inconclusive"], "❔ pr: 1 test undecided, 1 unchanged"),
        (["missing"], "⚠️ pr: nothing was compared; 1 test in one version only"),
        (["same", "worse"], "🔴 pr: 1 test slower, 1 unchanged"),
        (["better"], "🟢 pr: 1 test faster"),
        (["better", "inconclusive"], "❔ pr: 1 test faster, 1 undecided"),
        (["better", "worse"], "🔴 pr: 1 test slower, 1 faster"),
        (["better", "failed"], "❌ pr: 1 test failed, 1 faster"),
    ],
)
def test_the_first_line_is_the_answer(tmp_path, verdicts, headline):
    assert (
        summary_of(report_of(*verdicts), tmp_path).splitlines()[0].removesuffix("; output not compared")
        == f"## {headline}"
    )


def test_all_but_the_unchanged_is_visible_without_unfolding_worst_first(tmp_path):
    top = unfolded(report_of(*SIDES), tmp_path)
    named = re.findall(r"t-(\w+)", top.partition("Note:")[0])
    assert named == ["worse", "better", "failed", "inconclusive", "missing"]
    assert "KeyError: 'x'" in top


@pytest.mark.parametrize("verdict", ["better", "same"])
def test_differing_output_leads_the_summary_and_fails_a_case_with_its_diff(tmp_path, verdict):
    report = report_of(verdict, differs=f"t-{verdict}")
    top = unfolded(report, tmp_path)
    assert re.match("## ⚠️ .*; output differs in 1 test\n", top)
    assert f"```diff\n{DIFF}\n```" in top
    output = outcomes(junit_of(report, tmp_path))[f"t-{verdict} output"]
    assert output.tag == "failure"
    assert DIFF in output.text


def test_inconclusive_cells_are_counted_even_when_changes_fill_the_table(tmp_path):
    values = {**{f"t{n}": SIDES["worse"] for n in range(15)}, "noisy": SIDES["inconclusive"]}
    top = unfolded(analyse(synthetic.recording(values)), tmp_path)
    assert "15 tests slower, 1 undecided" in top
    assert len(top.splitlines()) < 30


def test_each_verdict_has_its_junit_outcome_and_the_counts_agree(tmp_path):
    root = junit_of(replace(report_of(*SIDES), outputs=()), tmp_path)
    found = {name.split()[0]: outcome for name, outcome in outcomes(root).items()}
    assert {name: outcome.tag for name, outcome in found.items()} == {
        "t-worse": "failure",
        "t-failed": "error",
        "t-inconclusive": "skipped",
        "t-missing": "skipped",
        "t-better": "system-out",
        "t-same": "system-out",
    }
    assert found["t-inconclusive"].get("message").startswith("inconclusive")
    assert re.match(r"worse: \+\d\d\.\d% \[", found["t-worse"].get("message"))
    assert "KeyError: 'x'" in found["t-failed"].text
    for element in (root, root.find("testsuite")):
        assert [element.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["6", "1", "1", "2"]


def test_a_worse_profiled_metric_fails_nothing(tmp_path):
    sides = {
        name: [
            {"wall_s": wall, "scalene_s": profiled} for wall, profiled in zip(walls, SIDES["worse"][name], strict=True)
        ]
        for name, walls in SIDES["same"].items()
    }
    report = analyse(synthetic.recording({"t": sides}))
    assert [result.verdict for result in report.results] == ["same", "worse"]
    assert junit_of(report, tmp_path).get("failures") == "0"
    assert "✅" in unfolded(report, tmp_path)


def test_a_single_build_shows_its_values_and_passes_if_it_ran(tmp_path):
    recording = synthetic.recording({"t": {"pr": [2.5] * 3}}, extra=[CRASH])
    report = analyse(replace(recording, experiment=replace(recording.experiment, has_baseline=False)))
    assert {name: one.tag for name, one in outcomes(junit_of(report, tmp_path)).items()} == {
        "t wall_s": "system-out",
        "t-failed wall_s": "error",
    }
    content = summary_of(report, tmp_path)
    assert "| t | 2.50 s |" in content
    assert "missing" not in content


def test_no_change_is_not_claimed_for_a_skipped_test(tmp_path):
    report = report_of("same")
    report = replace(report, tests=(*report.tests, model.TestInfo("on-gpu", skipped="no GPU")))
    assert summary_of(report, tmp_path).splitlines()[0].count("in 1 test; 1 test skipped") == 1


def with_text_everywhere(text, tests, variants):
    report = analyse(synthetic.large(tests, variants, rounds=4, name="{} " + text))
    cells = [(result.case, result.variant) for result in report.results]
    lines = f"{text}\n```\n" * 50
    return replace(
        report,
        tests=(*report.tests, *(model.TestInfo(text, skipped=text) for _ in range(tests))),
        failures=tuple(Failure(*cell, text, lines) for cell in cells),
        outputs=tuple(OutputCheck(*cell, "differs", lines) for cell in cells),
        warnings=(text,) * tests,
    )


@pytest.mark.parametrize("text", ["plain", "@a" * 2000, "😀" * 3000, "`" * 3000])
def test_a_huge_report_fits_a_comment_and_stays_whole(tmp_path, text):
    content = summary_of(with_text_everywhere(text, 40, 12), tmp_path)
    assert len(content.encode()) <= summary.LIMIT_BYTES < 65_536
    assert GITHUB.render(content).rstrip().endswith("</details>")
    assert re.search(r"More results in report\.html: \d+", content)


def test_users_text_stays_text_in_both_files(tmp_path):
    report = with_text_everywhere(HOSTILE, 2, 2)
    content = summary_of(report, tmp_path)
    assert tags(content) == tags(summary_of(with_text_everywhere("plain", 2, 2), tmp_path))
    outside_code = re.sub(r"<pre>.*?</pre>", "", GITHUB.render(content), flags=re.DOTALL)
    assert not re.search(r"@team|#12|http://|\x1b", outside_code)
    assert "<img src=x>" in next(junit_of(report, tmp_path).iter("testcase")).get("name")


MARKUP = strategies.lists(strategies.sampled_from([*"\\`*_[]()<>|~#&!-+=.:@$ a1é", "&amp;", "---", "1. "])).map("".join)


@given(MARKUP.filter(str.strip))
def test_any_text_reads_the_same_as_a_paragraph_and_in_a_cell(content):
    def shown(rendered):
        return html.unescape(rendered).replace("\u2060", "")

    paragraph = re.fullmatch(r"<p>([^<]*)</p>\n", GITHUB.render(markdown.text(content)))
    table = GITHUB.render(markdown.table(["a", "b"], [[markdown.text(content), markdown.code(content)]]))
    cells = re.search(r"<td>([^<]*)</td>\n<td><code>([^<]*)</code></td>", table)
    assert shown(paragraph[1]) == shown(cells[1]) == content.strip()
    assert shown(cells[2]) == content


@given(strategies.lists(MARKUP, min_size=1).map("\n".join).filter(str.strip))
def test_no_text_ends_its_block(content):
    (token,) = GITHUB.parse(markdown.block(content))
    assert token.content == content.strip("\n") + "\n"
