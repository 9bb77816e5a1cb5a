"""The rocSHMEM target, on a small CMake project that follows its conventions."""

import shutil
from pathlib import Path

import pytest

from pipeline.commands import cli
from pipeline.commands.shared.options import comparison_options
from pipeline.targets.project import find_project
from pipeline.targets.rocshmem import build as building
from tests.support.program import QUICK, ROOT, Repo, perf_compare
from variants.build.builds import Build

pytestmark = pytest.mark.skipif(not (shutil.which("cmake") and shutil.which("cc")), reason="needs cmake and cc")
STANDIN = ROOT / "tests/support/shmem_standin"
MODEL = (STANDIN / "src/model.c").read_text()
SLOWER = MODEL.replace("PUT_FACTOR 1.0", "PUT_FACTOR 1.5")
GET, PUT = "get_pe2w1z1", "put_pe2w1z1"
COPIED_DRIVER = "tests/functional_tests/rocshmem_functional_driver.sh"
RECORDED = {"projects/rocprofiler-compute/src/rocprof-compute": "print()\n"}


def clone(folder, home=".", develop=None):
    """A repository on a branch that has no change yet, and the variables to run in it."""
    repo = Repo.create(folder / "project")
    shutil.copytree(STANDIN, repo.path / home, dirs_exist_ok=True)
    repo.write({"../mpi/bin/mpirun": '#!/bin/sh\nexec "$@"\n'})
    repo.branch_from(develop or {})
    return repo, {"OMPI_HOME": str(folder / "mpi"), "HOME": str(folder / "home"), "TURNS": str(folder / "turns")}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A monorepo whose branch makes put slower, after a first run from its root."""
    repo, env = clone(tmp_path_factory.mktemp("built"), "projects/rocshmem", RECORDED)
    repo.commit({"projects/rocshmem/src/model.c": SLOWER})
    variants = ["--variant-args", "sdma::-DUSE_SDMA:BOOL=ON", "--variant-args", "busy:ROCSHMEM_SLOWDOWN=2:"]
    first = repo.quick(*variants, "--cmake-args", "-DCMAKE_BUILD_TYPE=Release", iterations=4, env=env)
    assert first.status == 0, first.stderr
    return repo, env, first.report, Path(env["TURNS"]).read_text().split()


@pytest.fixture
def ready(built, tmp_path):
    """Runs the job on two ready builds, away from any repository."""
    _, env, _, turns = built
    for name in ("old", "new"):
        shutil.copytree(next(turn for turn in turns if not sdma(turn)), tmp_path / name)

    def run(*args, **variables):
        flags = ["--baseline-dir", "old", "--branch-dir", "new", "--workdir", "work", "--outdir", "out", *QUICK]
        variables = {**env, "TURNS": str(tmp_path / "turns"), **variables}
        return perf_compare(*flags, *args, cwd=tmp_path, outdir=tmp_path / "out", env=variables)

    return run


def sdma(build):
    return "USE_SDMA:BOOL=ON" in Path(build, "CMakeCache.txt").read_text()


@pytest.mark.xdist_group("rocshmem")
def test_every_side_is_built_apart_and_they_take_turns(built):
    _, env, report, turns = built
    latency = {(r["test"], r["variant"]): r for r in report["results"] if r["metric"] == "latency_us"}
    assert {key: (round(cell["change_pct"]), cell["verdict"]) for key, cell in latency.items()} == {
        (GET, "feature"): (0, "same"),
        (GET, "sdma"): (-50, "better"),
        (GET, "busy"): (100, "worse"),
        (PUT, "feature"): (50, "worse"),
        (PUT, "sdma"): (-25, "better"),
        (PUT, "busy"): (200, "worse"),
    }
    assert all(sorted(turns[start : start + 4]) == sorted(turns[:4]) for start in range(4, 20, 4))
    assert sorted(map(sdma, set(turns))) == [False, False, True]
    for build in set(turns):
        assert Path(build, "install/bin/rocshmem_functional_tests").exists()
        assert "CMAKE_BUILD_TYPE:STRING=Release" in Path(build, "CMakeCache.txt").read_text()
    assert not Path(env["HOME"], "rocshmem").exists()


@pytest.mark.xdist_group("rocshmem")
def test_a_test_that_fails_in_one_round_is_reported_and_the_rest_count(ready):
    done = ready("--iterations", 4, "--variant-dir", "shaky:CRASH=put:new", CRASH_AT="5 6")
    assert done.status == 3 and "the device is on fire" in done.stdout
    assert done.cell(PUT, "latency_us", variant="shaky")["verdict"] == "failed"
    assert done.cell(PUT, "latency_us", variant="shaky")["runs"] == 3
    for test, variant in ((GET, "shaky"), (PUT, "branch")):
        cell = done.cell(test, "latency_us", variant=variant)
        assert (cell["verdict"], cell["runs"]) == ("same", 4)


@pytest.mark.xdist_group("rocshmem")
def test_a_test_that_fails_only_in_the_warm_up_is_reported(ready):
    done = ready("--iterations", 1, "--variant-dir", "shaky:CRASH=put:new", CRASH_AT="1 2")
    cell = done.cell(PUT, "latency_us", variant="shaky")
    assert (done.status, cell["verdict"], cell["runs"]) == (3, "failed", 1)


@pytest.mark.xdist_group("rocshmem")
def test_retried_skipped_and_empty_tests_are_named(ready):
    done = ready("--iterations", 1, "--suite", "all", "--skip-build", CRASH="put", CRASH_AT="2", RETRY_PASSES="1")
    assert done.status == 0, done.stderr
    assert done.cell(PUT, "bw_auc")["change_pct"] == 0
    for name in ("put_n2_w1_z1_1048576B.retry.log", "init_n2_w1_z1.log", "alltoall_n8_w1_z1_1024B"):
        assert name in done.warnings


@pytest.mark.xdist_group("rocshmem")
def test_tests_are_chosen_by_key_or_by_the_drivers_own_words(ready):
    for words, key in ((["--tests", "get*"], GET), (["--suite", "put 2 4 64 4096"], "put_pe2w4z64")):
        assert {cell["test"] for cell in ready("--iterations", 1, *words).report["results"]} == {key}
    ready("--tests", "nothing").assert_refused("matches no test", GET)
    ready("--suite", "haetmap").assert_refused("Did you mean 'heatmap'")
    ready("--variant-dir", "x::.").assert_refused("has no tests/functional_tests/rocshmem_functional_tests")
    ready(OMPI_HOME="/no/such/folder").assert_refused("OMPI_HOME")
    ready("--workdir", "my work").assert_refused("without spaces")


@pytest.mark.xdist_group("rocshmem")
def test_a_test_that_a_side_knows_by_another_number_is_missing_and_not_compared(ready, tmp_path):
    driver = tmp_path / "old" / COPIED_DRIVER
    driver.write_text(driver.read_text().replace('["put"]="1"', '["put"]="7"'))
    done = ready("--iterations", 1)
    assert (done.status, done.cell(GET, "latency_us")["change_pct"]) == (0, 0)
    assert done.cell(PUT, "latency_us")["verdict"] == "missing"
    assert f"another number for the test, or none: {PUT}" in done.warnings


@pytest.mark.xdist_group("rocshmem")
def test_an_error_that_the_driver_overlooks_fails_and_editing_the_driver_changes_no_round(ready, tmp_path):
    launcher = f"""#!/bin/sh
        "$@"
        case "$PWD $3" in *"/new 1") echo "error = 719" ;; esac
        echo "exit 9" >{tmp_path}/edited && mv {tmp_path}/edited {tmp_path}/new/{COPIED_DRIVER}
    """
    Repo(tmp_path).write({"mpi/bin/mpirun": launcher})
    done = ready("--iterations", 2, OMPI_HOME=str(tmp_path / "mpi"))
    assert done.status == 3 and done.cell(PUT, "latency_us")["verdict"] == "failed"
    assert done.cell(GET, "latency_us")["runs"] == 2


@pytest.mark.xdist_group("rocshmem")
def test_a_test_that_hangs_in_a_later_round_is_named_and_has_no_ratio(ready, tmp_path):
    Repo(tmp_path).write({"mpi/bin/mpirun": '#!/bin/sh\n[ "$CRASH_NOW$HANG$3" != 1y1 ] || sleep 600\nexec "$@"\n'})
    shutil.copytree(tmp_path / "new", tmp_path / "stuck")
    flags = ["--iterations", 2, "--timeout", 4, "--variant-dir", "stuck:HANG=y:stuck"]
    done = ready(*flags, OMPI_HOME=str(tmp_path / "mpi"), CRASH_AT="3")
    assert done.status == 3 and "timed out" in done.stdout
    assert [done.cell(PUT, "latency_us", variant=name)["change_pct"] for name in ("branch", "stuck")] == [0, None]
    assert done.cell(PUT, "latency_us", variant="stuck")["verdict"] == "failed"


def test_a_script_that_hands_over_to_another_starts_afresh_when_that_one_changes(tmp_path):
    def step(option):
        scripts = {"gda_mlx5": "source $here/gda -DGDA_MLX5=ON $*\n", "gda": f"cmake {option} $INSTALL_PREFIX $*\n"}
        Repo(tmp_path / building.CONFIGS).write(scripts)
        return building.step("gda_mlx5", Build("new", None, tmp_path, tmp_path / "build", ("-DX=1",), None, ""))

    assert step("-DA=ON") == step("-DA=ON") != step("")
    assert step("").env["INSTALL_PREFIX"] == str(tmp_path / "build/install") and step("").argv[-1] == "-DX=1"


def test_a_build_of_the_tests_alone_is_said_not_to_measure_the_library(tmp_path):
    repo, _ = clone(tmp_path, develop={f"{building.CONFIGS}/ipc_tests_only": ""})
    for config, warned in (("ipc_tests_only", True), ("all_backends", False)):
        target = find_project(
            comparison_options(cli.parse(["--repo", str(repo.path), "--build-config", config]))
        ).target
        assert ("library are not measured" in "".join(target.warnings)) == warned


def test_builds_are_cached_and_incremental_and_a_failed_one_shows_its_log(tmp_path):
    repo, env = clone(tmp_path)
    old = ("--build-config", "prefix_first")

    def objects():
        return {path: path.stat().st_mtime_ns for path in repo.workdir.glob("builds/*/CMakeFiles/*.dir/**/*.o")}

    assert repo.quick(*old, env=env).status == 0
    before = objects()
    assert len(before) == 4 and not (tmp_path / "home/rocshmem").exists()
    repo.write({"src/model.c": SLOWER})
    edited = repo.quick(*old, env=env)
    assert "Building baseline" not in edited.stderr
    assert round(edited.cell(PUT, "latency_us")["change_pct"]) == 50
    assert [path.name for path, time in objects().items() if time != before[path]] == ["model.c.o"]
    turns = (tmp_path / "turns").read_text()
    replot = repo.quick(*old, "--skip-build", "--skip-develop", env=env)
    assert round(replot.cell(PUT, "latency_us")["change_pct"]) == 50 and (tmp_path / "turns").read_text() == turns
    repo.write({"src/model.c": "#error the model is broken\n"})
    repo.quick(*old, env=env).assert_refused("The build of feature", "the model is broken")
    repo.quick(*old, "--branch-args", "-DUSE_SDMA=ON", env=env).assert_refused("would ignore '-DUSE_SDMA=ON'")
    repo.quick("--build-config", "all_backend", env=env).assert_refused("Did you mean 'all_backends'")


def test_at_the_monorepos_root_the_branch_chooses_the_project(tmp_path):
    repo, _ = clone(tmp_path, "projects/rocshmem", RECORDED)

    def chosen(*words, start="."):
        target = find_project(comparison_options(cli.parse(["--repo", str(repo.path / start), *words]))).target
        return target.name, any("--project" in warning for warning in target.warnings)

    assert chosen() == ("rocprof-compute", True)
    repo.write({"projects/rocshmem/src/new.c": ""})
    assert chosen() == ("rocshmem", False)
    pull = repo.commit({"projects/rocshmem/src/model.c": SLOWER})
    repo.commit({"projects/rocprofiler-compute/src/new.py": ""})
    assert chosen() == ("rocshmem", True)
    assert chosen("--baseline-ref", pull) == ("rocprof-compute", False)
    assert chosen("--project", "rocprof-compute") == ("rocprof-compute", False)
    assert chosen(start="projects/rocprofiler-compute") == ("rocprof-compute", False)
    repo.git("clone", "-q", "--bare", ".", str(tmp_path / "remote"))
    repo.git("remote", "add", "origin", str(tmp_path / "remote"))
    repo.git("push", "-q", "origin", f"{pull}:refs/pull/7/head")
    assert chosen("--pr", "7") == ("rocshmem", False)


def test_todays_driver_gives_way_to_one_that_older_revisions_understand(tmp_path):
    repo, env = clone(tmp_path)
    repo.commit({"src/model.c": SLOWER})
    driver = repo.path / "scripts/functional_tests/driver.sh"
    driver.write_text(driver.read_text().replace('"$APP" -a', '"$APP" -localbuftype heap -a'))
    done = repo.quick("--branch-ref", "feature", env=env)
    assert done.status == 0 and round(done.cell(PUT, "latency_us")["change_pct"]) == 50
    assert "the driver.sh of feature" in done.warnings and "passes -localbuftype, which baseline" in done.warnings
    driver.write_text(driver.read_text().replace("heatmap)", "heatmap | heatmaptiles)"))
    repo.quick("--branch-ref", "feature", "--suite", "heatmaptiles", env=env).assert_refused("No driver.sh suits")


@pytest.mark.xdist_group("rocshmem")
def test_when_no_test_passes_the_driver_is_not_run_again(ready, tmp_path):
    done = ready("--suite", "smoke", "--iterations", 5, CRASH="put", CRASH_NOW="1")
    assert done.status == 3 and "the set-up is at fault" in done.warnings and "on fire" in done.warnings
    assert len((tmp_path / "turns").read_text().split()) == 2


@pytest.mark.xdist_group("rocshmem")
def test_wave_tiles_are_guarded_like_other_tests_and_a_skipped_suite_says_why(ready, tmp_path):
    copy = tmp_path / "old" / COPIED_DRIVER
    copy.write_text(copy.read_text().replace('["put"]="1"', '["put"]="9"'))
    done = ready("--suite", "tiles", "--iterations", 1)
    assert {cell["verdict"] for cell in done.report["results"] if cell["test"] == "put_n2_w1_wf4_1024B"} == {"missing"}
    assert "host tests require IPC backend" in ready("--suite", "host", "--iterations", 1).stdout
