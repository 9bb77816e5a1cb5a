"""A metric is data that is stored with the experiment."""

import json

from pipeline.model.metrics import BUILT_IN, Metric
from pipeline.reports.assemble import make_report
from pipeline.store import recordings
from plots import formats
from tests.support.sample_reports import with_experiment
from tests.support.synthetic import noisy, recording

SPEEDS = {"serve": {"baseline": noisy(100, 8), "branch": noisy(50, 8)}}


def written(stored, folder):
    recordings.save(folder / "runs", stored)
    formats.write(make_report(recordings.load(folder / "runs")), folder, ["txt", "csv", "json", "md", "html", "junit"])
    return json.loads((folder / "report.json").read_text())


def test_a_stored_definition_decides_the_verdict(tmp_path):
    speed = Metric("tokens_per_s", "speed", "Speed (tokens/s)", lower_is_better=False)
    report = written(with_experiment(recording(SPEEDS, metric=speed.name), metrics=(*BUILT_IN, speed)), tmp_path)
    assert [(result["metric"], result["verdict"]) for result in report["results"]] == [("tokens_per_s", "worse")]
    assert report["metrics"] == [{"name": "tokens_per_s", "unit": "tokens/s", "better": "higher", "gates": True}]


def test_a_value_without_a_definition_is_named_and_kept_but_not_judged(tmp_path):
    report = written(recording(SPEEDS, metric="mystery"), tmp_path)
    assert report["results"] == []
    assert any("mystery" in warning for warning in report["warnings"])
    assert (tmp_path / "samples.csv").read_text().count(",mystery,") == 16
