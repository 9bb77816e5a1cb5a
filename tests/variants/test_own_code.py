"""Whatever route leads a side to code that is not its own, it is redirected or refused."""

import json
import os
import shutil
import subprocess
import venv

import pytest

from tests.support.program import CONFIG, PROGRAM, QUICK, Repo
from tests.support.ptrace import without_ptrace
from tests.support.sides import printed

LIBRARY = "int word(void) { return %d; }\n"
MAIN = '#include <stdio.h>\nint word(void);\nint main(void) { printf("%d\\n", word()); }\n'
BUILD_LIBRARY = "cc -shared -fPIC -o {build}/libword.so word.c && cc -o {build}/main main.c -L{build} -lword"


def shell(script, target=""):
    return f"[target]\n{target}\n[tests.work]\ncommand = {json.dumps(['sh', '-c', script])}\n"


def checked(report):
    return [variant["code_checked"] for variant in report["variants"]]


def built_by(script):
    return f"build = {json.dumps(['sh', '-c', script])}"


# In each, TOP is the user's checkout, and lib.py or lib.sh is what the branch changes.
ROUTES = {
    "sys.path": {"tool.py": "import sys\nsys.path.insert(0, 'TOP/lib')\nimport lib"},
    "a variable of the project's own": {
        "tool.py": "import os, runpy\nrunpy.run_path(os.environ['TOOL_HOME'] + '/lib.py')"
    },
    "a descriptor of a folder": {
        "tool.py": "import os\nexec(os.read(os.open('lib/lib.py', 0, dir_fd=os.open('TOP', 0)), 99))"
    },
    "a thread": {
        "tool.py": "import runpy, threading\nthreading.Thread(target=runpy.run_path, args=['TOP/lib/lib.py']).start()"
    },
    "cd in a script": {"perf-compare.toml": shell("sh run.sh"), "run.sh": "cd TOP/lib && . ./lib.sh"},
    "a detached grandchild": {
        "perf-compare.toml": shell("sh run.sh"),
        "run.sh": "(env -i setsid sh TOP/lib/lib.sh &) | cat",
    },
    "a copy made at run time": {
        "perf-compare.toml": shell("sh run.sh"),
        "run.sh": "cp TOP/lib/lib.sh $TMPDIR/x && sh $TMPDIR/x",
    },
    "git's idea of the main worktree": {
        "perf-compare.toml": shell("sh run.sh"),
        "run.sh": "sh $(git rev-parse --git-common-dir)/../lib/lib.sh",
    },
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_route_into_the_checkout_is_refused_with_the_file_named(repo, route):
    files = {name: text.replace("TOP", str(repo.path)) for name, text in ROUTES[route].items()}
    old, new = ({"lib/lib.py": f"print({n})", "lib/lib.sh": f"echo {n}"} for n in (1, 2))
    repo.branch_from({"perf-compare.toml": CONFIG, **old, **files}, new)
    done = repo.quick(env={"TOOL_HOME": str(repo.path / "lib")})
    done.assert_refused(f"baseline used {repo.path}/lib/lib.", "from your checkout and differs from its own")


def test_a_tracked_link_into_the_checkout_is_refused_unless_it_is_shared(repo):
    (repo.path / "link.sh").symlink_to(repo.path / "lib.sh")
    repo.branch_from({"perf-compare.toml": shell("sh link.sh"), "lib.sh": "echo 1"}, {"lib.sh": "echo 2"})
    repo.quick().assert_refused("link.sh leads there", "shared = [...]")
    repo.write({"perf-compare.toml": shell("sh link.sh", 'shared = ["lib.sh"]')})
    assert [check["output"] for check in repo.quick().report["outputs"]] == ["same"]


def test_the_report_says_that_it_was_checked(repo):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": "print(1)"}, {"tool.py": "print(2)"})
    done = repo.run("--iterations", 1, "--scalene-iterations", 0, "--formats", "json,txt,md")
    assert checked(done.report) == [True, True]
    for text in (done.stdout, *((repo.outdir / name).read_text() for name in ("summary.md", "heatmap_summary.txt"))):
        assert "Checked in the warm-up" in text


def test_data_from_the_checkout_is_allowed_but_named_where_the_sides_differ_in_it(repo):
    config = shell("sh run.sh")
    files = {"perf-compare.toml": config, "run.sh": f"cat {repo.path}/same.csv {repo.path}/table.csv", "same.csv": "0"}
    repo.branch_from({**files, "table.csv": "1"}, {"table.csv": "2"})
    done = repo.quick()
    assert "table.csv" in done.warnings and "same.csv" not in done.warnings
    assert checked(done.report) == [False, True]


def with_library(repo, link_flags=""):
    """The user has built the branch by hand, into out/."""
    config = shell("{build}/main", built_by(f"{BUILD_LIBRARY} {link_flags}"))
    files = {"perf-compare.toml": config, "main.c": MAIN, ".gitignore": "out"}
    repo.branch_from({**files, "word.c": LIBRARY % 1}, {"word.c": LIBRARY % 2})
    (repo.path / "out").mkdir()
    subprocess.run(BUILD_LIBRARY.format(build="out"), shell=True, cwd=repo.path, check=True)


def test_a_library_of_the_users_own_build_is_replaced_by_each_sides(repo):
    with_library(repo)
    assert printed(repo.quick(env={"LD_LIBRARY_PATH": str(repo.path / "out")})) == ("1", "2")


@pytest.mark.parametrize("variable", ["LD_RUN_PATH", "LD_PRELOAD"])
def test_a_library_of_the_checkout_that_is_linked_in_or_preloaded_is_refused(repo, variable):
    with_library(repo)
    path = repo.path / "out" / ("libword.so" if variable == "LD_PRELOAD" else "")
    repo.quick(env={variable: str(path)}).assert_refused(f"{repo.path}/out/libword.so", f"The variable {variable}")


def test_an_installed_copy_of_the_library_is_refused(repo, tmp_path):
    with_library(repo, f"-Wl,-rpath,{tmp_path}/prefix")
    shutil.copytree(repo.path / "out", tmp_path / "prefix")
    repo.quick().assert_refused("prefix/libword.so", "an installed copy")


def test_builds_that_install_into_one_place_are_refused(repo, tmp_path):
    config = shell(f"sh {tmp_path}/installed.sh", built_by(f"cp lib.sh {tmp_path}/installed.sh"))
    repo.branch_from({"perf-compare.toml": config, "lib.sh": "echo 1"}, {"lib.sh": "echo 2"})
    repo.quick().assert_refused("installed.sh", "from the build of")


def test_a_build_that_reads_the_checkouts_header_is_refused(repo):
    config = shell("{build}/main", built_by("cc -o {build}/main main.c"))
    files = {"perf-compare.toml": config, "main.c": "#include <word.h>\nint main(void) { return WORD; }"}
    repo.branch_from({**files, "word.h": "#define WORD 0"}, {"word.h": "#define WORD (1 - 1)"})
    repo.quick(env={"CPATH": str(repo.path)}).assert_refused("word.h in its build", "The variable CPATH")


@pytest.mark.parametrize("kind", ["editable", "copied"])
def test_the_project_installed_in_the_active_environment_is_not_what_runs(repo, tmp_path, kind):
    files = {"perf-compare.toml": shell("python3 -c 'import word'"), "python/word/__init__.py": "print(1)"}
    repo.branch_from(files, {"python/word/__init__.py": "print(2)"})
    venv.create(tmp_path / "env", symlinks=True)
    site = next(tmp_path.glob("env/lib/*/site-packages"))
    env = {"PATH": f"{tmp_path}/env/bin:{os.environ['PATH']}"}
    if kind == "editable":
        (site / "word.pth").write_text(str(repo.path / "python"))
        assert printed(repo.quick(env=env)) == ("1", "2")
    else:
        shutil.copytree(repo.path / "python/word", site / "word")
        repo.quick(env=env).assert_refused("site-packages/word/__init__.py", "install = true")


def test_one_ready_folder_that_runs_the_other_is_refused(repo, tmp_path):
    repo.branch_from({"perf-compare.toml": shell("sh run.sh")})
    for side in ("old", "new"):
        Repo(tmp_path / side).write({"run.sh": f"sh {tmp_path}/old/lib.sh", "lib.sh": f"echo {side}"})
    done = repo.quick("--baseline-dir", tmp_path / "old", "--branch-dir", tmp_path / "new")
    done.assert_refused("old/lib.sh", "from baseline")


def test_where_ptrace_is_forbidden_it_measures_says_so_and_reuses_no_build(repo, tmp_path):
    config = shell("sh lib.sh", built_by("true"))
    repo.branch_from({"perf-compare.toml": config, "lib.sh": "echo 1"}, {"lib.sh": "echo 2"})
    command = [without_ptrace(tmp_path), *PROGRAM, *repo.flags(), *QUICK, "--iterations", "1"]
    for _ in range(2):
        done = subprocess.run(command, cwd=repo.path, capture_output=True, text=True, check=True)
    report = json.loads((repo.outdir / "report.json").read_text())
    assert checked(report) == [False, False] and "ptrace is not allowed" in report["warnings"][0]
    assert "Checked in the warm-up" not in done.stdout
    assert "again, because what went into it could not be observed" in done.stderr


def test_a_program_that_needs_ptrace_itself_is_measured_unobserved(repo):
    tool = "import ctypes, os\nif not os.fork():\n    os._exit(ctypes.CDLL(None).ptrace(0, 0, 0, 0))\n"
    tool += "assert not os.wait()[1]"
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": tool}, {})
    done = repo.quick()
    assert done.status == 0 and "it uses ptrace itself" in done.warnings


def compiled_by_the_test(repo, program, condition=""):
    script = f"{condition} cc -o PROGRAM main.c word.c; PROGRAM".replace("PROGRAM", str(program))
    repo.branch_from(
        {"perf-compare.toml": shell(script), "main.c": MAIN, "word.c": LIBRARY % 1}, {"word.c": LIBRARY % 2}
    )


def test_a_program_that_every_run_compiles_anew_may_lie_in_one_place(repo, tmp_path):
    compiled_by_the_test(repo, tmp_path / "main")
    done = repo.quick()
    assert printed(done) == ("1", "2") and checked(done.report) == [True, True]


@pytest.mark.parametrize("condition", ["test -e PROGRAM ||", "test PROGRAM -nt word.c ||"])
def test_a_program_that_another_sides_test_compiled_is_refused_in_later_runs_too(repo, tmp_path, condition):
    compiled_by_the_test(repo, tmp_path / "main", condition)
    for _ in range(2):
        repo.quick().assert_refused(f"used {tmp_path}/main", "another version of word.c, by a run of")


def test_a_cache_that_goes_by_content_may_serve_all_sides(repo, tmp_path):
    script = f"p={tmp_path}/$(cksum < word.c | tr ' ' -); test -e $p || cc -o $p main.c word.c; $p; sh other.sh"
    files = {"perf-compare.toml": shell(script), "main.c": MAIN, "word.c": LIBRARY % 1, "other.sh": "echo a"}
    repo.branch_from(files, {"other.sh": "echo b"})
    assert printed(repo.quick()) == ("a", "b")


def test_each_side_gets_its_own_cargo_target_folder(repo, tmp_path):
    build = "mkdir -p $CARGO_TARGET_DIR && cp lib.sh $CARGO_TARGET_DIR"
    config = shell("sh $CARGO_TARGET_DIR/lib.sh", built_by(build))
    repo.branch_from({"perf-compare.toml": config, "lib.sh": "echo 1"}, {"lib.sh": "echo 2"})
    assert printed(repo.quick(env={"CARGO_TARGET_DIR": str(tmp_path / "target")})) == ("1", "2")
    assert not (tmp_path / "target").exists()


def test_an_installed_archive_in_place_of_the_sides_own_is_refused(repo, tmp_path):
    build = "cc -c word.c && ar rcs libword.a word.o && cc -o main main.c $LDFLAGS -L. -lword"
    files = {"perf-compare.toml": shell("./main", built_by(build)), "main.c": MAIN, "word.c": LIBRARY % 1}
    repo.branch_from(files, {"word.c": LIBRARY % 2})
    Repo(tmp_path / "prefix").write(files)
    subprocess.run(build, shell=True, cwd=tmp_path / "prefix", check=True)
    repo.quick(env={"LDFLAGS": f"-L{tmp_path}/prefix"}).assert_refused("its own libword.a", "The variable LDFLAGS")


def test_an_installed_header_is_refused_if_it_hides_the_change_and_is_never_called_checked(repo, tmp_path):
    config = shell("{build}/main", built_by("cc $CPPFLAGS -Iinclude -o {build}/main main.c"))
    main = MAIN.replace("int word(void);", "#include <lib/word.h>")
    files = {"perf-compare.toml": config, "main.c": main, "include/lib/word.h": LIBRARY % 1}
    repo.branch_from(files, {"include/lib/word.h": LIBRARY % 2})
    Repo(tmp_path / "prefix").write({"include/lib/word.h": LIBRARY % 0})
    env = {"CPPFLAGS": f"-I{tmp_path}/prefix/include"}
    repo.quick(env=env).assert_refused("its own include/lib/word.h", "The variable CPPFLAGS")
    repo.write({"include/lib/word.h": LIBRARY % 1, "main.c": main + "int unused;"})
    done = repo.quick(env=env)
    assert checked(done.report) == [False, False] and "an installed copy" in done.warnings


@pytest.mark.parametrize("builder", ["the build step", "the test"])
def test_a_variants_variables_reach_its_build(repo, builder):
    config = shell("./main", built_by("make -s")) if builder == "the build step" else shell("make -s && ./main")
    files = {"Makefile": "main:\n\tcc -DWORD=$(or $(WORD),1) -o main main.c word.c", "main.c": MAIN}
    repo.branch_from({**files, "perf-compare.toml": config, "word.c": "int word(void) { return WORD; }"}, {})
    for word in "23":
        outputs = repo.quick("--variant-args", f"other:WORD={word}:").report["outputs"]
        assert [check["output"] for check in outputs] == ["same", "differs"]
        assert outputs[1]["detail"].endswith(f"+{word}")


def test_what_the_first_build_downloaded_is_for_all_sides(repo, tmp_path):
    build = f"test -e {tmp_path}/fetched.sh || echo 'sh lib.sh' > {tmp_path}/fetched.sh"
    config = shell(f"sh {tmp_path}/fetched.sh", built_by(build))
    repo.branch_from({"perf-compare.toml": config, "lib.sh": "echo 1"}, {"lib.sh": "echo 2"})
    assert printed(repo.quick()) == ("1", "2")


def test_a_tool_that_the_first_build_downloaded_is_for_all_sides(repo, tmp_path):
    tool = tmp_path / "tool"
    files = {"build.sh": f"test -e {tool} || echo '#!/bin/sh' > {tool}\nsh {tool}", "lib.sh": "echo 1"}
    repo.branch_from({**files, "perf-compare.toml": shell("sh lib.sh", built_by("sh build.sh"))}, {"lib.sh": "echo 2"})
    assert printed(repo.quick()) == ("1", "2")


def test_what_a_sides_own_build_installed_outside_is_no_installed_copy(repo, tmp_path):
    """Installing adds a line, so the file resembles its source as an old release would."""
    prefix = f"{tmp_path}/$(cat version)"
    install = f"mkdir -p {prefix} && (cat word.sh; echo '# installed') > {prefix}/word.sh"
    script = "".join(f"the_setting_number_{number}=on\n" for number in range(20)) + "echo %d\n"
    files = {"perf-compare.toml": shell(f"sh {prefix}/word.sh", built_by(install)), "version": "1"}
    repo.branch_from({**files, "word.sh": script % 1}, {"word.sh": script % 2, "version": "2"})
    done = repo.quick()
    assert printed(done) == ("1", "2") and checked(done.report) == [True, True]


def test_a_program_that_only_the_first_build_installs_is_refused(repo, tmp_path):
    program = tmp_path / "main"
    config = shell(str(program), built_by(f"test -e {program} || cc -o {program} main.c word.c"))
    repo.branch_from({"perf-compare.toml": config, "main.c": MAIN, "word.c": LIBRARY % 1}, {"word.c": LIBRARY % 2})
    repo.quick().assert_refused(f"used {program}", "from the build of baseline")


@pytest.mark.parametrize("is_released", [True, False])
def test_a_release_that_the_build_puts_into_the_sides_own_packages_is_refused(repo, tmp_path, is_released):
    install = f"mkdir -p node_modules/word && cp {tmp_path if is_released else '.'}/word.sh node_modules/word"
    config = shell("sh node_modules/word/word.sh", f"{built_by(install)}\nshared = ['{tmp_path}/word.sh']")
    script = "the_answer_of_this_side=%d; echo $the_answer_of_this_side"
    Repo(tmp_path).write({"word.sh": script % 1})
    repo.branch_from({"perf-compare.toml": config, "word.sh": script % 1}, {"word.sh": script % 2})
    if is_released:
        repo.quick().assert_refused("node_modules/word/word.sh", "in place of its own word.sh")
    else:
        done = repo.quick()
        assert printed(done) == ("1", "2") and checked(done.report) == [True, True]


@pytest.mark.parametrize("links_its_own", [True, False])
def test_a_system_library_of_the_projects_name_is_refused_only_if_the_sides_program_loads_it(repo, links_its_own):
    """The project stands in for libz, which compilers load themselves."""
    library = "".join(f"int {name}(void) {{ return %d; }}\n" for name in ("zlibCompileFlags", "deflate", "inflate"))
    build = "cc -shared -fPIC -Wl,-soname,libz.so.1 -o libz.so.1 z.c && cc -o main main.c ./libz.so.1"
    build += " -Wl,-rpath,{source}" * links_its_own
    files = {"perf-compare.toml": shell("cc -E z.c > /dev/null && ./main", built_by(build))}
    files["main.c"] = MAIN.replace("word", "zlibCompileFlags")
    repo.branch_from({**files, "z.c": library % (1, 1, 1)}, {"z.c": library % (2, 2, 2)})
    if links_its_own:
        done = repo.quick()
        assert printed(done) == ("1", "2") and checked(done.report) == [True, True]
    else:
        repo.quick().assert_refused("in place of its own libz.so.1")


def test_a_src_that_is_a_package_does_not_hide_the_standard_library(repo):
    files = {"perf-compare.toml": CONFIG, "tool.py": "import json, src.json", "src/__init__.py": ""}
    repo.branch_from({**files, "src/json.py": "print(__name__, 1)"}, {"src/json.py": "print(__name__, 2)"})
    assert printed(repo.quick()) == ("src.json 1", "src.json 2")
