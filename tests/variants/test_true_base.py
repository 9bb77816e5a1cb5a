"""The baseline is where the work really began, and what cannot be measured is named."""

import subprocess

from tests.support.program import CONFIG, Repo
from tests.support.sides import clone_of, printed

FILES = {"perf-compare.toml": CONFIG, "tool.py": "print(1)"}
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"


def test_a_pull_request_is_compared_with_its_own_target(repo, tmp_path):
    develop = repo.commit(FILES)
    repo.git("checkout", "-q", "-b", "release")
    release = repo.commit({"tool.py": "print(2)"})
    repo.git("checkout", "-q", "-b", "fix")
    repo.git("update-ref", "refs/pull/7/head", repo.commit({"tool.py": "print(3)"}))
    repo.git(
        "update-ref", "refs/pull/7/merge", repo.git("commit-tree", "-p", release, "-p", "fix", "-m", "M", "fix^{tree}")
    )
    clone = clone_of(repo, tmp_path / "clone")
    done = clone.quick("--pr", 7)
    assert (done.report["variants"][0]["commit"], done.report["variants"][0]["origin"]) == (
        release,
        "merge-base with origin/release",
    )
    done = clone.quick("--pr", 7, "--base-branch", "origin/develop")
    assert done.report["variants"][0]["commit"] == develop and "it left origin/release" in done.warnings


def test_without_develop_the_remotes_default_branch_is_the_base(repo, tmp_path):
    repo.git("checkout", "-q", "-b", "trunk")
    repo.commit(FILES)
    subprocess.run(["git", "clone", "-q", repo.path, tmp_path / "clone"], check=True)
    clone = Repo(tmp_path / "clone")
    clone.git("remote", "set-head", "origin", "--delete")
    clone.commit({"tool.py": "print(2)"})
    done = clone.quick()
    assert printed(done) == ("1", "2") and done.report["variants"][0]["origin"] == "merge-base with origin/trunk"


def test_a_nearer_base_on_another_remote_is_noticed(repo, tmp_path):
    repo.commit(FILES)
    clone = clone_of(clone_of(repo, tmp_path / "fork"), tmp_path / "clone")
    repo.commit({"tool.py": "print(2)"})
    clone.git("remote", "add", "-f", "other", repo.path)
    clone.git("checkout", "-q", "-b", "feature", "other/develop")
    clone.commit({"tool.py": "print(3)"})
    assert "pass --base-branch other/develop" in clone.quick().warnings
    clone.git("remote", "rename", "other", "upstream")
    done = clone.quick()
    assert printed(done) == ("2", "3") and "origin/develop is behind upstream/develop" in done.warnings


def test_an_edit_behind_skip_worktree_is_measured_and_a_nested_repository_is_named(repo):
    repo.branch_from(FILES)
    repo.git("update-index", "--skip-worktree", "tool.py")
    repo.write({"tool.py": "print(22)"})
    Repo.create(repo.path / "vendored").commit({"lib.py": ""})
    done = repo.quick()
    assert printed(done) == ("1", "22")
    assert "vendored" in done.warnings and "a git repository of its own" in done.warnings


def test_an_lfs_pointer_is_not_taken_for_the_data(repo):
    config = '[tests.work]\ncommand = ["cat", "{workload}"]\nworkload = "data.bin"\n'
    repo.branch_from({"perf-compare.toml": config, "data.bin": POINTER}, {})
    repo.quick().assert_refused("data.bin", "LFS pointer")
    repo.write({"perf-compare.toml": '[tests.work]\ncommand = ["cat", "data.bin"]\n'})
    assert "data.bin, which is only a Git LFS pointer" in repo.quick().warnings


def test_upstreams_base_may_have_another_name_and_a_skipped_build_needs_no_remote_head(repo, tmp_path):
    repo.commit(FILES)
    fork = clone_of(repo, tmp_path / "fork")
    fork.git("branch", "-m", "main")
    clone = Repo.create(tmp_path / "clone")
    repo.commit({"tool.py": "print(2)"})
    for name, other in (("origin", fork), ("upstream", repo)):
        clone.git("remote", "add", "-f", name, other.path)
    clone.git("checkout", "-q", "-b", "feature", "upstream/develop")
    clone.commit({"tool.py": "print(3)"})
    assert printed(clone.quick()) == ("2", "3")
    assert printed(clone.quick("--skip-build")) == ("2", "3")
