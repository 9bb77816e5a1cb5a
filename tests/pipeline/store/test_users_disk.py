"""The user's repository, files and memory are left alone, and our own folder does not grow."""

import os
import subprocess
import sys

import pytest

from tests.support.program import CONFIG, PROGRAM, QUICK, Repo, perf_compare
from tests.support.sides import printed
from variants.system.files import size_of


def test_a_snapshot_adds_no_object_to_the_repository_and_the_next_one_replaces_it(repo):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": "print(1)"})
    objects = set((repo.path / ".git/objects").rglob("*"))
    sizes = []
    for number in (2, 3, 4):
        repo.write({"tool.py": f"print({number})"})
        (repo.path / "large.bin").write_bytes(os.urandom(4 << 20))
        assert printed(repo.quick()) == ("1", str(number))
        sizes.append(size_of(repo.workdir))
    assert repo.run("--dry-run").status == 0
    assert set((repo.path / ".git/objects").rglob("*")) == objects
    assert sizes[-1] - sizes[0] < 2 << 20
    repo.git("fsck", "--strict")
    repo.git("gc", "--quiet")


@pytest.mark.parametrize("name", ["summary.md", "report.json"])
def test_a_file_that_we_did_not_write_is_not_replaced(repo, name):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": ""}, {})
    Repo(repo.outdir).write({name: "mine"})
    done = repo.run("--iterations", 1, "--scalene-iterations", 0, "--formats", "json,md")
    done.assert_refused(name, "did not write it")
    assert [path.read_text() for path in repo.outdir.iterdir()] == ["mine"]


def test_a_users_file_beside_ours_outlives_the_next_run_and_a_redraw(repo):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": ""}, {})
    repo.quick("--formats", "txt")
    Repo(repo.outdir).write({"per_test/notes.txt": "mine", "runs/notes.txt": "mine"})
    repo.quick()
    assert perf_compare("report", repo.outdir, "--formats", "csv", cwd=repo.path).status == 0
    assert [path.read_text() for path in repo.outdir.rglob("notes.txt")] == ["mine", "mine"]
    assert not (repo.outdir / "per_test/work.txt").exists()


def test_the_trees_of_old_variants_are_removed(repo):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": ""}, {})
    commits = [repo.commit({"tool.py": f"# {number}"}) for number in range(10)]
    repo.quick(*(f"--variant-ref=v{number}={commit}" for number, commit in enumerate(commits[:-1])))
    assert len(list((repo.workdir / "trees").iterdir())) == 2 + 9
    repo.quick()
    assert len(list((repo.workdir / "trees").iterdir())) == 2 + 6
    assert len(repo.git("worktree", "list").splitlines()) == 1 + 2 + 6


def test_memory_stays_near_the_size_of_the_output(repo):
    config = '[tests.work]\ncommand = ["sh", "tool.sh"]\n'
    repo.branch_from({"perf-compare.toml": config, "tool.sh": "seq 3000000"}, {"tool.sh": "seq 3000001"})
    measure = "import resource as r, subprocess, sys\nsubprocess.run(sys.argv[1:], check=True)\n"
    measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command = [sys.executable, "-c", measure, *PROGRAM, *repo.flags(), *QUICK, "--iterations", "1"]
    done = subprocess.run(command, cwd=repo.path, capture_output=True, text=True, check=True)
    output_mb = 23
    assert int(done.stdout.split()[-1]) / 1024 < 100 + 5 * output_mb
