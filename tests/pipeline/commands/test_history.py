"""`perf-compare history` with real runs. Most follow a number that the program prints, which has no noise."""

import json
import shutil
import signal
import subprocess

import pytest

from pipeline.commands import cli
from pipeline.commands.history import commit_range
from pipeline.model.commits import Commit
from pipeline.store import ledger
from tests.pipeline.measure.test_pairing import AUTO, BURN, two_cpus
from tests.support.background import ON_SLURM, stalled_pid, stalling
from tests.support.program import CONFIG, QUICK, ROOT, in_background, perf_compare, sleeper
from variants.git.repository import Repository

# It prints the sum of all files named *.n, and notes which commit has run.
TOOL = """#!/bin/sh
git rev-parse HEAD >> "$RAN"
echo "cost $(( $(cat *.n | tr '\\n' +) 0 ))"
"""
WORK = """
[tests.work]
command = ["{source}/tool.sh"]
judge_process = false
metrics.cost = {pattern = 'cost (?P<value>\\d+)', better = "lower"}
"""


def begin(repo, config=WORK):
    return repo.commit({"perf-compare.toml": config, "tool.sh": TOOL, "base.n": "1000\n"}, "start")


def filler(repo, count=1, home=""):
    return [repo.commit({f"{home}note.txt": f"{repo.git('rev-parse', 'HEAD')}"}) for _ in range(count)]


def history(repo, *args, flags=QUICK):
    log = repo.path.parent / "ran"
    log.write_text("")
    words = ("history", *args, *repo.flags(), *flags)
    done = perf_compare(*words, cwd=repo.path, outdir=repo.outdir, env={"RAN": str(log)})
    done.ran = set(log.read_text().split())
    path = repo.outdir / "history.json"
    return done, json.loads(path.read_text()) if done.status in (0, 1) and path.exists() else done.stderr


def steps(found):
    assert isinstance(found, dict), found
    return [(step["commit"], step["test"], step["verdict"]) for step in found["steps"]]


def test_a_step_is_confirmed_explained_drawn_and_linked(repo):
    start = repo.commit({"perf-compare.toml": CONFIG, "tool.py": sleeper(0.1)})
    guilty = repo.commit({"tool.py": sleeper(0.6, "print(1)")}, "Wait <b>longer</b> | $x$ \x1b[2J (#12)")
    repo.git("remote", "add", "origin", "https://user:hunter2hunter2@github.com/example/tool.git")
    rounds = ("--scalene-iterations", 5, "--profiler", "py-spy", "--threshold", 60)
    done, found = history(
        repo, f"{start}..HEAD", *rounds, "--fail-on", "worse", flags=("--formats", "json,md,png,html")
    )
    assert done.status == 1, done.stderr
    (step,) = [step for step in found["steps"] if step["metric"] == "wall_s"]
    assert (step["commit"], step["size"], step["verdict"], step["pull_request"]) == (guilty, None, "worse", 12)
    assert 0 < step["interval_pct"][0] < step["estimate_pct"] < step["interval_pct"][1]
    assert "tool.py:2" in step["cause"]
    assert "tool.py:2" in done.stdout
    assert "The output differs" in done.stdout
    assert "\x1b" not in done.stdout
    text = (repo.outdir / "history.md").read_text()
    assert f"(https://github.com/example/tool/commit/{guilty})" in text
    assert "(https://github.com/example/tool/pull/12)" in text
    assert "<b>" not in text
    assert (repo.outdir / "history.png").read_bytes().startswith(b"\x89PNG")
    assert "hunter2" not in (repo.outdir / "history.html").read_text()
    comparison = json.loads((repo.outdir / step["comparison"] / "report.json").read_text())
    assert comparison["results"][0]["estimate_pct"] == step["estimate_pct"]
    again = cli.parse(comparison["command"][1:])
    assert (again.command, again.baseline_ref, again.branch_ref, again.outdir) == ("", start, guilty, None)


@two_cpus
def test_commits_are_measured_at_the_same_time_where_the_test_shares_nothing(repo):
    def tool(seconds):
        return {"tool.py": f"{BURN}burn({seconds})\n"}

    start = repo.commit({"perf-compare.toml": AUTO, **tool(0.05)})
    commits = [repo.commit(tool(seconds)) for seconds in (0.0501, 0.2, 0.2001, 0.2002, 0.2003)]
    done, found = history(repo, f"{start}..HEAD", "--pairing", "lockstep", "--threshold", 50, "--jobs", 2)
    assert set(steps(found)) == {(commits[1], "work", "worse")}
    # Both groups are announced and checked out before either is measured.
    assert done.stderr.index("Measuring (2 of") < done.stderr.index("Checking out")


def test_a_step_between_commits_that_fail_now_and_then_gates_and_the_failures_stay_marked(repo, tmp_path):
    config = WORK.replace("'cost (", "'(?P<row>\\w+) (")
    tool = f"""#!/bin/sh
read name cost phase <about; echo >> {tmp_path}/$name
if [ $(( $(wc -l < {tmp_path}/$name) % 6 )) = $phase ]; then echo "Error: lost a race" >&2; exit 1; fi
echo row $cost
"""
    # Each fails one run in six: the first in its very first run, and the second just after its warm-up.
    start = repo.commit({"perf-compare.toml": config, "tool.sh": tool, "about": "start 1000 1\n"})
    guilty = repo.commit({"about": "guilty 3000 2\n"})
    for status in (1, 0):
        done, found = history(repo, "--fail-on", "worse,undecided", "--pairing", "sequential")
        assert (done.status, steps(found), found["undecided"]) == (status, [(guilty, "work/row", "worse")], [])
        assert [(entry["commit"], entry["intermittent"]) for entry in found["broken"]] == [
            (start, True),
            (guilty, True),
        ]
    assert f"{guilty[:9]} (work): exited with status 1. Error: lost a race" in done.stdout


def test_a_command_whose_script_came_later_breaks_only_the_commits_before_that(repo):
    start = repo.commit({"other": ""})
    repo.commit({"tool.sh": "#!/bin/sh\n"})
    filler(repo)
    flags = (*QUICK, "--iterations", 5, "--threshold", 90, "--", "./tool.sh")
    _, found = history(repo, f"{start}..", flags=flags)
    assert [entry["commit"] for entry in found["broken"]] == [start]
    assert found["broken"][0]["reason"].endswith("can get your copy.")


def test_a_command_that_no_commit_has_is_refused(repo):
    begin(repo, WORK.replace("tool.sh", "other.sh"))
    filler(repo)
    history(repo)[0].assert_refused("No commit of the range can be measured", "other.sh")


def test_two_runs_at_once_announce_a_step_once_and_a_damaged_line_keeps_the_start(repo, monkeypatch):
    monkeypatch.setenv("RAN", "/dev/null")
    start = begin(repo)
    repo.commit({"more.n": "300\n"})
    filler(repo)
    command = ["history", *repo.flags(), *QUICK, "--fail-on", "worse"]
    with in_background(*command, cwd=repo.path) as first, in_background(*command, cwd=repo.path) as second:
        assert sorted(run.wait(120) for run in (first, second)) == [0, 1]
    path = repo.outdir / ledger.FILE
    path.write_bytes(b"x" + path.read_bytes())
    done, found = history(repo, "--fail-on", "worse")
    assert (done.status, found["commits"][0]["commit"], len(found["steps"])) == (0, start, 1)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_is_stopped_keeps_its_results_and_its_steps_stay_new(repo, tmp_path, stop):
    config = WORK.replace('["{source}/tool.sh"]', '["python3", "-S", "tool.py"]')
    # Two commits have a warm-up and five rounds, and so the thirteenth run is of their check.
    tool = stalling(tmp_path, 13).replace("\n        ", "\n") + "\nprint('cost', open('cost').read())"
    repo.commit({"perf-compare.toml": config, "tool.py": tool, "cost": "1000"})
    guilty = repo.commit({"cost": "2000"})
    with in_background("history", *repo.flags(), *QUICK, cwd=repo.path) as process:
        stalled_pid(tmp_path)
        process.send_signal(stop)
        assert process.wait(120) == (130 if stop == signal.SIGINT else -stop)
    with (repo.outdir / ledger.FILE).open("ab") as stream:
        stream.write(b'0123abcd {"format":1,"result":{"te')
    done, found = history(repo, "--fail-on", "worse")
    assert (done.status, steps(found)) == (1, [(guilty, "work", "worse")])
    stored = ledger.Ledger(repo.outdir)
    assert ([result.pair.purpose for result in stored.results], stored.damaged) == (["link", "check"], 0)


@pytest.mark.parametrize("_", [pytest.param(None, marks=ON_SLURM)])
def test_slurm_gets_the_commits_as_one_array(repo, _):
    begin(repo)
    filler(repo, 2)
    done, found = history(repo, "--executor", "slurm", "--iterations", 5)
    assert (steps(found), len(done.ran)) == ([], 3)
    assert "Submitted 2 Slurm jobs" in done.stderr


def test_a_stored_history_opens_whole_and_needs_no_run(repo):
    """Its repository is stored beside it, as a stream for git fast-import."""
    stored = ROOT / "tests" / "stored" / "history-1"
    with (stored / "repository.txt").open("rb") as stream:
        subprocess.run(["git", "fast-import", "--quiet"], cwd=repo.path, stdin=stream, check=True)
    repo.git("reset", "-q", "--hard")
    repo.outdir.mkdir()
    shutil.copy(stored / ledger.FILE, repo.outdir)
    done, found = history(repo, "--fail-on", "worse")
    assert (done.status, done.ran) == (0, set())
    assert [(step["subject"], step["estimate_pct"], step["new"]) for step in found["steps"]] == [
        ("Slower (#2)", pytest.approx(30), False)
    ]
    assert [len(found[key]) for key in ("drift", "broken", "curves")] == [1, 1, 1]


def test_a_release_is_placed_at_the_newest_commit_that_it_contains(repo):
    older = begin(repo)
    start, fork, _ = filler(repo, 3)
    repo.git("checkout", "-q", "-b", "stable", fork)
    repo.commit({"version.txt": "1.0"})
    repo.git("checkout", "-q", "-")
    commits = [Commit(commit, ()) for commit in repo.git("rev-list", "--reverse", f"{older}..HEAD").split()]
    ids = {"older": older, "start": start, "stable": repo.git("rev-parse", "stable").strip()}
    covered = commit_range.CommitRange(commits, {name: Commit(commit, ()) for name, commit in ids.items()}, [], [])
    placed = commit_range.placed_releases(Repository.find(repo.path), covered)
    assert dict(placed) == {"older": None, "start": 0, "stable": 1}
