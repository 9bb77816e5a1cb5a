"""Run one benchmark of a harness alone, to profile it.

Left to itself, a harness runs a benchmark for the same time however slow it is, and a profile of that shows no change.
So every side is given the same number of iterations. Each profile also notes how many it really covers.
"""

import json
import math
import posixpath
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from pipeline.instruments.protocol import NoProfileError
from pipeline.measure.work import SCRATCH, Benchmark, Command, Profiling
from pipeline.model.hotspots import Profile, Stack
from pipeline.targets.harness_commands import exactly, with_flags
from variants.system.text import decode_output

_PYTEST_DRIVER = Path(__file__).resolve().with_name("pytest_driver.py")
_PYTEST_RECORD = "perf-compare-calls.json"
# How long the slowest side's iterations should take. Go's profiler takes few samples a second.
_DURATION_S, _GO_DURATION_S = 0.7, 2.0
# Google Benchmark aims this far beyond the time that it is given.
_GOOGLE_OVERSHOOT = 1.4
_GO_SWITCHES = re.compile(r"--?(?:v|a|x|n|benchmem|short|race|msan|asan|trimpath|json|cover|failfast|work)")


def _iterations(benchmark: Benchmark, duration_s: float) -> int:
    return math.ceil(duration_s / max(benchmark.slowest_s, 1e-9))


def _google(command: Command, profiling: Profiling, benchmark: Benchmark) -> Command:
    iterations = _iterations(benchmark, _DURATION_S)
    # A library that takes no count gets a time in proportion to this side's speed, which comes to nearly that count.
    length = (
        f"{iterations}x" if benchmark.takes_a_count else f"{iterations * benchmark.seconds / _GOOGLE_OVERSHOOT:.6f}"
    )
    settings = {
        "benchmark_filter": f"^{exactly(benchmark.name)}$",
        "benchmark_min_time": length,
        "benchmark_repetitions": "1",
        # At this level, the library logs the iterations of each of its attempts.
        "v": "2",
    }
    flags = [f"--{name}={value}" for name, value in settings.items()]
    command = with_flags(command, flags, **{name.upper(): value for name, value in settings.items()})
    counted = partial(_counted_by_google, benchmark.name)
    return replace(command, profiling=replace(profiling, harness_namespace="benchmark::", counted=counted))


def _counted_by_google(name: str, profile: Profile, scratch: Path, stderr: Path) -> Profile:
    attempts = re.findall(r"Running (.+) for (\d+)$", decode_output(stderr.read_bytes()), re.MULTILINE)
    if {logged for logged, _ in attempts} != {name}:
        raise NoProfileError(
            "The benchmark could not be run alone. Have the test's command start the program itself, not a script."
        )
    return replace(profile, iterations=sum(int(count) for _, count in attempts))


def _pytest(command: Command, profiling: Profiling, benchmark: Benchmark) -> Command | None:
    if profiling.program.python is None or command.argv[1:3] != ("-m", "pytest"):
        return None
    ours = (
        str(_PYTEST_DRIVER),
        benchmark.name,
        str(_iterations(benchmark, _DURATION_S)),
        f"{SCRATCH}/{_PYTEST_RECORD}",
    )
    argv = (command.argv[0], *ours, *command.argv[3:])
    return replace(command, argv=argv, profiling=replace(profiling, counted=_counted_by_pytest))


def _counted_by_pytest(profile: Profile, scratch: Path, stderr: Path) -> Profile:
    """Keep only the stacks below the test's call of `benchmark`. Imports and fixtures are not timed."""
    if not (scratch / _PYTEST_RECORD).exists():
        raise NoProfileError("The test did not call its benchmark fixture when it ran alone.")
    record = json.loads((scratch / _PYTEST_RECORD).read_bytes())
    if profile.profiler.code != "python":
        return replace(profile, iterations=record["calls"])

    def is_timed(stack: Stack) -> bool:
        return any(
            (posixpath.basename(frame.file), frame.line) == (record["file"], record["line"]) for frame in stack.frames
        )

    stacks = tuple(filter(is_timed, profile.stacks))
    elapsed_s = sum(stack.seen_s + stack.child_s for stack in stacks)
    return replace(profile, stacks=stacks, elapsed_s=elapsed_s, unseen_share=0.0, args=(), iterations=record["calls"])


def _go(command: Command, profiling: Profiling, benchmark: Benchmark) -> Command | None:
    program, *args = command.argv
    parts = re.fullmatch(r"(?:(.+?)\.)?(Benchmark.*?)(-\d+)?", benchmark.name)
    if not parts:
        return None
    package, name, ending = parts.groups("")
    # Go matches each part of the name by itself. The ending may be GOMAXPROCS, which is not matched, or the name's own.
    pattern = "$/^".join(map(exactly, name.split("/"))) + (f"({ending})?" if ending else "")
    iterations = _iterations(benchmark, _GO_DURATION_S)
    flags = ("-test.run=^$", f"-test.bench=^{pattern}$", f"-test.benchtime={iterations}x", "-test.count=1")
    if posixpath.basename(program) == "go" and "test" in args and package:
        start, end = args.index("test") + 1, args.index("-args") if "-args" in args else len(args)
        argv = (program, *args[:start], package, *_without_packages(args[start:end]), *flags, *args[end:])
    elif program.endswith(".test"):
        argv = (program, *args, *flags)
    else:
        return None
    counted = partial(_counted_by_go, iterations)
    return replace(command, argv=argv, profiling=replace(profiling, counted=counted))


def _without_packages(words: list[str]) -> list[str]:
    """Keep the flags of `go test` and their values. Go profiles only one package at a time."""

    def takes_a_value(word: str) -> bool:
        return word.startswith("-") and "=" not in word and not _GO_SWITCHES.fullmatch(word)

    pairs = zip(("", *words), words, strict=False)
    return [word for before, word in pairs if word.startswith("-") or takes_a_value(before)]


def _counted_by_go(iterations: int, profile: Profile, scratch: Path, stderr: Path) -> Profile:
    return replace(profile, iterations=iterations)


FOR_FORMAT: dict[str, Callable[[Command, Profiling, Benchmark], Command | None]] = {
    "google-benchmark": _google,
    "pytest-benchmark": _pytest,
    "go": _go,
}
"""The `Command.single_benchmark` of each format whose benchmarks can be profiled."""
