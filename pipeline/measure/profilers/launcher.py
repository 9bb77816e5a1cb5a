"""Run a script under Scalene so that the script cannot tell: `python launcher.py SETTINGS SCRIPT ARGS...`.

As for Python itself, `-m MODULE` may stand in place of the script.

Scalene's own command reorders arguments, changes exit statuses and signal handlers, replaces `python` for child
processes, and hides the time spent waiting for them. So Scalene is only set up by its own `main`, and samples a
script that we start as Python would. This runs in the target's interpreter (3.9 or later). Until the path is ours
it imports only what Python starts with, since any other name might be one of the target's modules.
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
        self.path = [entry for entry in standard if "-packages" not in entry]
        self.names = {"pipeline"}
        self._modules: dict[str, object] = {}

    def _take(self) -> "dict[str, object]":
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in self.names}

    def __enter__(self) -> None:
        self._theirs, self._their_path = self._take(), sys.path
        sys.modules.update(self._modules)  # type: ignore[arg-type]
        sys.path = self.path[:]

    def __exit__(self, *_: object) -> None:
        self._modules = self._take()
        sys.modules.update(self._theirs)  # type: ignore[arg-type]
        sys.path = self._their_path


def _shadowed(folders: "list[str]") -> "set[str]":
    """The standard modules that we imported, and of which the target has its own."""
    loaded = {name.partition(".")[0] for name in set(sys.modules) - _AT_START} - set(sys.builtin_module_names)
    paths = [(name, os.path.join(folder, name)) for folder in folders for name in loaded - _AT_START]
    return {name for name, path in paths if os.path.isfile(f"{path}.py") or os.path.isfile(f"{path}/__init__.py")}


def main() -> None:
    argv, apart = sys.argv[2:], _Apart()
    script, pid, real_exit = os.path.join(os.getcwd(), argv[0]), os.getpid(), os._exit
    module = argv[1] if argv[0] == "-m" else ""
    their_path = [os.getcwd() if module else os.path.dirname(os.path.realpath(script)), *sys.path[1:]]
    with apart:
        import atexit
        import builtins
        import gc
        import json
        import runpy
        from importlib.machinery import SourceFileLoader

        sys.path.append(_HOME)
        from pipeline.measure.profilers.session import RefusedError, Session

    settings = json.loads(sys.argv[1])
    apart.path.insert(0, settings["overlay"])
    apart.names |= {entry.partition(".")[0] for entry in os.listdir(settings["overlay"])} - {"scalene"}

    def write(document: "dict[str, object]") -> None:
        with open(settings["result"], "w") as stream:
            stream.write(json.dumps(document))

    with apart:
        try:
            session = Session(settings["root"], settings["result"], settings["scalene_args"])
        except RefusedError as error:
            write({"refused": str(error)})
            sys.exit(f"Scalene refused {' '.join(settings['scalene_args'])}: {error}")
        apart.names |= _shadowed([their_path[0], *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))])

    def finish() -> None:
        if os.getpid() == pid:
            if not session.is_sampling():
                write({"lost": True})
                return
            record = {**session.stop(), "args": argv[1 + bool(module) :]}
            with apart:
                write(
                    {
                        **(
                            session.report([program.__file__ or script, *argv[2:]] if module else argv)
                            if settings["viewable"]
                            else {}
                        ),
                        "perf_compare": record,
                    }
                )

    def exit_at_once(status: int) -> None:
        try:
            finish()
        finally:
            real_exit(status)

    program = type(sys)("__main__")
    vars(program).update(__file__=script, __cached__=None, __annotations__={}, __builtins__=builtins)
    program.__loader__ = SourceFileLoader("__main__", script)
    sys.modules["__main__"], sys.argv, sys.path = program, [argv[0], *argv[1 + bool(module) :]], their_path
    os._exit = exit_at_once  # type: ignore[assignment]
    if hasattr(sys, "orig_argv"):
        sys.orig_argv[1:] = argv
    # Registered before the script's own handlers, so it runs after them and after its threads.
    atexit.register(finish)
    # Or each of the program's full collections would have to walk Scalene's objects too.
    gc.freeze()
    session.start()
    try:
        if module:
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
