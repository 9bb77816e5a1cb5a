"""Run rounds on this host and store each run at once. Every executor uses this."""

import errno
import os
import shutil
import socket
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from pipeline.measure import output
from pipeline.measure.environment import base_environment, environment
from pipeline.measure.profilers import profiling
from pipeline.measure.schedule import first_cpu, stops_task
from pipeline.measure.work import SCRATCH, Command, Finished, Input, Round, Site, lay_out
from pipeline.model.runs import Case, Kind, Run
from pipeline.secrets import Masker
from pipeline.store import recordings
from variants.system.cache import digest
from variants.system.files import remove
from variants.system.process import Outcome, Supervisor, end_of

# Two different outputs are enough to show that output varies.
_OUTPUTS_KEPT = 2
_NEARLY_FULL_BYTES = 1 << 20


@contextmanager
def start_worker(site: Site) -> Iterator["Worker"]:
    sitting = recordings.new_id()
    try:
        with Supervisor() as supervisor:
            yield Worker(site, sitting, supervisor)
    finally:
        remove(site.scratch / sitting)


class Worker:
    """One sitting: only runs of the same worker are ever paired."""

    def __init__(self, site: Site, sitting: str, supervisor: Supervisor) -> None:
        self._site, self._sitting, self._supervisor = site, sitting, supervisor
        self._log = recordings.RunLog(site.store, site.experiment_id, sitting)
        self._blobs = recordings.Blobs(site.store)
        self._folder = site.scratch / sitting
        self._scratch, self._stdout, self._stderr = (self._folder / name for name in ("run", "stdout", "stderr"))
        self._base_env = base_environment(site.pycache)
        self._warm: set[tuple[object, ...]] = set()
        self._stopped: set[tuple[Case, Kind, str]] = set()
        self._outputs: dict[tuple[Case, str], set[str]] = defaultdict(set)
        self._maskers: dict[str, Masker] = {}

    def run(self, rounds: Sequence[Round], after_each: Callable[[Round], None] = lambda _: None) -> None:
        for planned in rounds:
            self._warm_up(planned)
            variants = [variant for variant in planned.order if self._is_able(planned, variant)]
            for variant in variants:
                self._store(self._once(planned, variant))
            if variants:
                self._log.close_round()
            after_each(planned)

    def _is_able(self, planned: Round, variant: str) -> bool:
        case = planned.task.case
        return self._stopped.isdisjoint({(case, "bare", variant), (case, planned.kind, variant)})

    def _store(self, runs: list[Run]) -> None:
        self._log.add(runs)
        self._stopped.update((run.case, run.kind, run.variant) for run in runs if stops_task(run))

    def _warm_up(self, planned: Round) -> None:
        """One untimed run writes the bytecode and fills the caches. Only a failure is kept."""
        for variant in planned.order:
            key, settings = (planned.task.case, variant), planned.task.commands[variant].profiling
            if key not in self._warm and self._is_able(planned, variant):
                self._warm.add(key)
                runs = self._once(replace(planned, kind="bare", number=0), variant)
                failed = [run for run in runs if stops_task(run) or run.status in ("failed", "timeout")]
                if failed:
                    self._store(failed)
                    self._log.close_round()
            if planned.kind == "scalene" and settings and (settings.overlay,) not in self._warm:
                # Scalene's own bytecode, which would otherwise be compiled during the first side's turn.
                self._warm.add((settings.overlay,))
                self._start(profiling.warm_up_argv(planned.task.commands[variant]), planned, variant, ())

    def _once(self, planned: Round, variant: str) -> list[Run]:
        task, command = planned.task, planned.task.commands[variant]
        run = Run(*task.case, variant, planned.number, self._sitting, planned.kind)
        run = replace(run, host=socket.gethostname(), started_at=round(time.time(), 3))
        if command.missing:
            return [replace(run, status="missing", reason=command.missing)]
        inputs = command.inputs
        if command.setup:
            prepared = self._folder / digest(task.case, variant)
            if not prepared.exists():
                outcome = self._start(command.setup, planned, variant, inputs)
                if not outcome.ok:
                    return [self._failed(run, command, outcome, "its untimed set-up ")]
                self._scratch.rename(prepared)
            inputs = (Input(prepared, "."),)
        if planned.kind == "scalene":
            return [self._profiled(run, planned, inputs)]
        outcome = self._start(command.argv, planned, variant, inputs)
        if outcome.ok:
            values = {"wall_s": outcome.wall_s, "cpu_s": outcome.cpu_s, "peak_rss_mb": outcome.peak_rss_mb}
            run = replace(run, values=values, blobs=self._kept_output(planned, variant, outcome))
        else:
            run = self._failed(run, command, outcome)
        if command.collect:
            clean = partial(self._clean, run=run, command=command)
            runs = command.collect(Finished(run, outcome, self._scratch, self._stdout, self._blobs, clean))
            return [replace(one, stderr=clean(one.stderr)) if one.stderr else one for one in runs]
        return [run]

    def _profiled(self, run: Run, planned: Round, inputs: Sequence[Input]) -> Run:
        command = planned.task.commands[run.variant]
        result = self._folder / "profile.json"
        argv = profiling.scalene_argv(command, result, viewable=planned.number == 1)
        result.unlink(missing_ok=True)
        outcome = self._start(argv, planned, run.variant, inputs)
        if not outcome.ok:
            return self._failed(run, command, outcome)
        return profiling.with_profile(run, result, self._blobs, lambda text: self._clean(text, run, command))

    def _start(self, argv: Sequence[str], planned: Round, variant: str, inputs: Sequence[Input]) -> Outcome:
        for folder in (self._scratch, self._folder / "tmp"):
            remove(folder)
            folder.mkdir(parents=True)
        lay_out(inputs, self._scratch)

        def placed(text: str) -> str:
            return text.replace(f"{SCRATCH}/..", str(self._folder)).replace(SCRATCH, str(self._scratch))

        env = environment(self._base_env, planned, variant, self._site.seed)
        outcome = self._supervisor.run(
            [placed(word) for word in argv],
            cwd=self._scratch / placed(planned.task.commands[variant].cwd),
            env={name: placed(value) for name, value in env.items()},
            stdout=self._stdout,
            stderr=self._stderr,
            timeout_s=planned.task.timeout_s * (profiling.TIME_ALLOWANCE if planned.kind == "scalene" else 1),
            cpus=self._site.cpus,
            first_cpu=first_cpu(self._site.cpus or os.sched_getaffinity(0), self._site.seed, planned.number),
        )
        if not outcome.ok and shutil.disk_usage(self._folder).free < _NEARLY_FULL_BYTES:
            # That is our failure, not the variant's, and a resumed run must repeat it.
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self._folder))
        return outcome

    def _failed(self, run: Run, command: Command, outcome: Outcome, subject: str = "") -> Run:
        # Some programs, rocprof-compute among them, log their errors to stdout.
        stderr = end_of(self._stderr) or end_of(self._stdout)
        hint = "If it only needs longer, raise --timeout." if outcome.timed_out else command.failure_hint
        if "ModuleNotFoundError" in stderr:
            hint = "If that is a package, add it to the requirements, or give a ready interpreter with --python."
        return replace(
            run,
            status="timeout" if outcome.timed_out else "failed",
            reason=f"{subject}{outcome.reason}. {hint}".strip(),
            stderr=self._clean(stderr, run, command),
        )

    def _kept_output(self, planned: Round, variant: str, outcome: Outcome) -> dict[str, str]:
        task = planned.task
        if not task.check_output or outcome.stdout_cut or planned.number == 0:
            return {}
        command = task.commands[variant]
        text = output.normalised(self._stdout.read_bytes(), self._paths(command), task.ignore_output)
        content = self._masker(variant, command)(text).encode()
        seen = self._outputs[task.case, variant]
        name = recordings.blob_digest(content)
        if name not in seen and len(seen) < _OUTPUTS_KEPT:
            seen.add(self._blobs.add(content))
        return {"output": name}

    def _clean(self, text: str, run: Run, command: Command) -> str:
        return self._masker(run.variant, command)(output.plain(text, self._paths(command)))

    def _paths(self, command: Command) -> dict[str, str]:
        return {**command.paths, str(self._scratch): "{scratch}", str(self._folder / "tmp"): "{tmp}"}

    def _masker(self, variant: str, command: Command) -> Masker:
        if variant not in self._maskers:
            self._maskers[variant] = Masker(command.env)
        return self._maskers[variant]
