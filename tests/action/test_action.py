"""The steps of action.yml, run as GitHub's runner does, with stand-ins for gh, the cache and the upload."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.fake_gh import BOT
from tests.support.hosted import Hosted
from tests.support.program import CONFIG, ROOT, Repo
from tests.support.rocshmem_logs import write_build

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
TOKEN = "token-of-this-test"
QUICK = "--iterations 1 --scalene-iterations 0 --formats md,json"
MARKER = "<!-- perf-compare: perf-compare -->"


class Runner:
    def __init__(self, folder, checkout, **github):
        self.folder, self.checkout = folder, checkout
        self.caches, self.artifacts = {}, {}
        self.failing = ()
        """The other actions that fail, by the start of their names."""
        self.state = folder / "gh.json"
        self.state.write_text(json.dumps({"token": TOKEN, "comments": [], **github}))
        programs = {"python3": "", "gh": f"'{ROOT}/tests/support/fake_gh.py'"}
        Repo(folder / "bin").write({n: f"#!/bin/sh\nexec '{sys.executable}' {a} \"$@\"\n" for n, a in programs.items()})
        self.env = {
            **os.environ,
            "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
            "FAKE_GH": str(self.state),
            "RUNNER_TEMP": str(folder / "temp"),
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_BASE_REF": "develop",
            "GITHUB_OUTPUT": str(folder / "output"),
            "GITHUB_STEP_SUMMARY": str(folder / "summary"),
            "GITHUB_SERVER_URL": "https://github.invalid",
            "GITHUB_REPOSITORY": "acme/tool",
            "GITHUB_RUN_ID": "99",
        }

    @property
    def comments(self):
        return json.loads(self.state.read_text())["comments"]

    @property
    def summary(self):
        return (self.folder / "summary").read_text()

    def run(self, args=QUICK, *, pull_request="7", only=None, **inputs):
        """One job on a clean runner. Gives its exit status."""
        shutil.rmtree(self.folder / "temp", ignore_errors=True)
        (self.folder / "temp").mkdir()
        (self.folder / "summary").write_text("")
        self.log = ""
        self.context = {
            "github.token": TOKEN,
            "github.event.pull_request.number": pull_request,
            "github.event.pull_request.head.sha": "c0ffee" * 6,
            **(only[1] if only else {}),
        }
        given = {"args": args, **{name.replace("_", "-"): value for name, value in inputs.items()}}
        for name, declared in ACTION["inputs"].items():
            self.context[f"inputs.{name}"] = given.get(name, self.expand(declared["default"]))
        for step in ACTION["runs"]["steps"]:
            if step["name"] == only[0] if only else self.holds(step.get("if")):
                status = self.step(step)
                self.context[f"steps.{step.get('id')}.outcome"] = "failure" if status else "success"
                if status and (only or not step.get("continue-on-error")):
                    return status
        return 0

    def expand(self, text):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: self.context.get(match[1], ""), str(text))

    def holds(self, condition):
        for term in condition.split(" && ") if condition else ():
            name, operator, wanted = re.fullmatch(r"([\w.-]+)(?: (==|!=) '(\w*)')?", term).groups()
            value = self.context.get(name, "")
            if not ((value == wanted) == (operator == "==") if operator else value):
                return False
        return True

    def step(self, step):
        status = 0
        if step.get("uses", "").startswith(self.failing):
            return 1
        if "uses" in step:
            outputs = self.stand_in(step["uses"], {name: self.expand(value) for name, value in step["with"].items()})
        else:
            assert step["shell"] == "bash"
            assert "${{" not in step["run"], "an input must never be pasted into a script"
            (self.folder / "output").write_text("")
            done = subprocess.run(
                ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
                cwd=self.checkout / self.expand(step.get("working-directory", ".")),
                env={**self.env, **{name: self.expand(value) for name, value in step.get("env", {}).items()}},
                capture_output=True,
                text=True,
                timeout=300,
            )
            status, self.log = done.returncode, self.log + done.stdout + done.stderr
            written = re.findall(r"^([\w-]+)<<(\w+)\n(.*?)\n\2$", (self.folder / "output").read_text(), re.M | re.S)
            outputs = {name: value for name, _, value in written}
        self.context.update({f"steps.{step.get('id')}.outputs.{name}": value for name, value in outputs.items()})
        return status

    def stand_in(self, action, given):
        if action.startswith("actions/upload-artifact@"):
            self.artifacts[given["name"]] = {p.name: p.read_text() for p in Path(given["path"]).glob("[!.]*.*")}
            return {"artifact-url": "https://github.invalid/artifacts/1"}
        archive = self.folder / f"{given['key']}.tar"
        if action.startswith("actions/cache/save@"):
            # The action's own environment is the one that runs these tests.
            paths = [path for path in given["path"].splitlines() if path != str(ROOT / ".venv")]
            subprocess.run(["tar", "-cPf", archive, "--ignore-failed-read", *paths], check=True, capture_output=True)
            self.caches[given["key"]] = self.caches.get(given["key"], 0) + 1
            return {}
        assert action.startswith("actions/cache/restore@")
        if archive.exists():
            subprocess.run(["tar", "-xPf", archive], check=True)
        return {"cache-hit": str(archive.exists()).lower()}

    def comment(self, text, **inputs):
        """The Comment step alone."""
        (self.folder / "summary.md").write_text(text)
        outputs = {"steps.measure.outputs.folder": str(self.folder), "steps.measure.outputs.status": "0"}
        return self.run(only=("Comment", outputs), **inputs)


def runner_for(tmp_path, develop=None, feature=None, **github):
    hosted = Hosted(tmp_path, develop=develop, feature=feature)
    return Runner(tmp_path, hosted.checkout_of_pr().path, **github), hosted


def test_a_second_job_updates_the_one_comment_and_reuses_the_environment(tmp_path):
    runner, hosted = runner_for(tmp_path)
    assert runner.run() == 0, runner.log
    report = json.loads(runner.artifacts["perf-compare"]["report.json"])
    assert [variant["commit"] for variant in report["variants"]] == [hosted.develop, hosted.trial_merge]
    assert runner.summary == runner.artifacts["perf-compare"]["summary.md"]
    (made,) = (tmp_path / "temp").glob("*/envs/*/described.json")
    made_at = int(made.stat().st_mtime)

    Repo(runner.checkout).write({"tool.py": "raise SystemExit('broken now')\n"})
    assert runner.run() == 3, runner.log
    (comment,) = runner.comments
    assert comment["body"].startswith(f"{MARKER}\n{runner.summary}")
    assert "broken now" in comment["body"]
    assert "[full report](https://github.invalid/artifacts/1)" in comment["body"]
    assert int(made.stat().st_mtime) == made_at
    assert list(runner.caches.values()) == [1]


def test_a_forks_forbidden_comment_leaves_artifacts_summary_and_verdict(tmp_path):
    # Memory, unlike time, does not depend on how busy the machine is.
    develop = {"perf-compare.toml": CONFIG, "tool.py": ""}
    runner, _ = runner_for(tmp_path, develop, {"tool.py": "held = b'x' * (60 << 20)\n"}, read_only=True)
    assert runner.run(f"{QUICK} --iterations 6") == 1, runner.log
    assert "## 🔴 " in runner.summary
    assert runner.summary == runner.artifacts["perf-compare"]["summary.md"]
    assert runner.comments == []
    assert re.search(r"^::warning .*HTTP 403", runner.log, re.MULTILINE)
    assert runner.caches


def test_existing_logs_are_compared_without_git_and_the_gate_can_be_left_open(tmp_path):
    old, new = write_build(tmp_path / "old", 2), write_build(tmp_path / "new", 2, factor=lambda *_: 2)
    runner = Runner(tmp_path, tmp_path)
    args = f"compare --formats md --baseline '{old}' --variants 'new:{new}'"
    assert runner.run(args, fail_on_regression="false") == 0, runner.log
    assert "## 🔴 " in runner.comments[0]["body"]


@pytest.mark.parametrize(("factor", "status"), [(1, 0), (2, 1)])
def test_a_failed_upload_or_cache_costs_neither_the_comment_nor_the_verdict(tmp_path, factor, status):
    old, new = write_build(tmp_path / "old", 5), write_build(tmp_path / "new", 5, factor=lambda *_: factor)
    runner = Runner(tmp_path, tmp_path)
    runner.failing = ("actions/upload-artifact", "actions/cache")
    assert runner.run(f"compare --formats md --baseline '{old}' --variants 'new:{new}'") == status, runner.log
    (comment,) = runner.comments
    assert comment["body"].startswith(f"{MARKER}\n{runner.summary}")
    assert "the full report could not be uploaded" in comment["body"]
    assert "::warning title=perf-compare::The report could not be uploaded" in runner.log
    assert ("The gate tripped" in runner.log) == bool(status)


def test_a_merge_queue_entry_in_a_shallow_checkout_is_compared_with_the_entry_ahead(tmp_path):
    hosted = Hosted(tmp_path)
    ahead, entry = hosted.queue()
    runner = Runner(tmp_path, hosted.clone("--depth=1", "--branch=queue").path)
    group = {"base_ref": "refs/heads/develop", "base_sha": ahead, "head_sha": entry}
    (tmp_path / "event.json").write_text(json.dumps({"merge_group": group}))
    runner.env.update(GITHUB_EVENT_NAME="merge_group", GITHUB_EVENT_PATH=f"{tmp_path}/event.json", GITHUB_BASE_REF="")
    assert runner.run(pull_request="") == 0, runner.log
    report = json.loads(runner.artifacts["perf-compare"]["report.json"])
    assert [variant["commit"] for variant in report["variants"]] == [ahead, entry]


def test_a_run_that_cannot_measure_fails_and_withdraws_the_old_verdict(tmp_path):
    runner, _ = runner_for(tmp_path, comments=[{"id": 1, "user": BOT, "body": f"{MARKER}\nall is well"}])
    assert runner.run("--suite absent") == 2
    (comment,) = runner.comments
    assert "exit status 2" in comment["body"]
    assert "all is well" not in comment["body"]
    assert not runner.artifacts
    assert not runner.caches


def test_arguments_arrive_as_typed_and_the_measured_code_gets_no_token(tmp_path):
    seen = tmp_path / "seen.json"
    tool = f"import json, os, sys\njson.dump([sys.argv[1:], dict(os.environ)], open({str(seen)!r}, 'w'))\n"
    files = {"sub dir/perf-compare.toml": CONFIG, "sub dir/tool.py": tool}
    runner, _ = runner_for(tmp_path, files, {"notes.md": "new"})
    args = f"{QUICK} \\\n\\\r\n-- 'a b' '$(echo c)' $HOME * --outdir"
    assert runner.run(args, working_directory="sub dir", pull_request="") == 0, runner.log
    argv, env = json.loads(seen.read_text())
    assert argv == ["a b", "$(echo c)", "$HOME", "*", "--outdir"]
    assert TOKEN not in env.values()
    assert runner.comments == []


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"args": "--tests 'open"}, "Check its quotes"),
        ({"args": "bisect --test work"}, "takes options of the main command"),
        ({"args": "--artifact-dir=mine"}, "The action chooses the output folder"),
        ({"comment": "yes"}, "'comment' must be true or false"),
    ],
)
def test_a_bad_input_is_named(tmp_path, inputs, message):
    runner = Runner(tmp_path, tmp_path)
    assert runner.run(**inputs) == 2
    assert message in runner.log
    assert "Traceback" not in runner.log


def test_the_comment_can_be_turned_off(tmp_path):
    runner = Runner(tmp_path, tmp_path)
    assert runner.run("--version", comment="false") == 0
    assert runner.comments == []


def test_the_cache_key_follows_the_requirements_and_not_the_code(repo, tmp_path):
    runner = Runner(tmp_path, repo.path)
    keys = []
    for files in ({"requirements.txt": "a"}, {"tool.py": ""}, {"requirements.txt": "b"}):
        repo.commit(files)
        runner.run(only=("Find what to cache", {}))
        keys.append(runner.context["steps.locate.outputs.key"])
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize("user", [None, {"login": "service", "type": "User"}])
def test_our_comment_is_found_on_a_later_page_and_nobody_elses_is_touched(tmp_path, user):
    others = [{"id": n, "user": {"login": "someone", "type": "User"}, "body": MARKER} for n in range(1, 151)]
    runner = Runner(tmp_path, tmp_path, comments=others, **({"user": user} if user else {}))
    for name, text in (("gpu", "first"), ("gpu --> x", "other job"), ("gpu", "second")):
        assert runner.comment(text, name=name) == 0
    assert runner.comments[:150] == others
    assert [comment["body"].splitlines()[1] for comment in runner.comments[150:]] == ["second", "other job"]
    assert all(comment["body"].count("-->") == 1 for comment in runner.comments)


def test_a_runner_without_gh_gets_a_warning(tmp_path):
    runner = Runner(tmp_path, tmp_path)
    (tmp_path / "bin/gh").unlink()
    (tmp_path / "bin/bash").symlink_to(shutil.which("bash"))
    runner.env["PATH"] = str(tmp_path / "bin")
    assert runner.comment("text") == 0
    assert "gh is not installed" in runner.log
