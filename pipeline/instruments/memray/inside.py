"""Start memray in the script's own process, and write what each call stack held at the peak when the script ends."""

from __future__ import annotations

import atexit
import glob
import json
import os
from collections import Counter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.instruments.python.launcher import OwnImports


def start(own_imports: OwnImports, overlay: str, result: str, argv: list[str]) -> None:
    """Start memray from the folder `overlay`. The launcher calls this just before the script's first line."""
    pid, real_exit, folder = os.getpid(), os._exit, os.getcwd()
    own_imports.path.insert(0, overlay)
    own_imports.names |= {entry.partition(".")[0] for entry in os.listdir(overlay)}
    with own_imports:
        import memray

        own_imports.keep_shadowed_modules()
        # In this format, memray keeps its counts in memory and writes only the sums. Each forked child adds a file.
        only_sums = memray.FileFormat.AGGREGATED_ALLOCATIONS
        tracker = memray.Tracker(f"{result}.memray", file_format=only_sums, follow_fork=True)

    def finish() -> None:
        atexit.unregister(finish)
        os._exit = real_exit
        tracker.__exit__(None, None, None)
        if os.getpid() == pid:
            with own_imports:
                processes = [_held_at_the_peak(memray, file) for file in glob.glob(f"{glob.escape(result)}.memray*")]
            # A test's peak memory is that of its largest process.
            held = max(processes, key=lambda process: sum(process.values()))
            with open(result, "w", encoding="ascii") as stream:
                json.dump({"folder": folder, "held": list(held.items())}, stream)

    def exit_at_once(status: int) -> None:
        try:
            finish()
        finally:
            real_exit(status)

    os._exit = exit_at_once  # type: ignore[assignment]
    # Registered before the script's own handlers, so it runs after them and after its threads.
    atexit.register(finish)
    with own_imports:
        tracker.__enter__()


def _held_at_the_peak(memray: Any, file: str) -> Counter[tuple[tuple[str, str, int], ...]]:
    """Return the bytes by call stack. A frame is a function, a file and a line, and the outermost comes first."""
    held: Counter[tuple[tuple[str, str, int], ...]] = Counter()
    try:
        for record in memray.FileReader(file).get_high_watermark_allocation_records(merge_threads=True):
            held[tuple(reversed(record.stack_trace()))] += record.size
    except OSError:
        # A child that was killed, or that replaced itself with another program, leaves a file without its sums.
        return Counter()
    return held
