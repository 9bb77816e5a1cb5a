"""What holds wherever rounds run. `.ci/with-slurm pytest ...` gives the Slurm half a cluster."""

import json
import signal
from collections import defaultdict

import pytest

from tests.support.background import ON_SLURM, SECRET, stalled_pid, stalling, start, stored_runs
from tests.support.program import CONFIG, ROOT, is_running, sleeper, wait_until


@pytest.fixture(params=["local", pytest.param("slurm", marks=ON_SLURM)])
def executor(request):
    return ("--executor", request.param)


def test_every_round_is_a_pair_from_one_worker_and_a_failure_stays_in_its_cell(repo, executor):
    config = '[target]\nentry = "tool.py"\n[tests.work]\nargs = ["{size}"]\nsizes = [1, 2, 3]\n'
    broken = "import sys\nif sys.argv[1] == '3': sys.exit('no threes')\n"
    repo.branch_from({"perf-compare.toml": config, "tool.py": sleeper(0.01)}, {"tool.py": sleeper(0.3, broken)})
    done = repo.quick(*executor, iterations=5)
    assert done.status == 3, done.stderr
    assert "no threes" in done.stdout
    assert [done.cell(size=size)["change_pct"] > 30 for size in (1, 2)] == [True, True]
    assert done.cell(size=3)["verdict"] == "failed"
    rounds = defaultdict(list)
    for run in stored_runs(repo):
        if run.size != 3:
            rounds[run.size, run.round, run.session, run.host].append(run.variant)
    assert [sorted(variants) for variants in rounds.values()] == [["baseline", "feature"]] * 10


def test_auto_iterations_stop_early_and_the_change_is_profiled(repo, executor):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": sleeper(0.01)}, {"tool.py": sleeper(0.4)})
    flags = ("--iterations", "auto", "--max-iterations", 15, "--threshold", 60, "--scalene-iterations", 1)
    done = repo.run(*executor, *flags, "--formats", "json")
    assert done.status == 0, done.stderr
    assert done.cell()["verdict"] == "worse"
    assert done.cell()["runs"] < 15
    assert [run.status for run in stored_runs(repo) if run.kind == "scalene"] == ["ok", "ok"]


def test_the_program_gets_its_variables_but_not_our_packages_and_no_secret_lies_on_disk(repo, executor, tmp_path):
    program = f"""
        import importlib.util, json, os, pathlib, sys
        files = [path for path in pathlib.Path({str(repo.workdir)!r}).glob("[!t]*/*/*") if path.is_file()]
        token = os.environ.get("MY_TOKEN")
        seen = {{
            "token": token,
            "inherited": os.environ.get("INHERITED"),
            "importable": [name for name in ("variants", "plots", "submitit") if importlib.util.find_spec(name)],
            "variables": [name for name, value in os.environ.items() if "SUBMITIT" in name or "SECRETS" in name],
            "path": [entry for entry in sys.path if entry.startswith({str(ROOT)!r})],
            "leaks": [str(path) for path in files if token and token.encode() in path.read_bytes()],
        }}
        pathlib.Path({str(tmp_path)!r}, "with" if token else "without").write_text(json.dumps(seen))
    """
    # The user's own `pipeline` must not be taken for ours, either.
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": program, "pipeline.py": "raise SystemExit('theirs')"})
    env = {"INHERITED": "yes", "SBATCH_EXPORT": "NONE", "SQUEUE_PARTITION": "urgent"}
    done = repo.quick(*executor, "--variant-args", f"keyed:MY_TOKEN={SECRET}:", env=env)
    assert done.status == 0, done.stderr
    clean = {"inherited": "yes", "importable": [], "variables": [], "path": [], "leaks": []}
    assert json.loads((tmp_path / "with").read_text()) == {"token": SECRET, **clean}
    assert json.loads((tmp_path / "without").read_text()) == {"token": None, **clean}
    assert not list(repo.workdir.glob("jobs/*"))


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_ending_the_run_ends_the_program_and_resume_keeps_whole_rounds(repo, executor, tmp_path, ending, status):
    # Two warm-ups, two rounds, and half of the third.
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": stalling(tmp_path, after=8)})
    with start(repo, *executor, "--iterations", 4) as process:
        pid = stalled_pid(tmp_path)
        process.send_signal(ending)
        assert process.wait(120) == status
    wait_until(lambda: not is_running(pid))
    kept = stored_runs(repo)
    assert sorted(run.round for run in kept) == [1, 1, 2, 2]
    done = repo.quick(*executor, "--resume", iterations=4)
    assert done.status == 0, done.stderr
    assert done.cell()["runs"] == 4
    assert stored_runs(repo)[:4] == kept


def test_wrong_code_is_refused_at_the_first_try(repo, executor):
    tool = f"import runpy\nrunpy.run_path('{repo.path}/lib.py')"
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": tool, "lib.py": ""}, {"lib.py": "pass"})
    done = repo.quick(*executor)
    done.assert_refused("error: baseline used")
    assert "retrying" not in done.stderr
