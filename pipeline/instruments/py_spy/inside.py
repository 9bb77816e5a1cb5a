"""Have py-spy watch this interpreter from the script's first line, and keep the script's exit status.

py-spy's files do not say whether a thread was working or waiting. So two of them watch at once: one records every
thread, and the other only those that work. Most systems let a process trace only its descendants, hence this family:

    the first process, which notes when the script's threads sleep, waits for all others and then ends as the script did
      py-spy, for every thread
        py-spy, for working threads
          the script's parent, which reports its exit status and CPU time
            the script

Most imports here are inside functions that the script's process never runs. Otherwise the script would find those
modules already loaded, and its profile would lack the time of importing them.

The family talks through pipes. The script waits on `gate` until both py-spys are sampling. Its parent sends the
script's id to the py-spys through `pids`. To the first process it sends all the ids, and later the script's exit
status, through `news`.
"""

import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pipeline.instruments.python.launcher import OwnImports

WATCHERS = {".all": (("--idle",), 1), ".busy": ((), 2)}
"""The two py-spys, by the suffix of the file that each writes: its flags, and the divisor of its sampling rate."""
_MOST_TRIES = 3
_PID_BYTES = 10
_LOOK_EVERY_S = 0.02
# py-spy is interrupted if it has not ended this long after the script.
_LINGERING_S = 0.5


def start(own_imports: "OwnImports", settings: str, result: str, _argv: "list[str]") -> None:
    rate, _, program = settings.partition(" ")
    with own_imports:
        go_on_watched(program, rate, result)


def go_on_watched(py_spy: str, rate: str, result: str) -> None:
    """Start the family of processes. This returns only in the script's process, once py-spy is watching it."""
    for _ in range(_MOST_TRIES):
        complaints = _try(py_spy, rate, result)
        # If just one py-spy could not start, the other had stopped the process at the wrong moments, so try again.
        if not complaints or len(complaints) == len(WATCHERS):
            break
    if complaints:
        _end(result, {"unwatched": complaints[0]}, 0)


def _try(py_spy: str, rate: str, result: str) -> "list[str]":
    """Fork the family once.

    In the script's process this returns an empty list. In the first process it returns only if a py-spy could not
    start, and then with what that printed. In the other processes it never returns.
    """
    gate, news, pids = os.pipe(), os.pipe(), os.pipe()
    outputs = [os.pipe() for _ in WATCHERS]
    descriptors = {end for pipe in (gate, news, pids, *outputs) for end in pipe}

    def keep_only(*kept: int) -> None:
        for descriptor in descriptors.difference(kept):
            os.close(descriptor)

    if os.fork():
        keep_only(gate[1], news[0], *(output[0] for output in outputs))
        script, *watchers = map(int, os.read(news[0], 256).split())
        if complaints := list(filter(None, (_wait_until_sampling(output[0]) for output in outputs))):
            os.close(gate[1])
            for descriptor in (news[0], *(output[0] for output in outputs)):
                while os.read(descriptor, 4096):
                    pass
                os.close(descriptor)
            return complaints
        _oversee(result, script, watchers, gate[1], news[0], [output[0] for output in outputs])
    family = []
    for place, (ending, (flags, divisor)) in enumerate(WATCHERS.items()):
        family.append(os.getpid())
        if os.fork():
            _become(
                py_spy,
                [*flags, "--rate", str(int(rate) // divisor), "--output", result + ending],
                pids[0],
                outputs[place][1],
            )
    if script := os.fork():
        keep_only(news[1], pids[1])
        os.write(pids[1], (b"%*d" % (_PID_BYTES, script)) * len(WATCHERS))
        os.write(news[1], b" ".join(b"%d" % pid for pid in (script, *family)) + b"\n")
        _, status, usage = os.wait4(script, 0)
        os.write(news[1], b"%d %f" % (status, usage.ru_utime + usage.ru_stime))
        os._exit(0)
    keep_only(gate[0])
    if not os.read(gate[0], 1):
        os._exit(0)
    os.close(gate[0])
    return []


def _become(py_spy: str, flags: "list[str]", pids: int, output: int) -> None:
    """Replace this process by a py-spy that watches the script, whose id it reads from `pids`."""
    common = ["--subprocesses", "--full-filenames", "--format", "speedscope"]
    # Without these, py-spy would not say why it cannot read a process.
    os.environ.update(RUST_LOG="warn", RUST_BACKTRACE="0")
    try:
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.execv(py_spy, [py_spy, "record", "--pid", os.read(pids, _PID_BYTES).decode().strip(), *common, *flags])
    except OSError as error:
        os.write(2, os.fsencode(f"cannot start {py_spy}: {error.strerror}"))
    finally:
        os._exit(127)


def _oversee(result: str, script: int, watchers: "list[int]", gate: int, news: int, outputs: "list[int]") -> None:
    """In the first process: let the script start, watch its threads until it ends, wait for the py-spys, and exit."""
    import select
    import signal

    from pipeline.instruments.py_spy.thread_states import ThreadStates

    began, states = time.monotonic(), ThreadStates(script)
    os.write(gate, b"!")
    while not select.select([news], [], [], states.pause_s)[0]:
        states.look()
        for output in select.select(outputs, [], [], 0)[0]:
            os.read(output, 1 << 16)
    elapsed_s, (status, cpu_s) = time.monotonic() - began, os.read(news, 256).split()
    running = {output: watchers[place] for place, output in enumerate(outputs)}
    deadline = time.monotonic() + _LINGERING_S
    while running:
        for output in select.select(list(running), [], [], _LOOK_EVERY_S)[0]:
            if not os.read(output, 1 << 16):
                del running[output]
        # py-spy would go on for as long as a daemon lives that the script started.
        if time.monotonic() > deadline:
            deadline = float("inf")
            for pid in running.values():
                os.kill(pid, signal.SIGINT)
    times = {"elapsed_s": elapsed_s, "cpu_s": float(cpu_s), "children_s": states.children_s}
    seen = {"awake_s": states.awake_s, "main_asleep_s": states.main_asleep_s, "others_asleep_s": states.others_asleep_s}
    _end(result, {"pid": script, "folder": os.getcwd(), **times, **seen}, int(status))


def _end(result: str, record: "dict[str, object]", status: int) -> None:
    """Write the record to `result`, and end this process with the script's exit status or signal."""
    import json
    import signal

    with open(result, "w") as stream:
        json.dump(record, stream)
    if os.WIFSIGNALED(status):
        if os.WTERMSIG(status) != signal.SIGKILL:
            signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))


def _wait_until_sampling(output: int) -> str:
    """Wait until a py-spy says that it is sampling, and return an empty string.

    If it ends instead, return its output.
    """
    printed = b""
    while piece := os.read(output, 4096):
        printed += piece
        if b"Control-C" in printed:
            return ""
    return os.fsdecode(printed).strip() or "py-spy ended without a word"
