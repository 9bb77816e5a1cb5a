"""The text and CSV files."""

import csv
from dataclasses import replace

from pipeline.analysis.report import analyse
from pipeline.model.names import file_name
from pipeline.model.runs import Curve, Run
from plots.exports import tables, text
from tests.support import synthetic

TIMES = {"baseline": synthetic.noisy(1, 8), "new": synthetic.noisy(2, 8)}


def written(recording, folder):
    for renderer in (text, tables):
        renderer.write(analyse(recording), folder)


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


def test_names_stay_text(tmp_path):
    names = ["=1+1", "@sum", "-2", 'a,"b"', "two\nlines", "\x1b[2Jwiped", "{0} %s"]
    written(synthetic.recording({name: {"baseline": [1], "+new": [2]} for name in names}), tmp_path)
    shown = {"'=1+1", "'@sum", "'-2", 'a,"b"', "two\nlines", "\ufffd[2Jwiped", "{0} %s"}
    changes, samples = rows_of(tmp_path / "heatmap_data.csv"), rows_of(tmp_path / "samples.csv")
    assert changes[0] == ["variant", "'+new"] and {row[0] for row in changes[3:]} == shown
    assert {row[0] for row in samples[1:]} == shown and {len(row) for row in samples} == {8}
    assert not any("\x1b" in file.read_text() for file in tmp_path.rglob("*.txt"))
    assert "\ntwo lines " in (tmp_path / "heatmap_summary.txt").read_text()


def test_every_test_has_a_file_of_its_own_inside_the_folder(tmp_path):
    names = ["a/b", "a_b", "a b", file_name("a/b"), "../up", ".", "界" * 200, "界" * 201, "x", "x.txt", "x_latency"]
    (tmp_path / "out").mkdir()
    written(synthetic.recording(dict.fromkeys(names, TIMES)), tmp_path / "out")
    titles = [file.read_text().splitlines()[0] for file in (tmp_path / "out/per_test").iterdir()]
    assert sorted(titles) == sorted(f"Test: {name}" for name in names)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_samples_hold_every_value_and_mark_outliers(tmp_path):
    values = [1.0, 1.01, 1.02, 1 / 0.97, 9.0]
    written(synthetic.recording({("parse", 10): {"baseline": values, "new": values[:2]}}), tmp_path)
    _, *rows = rows_of(tmp_path / "samples.csv")
    assert [float(row[5]) for row in rows] == values + values[:2]
    assert [row for row in rows if row[6] == "1"] == [["parse", "10", "baseline", "5", "wall_s", "9.0", "1", "s"]]


def test_what_has_no_number_is_named_and_never_zero(tmp_path):
    def log(test, variant, latency):
        curve = Curve((8,), {"msg_latency_us": (latency,), "msg_bw_gbs": (0.0,)})
        return Run(test, None, variant, 1, "s", curve=curve)

    runs = [log("tiny", "baseline", 1), log("tiny", "new", 2), log("gone", "baseline", 1), log("bad", "baseline", 1)]
    runs.append(Run("bad", None, "new", 1, "s", status="failed", reason="crashed", stderr="its last words"))
    written(replace(synthetic.recording({"x": TIMES}), runs=tuple(runs)), tmp_path)
    assert rows_of(tmp_path / "heatmap_data.csv")[3:] == [
        ["bad", "", "", ""],
        ["gone", "", "", ""],
        ["tiny", "", "100.0", ""],
    ]
    summary = [" ".join(line.split()) for line in (tmp_path / "heatmap_summary.txt").read_text().splitlines()]
    for line in ("tiny latency_us 1.000 2.000 +100.0%", "tiny peak_bw_gbs 0.00 N/A", "bad latency_us 1.000 failed"):
        assert line in summary
    assert "No verdict on new: gone (new does not have it)" in summary
    assert "its last words" in summary and any(line.startswith("gone new latency_us missing") for line in summary)


def test_one_build_has_its_tests_and_no_summary(tmp_path):
    recording = synthetic.recording({"parse": {"mine": [1.5, 1.5]}})
    written(replace(recording, experiment=replace(recording.experiment, has_baseline=False)), tmp_path)
    assert sorted(path.name for path in tmp_path.rglob("*.*")) == ["parse.txt", "samples.csv"]
    assert "1.500" in (tmp_path / "per_test/parse.txt").read_text()
