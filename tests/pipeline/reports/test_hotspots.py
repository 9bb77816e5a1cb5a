"""Hotspots of the main command, with real git and real Scalene."""

import gzip
import json
import shutil
import subprocess
import sys

import pytest

from tests.support.program import CONFIG, Repo, perf_compare

# CPU time, so that a busy machine changes nothing; and on one line, so that the samples cannot fall on two.
BURN = (
    "def {name}():\n    while time.thread_time() < START[0] + {seconds}: sum(range(2000))\n    START[0] += {seconds}\n"
)
HEAD = "import time\nSTART = [time.thread_time()]\nPASSWORD = 'hunter2hunter2'\n"
LAUNCHER = """\
#!/usr/bin/env python3
import os, sys
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "lib"))
from package import work
work.f()
work.g()
"""
SAME_PYTHON = ("--python", sys.executable)
pytestmark = pytest.mark.xdist_group("hotspots-main-job")


@pytest.fixture(scope="module")
def workdir(tmp_path_factory):
    """Shared, so that Scalene is compiled once."""
    return tmp_path_factory.mktemp("work")


@pytest.fixture
def repo(repo, workdir):
    repo.workdir = workdir
    return repo


@pytest.fixture(scope="module")
def doubled(tmp_path_factory, workdir):
    """The branch doubles g and moves f twenty lines down. A thin launcher calls them in a sibling folder."""
    repo = Repo.create(tmp_path_factory.mktemp("doubled") / "project")
    repo.workdir = workdir
    f, g = BURN.format(name="f", seconds=0.3), BURN.format(name="g", seconds=0.3)
    develop = {"perf-compare.toml": CONFIG.replace("tool.py", "bin/tool"), "bin/tool": LAUNCHER}
    branch = HEAD + g.replace("0.3", "0.6") + "\n" * 17 + f
    repo.branch_from({**develop, "lib/package/work.py": HEAD + f + g}, {"lib/package/work.py": branch})
    flags = ("--iterations", 5, "--scalene-iterations", 3, "--formats", "json,md,png")
    return repo.run(*SAME_PYTHON, *flags, env={"MY_TOKEN": "hunter2hunter2"})


def test_the_doubled_function_regressed_and_the_moved_one_is_the_same(doubled):
    g, f = doubled.report["hotspots"][:2]
    assert (g["function"], g["line"], g["status"], g["touched"]) == ("g", 5, "regressed", True)
    assert g["value_s"] / g["baseline_s"] == pytest.approx(2, abs=0.4)
    assert (f["function"], f["line"], f["status"], f["touched"], f["was"]["line"]) == ("f", 25, "same", False, 5)
    assert [entry["function"] for entry in doubled.report["hotspots"] if entry["status"] != "same"] == ["g"]


def test_a_package_beside_a_thin_launcher_shows_its_own_lines(doubled):
    assert [entry["file"] for entry in doubled.report["hotspots"][:2]] == ["lib/package/work.py"] * 2


def test_the_cause_is_named_in_the_terminal_and_drawn(doubled):
    assert "Why work is worse on feature (profiled seconds): lib/package/work.py:5 in g, regressed" in doubled.stdout
    assert (doubled.outdir / "per_test" / "work_feature_hotspots.png").stat().st_size > 10_000


def test_the_written_report_has_its_five_parts_and_a_command_that_works(doubled):
    text = (doubled.outdir / "hotspots.md").read_text()
    parts = [line[4:] for line in text.splitlines() if line.startswith("### ")]
    assert parts == ["Verdict", "Top hotspots", "By type", "Recommendations", "Next steps"]
    words = text.partition("```sh\n")[2].partition("\n")[0].split()
    again = perf_compare(*words[1:], "--dry-run", cwd=doubled.outdir.parent / "project")
    assert words[-2:] == ["--tests", "work"] and again.status == 0


def test_each_side_has_one_small_profile_that_scalene_opens(doubled, tmp_path):
    profiles = sorted((doubled.outdir / "profiles").rglob("*.json"))
    assert [f"{path.parent.name}/{path.name}" for path in profiles] == ["work/baseline.json", "work/feature.json"]
    assert profiles[1].stat().st_size < 50_000
    view = [sys.executable, "-m", "scalene", "view", "--cli", profiles[1]]
    shown = subprocess.run(
        view, cwd=tmp_path, env={"COLUMNS": "200"}, capture_output=True, text=True, check=True
    ).stdout
    assert "lib/package/work.py" in shown and "thread_time" in shown
    for file in json.loads(profiles[1].read_text())["files"].values():
        # The browser's viewer takes these for positions in the list.
        regions = [range(line["start_region_line"], line["end_region_line"]) for line in file["lines"]]
        assert all(position < len(file["lines"]) for region in regions for position in region)


def test_a_token_in_the_source_is_not_stored(doubled):
    stored = b"".join(gzip.decompress(path.read_bytes()) for path in (doubled.outdir / "runs" / "blobs").iterdir())
    assert b"PASSWORD = '***'" in stored and b"hunter2" not in stored


def test_a_report_redrawn_elsewhere_says_the_same_and_survives_a_lost_profile(doubled, tmp_path):
    shutil.copytree(doubled.outdir / "runs", tmp_path / "runs")

    def redrawn():
        return perf_compare("report", tmp_path, "--formats", "json", cwd=tmp_path, outdir=tmp_path)

    assert redrawn().report["hotspots"] == doubled.report["hotspots"]
    blobs = (tmp_path / "runs" / "blobs").iterdir()
    next(path for path in blobs if b'"frames"' in gzip.decompress(path.read_bytes())).write_bytes(b"torn")
    damaged = redrawn()
    assert "lost or damaged" in damaged.warnings and damaged.report["hotspots"][0]["function"] == "g"


def test_arguments_are_the_same_with_and_without_scalene(repo, tmp_path):
    log, args = tmp_path / "argv", ["-o", "x", "--help", "--", "./app", "a b", "train.py"]
    tool = f"import json, sys\nprint(json.dumps([sys.argv[1:], 'scalene' in sys.modules]), file=open('{log}', 'a'))"
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": tool})
    repo.run(*SAME_PYTHON, "--no-baseline", "--iterations", 1, "--formats", "json", "--", *args)
    assert [json.loads(line) for line in log.read_text().splitlines()][-2:] in (
        [[args, False], [args, True]],
        [[args, True], [args, False]],
    )


def test_a_profile_that_is_absent_empty_or_torn_is_missing_and_bare_timings_stand(repo):
    tool = """
        import json, posix, sys, time
        time.sleep(0.1)
        if "scalene" in sys.modules and sys.argv[1] != "good":
            result = json.loads(open("/proc/self/cmdline").read().split("\\0")[2])["result"]
            if sys.argv[1] != "nothing":
                with open(result, "w") as stream:
                    stream.write("{}" if sys.argv[1] == "empty" else '{"perf_compare": {"elapsed_s": 0.1, "sta')
            posix._exit(0)
    """
    # In whichever order they run, the one that writes nothing finds an older profile lying there.
    cases = {"a": "good", "b": "nothing", "c": "empty", "d": "half"}
    config = '[target]\nentry = "tool.py"\n' + "".join(f'[tests.{n}]\nargs = ["{how}"]\n' for n, how in cases.items())
    repo.branch_from({"perf-compare.toml": config, "tool.py": tool})
    done = repo.run(*SAME_PYTHON, "--no-baseline", "--iterations", 2, "--formats", "json")
    assert done.status == 0
    assert {entry["test"] for entry in done.report["hotspots"]} == {"a"}
    for name in "bcd":
        assert f"The profile of {name} on feature is missing" in done.warnings
        assert done.cell(name)["value"] > 0.1
