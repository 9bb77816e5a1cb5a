"""The baseline in the checkouts that CI systems make: shallow, detached, on a trial merge."""

import subprocess

import pytest

from tests.support.hosted import Hosted
from tests.support.program import Repo
from variants.git import revisions
from variants.git.repository import Repository
from variants.system.errors import UsageError


@pytest.fixture
def hosted(tmp_path):
    """A PR of 70 commits that left develop 80 commits ago: more than one step of deepening reaches."""
    return Hosted(tmp_path, before=700, since=80, in_pr=70)


def baseline(clone, head="HEAD", base="origin/develop", pr=False, offline=False):
    repository = Repository.find(clone.path)
    commit = revisions.pull_request(repository, 7, "origin", offline=offline).commit if pr else repository.commit(head)
    return revisions.merge_base(repository, commit, base, is_pull_request=pr, offline=offline).commit


def commits(outcome):
    return {variant["name"]: variant["commit"] for variant in outcome.report["variants"]}


def users_state(clone):
    refs = clone.git("for-each-ref", "refs/heads", "refs/remotes", "refs/tags")
    return refs, clone.git("rev-parse", "HEAD"), clone.git("status", "-s"), (clone.path / ".git/config").read_text()


def is_shallow(clone):
    return clone.git("rev-parse", "--is-shallow-repository") == "true"


def test_a_trial_merge_is_compared_with_the_develop_that_it_merged(hosted):
    clone = hosted.checkout_of_pr()
    hosted.grow("develop", 3)
    before = users_state(clone)
    assert commits(clone.quick()) == {"baseline": hosted.develop, "pr7": hosted.trial_merge}
    assert users_state(clone) == before
    assert is_shallow(clone)


def test_a_shallow_branch_head_is_deepened_to_its_merge_base_and_no_further(hosted):
    clone = hosted.clone("--depth=1", "--branch=feature")
    assert commits(clone.quick()) == {"baseline": hosted.fork_point, "feature": hosted.head}
    assert is_shallow(clone)


def test_pr_flag_in_a_shallow_clone_finds_the_merge_base_without_the_whole_history(hosted):
    clone = hosted.clone("--depth=1")
    before = users_state(clone)
    assert commits(clone.quick("--pr", 7)) == {"baseline": hosted.fork_point, "pr7": hosted.head}
    assert users_state(clone) == before
    assert is_shallow(clone)


def test_a_shallow_clone_without_file_contents_is_measured(hosted):
    hosted.server.git("config", "uploadpack.allowFilter", "true")
    clone = hosted.clone("--depth=1", "--branch=feature", "--filter=blob:none")
    clone.write({"untracked.txt": "made by an earlier step"})
    outcome = clone.quick()
    assert (outcome.status, commits(outcome)["baseline"]) == (0, hosted.fork_point)


def test_a_trial_merge_that_the_server_has_replaced_is_still_deepened(hosted):
    clone = hosted.checkout_of_pr()
    hosted.grow("develop", 1)
    hosted.merge("refs/pull/7/merge")
    assert baseline(clone) == hosted.develop


def test_a_trial_merge_keeps_its_baseline_after_the_pr_was_merged(hosted):
    clone = hosted.checkout_of_pr()
    hosted.grow("develop", 1)
    hosted.merge("refs/heads/develop")
    assert baseline(clone) == hosted.develop


@pytest.mark.parametrize("depth", [["--depth=1"], []])
def test_a_stale_base_on_a_reused_runner_does_not_put_develops_commits_on_the_pr(hosted, depth):
    clone = hosted.checkout_of_pr(depth)
    clone.git("fetch", "-q", *depth, "origin", f"{hosted.fork_point}:refs/remotes/origin/develop")
    assert baseline(clone) == hosted.develop
    assert baseline(clone, offline=True) == hosted.develop


@pytest.mark.parametrize("depth", [["--depth=1"], []])
def test_a_merged_pr_is_compared_with_where_it_began(hosted, depth):
    hosted.merge("refs/heads/develop")
    hosted.grow("develop", 2)
    assert baseline(hosted.clone(*depth), pr=True) == hosted.fork_point


def test_an_older_common_ancestor_is_not_taken_for_the_merge_base(tmp_path):
    """A short side branch leads to an old commit of develop, while the merge-base lies behind the boundary."""
    hosted = Hosted(tmp_path, before=5, since=2, in_pr=70)
    hosted.server.git("branch", "side", f"{hosted.fork_point}~3")
    hosted.grow("side", 1)
    hosted.merge("refs/heads/feature", "feature", "side")
    assert baseline(hosted.clone("--depth=10", "--branch=feature")) == hosted.fork_point


def test_the_history_that_a_shallow_clone_had_is_not_shortened(tmp_path):
    hosted = Hosted(tmp_path, before=300, since=2, in_pr=2)
    clone = hosted.clone("--depth=200", "--branch=feature")
    assert baseline(clone) == hosted.fork_point
    assert int(clone.git("rev-list", "--count", "HEAD")) >= 200


def test_asking_again_fetches_no_more_history(hosted):
    clone = hosted.clone("--depth=1", "--branch=feature")
    assert baseline(clone) == hosted.fork_point
    boundary = (clone.path / ".git/shallow").read_text()
    assert baseline(clone) == baseline(clone, pr=True) == hosted.fork_point
    assert (clone.path / ".git/shallow").read_text() == boundary


def test_local_commits_on_a_shallow_clone_do_not_stop_the_deepening(hosted):
    clone = hosted.clone("--depth=1", "--branch=feature")
    clone.commit({"local.txt": "not pushed"})
    assert baseline(clone) == hosted.fork_point


def test_a_server_that_refuses_commits_by_id_is_deepened_by_branch(hosted):
    clone = hosted.clone("--depth=1", "--branch=feature")
    clone.git("config", "protocol.version", "0")
    assert baseline(clone) == hosted.fork_point


def test_a_local_branch_as_the_base_is_deepened_too(hosted):
    clone = hosted.clone("--depth=1", "--no-single-branch")
    assert baseline(clone, head="origin/feature", base="develop") == hosted.fork_point


@pytest.mark.parametrize("options", [["--no-single-branch"], []])
def test_without_its_remote_a_shallow_clone_is_told_a_command_that_works(hosted, options):
    clone = hosted.clone("--depth=1", "--branch=feature", *options)
    away = hosted.server.path.rename(hosted.server.path.with_name("away"))
    with pytest.raises(UsageError, match="fetch-depth: 0") as refusal:
        baseline(clone)
    away.rename(hosted.server.path)
    command = "git fetch" + str(refusal.value).split("'git fetch")[1].split("'")[0]
    subprocess.run(command.split(), cwd=clone.path, check=True, capture_output=True)
    assert baseline(clone) == hosted.fork_point


def test_a_wrong_base_in_a_ci_checkout_is_told_the_remotes_default_branch(hosted):
    with pytest.raises(UsageError, match=r"'origin/main' does not exist here\. These do: origin/develop"):
        baseline(hosted.checkout_of_pr(), base="origin/main")


def test_an_exact_baseline_behind_the_boundary_names_the_cause(hosted):
    with pytest.raises(UsageError, match="--unshallow': this clone is shallow"):
        revisions.resolve(Repository.find(hosted.checkout_of_pr().path), "HEAD^1", "--baseline-ref")


def test_unrelated_histories_are_refused_once_the_clone_is_whole(tmp_path):
    hosted = Hosted(tmp_path, before=3, since=1, in_pr=1)
    other = Repo.create(tmp_path / "other")
    other.commit({"a": "1"})
    other.commit({"a": "2"})
    other.git("push", "-q", hosted.url, "HEAD:refs/heads/unrelated")
    with pytest.raises(UsageError, match="share no history"):
        baseline(hosted.clone("--depth=1", "--branch=unrelated"))


def test_one_command_sees_one_head_of_a_pull_request(hosted):
    clone = hosted.clone()
    repository = Repository.find(clone.path)
    first = revisions.pull_request(repository, 7, "origin", offline=False)
    hosted.server.git("update-ref", "refs/pull/7/head", hosted.fork_point)
    assert revisions.pull_request(repository, 7, "origin", offline=False) == first
    assert revisions.pull_request(Repository.find(clone.path), 7, "origin", offline=False) != first
