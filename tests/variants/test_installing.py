"""A Python project is installed as its users would install it. Build backends come from the package index."""

import re
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support.program import CONFIG
from tests.support.sides import make_wheel, printed, state

INSTALLED = CONFIG.replace("[tests", 'requirements = "pyproject.toml"\n[tests')
EXTENSION = """\
#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast"};
PyMODINIT_FUNC PyInit_fast(void) {
    PyObject *made = PyModule_Create(&module);
    PyModule_AddIntConstant(made, "WORD", %s);
    return made;
}
"""
WITH_FALLBACK = "try:\n    from .fast import WORD\nexcept ImportError:\n    WORD = 'fallback'\n"
SETUPTOOLS = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
# It cannot compile extensions, but it starts several times as fast.
FLIT = '[build-system]\nrequires = ["flit_core"]\nbuild-backend = "flit_core.buildapi"\n'


def pyproject(name="pkg", dependencies=(), more="", version="1", backend=FLIT):
    project = f'[project]\nname = "{name}"\nversion = "{version}"\ndescription = ""\n'
    return f"{backend}{project}dependencies = {list(dependencies)}\n{more}"


def with_extension(repo, new, *, folder="src/", config=INSTALLED, optional=False):
    extension = f"Extension('pkg.fast', ['{folder}pkg/fast.c'], optional={optional})"
    layout = f"packages=['pkg'], package_dir={{'': '{folder or '.'}'}}"
    setup = f"from setuptools import *\nsetup({layout}, ext_modules=[{extension}])"
    files = {"perf-compare.toml": config, "pyproject.toml": pyproject(backend=SETUPTOOLS), "setup.py": setup}
    files |= {f"{folder}pkg/__init__.py": WITH_FALLBACK, "tool.py": "import pkg\nprint(pkg.WORD)"}
    repo.branch_from({**files, f"{folder}pkg/fast.c": EXTENSION % 1}, {f"{folder}pkg/fast.c": EXTENSION % new})


@pytest.mark.parametrize("folder", ["src/", ""])
def test_a_change_in_an_extension_is_measured(repo, folder):
    with_extension(repo, 2, folder=folder)
    before = state(repo)
    done = repo.quick()
    assert printed(done) == ("1", "2")
    assert [variant["installed"] for variant in done.report["variants"]] == [["pkg"], ["pkg"]]
    assert state(repo) == before
    assert [(row["file"], row["ran"]) for row in done.report["changed_code"]] == [(f"{folder}pkg/fast.c", 1)]
    if folder:
        assert "Installing" not in repo.quick().stderr
        assert printed(repo.quick("--skip-build")) == ("1", "2")
        repo.write({"src/pkg/fast.c": EXTENSION % 3})
        assert printed(repo.quick()) == ("1", "3")


def test_an_extension_that_only_one_side_fails_to_compile_is_refused(repo):
    with_extension(repo, "not C")
    repo.quick().assert_refused("fails on feature", "may compile src/pkg/fast.c", "error: ")


def test_a_build_that_fails_on_all_sides_leaves_them_uninstalled_unless_install_was_asked_for(repo):
    with_extension(repo, "not C")
    repo.git("update-ref", "refs/remotes/origin/develop", "HEAD")
    repo.commit({"src/pkg/fast.c": EXTENSION % "still not C"})
    done = repo.quick()
    assert "did not run the change" in done.report["answer"] and not done.report["variants"][1]["code_checked"]
    assert done.status == 0 and "no version has the project installed" in done.warnings
    assert [check["output"] for check in done.report["outputs"]] == ["same"]
    repo.write({"perf-compare.toml": INSTALLED.replace("[tests", "install = true\n[tests")})
    repo.quick().assert_refused("baseline's package", "fast.c")


def test_an_optional_extension_that_only_one_side_compiles_is_pointed_out(repo):
    with_extension(repo, "not C", optional=True)
    assert "has no compiled pkg/fast" in repo.quick().warnings


def test_an_edit_that_nothing_compiles_is_pointed_out(repo):
    with_extension(repo, 2, config=CONFIG)
    assert re.search(r"(?s)did not run the change \(src/pkg/fast.c\).*install = true", repo.quick().stdout)


def test_a_module_has_its_metadata_and_script_and_hotspots_name_its_source(repo):
    config = (
        '[target]\nmodule = "pkg"\ninstall = true\n[tests.work]\nargs = []\n[tests.script]\ncommand = ["pkg-tool"]\n'
    )
    code = "from importlib.metadata import version\ndef main():\n    print(version('pkg'))\n"
    scripts = '[project.scripts]\npkg-tool = "pkg:main"\n'
    files = {"perf-compare.toml": config, "pyproject.toml": pyproject(more=scripts), "src/pkg/__init__.py": code}
    slow = code + "    for number in range(8_000_000): number * number\n"
    repo.branch_from(
        {**files, "src/pkg/__main__.py": "from . import main\nmain()"},
        {"src/pkg/__init__.py": slow, "pyproject.toml": pyproject(more=scripts, version="2")},
    )
    done = repo.run("--iterations", 2, "--profiler", "py-spy", "--formats", "json")
    assert [check["detail"].splitlines()[3:] for check in done.report["outputs"]] == [["-1", "+2"]] * 2
    assert (done.report["hotspots"][0]["file"], done.report["hotspots"][0]["line"]) == ("src/pkg/__init__.py", 4)


LOCKS = {
    "poetry.lock": '[[package]]\nname = "alpha"\nversion = "%s"\n',
    "pylock.toml": 'lock-version = "1.0"\n[[packages]]\nname = "alpha"\nversion = "%s"\n',
}


@pytest.mark.parametrize("lock", ["uv.lock", *LOCKS])
def test_each_side_gets_the_versions_of_its_lock_file(repo, tmp_path, lock):
    for version in "123":
        make_wheel(tmp_path / "wheels", "alpha", version)
    settings = f'[tool.uv]\npackage = false\nno-index = true\nfind-links = ["{tmp_path}/wheels"]\n'
    tool = "import alpha\nprint(alpha.VERSION)"
    repo.write(
        {"perf-compare.toml": INSTALLED, "pyproject.toml": pyproject("pkg", ["alpha"], settings), "tool.py": tool}
    )

    def locked(version):
        if lock in LOCKS:
            return {lock: LOCKS[lock] % version}
        command = [find_uv_bin(), "lock", "-q", "--python", sys.executable, "--upgrade-package", f"alpha=={version}"]
        subprocess.run(command, cwd=repo.path, check=True)
        return {}

    repo.branch_from(locked(1))
    repo.commit(locked(2))
    assert printed(repo.quick()) == ("1", "2")


def test_a_workspace_package_is_each_sides_own(repo):
    workspace = '[tool.uv.workspace]\nmembers = ["libs/*"]\n[tool.uv.sources]\nword = { workspace = true }\n'
    files = {
        "perf-compare.toml": INSTALLED,
        "pyproject.toml": pyproject("pkg", ["word"], workspace),
        "tool.py": "import word",
    }
    files |= {"src/pkg/__init__.py": "", "libs/word/pyproject.toml": pyproject("word")}
    repo.branch_from({**files, "libs/word/word.py": "print(1)"}, {"libs/word/word.py": "print(2)"})
    assert printed(repo.quick()) == ("1", "2")


def test_a_file_that_the_requirements_include_counts(repo, tmp_path):
    for name, version in (("alpha", "1"), ("alpha", "2"), ("alpha", "3"), ("beta", "7")):
        make_wheel(tmp_path / "wheels", name, version)
    config = '[target]\nentry = "tool.py"\nrequirements = "requirements.txt"\npackages = ["beta"]\n'
    config += '[tests.work]\nargs = []\nenv = { WORD = "set" }\n'
    tool = "import alpha, beta, os\nprint(alpha.VERSION, beta.VERSION, os.environ['WORD'])"
    files = {"perf-compare.toml": config, "tool.py": tool, "requirements.txt": "-r more/pins.cfg"}
    repo.branch_from({**files, "more/pins.cfg": "alpha==1"}, {"more/pins.cfg": "alpha==2"})
    env = {"UV_FIND_LINKS": str(tmp_path / "wheels"), "UV_NO_INDEX": "1", "UV_OFFLINE": "1"}
    assert printed(repo.quick(env=env)) == ("1 7 set", "2 7 set")
    repo.write({"more/pins.cfg": "alpha==3"})
    assert printed(repo.quick(env=env)) == ("1 7 set", "3 7 set")


@pytest.mark.parametrize("line", ['requirements = "absent.txt"', 'include = ["absent.txt"]'])
def test_a_named_file_that_does_not_exist_is_an_error(repo, line):
    repo.branch_from({"perf-compare.toml": CONFIG.replace("[tests", f"{line}\n[tests"), "tool.py": ""}, {})
    repo.quick().assert_refused("absent.txt")
