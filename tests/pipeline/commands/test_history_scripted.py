"""What `perf-compare history` decides, on real repositories and builds with scripted runs."""

import json
import runpy
import shlex
import shutil
import zipfile
from itertools import cycle
from pathlib import Path

from pipeline.commands import cli
from pipeline.commands.history import commit_range
from pipeline.commands.history.options import history_options
from pipeline.targets.project import find_project
from tests.pipeline.commands.test_history import filler, steps
from tests.support.program import QUICK, Repo
from tests.support.scripted_commits import CONFIG, TOOL, scripted, sum_of_files


def begin(repo, config=CONFIG, home=""):
    files = {"perf-compare.toml": config, "tool.sh": TOOL, "base.n": "1000"}
    return repo.commit({f"{home}{name}": text for name, text in files.items()}, "start")


def history(repo, *args, cwd=None, program=sum_of_files):
    done = scripted("history", *args, *repo.flags(), *QUICK, cwd=cwd or repo.path, program=program)
    path = repo.outdir / "history.json"
    return done, json.loads(path.read_text()) if done.status in (0, 1) and path.exists() else done.stderr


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
    drifts = {entry["since"]: round(entry["estimate_pct"]) for entry in found["drift"]}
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
    assert "1 stored commit no longer on this branch" in done.stdout
    repo.write({"perf-compare.toml": CONFIG + CONFIG.replace("work", "added")})
    done, found = history(repo)
    assert {(step["test"], step["new"]) for step in found["steps"]} == {("work", False), ("added", True)}
    repo.write({"perf-compare.toml": CONFIG.replace('"]', '", "--inverse"]')})
    done, found = history(repo, program=lambda *command: 1e6 / sum_of_files(*command))
    assert steps(found) == [(kept, "work", "better")]
    assert "work changed" in done.stdout


def test_commits_that_do_not_build_or_run_are_marked_and_stepped_over(repo):
    begin(repo, f'[target]\nbuild = ["test", "!", "-e", "broken"]\n{CONFIG}')
    unbuilt = repo.commit({"broken": "", "more.n": "300\n"})
    crashing = repo.commit({"broken": None, "crash": ""})
    mended = repo.commit({"crash": None})
    done, found = history(repo)
    assert (done.status, steps(found)) == (0, [(mended, "work", "worse")])
    assert found["steps"][0]["candidates"] == [unbuilt, crashing]
    reasons = {entry["commit"]: entry["reason"] for entry in found["broken"]}
    assert "The build of" in reasons[unbuilt]
    assert "it crashed" in reasons[crashing]
    assert f"It may have come with {unbuilt[:9]}" in done.stdout


def test_one_commit_that_runs_among_broken_ones_is_no_history(repo):
    begin(repo)
    repo.commit({"crash": ""})
    history(repo)[0].assert_refused("No commit of the range can be measured", "it crashed")


def failing_build(count_file, numbers):
    """A configuration whose build fails the times that these numbers say."""
    script = f"echo >> {count_file}; case $(wc -l < {count_file}) in {numbers}) exit 1;; esac"
    return f'[target]\nbuild = ["sh", "-c", "{script}"]\n{CONFIG}'


def test_a_build_that_fails_twice_leaves_its_step_undecided_until_the_next_night(repo, tmp_path):
    # The first night builds two commits, of which one needs a second try. The next begins with the last of these.
    begin(repo, failing_build(tmp_path / "builds", "1|4|5"))
    filler(repo)
    assert history(repo)[1]["broken"] == []
    guilty = repo.commit({"more.n": "300\n"})
    filler(repo)
    shutil.rmtree(repo.workdir)
    done, found = history(repo, "--fail-on", "worse")
    assert (done.status, steps(found), [entry["commit"] for entry in found["undecided"]]) == (0, [], [guilty])
    done, found = history(repo, "--fail-on", "worse")
    assert (done.status, steps(found), found["undecided"]) == (1, [(guilty, "work", "worse")], [])


def test_a_range_after_the_stored_history_names_what_is_undecided_there(repo):
    noisy = cycle([500, 1000, 2000])
    begin(repo)
    undecided = repo.commit({"more.n": "0"})
    assert history(repo, "--iterations", 5, program=lambda *_: next(noisy))[1]["undecided"]
    (start,) = filler(repo)
    filler(repo)
    done, _ = history(repo, f"{start}..", "--dry-run")
    assert f"Before this range, the stored history has {undecided[:9]} undecided." in done.stdout


def test_a_range_from_a_release_branch_follows_the_first_parents_and_gives_its_drift(repo):
    begin(repo, f'[target]\nbuild = ["test", "!", "-e", "broken"]\n{CONFIG}')
    repo.git("checkout", "-q", "-b", "release")
    repo.git("tag", "v0", repo.commit({"broken": ""}))
    repo.git("tag", "v1", repo.commit({"broken": None, "VERSION": "1"}))
    repo.git("checkout", "-q", "develop")
    guilty = repo.commit({"more.n": "300\n", "bench.py": ""})
    repo.git("merge", "-q", "--no-ff", "-m", "merge", "v1")
    done, found = history(repo, "v1..develop", "--release", "v0")
    assert steps(found) == [(guilty, "work", "worse")]
    assert {entry["name"]: entry["verdict"] for entry in found["drift"]} == {"": "worse", "v0": "failed", "v1": "worse"}
    assert "seems to have changed the benchmark itself (bench.py)" in done.stdout


def test_a_benchmark_that_is_gone_for_a_while_is_compared_across_that(repo):
    repo.commit({"perf-compare.toml": CONFIG, "tool.sh": TOOL, "rows": '{"a": 1000, "b": 1000}'})
    repo.commit({"rows": '{"a": 1000}'})
    back = repo.commit({"rows": '{"a": 1000, "b": 2000}'})
    _, found = history(repo, program=lambda source, _: json.loads((source / "rows").read_text()))
    assert steps(found) == [(back, "work/b", "worse")]


def test_a_long_range_is_sampled_in_few_worktrees_and_takes_only_the_projects_commits(repo):
    start = begin(repo, home="ours/")
    filler(repo, 8, "ours/")
    guilty = repo.commit({"ours/more.n": "300\n"})
    others = filler(repo, 2, "theirs/")
    filler(repo, 7, "ours/")
    others += filler(repo, 1, "theirs/")
    flags = (f"{start}..", "--max-commits", 2)
    done, _ = history(repo, *flags, "--dry-run", cwd=repo.path / "ours")
    assert "16 commits after" in done.stdout
    assert "3 commits would be measured" in done.stdout
    assert "15 runs" in done.stdout
    assert not repo.outdir.exists()
    done, found = history(repo, *flags, cwd=repo.path / "ours")
    assert steps(found) == [(guilty, "work", "worse")]
    assert len(done.ran) == 6
    assert {entry["commit"] for entry in found["commits"]}.isdisjoint(others)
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
        commits = commit_range.range_of(find_project(options.comparison), options, line[-1], ()).commits
        assert [commit.id for commit in commits] == line[-most - 1 :]


def wheel(folder, version, cost):
    path = folder / f"costly-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("costly.py", f"COST = {cost}")
        about = f"costly-{version}.dist-info"
        archive.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: costly\nVersion: {version}\n")
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{about}/RECORD", "")


def with_packages(repo, costs, build=""):
    """A function that commits a requirement and an expression. `costs` has the COST of each version of the package."""
    (wheels := repo.path.parent / "wheels").mkdir()
    for version, cost in enumerate(costs, 1):
        wheel(wheels, version, cost)
    test = '[tests.work]\ncommand = ["{python}", "{source}/tool.py"]\n'
    repo.write({"perf-compare.toml": f'[target]\nrequirements = "requirements.txt"\n{build}\n{test}'})

    def commit(version, code):
        needs = f"--no-index\n--find-links {wheels}\ncostly{version}\n"
        return repo.commit({"requirements.txt": needs, "tool.py": f"from costly import COST\n{code}"})

    return commit


def value_of_the_expression(source, argv):
    """The last line of tool.py, with the version of the package that this side has got."""
    (module,) = Path(argv[0]).parents[1].glob("lib/*/site-packages/costly.py")
    return eval((source / "tool.py").read_text().splitlines()[-1], runpy.run_path(module))


def test_a_change_of_packages_is_told_apart_from_a_change_of_code(repo):
    commit = with_packages(repo, [1000, 2000, 4000, 4000, 8000])
    commit("==1", "COST")
    origins = {commit("==2", "COST"): "packages"}
    # Its neighbour's version is allowed, so nothing changes.
    commit(">=1", "COST")
    origins[commit("==3", "COST + 0")] = "packages"
    origins[commit("==4", "COST * 2")] = "code"
    origins[commit("==5", "COST * 4")] = "both"
    done, found = history(repo, program=value_of_the_expression)
    assert {step["commit"]: step["origin"] for step in found["steps"]} == origins
    assert "The packages, not the code: costly 1 → 2" in done.stdout


def test_a_commit_that_does_not_build_with_the_earlier_packages_may_owe_its_step_to_both(repo):
    commit = with_packages(repo, [1000, 2000], 'build = ["{python}", "tool.py"]')
    commit("==1", "COST")
    guilty = commit("==2", "4000 // (COST == 2000)")
    _, found = history(repo, program=value_of_the_expression)
    assert [(step["commit"], step["origin"]) for step in found["steps"]] == [(guilty, "both")]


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
