"""`perf-compare hotspots`."""

import codecs
import json
import os
import pty
import shlex
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from pipeline.commands import cli
from pipeline.commands.hotspots.flags import HotspotsOptions
from pipeline.commands.hotspots.run import examine
from pipeline.commands.shared.values import typed
from pipeline.instruments.scalene import labels
from tests.support.program import PROGRAM, ROOT, Repo, in_background, perf_compare, wait_until
from variants.system.cache import Workdir
from variants.system.errors import UsageError

TOOL = """\
import sys, time
def load():
    time.sleep(0.2)
def work():
    time.sleep({seconds})
print(sys.argv[1:])
load(); work()
sys.exit("broken" if "--break" in sys.argv else None)
"""

CACHING = """\
import pathlib, sys, time
time.sleep(0.05)
workload = pathlib.Path(sys.argv[3])
caches = [workload / "merged.csv", pathlib.Path("cache")]
print(workload, (workload / "raw.csv").read_text(), open("data/notes.txt").read(), [one.exists() for one in caches])
for one in caches:
    one.touch()
"""


def hotspots(folder, *args):
    return perf_compare("hotspots", *args, cwd=folder)


def label(folder, name, *args, profiler="py-spy"):
    """py-spy alone is the quickest, for the tests that are not about profilers."""
    chosen = ("--profiler", profiler) if profiler else ()
    return hotspots(folder, "--label", name, "--python", sys.executable, "--workdir", workdir(), *chosen, *args)


def workdir():
    """Shared, so that Scalene is compiled once."""
    return Path(os.environ["XDG_CACHE_HOME"], "hotspots")


def project(folder, entry="src/rocprof-compute", seconds=0.2):
    (folder / entry).parent.mkdir(parents=True, exist_ok=True)
    (folder / entry).write_text(TOOL.format(seconds=seconds))
    return folder


def scalene_file(path, root, lines, elapsed_s, args=("run",), pad=0):
    """As Scalene 1.5 and 2.x both write it. `lines` holds each line's text and its three percentages."""
    rows = [
        {"lineno": n, "line": f"{text}\n", "n_cpu_percent_python": a, "n_cpu_percent_c": b, "n_sys_percent": c}
        for n, (text, a, b, c) in enumerate([("", 0, 0, 0)] * pad + lines, 1)
    ]
    document = {"elapsed_time_sec": elapsed_s, "filename": root, "args": ["t.py", *args], "program": f"{root}/t.py"}
    path.write_text(json.dumps({**document, "files": {f"{root}/t.py": {"lines": rows, "functions": []}}}, indent=1))
    return path


LINES = [("def f():", 0, 0, 0), ("    a(x \\u003c 1)", 50, 0, 0), ("def g():", 0, 0, 0), ("    b()", 10, 30, 10)]


def test_profile_change_profile_again_as_told_and_compare(tmp_path):
    first = label(project(tmp_path), "before", "--", "analyze", "-p", "a b", profiler=None)
    assert first.status == 0, first.stderr
    assert "'analyze' is system-heavy" in first.stdout
    saved = json.loads((tmp_path / ".scalene-profiles" / "before.json").read_text())
    assert saved["elapsed_time_sec"] > 0.3 and saved["files"]["src/rocprof-compute"]["lines"]
    assert (tmp_path / ".scalene-profiles" / "before.log").read_text() == "['analyze', '-p', 'a b']\n"
    view = next(shlex.split(line) for line in first.stdout.splitlines() if "scalene view" in line)
    shown = subprocess.run([*view, "--cli"], cwd=tmp_path, env={"COLUMNS": "200"}, capture_output=True, text=True)
    assert "src/rocprof-compute: % of time" in shown.stdout

    (tmp_path / "src/rocprof-compute").write_text("\n" * 9 + TOOL.format(seconds=1.2))
    again, compare = (shlex.split(line)[1:] for line in first.stdout.splitlines() if line.startswith("  perf-compare"))
    assert perf_compare(*again, cwd=tmp_path).status == 0
    found = json.loads(perf_compare(*compare, "--formats", "json", cwd=tmp_path).stdout)
    assert [(one["function"], one["line"], one["status"], one["touched"]) for one in found["hotspots"][:2]] == [
        ("work", 14, "regressed", True),
        ("load", 12, "same", False),
    ]
    assert found["elapsed_change_s"] == pytest.approx(1, abs=0.3)
    assert not any("different arguments" in warning for warning in found["warnings"])


@pytest.mark.parametrize(
    ("entry", "flags"),
    [
        ("other/src/rocprof-compute.py", ("--source-dir", "other")),
        ("projects/rocprofiler-compute/src/rocprof-compute", ()),
        ("bin/tool", ("--entry", "bin/tool")),
        ("configured.py", ()),
    ],
)
def test_the_entry_is_found(tmp_path, entry, flags):
    project(tmp_path, entry, seconds=0)
    if entry == "configured.py":
        (tmp_path / "perf-compare.toml").write_text('[target]\nentry = "configured.py"\n')
    found = json.loads(label(tmp_path, "x", *flags, "--formats", "json", "--", "--version").stdout)
    assert entry.endswith(found["hotspots"][0]["file"]) and found["hotspots"][0]["function"] == "load"


@pytest.mark.parametrize("absolute", [False, True])
def test_each_label_gets_a_fresh_copy_of_the_workload(tmp_path, absolute):
    Repo(tmp_path).write({"src/rocprof-compute": CACHING, "data/my run/raw.csv": "raw", "data/notes.txt": "unnamed"})
    typed = str(tmp_path / "data/my run") if absolute else "data/my run"
    for name in "ab":
        found = json.loads(label(tmp_path, name, "--formats", "json", "--", "analyze", "-p", typed).stdout)
    first, second = ((tmp_path / ".scalene-profiles" / f"{name}.log").read_text() for name in "ab")
    assert first == second and first.endswith("my run raw unnamed [False, False]\n")
    assert os.listdir(tmp_path / "data/my run") == ["raw.csv"] and (tmp_path / "data/notes.txt").exists()
    assert sorted(os.listdir(tmp_path)) == [".scalene-profiles", "data", "src"]
    assert shlex.split(found["next_steps"][0]["command"])[-3:] == found["args"] == ["analyze", "-p", typed]


def test_another_copy_of_the_project_is_left_off_the_path(tmp_path, monkeypatch):
    tool = "import time\ntime.sleep(0.05)\nimport deleted"
    Repo(tmp_path).write({"mine/tool.py": tool, "decoy/tool.py": tool, "decoy/deleted.py": ""})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "decoy"))
    done = label(tmp_path / "mine", "x", "--entry", "tool.py")
    assert done.status == 3 and "left off PYTHONPATH" in done.stderr and "No module named 'deleted'" in done.stderr


def test_a_token_in_the_arguments_or_the_output_reaches_no_file(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2hunter2")
    done = label(project(tmp_path, seconds=0), "x", "--", "--version", "hunter2hunter2")
    written = "".join(path.read_text() for path in (tmp_path / ".scalene-profiles").rglob("*") if path.is_file())
    assert "['--version', '***']" in written and "hunter2" not in written + done.stdout + done.stderr


def test_a_configuration_outside_the_repository_describes_the_current_folder(repo, tmp_path):
    project(repo.path, "tool.py", seconds=0)
    (tmp_path / "outside.toml").write_text('[target]\nentry = "tool.py"\nrequirements = "needs.txt"\n')
    label(repo.path, "x", "--config", tmp_path / "outside.toml").assert_refused(f"no {repo.path / 'needs.txt'}")


def test_it_waits_for_a_comparison_that_is_being_timed(tmp_path):
    command = ["hotspots", "--label", "x", "--entry", "t.py", "--workdir", workdir(), "--formats", "json"]
    project(tmp_path, "t.py", seconds=0)
    with ExitStack() as lock:
        lock.enter_context(Workdir(workdir()).exclusive())
        with in_background(*command, "--python", sys.executable, cwd=tmp_path) as process:
            wait_until(lambda: "waiting until it ends" in "".join(process.printed()) or process.returncode is not None)
            assert process.returncode is None and "Profiling" not in "".join(process.printed())
            lock.close()
            assert process.wait(120) == 0


def test_a_report_does_not_outlive_the_profiles_that_it_was_about(tmp_path):
    for name in "ab":
        scalene_file(tmp_path / f"{name}.json", "/x", LINES, 4.0)
    for formats in ("md", "json"):
        assert hotspots(tmp_path, "--compare", "a.json", "b.json", "--formats", formats).status == 0
    assert [path.name for path in (tmp_path / ".scalene-profiles" / "a-vs-b").glob("hot*")] == ["hotspots.json"]


def test_a_failed_run_does_not_replace_a_good_profile(tmp_path):
    good = project(tmp_path, seconds=0) / ".scalene-profiles" / "x.json"
    assert label(tmp_path, "x", "--", "--version").status == 0
    before = good.read_text()
    failed = label(tmp_path, "x", "--", "--version", "--break")
    assert failed.status == 3 and "broken" in failed.stderr and "is as it was" in failed.stderr
    refused = label(tmp_path, "x", "--scalene-arg", "--no-such", "--", "--version", profiler="scalene")
    refused.assert_refused("Scalene refused '--no-such'")
    assert good.read_text() == before
    good.write_text("mine")
    label(tmp_path, "x", "--", "--version").assert_refused("did not write it")


@pytest.mark.parametrize(
    ("args", "phrase"),
    [
        (("--label", "x"), "needs a subcommand"),
        (("--label", "x", "--", "analyze", "-b", "2"), "needs a workload"),
        (("--label", "x", "--", "profile", "-n", "x"), "needs a workload"),
        (("--label", "../x"), "not a usable name"),
        (("--label", "x", "--entry", "nowhere.py"), "there is no file"),
        (("--label", "x", "--source-dir", "src"), "--entry"),
        (("--label", "x", "--scalene-arg", "--memory"), "CPU-only"),
        (("--label", "x", "--scalene-arg", "--stacks", "--profiler", "py-spy"), "no effect"),
        (("--label", "x", "--formats", "html"), "list of md,json,png"),
        (("--compare", "a", "b"), "neither a file nor a label"),
        (("--compare", "a", "b", "--", "analyze"), "runs nothing"),
        ((), "--label --compare is required"),
    ],
)
def test_bad_usage_names_the_cause(tmp_path, args, phrase):
    hotspots(project(tmp_path), *args).assert_refused(phrase)
    assert not (tmp_path / ".scalene-profiles").exists()


def test_a_terminal_is_asked_for_what_is_missing(tmp_path):
    ours, theirs = pty.openpty()
    os.write(ours, b"analyze\nmy workload\n")
    command = [*PROGRAM, "hotspots", "--label", "x", "--python", sys.executable, "--workdir", workdir()]
    done = subprocess.run(command, cwd=project(tmp_path), stdin=theirs, capture_output=True, text=True, timeout=120)
    os.close(ours)
    os.close(theirs)
    assert "Subcommand" in done.stderr and "Workload folder" in done.stderr
    assert "-- analyze --path 'my workload'" in done.stdout


def test_scalenes_own_files_are_compared_in_seconds_of_each_kind(tmp_path):
    scalene_file(tmp_path / "a.json", "/old/place", LINES, 4.0)
    slower = [LINES[0], (LINES[1][0], 25, 0, 0), LINES[2], ("    b()", 5, 65, 5)]
    scalene_file(tmp_path / "b.json", "/new", slower, 8.0, args=("run", "-v"), pad=20)
    done = hotspots(tmp_path, "--compare", "a.json", "b.json", "--outdir", "out")
    found = json.loads((tmp_path / "out" / "hotspots.json").read_text())
    g, f = found["hotspots"]
    assert (g["file"], g["line"], g["function"], g["status"], g["kind"]) == ("t.py", 24, "g", "regressed", "native")
    assert list(g["split"].values()) == pytest.approx([0.4, 5.2, 0.4])
    assert (f["status"], f["source"], found["elapsed_change_s"]) == ("same", "a(x < 1)", 4)
    assert "a.json ran 'run'; b.json ran 'run -v'" in done.stdout
    assert "| `t.py:24` | +0.00 s | +4.00 s | +0.00 s | +4.00 s |" in (tmp_path / "out" / "hotspots.md").read_text()
    assert (tmp_path / "out" / "hotspots.png").exists()


def test_a_line_that_a_reduced_profile_leaves_out_is_not_called_touched(tmp_path):
    path = scalene_file(tmp_path / "a.json", "/x", [*LINES[:3], ("    b()", 0, 0, 0), ("c()", 50, 0, 0)], 4.0)
    reduced = json.loads(path.read_text())
    del reduced["files"]["/x/t.py"]["lines"][2:4]
    path.write_text(json.dumps(reduced))
    scalene_file(tmp_path / "b.json", "/x", [*LINES, ("c()", 0, 0, 0)], 4.0)
    found = json.loads(hotspots(tmp_path, "--compare", "a.json", "b.json", "--formats", "json").stdout)
    assert [(one["line"], one["touched"]) for one in found["hotspots"] if one["status"] == "new"] == [(4, False)]
    assert "no file in common" not in str(found["warnings"])


def test_a_line_of_a_reduced_profile_is_not_given_to_the_function_before(tmp_path):
    path = scalene_file(tmp_path / "a.json", "/x", LINES, 4.0)
    reduced = json.loads(path.read_text())
    file = reduced["files"]["/x/t.py"]
    del file["lines"][2]
    file["functions"] = [{"lineno": 1, "line": "f"}, {"lineno": 3, "line": "g"}]
    path.write_text(json.dumps(reduced))
    assert [stack.frames[0].function for stack in labels.read(path).profiles[0].stacks] == ["f", "g"]


@pytest.mark.parametrize(
    ("other", "phrase"),
    [("own.json", "Only own.json is from Scalene's own command"), ("all.json", "all.json with '--scalene-arg -a'")],
)
def test_profiles_that_were_made_in_different_ways_are_warned_of(tmp_path, monkeypatch, other, phrase):
    monkeypatch.chdir(tmp_path)
    saved = labels.read(scalene_file(tmp_path / "own.json", "/x", LINES, 4.0))
    for name, flags in (("a", ()), ("b", ("--source-dir", "b")), ("all", ("--scalene-arg", "-a"))):
        (tmp_path / f"{name}.json").write_bytes(labels.as_json(replace(saved, flags=flags), {}))

    def warnings(second):
        return examine(typed(HotspotsOptions, cli.parse(["hotspots", "--compare", "a.json", second])))[0].warnings

    assert phrase in warnings(other)[0] and len(warnings("b.json")) == 1


def test_a_file_from_scalenes_own_command_is_read(tmp_path):
    (tmp_path / "tool.py").write_text(TOOL.format(seconds=0.8).replace("None", "0"))
    run = [sys.executable, "-m", "scalene", "run", "--cpu-only", "-o", "own.json", "tool.py", "---", "go"]
    subprocess.run(run, cwd=tmp_path, env={**os.environ, "TMPDIR": str(tmp_path)}, capture_output=True, check=True)
    profile = labels.read(tmp_path / "own.json").profiles[0]
    assert max(profile.stacks, key=lambda stack: stack.seen_s).frames == (("tool.py", "work", 5),)
    assert profile.args == ("go",)


@pytest.mark.parametrize("saved", [lambda text: codecs.BOM_UTF8 + text.encode(), lambda text: text.encode("utf-16")])
def test_a_profile_saved_on_windows_reads_the_same(tmp_path, saved):
    path = scalene_file(tmp_path / "a.json", "/x", LINES, 4.0)
    clean = labels.read(path)
    path.write_bytes(saved(path.read_text().replace("\n", "\r\n")))
    assert labels.read(path) == clean


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        ("", "is empty"),
        ("{}", "holds no samples"),
        ('{"files": {"a.py": {"li', "is not whole JSON"),
        ("[1]", "is not a Scalene profile"),
        ('{"format": 1, "results": []}', "elapsed_time_sec"),
        ('{"elapsed_time_sec": NaN, "files": {}}', "elapsed_time_sec"),
        ('{"elapsed_time_sec": 1, "files": {}}', "no line has any time"),
        ('{"perf_compare": {"elapsed_s": -1, "stacks": []}}', "negative"),
        ('{"perf_compare": {"elapsed_s": 0, "interval_s": 0, "stacks": []}}', "between samples"),
    ],
)
def test_what_is_no_whole_profile_is_refused(tmp_path, content, phrase):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(UsageError, match=phrase):
        labels.read(tmp_path / "a.json")


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.json").open("wb") as stream:
        stream.truncate((labels.LIMIT_MB + 1) << 20)
    with pytest.raises(UsageError, match="limit"):
        labels.read(tmp_path / "a.json")


def test_an_await_is_found_by_scalene_and_a_threads_wait_by_py_spy(tmp_path):
    (tmp_path / "t.py").write_text(
        "import asyncio, concurrent.futures, time\nasync def fetch():\n    await asyncio.sleep(0.8)\n"
        "def nap():\n    time.sleep(0.5)\nasyncio.run(fetch())\n"
        "concurrent.futures.ThreadPoolExecutor().submit(nap).result()\n"
    )
    found = json.loads(label(tmp_path, "x", "--entry", "t.py", "--formats", "json", profiler=None).stdout)
    waits = {one["line"]: one["profiler"] for one in found["hotspots"] if one["value_s"] > 0.3 and one["line"] > 1}
    assert waits == {3: "scalene", 5: "py-spy"}


def test_a_native_wait_that_scalene_cuts_short_is_left_to_py_spy(tmp_path):
    (tmp_path / "t.py").write_text("import ctypes\nctypes.CDLL(None).usleep(1_200_000)\n")
    found = json.loads(label(tmp_path, "x", "--entry", "t.py", "--formats", "json", profiler=None).stdout)
    assert (found["hotspots"][0]["line"], found["profile"]["python_s"]) == (2, None)
    assert found["hotspots"][0]["value_s"] > 0.9 and "Scalene disturbs" in found["warnings"][0]


def test_a_label_of_the_last_release_compares_with_a_new_one(tmp_path):
    old = ROOT / "tests" / "stored" / "1" / "label.json"
    (tmp_path / "tool.py").write_text(labels.read(old).sources["tool.py"].replace("0.2)\nload", "1.2)\nload"))
    assert label(tmp_path, "new", "--entry", "tool.py").status == 0
    found = json.loads(hotspots(tmp_path, "--compare", old, "new", "--formats", "json").stdout)
    assert [(one["line"], one["status"]) for one in found["hotspots"][:2]] == [(5, "regressed"), (3, "same")]
    assert "No profiler made both" in found["warnings"][0]


@pytest.mark.parametrize("early", ["./bench/t.py", "t.py", "app/bench/t.py"])
def test_an_early_scalenes_relative_path_is_the_same_file(tmp_path, early):
    old = scalene_file(tmp_path / "a.json", "/x", LINES, 4.0)
    old.write_text(old.read_text().replace("/x/t.py", early))
    scalene_file(tmp_path / "b.json", "/srv/app/bench", LINES, 4.0)
    found = json.loads(hotspots(tmp_path, "--compare", "a.json", "b.json", "--formats", "json").stdout)
    assert [(one["file"], one["status"]) for one in found["hotspots"]] == [("t.py", "same")] * 2
