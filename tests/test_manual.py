"""The commands and examples in the manual work as they are written."""

import re
import shlex
import shutil
import sys

import pytest

from pipeline.commands import cli
from tests.support import examples
from tests.support.compiled import needs
from tests.support.hip import needs_hip
from tests.support.program import QUICK, ROOT, Repo, perf_compare
from tests.support.rocprof_standin import RECORDING, tree

PAGES = [ROOT / "README.md", ROOT / "README-perf_compare.md", *sorted((ROOT / "docs").glob("*.md"))]
GUIDE = (ROOT / "README-perf_compare.md").read_text()


def blocks(text, *languages):
    return [body for language, body in re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.S) if language in languages]


CONFIGURATIONS = blocks((ROOT / "docs" / "configuration.md").read_text(), "toml")


def commands(block):
    lines = re.findall(
        r"^(?:\$ )?(?:perf-compare|python3 run_perf_compare\.py)\b(.*)", block.replace("\\\n", " "), re.M
    )
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_parse(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
    for block in blocks(text, "sh", "bash", "console"):
        for argv in commands(block):
            assert cli.parse(argv).argv == tuple(argv)


@pytest.mark.parametrize("command", ["", *cli.COMMANDS])
def test_every_flag_is_documented(command):
    manual = "".join(page.read_text() for page in PAGES) if command else GUIDE.partition("## Options")[2]
    flags = set(cli.parser_for(command).flags) - {"-h", "--help", "--version"}
    assert [flag for flag in flags if not re.search(rf"{flag}(?![\w-])", manual)] == []


@pytest.mark.parametrize("block", blocks(GUIDE, "sh"), ids=lambda block: block.split("\n")[0])
def test_the_guides_commands_run(repo, tmp_path, block):
    """On a stand-in rocprof-compute, with few rounds and no pictures."""
    files = tree(".")
    if "hotspots" in block:
        files["./src/rocprof-compute"] = files["./src/rocprof-compute"].replace('"x"', '"w"')
        files["./src/rocprof-compute"] += "__import__('time').sleep(0.2)"
    repo.branch_from(files, {"src/new.py": ""})
    repo.git("update-ref", "refs/pull/4574/head", "HEAD")
    repo.git("remote", "add", "origin", repo.path)
    shutil.copytree(repo.path / RECORDING, repo.path / "workloads/mine/MI200")
    for name in ("old", "new"):
        Repo(tmp_path / name).write({**files, "VERSION.sha": ""})
    repo.write({"VERSION.sha": ""})
    env = {"CALLS": str(tmp_path / "calls"), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    for argv in commands(block):
        end = argv.index("--") if "--" in argv else len(argv)
        few = ["--iterations", "1", "--scalene-iterations", "0", "--formats", "json"]
        if "auto" in argv or argv[0] == "bisect":
            few[:2] = ["--iterations", "auto", "--max-iterations", "5"]
        if not (argv[end:] or "--tests" in argv or "--test" in argv):
            few += ["--tests", "analyze-list-stats"]
        if not ("--pairing" in argv or block == blocks(GUIDE, "sh")[0]):
            # The trial for lockstep takes many rounds, so only the first example has it.
            few += ["--pairing", "sequential"]
        argv[end:end] = few if argv[0] not in cli.COMMANDS or argv[0] == "bisect" else []
        done = perf_compare(*argv, *["--iterations", "3"] * (argv == ["doctor"]), cwd=repo.path, env=env)
        assert done.status == 0, (argv, done.stdout, done.stderr)


@pytest.mark.parametrize(
    ("place", "project"),
    [
        (0, examples.spelling),
        (1, examples.pytest_suite),
        pytest.param(2, examples.compiled, marks=needs("gperftools")),
        pytest.param(3, examples.kernel, marks=needs_hip),
    ],
)
def test_the_readmes_examples_give_the_answers_that_it_shows(repo, tmp_path, monkeypatch, place, project):
    # pytest-benchmark turns itself off in a worker of pytest-xdist.
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    examples_shown = blocks((ROOT / "README.md").read_text(), "console")
    assert len(examples_shown) == 4
    shown = examples_shown[place]
    project(repo)
    for argv in commands(shown):
        # With a ready interpreter, no package is downloaded.
        ready = ["--python", sys.executable] if "--iterations" in argv else []
        done = perf_compare(*ready, *argv, cwd=repo.path)
        assert done.status == ("--fail-on" in argv), done.stderr
    verdict = re.search(r"^feature: (1 test slower|GPU kernels: 1 worse)", shown, re.M)[0]
    places = re.findall(r"[\w.]+:\d+", shown)
    assert "not known whether" not in done.stdout
    assert places and [text for text in (verdict, *places) if text not in done.stdout] == [], done.stdout


def test_the_smallest_configuration_runs(repo):
    repo.commit({"perf-compare.toml": CONFIGURATIONS[0], "tool.py": "print(1)"})
    repo.git("branch", "-m", "main")
    repo.git("remote", "add", "origin", repo.path)
    assert repo.quick().cell("mine")["output"] == "same"


def test_the_example_configuration_runs_in_a_folder_with_a_space(tmp_path):
    repo = Repo.create(tmp_path / "my project")
    tool = "import os, sys\nprint(os.listdir(sys.argv[3]), sys.argv[5])"
    files = {
        "src/tool": tool,
        "requirements.txt": "",
        "data/small/a": "",
        "Makefile": "all:\n\tcp /bin/echo $(OUT)/bench\n",
    }
    repo.branch_from({**files, "perf-compare.toml": CONFIGURATIONS[1]}, {})
    flags = (*QUICK, "--iterations", 1, "--suite", "all", "--outdir", repo.outdir)
    done = perf_compare(*flags, cwd=repo.path, outdir=repo.outdir, env={"XDG_CACHE_HOME": str(tmp_path / "cache")})
    assert done.status == 0, done.stderr
    assert [(check["test"], check["size"], check["output"]) for check in done.report["outputs"]] == [
        *(("parse", size, "same") for size in (10, 100, 1000)),
        *(("native", size, "same") for size in (1, 2)),
    ]
