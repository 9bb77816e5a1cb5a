"""The sides that the action chooses for each event, in a checkout of one commit, as actions/checkout makes it."""

import json

import pytest

from action import event_base
from tests.support.hosted import Hosted

TARGET = ["--base-branch", "origin/release"]
REQUEST = {"number": 7, "base": {"ref": "release"}}


class Job:
    def __init__(self, folder, monkeypatch):
        hosted, self._monkeypatch, self._event = Hosted(folder), monkeypatch, folder / "event.json"
        self.parent, self.commit = hosted.queue()
        self.checkout = hosted.clone("--depth=1", "--branch=queue")
        monkeypatch.chdir(self.checkout.path)
        monkeypatch.setenv("GITHUB_EVENT_PATH", str(self._event))
        monkeypatch.setenv("GITHUB_SHA", self.commit)

    def options(self, name, event, typed=None):
        self._monkeypatch.setenv("GITHUB_EVENT_NAME", name)
        self._event.write_text(json.dumps({"repository": {"default_branch": "main"}, **event}))
        return event_base.options(typed or {})

    def queued(self, typed=None):
        group = {"base_ref": "refs/heads/release", "base_sha": self.parent, "head_sha": self.commit}
        return self.options("merge_group", {"merge_group": group}, typed)

    def pushed(self, ref, typed=None, **event):
        return self.options("push", {"ref": f"refs/{ref}", "before": self.parent, "after": self.commit, **event}, typed)


@pytest.fixture
def job(tmp_path, monkeypatch):
    return Job(tmp_path, monkeypatch)


def test_a_queue_entry_gets_its_parent_unless_the_workflow_has_chosen(job):
    assert job.queued() == [*TARGET, "--baseline-ref", job.parent]
    assert job.checkout.git("cat-file", "-t", job.parent) == "commit"
    assert job.pushed(f"heads/gh-readonly-queue/release/pr-7-{job.parent}", before="0" * 40) == job.queued()
    for option in ("--baseline-ref", "--baseline-dir", "--no-baseline", "--base-branch", "--pr"):
        assert job.queued({option: "x"}) == TARGET


def test_a_base_that_cannot_be_fetched_is_not_replaced_by_another(job):
    job.checkout.git("remote", "remove", "origin")
    with pytest.raises(event_base.NoComparisonError, match="fetch-depth: 0"):
        job.queued()


def test_a_push_to_a_base_branch_is_compared_with_what_the_branch_was(job, monkeypatch):
    before = ["--baseline-ref", job.parent]
    assert job.pushed("heads/main") == job.pushed("heads/develop") == before
    assert job.pushed("heads/staging", {"--base-branch": "origin/staging"}) == before
    assert job.pushed("heads/main", {"--base-branch": "origin/staging"}) == []
    assert job.pushed("heads/staging") == job.pushed("tags/main") == []
    # A branch that is new, and a checkout of something else.
    assert job.pushed("heads/main", before="0" * 40) == job.pushed("heads/main", after="1" * 40) == []
    job.checkout.write({"perf-compare.toml": '[target]\nbase_branch = "origin/staging"\n'})
    assert job.pushed("heads/staging") == before
    monkeypatch.setenv("GITHUB_REF_PROTECTED", "true")
    assert job.pushed("heads/release") == before


def test_a_review_gets_the_target_branch_and_a_merged_request_its_own_head(job):
    assert job.options("pull_request_review", {"pull_request": REQUEST}) == TARGET
    for name in ("pull_request", "pull_request_target"):
        assert job.options(name, {"pull_request": {**REQUEST, "merged": True}}) == [*TARGET, "--pr", "7"]
    assert job.options("schedule", {}) == job.options("issue_comment", {"issue": {}}) == []


@pytest.mark.parametrize(
    ("name", "event", "options"),
    [
        ("pull_request_target", {"pull_request": REQUEST}, TARGET),
        ("issue_comment", {"issue": {"pull_request": {}}}, []),
        ("workflow_run", {"workflow_run": {"event": "pull_request", "pull_requests": [REQUEST]}}, TARGET),
    ],
)
def test_a_checkout_without_the_pull_request_gets_no_verdict(job, name, event, options):
    with pytest.raises(event_base.NoComparisonError, match="does not hold the pull request"):
        job.options(name, event)
    assert job.options(name, event, {"--pr": "7"}) == options
    job.checkout.commit({"tool.py": "print('of the pull request')\n"})
    assert job.options(name, event) == options
