"""Run steps at the same time, one on each core. Steps of one sequence, such as a case's rounds, keep their order."""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from pipeline.measure.cores import Cores

_ABORT_EVERY_S = 0.1


class Step(NamedTuple):
    sequence: Hashable
    run: Callable[[], None]


def run_in_threads(steps: Sequence[Step], cores: Cores, abort_programs: Callable[[], None]) -> None:
    """Run each step, with the lock of `cores` held. The caller must hold that lock.

    After an error or an interruption, the programs that still run are ended. Their rounds are not stored.
    """
    pending = list(steps)
    busy: set[Hashable] = set()
    errors: list[BaseException] = []
    running = min(cores.count, len({step.sequence for step in steps}))

    def next_step() -> Step | None:
        # A thread that finds only busy sequences may end: the threads that have those take their other steps.
        place = next((place for place, step in enumerate(pending) if step.sequence not in busy), None)
        return None if errors or place is None else pending.pop(place)

    def work() -> None:
        nonlocal running
        with cores.lock:
            try:
                while step := next_step():
                    busy.add(step.sequence)
                    step.run()
                    busy.remove(step.sequence)
            except BaseException as error:
                errors.append(error)
            running -= 1
            cores.lock.notify_all()

    for _ in range(running):
        threading.Thread(target=work, daemon=True).start()
    try:
        cores.lock.wait_for(lambda: errors or not running)
    except BaseException as error:
        errors.append(error)
    while running:
        cores.close()
        # A thread may have been about to start a program, so this is repeated.
        abort_programs()
        cores.lock.wait(_ABORT_EVERY_S)
    if errors:
        raise errors[0]
