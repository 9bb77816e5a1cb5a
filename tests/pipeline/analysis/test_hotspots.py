"""Hotspots from made-up profiles: matching, statuses, advice and the tree."""

import math
import textwrap
from dataclasses import replace

import numpy as np
import pytest

from pipeline.analysis.hotspots.explanation import explain
from pipeline.analysis.hotspots.line_changes import changes_between
from pipeline.analysis.report import analyse
from pipeline.instruments import profiles
from pipeline.instruments.stored import profiler_named
from pipeline.model.hotspots import Frame, Profile, Stack
from pipeline.model.outline import outline
from pipeline.model.runs import Case
from plots.exports import hotspots
from plots.wording import hotspot_report, hotspot_words
from tests.support import synthetic

F = "def f():\n    first = prepare_things()\n    return slow_f(first)\n"
G = "def g():\n    second = other_things()\n    return slow_g(second)\n"


def profile(files, seconds, by="scalene", **fields):
    """`seconds` maps a line's text, or a tuple of them from the outermost, to its Python time."""

    def frame(text):
        ((file, number),) = [
            (file, number)
            for file, source in files.items()
            for number, line in enumerate(source.split("\n"), 1)
            if text in line
        ]
        return Frame(file, outline(files[file]).function_at(number), number)

    stacks = []
    for key, value in seconds.items():
        frames = tuple(map(frame, (key,) if isinstance(key, str) else key))
        stacks.append(Stack(frames, **{"python_s": value, "native_s": 0.0, "system_s": 0.0, **fields}))
    return profiles.annotated(
        Profile(sum(s.seen_s + s.child_s for s in stacks), tuple(stacks), profiler_named(by)), files
    )


def compare(old_files, old, new_files, new, rounds=5, with_diff=True, by="scalene"):
    before, after = [profile(old_files, old, by)] * rounds, [profile(new_files, new, by)] * rounds
    changes = changes_between(old_files, new_files) if with_diff else None
    return explain(Case("t"), ("new", after), ("old", before), changes)


@pytest.mark.parametrize("rounds", [1, 5])
@pytest.mark.parametrize("with_diff", [True, False])
@pytest.mark.parametrize(
    "moved", [{"a.py": "\n" * 20 + F + G}, {"a.py": G + "x = 1\n" * 17 + F}], ids=["shifted", "reordered"]
)
def test_a_line_that_only_moved_is_the_same_though_its_share_fell(moved, rounds, with_diff):
    found = compare({"a.py": F + G}, {"slow_f": 1, "slow_g": 1}, moved, {"slow_f": 1, "slow_g": 2}, rounds, with_diff)
    g, f = found.hotspots
    assert (g.function, g.status, g.baseline_s, g.value_s, g.change_s) == ("g", "regressed", 1, 2, 1)
    assert (f.function, f.status, f.line, f.was.line, f.touched) == ("f", "same", 23, 3, False)
    assert [(one.function, one.status) for one in found.functions] == [("g", "regressed"), ("f", "same")]


@pytest.mark.parametrize(
    ("new", "place"),
    [
        ({"pkg/b.py": "import os\n" + F + G}, ("pkg/b.py", "f", 4)),
        ({"a.py": G, "b.py": "import os\n" + F}, ("b.py", "f", 4)),
        ({"a.py": F.replace("def f", "def h") + G}, ("a.py", "h", 3)),
        ({"a.py": G + "class A:\n" + textwrap.indent(F, "    ")}, ("a.py", "A.f", 7)),
        ({"a.py": "def f():\n    return h()\n" + G + "def h(first=0):\n    return slow_f(first)\n"}, None),
    ],
    ids=["renamed file", "to another file", "renamed function", "into a class", "into a helper"],
)
def test_code_is_followed_wherever_it_went(new, place):
    seconds = {"slow_f": 2, "slow_g": 1}
    found = compare({"a.py": F + G}, seconds, new, seconds)
    assert [(one.status, one.baseline_s) for one in found.hotspots] == [("same", 2), ("same", 1)]
    top = found.hotspots[0]
    assert (top.file, top.function, top.line) == (place or ("a.py", "h", 7))


def test_added_edited_and_removed_lines_are_touched_and_absence_is_not_zero():
    old = {"a.py": "def f():\n    drop_table()\n    pass\n    work(10)\n    x = 0\n    y = 0\n"}
    new = {"a.py": "def f():\n    pass\n    work(20)\n    x = 0\n    y = 0\n    sort_all()\n"}
    found = compare(old, {"drop": 0.5, "work": 1}, new, {"work": 2, "sort": 0.7})
    assert [(h.source, h.line, h.status, h.baseline_s, h.value_s, h.touched) for h in found.hotspots] == [
        ("work(20)", 3, "regressed", 1, 2, True),
        ("sort_all()", 6, "new", None, 0.7, True),
        ("drop_table()", 2, "gone", 0.5, None, True),
    ]
    assert [line.line for line in found.hotspots[0].context if line.touched] == [3, 6]


def test_a_shared_helper_that_got_slower_points_at_the_touched_caller():
    text = "def helper(n):\n    crunch(n)\ndef f():\n    helper(1)\ndef g():\n    helper({})\n"
    old, new = {"a.py": text.format("size")}, {"a.py": text.format("size * 3")}
    f, g = ("helper(1)", "crunch"), ("helper(size", "crunch")
    found = compare(old, {f: 1, g: 1}, new, {f: 1, g: 3})
    (line,) = found.hotspots
    assert (line.status, line.touched, line.through, line.through_touched) == (
        "regressed",
        False,
        ("a.py", "g", 6),
        True,
    )
    assert [(node.name, node.status, node.value_s) for node in found.tree.children] == [
        ("g", "regressed", 3),
        ("f", "same", 1),
    ]


def test_time_that_passes_between_the_lines_of_one_loop_is_no_change():
    files = {"a.py": "def f():\n    for i in data:\n        x += i\n"}
    assert not compare(files, {"x +=": 2}, files, {"for i": 1, "x +=": 1}).changes
    assert compare(files, {"x +=": 2}, files, {"for i": 1, "x +=": 2}).changes


def test_a_slower_line_in_a_loop_is_not_hidden_by_a_saving_outside_the_loop():
    files = {"a.py": "def f():\n    prepare()\n    for i in data:\n        x += i\n"}
    found = compare(files, {"prepare": 2, "x +=": 1}, files, {"prepare": 0.5, "x +=": 3})
    assert [(one.line, one.status) for one in found.changes] == [(4, "regressed"), (2, "improved")]


def test_a_small_changed_line_is_not_blamed_for_what_a_function_lost_over_many():
    files = {"a.py": "def f():\n" + "".join(f"    step_{n:02}()\n" for n in range(30)) + "def g():\n    small()\n"}
    old = {"small": 0.01, **{f"step_{n:02}": 0.02 for n in range(30)}}
    new = {"small": 0.15, **{f"step_{n:02}": 0.06 for n in range(30)}}
    found = compare(files, old, files, new)
    assert [one.function for one in found.changes] == ["g"]
    assert hotspot_words.largest_change(found, 1).startswith("f in a.py, regressed, +1.20 s over several lines")
    assert hotspot_words.largest_change(found, -1) == ""


def test_the_cause_of_the_worst_regression_comes_first():
    factors = {"faster": 0.2, "slower": 1.5, "slowest": 3}
    values = {test: {"old": synthetic.noisy(1, 10), "new": synthetic.noisy(by, 10)} for test, by in factors.items()}
    files = {"a.py": F}
    explanations = tuple(
        replace(compare(files, {"slow_f": 1}, files, {"slow_f": by}), case=Case(test)) for test, by in factors.items()
    )
    causes = hotspots.top_causes(replace(analyse(synthetic.recording(values)), explanations=explanations))
    assert [cause.split()[1] for cause in causes] == ["slowest", "slower", "faster"]


def sampled(generator, means, noise):
    """A run on a machine whose speed varies, as a whole and from line to line."""
    speed = math.exp(generator.normal(0, noise))
    counts = generator.poisson(means * speed * np.exp(generator.normal(0, noise / 2, len(means))) / 0.01)
    stacks = [Stack((Frame("a.py", f"f{n}", n + 1),), c * 0.01, 0, 0) for n, c in enumerate(counts.tolist()) if c]
    return Profile(sum(stack.seen_s for stack in stacks), tuple(stacks), profiler_named("scalene"))


@pytest.mark.parametrize(("rounds", "factor"), [(1, 2.5), (2, 2.5), (3, 2.5), (5, 2.2)])
def test_noise_names_nothing_and_a_real_change_is_found(rounds, factor):
    generator, means = np.random.default_rng(rounds), 2 / np.arange(1, 41) ** 1.2
    slower = np.concatenate([[means[0] * factor], means[1:]])
    false = found = 0
    for _ in range(40):
        old, same, new = ([sampled(generator, side, 0.12) for _ in range(rounds)] for side in (means, means, slower))
        false += bool(explain(Case("t"), ("b", same), ("a", old)).changes)
        found += [one.line for one in explain(Case("t"), ("b", new), ("a", old)).changes] == [1]
    assert false <= 1
    assert found >= 32


def test_a_slower_machine_is_not_a_slower_line():
    files = {"a.py": "".join(f"call_{n}()\n" for n in range(8))}
    old, new = ({f"call_{n}": seconds for n in range(8)} for seconds in (2.0, 2.8))
    assert not compare(files, old, files, new).changes
    assert [one.line for one in compare(files, old, files, {**new, "call_0": 5}).changes] == [1]


def test_one_disturbed_round_is_left_out_and_shown_in_the_range():
    files = {"a.py": F}
    old, new = ([profile(files, {"slow_f": value}) for value in side] for side in ([1] * 5, [1, 1.02, 9, 0.98, 1]))
    (line,) = explain(Case("t"), ("b", new), ("a", old)).hotspots
    assert (line.status, line.value_s, line.range_s) == ("same", 1, (0.98, 9))


def test_waiting_for_a_child_is_reported_as_such():
    files = {"a.py": "run(tool)\n"}
    old, new = ([profile(files, {"run": 0.1}, child_s=waited)] * 5 for waited in (1.0, 3.0))
    found = explain(Case("t"), ("b", new), ("a", old))
    assert [(one.value_s, one.status) for one in found.hotspots] == [(0.1, "same")]
    assert [(one.value_s, one.status) for one in found.waits] == [(3.0, "regressed")]
    assert "bound by child processes" in hotspot_words.verdict(found)
    assert "+2.00 s of waiting for a child process" in hotspot_words.verdict(found)


def test_the_tree_stays_small_and_children_fit_their_parent():
    def frames(n):
        return tuple(Frame("a.py", f"f{n % size}-{size}", 1) for size in (5, 50, 100, 200, 1000))

    tree = explain(
        Case("t"),
        ("b", [Profile(10, tuple(Stack(frames(n), 0.01, 0, 0) for n in range(1000)), profiler_named("scalene"))]),
    ).tree

    def count(node):
        assert sum(child.value_s for child in node.children) <= node.value_s + 1e-9
        return 1 + sum(map(count, node.children))

    assert 100 < count(tree) <= 300
    assert tree.value_s == pytest.approx(10)


LOOP = "def f():\n    for x in y:\n        {}\n"
ONCE = "def f():\n    {}\n"


@pytest.mark.parametrize(
    ("around", "line", "inside", "rule"),
    [
        ("{}\n", "import pandas as pd", "import", "import-at-start"),
        (ONCE, "import pandas as pd", "import", "python"),
        (ONCE, "data = yaml.safe_load(file)", "", "pure-python-yaml"),
        (ONCE, "data = read(file)", "yaml.scanner", "pure-python-yaml"),
        (ONCE, "data = yaml.load(file, Loader=yaml.CSafeLoader)", "", "python"),
        (ONCE, "data = yaml.load(file, Loader=FAST)", "yaml.constructor", "python"),
        (LOOP, "pattern = re.compile(x)", "re._compiler", "compile-in-loop"),
        (ONCE, "pattern = re.compile(x)", "re._compiler", "python"),
        (LOOP, "out = eval(compile(x, 'f', 'eval'))", "", "compile-in-loop"),
        (LOOP, "out = eval(compile(x, 'f', 'eval'))", "pandas.core", "evaluate-in-loop"),
        (LOOP, "data = json.loads(text)", "json.decoder", "parse-in-loop"),
        (LOOP, "df = pd.concat([df, row])", "pandas.core", "concatenate-in-loop"),
        (LOOP, "text += f'{x}'", "", "concatenate-in-loop"),
        (LOOP, "rows = rows + [x]", "", "concatenate-in-loop"),
        (LOOP, "total += x", "", "python"),
        (ONCE, "df = pd.concat(rows)", "pandas.core", "python"),
    ],
)
def test_advice_follows_from_the_line_and_the_samples(around, line, inside, rule):
    (hotspot,) = explain(Case("t"), ("b", [profile({"a.py": around.format(line)}, {line: 2}, inside=inside)])).hotspots
    assert (hotspot.advice.rule, hotspot.advice.saves_s) == (rule, 2)


def test_io_is_only_ever_a_hypothesis():
    def report(**fields):
        found = explain(Case("t"), ("b", [profile({"a.py": "read()\n"}, {"read": 0.1}, system_s=2.0, **fields)]))
        return hotspots.as_markdown(hotspot_report.pieces(found, ()), "##")

    assert "I/O" not in report()
    (line,) = [line for line in report(idle_s=1.9).splitlines() if "I/O" in line]
    assert "hypothesis" in line and "`a.py:1`" in line


def test_names_and_source_stay_text_in_markdown():
    found = explain(Case("t"), ("b", [profile({"<b>|@me.py": "x = '`<img src=x>`'\n"}, {"img": 1})]))
    text = hotspots.as_markdown(hotspot_report.pieces(found, ()), "##")
    assert "at &lt;b>\\|@&NoBreak;me.py:1" in text
    assert "| `<b>\\|@me.py:1` |" in text and "``x = '`<img src=x>`'``" in text


def test_a_line_that_takes_many_times_as_long_is_found_though_the_machine_is_wild():
    files = {"a.py": F}
    old, new = (
        [profile(files, {"slow_f": s}, "py-spy") for s in side] for side in ([0.04, 0.05, 0.1], [0.5, 0.9, 1.6])
    )
    (line,) = explain(Case("t"), ("b", new), ("a", old)).changes
    assert 0 < line.interval_s[0] < line.change_s < line.interval_s[1]


LOOKUP = """\
LIMIT = 1
KNOWN = set(load())
@cache
def is_known(x):
    "Whether it is."
    return x in KNOWN
def label(x):
    return x
def main():
    rows = read()
    for row in rows:
        total = add(row)
        shown = label(total)
    worker.join()
def read():
    return tuple(stream)
def add(row):
    return sum(row)
"""


def slowed(line, *edits, by):
    text = LOOKUP
    for old, new in edits:
        text = text.replace(old, new)
    return compare({"a.py": LOOKUP}, {line: 0.1}, {"a.py": text}, {line: 2}, by=by)


NOISE = [("LIMIT = 1", "LIMIT = 2\nA = 1\nB = 2\nC = 3"), ('"Whether it is."', '"Whether it is known."')]


@pytest.mark.parametrize(
    ("line", "edit", "cause", "reason"),
    [
        ("x in KNOWN", ("set(load", "list(load"), "KNOWN = list(load())", "sets KNOWN, used by this line"),
        ("x in KNOWN", ("@cache\n", ""), "@cache", "is in the function of this line"),
        (("= add(", "sum(row)"), ("= add(row)", "= add(row * 9)"), "total = add(row * 9)", "calls it"),
        (("= add(", "sum(row)"), ("tuple(stream)", "iter(stream)"), "return iter(stream)", "is in read, used"),
    ],
)
def test_an_untouched_line_points_at_the_edit_that_bears_on_it(line, edit, cause, reason):
    (found,) = slowed(line, edit, *NOISE, by="py-spy").changes
    assert (found.suspect.edit.text, found.caveat) == (cause, "") and found.suspect.reason.startswith(reason)


def test_no_edit_is_suspected_among_many_that_have_nothing_to_do_with_the_line():
    assert slowed("sum(row)", *NOISE, by="py-spy").changes[0].suspect is None


@pytest.mark.parametrize(
    ("line", "edits", "phrase"),
    [
        ("def label", [], "where a function begins"),
        ("worker.join", [], "waits for another thread"),
        ("x in KNOWN", [], "untouched"),
        ("shown =", [("label(total)", "label(-total)"), ("= add(row)", "= row in rows")], "shares a loop's time"),
    ],
)
def test_a_doubtful_line_of_scalenes_says_so_in_every_text_and_points_at_touched_lines(line, edits, phrase):
    found = slowed(line, ("set(load", "list(load"), *edits, by="scalene")
    assert phrase in found.changes[0].caveat and "touched nearby: a.py:" in found.changes[0].caveat
    written = hotspots.as_markdown(hotspot_report.pieces(found, ()), "#")
    for text in (hotspot_words.largest_change(found), hotspots.entries(found)[0]["caveat"], written.partition("|")[2]):
        assert phrase in text


def test_the_only_touched_line_needs_no_caveat():
    assert slowed("sum(row", ("sum(row)", "sum(row * 9)"), by="scalene").changes[0].caveat == ""


def test_py_spy_gives_the_line_and_scalene_only_its_own_figures_for_it():
    files = {"a.py": LOOKUP}

    def side(seconds):
        spied = profile(files, {"x in KNOWN": seconds, "sum(row)": seconds / 2}, "py-spy")
        return [spied, profile(files, {"def label": 0, "sum(row)": 0}, native_s=0.4 * seconds)] * 3

    found = explain(Case("t"), ("b", side(3)), ("a", side(1)))
    assert [(one.line, one.change_s, one.profiler.name) for one in found.changes] == [
        (6, 2, "py-spy"),
        (18, 1, "py-spy"),
    ]
    assert [hotspot_words.kind(one, False) for one in found.changes] == ["work", "native"]
    assert [one.split.native_s for one in found.changes] == [0, pytest.approx(1.2)]
    assert found.split == pytest.approx((0, 2.4, 0))


def test_the_library_function_that_grew_is_named_rather_than_the_largest():
    frames = (Frame("a.py", "f", 1),)

    def side(seconds):
        calls = [(5, "pandas.read_csv", "pandas.io.read"), (seconds, "pandas.concat", "numpy.copy")]
        stacks = tuple(Stack(frames, s, 0, 0, called=called, deepest=deepest) for s, called, deepest in calls)
        return [Profile(5 + seconds, stacks, profiler_named("py-spy"))] * 5

    (line,) = explain(Case("t"), ("b", side(4)), ("a", side(0.5))).changes
    assert hotspot_words.library(line) == "pandas.concat +3.50 s (the most in numpy.copy)"


def test_a_heartbeat_that_waits_as_long_as_the_run_lasts_is_doubted_and_comes_last():
    text = "async def beat():\n    await sleep(tick)\nasync def fetch():\n    await sleep({})\nasyncio.run(main())\n"

    def side(seconds):
        files = {"a.py": text.format(seconds)}
        awaits = (Stack((Frame("a.py", "beat", 2),), 0, 0, 2), Stack((Frame("a.py", "fetch", 4),), 0, 0, 0.95))
        one = profile(files, {"asyncio.run": 0}, system_s=seconds, idle_s=seconds)
        return files, [profiles.annotated(replace(one, awaits=awaits), files)] * 5

    (old_files, old), (new_files, new) = side(0.3), side(1.5)
    found = explain(Case("t"), ("b", new), ("a", old), changes_between(old_files, new_files))
    assert [(one.line, round(one.change_s, 1), bool(one.caveat)) for one in found.changes] == [
        (4, 1.1, False),
        (2, 1.2, True),
    ]


def test_an_edit_of_a_comment_is_never_the_suspect():
    (found,) = slowed(
        "x in KNOWN", ("load())", "load())  # all"), ("tuple(stream)", "iter(stream)"), by="py-spy"
    ).changes
    assert found.suspect.edit.text == "return iter(stream)"
