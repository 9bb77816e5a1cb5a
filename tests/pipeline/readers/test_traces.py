import codecs
import gzip
import io
import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.commands.view import traces
from pipeline.readers.traces import files, json_stream
from tests.support import trace_files as made
from tests.support.program import SHARED, needs_shared
from tests.support.trace_files import MS, ORIGIN, PID, WRITERS, Event, gzipped, listed, load, read, small_run, sql
from variants.system.errors import UsageError

each_format = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
EXPECTED = [event[:4] for event in small_run()]


def arguments_of(trace, event):
    return json.loads(f"{{{trace.arguments[trace.events.arguments[event]]}}}")


def links(trace):
    return {work: call for work, call in enumerate(trace.events.call.tolist()) if call >= 0}


@each_format
@pytest.mark.parametrize("packed", [False, True])
def test_every_format_gives_the_same_trace_whatever_its_name(tmp_path, write, packed):
    path = write(tmp_path / "a run ü.txt", small_run())
    if packed and path.is_dir():
        for file in list(path.iterdir()):
            gzipped(file)
            file.unlink()
    elif packed:
        gzipped(path).replace(path)
    views = load(path)
    (trace,), (summary,) = views.traces, views.summaries
    assert (listed(trace), trace.origin_ns, trace.notes) == (EXPECTED, ORIGIN, ())
    assert links(trace) == {2: 1, 4: 3, 6: 5, 8: 7}
    assert [trace.tracks[trace.events.track[i]].name for i in (3, 5, 4, 6)] == [
        *(f"Thread {PID}", f"Thread {PID + 1}", "Queue 1", "Queue 2")
    ]
    assert {trace.tracks[trace.events.stream[work]].name for work in links(trace)} == {"Stream 1"}
    assert {"grid": "1024 × 1 × 1", "workgroup": "64 × 1 × 1"}.items() <= arguments_of(trace, 4).items()
    assert {trace.owners[owner].name: ns for owner, ns in summary.busy_ns.items()} == {"GPU 0": 53 * MS}
    if write is not made.write_csv:
        assert {"address": "0xbeef", "sharedMemBytes": "0"}.items() <= arguments_of(trace, 3).items()


def test_an_rpd_call_has_its_grid_or_size_even_without_its_gpu_work(tmp_path):
    trace = read(sql(made.write_rpd(tmp_path / "run", small_run()), "DELETE FROM rocpd_op"))
    assert arguments_of(trace, 1) == {"bytes": "4096", "address": "0xfeed", "sharedMemBytes": "0"}
    assert arguments_of(trace, 3) == {"grid": "1024 × 1 × 1", "workgroup": "64 × 1 × 1"}


@each_format
def test_a_range_keeps_what_touches_it_and_counts_the_rest(tmp_path, write):
    trace = read(write(tmp_path / "run", small_run()), time_range=(40 * MS, 61 * MS))
    assert listed(trace) == [EXPECTED[i] for i in (0, 4, 6, 7)]
    assert (trace.origin_ns, trace.window_ns) == (ORIGIN, (40 * MS, 61 * MS))
    assert trace.notes == ("Left out, events and samples outside --time-range: 5.",)


@each_format
def test_too_many_events_are_refused_until_a_range_selects_fewer(tmp_path, write, monkeypatch):
    monkeypatch.setattr(files, "MOST_EVENTS", 5)
    path = write(tmp_path / "run", small_run())
    with pytest.raises(UsageError, match=r"over 5 events.*--time-range START:END"):
        read(path)
    with pytest.raises(UsageError, match="Narrow --time-range"):
        read(path, time_range=(0, 80 * MS))
    assert len(read(path, time_range=(0, 20 * MS)).events) == 3
    with pytest.raises(UsageError, match=r"no events.*another range"):
        read(path, time_range=(200 * MS, 300 * MS))


@pytest.mark.parametrize("write", [made.write_json, made.write_rpd])
def test_a_gzip_is_judged_by_its_unpacked_size(tmp_path, write, monkeypatch):
    monkeypatch.setattr(files, "WHOLE_LIMIT_MB", 1)
    path = gzipped(write(tmp_path / "run", small_run(extra=[Event("kernel", "k" * 2_000_000, MS, 2 * MS)])))
    assert path.stat().st_size < 1 << 20
    with pytest.raises(UsageError, match=r"over 1 MB when unpacked.*--time-range"):
        read(path)
    assert len(read(path, time_range=(0, 5 * MS)).events) == 2


@each_format
def test_events_with_bad_times_are_accounted_for(tmp_path, write):
    odd = [Event("kernel", "untimed", -ORIGIN, -ORIGIN, link=8), Event("kernel", "backwards", 9 * MS, 8 * MS, link=9)]
    trace = read(write(tmp_path / "run", small_run(extra=odd)))
    assert ("kernel", "backwards", 9 * MS, 9 * MS) in listed(trace)
    assert trace.notes[0] == "Left out, events and samples without a valid timestamp: 1."
    assert "end before they start: 1" in trace.notes[1]


@each_format
@pytest.mark.parametrize("time_range", [None, (0, 100 * MS)])
def test_a_start_that_was_not_read_is_not_time_zero(tmp_path, write, time_range):
    events = small_run(extra=[Event("kernel", "half timed", -ORIGIN, 9 * MS, link=8)])
    trace = read(write(tmp_path / "run", events), time_range=time_range)
    assert (listed(trace), trace.origin_ns) == (EXPECTED, ORIGIN)
    assert trace.notes == ("Left out, events and samples without a valid timestamp: 1.",)


@pytest.mark.parametrize("write", [made.write_rocpd, made.write_rpd, made.write_json])
@pytest.mark.parametrize("packed", [False, True])
def test_a_file_cut_short_is_refused(tmp_path, write, packed):
    path = write(tmp_path / "run", made.large_run(2000))
    path = gzipped(path) if packed else path
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(UsageError, match="cut short"):
        read(path)


@each_format
def test_tokens_are_masked(tmp_path, write, monkeypatch):
    monkeypatch.setenv("CI_TOKEN", "hunter2hunter2")
    leaky = Event("call", "get https://me:pw@host/x", MS, 2 * MS, PID, 9, "hunter2hunter2")
    trace = read(write(tmp_path / "run", small_run(extra=[leaky])))
    assert "get https://***@host/x" in trace.names
    assert "hunter2" not in "".join(trace.arguments)


def test_a_secret_in_the_recorded_command_is_known_by_its_name(tmp_path):
    path = made.write_rocpd(tmp_path / "run.db", small_run(), suffix="")
    trace = read(sql(path, "UPDATE rocpd_info_process SET command = 'env API_TOKEN=s3cret ./app'"))
    assert "env API_TOKEN=*** ./app" in [owner.about for owner in trace.owners]


@pytest.mark.parametrize("write", [made.write_rocpd, made.write_rpd])
def test_samples_become_a_counter(tmp_path, write):
    trace = read(write(tmp_path / "run", small_run(extra=made.samples())))
    (counter,) = trace.counters
    assert (counter.values.tolist(), counter.duration_ns.tolist()) == ([100, 300, 500, 200], [25 * MS] * 4)
    assert listed(trace) == EXPECTED


@pytest.mark.parametrize("suffix", [None, ""], ids=["own tables", "shared tables"])
def test_a_merged_rocpd_keeps_equal_ids_of_two_processes_apart(tmp_path, suffix):
    other = [
        Event("call", "hipGraphLaunch", 200 * MS, 201 * MS, 7, 3),
        Event("kernel", "fft", 202 * MS, 203 * MS, 1, 3),
    ]
    made.write_rocpd(tmp_path / "merged.db", small_run(), suffix=suffix)
    trace = read(made.write_rocpd(tmp_path / "merged.db", other, "ff-ee", pid=7, suffix=suffix))
    assert listed(trace) == EXPECTED + [event[:4] for event in other]
    assert links(trace) == {2: 1, 4: 3, 6: 5, 8: 7, 10: 9}
    assert sorted(owner.name for owner in trace.owners) == ["CPU 0", "GPU 0", f"Process {PID}", "Process 7"]


def test_rocpd_rows_with_missing_references_are_kept(tmp_path):
    path = made.write_rocpd(tmp_path / "run.db", small_run(), suffix="")
    lost = ("info_kernel_symbol", "info_queue", "info_thread", "info_agent", "event")
    trace = read(sql(path, "".join(f"DELETE FROM rocpd_{table};" for table in lost)))
    assert [event[2:] for event in listed(trace)] == [event[2:] for event in EXPECTED]


def test_rocpd_instants_allocations_and_dispatch_counters(tmp_path):
    script = f"""
        INSERT INTO rocpd_sample VALUES (1, '0a-1b', 1, {ORIGIN + 5}, 1);
        INSERT INTO rocpd_memory_allocate VALUES (1, '0a-1b', 1, 'ALLOC', 'REAL', {ORIGIN + 6}, {ORIGIN + 9}, 64, 2);
        INSERT INTO rocpd_pmc_event VALUES (1, '0a-1b', 5, 1, 10), (2, '0a-1b', 5, 1, 32);
        CREATE TABLE rocpd_graph_launch AS SELECT 1;"""
    trace = read(sql(made.write_rocpd(tmp_path / "run.db", small_run(), suffix=""), script))
    assert listed(trace)[1:3] == [("marker", "step", 5, 5), ("other", "REAL ALLOC", 6, 9)]
    (counter,) = trace.counters
    assert (counter.start_ns.tolist(), counter.duration_ns.tolist(), counter.values[0]) == ([30 * MS], [20 * MS], 42)
    assert "rocpd_graph_launch: 1" in trace.notes[0]


def test_counters_that_share_an_event_keep_their_own_values(tmp_path):
    script = """
        INSERT INTO rocpd_info_pmc VALUES (2, '0a-1b', 2, 'temperature', 'C');
        INSERT INTO rocpd_sample SELECT id + 10, guid, 2, timestamp, event_id FROM rocpd_sample;
        INSERT INTO rocpd_pmc_event SELECT id + 10, guid, event_id, 2, value / 10 FROM rocpd_pmc_event;
        INSERT INTO rocpd_pmc_event VALUES (99, '0a-1b', 999, 1, 1);"""
    trace = read(sql(made.write_rocpd(tmp_path / "run.db", small_run(extra=made.samples()), suffix=""), script))
    assert {counter.unit: counter.values.tolist() for counter in trace.counters} == {
        "W": [100, 300, 500, 200],
        "C": [10, 30, 50, 20],
    }
    assert (len(trace.counters), listed(trace)) == (2, EXPECTED)
    assert trace.notes == ("Left out, counter values that belong to no dispatch or sample: 1.",)


def streamed(tmp_path, version, event):
    """Three moments within the first gemm, on two XCCs with two instances each, beside its ordinary counter."""
    values = [(moment, xcc, instance) for moment in (1, 2, 3) for xcc in (0, 1) for instance in (0, 1)]
    located = "rocpd_pmc_event" if version == 3 else "rocpd_info_pmc"
    script = f"""
        ALTER TABLE rocpd_pmc_event ADD sample_id; ALTER TABLE {located} ADD xcc;
        UPDATE rocpd_track SET name_id = NULL;
        INSERT INTO rocpd_pmc_event (id, guid, event_id, pmc_id, value) VALUES (99, '0a-1b', 5, 1, 7);
        INSERT INTO rocpd_pmc_event (id, guid, pmc_id, value, sample_id) VALUES (98, '0a-1b', 1, 1, 404);"""
    for moment in (1, 2, 3):
        script += f"INSERT INTO rocpd_sample VALUES ({moment}, '0a-1b', 1, {ORIGIN + (30 + moment) * MS}, {event});"
    for number, (moment, xcc, instance) in enumerate(values):
        pmc, own, described = (2, f", {xcc}", "") if version == 3 else (2 + 2 * xcc + instance, "", f", {xcc}")
        value = moment * 10**xcc
        script += f"""
            REPLACE INTO rocpd_info_pmc VALUES ({pmc}, '0a-1b', 2, 'SQ_WAVES', ''{described});
            INSERT INTO rocpd_pmc_event VALUES ({number}, '0a-1b', {event}, {pmc}, {value}, {moment}{own});"""
    return sql(made.write_rocpd(tmp_path / "run.db", small_run(), suffix=""), script)


@pytest.mark.parametrize("version", [3, 5], ids=["3.0.3", "3.0.5"])
@pytest.mark.parametrize("event", [5, "NULL"], ids=["of a dispatch", "of the device"])
def test_streamed_counters_keep_their_moments_apart(tmp_path, version, event):
    path = streamed(tmp_path, version, event)
    trace = read(path)
    series = {trace.tracks[counter.track].name: counter for counter in trace.counters}
    assert {name: counter.values.tolist() for name, counter in series.items()} == {
        f"SQ_WAVES, XCC 0, process {PID}": [2, 4, 6],
        f"SQ_WAVES, XCC 1, process {PID}": [20, 40, 60],
        "power": [7],
    }
    assert series[f"SQ_WAVES, XCC 1, process {PID}"].start_ns.tolist() == [31 * MS, 32 * MS, 33 * MS]
    assert listed(trace) == EXPECTED, "a counter's sample is no marker"
    assert trace.notes == ("Left out, counter values that belong to no dispatch or sample: 1.",)
    assert [c.values.tolist() for c in read(path, time_range=(33 * MS, 40 * MS)).counters] == [[6], [60], [7]]


@pytest.mark.parametrize("write", [made.write_rocpd, made.write_rpd])
def test_any_table_with_rows_that_is_not_shown_is_named(tmp_path, write):
    script = """CREATE TABLE "my ""notes" (id INTEGER PRIMARY KEY AUTOINCREMENT);
        INSERT INTO "my ""notes" VALUES (1), (2);
        CREATE TABLE rocpd_empty (id); CREATE VIEW top AS SELECT 1; ANALYZE;"""
    trace = read(sql(write(tmp_path / "run", small_run()), script))
    assert trace.notes == ('Left out, rows of the table my "notes: 2.',)


def test_unread_tables_of_several_processes_count_together_and_once(tmp_path):
    for name, guid in (("1.db", "a"), ("2.db", "b"), ("merged.db", "a"), ("merged.db", "b")):
        sql(made.write_rocpd(tmp_path / name, small_run(), guid), f"CREATE TABLE rocpd_pc_sampling_{guid} AS SELECT 1")
    assert read(tmp_path).notes[-1] == "Left out, rows of the table rocpd_pc_sampling: 2."


def test_a_kernel_names_its_code_object(tmp_path):
    script = """CREATE TABLE rocpd_info_code_object AS SELECT 3 AS id, '0a-1b' AS guid, 'file:///libgemm.so' AS uri;
        ALTER TABLE rocpd_info_kernel_symbol ADD code_object_id DEFAULT 3;"""
    trace = read(sql(made.write_rocpd(tmp_path / "run.db", small_run(), suffix=""), script))
    assert {"code object": "file:///libgemm.so", "VGPRs": "32"}.items() <= arguments_of(trace, 4).items()
    assert trace.notes == ()


def test_rocpd_schema_4_is_refused_by_name(tmp_path):
    with pytest.raises(UsageError, match="schema 4"):
        read(sql(made.write_rocpd(tmp_path / "run.db", small_run()), "CREATE TABLE rocpd_timestamp_0a_1b (value)"))


def test_rpd_schema_3_with_several_nodes(tmp_path):
    script = """INSERT INTO rocpd_metadata VALUES (2, 'gpu_stride', '1000'), (3, 'pid_stride', '10000000');
        UPDATE rocpd_op SET gpuId = 1003; INSERT INTO rocpd_api_ops VALUES (99, 5, 5);
        INSERT INTO rocpd_monitor VALUES (1, 'gpu', 0, 'sclk', 1, 2, 'N/A');"""
    trace = read(sql(made.write_rpd(tmp_path / "run.rpd", small_run(), schema=3), script))
    assert listed(trace) == EXPECTED
    assert trace.owner_name(trace.tracks[trace.events.track[4]].owner) == "Node 1 GPU 3"
    assert trace.notes == ("Left out, counter samples whose value is no number: 1.",)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_that_another_tool_has_rewritten(tmp_path, encoding):
    text = json.dumps(made.json_document(small_run()), indent=2, sort_keys=True, ensure_ascii=False)
    (tmp_path / "run.json").write_text(text, encoding, newline="\r\n")
    assert listed(read(tmp_path / "run.json")) == EXPECTED


def test_json_counters_give_their_dispatches_once_and_unread_records_are_counted(tmp_path):
    document = made.json_document(small_run())
    (process,) = document["rocprofiler-sdk-tool"]
    instances = [{"counter_id": {"handle": 5}, "value": value} for value in (1.5, 2)]
    dispatches = process["buffer_records"]["kernel_dispatch"]
    process["counters"] = [{"id": {"handle": 5}, "name": "SQ_WAVES"}]
    process["callback_records"]["counter_collection"] = [{"dispatch_data": d, "records": instances} for d in dispatches]
    process["buffer_records"] |= {"kernel_dispatch": dispatches[:1], "pc_sample_host_trap": [{}, {}]}
    (tmp_path / "run.json").write_text(json.dumps(document))
    trace = read(tmp_path / "run.json")
    assert (listed(trace), trace.counters[0].values.tolist()) == (EXPECTED, [3.5] * 3)
    assert trace.notes == ("Left out, records of pc_sample_host_trap: 2.",)


@pytest.mark.parametrize(
    "body", ["5", "[5]", '[{"agents": [3]}]', '[{"buffer_records": {"kernel_dispatch": [{}]}}]', "[]"]
)
def test_json_of_the_wrong_shape_is_refused(tmp_path, body):
    (tmp_path / "run.json").write_text(f'{{"rocprofiler-sdk-tool": {body}}}')
    with pytest.raises(UsageError, match=r"run\.json"):
        read(tmp_path / "run.json")


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=150, deadline=None, database=None, derandomize=True)
@given(st.lists(_JSON, max_size=5), st.integers(1, 9))
def test_the_json_stream_agrees_with_json_wherever_a_chunk_ends(values, size):
    class Dribble(io.StringIO):
        def read(self, _):
            return super().read(size)

    assert list(json_stream.JsonStream(Dribble(json.dumps(values, indent=1))).values()) == values


SAVED = {
    "CRLF and BOM": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "title and blank lines": lambda text: ("My run\n\n" + text.replace("\n", "\n\n,,,\n")).encode(),
    "semicolons": lambda text: ("sep=;\n" + text.replace(",", ";").replace("; ", ", ")).encode(),
    "repeated header": lambda text: (text + text.splitlines()[0]).encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_csv_as_people_save_it(tmp_path, save):
    for file in made.write_csv(tmp_path, small_run()).iterdir():
        file.write_bytes(save(file.read_text("utf-8")))
    assert listed(read(tmp_path)) == EXPECTED


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (str(ORIGIN + 30 * MS), "1.7E+18", "line 2 has start_timestamp '1.7E.18'"),
        (f",{ORIGIN + 90 * MS}", "", "line 4"),
    ],
)
def test_a_spoilt_csv_line_is_named(tmp_path, old, new, message):
    path = made.write_csv(tmp_path, small_run()) / f"{PID}_kernel_trace.csv"
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(UsageError, match=message):
        read(path)


def test_csv_counters_add_no_second_dispatch(tmp_path):
    header = "Agent_Id,Process_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\n"
    rows = [f"Agent 1,{PID},réduire,{name},7.5,{ORIGIN + 45 * MS},{ORIGIN + 55 * MS}\n" for name in ("A", "B")]
    path = made.write_csv(tmp_path, small_run()) / f"{PID}_counter_collection.csv"
    path.write_text(header + "".join(rows), "utf-8")
    assert listed(read(tmp_path)) == EXPECTED
    alone = read(path)
    assert (len(alone.events), [counter.values.tolist() for counter in alone.counters]) == (1, [[7.5], [7.5]])


def test_the_files_of_one_run_are_one_trace(tmp_path):
    host = made.write_csv(tmp_path / "run" / "host", small_run())
    assert listed(read(*sorted(host.iterdir()))) == EXPECTED
    made.write_csv(host, small_run(), prefix=7)
    both = read(tmp_path / "run")
    owners = [both.tracks[track].owner for track in both.events.track], both.events.stream
    assert len(links(both)) == 8
    assert all(both.tracks[owners[1][work]].owner == owners[0][call] for work, call in links(both).items())
    assert len(load(*host.glob("*_kernel_trace.csv")).traces) == 2


def test_csv_files_without_a_prefix_are_one_trace_only_as_a_folder(tmp_path):
    files = sorted(made.write_csv(tmp_path, small_run()).glob("*_trace.csv"))
    paths = [file.rename(file.with_name(file.name.removeprefix(f"{PID}_"))) for file in files]
    apart = load(*paths).traces
    assert [trace.files for trace in apart] == [(path.name,) for path in paths]
    assert "give their folder" in apart[0].notes[0]
    assert listed(read(tmp_path)) == EXPECTED


@pytest.mark.parametrize("suffix", [".txt", ".CSV", ".csv.old", ""])
def test_named_csv_files_of_one_run_are_one_trace_whatever_their_suffix(tmp_path, suffix):
    files = sorted(made.write_csv(tmp_path, small_run()).iterdir())
    copies = [shutil.copyfile(file, file.with_name(file.stem + suffix)) for file in files]
    assert [listed(trace) for trace in load(*sorted(files + copies)).traces] == [EXPECTED, EXPECTED]


def test_a_folder_counts_no_event_twice(tmp_path):
    made.write_csv(tmp_path, small_run())
    for name, guid in (("1.db", "a"), ("2.db", "b"), ("merged.db", "a"), ("merged.db", "b")):
        made.write_rocpd(tmp_path / name, small_run(), guid)
    trace = read(tmp_path)
    assert len(trace.events) == 2 * len(EXPECTED)
    assert f"{PID}_kernel_trace.csv" in trace.notes[0]
    assert "merged.db repeats a recording" in trace.notes[1]


def test_a_file_and_its_gzipped_copy_count_once(tmp_path):
    gzipped(made.write_json(tmp_path / "1_results.json", small_run()))
    gzipped(made.write_csv(tmp_path / "csv", small_run()) / f"{PID}_kernel_trace.csv")
    assert listed(read(tmp_path)) == listed(read(tmp_path / "csv")) == EXPECTED


def test_a_csv_file_of_an_unknown_kind_is_named(tmp_path):
    (made.write_csv(tmp_path, small_run()) / f"{PID}_page_fault_trace.csv").write_text("Kind,Timestamp\nFAULT,5\n")
    (note,) = read(tmp_path).notes
    assert note.startswith(f"Not read: {PID}_page_fault_trace.csv. ")


def test_a_file_of_the_run_that_cannot_be_read_is_named(tmp_path):
    made.write_csv(tmp_path, small_run())
    for name in (f"{PID}_kernel_trace.csv", "7_results.db", f"{PID}_kernel_stats.csv", "log.txt"):
        (tmp_path / name).write_text("")
    (note,) = read(tmp_path).notes
    assert note.startswith(f"Not read: {PID}_kernel_trace.csv, 7_results.db. ")


@pytest.mark.parametrize(("delay", "doubted"), [(50 * MS, False), (9000 * MS, True)])
def test_two_runs_in_one_folder_do_not_pass_for_one(tmp_path, delay, doubted):
    later = [event._replace(start=event.start + delay, end=event.end + delay) for event in small_run()]
    made.write_rocpd(tmp_path / "1_results.db", small_run())
    made.write_rocpd(tmp_path / "2_results.db", later, "ff-ee", pid=7)
    assert ["may be separate runs" in note for note in read(tmp_path).notes] == [True] * doubted


def test_a_comma_in_a_tab_separated_counter_is_not_guessed_at(tmp_path):
    header = "Agent_Id Kernel_Name Counter_Name Counter_Value Start_Timestamp End_Timestamp"
    (tmp_path / "c.csv").write_text(f"{header}\n1 k SQ_WAVES 16,384 5 9\n".replace(" ", "\t"))
    with pytest.raises(UsageError, match="line 2 has '16,384'"):
        read(tmp_path / "c.csv")


def test_what_is_no_trace_is_left_to_the_workload_reader(tmp_path):
    workload = made.write_csv(tmp_path / "workload", small_run())
    (workload / "sysinfo.csv").write_text("gpu_model\nMI300X\n")
    (tmp_path / "other.json").write_text('{"traceEvents": []}')
    others = [workload, tmp_path / "other.json", sql(tmp_path / "x.db", "CREATE TABLE t (a)"), tmp_path / "absent"]
    trace = made.write_rpd(tmp_path / "run", small_run())
    assert traces.split([*others, trace]) == ([trace], others)


def totals(summary):
    return [(name, total.count, total.time_ns) for name, total in summary.kernels.items()]


@needs_shared
@pytest.mark.parametrize("name", ["matmul_result.rpd", "mytrace.rpd.gz"])
def test_real_rpd_files_agree_with_sql(tmp_path, name):
    path = SHARED / "data/rpd" / name
    (tmp_path / "plain").write_bytes(gzip.decompress(path.read_bytes()) if name.endswith("gz") else path.read_bytes())
    views = load(path)
    (trace,), counts = views.traces, views.summaries[0].counts
    with closing(sqlite3.connect(tmp_path / "plain")) as database:
        rows = [
            database.execute(f"SELECT count(*) FROM rocpd_{t}").fetchone()[0]
            for t in ("api", "op", "api_ops", "monitor")
        ]
        query = (
            "SELECT description, count(*), sum(end - start) FROM op WHERE description != '' GROUP BY 1 ORDER BY 3 DESC"
        )
        top = database.execute(query).fetchall()
        ((wall_ns, share),) = database.execute("SELECT WallTime, Busy FROM busy")
    ((first, last), (busy_ns,)) = views.summaries[0].work_ns, views.summaries[0].busy_ns.values()
    assert (last - first, busy_ns / wall_ns) == (wall_ns, pytest.approx(share, abs=0.0005))
    samples = sum(len(counter.values) for counter in trace.counters)
    assert [counts["call"] + counts["marker"], counts["kernel"] + counts["copy"], len(links(trace)), samples] == rows
    assert totals(views.summaries[0])[:10] == top[:10]
    assert sorted(totals(views.summaries[0])) == sorted(top)


@needs_shared
def test_the_real_json_agrees_with_sql():
    path = SHARED / "data/rocprofv3/908_results.json.gz"
    query = """
        WITH symbols AS MATERIALIZED (
            SELECT json_extract(value, '$.kernel_id') AS id, json_extract(value, '$.formatted_kernel_name') AS name
            FROM json_each(:text, '$."rocprofiler-sdk-tool"[0].kernel_symbols')),
        sums AS MATERIALIZED (
            SELECT json_extract(value, '$.dispatch_info.kernel_id') AS id, count(*) AS calls,
                sum(json_extract(value, '$.end_timestamp') - json_extract(value, '$.start_timestamp')) AS ns
            FROM json_each(:text, '$."rocprofiler-sdk-tool"[0].buffer_records.kernel_dispatch') GROUP BY 1)
        SELECT name, sum(calls), sum(ns) FROM sums JOIN symbols USING (id) GROUP BY name ORDER BY 3 DESC"""
    with closing(sqlite3.connect(":memory:")) as database:
        top = database.execute(query, {"text": gzip.decompress(path.read_bytes()).decode()}).fetchall()
    (summary,) = load(path).summaries
    assert summary.counts["kernel"] == sum(calls for _, calls, _ in top) == 43_915
    assert totals(summary)[:10] == top[:10]


@needs_shared
def test_the_real_csv_files_give_an_event_a_line_and_as_one_trace_a_warning_about_their_clocks(tmp_path):
    paths = sorted((SHARED / "data/rocprofv3").glob("*.csv"))
    lines = [len(path.read_text().splitlines()) - 1 for path in paths]
    assert [len(trace.events) for trace in load(*paths).traces] == lines
    for path in paths:
        shutil.copy(path, tmp_path)
    trace = read(tmp_path)
    assert len(trace.events) == sum(lines)
    assert "different runs or clocks" in trace.notes[0]
