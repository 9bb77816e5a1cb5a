"""The whole path on small real repositories."""

import csv
import os
import re
import shutil
import sys

import pytest

from pipeline.measure.schedule import first_cpu
from tests.support.compiled import needs
from tests.support.program import CONFIG, QUICK, is_running, perf_compare, sleeper


def logging_tool(log, body=""):
    return f"import os, sys\nopen({str(log)!r}, 'a').write(os.environ.get('SIDE', 'SIDE_NAME') + '\\n')\n{body}"


def test_the_demo_finds_its_slowdown_and_its_speed_up_and_writes_every_output(tmp_path):
    out = tmp_path / "plots-demo"
    tests = ("--tests", "metrics [3000]", "--tests", "ranking [3000]")
    rounds = ("--iterations", 10, "--scalene-iterations", 1)
    done = perf_compare("demo", *tests, *rounds, "--fail-on-regression", cwd=tmp_path, outdir=out)
    assert done.status == 1, done.stderr
    assert done.cell("metrics", "cpu_s")["verdict"] == "worse"
    assert done.cell("ranking", "cpu_s")["verdict"] == "better"
    assert {result["output"] for result in done.report["results"]} == {"same"}
    assert any(spot["file"] == "counters/formulas.py" for spot in done.report["hotspots"])
    assert done.stdout.startswith("rework-metrics: 1 test slower, 1 faster; same output\n")
    assert {"scalene_s", "python_s", "native_s", "system_s"} < {result["metric"] for result in done.report["results"]}
    for name in (
        *("heatmap_summary.png", "heatmap_summary.txt", "heatmap_data.csv", "per_test/metrics_latency.png"),
        *("per_test/ranking.txt", "samples.csv", "hotspots.md", "summary.md", "report.html", "junit.xml"),
    ):
        assert (out / name).stat().st_size > 100, name


@needs("gperftools")
def test_the_demo_names_a_cause_in_memory_and_one_in_c(tmp_path):
    flags = ("--tests", "export", "--tests", "histogram", "--iterations", 3, "--scalene-iterations", 1)
    done = perf_compare("demo", *flags, "--pairing", "sequential", "--formats", "json", cwd=tmp_path)
    assert "counters/export.py:12 in checksum" in done.stdout, done.stdout + done.stderr
    assert re.search(r"histogram\.c:\d+ in ", done.stdout)


def test_report_redraws_from_the_output_folder_alone(repo, tmp_path):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": ""}, {"tool.py": sleeper(0.05)})
    first = repo.quick(iterations=3).report
    shutil.copytree(repo.outdir, tmp_path / "moved")
    for folder in (repo.path, repo.workdir, repo.outdir):
        shutil.rmtree(folder)
    again = perf_compare("report", "moved", "--formats", "json,csv", cwd=tmp_path, outdir=tmp_path / "moved")
    assert again.report == first
    rows = list(csv.DictReader((tmp_path / "moved" / "samples.csv").read_text().splitlines()))
    assert sum(row["metric"] == "wall_s" for row in rows) == 6


def test_another_threshold_reaches_every_format_in_the_folder(repo):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": ""}, {})
    repo.quick("--formats", "json,junit")
    again = perf_compare("report", repo.outdir, "--threshold", 20, "--formats", "md", cwd=repo.path, outdir=repo.outdir)
    assert again.report["threshold_pct"] == 20
    assert not (repo.outdir / "report.html").exists()


def test_one_warm_up_then_rounds_in_which_all_variants_take_turns(repo, tmp_path):
    log = tmp_path / "log"
    tool = logging_tool(log)
    repo.branch_from(
        {"perf-compare.toml": CONFIG, "tool.py": tool.replace("SIDE_NAME", "a")},
        {"tool.py": tool.replace("SIDE_NAME", "b")},
    )
    done = repo.quick("--variant-args", "other:SIDE=c:", iterations=3)
    turns = log.read_text().split()
    rounds = [turns[start : start + 3] for start in range(0, 12, 3)]
    assert len(turns) == 12
    assert all(sorted(one) == ["a", "b", "c"] for one in rounds)
    assert sorted(one[0] for one in rounds[1:]) == ["a", "b", "c"]
    assert done.cell(variant="other")["runs"] == 3
    assert len(list((repo.workdir / "trees").iterdir())) == 3


def test_a_pair_shares_hash_seed_and_stack_size_and_rounds_differ(repo, tmp_path):
    tool = f"""
        import os
        size = sum(len(open(f"/proc/self/{{part}}", "rb").read()) for part in ("environ", "cmdline"))
        print(os.environ["PYTHONHASHSEED"], size, *os.sched_getaffinity(0), file=open({str(tmp_path / "log")!r}, "a"))
        """
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": tool}, {})
    cpu = min(os.sched_getaffinity(0))
    repo.quick("--variant-args", "long:SOME_VARIABLE=some-long-value:", "--cpus", cpu, "--seed", "1", iterations=3)
    lines = [line.split() for line in (tmp_path / "log").read_text().splitlines()]
    assert all(lines[start] == lines[start + 1] == lines[start + 2] for start in range(0, 12, 3))
    assert len({line[0] for line in lines}) == len({line[1] for line in lines}) == 4
    assert {tuple(line[2:]) for line in lines} == {(str(cpu),)}


def test_a_run_starts_on_the_cpu_of_its_round_and_may_use_all(repo, tmp_path):
    tool = f"import os\nprint(*sorted(os.sched_getaffinity(0)), file=open({str(tmp_path / 'log')!r}, 'a'))"
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": tool}, {})
    repo.quick(iterations=2)
    assert set((tmp_path / "log").read_text().splitlines()) == {" ".join(map(str, sorted(os.sched_getaffinity(0))))}
    assert {first_cpu([4, 6, 7], 1, number) for number in range(30)} == {4, 6, 7}


def test_auto_stops_decided_tests_and_profiles_only_what_changed(repo):
    config = '[target]\nentry = "tool.py"\n[tests.slow]\nargs = ["1"]\n[tests.steady]\nargs = ["0"]\n'
    tool = """
        import sys, time
        end = time.process_time() + 0.05 + {} * int(sys.argv[1])
        while time.process_time() < end: pass
        """
    repo.branch_from({"perf-compare.toml": config, "tool.py": tool.format(0)}, {"tool.py": tool.format(0.25)})
    done = repo.run("--iterations", "auto", "--threshold", "70", "--scalene-iterations", "1", "--formats", "json")
    assert (done.cell("slow")["verdict"], done.cell("steady")["verdict"]) == ("worse", "same")
    assert max(result["runs"] for result in done.report["results"]) < 30
    assert {result["test"] for result in done.report["results"] if result["metric"] == "scalene_s"} == {"slow"}


def test_a_build_command_gets_each_variants_arguments_and_is_not_repeated(repo, tmp_path):
    config = """
        [target]
        build = ["sh", "build.sh", "{build}"]
        [tests.work]
        command = ["{build}/bench", "{size}"]
        sizes = [1, 2]
        """
    script = (
        f'out=$1; shift; echo "$*" >> {tmp_path}/builds; printf "#!/bin/sh\\necho $*" > $out/bench; chmod +x $out/bench'
    )
    repo.branch_from({"perf-compare.toml": config, "build.sh": script}, {})
    flags = ("--cmake-args", "-DALL", "--branch-args", "-DB=1", "--variant-args", "v::-DX:BOOL=ON '-DY=a b'")
    for _ in range(2):
        done = repo.quick(*flags)
    assert (tmp_path / "builds").read_text().splitlines() == ["-DALL", "-DALL -DB=1", "-DALL -DX:BOOL=ON -DY=a b"]
    assert done.cell(size=2, variant="v")["output"] == "differs"


def test_a_failed_build_shows_the_end_of_its_log(repo):
    config = '[target]\nbuild = ["sh", "build.sh"]\n[tests.work]\ncommand = ["true"]\n'
    repo.branch_from({"perf-compare.toml": config, "build.sh": ""}, {"build.sh": "echo no such header; exit 1"})
    repo.quick().assert_refused("The build of feature", "no such header")


def test_ready_folders_need_no_git_and_stay_unchanged(tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "tool.py").write_text("import helper")
        (tmp_path / name / "helper.py").write_text(f"print({name!r})")
    (tmp_path / "new" / "perf-compare.toml").write_text(CONFIG)
    env = {"PERF_BASELINE_DIR": "old", "PERF_BRANCH_DIR": "new", "PATH": str(tmp_path / "nothing")}
    done = perf_compare(
        *QUICK,
        "--iterations",
        "1",
        "--python",
        sys.executable,
        cwd=tmp_path,
        outdir=tmp_path / "plots-all-branch",
        env=env,
    )
    assert [variant["commit"] for variant in done.report["variants"]] == [None, None]
    assert "-old\n+new" in done.report["outputs"][0]["detail"]
    assert sorted(path.name for path in (tmp_path / "old").iterdir()) == ["helper.py", "tool.py"]


def test_an_ad_hoc_test_gets_its_arguments_verbatim_and_copies_of_their_files(repo):
    tool = "import sys\nprint(sys.argv[1:], open(sys.argv[1]).read())\nopen(sys.argv[1], 'w').write('spoilt')\n"
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": tool}, {"tool.py": tool + "print('new')"})
    repo.write({"data/in put.txt": "fresh"})
    done = repo.quick("--", "data/in put.txt", "--iterations", "--", "{size}", iterations=2)
    assert "['data/in put.txt', '--iterations', '--', '{size}'] fresh" in done.report["outputs"][0]["detail"]
    assert (repo.path / "data/in put.txt").read_text() == "fresh"


def test_no_baseline_gives_values_and_no_comparison(repo):
    repo.commit({"perf-compare.toml": CONFIG, "tool.py": ""})
    done = repo.quick("--no-baseline", "--formats", "json,txt,csv")
    assert done.status == 0
    assert (done.cell()["value"] > 0, done.cell()["change_pct"]) == (True, None)
    assert (repo.outdir / "per_test" / "work.txt").exists()
    assert not (repo.outdir / "heatmap_summary.txt").exists()


def test_a_dry_run_says_what_would_run_and_makes_nothing(repo):
    base = repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": ""}, {})
    done = repo.run("--dry-run", "--variant-ref", "old=develop")
    assert f"baseline: {base[:9]} (merge-base with origin/develop)" in done.stdout
    assert "48 runs" in done.stdout
    assert not repo.workdir.exists() and not repo.outdir.exists()


@pytest.mark.parametrize(
    ("crash", "reason"),
    [
        ("sys.exit('bad column')", "exited with status 1"),
        ("len(open(LOG).read()) > 6 and sys.exit('bad column')", "exited with status 1"),
        ("print('bad column', file=sys.stderr, flush=True); os.kill(os.getpid(), 9)", "signal 9"),
    ],
    ids=["at once", "on a later run", "killed"],
)
def test_a_crash_is_a_failure_and_never_a_speed_up(repo, tmp_path, crash, reason):
    log = tmp_path / "log"
    branch = logging_tool(log, crash.replace("LOG", repr(str(log)))).replace("SIDE_NAME", "b")
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": sleeper(0.02)}, {"tool.py": branch})
    done = repo.quick(iterations=5)
    assert done.status == 3
    assert (done.cell()["verdict"], done.cell()["value"], done.cell()["change_pct"]) == ("failed", None, None)
    assert reason in done.report["failures"][0]["reason"]
    assert "bad column" in done.report["failures"][0]["stderr"] and "bad column" in done.stdout


def test_a_hang_times_out_with_all_its_descendants_and_other_tests_go_on(repo, tmp_path):
    config = '[target]\nentry = "tool.py"\n[tests.hang]\nargs = ["x"]\ntimeout_s = 3\n[tests.work]\nargs = []\n'
    hang = f"""
        import subprocess, sys
        if sys.argv[1:]:
            children = [subprocess.Popen(["sleep", "300"], start_new_session=alone) for alone in (False, True)]
            print(*(child.pid for child in children), file=open({str(tmp_path / "pids")!r}, "w"), flush=True)
            children[0].wait()
        """
    repo.branch_from({"perf-compare.toml": config, "tool.py": ""}, {"tool.py": hang})
    done = repo.quick(iterations=2)
    assert (done.status, done.cell("hang")["verdict"], done.cell("hang")["change_pct"]) == (3, "failed", None)
    assert "timed out" in done.cell("hang")["note"]
    assert done.cell("work")["runs"] == 2
    assert [is_running(pid) for pid in (tmp_path / "pids").read_text().split()] == [False, False]


def test_a_program_on_one_side_only_is_missing(repo):
    config = '[tests.work]\ncommand = ["./bench.sh"]\n'
    repo.branch_from({"perf-compare.toml": config}, {"bench.sh": "#!/bin/sh\n"})
    done = repo.quick()
    assert (done.status, done.cell()["verdict"]) == (0, "missing")
    assert "it has no ./bench.sh" in done.cell()["note"]
    repo.write({"perf-compare.toml": config.replace("bench", "bnech")})
    repo.quick("--fail-on-regression").assert_refused("No version can run", "./bnech.sh")


def test_half_the_table_differs_but_paths_colours_and_ignored_lines_do_not(repo):
    config = """
        [target]
        entry = "tool.py"
        [tests.half]
        args = ["half"]
        [tests.paths]
        args = ["paths"]
        ignore_output = ["^INFO"]
        [tests.varying]
        args = ["varying"]
        [tests.unwanted]
        args = ["half"]
        check_output = false
        """
    tool = """
        import os, sys, time
        if sys.argv[1] == "half":
            print(*(f"row {n}" for n in range(ROWS)), sep="\\n")
        elif sys.argv[1] == "paths":
            print("\\x1b[3ROWSm", __file__, os.getcwd(), sys.executable, f"\\nINFO {time.time()}")
        else:
            print(time.time())
        """
    repo.branch_from(
        {"perf-compare.toml": config, "tool.py": tool.replace("ROWS", "4")}, {"tool.py": tool.replace("ROWS", "2")}
    )
    done = repo.quick("--formats", "json,txt,md,junit", iterations=2)
    assert "The output of varying varies between runs" in done.warnings
    checks = {check["test"]: check for check in done.report["outputs"]}
    assert [check["output"] for check in checks.values()] == ["differs", "same", "unchecked", "unchecked"]
    assert "varies between runs" in checks["varying"]["detail"]
    for text in (
        done.stdout,
        *((repo.outdir / n).read_text() for n in ("heatmap_summary.txt", "summary.md", "junit.xml")),
    ):
        assert "-row 3" in text


def test_every_run_gets_a_fresh_workload_so_a_slower_cache_is_found(repo):
    config = '[target]\nentry = "tool.py"\n[tests.work]\nargs = ["{workload}"]\nworkload = "data"\n'
    tool = """
        import os, sys, time
        if not os.path.exists(sys.argv[1] + "/cache"):
            time.sleep({})
            open(sys.argv[1] + "/cache", "w")
        """
    repo.branch_from(
        {"perf-compare.toml": config, "tool.py": tool.format(0), "data/a": "x"}, {"tool.py": tool.format(0.5)}
    )
    cell = repo.quick(iterations=2).cell()
    assert cell["value"] >= 0.5 > cell["baseline"]
    assert os.listdir(repo.path / "data") == ["a"]


def test_our_own_memory_is_not_counted(repo, monkeypatch):
    import run_perf_compare

    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": "b'x' * 40_000_000"}, {"tool.py": "b'x' * 90_000_000"})
    monkeypatch.chdir(repo.path)
    monkeypatch.setattr(run_perf_compare, "_set_up_process", lambda: None)
    ballast = b"x" * 500_000_000
    assert run_perf_compare.main([*repo.flags(), *QUICK, "--iterations", "1"]) == 0
    del ballast
    rows = perf_compare("report", repo.outdir, "--formats", "json", cwd=repo.path, outdir=repo.outdir)
    assert 80 < rows.cell(metric="peak_rss_mb")["change_pct"] < 125


def test_only_equal_files_are_called_identical_code(repo):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": ""}, {".gitignore": "*.log"})
    assert "The measured code of feature is identical" in repo.quick().warnings
    repo.commit({"template.md": "It may be the program's data."})
    assert "identical" not in repo.quick().warnings


def test_doctor_reports_the_machine_and_its_noise(tmp_path):
    done = perf_compare("doctor", "--iterations", "4", "--", "sleep", "0.01", cwd=tmp_path)
    assert done.status == 0, done.stderr
    for word in ("Load", "Governor", "GPU", "Scalene   2.4.0", "% from run to run", "can detect a change of"):
        assert word in done.stdout
    assert "It does not apply to this command, because" in done.stdout
    work = "import time\nwhile time.process_time() < 0.15: sum(range(200))"
    both = perf_compare("doctor", "--iterations", "3", "--", sys.executable, "-IS", "-c", work, cwd=tmp_path)
    assert both.stdout.count("% from run to run") == 2 and "Lockstep  " in both.stdout
    perf_compare("doctor", "--", "false", cwd=tmp_path).assert_refused("exited with status 1")


def test_a_case_that_is_unchanged_has_fewer_profiled_rounds_unless_their_number_is_given(repo):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": ""}, {})
    promise = "A test that turns out unchanged runs only once under Scalene."
    assert promise in repo.run("--dry-run").stdout
    assert promise not in repo.run("--dry-run", "--scalene-iterations", 5).stdout


def test_a_dry_run_counts_one_case_in_the_singular(repo):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": ""}, {})
    assert "runs: 1 test x 2 versions x (" in repo.run("--dry-run").stdout
