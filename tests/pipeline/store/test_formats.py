"""What a release stored opens, whole, in every later one. The folders in stored/ are never edited or made anew."""

import json

from pipeline.reports.assemble import load_output_folder, make_report
from pipeline.store import ledger, recordings
from plots import formats
from tests.support.program import ROOT

STORED = ROOT / "tests" / "stored"


def test_every_format_version_has_a_fixture():
    runs = {str(number) for number in range(1, recordings.FORMAT + 1)}
    histories = {f"history-{number}" for number in range(1, ledger.FORMAT + 1)}
    kernels = {f"kernels-{number}" for number in runs}
    assert {folder.name for folder in STORED.iterdir()} == runs | histories | kernels


def test_format_1_opens_whole(tmp_path):
    """A run of the demo, plus made-up runs with a curve, a workload, differing output and a failure."""
    recording = load_output_folder(STORED / "1")
    assert (len(recording.runs), recording.warnings) == (28, ())
    owners = (*recording.runs, *recording.experiment.variants)
    blobs = {role: recording.blobs[name] for owner in owners for role, name in owner.blobs.items()}
    assert set(blobs) == {"output", "profile", "scalene", "changes", "workload"}
    report = make_report(recording)
    assert report.gpu is not None
    formats.write(report, tmp_path, ["txt", "csv", "json", "md", "html", "junit"])
    document = json.loads((tmp_path / "report.json").read_text())
    cells = {(result["test"], result["metric"]): result for result in document["results"]}
    assert (cells["metrics", "cpu_s"]["verdict"], cells["metrics", "cpu_s"]["runs"]) == ("worse", 5)
    assert (cells["put_pe2w1z64", "latency_us"]["value"], cells["put_pe2w1z64", "bw_auc"]["change_pct"]) == (2, -50)
    assert (cells["profile", "wall_s"]["output"], document["failures"][0]["stderr"]) == ("differs", "bad column")
    slower = [spot for spot in document["hotspots"] if spot["status"] in ("regressed", "new")]
    assert [(spot["file"], spot["line"], spot["touched"]) for spot in slower] == [("counters/formulas.py", 19, True)]
