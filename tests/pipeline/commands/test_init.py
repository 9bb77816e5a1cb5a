"""`init`."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from pipeline.commands.init.draft import Finding, text_of
from pipeline.commands.init.flags import InitOptions
from pipeline.commands.init.run import initialise
from tests.support.program import perf_compare
from tests.support.sides import clone_of, state
from variants.system.errors import UsageError
from variants.system.text import read_toml

PYPROJECT = """
    [build-system]
    requires = ["setuptools"]
    [project]
    name = "tool"
    dependencies = ["numpy"]
    [project.optional-dependencies]
    fast = ["orjson>=3", "PyYAML", "sphinx"]
"""
needs_google_benchmark = pytest.mark.skipif(
    not (shutil.which("cmake") and Path("/usr/include/benchmark/benchmark.h").exists()),
    reason="cmake or libbenchmark-dev is not installed",
)


def init(folder, written_in=None):
    said = initialise(InitOptions(folder, dry_run=False))
    return read_toml((written_in or folder) / "perf-compare.toml", "a configuration", 1), said


def test_without_a_benchmark_it_shows_what_to_fill_in_and_never_overwrites(repo):
    repo.commit({"benchmark.sh": "#!/bin/sh\necho hello"})
    done = perf_compare("init", cwd=repo.path)
    assert (
        done.status == 0
        and "Edit the file first" in done.stdout
        and done.stdout.endswith("perf-compare --iterations auto\n")
    )
    file = repo.path / "perf-compare.toml"
    file.write_text(file.read_text().replace("# [tests", "[tests").replace("# command", "command"))
    edited = file.read_text()
    perf_compare("init", cwd=repo.path).assert_refused("exists already")
    assert file.read_text() == edited
    assert repo.quick().cell("mine")["output"] == "same"


def test_the_default_branch_is_the_remotes(repo, tmp_path):
    repo.commit({"a": ""})
    repo.git("branch", "stable")
    clone = clone_of(repo, tmp_path / "clone")
    clone.git("update-ref", "-d", "refs/remotes/origin/develop")
    clone.git("remote", "set-head", "origin", "stable")
    assert init(clone.path)[0] == {"target": {"base_branch": "origin/stable", "pairing": "auto"}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_asv_suite_is_found_from_its_own_folder(repo, encoding):
    source = "import numpy, yaml, os, pandas, mystery\nimport tool.support.orjson"
    repo.commit({"pyproject.toml": PYPROJECT, "asv_bench/suite/times.py": source})
    repo.write({"tool/__init__.py": "", "tool/yaml.py": ""})
    settings = '{ // "benchmark_dir": "no",\r\n"url": "http://x", "benchmark_dir": "suite", "matrix": {"pandas": []}, }'
    (repo.path / "asv_bench/asv.conf.json").write_text(settings, encoding=encoding)
    config, said = init(repo.path / "asv_bench", repo.path)
    assert config["target"] == {
        "base_branch": "develop",
        "install": True,
        "packages": ["PyYAML", "orjson", "pandas"],
        "harness": ["asv_bench/suite", "asv_bench/asv.conf.json"],
        "pairing": "auto",
    }
    assert config["tests"] == {"asv": {"format": "asv"}}
    assert "import mystery, which the project does not declare" in said


def test_pytest_benchmarks_are_collected_whatever_the_projects_options(repo):
    files = {
        "pytest.ini": "[pytest]\naddopts = --cov --benchmark-disable --import-mode=importlib",
        "bench/bench_a.py": "def test_a(benchmark): pass",
        "tests/test_{size}.py": "class TestB:\n    def test_b(self, benchmark): pass",
        "tests/test_plain.py": "def test_benchmark(): pass",
        "tests/test_broken.py": "def test_c(benchmark",
        "vendor/test_theirs.py": "def test_d(benchmark): pass",
    }
    repo.commit(files)
    config, _ = init(repo.path)
    assert config["target"]["harness"] == ["bench", "tests/test_{size}.py"]
    assert config["target"]["packages"] == ["pytest-benchmark"]
    assert config["tests"]["pytest"] == {
        "command": [
            *("{python}", "-m", "pytest", "bench", "tests/test_{{size}}.py", "--benchmark-only"),
            *("-o", "addopts=--import-mode=importlib", "-o", "python_files=test_*.py *_test.py bench_*.py"),
        ],
        "format": "pytest-benchmark",
    }


def test_a_package_with_a_name_like_a_benchmarks_stays_out_of_the_harness(repo):
    repo.commit({"gpu_bench/performance/test_a.py": "def test_a(benchmark): pass"})
    assert init(repo.path)[0]["target"]["harness"] == ["gpu_bench/performance/test_a.py"]


@needs_google_benchmark
def test_cmake_is_asked_for_the_programs_and_the_build_makes_them(repo, tmp_path):
    files = {
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.15)
            project(tool CXX)
            option(TOOL_BUILD_BENCHMARKS "" OFF)
            file(WRITE ${CMAKE_SOURCE_DIR}/generated.h "")
            if(TOOL_BUILD_BENCHMARKS)
              add_subdirectory(bench)
            endif()
        """,
        "bench/CMakeLists.txt": """
            foreach(name sum)
              add_executable(bm_${name} ${name}.cc)
              target_link_libraries(bm_${name} benchmark_main benchmark)
              set_target_properties(bm_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
            endforeach()
        """,
        "bench/sum.cc": "#include <benchmark/benchmark.h>\nvoid Sum(benchmark::State&) {}\nBENCHMARK(Sum);",
    }
    repo.commit(files)
    before, _ = state(repo)
    config, said = init(repo.path)
    assert set(state(repo)[0]) - set(before) == {repo.path / "perf-compare.toml"}
    assert config["tests"] == {"bm_sum": {"command": ["{build}/bin/bm_sum"], "format": "google-benchmark"}}
    assert config["target"]["harness"] == ["bench"] and "guessed" not in said
    build = [word.replace("{build}", str(tmp_path / "a build")) for word in config["target"]["build"]]
    subprocess.run(build, cwd=repo.path, check=True, capture_output=True, timeout=300)
    assert os.access(tmp_path / "a build/bin/bm_sum", os.X_OK)


def test_where_cmake_fails_the_programs_are_guessed(repo):
    cmake = "project(a NONE)\nmessage(FATAL_ERROR no)\nadd_executable(speed a_bench.cc)"
    repo.commit({"CMakeLists.txt": cmake, "a_bench.cc": '#include "benchmark/benchmark.h"\nBENCHMARK(A);'})
    config, said = init(repo.path)
    assert config["tests"]["speed"]["command"] == ["{build}/speed"] and "guessed" in said


@pytest.mark.parametrize(
    ("name", "text", "phrase"),
    [
        ("asv.conf.json", '{"a": }', "not valid JSON: line 1"),
        ("asv.conf.json", "", "not valid JSON"),
        ("asv.conf.json", "[]", "one object"),
        ("asv.conf.json", '{"benchmark_dir": 3}', "in quotes"),
        ("pyproject.toml", "[project", "not valid TOML"),
    ],
)
def test_a_broken_file_is_named_and_nothing_is_written(repo, name, text, phrase):
    repo.commit({name: text})
    with pytest.raises(UsageError, match=f"{name}.*{phrase}"):
        init(repo.path)
    assert not (repo.path / "perf-compare.toml").exists()


@pytest.mark.parametrize("name", ['a "b"', "it's \"", "c:\\d", "é😀\n[target]\x7f", "a.b"])
def test_names_stay_text(tmp_path, name):
    finding = Finding("", harness=[name], tests={name: {"command": [name] * 30}})
    (tmp_path / "file").write_text(text_of([finding], []), encoding="utf-8")
    config = read_toml(tmp_path / "file", "a configuration", 1)
    assert config["target"]["harness"] == [name] and config["tests"] == {name: {"command": [name] * 30}}


@pytest.mark.parametrize(
    ("tool", "files", "program"),
    [
        (
            "cmake",
            {
                "CMakeLists.txt": "project(p C)\nadd_executable(app main.c)\n",
                "main.c": "int main(void) { return 0; }\n",
            },
            "app",
        ),
        (
            "cargo",
            {"Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\n', "src/main.rs": "fn main() {}\n"},
            "release/app",
        ),
    ],
)
def test_a_compiled_project_without_benchmarks_gets_a_build_with_lines_and_an_example(repo, tool, files, program):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is absent")
    repo.branch_from(files)
    assert perf_compare("init", cwd=repo.path).status == 0
    file = repo.path / "perf-compare.toml"
    file.write_text(file.read_text().replace("# [tests.mine]\n# command", "[tests.mine]\ncommand"))
    assert repo.quick("--no-baseline").report["results"][0]["value"] > 0
    (built,) = repo.workdir.glob(f"builds/*/{program}")
    assert b".debug_line" in built.read_bytes()
