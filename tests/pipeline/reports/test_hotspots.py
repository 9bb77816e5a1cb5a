"""Hotspots of the main command, with real git and real profilers."""

import gzip
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from pipeline.analysis.hotspots.faults import faults
from pipeline.analysis.report import analyse
from pipeline.instruments import stored
from pipeline.model.hotspots import PROFILE_ROLE, Frame, Profile, Stack
from pipeline.model.runs import Calibration, Experiment, Plan, Recording, Run
from pipeline.reports.hotspots import with_hotspots
from tests.support import synthetic
from tests.support.program import CONFIG, PROGRAM, Repo, perf_compare
from tests.support.ptrace import without_ptrace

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
    flags = ("--iterations", 5, "--scalene-iterations", 7, "--formats", "json,md,png")
    return repo.run(*SAME_PYTHON, *flags, env={"MY_TOKEN": "hunter2hunter2"})


def test_the_doubled_function_regressed_and_the_moved_one_is_the_same(doubled):
    g, f = doubled.report["hotspots"][:2]
    assert (g["function"], g["line"], g["status"], g["touched"]) == ("g", 5, "regressed", True)
    assert 1.4 < g["value_s"] / g["baseline_s"] < 3
    assert (f["function"], f["line"], f["status"], f["touched"], f["was"]["line"]) == ("f", 25, "same", False, 5)
    assert [entry["function"] for entry in doubled.report["hotspots"] if entry["status"] != "same"] == ["g"]


def test_a_package_beside_a_thin_launcher_shows_its_own_lines(doubled):
    assert [entry["file"] for entry in doubled.report["hotspots"][:2]] == ["lib/package/work.py"] * 2


def test_the_cause_is_named_in_the_terminal_and_drawn(doubled):
    assert re.search(r"Cause \(by py-spy\)\nwork .* slower +lib/package/work.py:5 in g\n", doubled.stdout)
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


def test_arguments_are_the_same_under_each_profiler(repo, tmp_path):
    log, args = tmp_path / "argv", ["-o", "x", "--help", "--", "./app", "a b", "train.py"]
    tool = f"import json, sys\nprint(json.dumps([sys.argv[1:], 'scalene' in sys.modules]), file=open('{log}', 'a'))"
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": tool})
    repo.run(*SAME_PYTHON, "--no-baseline", "--iterations", 1, "--formats", "json", "--", *args)
    # The warm-up, the bare run, py-spy and Scalene.
    assert [json.loads(line) for line in log.read_text().splitlines()] == [[args, False]] * 3 + [[args, True]]


def test_a_profile_that_is_absent_empty_or_torn_is_missing_and_bare_timings_stand(repo):
    tool = """
        import posix, sys, time
        time.sleep(0.1)
        if "scalene" in sys.modules and sys.argv[1] != "good":
            result = open("/proc/self/cmdline").read().split("\\0")[4]
            if sys.argv[1] != "nothing":
                with open(result, "w") as stream:
                    stream.write("{}" if sys.argv[1] == "empty" else '{"perf_compare": {"elapsed_s": 0.1, "sta')
            posix._exit(0)
    """
    # In whichever order they run, the one that writes nothing finds an older profile lying there.
    cases = {"a": "good", "b": "nothing", "c": "empty", "d": "half"}
    config = '[target]\nentry = "tool.py"\n' + "".join(f'[tests.{n}]\nargs = ["{how}"]\n' for n, how in cases.items())
    repo.branch_from({"perf-compare.toml": config, "tool.py": tool})
    done = repo.run(*SAME_PYTHON, "--no-baseline", "--iterations", 2, "--formats", "json", "--profiler", "scalene")
    assert done.status == 0
    assert {entry["test"] for entry in done.report["hotspots"]} == {"a"}
    assert "Scalene's profile of b is missing" in done.warnings and "of c, d is missing" in done.warnings.replace(
        " and", ","
    )
    assert all(done.cell(name)["value"] > 0.1 for name in "bcd")


def test_a_program_that_scalene_breaks_is_explained_by_py_spy_and_the_report_says_so(repo):
    tool = "import ctypes, sys\nif ctypes.CDLL(None).poll(None, 0, {}) < 0:\n    sys.exit('wait broken')\n"
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": tool.format(300)}, {"tool.py": tool.format(1200)})
    done = repo.run(*SAME_PYTHON, "--iterations", 1, "--formats", "json,html")
    assert done.status == 0 and "Scalene disturbs work" in done.warnings and "wait broken" in done.warnings
    assert [done.report["hotspots"][0][key] for key in ("line", "status", "profiler")] == [2, "regressed", "py-spy"]
    assert "scalene_s" not in {result["metric"] for result in done.report["results"]}


@pytest.mark.parametrize(
    ("profiled", "phrase"),
    [({"output": "other"}, "Its output was not"), ({"scalene_s": 0.1}, "It took 0.10 s"), ({"scalene_s": 1.4}, "")],
)
def test_other_output_or_a_far_other_time_is_a_disturbance(profiled, phrase):
    runs = [Run("t", None, "v", n, "s", values={"wall_s": 1}, blobs={"output": "usual"}) for n in (1, 2)]
    values, blobs = {"scalene_s": profiled.get("scalene_s", 1)}, {"output": profiled.get("output", "usual")}
    runs.append(Run("t", None, "v", 1, "s", "scalene", values=values, blobs=blobs))
    found = faults(Recording(Experiment("", "", Plan(2), (), ()), tuple(runs)))
    assert [fault.text[: len(phrase)] for fault in found] == [phrase] * bool(phrase)


QUIET, BUSY = Calibration(0.02, 0.02), Calibration(0.02, 0.16)


@pytest.mark.parametrize(
    ("wall_s", "bare", "scalene_s", "calibration", "phrase"),
    [
        pytest.param(1, {"pairing": "lockstep"}, 8, BUSY, "", id="children queued under Scalene"),
        pytest.param(1, {"is_own_time": True}, 8, BUSY, "", id="the same beside own times"),
        pytest.param(1, {"pairing": "lockstep"}, 8, None, "", id="stored by an earlier release"),
        pytest.param(8, {"queued_s": 7}, 1, QUIET, "", id="the bare runs queued"),
        pytest.param(8, {"calibration": BUSY}, 1, BUSY, "", id="their children queued"),
        pytest.param(1, {"pairing": "lockstep"}, 8, QUIET, "It took 8.00 s, against 1.00 s bare.", id="slowed"),
        pytest.param(1, {}, 8, None, "It took 8.00 s, against 1.00 s bare.", id="slowed in an earlier release"),
        pytest.param(9, {"queued_s": 7}, 0.5, BUSY, "It took 0.50 s, against 2.00 s bare.", id="cut short"),
    ],
)
def test_scalene_is_not_blamed_for_the_wait_for_a_cpu(wall_s, bare, scalene_s, calibration, phrase):
    runs = [Run("t", None, "v", n, "s", values={"wall_s": wall_s, "cpu_s": 1}, **bare) for n in (1, 2)]
    runs.append(Run("t", None, "v", 1, "s", "scalene", values={"scalene_s": scalene_s}, calibration=calibration))
    found = faults(Recording(Experiment("", "", Plan(2), (), ()), tuple(runs)))
    assert [fault.text for fault in found] == [phrase] * bool(phrase)


@pytest.mark.parametrize(("profiled_s", "gain_s"), [(23.0, 1.8), (1.5, 1.5)])
def test_the_possible_gain_is_never_more_than_the_whole_run(profiled_s, gain_s):
    stack = Stack((Frame("tool.py", "work", 2),), profiled_s, 0.0, 0.0)
    profile = Profile(profiled_s, (stack,), stored.profiler_named("py-spy"))
    profiled = Run("t", None, "feature", 1, "s", "py-spy", blobs={PROFILE_ROLE: "profile"})
    recording = synthetic.recording({"t": {"baseline": [1] * 5, "feature": [1.8] * 5}}, extra=[profiled])
    recording = replace(recording, blobs={"profile": stored.dump(profile)})
    (explanation,) = with_hotspots(analyse(recording), recording).explanations
    assert explanation.hotspots[0].advice.saves_s == pytest.approx(gain_s)


def test_without_ptrace_scalene_serves_alone_and_its_line_is_doubted(repo, tmp_path):
    tool = "KNOWN = {}(range(5000))\ndef known(x):\n    return x in KNOWN\ndef label(x):\n    return x\n"
    tool += "for x in range(5000, 12000):\n    label(known(x))\n"
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": tool.format("set")}, {"tool.py": tool.format("list")})
    flags = [*repo.flags(), *SAME_PYTHON, "--iterations", "2", "--formats", "json,md"]
    subprocess.run([without_ptrace(tmp_path), *PROGRAM, *flags], cwd=repo.path, capture_output=True, check=True)
    report = json.loads((repo.outdir / "report.json").read_text())
    top = report["hotspots"][0]
    assert top["profiler"] == "scalene" and top["caveat"].endswith("touched nearby: tool.py:1")
    assert any("--cap-add SYS_PTRACE" in warning for warning in report["warnings"])
    assert "touched nearby: tool.py:1" in (repo.outdir / "hotspots.md").read_text()
