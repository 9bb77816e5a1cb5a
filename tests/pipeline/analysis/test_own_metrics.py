"""Numbers that a program reports itself."""

import random
from dataclasses import replace

import pytest

from pipeline.analysis.bisect import rules
from pipeline.analysis.report import analyse
from pipeline.analysis.shares import share
from pipeline.analysis.verdicts.results import compare
from pipeline.model import runs as model
from pipeline.model.metrics import own_metric
from pipeline.readers.samples import read_samples
from pipeline.store import recordings
from plots import formats
from plots.figures import curves, heatmap
from tests.support.synthetic import noisy, recording

SPEED = own_metric("speed", "tokens/s", lower_is_better=False)


def defined(before, after, metric=SPEED, step=None):
    made = recording({"serve": {"baseline": before, "branch": after}}, metric=metric.name)
    steps = {metric.name: step} if step else {}
    return replace(made, runs=tuple(replace(run, metrics=(metric,), steps=steps) for run in made.runs))


def test_a_collectors_definition_is_stored_and_judged(tmp_path):
    recordings.save(tmp_path, defined(noisy(100, 6), noisy(50, 6)))
    (cell,) = analyse(recordings.load(tmp_path)).results
    assert (cell.verdict, cell.is_judged, cell.definition.unit) == ("worse", True, "tokens/s")


def test_definitions_that_disagree_give_no_verdict():
    made = defined(noisy(100, 6), noisy(50, 6))
    runs = [replace(run, metrics=(own_metric("speed", "ms"),)) if run.variant == "branch" else run for run in made.runs]
    report = analyse(replace(made, runs=tuple(runs)))
    assert not report.results and "speed" in "".join(report.warnings)


def test_an_unjudged_process_has_no_cells():
    made = defined([{"speed": 9, "wall_s": 1}] * 5, [{"speed": 9, "wall_s": 9}] * 5)
    experiment = replace(made.experiment, tests=(model.TestInfo("serve", unjudged="it times itself"),))
    assert [cell.metric for cell in analyse(replace(made, experiment=experiment)).results] == ["speed"]


def cell_of(before, after, lower_is_better=True, step=None):
    (cell,) = analyse(defined(before, after, own_metric("n", lower_is_better=lower_is_better), step)).results
    return cell


def around(centre, seed=0):
    generator = random.Random(f"{centre}/{seed}")
    return [generator.gauss(centre, abs(centre) / 200) for _ in range(6)]


@pytest.mark.parametrize(
    ("before", "after", "verdict", "change_pct"),
    [
        (-10, -20, "better", -100),
        (-20, -10, "worse", 50),
        (-10, -10.2, "same", -2),
        (-5, 5, "worse", 200),
        (5, -5, "better", -200),
        (5, 0, "better", -100),
        (0, 5, "worse", None),
        (0, -5, "better", None),
        (0, 0, "same", 0),
    ],
)
def test_zero_and_negative_values_point_the_right_way(before, after, verdict, change_pct):
    cell = cell_of(around(before), around(after, 1))
    assert cell.verdict == verdict
    assert cell.estimate_pct == (None if change_pct is None else pytest.approx(change_pct, abs=2))
    opposite = {"better": "worse", "worse": "better"}.get(verdict, verdict)
    assert cell_of(around(before), around(after, 1), lower_is_better=False).verdict == opposite


def test_a_count_that_is_seldom_above_zero_is_not_the_same():
    assert cell_of([0] * 10, [0] * 9 + [40]).verdict == "inconclusive"


@pytest.mark.parametrize("is_paired", [True, False])
def test_noise_around_zero_is_seldom_a_change(is_paired):
    generator, metric = random.Random(0), own_metric("n")
    verdicts = []
    for _ in range(200):
        sides = {name: [generator.gauss(0, 1) for _ in range(8)] for name in ("baseline", "branch")}
        made = recording({"a": sides}, metric="n", paired=is_paired)
        verdicts += [r.verdict for r in compare(replace(made, experiment=replace(made.experiment, metrics=(metric,))))]
    assert verdicts.count("inconclusive") >= 184


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (0.1, 0.1, "inconclusive"),
        (0.1, 0.2, "inconclusive"),
        (0, 0, "inconclusive"),
        (0, 0.1, "inconclusive"),
        (0.1, 3.0, "worse"),
        (0, 3.0, "worse"),
        (7.1, 5.4, "better"),
        (7.1, 7.1, "same"),
    ],
)
def test_the_last_printed_digit_limits_a_verdict(before, after, verdict):
    cell = cell_of([before] * 10, [after] * 10, step=0.1)
    assert (cell.verdict, cell.runs_needed) == (verdict, None)


@pytest.mark.parametrize("after", [0.5, 1, 2])
def test_the_process_of_a_harness_gets_no_verdict(after):
    made = recording({"suite": {"baseline": [1] * 5, "branch": [after] * 5}})
    report = analyse(replace(made, runs=tuple(replace(run, looks_like="go") for run in made.runs)))
    assert [(cell.verdict, cell.runs_needed) for cell in report.results] == [("inconclusive", None)]
    assert 'format = "go"' in "".join(report.warnings) and not report.overall


@pytest.mark.parametrize(("start", "middle", "end"), [(0, 2, 8), (-8, -6, 0), (-2, 0, 6), (8, 6, 0)])
def test_shares_of_a_bisection_add_up_across_zero(start, middle, end):
    ends = cell_of([start] * 5, [end] * 5)
    first, second = cell_of([start] * 5, [middle] * 5), cell_of([middle] * 5, [end] * 5)
    assert [share(cell, ends).value for cell in (first, second)] == pytest.approx([0.25, 0.75])
    assert rules.is_precise(ends)


def test_a_large_suite_gets_few_pictures_and_the_worst_are_among_them(tmp_path):
    values = {f"case{n}": {"baseline": [100] * 5, "branch": [50 if n == 299 else 100] * 5} for n in range(300)}
    made = recording(values, metric="speed")
    report = analyse(replace(made, experiment=replace(made.experiment, metrics=(SPEED,))))
    drawn = curves.drawings(report, tmp_path)
    assert len(drawn) == curves.MOST_BENCHMARKS and "case299" in [one.args[0] for one in drawn]
    assert len(heatmap.drawings(report, tmp_path)) == heatmap.MOST_PAGES_OF_BENCHMARKS


def test_samples_keep_the_definitions_and_the_verdicts(tmp_path):
    metric = own_metric("latency_us", "=us, (p99)", lower_is_better=False)
    for before, after, step in [(around(-10), around(-20), None), ([0.1] * 5, [0.1] * 5, 0.1)]:
        made = defined(before, after, metric, step)
        formats.write(analyse(made), tmp_path, ["csv", "json", "md", "txt", "junit"])
        again = analyse(replace(made, runs=tuple(read_samples(tmp_path / "samples.csv"))))
        assert again.results == analyse(made).results


def test_coarsely_printed_neighbours_do_not_hide_a_finely_printed_change():
    rows = {"a": (0.1, 0.1, 0.1), "b": (1, 1, 1), "fine": (5, 6.5, 0.001)}
    made = recording({name: {"old": [a] * 5, "new": [b] * 5} for name, (a, b, _) in rows.items()}, metric="speed")
    runs = tuple(replace(run, metrics=(SPEED,), steps={"speed": rows[run.test][2]}) for run in made.runs)
    assert [cell.verdict for cell in analyse(replace(made, runs=runs)).results] == ["inconclusive"] * 2 + ["better"]


def test_an_output_of_which_no_line_is_left_is_not_called_the_same():
    made = defined([{"speed": 9, "wall_s": 1}] * 3, [{"speed": 9, "wall_s": 1}] * 3)
    runs = tuple(replace(run, blobs={"output": "rest"}) for run in made.runs)
    statuses = [analyse(replace(made, runs=runs, blobs={"rest": rest})).outputs[0].status for rest in (b"\n", b"ok\n")]
    assert statuses == ["unchecked", "same"]
