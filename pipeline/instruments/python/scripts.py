"""Start a Python script through `launcher.py`."""

from pathlib import Path

from pipeline.instruments.protocol import ProfiledRun

LAUNCHER = Path(__file__).resolve().with_name("launcher.py")


def launched(run: ProfiledRun, module: str, settings: str) -> tuple[str, ...]:
    """Return the run's command with the launcher put before its script.

    The launcher imports `module`, and passes `settings` to the function `start` there.
    """
    python, *script = run.argv
    return (python, str(LAUNCHER), module, settings, str(run.result), *script)


def script_arguments(run: ProfiledRun) -> tuple[str, ...]:
    return run.argv[3 if run.argv[1] == "-m" else 2 :]
