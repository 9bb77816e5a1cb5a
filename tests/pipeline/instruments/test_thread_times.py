"""Work and waiting across threads and processes, from made-up samples with seeded sampling error."""

from collections import Counter

import numpy as np
import pytest

from pipeline.instruments.py_spy.reader import Threads
from pipeline.instruments.py_spy.thread_times import RawCounts, times_of
from pipeline.instruments.python.frames import Location
from pipeline.model.hotspots import Frame

MAIN, THREADS, CHILD, OTHER_CHILD = Threads(1, True), Threads(1, False), Threads(2, False), Threads(3, False)


def seconds(script, seed, slowed_by=1, found_working=0.9, field="seen_s"):
    """`script` holds each group's lines, as their text with the seconds of work and of waiting."""
    generator, texts = np.random.default_rng(seed), list({line[0]: 0 for lines in script.values() for line in lines})
    everything, working = ({threads: Counter() for threads in script} for _ in range(2))
    for threads, lines in script.items():
        for text, work_s, idle_s in lines:
            place = Location((Frame("a.py", "f", texts.index(text)),))
            everything[threads][place] = generator.poisson(200 * (work_s * slowed_by + idle_s))
            working[threads][place] = generator.poisson(200 * found_working * work_s * slowed_by)
    cpu_s = sum(line[1] for lines in script.values() for line in lines)
    asleep_s = {threads: sum(line[2] for line in lines) for threads, lines in script.items()}
    counted = RawCounts(everything, working, 1, 0.005, cpu_s, 0.0, cpu_s * slowed_by, asleep_s)
    stacks = times_of(counted, lambda frame: texts[frame.line]).stacks
    return {texts[stack.frames[0].line]: getattr(stack, field) + stack.child_s for stack in stacks}


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ({MAIN: [("box.get()", 0, 2)], THREADS: [("crunch()", 2, 0)]}, {"crunch()": 2}),
        ({MAIN: [("future.result()", 0, 2)], THREADS: [("sleep(2)", 0, 2), ("jobs.get()", 0, 2)]}, {"sleep(2)": 2}),
        ({MAIN: [("sleep(2)", 0, 2)], THREADS: [("sleep(beat)", 0, 2)]}, {"sleep(2)": 2}),
        ({MAIN: [("os.system(tool)", 0, 2)], THREADS: [("sleep(beat)", 0, 2)]}, {"os.system(tool)": 2}),
        ({MAIN: [("mine()", 2, 2)], THREADS: [("theirs()", 2, 2)]}, {"mine()": 2, "theirs()": 2}),
        ({MAIN: [("pool.join()", 0, 2)], THREADS: [("crunch()", 2, 62)]}, {"crunch()": 2}),
        ({MAIN: [("sleep(2)", 0, 2)], THREADS: [("monitor()", 1.9, 0)]}, {"sleep(2)": 2, "monitor()": 1.9}),
        ({MAIN: [("job.result()", 0, 2)], THREADS: [("os.system(tool)", 0, 2)]}, {"os.system(tool)": 2}),
        (
            {MAIN: [("t.join()", 0, 2)], THREADS: [("sleep(1)", 0, 2), ("sleep(2)", 0, 6)]},
            {"sleep(1)": 2, "sleep(2)": 2},
        ),
        ({MAIN: [("pipe.read()", 0, 2)], CHILD: [("crunch()", 2, 0)]}, {"crunch()": 2}),
        (
            {MAIN: [("pool.join()", 0, 2), ("sleep(1)", 0, 1)], CHILD: [("a()", 2, 0)], OTHER_CHILD: [("b()", 2, 0)]},
            {"a()": 2, "b()": 2, "sleep(1)": 1},
        ),
    ],
)
def test_time_goes_to_the_line_that_holds_the_program_up(script, expected):
    rounds = [seconds(script, seed) for seed in range(9)]
    medians = {text: np.median([one.get(text, 0) for one in rounds]) for one in rounds for text in one}
    assert {text: value for text, value in medians.items() if value} == pytest.approx(expected, rel=0.2)


def test_time_in_the_queue_for_a_cpu_is_not_the_lines():
    found = seconds({MAIN: [("crunch()", 2, 0), ("sleep(1)", 0, 1)]}, 0, slowed_by=3)
    assert found == pytest.approx({"crunch()": 2, "sleep(1)": 1}, rel=0.15)


@pytest.mark.parametrize("threads", [MAIN, CHILD])
def test_work_that_the_second_py_spy_misses_on_a_busy_machine_is_not_waiting(threads):
    script = {MAIN: [("child.join()", 0, 3)]} | {threads: [("crunch()", 0.5, 0), ("device.read()", 0, 1)]}
    for seed in range(20):
        waiting = seconds(script, seed, slowed_by=4, found_working=0.5, field="idle_s")
        assert waiting["crunch()"] < 0.03 and waiting["device.read()"] > 0.6


def test_short_lines_that_were_never_found_at_work_do_not_wait_if_the_program_never_slept():
    script = {MAIN: [(f"step_{number}()", 0.005, 0) for number in range(200)]}
    assert sum(seconds(script, 0, field="idle_s").values()) == 0


@pytest.mark.parametrize(("others", "slowed_by"), [([], 1), ([], 3), ([("sleep(9)", 0, 9)], 1)])
def test_a_line_that_both_works_and_waits_keeps_its_waiting(others, slowed_by):
    script = {MAIN: [("download()", 1, 2), *others]}
    rounds = [seconds(script, seed, slowed_by, field="idle_s")["download()"] for seed in range(9)]
    assert np.median(rounds) == pytest.approx(2, rel=0.25)


@pytest.mark.parametrize(("awake_s", "waited_s"), [(4.0, 0.0), (1.0, 3.0)])
def test_samples_that_a_busy_machine_loses_of_a_child_do_not_become_waiting_for_it(awake_s, waited_s):
    """The main thread waits for 4 s. The child has samples for 1 s of work, and was awake for 1 s or 4 s."""
    join, crunch = (Location((Frame("a.py", "f", line),)) for line in (0, 1))
    working = {MAIN: Counter(), CHILD: Counter({crunch: 200})}
    everything = {**working, MAIN: Counter({join: 800})}
    counted = RawCounts(everything, working, 1, 0.005, 1.0, 4.0, awake_s, {MAIN: 4.0})
    stacks = times_of(counted, lambda frame: ("child.join()", "crunch()")[frame.line]).stacks
    assert sum(stack.idle_s + stack.child_s for stack in stacks) == pytest.approx(waited_s)
