"""What `perf-compare bisect` decides, on real repositories and builds with scripted runs."""

import json
import sys

from pipeline.store import recordings
from tests.pipeline.commands.test_bisect import filler
from tests.support import program as real
from tests.support.hosted import Hosted
from tests.support.scripted_commits import CONFIG, TOOL, scripted, sum_of_files

FILES = {"perf-compare.toml": CONFIG, "tool.sh": TOOL, "base.n": "1000"}


def begin(repo, files=None):
    return repo.branch_from({**FILES, **(files or {})})


def bisect(repo, *args, program=sum_of_files):
    done = scripted("bisect", "--test", "work", *repo.flags(), *real.QUICK, *args, cwd=repo.path, program=program)
    path = repo.outdir / "bisect.json"
    return done, json.loads(path.read_text()) if done.status in (0, 1) and path.exists() else done.stderr


def test_commits_that_do_not_build_or_run_are_skipped_and_each_is_built_once(repo, tmp_path):
    build = f"git rev-parse HEAD >> '{tmp_path}/built'; test ! -e broken"
    begin(repo, {"perf-compare.toml": f'[target]\nbuild = ["sh", "-c", "{build}"]\n{CONFIG}'})
    filler(repo, "early")
    failing = repo.commit({"crash": ""})
    unbuildable = repo.commit({"broken": "", "crash": None})
    repo.commit({"broken": None})
    guilty = repo.commit({"more.n": "800"})
    filler(repo, "late")
    for _ in range(2):
        _done, found = bisect(repo)
        assert found["commit"] == guilty, found
    steps = {step["commit"]: step for step in found["lines"][0]["commits"]}
    assert "The build of" in steps[unbuildable]["reason"]
    assert steps[unbuildable]["state"] == "skipped"
    assert steps[failing]["state"] != "before"
    built = (tmp_path / "built").read_text().split()
    assert {commit for commit in built if built.count(commit) > 1} == {unbuildable}


def test_a_change_beside_a_commit_that_does_not_run_blames_neither(repo):
    begin(repo)
    suspects = [repo.commit({"more.n": "800", "crash": ""}), repo.commit({"crash": None})]
    done, found = bisect(repo)
    assert (found["outcome"], found["commit"], found["candidates"]) == ("blocked", None, suspects)
    assert "it crashed" in done.stdout


def test_a_gradual_change_names_no_commit(repo):
    begin(repo)
    for n in range(4):
        repo.commit({f"{n}.n": "300"})
    done, found = bisect(repo)
    assert (done.status, found["outcome"], found["commit"]) == (0, "gradual", None)
    assert "the change is gradual" in done.stdout


def test_equal_ends_name_no_commit(repo):
    begin(repo, {"perf-compare.toml": real.CONFIG, "tool.py": ""})
    repo.commit({"more.n": "800"})
    repo.commit({"more.n": "0"})
    # What the main command prepared with another interpreter is no obstacle.
    assert repo.run("--prepare-only").status == 0
    done, found = bisect(repo, "--fail-on-regression", "--python", sys.executable)
    assert (done.status, found["outcome"], found["commit"]) == (0, "unchanged", None)
    assert "the ends do not differ" in done.stdout


def test_a_branch_that_changes_no_file_that_a_side_uses_is_not_measured(repo):
    begin(repo)
    repo.commit({".gitignore": "*.log"})
    done, found = bisect(repo)
    assert (found["outcome"], found["ends"]) == ("unchanged", None)
    assert "nothing was measured" in done.stdout
    assert not (repo.workdir / "trees").exists()


def test_the_branchs_own_commit_is_found_after_it_merged_its_base(repo):
    begin(repo)
    guilty = repo.commit({"more.n": "800"})
    filler(repo, "feature")
    repo.git("checkout", "-q", "develop")
    repo.git("update-ref", "refs/remotes/origin/develop", filler(repo, "develop")[0])
    repo.git("checkout", "-q", "feature")
    repo.git("merge", "-q", "--no-edit", "develop")
    done, found = bisect(repo)
    assert found["commit"] == guilty, found
    assert found["lines"][1]["merge"] == repo.git("rev-parse", "HEAD")
    assert "arrived with the merge" in done.stdout


def test_a_merge_is_named_when_only_both_sides_together_are_worse(repo):
    begin(repo)
    repo.commit({"large.data": ""})
    repo.git("checkout", "-q", "-b", "side", "develop")
    repo.commit({"reader": ""})
    repo.git("checkout", "-q", "feature")
    repo.git("merge", "-q", "--no-edit", "side")

    def program(source, _):
        return 2000 if (source / "reader").exists() and (source / "large.data").exists() else 1000

    done, found = bisect(repo, program=program)
    assert found["commit"] == repo.git("rev-parse", "HEAD"), found
    assert "no branch that it merges has the change by itself" in done.stdout


def test_a_shallow_ci_checkout_is_deepened_to_the_fork_and_its_trial_merge_is_not_blamed(tmp_path):
    hosted = Hosted(tmp_path, since=120, develop=FILES, feature={"more.n": "800"})
    _done, found = bisect(hosted.checkout_of_pr())
    assert found["commit"] == hosted.server.git("rev-parse", "feature~1"), found


def test_a_slowdown_that_was_taken_back_by_hand_is_not_blamed(repo):
    begin(repo)
    repo.commit({"first.n": "800"})
    filler(repo, "early")
    repo.commit({"first.n": None})
    guilty = repo.commit({"second.n": "800"})
    _done, found = bisect(repo)
    assert found["commit"] == guilty, found


def test_of_several_sizes_the_changed_one_is_followed_to_uncommitted_work(repo):
    config = CONFIG.replace('"]', '", "{size}"]\nsizes = [1, 2]')
    begin(repo, {"perf-compare.toml": config})
    filler(repo, "early")
    repo.write({"base.n": "2000"})
    done, found = bisect(repo, program=lambda source, argv: sum_of_files(source, argv) if argv[1] == "2" else 1000)
    assert found["size"] == 2, found
    assert "By perf-compare" not in done.stdout
    assert "Uncommitted changes" in found["summary"]
    assert {run.size for run in recordings.load(recordings.newest_first(repo.workdir / "store")[0]).runs} == {2}


def test_a_dry_run_lists_the_commits_and_builds_nothing(repo):
    begin(repo)
    commits = filler(repo, "some", 3)
    done, _ = bisect(repo, "--dry-run")
    assert all(commit[:9] in done.stdout for commit in commits)
    assert not repo.workdir.exists()
    assert not repo.outdir.exists()
