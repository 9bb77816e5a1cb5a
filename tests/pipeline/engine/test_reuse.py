"""The --skip flags, and when stored runs may not be reused."""

import json
import sys

import pytest

from tests.support.program import Repo, perf_compare

CONFIG = """
    [target]
    entry = "tool.py"
    [tests.work]
    args = ["{workload}"]
    workload = "input.txt"
    [tests.other]
    args = []
    [suites]
    one = ["work"]
    """


@pytest.fixture
def started(repo, tmp_path):
    """A project with three stored rounds, and a function that gives the sides run since it was last called."""
    log = tmp_path / "log"
    tool = f"import os\nopen({str(log)!r}, 'a').write(os.environ.get('SIDE', '%s'))"
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": tool % "a", "input.txt": "x"}, {"tool.py": tool % "b"})
    repo.quick("--suite", "one", iterations=3)

    def ran():
        text = log.read_text()
        log.write_text("")
        return "".join(sorted(text))

    ran()
    return ran


def test_a_replot_measures_nothing_and_gives_the_same_results(repo, started):
    before = json.loads((repo.outdir / "report.json").read_text())
    done = repo.run("--skip-build", "--skip-baseline", "--formats", "json")
    assert (started(), done.report["results"]) == ("", before["results"])
    assert done.cell()["paired"]


def test_a_replot_runs_only_what_was_asked_for_and_is_not_stored(repo, started):
    done = repo.quick("--skip-build", "--skip-develop", "--variant-args", "new:SIDE=c:", iterations=3)
    assert started() == "cccc"
    assert (done.cell(variant="feature")["paired"], done.cell(variant="new")["paired"]) == (True, False)
    assert repo.quick("--skip-build", "--skip-baseline", iterations=5).cell()["runs"] == 5
    assert started() == "bbb"


def test_skip_baseline_measures_the_branch_anew_and_says_that_it_is_unpaired(repo, started):
    done = repo.quick("--suite", "one", "--skip-baseline", iterations=3)
    assert (started(), done.cell()["paired"]) == ("bbbb", False)
    assert "not interleaved" in done.warnings


@pytest.mark.parametrize(("flag", "runs"), [("--skip-build", "aabb"), ("--skip-branch", "aa")])
def test_skipping_reports_the_commit_really_measured(repo, started, flag, runs):
    measured = repo.git("rev-parse", "HEAD")
    repo.commit({"tool.py": "raise SystemExit(1)"})
    done = repo.quick("--suite", "one", flag)
    assert (started(), done.report["variants"][1]["commit"]) == (runs, measured)
    assert "The source has moved on" in done.warnings


@pytest.mark.parametrize(
    "change", ["another host", "another interpreter", "another workload", "other code", "no stored"]
)
def test_a_baseline_from_elsewhere_is_not_reused(repo, started, change):
    (stored,) = repo.workdir.glob("store/*/experiment.json")
    experiment = json.loads(stored.read_text())
    if change == "another host":
        experiment["host"]["name"] = "elsewhere"
    elif change == "another interpreter":
        experiment["variants"][0]["python"] = "3.8.0"
    elif change == "another workload":
        repo.write({"input.txt": "y"})
    elif change == "other code":
        repo.git("update-ref", "refs/remotes/origin/develop", "HEAD")
    stored.write_text(json.dumps(experiment))
    repo.quick("--skip-baseline", "--suite", "all" if change == "no stored" else "one").assert_refused(change)
    assert started() == ""


def test_skip_flags_refuse_what_would_silently_be_ignored(repo, started):
    repo.quick("--suite", "one", "--variant-args", "v:X=1:")
    repo.quick("--suite", "one", "--skip-branch", "--variant-args", "v:X=2:").assert_refused("other variables")
    repo.quick("--skip-build", "--python", sys.executable).assert_refused("was prepared with")
    repo.quick("--suite", "one", "--skip-baseline", env={"OMP_NUM_THREADS": "7"}).assert_refused("inherited variables")
    repo.git("checkout", "-q", "-b", "another")
    repo.quick("--skip-build", "--variant-args", "feature::").assert_refused("Two variants are named")
    assert "also had v" in repo.quick("--skip-build", "--skip-baseline").warnings


def test_a_short_replot_does_not_hide_the_longer_run_before_it(repo, started):
    repo.quick("--skip-build", "--skip-baseline", iterations=1)
    done = repo.quick("--suite", "one", "--skip-baseline", iterations=4)
    assert "only 3 of 4 iterations of baseline" in done.warnings
    assert "runs of baseline come from the earlier run of 20" in done.warnings


def test_an_ad_hoc_input_outside_the_folder_is_copied_and_must_match(repo, tmp_path):
    tool = "import sys\nopen(sys.argv[1] + '/cache', 'x')"
    repo.branch_from({"perf-compare.toml": '[target]\nentry = "tool.py"', "tool.py": tool}, {})
    Repo(tmp_path).write({"data/input": "small"})
    assert repo.quick("--", "../data").status == 0
    Repo(tmp_path).write({"data/input": "big"})
    repo.quick("--skip-baseline", "--", "../data").assert_refused("another workload")


def test_a_shorter_run_replaces_a_longer_one_but_not_the_users_files(repo, started):
    repo.quick("--formats", "txt,json", iterations=4)
    for name in ("notes.txt", "per_test/mine.txt", "runs/mine.jsonl"):
        (repo.outdir / name).write_text("mine")
    done = repo.quick("--formats", "txt,json", "--suite", "one", iterations=2)
    assert done.cell()["runs"] == 2
    assert sorted(path.name for path in (repo.outdir / "per_test").iterdir()) == ["mine.txt", "work.txt"]
    assert (repo.outdir / "notes.txt").exists() and (repo.outdir / "runs/mine.jsonl").exists()
    assert (
        perf_compare("report", repo.outdir, "--formats", "json", cwd=repo.path, outdir=repo.outdir).cell()["runs"] == 2
    )


def test_clean_removes_only_what_we_made_and_says_how_much(repo, started, tmp_path):
    (repo.workdir / "mine.txt").write_text("mine")
    repo.git("worktree", "add", "-q", "--detach", tmp_path / "users-own")
    done = perf_compare("clean", "--workdir", repo.workdir, cwd=repo.path)
    assert "Removed" in done.stdout and "MB" in done.stdout
    assert sorted(path.name for path in repo.workdir.iterdir() if path.name[0] != ".") == ["mine.txt", "store"]
    assert len(repo.git("worktree", "list").splitlines()) == 2
    repo.quick("--skip-build").assert_refused("no earlier build", "perf-compare report")
    perf_compare("clean", "--runs", "--workdir", repo.workdir, cwd=repo.path)
    assert not (repo.workdir / "store").exists()
    (tmp_path / "foreign" / "builds").mkdir(parents=True)
    assert "Nothing to remove" in perf_compare("clean", "--workdir", tmp_path / "foreign", cwd=repo.path).stdout
    assert (tmp_path / "foreign" / "builds").exists()


def test_a_replot_of_an_ad_hoc_test_asks_for_its_arguments(repo):
    repo.branch_from({"perf-compare.toml": '[target]\nentry = "tool.py"\n[tests.work]', "tool.py": ""}, {})
    repo.quick("--", "word")
    repo.quick("--skip-build", "--skip-baseline").assert_refused("ad-hoc test", "-- word")
    assert repo.quick("--skip-build", "--skip-baseline", "--", "word").cell("ad-hoc")["runs"] == 1


def test_stored_runs_of_other_input_are_refused(repo, tmp_path):
    (tmp_path / "rows.csv").write_text("1")
    tool = f"import os; print(open({str(tmp_path / 'rows.csv')!r}).read(), os.environ['ROW_COUNT'])"
    config = '[target]\nentry = "tool.py"\n[tests.work]\nargs = []\n'
    repo.branch_from({"perf-compare.toml": config, "tool.py": tool, "Jenkinsfile": "BUILD_NUMBER"}, {})
    repo.quick(env={"ROW_COUNT": "1"})
    assert repo.quick("--skip-baseline", env={"ROW_COUNT": "1", "BUILD_NUMBER": "2"}).status == 0
    repo.quick("--skip-baseline", env={"ROW_COUNT": "2"}).assert_refused("other input (ROW_COUNT has changed)")
    (tmp_path / "rows.csv").write_text("2")
    repo.quick("--skip-baseline", env={"ROW_COUNT": "1"}).assert_refused("other input", "rows.csv has changed")
