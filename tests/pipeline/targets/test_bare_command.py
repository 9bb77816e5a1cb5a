"""`perf-compare -- PROGRAM ARGS` without a configuration."""

import shutil
import sys

import pytest

from tests.support.sides import printed, state


@pytest.fixture
def project(repo):
    """It was never pushed, so its base is a local branch."""
    repo.git("checkout", "-q", "-b", "main")
    files = {
        ".gitignore": "*.bin\nbuild\n",
        "src/pkg/__init__.py": "CODE = 'old'",
        "src/pkg/__main__.py": "import pkg, sys\nprint(pkg.CODE, *(open(name).read() for name in sys.argv[1:]))",
        "sub/run.sh": '#!/bin/sh\n. ../lib.sh; echo $CODE $N $(cat "$@" </dev/null)',
        "lib.sh": "CODE=old",
        "Makefile": "build:\n\t@cat lib.sh\n",
    }
    repo.commit(files)
    repo.git("checkout", "-q", "-b", "feature")
    repo.commit({"src/pkg/__init__.py": "CODE = 'new'", "lib.sh": "CODE=new"})
    repo.write({"sub/untracked.txt": "a", "ignored.bin": "b"})
    (repo.path / "build").mkdir()
    shutil.copy("/bin/true", repo.path / "build/app")
    return repo


def test_a_script_runs_in_its_subfolder_with_inputs_that_git_lacks(project):
    (project.path.parent / "outside").write_text("c")
    before, root = state(project), project.path
    done = project.quick(
        "--", "N=5", root / "sub/run.sh", "untracked.txt", root / "ignored.bin", "../../outside", cwd=root / "sub"
    )
    assert printed(done) == ("old 5 abc", "new 5 abc")
    assert "Checked in the warm-up" in done.stdout and "does not set pairing" not in done.stdout
    assert state(project) == before


def test_a_module_is_each_sides_own(project):
    done = project.quick("--pairing", "sequential", "--", "python3", "-u", "-m", "pkg", "ignored.bin")
    assert printed(done) == ("old b", "new b")


def test_the_checkouts_path_in_a_shell_script_is_each_sides_own(project):
    project.commit({"tests/new.sh": ""})
    done = project.quick("--", "sh", "-c", f"cat {project.path}/lib.sh | cat", "tests", ".git/config")
    assert printed(done) == ("CODE=old", "CODE=new")
    assert "The versions differ in tests" in done.warnings and "does not track" not in done.warnings


def test_a_make_target_is_not_taken_for_the_users_build_folder(project):
    assert printed(project.quick("--", "make", "build")) == ("CODE=old", "CODE=new")


def test_an_untracked_script_runs_on_every_side_and_gets_hotspots(repo):
    work = "import time\ndef work():\n    end = time.process_time() + {}\n    while time.process_time() < end: pass\n"
    repo.branch_from({"lib.py": work.format(0.01)}, {"lib.py": work.format(0.25)})
    repo.write({"bench.py": "import lib\nlib.work()"})
    flags = ("--iterations", 1, "--scalene-iterations", 1, "--formats", "json,md", "--pairing", "sequential")
    done = repo.run(*flags, "--", sys.executable, "bench.py")
    assert done.status == 0, done.stderr
    assert done.cell("ad-hoc", "cpu_s")["change_pct"] > 50
    assert "lib.py" in (repo.outdir / "hotspots.md").read_text()
    assert "Git does not track bench.py" in done.warnings


@pytest.mark.parametrize(
    ("words", "phrases"),
    [
        (["./build/app"], ["was built from your checkout", "build = ["]),
        (["env", "build/app"], ["was built from your checkout"]),
        (["cat lib.sh"], ["Leave out the quotes"]),
        (["lib.sh"], ["write ./lib.sh"]),
        (["python3", "typo.py"], ["it has no typo.py"]),
    ],
)
def test_what_no_side_can_run_is_refused(project, words, phrases):
    project.quick("--", *words).assert_refused(*phrases)


def test_a_program_from_a_build_folder_beside_the_checkout_is_refused(project):
    folder = (project.path / "build").rename(project.path.parent / "build")
    (folder / "CMakeCache.txt").write_text(f"CMAKE_HOME_DIRECTORY:INTERNAL={project.path}\n")
    project.quick("--", "../build/app").assert_refused("was built from your checkout")


def test_the_advice_for_a_benchmark_that_the_branch_added_works(project):
    project.commit({"sub/new.sh": "./run.sh"})
    done = project.quick("--", "N=1", "sh", "new.sh", cwd=project.path / "sub")
    done.assert_refused("baseline has no sub/new.sh")
    project.write({"perf-compare.toml": done.stderr.partition("alone:")[2]})
    assert printed(project.quick()) == ("old 1", "new 1")


def test_a_renamed_program_is_not_laid_over_the_baseline(project):
    (project.path / "lib.sh").rename(project.path / "renamed.sh")
    project.quick("--", "sh", "renamed.sh").assert_refused("baseline has no renamed.sh", 'harness = ["renamed.sh"]')
