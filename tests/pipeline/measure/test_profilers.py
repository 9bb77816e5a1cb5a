"""A program under Scalene behaves as it does bare, and its seconds land on the right lines."""

import json
import os
import subprocess
import sys
import textwrap
from collections import Counter

import pytest

from pipeline.measure.profilers import profiling
from pipeline.measure.profilers.overlay import overlay_for
from pipeline.measure.work import Command, Profiling
from pipeline.model.runs import Run
from pipeline.store.recordings import Blobs
from variants.build.environments import Environment, ready_environment
from variants.system.cache import Workdir
from variants.system.errors import UsageError

# Another interpreter can be tried by naming it here; Scalene is then installed for it.
PYTHON = os.environ.get("LAUNCHER_TEST_PYTHON", sys.executable)
pytestmark = pytest.mark.xdist_group("launcher")
SPIN = """
import time
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(3000): pass
"""


@pytest.fixture(scope="module")
def overlay(tmp_path_factory):
    return overlay_for(ready_environment(PYTHON), Workdir(tmp_path_factory.getbasetemp() / "launcher"))


class Program:
    def __init__(self, folder, overlay):
        self.folder, self.overlay, self.result = folder / "my project", overlay, folder / "result.json"
        self.env = {"PATH": os.environ["PATH"], "TMPDIR": str(folder / "tmp"), "LANG": "C.UTF-8"}
        self.env["PYTHONPYCACHEPREFIX"] = str(overlay.parent / "pycache")
        (folder / "tmp").mkdir()

    def write(self, text, name="tool"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text))
        return self

    def run(self, *args, entry="tool", profiled=True, scalene_args=(), viewable=False):
        settings = Profiling(self.folder, self.overlay, scalene_args)
        command = Command((PYTHON, str(self.folder / entry), *args), profiling=settings)
        argv = profiling.scalene_argv(command, self.result, viewable=viewable) if profiled else command.argv
        done = subprocess.run(
            argv, cwd=self.folder, env=self.env, input="typed\n", capture_output=True, text=True, timeout=120
        )
        return done.returncode, done.stdout, done.stderr

    def as_bare(self, *args, **settings):
        bare = self.run(*args, profiled=False)
        status, stdout, stderr = self.run(*args, **settings)
        assert stderr == bare[2]
        assert stdout == bare[1]
        assert status == bare[0]
        return bare

    def profile(self):
        return profiling.read_result(self.result, str)[0].profile

    def seconds(self, field="seen_s"):
        """By the text of the innermost line, and by every function on the way to it."""
        profile, totals = self.profile(), Counter()
        for stack in profile.stacks:
            last = stack.frames[-1]
            for key in {profile.source[last.file][last.line].strip(), *(frame.function for frame in stack.frames)}:
                totals[key] += getattr(stack, field)
        return totals


@pytest.fixture
def program(tmp_path, overlay):
    return Program(tmp_path, overlay)


def test_arguments_arrive_as_they_were_typed(program):
    args = ["-o", "x", "--help", "--", "./app", "a b", "train.py", "", "---", "--pro", "é"]
    program.write("import json, sys; print(json.dumps(sys.argv[1:]))").write("print('wrong')", "train.py")
    assert json.loads(program.as_bare(*args)[1]) == args


def test_the_program_finds_the_process_as_python_leaves_it(program):
    program.write("""
        import builtins, locale, os, signal, subprocess, sys, tempfile, threading, time, warnings
        time.sleep(0.05)
        print(sorted(os.environ.items()), sorted(subprocess.check_output(["env"]).splitlines()))
        print(sys.path, sys.executable, getattr(sys, "orig_argv", None), os.getcwd(), input())
        print(__name__, __file__, __package__, __spec__, sorted(globals()), sys.modules["__main__"].__file__)
        print(locale.getpreferredencoding(), sys.stdout.encoding, hasattr(builtins, "profile"), warnings.filters)
        print(threading.active_count(), type(threading.Lock()), sys.unraisablehook, sys.gettrace())
        print([signal.getsignal(number) for number in sorted(signal.valid_signals() - {signal.SIGURG})])
        print(os.listdir(tempfile.gettempdir()), os.listdir("."), subprocess.getoutput("ls /proc/self/fd"))
        print(signal.getitimer(signal.ITIMER_REAL))
    """)
    assert program.as_bare(viewable=True)[0] == 0
    assert os.listdir(program.folder) == ["tool"]


@pytest.mark.parametrize(
    ("ending", "status", "has_profile"),
    [
        ("sys.exit()", 0, True),
        ("sys.exit(3)", 3, True),
        ("sys.exit('text')", 1, True),
        ("os._exit(4)", 4, True),
        ("raise ValueError('no')", 1, True),
        ("os.kill(os.getpid(), signal.SIGTERM); time.sleep(9)", -15, False),
        ("os.kill(os.getpid(), signal.SIGKILL)", -9, False),
        ("signal.signal(signal.SIGTERM, lambda *_: sys.exit(7)); os.kill(os.getpid(), 15); time.sleep(9)", 7, True),
        ("signal.signal(signal.SIGALRM, lambda *_: print('rang')); signal.alarm(1); signal.pause()", 0, True),
        ("signal.setitimer(signal.ITIMER_REAL, 0.1); time.sleep(9)", -14, False),
        ("os.execv('/bin/sh', ['sh', '-c', 'sleep 0.2; echo replaced; exit 5'])", 5, False),
    ],
)
def test_every_way_to_end_gives_the_bare_status_and_messages(program, ending, status, has_profile):
    program.write(f"import atexit, os, signal, sys, time\natexit.register(print, 'bye')\ntime.sleep(0.03)\n{ending}\n")
    assert program.as_bare()[0] == status
    assert program.result.exists() == has_profile


def test_an_interrupt_ends_it_by_that_signal(program):
    program.write("""
        import os, signal, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(9)
    """)
    status, _, stderr = program.run()
    assert (status, stderr.splitlines()[-1]) == (-2, "KeyboardInterrupt")


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_child_processes_are_plain_python(program, method):
    program.write("""
        import multiprocessing, subprocess, sys
        def square(number):
            return number * number
        if __name__ == "__main__":
            multiprocessing.set_start_method(sys.argv[1])
            with multiprocessing.Pool(2) as pool:
                print(pool.map(square, range(5)), flush=True)
            subprocess.run([sys.executable, "--version"])
            print(subprocess.run([sys.executable, "-c", "import sys; sys.exit('scalene' in sys.modules)"]).returncode)
    """)
    status, stdout, _ = program.as_bare(method)
    assert status == 0
    assert stdout.startswith("[0, 1, 4, 9, 16]\nPython 3") and stdout.endswith("\n0\n")
    assert program.profile().args == (method,)


def test_the_program_gets_its_own_modules_and_versions(program):
    names = ["yaml", "rich", "pydantic", "pipeline", "queue", "resource", "json"]
    for name in names:
        program.write(f"VERSION = 'own {name}'\n", f"{'lib/' if name in ('rich', 'resource') else ''}{name}.py")
    program.env["PYTHONPATH"] = str(program.folder / "lib")
    program.write(SPIN + "".join(f"import {name}; print({name}.VERSION)\n" for name in names) + "spin(0.1)")
    assert program.as_bare(viewable=True)[1].splitlines() == [f"own {name}" for name in names]
    assert "tool" in profiling.read_result(program.result, str)[1]["files"]


@pytest.mark.skipif(sys.executable != PYTHON, reason="needs the packages of our own environment")
def test_packages_that_scalene_also_uses_work_in_our_own_interpreter(program):
    program.write("""
        import pydantic, yaml
        class Model(pydantic.BaseModel):
            size: int
        print(Model(**yaml.load("size: '3'", yaml.CSafeLoader)), yaml.__file__, pydantic.__file__)
        try:
            Model(size="x")
        except pydantic.ValidationError as error:
            print(error.error_count())
    """)
    assert program.as_bare(viewable=True)[1].startswith("size=3")


def test_changing_folder_loses_neither_the_profile_nor_its_lines(program):
    program.write(SPIN, "sub/work.py")
    program.write("""
        import os, sys
        sys.path.insert(0, "sub")
        import work
        work.spin(0.1)
        os.chdir("/")
        work.spin(0.1)
        print(os.getcwd())
    """)
    program.as_bare(viewable=True)
    assert program.seconds()["spin"] > 0.13
    assert {stack.frames[-1].file for stack in program.profile().stacks} >= {"sub/work.py"}


def test_functions_that_are_never_called_import_nothing(program):
    program.write("print('imported')", "noisy.py").write(SPIN + "spin(0.1)\ndef never():\n    import noisy\n")
    assert program.as_bare(viewable=True) == (0, "", "")


def test_objects_end_when_they_would_have(program):
    use = "def use():\n    held = A()\n    spin(0.1)\nuse()\nprint('after')"
    program.write(SPIN + "import gc; gc.disable()\nclass A:\n    def __del__(self): print('ended')\n" + use)
    assert program.as_bare()[1] == "ended\nafter\n"


def test_a_deep_recursion_is_not_pushed_over_the_limit(program):
    program.write(SPIN + "def down(n):\n    return down(n - 1) if n else spin(0.1)\ndown(990)\nprint('back')")
    assert program.as_bare()[1] == "back\n"


def test_waiting_for_children_is_kept_apart_from_all_other_time(program):
    program.write(
        SPIN
        + textwrap.dedent("""
        import hashlib, os, selectors, subprocess
        def plain(): subprocess.run(["sleep", "0.3"])
        def captured(): subprocess.run(["sleep", "0.3"], capture_output=True)
        def shell(): os.system("sleep 0.3")
        def selected():
            child = subprocess.Popen(["sleep", "0.3"], stdout=subprocess.PIPE)
            selector = selectors.DefaultSelector()
            selector.register(child.stdout, selectors.EVENT_READ)
            selector.select()
            child.wait()
        def nap(): time.sleep(0.3)
        def native(): hashlib.pbkdf2_hmac("sha256", b"a", b"b", 600_000)
        plain(); spin(0.3); captured(); shell(); selected(); nap(); native()
    """)
    )
    assert program.run()[0] == 0
    child, seen = program.seconds("child_s"), program.seconds()
    for name in ("plain", "captured", "shell", "selected"):
        assert child[name] > 0.15 and seen[name] < 0.1, name
    assert 0.2 < seen["spin"] < 0.45 and child["spin"] < 0.05
    assert program.seconds("python_s")["spin"] > 0.6 * seen["spin"]
    assert program.seconds("idle_s")["nap"] > 0.15 and child["nap"] < 0.05
    assert program.seconds("native_s")["native"] > 0.6 * seen["native"] > 0


def test_the_work_of_threads_is_not_given_to_the_line_that_waits_for_them(program):
    program.write(
        SPIN
        + textwrap.dedent("""
        import threading
        from concurrent.futures import ThreadPoolExecutor
        def idle(): threading.Event().wait()
        def pooled(): spin(0.4)
        threading.Thread(target=idle, daemon=True).start()
        ThreadPoolExecutor().submit(pooled).result()
    """)
    )
    assert program.run()[0] == 0
    seen = program.seconds()
    assert 0.25 < seen["pooled"] < 0.6 and seen["idle"] < 0.05


def test_the_time_of_an_operator_is_not_given_to_the_next_function_that_starts(program):
    program.write("""
        def innocent(): pass
        def search(haystack):
            for _ in range(15):
                found = -1 in haystack
                innocent()
        search([0] * 3_000_000)
    """)
    assert program.run()[0] == 0
    seen = program.seconds()
    assert seen["search"] > 0.05 and seen["innocent"] < 0.2 * seen["search"]


@pytest.mark.parametrize("deafen", ["signal(SIGURG, SIG_IGN)", "pthread_sigmask(SIG_BLOCK, [SIGURG])"])
def test_a_program_that_stops_the_samples_has_no_profile_rather_than_a_short_one(program, deafen):
    program.write(f"{SPIN}from signal import *\nspin(0.05)\n{deafen}\nspin(0.1)")
    assert program.run() == (0, "", "")
    with pytest.raises(ValueError, match="SIGURG"):
        program.profile()


def test_a_run_that_ends_before_any_sample_has_no_python_time_rather_than_zero(program, tmp_path):
    program.write("pass").run(scalene_args=("--cpu-sampling-rate", "5"))
    run = profiling.with_profile(Run("t", None, "v", 1, "s", "scalene"), program.result, Blobs(tmp_path), str)
    assert (run.status, list(run.values)) == ("ok", ["scalene_s"])


@pytest.mark.parametrize(("word", "phrase"), [("--cpu-sampling-rate=inf", "between samples"), ("--outf=x", "writes")])
def test_settings_that_cannot_work_are_refused_before_the_program_starts(program, word, phrase):
    assert program.write("print('ran')").run(scalene_args=(word,))[:2] == (1, "")
    assert phrase in profiling.refusal(program.result)


def test_too_old_a_python_is_refused_before_anything_is_installed(tmp_path):
    with pytest.raises(UsageError, match=r"3\.9 or later, not 3\.8\.18"):
        overlay_for(Environment(tmp_path / "python", "3.8.18", "cpython-38"), Workdir(tmp_path))


def test_a_source_file_in_latin_1_still_gives_scalenes_own_report(program):
    program.write("")
    (program.folder / "tool").write_bytes(f"# coding: latin-1\n{SPIN}spin(0.1)  # é\n".encode("latin-1"))
    assert program.run(viewable=True) == (0, "", "")
    saved, report = profiling.read_result(program.result, str)
    assert "spin(0.1)  # é" in saved.profile.source["tool"].values()
    assert report["files"]["tool"]["percent_cpu_time"] > 90


def test_scalenes_arguments_reach_it(program):
    program.write(SPIN, "hidden.py").write("import hidden\nhidden.spin(0.2)")
    args = ("--cpu-sampling-rate", "0.02", "--profile-exclude", "hidden.py", "--stacks")
    assert program.run(scalene_args=args, viewable=True) == (0, "", "")
    saved, report = profiling.read_result(program.result, str)
    assert saved.profile.interval_s == 0.02 and set(saved.profile.source) == {"tool"} and report["stacks"]
