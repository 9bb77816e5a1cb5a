"""Withholds the verdicts on the time and memory of a process that seems to be a benchmark harness.

A harness chooses how often to repeat each benchmark, so slower code need not make the process take longer.
"""

from dataclasses import replace

from pipeline.model.metrics import OF_THE_PROCESS
from pipeline.model.report import Result
from pipeline.model.runs import Recording


def without_harness_times(recording: Recording, results: list[Result]) -> list[Result]:
    """Makes the wall time, CPU time and peak memory of an apparent harness `inconclusive`.

    Even `worse` may be false: faster code gets more repeats, whose results the harness must store and summarise.
    """
    apparent_formats = {run.case: run.looks_like for run in recording.runs if run.looks_like}

    def checked(result: Result) -> Result:
        if (
            result.case not in apparent_formats
            or result.metric not in OF_THE_PROCESS
            or result.verdict in ("failed", "missing")
        ):
            return result
        note = (
            f'this is the process of a harness; add format = "{apparent_formats[result.case]}" to judge its benchmarks'
        )
        return replace(result, verdict="inconclusive", runs_needed=None, spiky=False, note=note, is_withheld=True)

    return list(map(checked, results)) if apparent_formats else results


def warnings(recording: Recording) -> list[str]:
    apparent_formats = {run.test: run.looks_like for run in recording.runs if run.looks_like}
    return [
        f"{test}: It looks like {name}. The time of a harness's process says little about the code, so it gets no "
        f'verdict. To judge the benchmarks, give the test format = "{name}" in perf-compare.toml; to judge the process '
        "all the same, judge_process = true."
        for test, name in apparent_formats.items()
    ]
