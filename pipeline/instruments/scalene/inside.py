"""Start Scalene in the script's own process, and have it write its report when the script ends."""

from __future__ import annotations

import atexit
import json
import os
from typing import TYPE_CHECKING

from pipeline.instruments.scalene.session import Session

if TYPE_CHECKING:
    from pipeline.instruments.python.launcher import OwnImports


def start(own_imports: OwnImports, settings: str, result: str, argv: list[str]) -> None:
    """Set Scalene up and start it. The launcher calls this just before the script's first line."""
    options, pid, real_exit = json.loads(settings), os.getpid(), os._exit
    own_imports.path.insert(0, options["overlay"])
    own_imports.names |= {entry.partition(".")[0] for entry in os.listdir(options["overlay"])} - {"scalene"}
    with own_imports:
        session = Session(options["root"], result, options["args"])
        own_imports.keep_shadowed_modules()

    def finish() -> None:
        if os.getpid() == pid:
            session.stop()
            with own_imports:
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
