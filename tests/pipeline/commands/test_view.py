"""`view` on traces: the comparison, the terminal, and the Chrome trace."""

import json
import random
from argparse import ArgumentTypeError
from collections import defaultdict
from decimal import Decimal

import pytest

from pipeline.commands.view.flags import time_range
from plots.exports import chrome_trace
from tests.support import trace_files as made
from tests.support.program import perf_compare
from tests.support.trace_files import MS, ORIGIN, PID, Event, load, read, small_run


def exported(tmp_path, events):
    chrome_trace.write(read(made.write_rocpd(tmp_path / "run.db", events)), tmp_path / "chrome.json")
    document = json.loads((tmp_path / "chrome.json").read_text("utf-8"), parse_float=Decimal)
    by_phase = defaultdict(list)
    for event in document["traceEvents"]:
        by_phase[event["ph"]].append(event)
    return document, by_phase


def test_view_writes_the_page_and_a_chrome_trace_of_each(tmp_path):
    hostile = Event("kernel", "\x1b[2Jwipe\nline", 91 * MS, 92 * MS, link=9)
    made.write_rocpd(tmp_path / "before.db", small_run())
    made.write_json(tmp_path / "after.json", small_run(gemm_ms=35, extra=[hostile]))
    done = perf_compare("view", "before.db", "after.json", "--time-range", ":1", "--outdir", "out", cwd=tmp_path)
    assert done.status == 0, done.stderr
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {
        *("traces.html", "chrome_trace.json", "chrome_trace-2.json")
    }
    assert "GPU 0: busy for 53 ms (67.9%) of the 78 ms from the first GPU work to the last" in done.stdout
    total, _, change, *_ = done.stdout.partition("no verdict):\n")[2].splitlines()
    assert total.strip().startswith("The time of all kernels went from")
    assert " ".join(change.split()) == "+15 ms +37.5% 2 -> 2 kernel gemm<float, 4>"
    assert "\x1b" not in done.stdout
    assert perf_compare("view", "after.json", "--outdir", "out", cwd=tmp_path).status == 0
    assert not (tmp_path / "out" / "chrome_trace-2.json").exists(), "it belongs to the earlier page"


def test_a_damaged_trace_writes_nothing(tmp_path):
    (tmp_path / "run.json").write_text('{"rocprofiler-sdk-tool": [{"metadata": {')
    perf_compare("view", "run.json", "--outdir", "out", cwd=tmp_path).assert_refused("run.json", "cut short")
    assert not (tmp_path / "out").exists()


def test_the_largest_change_comes_first_in_either_direction(tmp_path):
    before = made.write_rpd(tmp_path / "a", small_run(extra=[Event("kernel", "old", 0, 30 * MS, link=8)]))
    after = made.write_rpd(tmp_path / "b", small_run(35, [Event("call", "hipMemcpy", 0, MS, PID, 9)]))
    (comparison,) = load(before, after).comparisons
    found = [(c.name[:4], c.before.count, c.after.count, c.change_ns // MS) for c in comparison.changes]
    assert found[:3] == [("old", 1, 0, -30), ("gemm", 2, 2, 15), ("hipM", 1, 2, 1)]
    assert all(change[3] == 0 for change in found[3:])


def test_what_one_trace_did_not_record_is_not_taken_for_zero(tmp_path):
    kernels = [event for event in small_run() if event.kind == "kernel"]
    paths = made.write_json(tmp_path / "a", small_run()), made.write_json(tmp_path / "b", kernels)
    (comparison,) = load(*paths).comparisons
    assert {change.kind for change in comparison.changes} == {"kernel"}
    assert "b holds no API calls, so API calls are not compared." in comparison.notes


def test_the_calls_of_an_api_that_one_trace_did_not_record_are_not_gone(tmp_path):
    before, after = (made.write_csv(tmp_path / side, small_run()) for side in "ab")
    calls = (before / f"{PID}_hip_api_trace.csv").read_text()
    (before / f"{PID}_hsa_api_trace.csv").write_text(calls.replace("HIP_RUNTIME", "HSA_CORE").replace("hip", "hsa"))
    (after / f"{PID}_hip_api_trace.csv").write_text(calls.replace("_API", "_API_EXT").replace("Memcpy", "Free"))
    (comparison,) = load(before, after).comparisons
    counts = {c.name: (c.before.count, c.after.count) for c in comparison.changes if c.kind == "call"}
    assert counts == {"hipLaunchKernel": (3, 3), "hipMemcpy": (1, 0), "hipFree": (0, 1)}
    assert comparison.notes == ("b holds no calls of HSA_CORE_API, so those are not compared.",)


def test_a_kernel_matches_without_its_descriptor_and_no_time_gives_no_percentage(tmp_path):
    before = made.write_json(tmp_path / "a", [Event("kernel", "f() [clone .kd]", MS, MS)])
    after = made.write_rpd(tmp_path / "b", [Event("kernel", "f()", MS, 3 * MS)])
    ((change,),) = (comparison.changes for comparison in load(before, after).comparisons)
    assert (change.name, change.before.count, change.change_ns, change.change_pct) == ("f()", 1, 2 * MS, None)


def test_traces_of_one_name_are_told_apart_by_their_folders(tmp_path):
    paths = [made.write_csv(tmp_path / side / "out", small_run()) for side in ("base", "mine")]
    assert [trace.name for trace in load(*paths, paths[0]).traces] == ["base/out", "mine/out", "base/out (2)"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("2:2.5", (2000 * MS, 2500 * MS)), (":500us", (0, 500_000)), ("1.000000001s:", (1000 * MS + 1, 2**62))],
)
def test_time_ranges(text, expected):
    assert time_range(text) == expected


@pytest.mark.parametrize("text", ["5", "3:2", "1:500ms", "a:b", "-1:2", "1,5:2"])
def test_bad_time_ranges(text):
    with pytest.raises(ArgumentTypeError):
        time_range(text)


def test_the_chrome_trace_holds_every_event_once_and_exactly(tmp_path):
    document, phases = exported(tmp_path, small_run(extra=made.samples()))
    assert document["otherData"]["origin_ns"] == str(ORIGIN)
    found = [(e["args"]["kind"], e["name"], e["ts"] * 1000, (e["ts"] + e["dur"]) * 1000) for e in phases["X"]]
    assert found == [event[:4] for event in small_run()]
    assert phases["X"][3]["args"]["arguments"]["address"] == "0xbeef"
    assert [(e["ts"], e["args"]["value"]) for e in phases["C"]] == [(0, 100), (25000, 300), (50000, 500), (75000, 200)]
    threads = {(e["pid"], e["tid"]): e["args"]["name"] for e in phases["M"] if e["name"] == "thread_name"}
    assert [threads[e["pid"], e["tid"]] for e in phases["X"][2:5]] == ["Copies", f"Thread {PID}", "Queue 1"]
    flows = [{e["bind_id"]: i for i, e in enumerate(phases["X"]) if end in e} for end in ("flow_out", "flow_in")]
    assert {call: flows[1][flow] for flow, call in flows[0].items()} == {1: 2, 3: 4, 5: 6, 7: 8}


def test_slices_of_one_chrome_thread_nest(tmp_path):
    rng = random.Random(3)
    starts = [rng.randrange(1000) for _ in range(300)]
    _, phases = exported(tmp_path, [Event("kernel", "k", at, at + rng.randrange(400)) for at in starts])
    assert len(phases["X"]) == 300
    spans = [(e["tid"], e["ts"], e["ts"] + e["dur"]) for e in phases["X"]]
    assert not [(a, b) for a in spans for b in spans if a[0] == b[0] and a[1] < b[1] < a[2] < b[2]]
