"""What the store masks on the way in, and what must stay as it is."""

import json

from pipeline.model.runs import Case, Experiment, Plan, Run, SideInfo
from pipeline.store import recordings

SECRET = "a-long-secret-value"


def test_nothing_enters_the_store_with_a_secret_and_names_still_match(tmp_path, monkeypatch):
    monkeypatch.setenv("API_TOKEN", SECRET)
    monkeypatch.setenv("CACHE_KEY", "my-feature")
    side = SideInfo("my-feature", origin=SECRET, env={"PASSWORD": "abc", "N": "4"}, build_args=("-D", "MY_KEY=abc"))
    recordings.save_experiment(tmp_path, Experiment("id", "", Plan(1), (side,), (), warnings=(SECRET,)))
    blobs = recordings.Blobs(tmp_path)
    kept = {"text": blobs.add_text([SECRET]), "json": blobs.add_json(json.dumps({"id": [SECRET], SECRET: 1}).encode())}
    run = Run("t", None, side.name, 1, "s", reason=SECRET, stderr=SECRET, notes=(SECRET,), blobs=kept)
    recordings.RunLog(tmp_path, "id", "s").add_round([run])
    stored = recordings.load(tmp_path)
    assert SECRET not in repr((stored.experiment, stored.runs, dict(stored.blobs)))
    assert len(stored.blobs) == 2
    (info,) = stored.experiment.variants
    assert (info.name, info.env, info.build_args) == (run.variant, {"PASSWORD": "***", "N": "4"}, ("-D", "MY_KEY=***"))


def test_a_benchmark_stays_tied_to_a_test_whose_name_is_an_unknown_value(tmp_path, monkeypatch):
    monkeypatch.setenv("WHICH", "sort_large")
    monkeypatch.setenv("API_TOKEN", SECRET)
    recordings.save_experiment(tmp_path, Experiment("id", "", Plan(1), (), ()))
    run = Run(f"sort_large/{SECRET}", None, "side", 1, "s", job=Case("sort_large"))
    recordings.RunLog(tmp_path, "id", "s").add_round([run])
    assert [run.test for run in recordings.load(tmp_path).runs] == ["sort_large/***"]


def test_a_command_line_in_json_is_masked_by_its_flags_but_source_code_is_not(tmp_path):
    blobs = recordings.Blobs(tmp_path)
    name = blobs.add_json(json.dumps({"args": ["--token", "abc", "PASSWORD=x"], "line": "f(token=token)"}).encode())
    assert json.loads(blobs[name]) == {"args": ["--token", "***", "PASSWORD=***"], "line": "f(token=token)"}
