"""Numbers that a program reports itself."""

from dataclasses import replace

from pipeline.analysis.report import analyse
from pipeline.model import runs as model
from pipeline.model.metrics import own_metric
from pipeline.store import recordings
from tests.support.synthetic import noisy, recording

SPEED = own_metric("speed", "tokens/s", lower_is_better=False)


def defined(before, after, metric=SPEED, step=None):
    made = recording({"serve": {"baseline": before, "branch": after}}, metric=metric.name)
    steps = {metric.name: step} if step else {}
    return replace(made, runs=tuple(replace(run, metrics=(metric,), steps=steps) for run in made.runs))


def test_a_collectors_definition_is_stored_and_judged(tmp_path):
    recordings.save(tmp_path, defined(noisy(100, 6), noisy(50, 6)))
    (cell,) = analyse(recordings.load(tmp_path)).results
    assert (cell.verdict, cell.gates, cell.definition.unit) == ("worse", True, "tokens/s")


def test_definitions_that_disagree_give_no_verdict():
    made = defined(noisy(100, 6), noisy(50, 6))
    runs = [replace(run, metrics=(own_metric("speed", "ms"),)) if run.variant == "branch" else run for run in made.runs]
    report = analyse(replace(made, runs=tuple(runs)))
    assert not report.results and "speed" in "".join(report.warnings)


def test_an_unjudged_process_has_no_cells():
    made = defined([{"speed": 9, "wall_s": 1}] * 5, [{"speed": 9, "wall_s": 9}] * 5)
    experiment = replace(made.experiment, tests=(model.TestInfo("serve", unjudged="it times itself"),))
    assert [cell.metric for cell in analyse(replace(made, experiment=experiment)).results] == ["speed"]
