"""Run the rounds of several cases at the same time, each case's in their order."""

import threading
from collections.abc import Callable, Sequence

from pipeline.measure.cores import Cores
from pipeline.measure.work import Round
from pipeline.model.runs import Case

_ABORT_EVERY_S = 0.1


def run_in_threads(
    rounds: Sequence[Round], run: Callable[[Round], None], cores: Cores, abort_programs: Callable[[], None]
) -> None:
    """Call `run` for each round, with the lock of `cores` held. The caller must hold that lock.

    After an error or an interruption, the programs that still run are ended. Their rounds are not stored.
    """
    pending = list(rounds)
    busy: set[Case] = set()
    errors: list[BaseException] = []
    running = min(cores.count, len({planned.task.case for planned in rounds}))

    def next_round() -> Round | None:
        # A thread that finds only busy cases may end: the threads that have those cases take their other rounds.
        place = next((place for place, planned in enumerate(pending) if planned.task.case not in busy), None)
        return None if errors or place is None else pending.pop(place)

    def work() -> None:
        nonlocal running
        with cores.lock:
            try:
                while planned := next_round():
                    busy.add(planned.task.case)
                    run(planned)
                    busy.remove(planned.task.case)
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
