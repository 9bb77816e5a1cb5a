"""How far the measuring has come: a bar on a terminal, plain lines elsewhere."""

import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean

from pipeline.measure.pairing.choice import settled_in_advance
from pipeline.measure.work import Round
from pipeline.model.names import plural
from pipeline.model.runs import Case, Kind

_LINE_EVERY_S = 10
# For the estimate of the time left, a trial of lockstep is taken to be this many rounds.
_ROUNDS_OF_A_TRIAL = 5
# A round that took less than this share of the previous one's time is taken to have run earlier, in the trial.
_FAR_QUICKER = 0.05


class Progress:
    """Counts the finished runs, and estimates the time left from the latest round of each case."""

    def __init__(self) -> None:
        self._seconds: dict[tuple[Case, Kind], float] = {}
        self._left: Counter[tuple[Case, Kind]] = Counter()
        self._total = 0
        self.at_once = 1
        """How many workers are running."""
        self._said = ""
        self._last = self._last_line = time.monotonic()
        self._bar = None
        if sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            # Redrawn between runs only: a refreshing thread would compete with the measured program.
            self._bar = progress.Progress(
                progress.BarColumn(),
                progress.TextColumn("{task.description}", markup=False),
                console=Console(stderr=True),
                auto_refresh=False,
                transient=True,
            )
            self._task = self._bar.add_task("warming up")

    def expect(self, rounds: Sequence[Round]) -> None:
        """Add these rounds to the work that is left."""
        for planned in rounds:
            self._left[planned.task.case, planned.kind] += len(planned.order)
            self._total += len(planned.order)
        self._last = time.monotonic()
        if self._bar:
            self._bar.start()

    def finished(self, planned: Round, taken_s: float | None = None) -> None:
        """Count a round as done. Without `taken_s`, it is taken to have lasted since the previous round ended."""
        now, key = time.monotonic(), (planned.task.case, planned.kind)
        # The first bare round of a case also holds its warm-up, and may hold a trial of lockstep.
        is_first = planned.kind == "bare" and key not in self._seconds
        has_trial = not (planned.earlier_choice or settled_in_advance(planned.task.pairing))
        runs = len(planned.order)
        if is_first:
            runs *= (1 + _ROUNDS_OF_A_TRIAL) if has_trial else 2
        run_s = (now - self._last if taken_s is None else taken_s) / runs
        # A round that the trial has run already takes no time, and says nothing about the others.
        if run_s > _FAR_QUICKER * self._seconds.get(key, 0):
            self._seconds[key] = run_s
        self._last = now
        self._left[key] -= len(planned.order)
        done = self._total - self._left.total()
        usual = fmean(self._seconds.values())
        left_s = sum(count * self._seconds.get(other, usual) for other, count in self._left.items()) / self.at_once
        # More rounds may follow, for an undecided test or for its cause, so the last run is not called the end.
        left = f", about {_duration(left_s)} left" if done < self._total else " so far"
        doing = "measuring" if planned.kind == "bare" else "profiling"
        text = f"{done}/{plural(self._total, 'run')}{left}: {doing} {key[0]}, round {planned.number}"
        if not planned.task.warms_up and planned.kind == "bare":
            # A question to the sides is announced by whoever asks it.
            return
        if self._bar:
            self._bar.update(self._task, completed=done, total=self._total, description=text, refresh=True)
        elif now - self._last_line > _LINE_EVERY_S or done == self._total:
            self._last_line = now
            print(text, file=sys.stderr, flush=True)

    def preparing(self, done: int, total: int) -> None:
        """Show how many cases are ready for their rounds. That time is left out of the estimate of the time left."""
        self.say(f"{done}/{plural(total, 'test')} warmed up")
        self._last = time.monotonic()

    def say(self, text: str) -> None:
        """Show a passing status, such as why no round is running."""
        if self._bar:
            self._bar.update(self._task, description=text, refresh=True)
        elif text != self._said and time.monotonic() - self._last_line > _LINE_EVERY_S:
            self._said, self._last_line = text, time.monotonic()
            print(text, file=sys.stderr, flush=True)

    def tell(self, text: str) -> None:
        """Print a permanent line. Use this in place of logging, since the bar would draw over a log message."""
        if self._bar:
            self._bar.console.out(text, highlight=False)
        else:
            print(text, file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


@contextmanager
def showing_progress() -> Iterator[Progress]:
    progress = Progress()
    try:
        yield progress
    finally:
        progress.close()


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
