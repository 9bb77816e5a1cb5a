"""A program under either profiler behaves as it does bare, and its seconds land on the right lines."""

import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from collections import Counter

import pytest

from pipeline.instruments import table
from pipeline.instruments.profiles import observed
from pipeline.instruments.protocol import ProfiledRun, UnavailableError
from pipeline.instruments.python.overlay import overlay_for
from pipeline.instruments.scalene.launching import PACKAGE
from pipeline.measure.profiled_runs import with_observation
from pipeline.model.runs import Run
from pipeline.store.recordings import Blobs
from tests.support.program import is_running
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
    return overlay_for(PACKAGE, ready_environment(PYTHON), Workdir(tmp_path_factory.getbasetemp() / "launcher"))


class Program:
    def __init__(self, folder, overlay, profiler):
        self.profiler = profiler
        self.folder, self.overlay, self.result = folder / "my project", overlay, folder / "result.json"
        self.env = {"PATH": os.environ["PATH"], "TMPDIR": str(folder / "tmp"), "LANG": "C.UTF-8"}
        self.env["PYTHONPYCACHEPREFIX"] = str(overlay.parent / "pycache")
        (folder / "tmp").mkdir()

    def write(self, text, name="tool"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text))
        return self

    def run(self, *args, entry="tool", profiled=True, scalene_args=(), bare_s=None):
        bare, settings = (PYTHON, str(self.folder / entry), *args), {"overlay": str(self.overlay), "args": scalene_args}
        self.last_run = ProfiledRun(bare, self.folder, settings, self.result, bare_s)
        argv = table.instrument(self.profiler).argv(self.last_run) if profiled else bare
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

    def found(self):
        return observed(table.instrument(self.profiler), self.last_run, str)

    def profile(self):
        return self.found().profile

    def seconds(self, field="seen_s"):
        """By the text of the innermost line, and by every function on the way to it."""
        profile, totals = self.profile(), Counter()
        for stack in profile.stacks:
            last = stack.frames[-1]
            for key in {profile.source[last.file][last.line].strip(), *(frame.function for frame in stack.frames)}:
                totals[key] += getattr(stack, field)
        return totals


@pytest.fixture(params=["scalene", "py-spy"])
def program(tmp_path, overlay, request):
    return Program(tmp_path, overlay, request.param)


def only(profiler):
    return pytest.mark.parametrize("program", [profiler], indirect=True)


def test_arguments_arrive_as_they_were_typed(program):
    args = ["-o", "x", "--help", "--", "./app", "a b", "train.py", "", "---", "--pro", "é"]
    program.write("import json, sys; print(json.dumps(sys.argv[1:]))").write("print('wrong')", "train.py")
    assert json.loads(program.as_bare(*args)[1]) == args


def test_the_program_finds_the_process_as_python_leaves_it(program):
    program.write("""
        import locale, os, random, signal, subprocess, sys, tempfile, time, warnings
        time.sleep(0.05)
        print(sorted(os.environ.items()), sorted(subprocess.check_output(["env"]).splitlines()))
        print(sys.path, sys.executable, getattr(sys, "orig_argv", None), os.getcwd(), input())
        print(__name__, __file__, __package__, __spec__, sorted(globals()), sys.modules["__main__"].__file__)
        print(locale.getpreferredencoding(), sys.stdout.encoding, warnings.filters, os.stat in os.supports_fd)
        print([signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGBUS, signal.SIGPIPE)])
        random.seed(1)
        time.sleep(0.1)
        print(random.random())
        print(os.listdir(tempfile.gettempdir()), os.listdir("."), subprocess.getoutput("ls /proc/self/fd"))
    """)
    assert program.as_bare()[0] == 0
    assert os.listdir(program.folder) == ["tool"]


@pytest.mark.parametrize(
    ("ending", "status", "has_profile"),
    [
        ("sys.exit('text')", 1, True),
        ("os._exit(4)", 4, True),
        ("raise ValueError('no')", 1, True),
        ("os.kill(os.getpid(), signal.SIGTERM); time.sleep(9)", -15, False),
        ("os.kill(os.getpid(), signal.SIGKILL)", -9, False),
        ("signal.signal(signal.SIGTERM, lambda *_: sys.exit(7)); os.kill(os.getpid(), 15); time.sleep(9)", 7, True),
    ],
)
def test_every_way_to_end_gives_the_bare_status_and_messages(program, ending, status, has_profile):
    program.write(f"import atexit, os, signal, sys, time\natexit.register(print, 'bye')\ntime.sleep(0.03)\n{ending}\n")
    assert program.as_bare()[0] == status
    assert program.result.exists() == (has_profile or program.profiler == "py-spy")


@only("py-spy")
def test_py_spy_leaves_timers_native_waits_and_modules_alone(program):
    program.write("""
        import sys
        print(sorted(sys.modules))
        import ctypes, os, signal
        print(ctypes.CDLL(None).poll(None, 0, 200))
        signal.signal(signal.SIGALRM, lambda *_: print("rang", flush=True))
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        signal.pause()
        os.execv("/bin/sh", ["sh", "-c", "exit 5"])
    """)
    status, stdout, _ = program.as_bare()
    assert status == 5 and stdout.endswith("0\nrang\n")


@only("py-spy")
def test_a_daemon_that_the_program_leaves_does_not_hold_py_spy_up(program):
    program.write("""
        import subprocess, sys, time
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        print(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"], **quiet).pid)
        time.sleep(0.4)
    """)
    daemon = int(program.run()[1])
    assert is_running(daemon)
    os.kill(daemon, signal.SIGKILL)
    assert program.seconds()["time.sleep(0.4)"] > 0.2


@only("scalene")
def test_an_upgrade_that_renames_what_is_patched_stops_the_run(program, tmp_path):
    original, others = program.overlay / "scalene", shutil.ignore_patterns("scalene")
    program.overlay = shutil.copytree(program.overlay, tmp_path / "overlay", symlinks=True, ignore=others)
    shutil.copytree(original, program.overlay / "scalene", ignore=shutil.ignore_patterns("scalene-gui"))
    changed = program.overlay / "scalene" / "scalene_profiler.py"
    changed.write_text(changed.read_text().replace("_generate_exponential_sample", "_draw_interval"))
    status, stdout, stderr = program.write("print('ran')").run()
    assert (status, stdout) == (1, "") and "This Scalene has no _generate_exponential_sample" in stderr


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
    # On a busy machine, py-spy cannot keep up a high rate among so many processes.
    status, stdout, _ = program.as_bare(method, bare_s=10)
    assert status == 0
    assert stdout.startswith("[0, 1, 4, 9, 16]\nPython 3") and stdout.endswith("\n0\n")
    assert program.profile().args == (method,)


def test_the_program_gets_its_own_modules_and_versions(program):
    names = ["yaml", "rich", "pydantic", "pipeline", "queue", "resource", "json"]
    for name in names:
        program.write(f"VERSION = 'own {name}'\n", f"{'lib/' if name in ('rich', 'resource') else ''}{name}.py")
    program.env["PYTHONPATH"] = str(program.folder / "lib")
    program.write(SPIN + "".join(f"import {name}; print({name}.VERSION)\n" for name in names) + "spin(0.1)")
    assert program.as_bare()[1].splitlines() == [f"own {name}" for name in names]
    assert program.seconds()["spin"] > 0


@pytest.mark.skipif(sys.executable != PYTHON, reason="needs the packages of our own environment")
@only("scalene")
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
    assert program.as_bare()[1].startswith("size=3")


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
    program.as_bare()
    assert program.seconds()["spin"] > 0.13
    assert {stack.frames[-1].file for stack in program.profile().stacks} >= {"sub/work.py"}


@only("scalene")
def test_functions_that_are_never_called_import_nothing(program):
    program.write("print('imported')", "noisy.py").write(SPIN + "spin(0.1)\ndef never():\n    import noisy\n")
    assert program.as_bare() == (0, "", "")


@only("py-spy")
def test_objects_end_when_they_would_have(program):
    use = "def use():\n    held = A()\n    spin(0.1)\nuse()\nprint('after')"
    program.write(SPIN + "import gc; gc.disable()\nclass A:\n    def __del__(self): print('ended')\n" + use)
    assert program.as_bare()[1] == "ended\nafter\n"


@only("py-spy")
def test_a_deep_recursion_is_not_pushed_over_the_limit(program):
    program.write(SPIN + "def down(n):\n    return down(n - 1) if n else spin(0.1)\ndown(990)\nprint('back')")
    assert program.as_bare()[1] == "back\n"


@only("py-spy")
def test_waiting_for_children_is_kept_apart_from_all_other_time(program):
    program.write(
        SPIN
        + textwrap.dedent("""
        import hashlib, os, selectors, subprocess
        def plain(): subprocess.run(["sleep", "0.8"])
        def captured(): subprocess.run(["sleep", "0.8"], capture_output=True)
        def shell(): os.system("sleep 0.8")
        def selected():
            child = subprocess.Popen(["sleep", "0.8"], stdout=subprocess.PIPE)
            selector = selectors.DefaultSelector()
            selector.register(child.stdout, selectors.EVENT_READ)
            selector.select()
            child.wait()
        def nap(): time.sleep(0.8)
        def native(): hashlib.pbkdf2_hmac("sha256", b"a", b"b", 600_000)
        plain(); spin(0.3); captured(); shell(); selected(); nap(); native()
    """)
    )
    # On a busy machine, a waiting line seems to work while its child starts, and for a moment after each sample. Long
    # waits and a low rate keep that a small share.
    assert program.run(bare_s=10)[0] == 0
    child, seen = program.seconds("child_s"), program.seconds()
    for name in ("plain", "captured", "shell", "selected"):
        assert child[name] > 0.3 and seen[name] < child[name] / 2, name
    assert seen["spin"] > 0.15 and child["spin"] < seen["spin"] / 4
    assert program.seconds("idle_s")["nap"] > 0.3 and child["nap"] < 0.05
    assert program.seconds("idle_s")["native"] < 0.4 * seen["native"]


def share_of_the_cpu():
    end, cpu_s = time.monotonic() + 0.1, time.thread_time()
    while time.monotonic() < end:
        pass
    return (time.thread_time() - cpu_s) / 0.1


@pytest.fixture
def crowded_cpu():
    """The test and all that it starts get about a quarter of one CPU.

    On an idle machine that takes three busy loops. On a busy one it takes fewer, and more would starve py-spy.
    """
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [max(allowed)])
    spinning = "import time\nend = time.monotonic() + 60\nwhile time.monotonic() < end: pass"
    loops = []
    while len(loops) < 3 and share_of_the_cpu() > 0.28:
        loops.append(subprocess.Popen([sys.executable, "-c", spinning]))
    yield
    os.sched_setaffinity(0, allowed)
    for loop in loops:
        loop.kill()
        loop.wait()


@pytest.mark.usefixtures("crowded_cpu")
@pytest.mark.parametrize("start", ["compute()", "thread.start(); thread.join()"], ids=["main", "thread"])
def test_the_wait_for_a_cpu_is_not_the_programs_waiting(program, start):
    program.write(
        SPIN
        + textwrap.dedent(f"""
        import hashlib, threading
        def nap(): time.sleep(0.6)
        def native():
            end = time.thread_time() + 0.4
            while time.thread_time() < end: hashlib.pbkdf2_hmac("sha256", b"a", b"b", 100_000)
        def compute(): spin(0.4); native()
        thread = threading.Thread(target=compute)
        nap()
        {start}
    """)
    )
    assert program.run(bare_s=10)[0] == 0
    seen, idle = program.seconds(), program.seconds("idle_s")
    for name in ("spin", "native"):
        assert seen[name] > 0.1 and idle[name] < 0.2 * seen[name], (name, seen, idle)
    assert idle["nap"] > 0.2 and idle["nap"] > 0.6 * seen["nap"], (seen, idle)


@only("py-spy")
def test_the_work_of_threads_and_children_is_not_given_to_the_line_that_waits_for_them(program):
    program.write(
        SPIN
        + textwrap.dedent("""
        import multiprocessing, queue, threading
        def idle(): threading.Event().wait()
        def in_thread(box): box.put(spin(0.5))
        def in_child(): spin(0.8)
        threading.Thread(target=idle, daemon=True).start()
        box = queue.SimpleQueue()
        threading.Thread(target=in_thread, args=(box,)).start()
        box.get()
        child = multiprocessing.get_context("fork").Process(target=in_child)
        child.start()
        child.join()
    """)
    )
    assert program.run()[0] == 0
    seen, waited = program.seconds(), program.seconds("child_s")
    assert seen["in_thread"] > 0.25 and seen["in_child"] > 0.35 and seen["idle"] < seen["in_child"] / 3
    assert max(seen[line] + waited[line] for line in ("box.get()", "child.join()")) < seen["in_child"], seen


@only("py-spy")
def test_the_library_function_under_a_line_is_named(program):
    program.write("import copy\nrows = [[n] for n in range(2000)]\nfor _ in range(60): copy.deepcopy(rows)").run()
    largest = max(program.profile().stacks, key=lambda stack: stack.seen_s)
    assert (largest.frames[-1].line, largest.inside, largest.called) == (3, "copy", "copy.deepcopy")


@only("scalene")
def test_the_kinds_of_time_are_those_that_scalenes_viewer_shows(program, tmp_path):
    program.write(
        SPIN + "import hashlib\nspin(0.3)\ntime.sleep(0.3)\nhashlib.pbkdf2_hmac('md5', b'', b'', 400_000)"
    ).run()
    found = program.found()
    run = with_observation(Run("t", None, "v", 1, "s", "scalene"), found, Blobs(tmp_path), with_sources=False)
    lines, elapsed_s = found.viewable["files"]["tool"]["lines"], found.viewable["elapsed_time_sec"]
    for ours, theirs in (
        ("python_s", "cpu_percent_python"),
        ("native_s", "cpu_percent_c"),
        ("system_s", "sys_percent"),
    ):
        shown = sum(line[f"n_{theirs}"] for line in lines)
        assert 100 * run.values[ours] / elapsed_s == pytest.approx(shown, abs=0.01) and shown > 0
    assert run.values["scalene_s"] == elapsed_s


@only("py-spy")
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


@only("scalene")
def test_a_run_that_ends_before_any_sample_has_no_python_time_rather_than_zero(program, tmp_path):
    program.write("pass").run(scalene_args=("--cpu-sampling-rate", "5"))
    run = with_observation(Run("t", None, "v", 1, "s", "scalene"), program.found(), Blobs(tmp_path), with_sources=False)
    assert (run.status, list(run.values)) == ("ok", ["scalene_s"])


@only("scalene")
@pytest.mark.parametrize(("word", "phrase"), [("--cpu-sampling-rate=inf", "between samples"), ("--outf=x", "writes")])
def test_settings_that_cannot_work_are_refused_before_the_program_starts(program, word, phrase):
    assert program.write("print('ran')").run(scalene_args=(word,))[:2] == (1, "")
    with pytest.raises(UsageError, match=phrase):
        table.instrument("scalene").check_failure(program.last_run)


def test_too_old_a_python_is_refused_before_anything_is_installed(tmp_path):
    with pytest.raises(UnavailableError, match=r"Python 3\.8\.18: it needs Python 3\.9 or later"):
        overlay_for(PACKAGE, Environment(tmp_path / "python", "3.8.18", "cpython-38"), Workdir(tmp_path))


@only("scalene")
def test_a_source_file_in_latin_1_still_gives_scalenes_own_report(program):
    program.write("")
    (program.folder / "tool").write_bytes(f"# coding: latin-1\n{SPIN}spin(0.1)  # é\n".encode("latin-1"))
    assert program.run() == (0, "", "")
    profile, report = program.profile(), program.found().viewable
    assert "spin(0.1)  # é" in profile.source["tool"].values()
    assert report["files"]["tool"]["percent_cpu_time"] > 90


@only("scalene")
def test_scalenes_arguments_reach_it(program):
    program.write(SPIN, "hidden.py").write("import hidden\nhidden.spin(0.2)")
    args = ("--cpu-sampling-rate", "0.02", "--profile-exclude", "hidden.py")
    assert program.run(scalene_args=args) == (0, "", "")
    profile, report = program.profile(), program.found().viewable
    assert profile.interval_s == 0.04 and set(profile.source) == {"tool"} and report["stacks"]


@only("scalene")
def test_awaits_are_found_without_a_hook_that_slows_generators(program):
    if subprocess.run([PYTHON, "-c", "import sys; sys.monitoring"], capture_output=True).returncode:
        pytest.skip("Scalene has that hook only on Python 3.12 and later")
    program.write("""
        import asyncio, sys
        async def fetch():
            print([sys.monitoring.get_tool(number) for number in range(6)])
            await asyncio.sleep(0.5)
        asyncio.run(fetch())
    """)
    assert program.as_bare()[0] == 0
    profile = program.profile()
    longest = max(profile.awaits, key=lambda stack: stack.system_s).frames[-1]
    assert profile.source["tool"][longest.line].strip() == "await asyncio.sleep(0.5)"


@only("scalene")
def test_a_sample_that_is_still_due_at_the_end_does_not_kill_the_program(program):
    # The signal is held back until Scalene has stopped. The last flush then does as an interpreter that is slow to
    # shut down: it restores the default action, and takes a while.
    program.write("""
        import _signal, atexit, signal, sys, time
        class Output:
            closed = False
            def flush(self):
                signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
                _signal.signal(signal.SIGALRM, _signal.SIG_DFL)
                time.sleep(0.3)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
        while signal.SIGALRM not in signal.sigpending():
            time.sleep(0.01)
        atexit.register(setattr, sys, "stdout", Output())
    """)
    assert program.run() == (0, "", "")
