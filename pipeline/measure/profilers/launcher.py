"""Run a script under a profiler as Python would run it: `python launcher.py PROFILER SETTINGS RESULT SCRIPT ARGS...`.

As for Python itself, `-m MODULE` may stand in place of the script.

Neither profiler's own command will do. Scalene's reorders arguments, changes exit statuses and replaces `python` for
child processes; py-spy's loses the exit status and the start of the run. This runs in the target's interpreter. Until
the path is ours it imports only what Python starts with, since any other name might be one of the target's modules.
"""

import os
import sys

_AT_START = frozenset(sys.modules)
_HOME = os.path.abspath(os.path.join(__file__, *[os.pardir] * 4))
_STANDARD = os.path.dirname(os.path.dirname(os.__file__))


class _Apart:
    """Inside it, Scalene's packages and ours take the place of the target's, which may have the same names."""

    def __init__(self) -> None:
        given = set(os.environ.get("PYTHONPATH", "").split(os.pathsep))
        standard = [entry for entry in sys.path[1:] if entry.startswith(_STANDARD) and entry not in given]
        self.path = [*(entry for entry in standard if "-packages" not in entry), _HOME]
        self.names = {"pipeline"}
        self._modules = self._take()

    def _take(self) -> "dict[str, object]":
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in self.names}

    def __enter__(self) -> None:
        self._theirs, self._their_path = self._take(), sys.path
        sys.modules.update(self._modules)  # type: ignore[arg-type]
        sys.path = self.path[:]
        # Our modules have their bytecode beside them, and need not be compiled anew for every work folder.
        self._their_prefix, sys.pycache_prefix = sys.pycache_prefix, None

    def __exit__(self, *_: object) -> None:
        self._modules = self._take()
        sys.modules.update(self._theirs)  # type: ignore[arg-type]
        sys.path, sys.pycache_prefix = self._their_path, self._their_prefix


def _shadowed(folders: "list[str]") -> "set[str]":
    """The standard modules that we imported, and of which the target has its own."""
    loaded = {name.partition(".")[0] for name in set(sys.modules) - _AT_START} - set(sys.builtin_module_names)
    paths = [(name, os.path.join(folder, name)) for folder in folders for name in loaded - _AT_START]
    return {name for name, path in paths if os.path.isfile(f"{path}.py") or os.path.isfile(f"{path}/__init__.py")}


def _start_scalene(settings: str, result: str, argv: "list[str]", first_on_path: str) -> None:
    apart, pid, real_exit = _Apart(), os.getpid(), os._exit
    with apart:
        import atexit
        import json

        from pipeline.measure.profilers.inside_scalene import Session

    given = json.loads(settings)
    apart.path.insert(0, given["overlay"])
    apart.names |= {entry.partition(".")[0] for entry in os.listdir(given["overlay"])} - {"scalene"}
    with apart:
        session = Session(given["root"], result, given["scalene_args"])
        apart.names |= _shadowed([first_on_path, *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))])

    def finish() -> None:
        if os.getpid() == pid:
            session.stop()
            with apart:
                session.write(argv)

    def exit_at_once(status: int) -> None:
        try:
            finish()
        finally:
            real_exit(status)

    os._exit = exit_at_once  # type: ignore[assignment]
    # Registered before the script's own handlers, so it runs after them and after its threads.
    atexit.register(finish)
    session.start()


def _start_py_spy(settings: str, result: str) -> None:
    rate, _, program = settings.partition(" ")
    with _Apart():
        from pipeline.measure.profilers.inside_py_spy import go_on_watched

        go_on_watched(program, rate, result)


def main() -> None:
    profiler, settings, result, *argv = sys.argv[1:]
    module = argv[1] if argv[0] == "-m" else ""
    script, args = os.path.join(os.getcwd(), argv[0]), argv[1 + bool(module) :]
    their_path = [os.getcwd() if module else os.path.dirname(os.path.realpath(script)), *sys.path[1:]]
    program = type(sys)("__main__")
    vars(program).update(__file__=script, __cached__=None, __annotations__={}, __builtins__=sys.modules["builtins"])
    program.__loader__ = sys.modules["_frozen_importlib_external"].SourceFileLoader("__main__", script)
    if profiler == "scalene":
        _start_scalene(settings, result, [module or argv[0], *args], their_path[0])
    else:
        _start_py_spy(settings, result)
    sys.modules["__main__"], sys.argv, sys.path = program, [argv[0], *args], their_path
    if hasattr(sys, "orig_argv"):
        sys.orig_argv[1:] = argv
    try:
        if module:
            import runpy

            # What `python -m` calls. `run_module` would run it in a namespace that pickle cannot find.
            runpy._run_module_as_main(module)  # type: ignore[attr-defined]
        else:
            with open(script, "rb") as stream:
                source = stream.read()
            exec(compile(source, script, "exec", dont_inherit=True), vars(program))
    except Exception as error:
        # As Python reports it, without this frame.
        trace = error.__traceback__.tb_next if error.__traceback__ else None
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        sys.exit(1)


if __name__ == "__main__":
    main()
