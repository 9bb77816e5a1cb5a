"""`perf-compare history` on real repositories. Most follow a number that the program prints, which has no noise."""

import json
import shlex
import shutil
import signal
import subprocess
import zipfile

import pytest

from pipeline.commands import cli
from pipeline.commands.history import span
from pipeline.commands.history.options import history_options
from pipeline.store import ledger
from pipeline.targets.project import find_project
from tests.support.background import ON_SLURM, stalled_pid, stalling
from tests.support.program import CONFIG, PROGRAM, QUICK, ROOT, Repo, perf_compare, sleeper

# It prints the sum of all files named *.n, and notes which commit has run.
TOOL = """#!/bin/sh
test -e crash && echo "Error: it crashed" >&2 && exit 1
git rev-parse HEAD >> "$RAN"
echo "cost $(( $(cat *.n | tr '\\n' +) 0 ))"
"""
TEST = """
[tests.NAME]
command = ["{source}/tool.sh"]
judge_process = false
metrics.cost = {pattern = 'cost (?P<value>\\d+)', better = "lower"}
"""
WORK = TEST.replace("NAME", "work")


def begin(repo, config=WORK, home=""):
    files = {"perf-compare.toml": config, "tool.sh": TOOL, "base.n": "1000\n"}
    return repo.commit({f"{home}{name}": text for name, text in files.items()}, "start")


def filler(repo, count=1, home=""):
    return [repo.commit({f"{home}note.txt": f"{repo.git('rev-parse', 'HEAD')}"}) for _ in range(count)]


def history(repo, *args, cwd=None, flags=QUICK):
    log = repo.path.parent / "ran"
    log.write_text("")
    words = ("history", *args, *repo.flags(), *flags)
    done = perf_compare(*words, cwd=cwd or repo.path, outdir=repo.outdir, env={"RAN": str(log)})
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
    rounds = ("--iterations", 10, "--scalene-iterations", 5, "--profiler", "py-spy", "--threshold", 60)
    done, found = history(
        repo, f"{start}..HEAD", *rounds, "--fail-on", "worse", flags=("--formats", "json,md,png,html")
    )
    assert done.status == 1, done.stderr
    (step,) = [one for one in found["steps"] if one["metric"] == "wall_s"]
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


def test_nights_measure_only_new_commits_and_the_output_folder_alone_carries_them(repo, tmp_path):
    start = begin(repo)
    old = repo.commit({"old.n": "300\n"})
    (last,) = filler(repo)
    done, found = history(repo, "--fail-on", "worse")
    assert (done.status, steps(found)) == (1, [(old, "work", "worse")])
    # Another machine, with an artifact that has lost its hidden files.
    moved = Repo(tmp_path / "elsewhere" / "clone")
    repo.git("clone", "-q", ".", str(moved.path))
    shutil.copytree(repo.outdir, moved.outdir, ignore=shutil.ignore_patterns(".*"))
    better = moved.commit({"old.n": "100\n"})
    done, found = history(moved, "--base-branch", "develop", "--fail-on", "worse")
    assert (done.status, done.ran) == (0, {start, last, better})
    assert [(step["commit"], step["new"]) for step in found["steps"]] == [(old, False), (better, True)]
    worse = moved.commit({"new.n": "900\n"})
    done, found = history(moved, f"{better}..develop", "--fail-on", "worse")
    assert (done.status, [step["commit"] for step in found["steps"]]) == (1, [worse, old, better])
    drifts = {one["since"]: round(one["estimate_pct"]) for one in found["drift"]}
    assert drifts == {start: 100, better: 82}
    done, _ = history(moved, "--base-branch", "develop", "--fail-on", "worse")
    assert (done.status, done.ran) == (0, set())


def test_a_rewritten_branch_and_an_added_or_changed_test(repo):
    start = begin(repo)
    kept = repo.commit({"kept.n": "300\n"})
    repo.commit({"gone.n": "500\n"})
    history(repo)
    repo.git("reset", "-q", "--hard", kept)
    repo.git("reflog", "expire", "--expire=now", "--all")
    (new,) = filler(repo)
    done, found = history(repo)
    assert (steps(found), done.ran) == ([(kept, "work", "worse")], {start, kept, new})
    assert "1 stored commit(s) have left this branch" in done.stdout
    repo.write({"perf-compare.toml": WORK + TEST.replace("NAME", "added")})
    done, found = history(repo)
    assert {(step["test"], step["new"]) for step in found["steps"]} == {("work", False), ("added", True)}
    repo.write({"perf-compare.toml": WORK.replace("lower", "higher")})
    done, found = history(repo)
    assert steps(found) == [(kept, "work", "better")]
    assert "work changed" in done.stdout


def test_commits_that_do_not_build_or_run_are_marked_and_stepped_over(repo):
    begin(repo, f'[target]\nbuild = ["test", "!", "-e", "broken"]\n{WORK}')
    unbuilt = repo.commit({"broken": "", "more.n": "300\n"})
    crashing = repo.commit({"broken": None, "crash": ""})
    mended = repo.commit({"crash": None})
    done, found = history(repo)
    assert (done.status, steps(found)) == (0, [(mended, "work", "worse")])
    assert found["steps"][0]["candidates"] == [unbuilt, crashing]
    reasons = {one["commit"]: one["reason"] for one in found["broken"]}
    assert "The build of" in reasons[unbuilt]
    assert "it crashed" in reasons[crashing]
    assert f"It may have come with {unbuilt[:9]}" in done.stdout
    repo.write({"perf-compare.toml": WORK.replace("tool.sh", "other.sh")})
    history(repo)[0].assert_refused("No commit of the range can be measured", "other.sh")


def test_one_commit_that_runs_among_broken_ones_is_no_history(repo):
    begin(repo)
    repo.commit({"crash": ""})
    history(repo)[0].assert_refused("No commit of the range can be measured", "it crashed")


def failing_build(count_file, numbers):
    """A configuration whose build fails the times that these numbers say."""
    script = f"echo >> {count_file}; case $(wc -l < {count_file}) in {numbers}) exit 1;; esac"
    return f'[target]\nbuild = ["sh", "-c", "{script}"]\n{WORK}'


def test_a_build_that_fails_twice_leaves_its_step_undecided_until_the_next_night(repo, tmp_path):
    # The first night builds two commits, of which one needs a second try. The next begins with the last of these.
    begin(repo, failing_build(tmp_path / "builds", "1|4|5"))
    filler(repo)
    assert history(repo)[1]["broken"] == []
    guilty = repo.commit({"more.n": "300\n"})
    filler(repo)
    shutil.rmtree(repo.workdir)
    done, found = history(repo, "--fail-on", "worse")
    assert (done.status, steps(found), [one["commit"] for one in found["undecided"]]) == (0, [], [guilty])
    done, found = history(repo, "--fail-on", "worse")
    assert (done.status, steps(found), found["undecided"]) == (1, [(guilty, "work", "worse")], [])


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


def test_a_range_after_the_stored_history_names_what_is_undecided_there(repo, tmp_path):
    noisy = f"#!/bin/sh\necho >> {tmp_path}/n; echo cost $(( 1000 + $(wc -l < {tmp_path}/n) % 3 * 900 ))\n"
    begin(repo)
    undecided = repo.commit({"tool.sh": noisy})
    assert history(repo, "--iterations", 5)[1]["undecided"]
    start = repo.commit({"tool.sh": TOOL})
    filler(repo)
    done, _ = history(repo, f"{start}..", "--dry-run")
    assert f"Before this range, the stored history has {undecided[:9]} undecided." in done.stdout


def test_a_command_whose_script_came_later_breaks_only_the_commits_before_that(repo):
    start = repo.commit({"other": ""})
    repo.commit({"tool.sh": "#!/bin/sh\n"})
    filler(repo)
    flags = (*QUICK, "--iterations", 5, "--threshold", 90, "--", "./tool.sh")
    _, found = history(repo, f"{start}..", flags=flags)
    assert [one["commit"] for one in found["broken"]] == [start]
    assert found["broken"][0]["reason"].endswith("can get your copy.")


def test_a_range_from_a_release_branch_follows_the_first_parents_and_gives_its_drift(repo):
    begin(repo, f'[target]\nbuild = ["test", "!", "-e", "broken"]\n{WORK}')
    repo.git("checkout", "-q", "-b", "release")
    repo.git("tag", "v0", repo.commit({"broken": ""}))
    repo.git("tag", "v1", repo.commit({"broken": None, "VERSION": "1"}))
    repo.git("checkout", "-q", "develop")
    guilty = repo.commit({"more.n": "300\n", "bench.py": ""})
    repo.git("merge", "-q", "--no-ff", "-m", "merge", "v1")
    done, found = history(repo, "v1..develop", "--release", "v0")
    assert steps(found) == [(guilty, "work", "worse")]
    assert {one["name"]: one["verdict"] for one in found["drift"]} == {"": "worse", "v0": "failed", "v1": "worse"}
    assert "seems to have changed the benchmark itself (bench.py)" in done.stdout


def test_two_runs_at_once_announce_a_step_once_and_a_damaged_line_keeps_the_start(repo, monkeypatch):
    monkeypatch.setenv("RAN", "/dev/null")
    start = begin(repo)
    repo.commit({"more.n": "300\n"})
    filler(repo)
    command = [*PROGRAM, "history", *repo.flags(), *QUICK, "--fail-on", "worse"]
    runs = [subprocess.Popen(command, cwd=repo.path) for _ in range(2)]
    assert sorted(run.wait(120) for run in runs) == [0, 1]
    path = repo.outdir / ledger.FILE
    path.write_bytes(b"x" + path.read_bytes())
    done, found = history(repo, "--fail-on", "worse")
    assert (done.status, found["commits"][0]["commit"], len(found["steps"])) == (0, start, 1)


def test_a_benchmark_that_is_gone_for_a_while_is_compared_across_that(repo):
    rows = WORK.replace("'cost (", "'(?P<row>\\w+) (")
    tool = "#!/bin/sh\ncat rows\n"
    repo.commit({"perf-compare.toml": rows, "tool.sh": tool, "rows": "a 1000\nb 1000\n"})
    repo.commit({"rows": "a 1000\n"})
    back = repo.commit({"rows": "a 1000\nb 2000\n"})
    assert steps(history(repo)[1]) == [(back, "work/b", "worse")]


def test_a_long_range_is_sampled_in_few_worktrees_and_takes_only_the_projects_commits(repo):
    start = begin(repo, home="ours/")
    filler(repo, 8, "ours/")
    guilty = repo.commit({"ours/more.n": "300\n"})
    others = filler(repo, 2, "theirs/")
    filler(repo, 7, "ours/")
    others += filler(repo, 1, "theirs/")
    flags = (f"{start}..", "--max-commits", 2)
    done, _ = history(repo, *flags, "--dry-run", cwd=repo.path / "ours")
    assert "16 commit(s) after" in done.stdout
    assert "3 commit(s) would be measured" in done.stdout
    assert "15 runs" in done.stdout
    assert not repo.outdir.exists()
    done, found = history(repo, *flags, cwd=repo.path / "ours")
    assert steps(found) == [(guilty, "work", "worse")]
    assert len(done.ran) == 6
    assert {one["commit"] for one in found["commits"]}.isdisjoint(others)
    assert len(list((repo.workdir / "trees").iterdir())) == 3
    assert not list((repo.workdir / "store").iterdir())


def test_the_line_has_first_parents_but_goes_on_in_a_history_that_was_imported(repo):
    repo.commit({"other/file": ""})
    repo.git("checkout", "-q", "--orphan", "imported")
    repo.git("rm", "-qrf", ".")
    line = [begin(repo, home="ours/"), *filler(repo, 2, "ours/")]
    repo.git("checkout", "-q", "develop")
    repo.git("merge", "-q", "--allow-unrelated-histories", "-m", "import", "imported")
    repo.git("checkout", "-q", "-b", "side")
    filler(repo, 2, "ours/")
    repo.git("checkout", "-q", "develop")
    repo.git("merge", "-q", "--no-ff", "-m", "merge", "side")
    line.append(repo.git("rev-parse", "HEAD"))
    for most in (2, 50):
        options = history_options(cli.parse(["history", "--repo", f"{repo.path}/ours", "--max-commits", str(most)]))
        commits = span.span_of(find_project(options.comparison), options, line[-1], ()).commits
        assert [commit.id for commit in commits] == line[-most - 1 :]


def wheel(folder, version, cost):
    path = folder / f"costly-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("costly.py", f"COST = {cost}")
        about = f"costly-{version}.dist-info"
        archive.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: costly\nVersion: {version}\n")
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{about}/RECORD", "")


def test_a_change_of_packages_is_told_apart_from_a_change_of_code(repo, tmp_path):
    (wheels := tmp_path / "wheels").mkdir()
    for version, cost in ((1, 1000), (2, 2000), (3, 4000), (4, 4000), (5, 8000), (6, 16000)):
        wheel(wheels, version, cost)

    def commit(version, code):
        needs = f"--no-index\n--find-links {wheels}\ncostly{version}\n"
        return repo.commit({"requirements.txt": needs, "tool.py": f"from costly import COST\nprint('cost', {code})"})

    test = WORK.replace('["{source}/tool.sh"]', '["{python}", "tool.py"]')
    target = '[target]\nrequirements = "requirements.txt"\nbuild = ["{python}", "tool.py"]\n'
    repo.write({"perf-compare.toml": target + test})
    commit("==1", "COST")
    origins = {commit("==2", "COST"): "packages"}
    # Its neighbour's version is allowed, so nothing changes.
    commit(">=1", "COST")
    origins[commit("==3", "COST + 0")] = "packages"
    origins[commit("==4", "COST * 2")] = "code"
    origins[commit("==5", "COST * 4")] = "both"
    # With the earlier packages, this does not build.
    origins[commit("==6", "64000 // (COST == 16000)")] = "both"
    done, found = history(repo)
    assert {step["commit"]: step["origin"] for step in found["steps"]} == origins
    assert "The packages, not the code: costly 1 → 2" in done.stdout


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_is_stopped_keeps_its_readings_and_its_steps_stay_new(repo, tmp_path, stop):
    config = WORK.replace('["{source}/tool.sh"]', '["python3", "-S", "tool.py"]')
    # Two commits have a warm-up and five rounds, and so the thirteenth run is of their check.
    tool = stalling(tmp_path, 13).replace("\n        ", "\n") + "\nprint('cost', open('cost').read())"
    repo.commit({"perf-compare.toml": config, "tool.py": tool, "cost": "1000"})
    guilty = repo.commit({"cost": "2000"})
    with subprocess.Popen([*PROGRAM, "history", *repo.flags(), *QUICK], cwd=repo.path) as process:
        stalled_pid(tmp_path)
        process.send_signal(stop)
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)
    with (repo.outdir / ledger.FILE).open("ab") as stream:
        stream.write(b'0123abcd {"format":1,"reading":{"te')
    done, found = history(repo, "--fail-on", "worse")
    assert (done.status, steps(found)) == (1, [(guilty, "work", "worse")])
    stored = ledger.Ledger(repo.outdir)
    assert ([reading.pair.purpose for reading in stored.readings], stored.damaged) == (["link", "check"], 0)


@pytest.mark.parametrize("_", [pytest.param(None, marks=ON_SLURM)])
def test_slurm_gets_the_commits_as_one_array(repo, _):
    begin(repo)
    filler(repo, 2)
    done, found = history(repo, "--executor", "slurm", "--iterations", 5)
    assert (steps(found), len(done.ran)) == ([], 3)
    assert "Submitted 2 Slurm job(s)" in done.stderr


def test_bad_input_is_refused_with_the_fix(repo, tmp_path):
    start = begin(repo)
    (end,) = filler(repo)
    for args, phrase in (
        ("HEAD~1", "Write HEAD~1..B"),
        ("a...b", "two dots"),
        ("nothing..HEAD", "no commit 'nothing'"),
        (f"{end}..{start}", "older one first"),
        ("--release v9", "no commit 'v9'"),
        ("--pr 3", "Give that as A..B"),
        ("--fail-on output", "only --fail-on worse and undecided"),
        ("--iterations 3", "at least 5"),
    ):
        history(repo, *shlex.split(args))[0].assert_refused(phrase)
    shallow = Repo(tmp_path / "elsewhere" / "shallow")
    repo.git("clone", "-q", "--depth=1", repo.path.as_uri(), str(shallow.path))
    history(shallow)[0].assert_refused("fetch-depth: 0")
    repo.outdir.mkdir()
    (repo.outdir / "history.md").write_text("mine")
    history(repo)[0].assert_refused("perf-compare did not write it")
    assert (repo.outdir / "history.md").read_text() == "mine"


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
