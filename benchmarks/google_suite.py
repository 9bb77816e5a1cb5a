"""Find 5% more work in one of ten Google Benchmark benchmarks, at a threshold of 2%, beside a busy loop.

python -m benchmarks.google_suite PREFIX [--reports 10]

PREFIX holds Google Benchmark 1.8.4 or later, such as conda-forge's package `benchmark`. The peer is what its compare.py
needs: ten repetitions of each program, with the library's default settings. Neither is charged for the build.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.common import main_command, make_repository, timed

SLOWED = "suite/hash_strings"
# ruff: noqa: E501
SOURCE = r"""
#include <benchmark/benchmark.h>
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>
#include <regex>
#include <sstream>
#include <unordered_map>
using benchmark::DoNotOptimize;

static std::vector<int> numbers(int count) {
    std::mt19937 generator(1);
    std::vector<int> made(count);
    for (int& number : made) number = generator() % 1000000;
    return made;
}
#define BENCH(name, setup, body) \
    static void name(benchmark::State& state) { setup; for (auto _ : state) { body; } } BENCHMARK(name)

BENCH(sort_numbers, auto all = numbers(20000), auto copy = all; std::sort(copy.begin(), copy.end()); DoNotOptimize(copy));
BENCH(fill_map, auto all = numbers(5000), std::multimap<int COMMA int> map; for (int n : all) map.emplace(n, n));
BENCH(fill_table, auto all = numbers(5000), std::unordered_map<int COMMA int> map; for (int n : all) ++map[n]);
BENCH(match_pattern, std::regex pattern("[a-z]+@[a-z]+"), bool found = std::regex_search("an a@b c", pattern); DoNotOptimize(found));
BENCH(format_numbers, auto all = numbers(500), std::ostringstream text; for (int n : all) text << n * 0.5);
BENCH(parse_numbers, std::string text = "12345.678", double value = std::stod(text); DoNotOptimize(value));
BENCH(sum_sines, auto all = numbers(2000), double sum = 0; for (int n : all) sum += std::sin(n); DoNotOptimize(sum));
BENCH(draw_numbers, std::mt19937_64 generator, auto drawn = generator(); DoNotOptimize(drawn));
BENCH(make_heap, auto all = numbers(20000), auto copy = all; std::make_heap(copy.begin(), copy.end()); DoNotOptimize(copy));
BENCH(hash_strings, std::vector<std::string> all(STRINGS, std::string(200, 'x')),
      for (auto& text : all) { auto hash = std::hash<std::string>()(text); DoNotOptimize(hash); });
BENCHMARK_MAIN();
"""


def _project(folder: Path, prefix: Path) -> tuple[Path, list[str]]:
    def source(strings: int) -> dict[str, str]:
        return {"suite.cc": f"#define COMMA ,\nvolatile int STRINGS = {strings};\n{SOURCE}"}

    libraries = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lbenchmark"]
    build = ["c++", "-O2", "suite.cc", *libraries, "-o"]
    config = f'[target]\nbuild = {json.dumps([*build, "{build}/suite"])}\npairing = "auto"\n'
    config += '[tests.suite]\ncommand = ["{build}/suite"]\nformat = "google-benchmark"\n'
    return make_repository(folder, {**source(100), "perf-compare.toml": config}, source(105)), build


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("--reports", type=int, default=10)
    parser.add_argument("--no-peer", action="store_true")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        repository, build = _project(Path(name, "project"), flags.prefix.resolve())
        main_command(repository, Path(name), "--iterations", 1, "--pairing", "sequential", "--tests", "suite/draw")
        timed(*build, Path(name, "peer"), cwd=repository)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as loop:
            try:
                times, found, false_alarms, undecided = [], 0, 0, 0
                for _ in range(flags.reports):
                    seconds, report = main_command(repository, Path(name), "--iterations", "auto", "--threshold", 2)
                    cells = {cell["test"]: cell for cell in report["results"] if cell["metric"] == "time_ns"}
                    slowed, others = cells.pop(SLOWED), [cell["verdict"] for cell in cells.values()]
                    found += slowed["verdict"] == "worse"
                    false_alarms += others.count("worse") + others.count("better")
                    undecided += others.count("inconclusive")
                    times.append(seconds)
                    print(
                        f"{seconds:.0f} s: {slowed['verdict']} by {slowed['estimate_pct']:+.1f}%; {others}", flush=True
                    )
                print(f"Found in {found} of {flags.reports}; {false_alarms} false alarms; {undecided} others undecided")
                if not flags.no_peer:
                    peer_s = 2 * timed(Path(name, "peer"), "--benchmark_repetitions=10", cwd=repository)
                    print(
                        f"The median report takes {median(times):.0f} s, {median(times) / peer_s:.2f} of {peer_s:.0f} s"
                    )
            finally:
                loop.kill()


if __name__ == "__main__":
    main()
