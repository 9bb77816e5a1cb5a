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
    assert command.endswith("--resume --iterations auto --max-iterations 5 -- --iterations x") and "=2" not in command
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


def test_the_printed_command_measures_only_the_undecided_test_and_only_until_it_is_settled(repo, tmp_path):
    # The tests print their own figures, so that the machine's noise has no say. The branch's figure in the test
    # `unsteady` swings in its first runs, and is then as steady as the others.
    script = f"""
        count={tmp_path}/$1-$(cat name)
        echo >> $count
        runs=$(wc -l < $count)
        if [ $1-$(cat name) = unsteady-new ] && [ $runs -le 9 ]; then
            echo cost: $((92 + runs % 2 * 16)).001
        else
            echo cost: 100.001
        fi
    """
    config = "".join(
        f'[tests.{name}]\ncommand = ["sh", "cost.sh", "{name}"]\njudge_process = false\n'
        "metrics.cost = { pattern = 'cost: (?P<value>.+)', better = 'lower' }\n"
        for name in ("a", "b", "c", "unsteady")
    )
    repo.branch_from({"perf-compare.toml": config, "cost.sh": script, "name": "old"}, {"name": "new"})
    first = repo.quick(iterations=8)
    assert [cell["verdict"] for cell in first.report["results"]] == ["same", "same", "same", "inconclusive"]
    (command,) = re.findall(r"settle it: perf-compare (.*)", first.stdout)
    limit = first.cell("unsteady", "cost")["runs_needed"]
    assert command.endswith(f"--max-iterations {limit}")
    done = perf_compare(*shlex.split(command), cwd=repo.path, outdir=repo.outdir)
    *others, settled = ((cell["verdict"], cell["runs"]) for cell in done.report["results"])
    assert others == [("same", 8)] * 3
    assert settled[0] == "same" and 8 < settled[1] <= limit
