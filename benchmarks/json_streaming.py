"""Whether ijson could replace our own JSON streamer without making the reading of a trace slower.

    python -m benchmarks.json_streaming [--events 200000] [--sample FILE]

Each way yields every record of a rocprofv3 trace, and keeps none of them. ijson's C code builds the objects below one
path only, and a trace has a list of records for each kind of event. So ijson needs either a pass for each list, or one
pass in which Python builds the objects. The figure is the least CPU time of three runs. Exits 1 if ijson is as fast.
ijson's option use_float is off, because with it the 64-bit ids of a real trace overflow.
"""

import argparse
import gzip
import shutil
import sys
import tempfile
import time
from pathlib import Path

import ijson

from pipeline.readers.traces import sdk_json
from tests.support import trace_files
from tests.support.program import SHARED

_PROCESS = f"{sdk_json.ROOT_KEY}.item"


def own_streamer(path, _lists):
    return sum(section not in sdk_json.TABLES for _, section, _ in sdk_json.walk(path))


def ijson_with_a_pass_for_each_list(path, lists):
    count = 0
    for prefix in lists:
        with path.open("rb") as stream:
            count += sum(1 for _ in ijson.items(stream, prefix))
    return count


def ijson_in_one_pass(path, lists):
    count, builder = 0, None
    with path.open("rb") as stream:
        for prefix, event, value in ijson.parse(stream):
            if event == "start_map" and prefix in lists:
                builder = ijson.ObjectBuilder()
            if builder:
                builder.event(event, value)
                if event == "end_map" and prefix in lists:
                    count, builder = count + 1, None
    return count


def lists_of_records(path):
    """ijson's paths of the lists that hold records. It gets them for free, though a reader would need a pass for it."""
    starts = (f"{_PROCESS}.buffer_records.", f"{_PROCESS}.callback_records.")
    with path.open("rb") as stream:
        prefixes = {prefix for prefix, event, _ in ijson.parse(stream) if event == "start_map"}
    return {prefix for prefix in prefixes if prefix.startswith(starts) and prefix.count(".") == 4}


def ijson_loses(label, path):
    lists, seconds, counts = lists_of_records(path), {}, set()
    for way in (own_streamer, ijson_with_a_pass_for_each_list, ijson_in_one_pass) * 3:
        start = time.process_time()
        counts.add(way(path, lists))
        seconds[way] = min(time.process_time() - start, seconds.get(way, float("inf")))
    (count,) = counts
    print(f"{label}: {count:,} records in {len(lists)} list(s), {path.stat().st_size / 1e6:.0f} MB")
    for way, cpu_s in seconds.items():
        print(f"  {way.__name__.replace('_', ' ')}: {cpu_s:.2f} s of CPU", flush=True)
    return min(seconds, key=seconds.get) is own_streamer


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=200_000)
    parser.add_argument("--sample", type=Path, default=SHARED / "data/rocprofv3/908_results.json.gz")
    flags = parser.parse_args()
    print(f"ijson {ijson.__version__}, backend {ijson.backend}")
    with tempfile.TemporaryDirectory() as scratch:
        path = trace_files.write_json(Path(scratch, "trace.json"), trace_files.large_run(flags.events))
        losses = [ijson_loses("Made-up events", path)]
        if flags.sample.exists():
            with gzip.open(flags.sample) as packed, path.open("wb") as plain:
                shutil.copyfileobj(packed, plain)
            losses.append(ijson_loses(flags.sample.name, path))
    return 0 if any(losses) else 1


if __name__ == "__main__":
    sys.exit(main())
