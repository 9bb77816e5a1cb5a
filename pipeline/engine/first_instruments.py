"""Prepare the instruments that run from the start of an experiment, without waiting for a verdict."""

from pipeline.engine.conditions import Conditions
from pipeline.instruments import choosing, table
from pipeline.instruments.protocol import CaseSoFar, WatchedProgram
from pipeline.measure.work import Command, Profiling
from variants.build import linking
from variants.build.builds import Build
from variants.system.errors import UsageError


class FirstInstruments:
    """`chosen` is the value of --profiler, or None if nothing is to be profiled."""

    def __init__(self, chosen: str | None, conditions: Conditions, *, has_baseline: bool) -> None:
        self._chosen = chosen
        self._names = choosing.from_the_start(chosen, has_baseline=has_baseline) if chosen else []
        self._preparer = choosing.Preparer(conditions.workdir, conditions.instrument_args)
        self._is_choice_used = False
        self.warnings: list[str] = []

    def profiling(self, command: Command, build: Build) -> Profiling | None:
        """Return what the instruments need in order to watch a side's command, or None if none is ever to."""
        if command.profiling:
            # The caller has prepared the instruments itself.
            self._is_choice_used = True
            return command.profiling
        if not self._chosen or not command.is_profiled or command.missing:
            return None
        program = _watched(command, build)
        if self._chosen != choosing.AUTO:
            ready = self._preparer.prepare(program, self._names)
            if ready.unavailable:
                raise UsageError(f"--profiler {self._chosen} cannot be used. {choosing.reasons(ready.unavailable)}")
            self._is_choice_used |= bool(ready.settings)
            return Profiling(program, {} if command.single_benchmark else ready.settings)
        if command.single_benchmark:
            return Profiling(program, {})
        ready = self._preparer.prepare_or_replace(program, self._names)
        if ready.unavailable:
            self._warn(program, ready)
        return Profiling(program, ready.settings)

    def _warn(self, program: WatchedProgram, ready: choosing.Ready) -> None:
        on_a_change = choosing.wanted_for(CaseSoFar(changed=frozenset({"time"})))
        others = list(self._preparer.prepare(program, on_a_change).settings)
        remaining = f"only {choosing.titles(others)}" if others else "no profiler"
        warning = f"Timings are not affected, but {remaining} can find hotspots."
        reasons = choosing.reasons(ready.unavailable)
        text = f"{reasons} {warning}" if reasons.endswith(".") else f"{warning} {reasons}"
        self.warnings += [text] * (text not in self.warnings)

    def check_the_choice(self) -> None:
        """Raise UsageError if --profiler names an instrument that can watch none of the commands."""
        if self._chosen and self._chosen != choosing.AUTO and not self._is_choice_used:
            profiler = table.instrument(self._chosen).profiler
            code = "a Python script or module" if profiler.code == "python" else "compiled code of the project"
            raise UsageError(
                f"--profiler {self._chosen} cannot be used: no test runs {code} in a way that it can profile. "
                "Leave the flag out, and each test gets the profiler that suits it."
            )


def _watched(command: Command, build: Build) -> WatchedProgram:
    products = [] if build.folder == build.source else [build.folder]
    if build.environment and build.installed:
        environment = build.environment.python.parent.parent
        for name in sorted(linking.extensions(environment)):
            products += environment.glob(f"lib/*/site-packages/{name}.*so")
    python = build.environment if command.is_script else None
    return WatchedProgram(build.source, python, tuple(products), command.is_go_benchmark)
