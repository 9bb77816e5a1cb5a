"""One copy of the benchmark is laid over every side."""

import json
import os

import pytest

from pipeline.targets.harness import users_files
from tests.support.program import QUICK, Repo, perf_compare
from tests.support.sides import printed, state
from variants.build import harness
from variants.git.repository import Repository
from variants.system.errors import UsageError

CONFIG = '[target]\nharness = ["bench"]\n[tests.work]\ncommand = ["sh", "bench/run.sh"]\n'
OLD = {"perf-compare.toml": CONFIG, "lib.sh": "CODE=old"}
NEW = {"lib.sh": "CODE=new"}


def bench(word):
    return {"bench/run.sh": f". ./lib.sh; echo {word} $CODE $(ls bench)"}


def test_an_uncommitted_benchmark_runs_on_each_sides_code_until_it_changes_or_is_dropped(repo):
    repo.branch_from({**OLD, ".gitignore": "*.log", "bench/gone": "", **bench("committed")}, NEW)
    repo.write({**bench("first"), "bench/gone": None, "bench/added": "", "bench/ignored.log": ""})
    before = state(repo)
    done = repo.quick()
    assert printed(done) == ("first old added run.sh", "first new added run.sh")
    assert "feature has changed the benchmark itself (bench/gone, bench/run.sh)" in done.warnings
    assert "Checked in the warm-up" in done.stdout
    assert state(repo) == before

    repo.write(bench("later"))
    repo.quick("--skip-baseline").assert_refused("--skip-baseline", "cannot reuse baseline")
    repo.quick("--skip-branch").assert_refused("the harness has changed")
    assert printed(repo.quick()) == ("later old added run.sh", "later new added run.sh")

    repo.write({"perf-compare.toml": CONFIG.replace('harness = ["bench"]', "")})
    done = repo.quick()
    assert printed(done) == ("committed old gone run.sh", "later new added run.sh")
    assert 'set harness = ["bench"]' in done.warnings


def test_a_branch_that_only_changes_the_benchmark_has_identical_code(repo):
    repo.branch_from({**OLD, **bench("long")}, bench("short"))
    done = repo.quick()
    assert done.cell()["output"] == "same"
    assert "identical to the baseline's" in done.warnings and "has changed the benchmark itself" in done.warnings
    assert "never opened" not in done.warnings


def test_a_pull_request_brings_its_benchmark_unless_the_user_has_a_newer_one(repo):
    repo.branch_from({**OLD, **bench("base")}, {**NEW, **bench("theirs"), "bench/new": ""})
    repo.git("update-ref", "refs/pull/7/head", "HEAD")
    repo.git("remote", "add", "origin", repo.path)
    repo.git("checkout", "-q", "develop")
    repo.write({"bench/mine": ""})
    done = repo.quick("--pr", 7)
    assert printed(done) == ("theirs old mine new run.sh", "theirs new mine new run.sh")
    assert "the branch's bench/new, bench/run.sh" in done.warnings

    repo.write(bench("edited"))
    assert printed(repo.quick("--branch-ref", "feature"))[0] == "edited old mine new run.sh"

    repo.git("checkout", "-qf", "-b", "today", "feature")
    repo.commit(bench("today"))
    assert printed(repo.quick("--branch-ref", "feature"))[0] == "today old mine new run.sh"


def test_a_build_is_reused_only_with_the_same_harness(repo):
    config = """
        [target]
        harness = ["bench"]
        build = ["make", "-f", "bench/Makefile", "OUT={build}"]
        incremental = true
        [tests.work]
        command = ["sh", "{build}/all.sh"]
    """
    makefile = "$(OUT)/all.sh: lib.sh bench/run.sh\n\tawk 1 $^ > $@\n"
    repo.branch_from({**OLD, "perf-compare.toml": config}, NEW)
    repo.write({"bench/Makefile": makefile, "bench/run.sh": "echo one $CODE"})
    done = repo.quick()
    assert printed(done) == ("one old", "one new")
    assert "changed the benchmark" not in done.warnings
    assert "Building" not in repo.quick("--prepare-only").stderr
    repo.write({"bench/run.sh": "echo two $CODE"})
    assert "since then the harness has changed" in repo.quick("--skip-build").warnings
    assert printed(repo.quick()) == ("two old", "two new")


def test_a_ready_folder_is_copied_and_never_written_to(tmp_path):
    old, new = Repo(tmp_path / "old"), Repo(tmp_path / "new")
    old.write({"lib.sh": "CODE=old", "bench/stale": "", **bench("stale")})
    new.write({**OLD, **NEW, **bench("mine")})
    before = {path: path.read_bytes() for path in old.path.rglob("*") if path.is_file()}
    done = new.quick("--baseline-dir", old.path, "--branch-dir", new.path)
    assert printed(done) == ("mine old run.sh", "mine new run.sh")
    assert {path: path.read_bytes() for path in old.path.rglob("*") if path.is_file()} == before
    assert str(old.path) in done.stdout


def test_bisect_runs_todays_benchmark_on_every_commit(repo):
    config = CONFIG + """metrics.cost = {pattern = 'cost (?P<value>\\d+)', better = "lower"}\n"""
    repo.branch_from({"perf-compare.toml": config, "lib.sh": "COST=1000"}, {"other.sh": ""})
    culprit = repo.commit({"lib.sh": "COST=2000"})
    repo.write({"bench/run.sh": ". ./lib.sh; echo cost $COST"})
    done = perf_compare("bisect", "--test", "work", "--metric", "cost", *repo.flags(), *QUICK, cwd=repo.path)
    assert done.status == 0, done.stderr
    assert culprit in json.dumps(json.loads((repo.outdir / "bisect.json").read_text())["commit"])


@pytest.mark.parametrize(
    ("path", "phrase"),
    [(".", "whole project"), ("../x", "outside"), ("/tmp", "relative"), ("bench/*.sh", "wildcards")],
)
def test_a_path_that_cannot_be_a_harness_is_refused(repo, path, phrase):
    repo.branch_from({**OLD, **bench(""), "perf-compare.toml": CONFIG.replace('["bench"]', json.dumps([path]))})
    repo.run("--dry-run").assert_refused("harness names", phrase)


def test_laying_never_follows_a_link_out_of_the_side(tmp_path):
    mine, side, elsewhere = (Repo(tmp_path / name) for name in ("mine", "side", "elsewhere"))
    mine.write({"a/bench/run.sh": "#!/bin/sh", "b/data": "mine", "b/file/now-a-folder": ""})
    elsewhere.write({"bench/keep": "", "data": "kept"})
    side.write({"b/file": "", "b/data/was-a-folder": ""})
    (side.path / "a").symlink_to(elsewhere.path)
    (side.path / "b/link").symlink_to(elsewhere.path)
    files = users_files(mine.path, "a/bench", None) | users_files(mine.path, "b", None)
    laid = harness.freeze(["a/bench", "b"], files)
    laid.lay_over(side.path, side.path)
    assert laid.differences(side.path) == [] and os.access(side.path / "a/bench/run.sh", os.X_OK)
    assert sorted(path.name for path in elsewhere.path.rglob("*")) == ["bench", "data", "keep"]


def test_what_git_ignores_counts_only_where_it_is_named(repo):
    repo.commit({".gitignore": "local\n*.bin", "bench/run.sh": ""})
    repo.write({"local/run.sh": "", "local/__pycache__/a.pyc": "", "bench/input.bin": ""})
    repository = Repository.find(repo.path)
    found = [list(users_files(repo.path, path, repository)) for path in ("local", "bench", "bench/input.bin")]
    assert found == [["local/run.sh"], ["bench/run.sh"], ["bench/input.bin"]]


def test_a_harness_over_the_limit_is_refused(tmp_path):
    with (tmp_path / "huge").open("wb") as stream:
        stream.truncate((harness.LIMIT_GB << 30) + 1)
    with pytest.raises(UsageError, match="limit"):
        harness.freeze(["huge"], {"huge": tmp_path / "huge"})
