"""Find out whether a Google Benchmark program can be split into its benchmarks, by running each of them briefly."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pipeline.measure.work import SCRATCH, Command
from pipeline.readers.benchmarks import google_benchmark
from pipeline.readers.benchmarks.results import UnreadableError
from pipeline.targets.harness_commands import google_filter, starts_the_harness_itself
from pipeline.targets.splitting import takes_as_long
from pipeline.targets.test import ANSWER_FILE, ELAPSED_KEY, Ask, CommandContext, Test
from variants.system.cache import Workdir, cached, digest
from variants.system.files import write_atomically

_SURVEY_S = 0.02
"""For how long each benchmark runs."""
_FLAGS = (f"--benchmark_min_time={_SURVEY_S}", "--benchmark_repetitions=1")
_ANSWER = f"{SCRATCH}/{ANSWER_FILE}"
_MOST_START_S = 0.5
"""A program that takes longer than this apart from its benchmarks stays whole, since each test would pay that again."""
# Its arguments are the answer's file, a file with a filter on each line, and the program's own command.
_EACH_ALONE = """
answer=$1 filters=$2
shift 2
printf '{"programs": [{}' > "$answer"
while IFS= read -r filter; do
    "$@" "$filter" "--benchmark_out=$answer.one" < /dev/null || exit
    printf , | cat - "$answer.one" >> "$answer"
done < "$filters"
printf ']}' >> "$answer"
"""
Entry = Mapping[str, Any]
"""One benchmark in the library's JSON."""
Entries = Mapping[str, Entry]
"""A side's benchmarks, by name."""


def survey(whole: Test, ask: Ask) -> dict[str, Entries]:
    """Return each side's benchmarks. Raise UnreadableError or UsageError if a side's program cannot be split."""

    def command(context: CommandContext) -> Command:
        usual = whole.command(context)
        if not starts_the_harness_itself(usual):
            # A script may run several programs, of which only the last would leave its results.
            return Command(("false",))
        return replace(usual, argv=(*usual.argv, *_FLAGS, f"--benchmark_out={_ANSWER}"))

    answers = ask(replace(whole, name=f"list the benchmarks of {whole.name}", plain_command=command))
    return {side: _entries(answer) for side, answer in answers.items()}


def are_independent(whole: Test, sides: Mapping[str, Entries], ask: Ask, workdir: Workdir) -> bool:
    """Whether each benchmark does about the same work in a process of its own as it does after the others."""

    def command(context: CommandContext) -> Command:
        usual = whole.command(context)
        filters = "".join(f"{google_filter([name])}\n" for name in sides.get(context.build.name, ()))
        folder = workdir / "tools" / f"google-filters-{digest(filters)}"
        cached(folder, lambda made: write_atomically(made / "filters", filters.encode()))
        loop = ("sh", "-c", _EACH_ALONE, "sh", _ANSWER, str(folder / "filters"))
        return replace(usual, argv=(*loop, *usual.argv, *_FLAGS))

    question = f"run each benchmark of {whole.name} alone"
    answers = ask(replace(whole, name=question, plain_command=command))
    for side, together in sides.items():
        alone: dict[str, Entry] = {}
        for program in answers.get(side, {}).get("programs", ()):
            alone |= _by_name(program)
        if not all(
            name in alone and takes_as_long(_times_s(alone[name]), _times_s(entry)) for name, entry in together.items()
        ):
            return False
    return True


def seconds(entry: Entry, clock: str) -> float:
    return float(entry.get(clock) or 0) * google_benchmark.NANOSECONDS[entry.get("time_unit", "ns")] / 1e9


def _times_s(entry: Entry) -> tuple[float, float]:
    return seconds(entry, "real_time"), seconds(entry, "cpu_time")


def _by_name(answer: Mapping[str, Any]) -> dict[str, Entry]:
    return {entry["run_name"]: entry for entry in answer.get("benchmarks", ()) if entry.get("run_type") == "iteration"}


def _entries(answer: Mapping[str, Any]) -> Entries:
    results = google_benchmark.read(json.dumps(answer)) if "benchmarks" in answer else None
    if not (results and results.takes_a_count) or any(len(cases) > 1 for cases in results.namesakes.values()):
        raise UnreadableError("its library is too old to take a number of iterations, or its names are ambiguous")
    by_name = _by_name(answer)
    # The library tries ever larger numbers of iterations, and reports only the last try.
    measured_s = 2 * sum(entry.get("iterations", 0) * seconds(entry, "real_time") for entry in by_name.values())
    has_hidden_names = set(by_name) != set(results.spellings.values()) or len(by_name) != len(results.cases)
    if has_hidden_names or answer[ELAPSED_KEY] - measured_s > _MOST_START_S + 2 * _SURVEY_S * len(by_name):
        raise UnreadableError("it takes long to start, or reports only aggregates")
    return by_name
