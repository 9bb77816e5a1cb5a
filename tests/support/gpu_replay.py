"""Stand-ins for rocprofv3 and rocprof-compute that replay recordings, since no test has an AMD GPU.

Each accepts only the flags that the real tool's source defines. It runs the command, and a variable tells the measured
program where to put its recording. So a branch changes its "kernels" by changing that program.
"""

import json
import sys

ROCPROFV3 = """
import argparse, os, sys
parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--kernel-trace", action="store_true", required=True)
parser.add_argument("-f", "--output-format", nargs="+", choices=["csv"], required=True)
parser.add_argument("-d", "--output-directory", required=True)
parser.add_argument("-o", "--output-file", required=True)
end = sys.argv.index("--")
flags = parser.parse_args(sys.argv[1:end])
os.environ["TRACE"] = os.path.join(flags.output_directory, flags.output_file)
os.execvp(sys.argv[end + 1], sys.argv[end + 1 :])
"""
ROCPROF_COMPUTE = """
import argparse, json, os, shlex, subprocess, sys
parser = argparse.ArgumentParser(allow_abbrev=False)
modes = parser.add_subparsers(dest="mode")
profile, analyze = modes.add_parser("profile"), modes.add_parser("analyze")
profile.add_argument("--name", required=True)
profile.add_argument("--path", required=True)
profile.add_argument("--kernel", nargs="+")
profile.add_argument("--no-roof", action="store_true")
profile.add_argument("remaining", nargs=argparse.REMAINDER)
analyze.add_argument("--path", required=True)
analyze.add_argument("--kernel", type=int)
flags = parser.parse_args()
if flags.mode == "profile":
    open(os.environ["CALLS"], "a").write(json.dumps(flags.kernel) + "\\n")
    # The real tool joins the words with spaces, and splits them again.
    command = shlex.split(" ".join(flags.remaining[1:]))
    sys.exit(subprocess.run(command, env={**os.environ, "WORKLOAD": flags.path}).returncode)
if real := os.environ.get("REAL_ROCPROF_COMPUTE"):
    os.execvp("sh", ["sh", "-c", real + ' "$@"', "sh", *sys.argv[1:]])
print(open(flags.path + f"/printed-{flags.kernel}.txt").read())
"""
PROGRAM = """
import csv, json, os, shutil, sys, time
assert sys.argv[1:] == ["two words"]
if "WORKLOAD" in os.environ:
    shutil.copytree("workload", os.environ["WORKLOAD"])
if "TRACE" in os.environ:
    stem, plan = os.environ["TRACE"].replace("%pid%", str(os.getpid())), json.load(open("plan.json"))
    os.makedirs(os.path.dirname(stem), exist_ok=True)
    open(stem + "_agent_info.csv", "w").write("Agent_Type,Name\\nCPU,EPYC\\nGPU,gfx90a\\n")
    recorded = list(csv.DictReader(open("recorded.csv")))
    with open(stem + "_kernel_trace.csv", "w", newline="") as stream:
        writer = csv.DictWriter(stream, list(recorded[0]), quoting=csv.QUOTE_NONNUMERIC)
        writer.writeheader()
        for row in recorded:
            factor, copies = next((how for word, how in plan.items() if word in row["Kernel_Name"]), (1, 1))
            start, end = int(row["Start_Timestamp"]), int(row["End_Timestamp"])
            length = int((end - start) * factor) + time.time_ns() // 1000 % 20
            writer.writerows([{**row, "End_Timestamp": start + length}] * copies)
"""
CONFIG = f'[tests.app]\ncommand = [{json.dumps(sys.executable)}, "-S", "app.py", "two words"]\n'


def install(folder, *tools):
    """Put the named stand-ins into a ROCm folder, and give the variables that lead to it."""
    (folder / "bin").mkdir(parents=True)
    for name in tools:
        (folder / "bin" / name).write_text(
            f"#!{sys.executable} -S\n{ROCPROFV3 if name == 'rocprofv3' else ROCPROF_COMPUTE}"
        )
        (folder / "bin" / name).chmod(0o755)
    return {"ROCM_PATH": str(folder), "CALLS": str(folder / "calls")}


def trace(durations):
    """A recording with one dispatch of each kernel, which takes this many nanoseconds."""
    rows = (f'KERNEL_DISPATCH,"{name}",1000,{1000 + length}\n' for name, length in durations.items())
    return "Kind,Kernel_Name,Start_Timestamp,End_Timestamp\n" + "".join(rows)


def project(recorded, **plan):
    """`plan` has, for the kernels with a word in their names, a factor for their time and their number of copies."""
    return {"perf-compare.toml": CONFIG, "app.py": PROGRAM, "recorded.csv": recorded, "plan.json": json.dumps(plan)}
