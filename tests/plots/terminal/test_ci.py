"""--artifact-dir and the step summary, in each kind of job."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from plots.terminal import ci
from tests.support.hosted import Hosted
from tests.support.program import CONFIG, ROOT, Repo, perf_compare
from tests.support.rocshmem_logs import write_build

FAST = ("--iterations", 1, "--scalene-iterations", 0)


def announced(outcome):
    assert outcome.status == 0, outcome.stderr
    return [line.removeprefix("CI ARTIFACT: ") for line in outcome.stdout.splitlines() if "CI ARTIFACT" in line]


def outputs_in(folder):
    return {f"{folder.name}/{path.name}{'/' * path.is_dir()}" for path in folder.glob("[!.]*")}


def ready_folders(tmp_path):
    for side in ("old", "new"):
        Repo(tmp_path / side).write({"perf-compare.toml": CONFIG, "tool.py": f"print('{side}')\n"})
    return {"PERF_BASELINE_DIR": str(tmp_path / "old"), "PERF_BRANCH_DIR": str(tmp_path / "new")}


def test_a_two_build_job_needs_no_git_and_announces_exactly_what_exists(tmp_path):
    (tmp_path / "step.md").write_text("| an | open table |")
    env = {**ready_folders(tmp_path), "PATH": "", "GITHUB_STEP_SUMMARY": str(tmp_path / "step.md")}
    lines = announced(perf_compare(*FAST, "--artifact-dir", "my out", cwd=tmp_path, env=env))
    out = tmp_path / "my out"
    first = ["heatmap_summary.png", "heatmap_summary.txt", "heatmap_data.csv", "per_test/"]
    assert lines[:4] == [f"my out/{name}" for name in first]
    assert sorted(lines) == sorted(outputs_in(out))
    assert (tmp_path / "step.md").read_text() == "| an | open table |\n\n" + (out / "summary.md").read_text()
    for name in ("summary.md", "junit.xml"):
        assert "-old\n+new" in (out / name).read_text()


@pytest.mark.parametrize("of_logs", [False, True])
def test_a_single_build_job_announces_no_heatmap(tmp_path, of_logs):
    job = ("compare", "--baseline", write_build(tmp_path / "build", 2)) if of_logs else (*FAST, "--no-baseline")
    command = (*job, "--formats", "txt,csv,md,junit", "--artifact-dir", "out")
    lines = announced(perf_compare(*command, cwd=tmp_path, env=ready_folders(tmp_path)))
    assert sorted(lines) == sorted(outputs_in(tmp_path / "out"))
    assert lines[0] == "out/per_test/"
    assert ElementTree.parse(tmp_path / "out/junit.xml").getroot().get("skipped") == "0"


def test_an_unwritable_step_summary_does_not_change_the_result(tmp_path):
    env = {**ready_folders(tmp_path), "GITHUB_STEP_SUMMARY": str(tmp_path / "absent/step.md")}
    outcome = perf_compare(*FAST, "--formats", "md", "--outdir", "out", cwd=tmp_path, env=env)
    assert announced(outcome) == []
    assert "could not append to $GITHUB_STEP_SUMMARY" in outcome.stderr


def test_what_an_earlier_run_left_is_neither_announced_nor_appended(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "step.md")
    Repo(tmp_path).write({"out/summary.md": "old", "out/report.json": "{}"})
    ci.announce(Path("out"), ["report.json", "vanished.txt"], as_artifacts=True)
    assert capsys.readouterr().out == "CI ARTIFACT: out/report.json\n"
    assert not (tmp_path / "step.md").exists()


@pytest.mark.parametrize("in_a_train", [False, True])
def test_the_script_of_the_gitlab_job_leaves_its_report(tmp_path, in_a_train):
    job = yaml.safe_load((ROOT / "docs/examples/gitlab-ci.yml").read_text())["perf-compare"]
    hosted = Hosted(tmp_path)
    ahead = hosted.queue()[0] if in_a_train else ""
    clone = hosted.clone("--depth=1", "--branch=queue" if in_a_train else "--branch=feature")
    clone.git("checkout", "-q", "--detach")
    # Stands in for a copy of perf-compare: this tree's program, kept short.
    tool = Repo.create(tmp_path / "tool")
    quick = ["--max-iterations", "1", "--scalene-iterations", "0", "--formats", "json,junit"]
    start = [sys.executable, str(ROOT / "run_perf_compare.py"), *quick]
    tool.commit({"run_perf_compare.py": f"import os, sys\nos.execv(sys.executable, {start} + sys.argv[1:])\n"})
    env = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "TMPDIR": str(tmp_path),
        "PERF_COMPARE_URL": tool.path.as_uri(),
        "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "develop",
        "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": ahead,
    }
    subprocess.run(["sh", "-ec", "\n".join(job["script"])], cwd=clone.path, env=env, check=True, timeout=300)
    assert (ahead or hosted.fork_point)[:9] in (clone.path / job["artifacts"]["reports"]["junit"]).read_text()
