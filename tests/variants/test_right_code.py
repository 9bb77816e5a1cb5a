"""Each side runs its own code, against the right baseline, and the user's checkout is left alone."""

import os
import py_compile
import shutil
import venv

import pytest

from tests.support.program import CONFIG, Repo
from tests.support.sides import clone_of, make_wheel, printed, state


def test_the_baseline_is_the_merge_base_with_and_without_pr(repo, tmp_path):
    repo.commit({"perf-compare.toml": CONFIG, "tool.py": "print('older')"})
    stale = clone_of(repo, tmp_path / "stale")
    base = repo.branch_from({"tool.py": "print('base')"}, {"tool.py": "print('slow')"})
    head = repo.commit({"README.md": "docs"})
    repo.git("update-ref", "refs/pull/7/head", head)
    repo.git("checkout", "-q", "develop")
    repo.git("update-ref", "refs/remotes/origin/develop", repo.commit({"tool.py": "print('develop moved on')"}))
    repo.git("checkout", "-q", "feature")
    before = state(stale)
    for run, name in ((repo.quick, "feature"), (lambda: stale.quick("--pr", "7"), "pr7")):
        done = run()
        assert [(v["name"], v["commit"]) for v in done.report["variants"]] == [("baseline", base), (name, head)]
        assert printed(done) == ("base", "slow")
    assert state(stale) == before
    stale.quick("--pr", "8").assert_refused("no PR 8")


def test_a_merged_pr_is_compared_with_where_it_left_its_base(repo, tmp_path):
    base = repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": ""}, {"tool.py": "pass"})
    repo.git("update-ref", "refs/pull/7/head", "HEAD")
    repo.git("checkout", "-q", "develop")
    repo.commit({"other": "x"})
    repo.git("merge", "-q", "--no-ff", "-m", "merge", "feature")
    repo.commit({"other": "y"})
    assert f"baseline: {base[:9]}" in clone_of(repo, tmp_path / "clone").run("--pr", "7", "--dry-run").stdout


def test_uncommitted_and_untracked_work_is_measured_and_labelled(repo):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": "print('old')", "gone.py": "", "stashed": "a"})
    repo.write({"stashed": "b"})
    repo.git("stash")
    repo.write({"staged.py": "WORD = 'staged'"})
    repo.git("add", "staged.py")
    tool = "import os, staged, untracked\nprint(staged.WORD, untracked.WORD, os.path.exists('gone.py'))"
    repo.write({"tool.py": tool, "untracked.py": "WORD = 'untracked'", "gone.py": None})
    for hook in ("post-checkout", "post-index-change", "reference-transaction"):
        repo.write({f".git/hooks/{hook}": f"#!/bin/sh\ntouch {repo.path}/hook-fired\nexit 1\n"})
    before = state(repo)
    done = repo.quick()
    assert printed(done) == ("old", "staged untracked False")
    assert [variant["uncommitted"] for variant in done.report["variants"]] == [False, True]
    assert "with uncommitted changes" in done.stdout
    assert state(repo) == before


def test_our_own_output_is_not_taken_for_uncommitted_work(repo):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": ""}, {})
    repo.outdir, repo.workdir = repo.path / "plots", repo.path / "work"
    repo.quick()
    repo.outdir = repo.path / "more-plots"
    assert not repo.quick().report["variants"][1]["uncommitted"]
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize("situation", ["subfolder", "linked worktree", "sparse", "detached", "hook", "index v4"])
def test_it_works_from_any_kind_of_checkout(repo, tmp_path, situation):
    files = {"projects/a/perf-compare.toml": CONFIG, "projects/a/tool.py": "print(1)", "projects/a/sub/x": ""}
    repo.branch_from({**files, "projects/b/large": "x"}, {"projects/a/tool.py": "print(2)"})
    env = {}
    if situation == "linked worktree":
        repo.git("worktree", "add", "-q", "-b", "linked", tmp_path / "linked")
        repo = Repo(tmp_path / "linked")
    elif situation == "sparse":
        repo.git("sparse-checkout", "set", "--sparse-index", "projects/a")
    elif situation == "detached":
        repo.git("checkout", "-q", "--detach")
    elif situation == "hook":
        env = {
            "GIT_DIR": str(repo.path / ".git"),
            "GIT_INDEX_FILE": str(repo.path / ".git/index"),
            "GIT_WORK_TREE": ".",
        }
    elif situation == "index v4":
        repo.git("update-index", "--index-version", "4", "--split-index")
    repo.write({"projects/a/tool.py": "print(3)"})
    before = state(repo)
    done = repo.quick(cwd=repo.path / "projects/a" / ("sub" if situation == "subfolder" else ""), env=env)
    assert printed(done) == ("1", "3")
    assert state(repo) == before
    assert not list((repo.workdir / "trees").glob("*/projects/b"))


@pytest.mark.parametrize("damage", ["lost .git", "killed in checkout", "stale lock", "edited", "deleted cache"])
def test_a_damaged_worktree_is_repaired_without_touching_the_checkout(repo, damage):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": "print(1)"}, {"tool.py": "print(2)"})
    # Inside the checkout, where git would find the user's repository from a tree that has lost its link.
    repo.workdir = repo.path / "work"
    repo.quick()
    for tree in list((repo.workdir / "trees").iterdir()):
        admin = repo.path / ".git" / "worktrees" / tree.name
        (tree / "tool.py").write_text("print('damaged')")
        if damage == "lost .git":
            (tree / ".git").unlink()
        elif damage == "killed in checkout":
            (admin / "locked").write_text("initializing")
            (admin / "HEAD").unlink()
        elif damage == "stale lock":
            (admin / "index.lock").touch()
    if damage == "deleted cache":
        shutil.rmtree(repo.workdir)
    repo.write({"tool.py": "print(3)"})
    assert printed(repo.quick()) == ("1", "3")
    assert (repo.git("status", "--porcelain"), repo.git("branch", "--show-current")) == ("M tool.py", "feature")
    assert len(repo.git("worktree", "list").splitlines()) == 3


def test_a_decoy_on_pythonpath_is_never_imported_but_other_folders_stay(repo, tmp_path):
    config = CONFIG.replace("tool.py", "bin/tool")
    files = {"perf-compare.toml": config, "bin/tool": "import pkg, extra\nprint(pkg.WORD)"}
    repo.branch_from({**files, "src/pkg/__init__.py": "WORD = 'old'"}, {"src/pkg/__init__.py": "WORD = 'new'"})
    Repo(tmp_path).write({"decoy/pkg/__init__.py": "WORD = 'decoy'", "others/extra.py": ""})
    done = repo.quick(env={"PYTHONPATH": f"{tmp_path}/decoy:{repo.path}/src:{tmp_path}/others"})
    assert printed(done) == ("old", "new")
    assert "decoy was left off PYTHONPATH" in done.warnings


def test_a_program_of_the_project_on_path_is_each_sides_own(repo):
    config = '[tests.work]\ncommand = ["tool"]\n'
    repo.branch_from({"perf-compare.toml": config, "bin/tool": "#!/bin/sh\necho 1"}, {"bin/tool": "#!/bin/sh\necho 2"})
    assert printed(repo.quick(env={"PATH": f"{repo.path}/bin:{os.environ['PATH']}"})) == ("1", "2")
    repo.write({"perf-compare.toml": config.replace("tool", f"{repo.path}/bin/tool")})
    repo.quick().assert_refused("would run your own checkout for every version", "{source}")


def test_a_deleted_module_cannot_be_imported_from_old_bytecode(repo):
    tool = "import importlib.util, sys\nprint(bool(importlib.util.find_spec('helper')), sys.dont_write_bytecode)"
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": tool, "helper.py": "", ".gitignore": "*.pyc"}, {})
    repo.quick()
    for folder in (repo.path, *(repo.workdir / "trees").iterdir()):
        py_compile.compile(folder / "helper.py", folder / "helper.pyc")
    repo.commit({"helper.py": None})
    assert printed(repo.quick(env={"PYTHONDONTWRITEBYTECODE": "1"})) == ("True False", "False False")


def test_a_deleted_file_does_not_live_on_in_an_incremental_build(repo):
    config = '[target]\nincremental = true\nbuild = ["cp", "-r", "src/.", "{build}"]\n'
    config += '[tests.work]\ncommand = ["ls", "{build}"]\n'
    repo.branch_from({"perf-compare.toml": config, "src/a": "", "src/b": ""}, {})
    repo.quick()
    repo.commit({"src/b": None})
    assert printed(repo.quick()) == ("b", "")


def test_a_plain_makefile_is_rebuilt_when_its_rules_or_the_compiler_flags_change(repo):
    config = '[target]\nbuild = ["make", "OUT={build}"]\n[tests.work]\ncommand = ["cat", "{build}/flags"]\n'
    makefile = "$(OUT)/flags:\n\techo %s $(CFLAGS) > $@\n"
    repo.branch_from({"perf-compare.toml": config, "Makefile": makefile % "O2"}, {})
    repo.quick()
    repo.commit({"Makefile": makefile % "O0"})
    assert printed(repo.quick()) == ("O2", "O0")
    assert printed(repo.quick(env={"CFLAGS": "-g"})) == ("O2 -g", "O0 -g")


@pytest.mark.parametrize("through", ["PYTHONPATH", "a variant's PYTHONPATH", "an editable install"])
def test_an_included_folder_on_the_search_path_is_each_sides_own(repo, tmp_path, through):
    config = CONFIG.replace("[tests", 'include = ["../common"]\n[tests')
    files = {"app/perf-compare.toml": config, "app/tool.py": "import lib", "common/lib.py": "print('old')", "top": ""}
    repo.branch_from(files, {"common/lib.py": "print('new')"})
    common = repo.path / "common"
    flags, env = [], {"PYTHONPATH": str(common)}
    if through == "an editable install":
        venv.create(tmp_path / "env", symlinks=True)
        (next(tmp_path.glob("env/lib/*/site-packages")) / "lib.pth").write_text(str(common))
        flags, env = ["--python", tmp_path / "env/bin/python"], {}
    elif through != "PYTHONPATH":
        flags = ["--variant-args", f"v:PYTHONPATH={common}:"]
        repo.git("checkout", "-q", "develop")
    done = repo.quick("--branch-ref", "feature", *flags, cwd=repo.path / "app", env=env)
    assert printed(done) == ("old", "new")
    assert {check["output"] for check in done.report["outputs"]} == {"differs"}
    assert not list(repo.workdir.glob("trees/*/top"))


def test_an_edit_that_git_was_told_to_overlook_is_measured(repo):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": "print(1)"})
    repo.git("update-index", "--assume-unchanged", "tool.py")
    repo.write({"tool.py": "print(22)"})
    assert printed(repo.quick()) == ("1", "22")


def test_a_ready_folder_is_not_confused_with_a_package_of_the_same_name(repo, tmp_path):
    repo.branch_from({"app/perf-compare.toml": CONFIG, "app/tool.py": "print('new')", "app/app/tool.py": ""})
    Repo(tmp_path / "old").write({"tool.py": "print('old')", "app/tool.py": "print('inner')"})
    assert printed(repo.quick("--baseline-dir", tmp_path / "old", cwd=repo.path / "app")) == ("old", "new")


def test_a_workload_is_read_through_its_links(repo, tmp_path):
    config = '[tests.work]\ncommand = ["sh", "-c", "echo $(cat {workload}/set/x side)"]\nworkload = "data"\n'
    repo.branch_from({"perf-compare.toml": config, "side": "old", "data/readme": ""}, {"side": "new"})
    (repo.path / "data/loop").symlink_to(repo.path / "data")
    for name in "ab":
        Repo(tmp_path).write({f"{name}/x": name})
        (repo.path / "data/set").unlink(missing_ok=True)
        (repo.path / "data/set").symlink_to(tmp_path / name)
        assert printed(repo.quick()) == (f"{name}old", f"{name}new")


def test_submodules_are_filled_at_each_sides_commit(repo, tmp_path):
    library = Repo.create(tmp_path / "library")
    old, new = (library.commit({"lib.py": f"print({word!r})"}) for word in ("old", "new"))
    modules = '[submodule "vendored"]\npath = vendored\nurl = ../library\n'
    repo.write({"perf-compare.toml": CONFIG, "tool.py": "import vendored.lib", ".gitmodules": modules})
    repo.git("add", "-A")
    (repo.path / "vendored").mkdir()
    for commit in (old, new):
        repo.git("update-index", "--add", "--cacheinfo", f"160000,{commit},vendored")
        repo.git("commit", "-q", "-m", "pin")
    before = state(repo)
    assert printed(repo.quick("--baseline-ref", "HEAD~1")) == ("old", "new")
    assert state(repo) == before

    repo.git("-c", "protocol.file.allow=always", "submodule", "update", "--init", "-q")
    shutil.rmtree(library.path)
    shutil.rmtree(repo.workdir)
    repo.write({"vendored/lib.py": "print('edited')"})
    done = repo.quick("--baseline-ref", "HEAD~1")
    assert printed(done) == ("old", "new")
    assert "Edits inside the submodule vendored are not measured" in done.warnings


def test_a_changed_pin_gives_each_side_its_packages_and_leaves_the_rest_equal(repo, tmp_path):
    for name, version in (("alpha", "1"), ("alpha", "2"), ("beta", "1"), ("beta", "2"), ("gamma", "1")):
        make_wheel(tmp_path / "wheels", name, version)
    config = CONFIG.replace("[tests", 'requirements = "requirements.txt"\n[tests')
    files = {"perf-compare.toml": config, "tool.py": "import alpha, beta\nprint(alpha.VERSION, beta.VERSION)"}
    repo.branch_from(
        {**files, "requirements.txt": "alpha==1\nbeta<2\n"}, {"requirements.txt": "# a note\nbeta<2\nalpha==1"}
    )
    env = {"UV_FIND_LINKS": str(tmp_path / "wheels"), "UV_NO_INDEX": "1", "UV_OFFLINE": "1"}
    assert "other packages" not in repo.quick(env=env).warnings
    assert len(list((repo.workdir / "envs").glob("*/bin"))) == 1
    repo.commit({"requirements.txt": "alpha==2\nbeta\ngamma\n"})
    done = repo.quick(env=env)
    assert printed(done) == ("1 1", "2 1")
    assert "alpha 1 -> 2, gamma (absent) -> 1." in done.warnings
    repo.commit({"requirements.txt": "alpha==3"})
    repo.quick(env=env).assert_refused("alpha==3", "--python")


def test_an_installed_program_that_hides_the_sides_own_is_pointed_out(repo):
    config = '[tests.work]\ncommand = ["true"]\n[tests.other]\ncommand = ["echo"]'
    repo.branch_from({"perf-compare.toml": config, "bin/true": "#!/bin/sh"}, {})
    warnings = repo.quick().warnings
    assert "not its own true" in warnings and "{source}/bin/true" in warnings
    assert "echo" not in warnings
