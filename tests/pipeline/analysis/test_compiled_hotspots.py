"""Causes in compiled code and in memory, from made-up profiles."""

from dataclasses import replace

import pytest

from pipeline.analysis.hotspots import braces
from pipeline.analysis.hotspots.explanation import explain
from pipeline.analysis.hotspots.line_changes import changes_between
from pipeline.analysis.hotspots.memory import explain_memory
from pipeline.instruments import profiles
from pipeline.instruments.stored import profiler_named
from pipeline.model.hotspots import Frame, Profile, Stack
from pipeline.model.runs import Case
from plots.wording import hotspot_words, memory_words

SOURCE = """\
#define LIMIT 8
static int mix(int x)
{
    return x * 31 % LIMIT;
}
int main(void) {
    for (int i = 0; i < 100; i++)
        total += mix(i);
    report(total);
}
"""
MIX, CALL, REPORT = Frame("a.c", "mix", 4), Frame("a.c", "main", 8), Frame("a.c", "main", 9)


def rounds(costs, by="perf", source=SOURCE, **fields):
    """Five equal profiles. `costs` maps a frame, or a tuple of them from the outermost, to seconds or megabytes."""
    key = "held_mb" if profiler_named(by).quantity == "bytes" else "native_s"
    stacks = tuple(
        replace(Stack((frames,) if isinstance(frames, Frame) else frames, 0, 0, 0), **{key: cost})
        for frames, cost in costs.items()
    )
    profile = Profile(sum(costs.values()), stacks, profiler_named(by), interval_s=0.001, **fields)
    return [profiles.annotated(profile, {"a.c": source, "t.py": "ext.run()\n"})] * 5


def compared(before, after, source=SOURCE):
    return explain(Case("t"), ("new", after), ("old", before), changes_between({"a.c": SOURCE}, {"a.c": source}))


def test_an_unedited_line_is_traced_to_the_macro_that_it_uses():
    source = SOURCE.replace("LIMIT 8", "LIMIT 7")
    found = compared(rounds({(CALL, MIX): 0.1, REPORT: 0.3}), rounds({(CALL, MIX): 0.4, REPORT: 0.3}), source)
    cause = hotspot_words.cause(found, 1)
    assert cause.text == "a.c:4 in mix"
    assert cause.remarks == ("likely caused by the touched line a.c:1, which sets LIMIT, used by this line",)


def test_an_edited_comment_is_no_suspect():
    source = SOURCE.replace("total);", "total);  // all of it").replace("{\n    return", "{ // mixes\n    return")
    assert not changes_between({"a.c": SOURCE}, {"a.c": source}).edits


@pytest.mark.parametrize("has_lines", [True, False])
def test_time_that_only_moves_with_inlining_is_no_cause(has_lines):
    mix, call = (frame if has_lines else frame._replace(file="program", line=0) for frame in (MIX, CALL))
    other = Frame("a.c", "other", 1)
    found = compared(rounds({call: 0.5, other: 0.1}), rounds({call: 0.1, (call, mix): 0.4, other: 0.25}))
    assert [line.frame for line in found.changes] == [other]
    assert [function.function for function in found.functions if function.changed] == ["other"]


def test_a_callee_that_takes_more_than_its_caller_saves_is_a_cause():
    found = compared(rounds({CALL: 0.2}), rounds({CALL: 0.1, (CALL, MIX): 0.4}))
    assert hotspot_words.cause(found, 1).text == "a.c:4 in mix"


@pytest.mark.parametrize(
    ("function", "text", "remark"),
    [
        ("mix", "mix in program", "has no debug information, so build it with -g"),
        ("", "somewhere in program", "is stripped"),
    ],
)
def test_code_without_lines_gets_a_sentence_on_how_to_get_them(function, text, remark):
    frame = Frame("program", function, 0)
    cause = hotspot_words.cause(compared(rounds({frame: 0.2}), rounds({frame: 0.6})), 1)
    assert cause.text == text
    assert f"program {remark}" in cause.remarks[0]


def test_a_change_that_is_spread_over_many_functions_is_put_on_the_edited_call():
    below = {(REPORT, Frame("b.c", f"part{number}", number)): 0.05 for number in range(1, 11)}
    found = compared(rounds({CALL: 0.2}), rounds({CALL: 0.2, **below}), SOURCE.replace("report(", "report_all("))
    assert hotspot_words.cause(found, 1)[1:3] == ("a.c:9 in main", ("spread over the functions that it calls",))
    assert "a.c:9 in main, new, +0.50 s spread over" in hotspot_words.largest_change(found, 1)


def test_a_benchmark_is_compared_at_equal_iterations():
    before, after = rounds({MIX: 0.3, REPORT: 0.3}, iterations=300), rounds({MIX: 0.5, REPORT: 0.1}, iterations=100)
    found = compared(before, after)
    assert [(line.frame, round(line.change_s, 3)) for line in found.changes] == [(MIX, 0.4)]
    assert "its times are for 100 iterations" in hotspot_words.credit(found)


def test_a_profiler_that_missed_much_gives_way_and_is_doubted_where_it_is_alone():
    before, partial = rounds({MIX: 0.1}), rounds({MIX: 0.3}, gap="perf missed part of the CPU time.")
    assert "the cause may lie there" in compared(before, partial).changes[0].caveat
    whole = compared(before + rounds({MIX: 0.1}, "gperftools"), partial + rounds({REPORT: 0.9}, "gperftools"))
    assert (whole.profiler.name, whole.changes[0].frame, whole.gap) == ("gperftools", REPORT, "")


def test_the_line_of_an_extension_comes_before_the_python_line_that_calls_it():
    caller = Frame("t.py", "<module>", 1)
    before, after = (rounds({caller: seconds + 0.05}, "py-spy") + rounds({MIX: seconds}) for seconds in (0.1, 0.5))
    found = compared(before, after)
    assert [line.frame for line in found.changes] == [MIX, caller]
    assert hotspot_words.cause(found, 1)[1:4] == ("a.c:4 in mix", ("called through t.py:1 in <module>",), "perf")
    assert [(box.name, box.value_s) for box in found.tree.children[0].children] == [("mix", 0.5)]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("int f(int a,\n      int b)\n{\n    if (a) {\n        HERE;\n    }\n}", "f"),
        (
            "class A {\npublic:\n    template <class T> T A<T>::get(T x) const {\n        for (;;)\n            HERE;",
            "get",
        ),
        ("impl A {\n    pub(crate) fn run<T: Copy>(\n        x: T,\n    ) -> T {\n        HERE;", "run"),
        ("func (s *Set) Add(x int) {\n\tHERE\n}", "Add"),
        ("int f() {\n}\nstatic int HERE = g(1);", "<module>"),
    ],
)
def test_the_function_around_an_edit_is_found(text, name):
    lines = text.split("\n")
    assert braces.function_at(lines, next(at for at, line in enumerate(lines, 1) if "HERE" in line)) == name


def memory(before, after, peak_change_mb):
    return explain_memory(Case("t"), ("new", after), ("old", before), None, peak_change_mb)


@pytest.mark.parametrize("unused", [84, 900])
def test_memory_that_is_asked_for_but_never_used_is_doubted_and_listed_last(unused):
    found = memory(rounds({REPORT: 5}, "heaptrack"), rounds({MIX: unused, CALL: 40, REPORT: 5}, "heaptrack"), 41)
    assert [(line.frame, line.change_mb, bool(line.caveat)) for line in found.hotspots] == [
        (CALL, 40, False),
        (MIX, unused, True),
    ]


def test_a_line_that_holds_only_a_small_part_of_the_change_is_not_blamed_for_it():
    assert not memory(rounds({MIX: 1}, "heaptrack"), rounds({MIX: 10}, "heaptrack"), 73).hotspots


def test_memory_that_differs_only_in_some_rounds_or_by_little_is_no_cause():
    before = rounds({MIX: 10, CALL: 1}, "heaptrack")
    found = memory(before, rounds({MIX: 50, CALL: 2}, "heaptrack")[:3] + before[:2], 40)
    assert memory_words.cause(found, 1).text == "no line holds the difference"
