"""What is masked, and what must stay as it is."""

import json

import pytest
from pipeline.secrets import masked

from pipeline.model.runs import Experiment, Plan, Run, SideInfo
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


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("--cmake-args=-DMY_TOKEN=abc -DN=4", "--cmake-args=-DMY_TOKEN=*** -DN=4"),
        (r"w:A_TOKEN=ab\:cd,B_KEY=a,b,N=0,1:-O2", "w:A_TOKEN=***,B_KEY=***,N=0,1:-O2"),
        ("PASSWORD=a=b", "PASSWORD=***"),
    ],
)
def test_a_typed_secret_is_masked_whole_wherever_it_stands(typed, shown):
    assert masked(typed, settings=True) == shown
