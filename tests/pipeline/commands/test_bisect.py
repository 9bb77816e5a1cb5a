"""`perf-compare bisect` with real runs. They follow memory, which a busy machine does not disturb."""

import json
import re
import shlex
import signal
import textwrap

import pytest

from pipeline.commands import cli
from pipeline.commands.bisect.options import bisect_options
from pipeline.commands.bisect.run import search
from pipeline.store import recordings
from tests.support.background import stalled_pid, stalling
from tests.support.program import CONFIG, QUICK, in_background, is_running, perf_compare, wait_until
from variants.git import history
from variants.git.repository import Repository
from variants.system.errors import UsageError

MEMORY = ("--test", "work", "--metric", "peak_rss_mb")
# The sum of all files named *.mb, in megabytes.
TOOL = "import os\nheld = b'x' * (sum(int(open(n).read()) for n in os.listdir() if n.endswith('.mb')) << 20)\n"


def begin(repo, files=None):
    return repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": TOOL, "base.mb": "2", **(files or {})})


def filler(repo, name, count=1):
    return [repo.commit({f"{name}-{n}.txt": ""}, f"{name} {n}") for n in range(count)]


def bisect(repo, *args):
    done = perf_compare("bisect", *repo.flags(), *args, cwd=repo.path, outdir=repo.outdir)
    path = repo.outdir / "bisect.json"
    return done, json.loads(path.read_text()) if done.status in (0, 1) and path.exists() else done.stderr


def test_commits_that_fail_now_and_then_are_measured_again_and_named(repo, tmp_path):
    config = """
[tests.work]
command = ["sh", "tool.sh"]
judge_process = false
metrics.cost = {pattern = '(?P<row>\\w+) (?P<value>\\d+)', better = "lower"}
"""
    # A pair takes a warm-up and five rounds. The baseline fails in its very first run, and the guilty commit midway.
    tool = f"""read name cost fails_in <about; echo >> {tmp_path}/$name
if [ $(wc -l < {tmp_path}/$name) = $fails_in ]; then echo "Error: lost a race" >&2; exit 1; fi
echo row $cost
"""
    start = repo.branch_from({"perf-compare.toml": config, "tool.sh": tool, "about": "start 1000 1\n"})
    guilty = repo.commit({"about": "guilty 2000 9\n"})
    repo.commit({"about": "last 2000 0\n"})
    done, found = bisect(repo, "--test", "work", *QUICK, "--formats", "json,png", "--pairing", "sequential")
    assert (found["outcome"], found["commit"]) == ("found", guilty)
    assert [failure["commit"] for failure in found["intermittent"]] == [start, guilty]
    assert found["summary"].endswith("(2 commits failed in some runs)")
    assert f"{guilty[:9]} failed in some runs: exited with status 1. Error: lost a race" in done.stdout


def test_the_commit_is_found_confirmed_explained_and_drawn(repo):
    begin(repo)
    filler(repo, "early")
    subject = "Wait <b>longer</b> | $x$ \x1b[2J"
    guilty = repo.commit({"tool.py": f"{TOOL}import time\ntime.sleep(0.2)\nprint(1)\n", "more.mb": "8"}, subject)
    filler(repo, "late")
    flags = (*MEMORY, "--scalene-iterations", 3, "--formats", "png,md,txt,json")
    done, found = bisect(repo, *flags, "--fail-on-regression")
    assert done.status == 1, done.stderr
    assert "Traceback" not in done.stderr
    assert (found["outcome"], found["commit"]) == ("found", guilty)
    assert found["confirmation"]["verdict"] == "worse"
    assert (found["hotspots"][0]["file"], found["hotspots"][0]["line"]) == ("tool.py", 4)
    assert f"got worse with {guilty[:9]}" in done.stdout
    assert "tool.py:4" in done.stdout
    assert "Its output differs from its parent's" in done.stdout
    assert "\x1b" not in done.stdout
    page = (repo.outdir / "bisect.md").read_text()
    assert "tool.py:4" in page
    assert "<b>" not in page
    assert (repo.outdir / "bisect.png").read_bytes().startswith(b"\x89PNG")
    assert f"(bisect-{guilty[:9]}/hotspots.md)" in page
    (again,) = re.findall(r"^perf-compare .*", (repo.outdir / f"bisect-{guilty[:9]}/hotspots.md").read_text(), re.M)
    assert cli.parse(shlex.split(again)[1:]).test == "work"
    assert not (repo.outdir / "report.json").exists()
    # A search with another answer leaves nothing that gives this one.
    bisect(repo, *MEMORY, *QUICK, "--branch-ref", "develop")
    assert [path.name for path in repo.outdir.glob("bisect*")] == ["bisect.json"]


def test_every_commit_reads_the_baselines_recording(repo):
    """rocprof-compute keeps its recordings in the tree, so each commit has its own."""
    recording = "tests/workloads/vcopy/MI200/size"
    tool = f"import os, sys\nos.chdir(sys.path[0])\nassert open(sys.argv[3] + '/size').read() == '1'\n{TOOL}"
    repo.branch_from({"src/rocprof-compute": tool, recording: "1"})
    repo.commit({recording: "2", "src/other.py": ""})
    guilty = repo.commit({"src/more.mb": "8"})
    _done, found = bisect(repo, "--test", "analyze-full", "--metric", "peak_rss_mb", *QUICK)
    assert found["commit"] == guilty, found


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_resume_keeps_the_measured_pairs_and_the_main_command_still_replots_its_own(repo, tmp_path, ending, status):
    begin(repo)
    repo.commit({"tool.py": textwrap.dedent(stalling(tmp_path, after=4)) + TOOL})
    guilty = repo.commit({"tool.py": TOOL, "more.mb": "8"})
    assert repo.quick(iterations=2).status == 0
    with in_background("bisect", *repo.flags(), *MEMORY, *QUICK, cwd=repo.path) as process:
        pid = stalled_pid(tmp_path)
        process.send_signal(ending)
        assert process.wait(60) == status
    wait_until(lambda: not is_running(pid))
    if ending == signal.SIGINT:
        partial = json.loads((repo.outdir / "bisect-partial/bisect.json").read_text())
        assert (partial["outcome"], partial["commit"], partial["ends"]["verdict"]) == ("interrupted", None, "worse")
    step = recordings.newest_first(repo.workdir / "store")[0]
    kept = recordings.load(step).runs
    _done, found = bisect(repo, *MEMORY, *QUICK, "--resume")
    assert found["commit"] == guilty, found
    assert (len(kept), recordings.load(step).runs[:4]) == (4, kept)
    assert not (repo.outdir / "bisect-partial").exists()
    # The main command, the ends, one step and the confirmation. Only that step needs a third tree.
    assert len(recordings.newest_first(repo.workdir / "store")) == 4
    assert len(list(repo.workdir.glob("trees/*"))) == 3
    assert repo.run(*QUICK, "--skip-build", "--skip-baseline").cell()["runs"] == 2


def test_only_commits_that_change_the_measured_code_are_on_the_line(repo):
    start = repo.branch_from({"src/a.py": ""})
    first = repo.commit({"src/ä b.py": "1"})
    repo.commit({"other/a.py": ""})
    data = repo.commit({"src/template.md": ""})
    repo.git("revert", "--no-edit", first)
    revert, end = repo.git("rev-parse", "HEAD"), repo.commit({"other/b.py": ""})
    line = history.line(Repository.find(repo.path), start, end, ["src"])
    assert [(entry.id, entry.reverts) for entry in line] == [(first, ()), (data, ()), (revert, (first,)), (end, ())]


def test_commits_that_take_a_suspect_back_are_known_by_their_message_or_their_lines(repo):
    start = repo.branch_from({"ä b.py": "a = 1\n\nb = 1\n", "other.py": "", "blob": "\0a"})
    suspect = repo.commit({"ä b.py": "a = 2\n\nb = 2\n", "blob": "\0b"})
    repo.commit({"ä b.py": "a = 2\n\nb = 2\nc = 1\n", "other.py": "a = 1\n"})
    binary = repo.commit({"blob": "\0a"})
    repo.git("checkout", "-q", "-b", "side")
    repo.commit({"ä b.py": "a = 1\n\nb = 1\nc = 1\n"}, "Revert the change (#2)")
    repo.git("checkout", "-q", "feature")
    repo.git("merge", "-q", "--no-ff", "--no-edit", "side")
    merge = repo.git("rev-parse", "HEAD")
    declared = repo.commit({"moved.py": ""}, f"Revert\n\nThis reverts commit {suspect}.")
    repository = Repository.find(repo.path)
    first, *later = history.line(repository, start, declared, ["."])
    assert history.possible_reverts(repository, first, later, ["."]) == [declared, merge, binary]


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ((), "Give either --test NAME"),
        (("--test", "wrok"), "--test 'wrok' matches no test"),
        (("--test", "wor*"), "matches work, worse. Name one"),
        (("--test", "work", "--metric", "wall"), "Did you mean 'wall_s'"),
        (("--test", "work", "--iterations", "2"), "at least 5 iterations"),
        (("--test", "work", "--baseline-ref", "HEAD", "--branch-ref", "develop"), "is not an ancestor"),
        (("--test", "worse"), "must run at both ends"),
    ],
)
def test_what_cannot_be_searched_is_refused(repo, flags, phrase):
    begin(repo, {"perf-compare.toml": f'{CONFIG}[tests.worse]\ncommand = ["false"]\n'})
    filler(repo, "any")
    with pytest.raises(UsageError, match=phrase):
        search(bisect_options(cli.parse(["bisect", "--repo", str(repo.path), *repo.flags(), *flags])))


@pytest.mark.parametrize(
    ("flags", "phrase"), [(("--branch-args", "-DX"), "Use --cmake-args"), (("--skip-develop",), "take --skip-develop")]
)
def test_flags_of_the_main_command_that_make_no_sense_are_refused(repo, flags, phrase):
    bisect(repo, "--test", "work", *flags)[0].assert_refused(phrase)


@pytest.mark.parametrize("command", ["bisect", "history"])
def test_each_flag_of_the_main_command_is_taken_or_refused_and_ready_folders_are_ignored(command, monkeypatch):
    monkeypatch.setenv("PERF_BASELINE_DIR", "/ready")
    assert set(cli.parser_for("").flags) < set(cli.parser_for(command).flags)
    main, own = vars(cli.parse([])), vars(cli.parse([command]))
    assert {name for name in main if main[name] != own[name]} == {"command", "argv", "iterations", "baseline_dir"}
