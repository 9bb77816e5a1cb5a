"""What to compare the checkout with, for the event that started the workflow."""

import json
import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

Event = Mapping[str, Any]
Typed = Mapping[str, str]
"""The options in the input `args`, each with its value."""

# A merge queue pushes each entry to a branch that is named after its target and its parent commit.
_QUEUE_BRANCH = re.compile(r"gh-readonly-queue/(?P<target>.+)/pr-\d+-(?P<parent>[0-9a-f]{40,})")
# The runner's Python may be too old to have a reader for TOML.
_CONFIGURED_BASE = re.compile(r"""^\s*(?:target\.)?base_branch\s*=\s*["']([^"']+)["']""", re.MULTILINE)


class NoComparisonError(Exception):
    """The comparison that the event calls for cannot be made. The message has the cause and the fix."""


def options(typed: Typed) -> list[str]:
    """Options of perf-compare that choose the sides. A side that the workflow names itself is left to it."""
    path = os.environ.get("GITHUB_EVENT_PATH")
    event = json.loads(Path(path).read_text(encoding="utf-8")) if path else {}
    name, checkout = os.environ.get("GITHUB_EVENT_NAME"), _Checkout(Path(typed.get("--repo", ".")))
    if name == "merge_group":
        group = event["merge_group"]
        target = group["base_ref"].removeprefix("refs/heads/")
        return _for_queue_entry(target, group["base_sha"], group["head_sha"], typed, checkout)
    if name == "push":
        return _for_push(event, typed, checkout)
    return _for_pull_request(name, event, typed, checkout)


class _Checkout:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _ask(self, *args: str) -> str | None:
        """What git prints, or None if it fails."""
        try:
            done = subprocess.run(["git", *args], cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True)
        except OSError:
            return None
        return None if done.returncode else done.stdout.decode(errors="replace").strip()

    def head(self) -> str | None:
        return self._ask("rev-parse", "--verify", "HEAD")

    def includes(self, commit: str) -> bool:
        return self._ask("merge-base", "--is-ancestor", commit, "HEAD") is not None

    def fetch(self, commit: str) -> None:
        """By default, actions/checkout fetches nothing but the event's own commit."""
        if self._ask("cat-file", "-e", f"{commit}^{{commit}}") is not None:
            return
        depth = ["--depth=1"] if self._ask("rev-parse", "--is-shallow-repository") == "true" else []
        if self._ask("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", *depth, "origin", commit) is None:
            raise NoComparisonError(
                f"The baseline is {commit[:9]}, which this checkout lacks and could not fetch from origin. Give "
                "actions/checkout 'fetch-depth: 0', or name another baseline with --baseline-ref in 'args'."
            )


def _for_queue_entry(target: str, parent: str, entry: str, typed: Typed, checkout: _Checkout) -> list[str]:
    """The parent has the entries ahead in the queue, so that their gains and losses do not count as this one's."""
    baseline = [] if "--base-branch" in typed else _baseline_at(parent, entry, typed, checkout)
    return ["--base-branch", f"origin/{target}", *baseline]


def _for_push(event: Event, typed: Typed, checkout: _Checkout) -> list[str]:
    """A feature branch or a tag is compared with its merge-base, as without the action."""
    if not event["ref"].startswith("refs/heads/"):
        return []
    branch = event["ref"].removeprefix("refs/heads/")
    if queued := _QUEUE_BRANCH.fullmatch(branch):
        return _for_queue_entry(queued["target"], queued["parent"], event["after"], typed, checkout)
    is_new = not event["before"].strip("0")
    if is_new or not _is_a_base(branch, event, typed, checkout):
        return []
    # The merge-base would be the pushed commit itself, or the old point at which a release branch forked.
    return _baseline_at(event["before"], event["after"], typed, checkout)


def _is_a_base(branch: str, event: Event, typed: Typed, checkout: _Checkout) -> bool:
    """Whether work is merged into this branch, rather than proposed on it."""
    names = (branch, f"origin/{branch}")
    if "--base-branch" in typed:
        return typed["--base-branch"] in names
    config = checkout.folder / typed.get("--config", "perf-compare.toml")
    configured = _CONFIGURED_BASE.findall(config.read_text("utf-8", "replace")) if config.is_file() else []
    bases = ("develop", event.get("repository", {}).get("default_branch"), *configured)
    return os.environ.get("GITHUB_REF_PROTECTED") == "true" or any(base in names for base in bases)


def _baseline_at(commit: str, event_commit: str, typed: Typed, checkout: _Checkout) -> list[str]:
    """Nothing if the workflow has chosen a baseline, or has checked out something that the event is not about."""
    is_chosen = typed.keys() & {"--baseline-ref", "--baseline-dir", "--no-baseline", "--pr"}
    if is_chosen or os.environ.get("PERF_BASELINE_DIR") or not checkout.includes(event_commit):
        return []
    checkout.fetch(commit)
    return ["--baseline-ref", commit]


def _for_pull_request(name: str | None, event: Event, typed: Typed, checkout: _Checkout) -> list[str]:
    """Also for events that name no pull request, such as a schedule. Those get no options."""
    earlier_run = event.get("workflow_run") or {}
    request: Event = event.get("pull_request") or next(iter(earlier_run.get("pull_requests") or ()), {})
    # GitHub sets the variable for only two of the events that are about a pull request.
    target = os.environ.get("GITHUB_BASE_REF") or request.get("base", {}).get("ref")
    base = ["--base-branch", f"origin/{target}"] if target else []
    if typed.keys() & {"--pr", "--branch-ref", "--branch-dir"} or os.environ.get("PERF_BRANCH_DIR"):
        return base
    starts_elsewhere = (
        name == "pull_request_target"
        or (name == "issue_comment" and "pull_request" in event["issue"])
        or earlier_run.get("event") == "pull_request"
    )
    if starts_elsewhere and not request.get("merged") and checkout.head() == os.environ["GITHUB_SHA"]:
        # The pull request is not fetched unasked: on these events, its code would run with the repository's secrets.
        raise NoComparisonError(
            f"On the event {name}, the checkout does not hold the pull request, so a verdict would not be about it. "
            "Run on the event pull_request. For code that you trust, you can instead add --pr NUMBER to 'args'."
        )
    if request.get("merged") and not typed.keys() & {"--baseline-ref", "--baseline-dir", "--no-baseline"}:
        # The checkout is on the target branch by now, and would be compared with itself.
        return [*base, "--pr", str(request["number"])]
    return base
