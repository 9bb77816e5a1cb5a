"""Run a script under a profiler as Python would run it: `python launcher.py MODULE SETTINGS RESULT SCRIPT ARGS...`.

MODULE names a module of the instrument. Its function `start` is called just before the script's first line, with
`OwnImports`, SETTINGS, RESULT and the script's name and arguments. As for Python itself, `-m NAME` may stand in place
of the script.

The profilers' own commands will not do: they reorder arguments, change or lose the exit status, replace `python` for
child processes, or miss the start of the run. This file runs in the target's interpreter. Until `OwnImports` has
replaced `sys.path`, it imports only what Python starts with, since any other name might be one of the target's modules.
"""

import os
import sys

_AT_START = frozenset(sys.modules)
_HOME = os.path.abspath(os.path.join(__file__, *[os.pardir] * 4))
_STANDARD = os.path.dirname(os.path.dirname(os.__file__))


class OwnImports:
    """A context inside which imports find the profiler's packages and ours, and not the target's of the same names."""

    def __init__(self, script_folder: str) -> None:
        python_path = set(os.environ.get("PYTHONPATH", "").split(os.pathsep))
        self._their_folders = [script_folder, *filter(None, python_path)]
        standard = [entry for entry in sys.path[1:] if entry.startswith(_STANDARD) and entry not in python_path]
        self.path = [*(entry for entry in standard if "-packages" not in entry), _HOME]
        self.names = {"pipeline"}
        """The top-level packages and modules that we import separately from the script, which never sees our copies."""
        self._modules = self._take()

    def keep_shadowed_modules(self) -> None:
        """Add to `names` each module that we have imported and of which the target has a namesake.

        The script then imports the target's module, and not the standard one that we loaded.
        """
        loaded = {name.partition(".")[0] for name in set(sys.modules) - _AT_START} - set(sys.builtin_module_names)
        for name in loaded - _AT_START:
            paths = (os.path.join(folder, name) for folder in self._their_folders)
            if any(os.path.isfile(f"{path}.py") or os.path.isfile(f"{path}/__init__.py") for path in paths):
                self.names.add(name)

    def _take(self) -> "dict[str, object]":
        """Remove the modules with one of our `names` from `sys.modules`, and return them."""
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


def main() -> None:
    instrument, settings, result, *argv = sys.argv[1:]
    module = argv[1] if argv[0] == "-m" else ""
    script = os.path.join(os.getcwd(), argv[0])
    args = argv[2:] if module else argv[1:]
    their_path = [os.getcwd() if module else os.path.dirname(os.path.realpath(script)), *sys.path[1:]]
    program = type(sys)("__main__")
    vars(program).update(__file__=script, __cached__=None, __annotations__={}, __builtins__=sys.modules["builtins"])
    program.__loader__ = sys.modules["_frozen_importlib_external"].SourceFileLoader("__main__", script)
    own_imports = OwnImports(their_path[0])
    with own_imports:
        start = __import__(instrument, fromlist=["start"]).start
    start(own_imports, settings, result, [module or argv[0], *args])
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
        # Report the error as Python would, without the launcher's frame.
        trace = error.__traceback__.tb_next if error.__traceback__ else None
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        sys.exit(1)


if __name__ == "__main__":
    main()
