"""What only earlier releases wrote is turned into today's form when it is loaded."""

import json

from pipeline.instruments import stored
from pipeline.model.runs import Experiment, Plan
from pipeline.store import migrations, recordings
from pipeline.store.lines import sealed


def test_a_doubt_becomes_a_note_only_if_every_run_of_its_side_has_it(tmp_path):
    recordings.save_experiment(tmp_path, Experiment("id", "", Plan(1), (), ()))
    common = {"size": None, "round": 1, "sitting": "s"}
    runs = [
        {**common, "test": "a", "variant": "branch", "doubts": ["everywhere", "only here"]},
        {**common, "test": "b", "variant": "branch", "doubts": ["everywhere"]},
        {**common, "test": "a", "variant": "baseline", "doubts": ["only here"]},
        {**common, "test": "b", "variant": "baseline"},
    ]
    (tmp_path / "id-s.jsonl").write_bytes(sealed(json.dumps(runs).encode()) + sealed(b"1"))
    assert [run.notes for run in recordings.load(tmp_path).runs] == [("everywhere",), ("everywhere",), (), ()]


def test_a_profile_keeps_its_profiler_whether_that_is_unnamed_known_or_unknown():
    for named, name in (({}, "recorder"), ({"profiler": "py-spy"}, "py-spy"), ({"profiler": "newer"}, "newer")):
        profile = stored.from_json({"elapsed_s": 1, "stacks": [], **named})
        assert profile.profiler.name == name and stored.load(stored.dump(profile)) == profile


def test_a_manifest_that_is_a_list_gains_the_command_that_wrote_each_file():
    writers = {"bisect.md": "bisect", "traces.html": "view", "report.json": "report"}
    assert migrations.manifest(list(writers)) == writers
