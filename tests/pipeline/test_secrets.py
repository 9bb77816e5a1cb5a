"""What is masked, and what must stay as it is."""

import json

from pipeline.model.runs import Experiment, Plan, Run, SideInfo
from pipeline.store import recordings

SECRET = "a-long-secret-value"


def test_nothing_enters_the_store_with_a_secret_and_names_still_match(tmp_path, monkeypatch):
    monkeypatch.setenv("API_TOKEN", SECRET)
    monkeypatch.setenv("CACHE_KEY", "my-feature")
    side = SideInfo("my-feature", origin=SECRET, env={"PASSWORD": "abc", "N": "4"}, build_args=("-D", "MY_KEY=abc"))
    recordings.save_experiment(tmp_path, Experiment("id", "", Plan(1), (side,), (), warnings=(SECRET,)))
    blobs = recordings.Blobs(tmp_path)
    kept = {"text": blobs.add_text(SECRET), "json": blobs.add_json(json.dumps({"id": [SECRET], SECRET: 1}).encode())}
    run = Run("t", None, side.name, 1, "s", reason=SECRET, stderr=SECRET, notes=(SECRET,), blobs=kept)
    recordings.RunLog(tmp_path, "id", "s").add_round([run])
    stored = recordings.load(tmp_path)
    assert SECRET not in repr((stored.experiment, stored.runs, dict(stored.blobs)))
    assert len(stored.blobs) == 2
    (info,) = stored.experiment.variants
    assert (info.name, info.env, info.build_args) == (run.variant, {"PASSWORD": "***", "N": "4"}, ("-D", "MY_KEY=***"))
