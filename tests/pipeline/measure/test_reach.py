"""The report says how much of the change the tests ran."""

import json
import os
import sys

import pytest

from pipeline.commands.cli import parse
from pipeline.commands.main import run as main_command
from pipeline.commands.shared.options import comparison_options
from pipeline.measure.pairing.pairer import Pairer
from tests.support.program import CONFIG, QUICK, perf_compare

# Another interpreter can be tried by naming it here. From Python 3.12 on, lines are watched in another way.
PYTHON = ("--python", os.environ.get("LAUNCHER_TEST_PYTHON", sys.executable))
LIBRARY = "def used():\n    return 1\n\n\ndef unused():\n    return 1\n"
USES_IT = "import lib\nlib.used()\n"


def coverage(done):
    return {row["file"]: (row["ran"], row["changed"]) for row in done.report["changed_code"]}


def footprints_of_a_run(repo, monkeypatch, *flags):
    """Run the main command in this process, and give the sides' footprints with which each test's trial began."""
    found, usual = {}, Pairer.runs_of

    def runs_of(pairer, planned):
        if planned.task.warms_up:
            found[planned.task.case.test] = list(pairer._evidence.footprints.values())
        return usual(pairer, planned)

    monkeypatch.setattr(Pairer, "runs_of", runs_of)
    monkeypatch.chdir(repo.path)
    parsed = parse([*repo.flags(), *QUICK, "--iterations", "1", *flags])
    main_command.run(main_command.checked_request(comparison_options(parsed)))
    return found


def test_a_change_that_no_test_runs_is_the_answer_in_every_output_and_gates(repo):
    new = "import json\n" + LIBRARY.replace("unused():\n    return 1", "unused(text):\n    return json.loads(text)")
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": USES_IT, "lib.py": LIBRARY}, {"lib.py": new})
    flags = ("--scalene-iterations", 0, "--formats", "json,md,txt", "--fail-on", "untested", *PYTHON)
    done = repo.run("--iterations", 1, *flags)
    assert (done.status, done.report["tripped"], coverage(done)) == (1, ["untested"], {"lib.py": (0, 3)})
    assert done.report["answer"].startswith("feature: the tests did not run the change (unused)")
    for text in (done.stdout, *((repo.outdir / name).read_text() for name in ("summary.md", "heatmap_summary.txt"))):
        assert "did not run the change" in text and "Not reached: unused in lib.py." in text
    again = perf_compare("report", repo.outdir, "--fail-on", "untested", "--formats", "json", cwd=repo.path)
    assert again.status == 1 and "did not run the change" in again.stdout


@pytest.mark.parametrize(
    ("branch", "flags", "runs_no_change"),
    [
        ({"lib.py": LIBRARY.replace("unused():\n    return 1", "unused():\n    return 2")}, (), True),
        ({"README.md": "More words."}, (), True),
        ({"lib.py": LIBRARY.replace("return 1", "return 2", 1)}, (), False),
        ({"lib.py": f"LIMIT = 2\n{LIBRARY}"}, (), False),
        ({"data.txt": "2"}, (), False),
        ({"data.txt": None}, (), False),
        ({"slow.flag": ""}, (), False),
        ({"README.md": "More words."}, ("--variant-args", "tuned:SETTING=1:"), False),
    ],
    ids=["unused function", "document", "used function", "constant", "data", "deleted data", "added file", "variable"],
)
def test_the_trial_knows_whether_the_sides_ran_the_same_code(repo, monkeypatch, branch, flags, runs_no_change):
    tool = f"import os\n{USES_IT}os.path.exists('data.txt') and open('data.txt')"
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": tool, "lib.py": LIBRARY, "data.txt": "1"}, branch)
    [footprints] = footprints_of_a_run(repo, monkeypatch, *flags).values()
    assert all(footprint.runs_no_change for footprint in footprints) == runs_no_change


def test_a_version_that_lacks_the_input_gets_no_verdict_although_its_program_would_succeed(repo):
    config = '[tests.work]\ncommand = ["sh", "-c", "cat $0; true", "input.xml"]\n'
    repo.branch_from({"README": ""}, {"perf-compare.toml": config, "input.xml": "<a/>"})
    done = repo.quick()
    assert done.cell()["verdict"] == "missing" and 'set workload = "input.xml"' in done.stdout


def test_a_workload_that_the_branch_adds_is_no_untested_change(repo):
    config = '[tests.work]\ncommand = ["cat", "{workload}"]\nworkload = "input.xml"\n'
    repo.branch_from({"README": ""}, {"perf-compare.toml": config, "input.xml": "<a/>"})
    done = repo.quick("--fail-on", "untested")
    assert (done.status, done.report["changed_code"]) == (0, [])


def test_lines_are_followed_into_threads_and_children_and_over_all_tests(repo):
    names = ("in_a_thread", "in_a_fork", "in_a_child", "in_the_other_test", "never")
    tool = """
        import os, subprocess, sys, threading, lib
        if sys.argv[1:]:
            sys.exit(lib.in_the_other_test() and None)
        threading.Thread(target=lib.in_a_thread).start()
        subprocess.run([sys.executable, "-c", "import lib; lib.in_a_child()"], check=True)
        if not os.fork():
            lib.in_a_fork()
            os._exit(0)
        os.wait()
    """
    old, new = ("".join(f"def {name}(): return {value}\n" for name in names) for value in (1, 2))
    config = CONFIG + '[tests.other]\nargs = ["other"]\n'
    repo.branch_from({"perf-compare.toml": config, "tool.py": tool, "lib.py": old}, {"lib.py": new})
    done = repo.quick("--fail-on", "untested", *PYTHON)
    assert (done.status, coverage(done)) == (0, {"lib.py": (4, 5)})
    assert "The tests ran 4 of 5 changed lines. Not reached: never in lib.py." in done.stdout


def test_only_the_warm_up_is_watched_and_the_projects_own_sitecustomize_still_runs(repo, tmp_path):
    tool = (
        f"import os, sys\nprint(sys.customised, 'lines' in os.environ['PYTHONPATH'], file=open('{tmp_path}/log', 'a'))"
    )
    files = {"perf-compare.toml": CONFIG, "tool.py": tool, "sitecustomize.py": "import sys\nsys.customised = 1"}
    repo.branch_from(files, {"tool.py": f"{tool}\npass"})
    done = repo.quick(*PYTHON, iterations=2)
    log = (tmp_path / "log").read_text().splitlines()
    assert (sorted(log[:2]), log[2:]) == (["1 False", "1 True"], ["1 False"] * 4)
    assert "The tests ran all of the change (1 line)." in done.stdout


@pytest.mark.parametrize(
    "tool",
    [
        "import lib, os, sys\nos.system(sys.executable + ' -E -c \"import lib; lib.unused()\"')",
        "exec(open('lib.py').read())\nunused()",
    ],
)
def test_what_may_have_run_unseen_is_not_called_untested(repo, tool):
    new = LIBRARY.replace("unused():\n    return 1", "unused():\n    return 2")
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": tool, "lib.py": LIBRARY}, {"lib.py": new})
    done = repo.quick("--fail-on", "untested", *PYTHON)
    assert (done.status, coverage(done)) == (0, {"lib.py": (None, 1)})


def test_a_program_that_fails_only_while_it_is_traced_is_measured(repo):
    tool = "import sys\nassert sys.gettrace() is None\n"
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": tool}, {"tool.py": f"{tool}pass"})
    done = repo.quick(*PYTHON)
    assert done.status == 0 and "did not run" not in done.report["answer"]


def test_comments_docs_and_unit_tests_are_no_change_but_data_and_deletions_are(repo):
    tool = f"{USES_IT}import os\nopen('read.csv').read()\nos.path.exists('gone.csv') and open('gone.csv')"
    data = dict.fromkeys(("read.csv", "unread.csv", "gone.csv"), "1")
    repo.branch_from(
        {"perf-compare.toml": CONFIG, "tool.py": tool, "lib.py": LIBRARY, **data},
        {"lib.py": f"# Why.\n{LIBRARY}", "README.md": "", "tests/test_lib.py": "x = 1", ".github/ci.yml": "a: 1"},
    )
    done = repo.quick("--fail-on", "untested", *PYTHON)
    assert (done.status, coverage(done)) == (0, {})
    assert "Only comments, layout, documentation, tests" in done.stdout
    repo.write({"read.csv": "2", "unread.csv": "3", "gone.csv": None, "lib.py": LIBRARY.partition("\n\n")[0]})
    assert coverage(repo.quick(*PYTHON)) == {
        "gone.csv": (1, 1),
        "lib.py": (0, 1),
        "read.csv": (1, 1),
        "unread.csv": (0, 1),
    }


MAKEFILE = """\
all: used unused
\tmkdir -p $(OUT)/bin && cp used unused $(OUT)/bin
used: used.o libpart.a
\tcc -o $@ $^
libpart.a: part.o
\tar rcs $@ $^
used.o: used.c made.h
\tcc -pipe -MD -c used.c
made.h: template.in
\tcat template.in | sed s/@/define/ > $@
"""


def test_a_compiled_file_has_run_if_it_went_into_a_program_that_a_test_ran(repo):
    config = '[target]\nbuild = ["make", "OUT={build}"]\n[tests.work]\ncommand = ["{build}/bin/used"]\n'
    sources = {
        "used.c": '#include "made.h"\n#include "used.h"\nint part(void);\nint main(void) { return part(); }\n',
        "unused.c": '#include "unused.h"\nint main(void) { return 0; }\n',
        "part.c": "int part(void) { return 0; }\n",
        **dict.fromkeys(("used.h", "unused.h", "never_built.c", "template.in"), ""),
    }
    edited = {name: f"{text}extern int more;\n" for name, text in sources.items()}
    repo.branch_from({"perf-compare.toml": config, "Makefile": MAKEFILE, **sources}, edited)
    for _ in ("built", "reused"):
        ran = {name for name, (count, _) in coverage(repo.quick()).items() if count != 0}
        assert ran == {"used.c", "used.h", "part.c", "template.in"}


def test_a_source_that_a_test_only_compiles_is_not_called_run(repo):
    script = "cc -o used used.c && cc -o unused unused.c && ./used"
    sources = dict.fromkeys(("used.c", "unused.c"), "int main(void) { return 0; }\n")
    config = f"[tests.work]\ncommand = {json.dumps(['sh', '-c', script])}\n"
    repo.branch_from(
        {"perf-compare.toml": config, **sources}, dict.fromkeys(sources, "int more, main(void);\nint main() {}")
    )
    assert coverage(repo.quick()) == {"used.c": (1, 1), "unused.c": (None, 1)}


def test_the_kernels_files_do_not_lead_from_a_build_to_a_test(repo):
    touch = "echo 0 > /proc/self/oom_score_adj"
    build, command = (json.dumps(["sh", "-c", script]) for script in (f"read line < data.csv; {touch}", touch))
    config = f"[target]\nbuild = {build}\n[tests.work]\ncommand = {command}\n"
    repo.branch_from({"perf-compare.toml": config, "data.csv": "1\n"}, {"data.csv": "2\n"})
    assert coverage(repo.quick()) == {"data.csv": (0, 1)}


def test_a_file_whose_name_misleads_counts_where_a_test_used_it_and_a_verdict_changed(repo):
    tool = "import os, time, lib.test.client\ntime.sleep(float(open('page.md').read()))\n"
    tool += "if os.path.exists('fast.py'):\n    import fast\n"
    files = {"lib/__init__.py": "", "lib/test/client.py": "x = 1", "fast.py": LIBRARY, "page.md": "0.01"}
    repo.branch_from(
        {"perf-compare.toml": CONFIG, "tool.py": tool, "README.md": "", **files},
        {"page.md": "0.8", "README.md": "More.", "fast.py": None, "slow.py": LIBRARY, "lib/test/client.py": "x = 2"},
    )
    ran = dict.fromkeys(("page.md", "fast.py", "lib/test/client.py"), (1, 1))
    assert coverage(repo.quick(*PYTHON)) == {"lib/test/client.py": (1, 1)}
    assert coverage(repo.quick(*PYTHON, iterations=6)) == ran


def test_compiled_code_that_nothing_builds_is_untested_with_the_remedy(repo):
    files = {"perf-compare.toml": f"[tests.work]\ncommand = {json.dumps(['true'])}\n", "lib.c": "int a;"}
    repo.branch_from(files, {"lib.c": "int b;"})
    done = repo.quick()
    assert "did not run the change (lib.c)" in done.report["answer"] and "set build" in done.stdout
