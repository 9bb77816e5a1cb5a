"""The image's two scripts, run as the Dockerfile and `docker run` run them; and, on request, the image itself."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest

from pipeline.commands import cli
from tests.support.hosted import Hosted
from tests.support.program import CONFIG, QUICK, ROOT, Outcome

with_defaults = runpy.run_path(str(ROOT / "docker/launcher.py"))["with_defaults"]
DEFAULTS = {
    "repo": "/repo",
    "workdir": "/cache",
    "results": "/results",
    "base_branch": "origin/develop",
    "options": ["--cmake-args", "-DX=1"],
    "branch": "pr7",
    "baseline": "merge-base",
}
PROJECT = {"tools/a b/perf-compare.toml": CONFIG + "[suites]\nheatmap = ['work']\n", "tools/a b/tool.py": "print(1)\n"}
AS_DOCUMENTED = ("--suite", "heatmap", "--iterations", "5")
RUN = ("--suite", "heatmap", "--iterations", "1", *QUICK)
BASE_IMAGE = os.environ.get("CONTAINER_TEST_BASE")


@pytest.fixture
def hosted(tmp_path):
    hosted = Hosted(
        tmp_path, since=3, develop={**PROJECT, "other/big": "x"}, feature={"tools/a b/tool.py": "print(2)\n"}
    )
    hosted.server.git("config", "uploadpack.allowFilter", "true")
    return hosted


def script(name, folder, *args):
    env = {**os.environ, "PYTHONPATH": str(ROOT), "PERF_COMPARE_IMAGE_HOME": str(folder / "home")}
    command = [sys.executable, "-B", ROOT / "docker" / name, *args]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=300)
    return Outcome(done.returncode, done.stdout, done.stderr, folder / "results")


def build(hosted, **changed):
    args = {"url": hosted.url, "project_dir": "tools/a b", "base_branch": "develop", "pr": 7, "options": "", **changed}
    args.update(home=hosted.folder / "home", results=hosted.folder / "results")
    return script("prepare.py", hosted.folder, *(f"--{name.replace('_', '-')}={value}" for name, value in args.items()))


def assert_compares_the_pr(outcome, hosted):
    assert outcome.status == 0, outcome.stderr
    measured = [(variant["name"], variant["commit"]) for variant in outcome.report["variants"]]
    assert measured == [("baseline", hosted.fork_point), ("pr7", hosted.head)]
    assert outcome.cell()["output"] == "differs"


@pytest.mark.parametrize("merged", [False, True])
def test_the_prepared_pr_is_measured_against_its_true_merge_base_without_the_remote(hosted, merged):
    if merged:
        hosted.merge("refs/heads/develop")
    built = build(hosted)
    assert built.status == 0, built.stderr
    assert not (hosted.folder / "home/repository/other").exists()
    shutil.rmtree(hosted.server.path)
    outcome = script("launcher.py", hosted.folder, *RUN)
    assert_compares_the_pr(outcome, hosted)
    assert "Checking out" in built.stderr
    assert "Checking out" not in outcome.stderr


def test_the_prepared_pr_gets_no_secret_while_the_image_is_built_or_run(hosted, monkeypatch):
    monkeypatch.setenv("NPM_TOKEN", "abc")
    monkeypatch.setenv("WANTED_TOKEN", "abc")
    assert re.search("Withheld .*NPM_TOKEN", build(hosted).stderr)
    outcome = script("launcher.py", hosted.folder, *RUN, "--pass-env", "WANTED_TOKEN")
    assert_compares_the_pr(outcome, hosted)
    assert re.search("Withheld .*NPM_TOKEN", outcome.stderr) and "WANTED_TOKEN" not in outcome.stderr


def test_an_image_without_a_pr_takes_one_when_it_is_run(hosted):
    assert build(hosted, pr="").status == 0
    assert_compares_the_pr(script("launcher.py", hosted.folder, *RUN, "--pr", "7"), hosted)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"pr": 8}, "has no PR 8"),
        ({"pr": "seven"}, "'seven' is not a whole number"),
        ({"project_dir": "absent"}, "Set PROJECT_DIR"),
        ({"base_branch": "main"}, "main not found"),
    ],
)
def test_a_wrong_build_argument_stops_the_build(hosted, changed, message):
    build(hosted, **changed).assert_refused(message)


@pytest.mark.parametrize(
    ("typed", "wanted"),
    [
        ("", {"outdir": "/results", "branch_ref": "pr7", "baseline_ref": "merge-base", "cmake_args": "-DX=1"}),
        ("--pr 9", {"pr": "9", "branch_ref": "None", "baseline_ref": "None", "base_branch": "origin/develop"}),
        ("--no-baseline", {"branch_ref": "pr7", "baseline_ref": "None"}),
        ("--skip-baseline", {"skip_build": "False"}),
        ("--artifact-dir=x --cmake-args -DY", {"outdir": "None", "cmake_args": "-DY"}),
        ("--repo /mine", {"repo": "/mine", "outdir": "/results", "branch_ref": "None", "cmake_args": ""}),
        ("-- --pr 9", {"branch_ref": "pr7", "args": "('--pr', '9')"}),
        ("bisect --test t", {"repo": "/repo", "branch_ref": "pr7", "baseline_ref": "merge-base"}),
        ("demo", {"repo": "None", "branch_ref": "None"}),
        ("report out", {"argv": "('report', 'out')"}),
    ],
)
def test_what_is_typed_wins_over_the_images_defaults(typed, wanted):
    flags = vars(cli.parse(with_defaults(typed.split(), DEFAULTS)))
    assert {name: str(flags[name]) for name in wanted} == wanted


@pytest.mark.skipif(not BASE_IMAGE, reason="set CONTAINER_TEST_BASE to a Debian image that buildah has, to build ours")
def test_the_image_builds_and_leaves_its_results_in_the_mount(hosted):
    def buildah(*args):
        return subprocess.run(["buildah", *map(str, args)], check=True, stdout=subprocess.PIPE, text=True).stdout

    name, results = f"perf-compare-test-{os.getpid()}", hosted.folder / "results"
    results.mkdir()
    args = {"BASE": BASE_IMAGE, "PR_NUM": 7, "REPO_URL": "file:///server", "PROJECT_DIR": "tools/a b"}
    settings = [f"--build-arg={key}={value}" for key, value in args.items()]
    mount = f"--volume={hosted.server.path}:/server:ro"
    buildah("build", "--pull-never", mount, *settings, "--file", ROOT / "docker/Dockerfile", "--tag", name, ROOT)
    buildah("from", "--pull-never", "--name", name, name)
    try:
        buildah("run", f"--volume={results}:/results", name, "--", "perf-compare", *AS_DOCUMENTED)
    finally:
        buildah("rm", name)
        buildah("rmi", name)
    assert json.loads((results / "report.json").read_text())["variants"][0]["commit"] == hosted.fork_point
