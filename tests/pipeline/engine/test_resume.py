"""Adding rounds to a run, and trying a failed test again."""

import re
import shlex

from pipeline.store import recordings
from tests.support.background import stored_runs
from tests.support.program import CONFIG, perf_compare, sleeper


def test_the_printed_command_adds_rounds_and_keeps_those_there_are(repo):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": sleeper(0.02)}, {"tool.py": sleeper(0.5)})
    first = repo.run("--iterations=2", "--formats", "json", "--scalene-iterations", 0, "--", "--iterations", "x")
    before = stored_runs(repo)
    (command,) = re.findall(r"settle it: perf-compare (.*)", first.stdout)
    assert command.endswith("--resume --iterations 5 -- --iterations x") and "=2" not in command
    done = perf_compare(*shlex.split(command), cwd=repo.path, outdir=repo.outdir)
    assert (done.cell("ad-hoc")["runs"], done.cell("ad-hoc")["paired"]) == (5, True)
    assert stored_runs(repo)[: len(before)] == before
    # Repeating it, or the first command, adds nothing, and is not counted as another look.
    perf_compare(*shlex.split(command), cwd=repo.path)
    assert repo.quick("--resume", "--", "--iterations", "x", iterations=2).cell("ad-hoc")["runs"] == 5
    plan = recordings.load_experiment(repo.outdir / "runs").plan
    assert (plan.iterations, plan.additions, plan.earlier_looks, len(stored_runs(repo))) == (5, 1, 1, 10)


def test_a_printed_command_with_a_masked_value_is_not_run_as_it_stands(repo):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": ""}, {})
    first = repo.quick("--variant-args", "v:USE_AUTH=1:")
    (command,) = re.findall(r"settle it \(fill in each \*\*\*\): perf-compare (.*)", first.stdout)
    perf_compare(*shlex.split(command), cwd=repo.path).assert_refused("Put the real value in its place")


def test_a_test_that_failed_is_run_again_in_pairs_and_the_report_remembers(repo, tmp_path):
    count, full = tmp_path / "count", tmp_path / "full"
    failing = f"""
        import os, sys
        open({str(count)!r}, "a").write("x")
        sys.exit(os.path.exists({str(full)!r}) and os.path.getsize({str(count)!r}) > 2)
    """
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": ""}, {"tool.py": failing})
    full.touch()
    assert repo.quick(iterations=4).status == 3
    kept = [run for run in stored_runs(repo) if run.round == 1]
    full.unlink()
    done = repo.quick("--resume", iterations=4)
    assert (done.status, done.cell()["runs"]) == (0, 4)
    assert "work was run again, after feature exited with status 1" in done.warnings
    assert [run for run in stored_runs(repo) if run.round == 1] == kept
    assert len({(run.session, run.round) for run in stored_runs(repo)}) == 4
