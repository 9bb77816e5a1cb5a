"""A small tree that follows rocprof-compute's conventions, and ROCm tools that need no GPU."""

import json
import shutil
from pathlib import Path

PROGRAM = """
    import csv, glob, json, locale, os, subprocess, sys
    locale.setlocale(locale.LC_ALL, "en_US.UTF-8")
    args, source = sys.argv[1:], os.path.dirname(__file__)
    rules = json.load(open(source + "/rules.json"))
    open(source + "/../VERSION.sha").close()

    def fail(reason):
        print("a harmless warning", file=sys.stderr)
        print("  ERROR", reason)
        sys.exit(1)

    if rules["imports_amdsmi"]:
        fail("Failed to import the amdsmi Python library.")
    if args == ["profile", "--help"]:
        sys.exit(print("--name --block", rules["where"], "--no-roof" * rules["no_roof"]))
    print("   INFO started in", os.getpid())
    open(os.environ["CALLS"], "a").write(json.dumps(args) + "\\n")
    if args[0] == "analyze":
        folder = args[[word in ("--path", "-p") for word in args].index(True) + 1]
        rows = list(csv.DictReader(open(folder + "/" + rules["table"])))
        if rules["column"] not in rows[0]:
            sys.exit("unknown format")
        count = len({row.get("start_timestamp") or row[rules["column"]] for row in rows})
        open(folder + "/pmc_kernel_top.csv", "x").write(f"Kernel_Name,Count\\ncopy,{count}\\n")
        print(count, "dispatches")
    elif args[0] == "profile":
        if not any(gpu in subprocess.getoutput("rocminfo") for gpu in rules["gpus"]):
            fail("Cannot find a supported arch in rocminfo.")
        assert not rules["crashes"], "a bug"
        if os.path.isdir(source + "/lib"):
            installed = glob.glob(source + "/../../lib*/rocprofiler-compute/librocprofiler-compute-tool.so")
            collector = open(installed[0]).read() if installed else "built while profiling"
            open(os.environ["CALLS"], "a").write(json.dumps(["collector", collector]) + "\\n")
        folder = args[args.index(rules["where"]) + 1]
        if rules["where"] == "--output-directory":
            folder += "/" + os.environ.get("SLURM_PROCID", "")
        os.makedirs(folder)
        open(folder + "/sysinfo.csv", "w").write("gpu_model\\nMI200\\n")
        open(folder + "/pmc_perf.csv", "w").write(rules["column"] + "\\n0\\n")
    """
RECORDING = "tests/workloads/vcopy/MI200"
_RULES = {
    "where": "--path",
    "column": "Dispatch_ID",
    "table": "pmc_perf.csv",
    "no_roof": True,
    "crashes": False,
    "imports_amdsmi": False,
    "gpus": ["gfx90a", "gfx950"],
}
_COLLECTOR = """
    cmake_minimum_required(VERSION 3.21)
    project(collector NONE)
    configure_file(collector.txt lib/librocprofiler-compute-tool.so COPYONLY)
    """


def tree(home, collector=None, **changed):
    """`changed` are the rules in which this version differs from 3.3. `collector` is what its native one holds."""
    rules = _RULES | changed
    files = {
        "src/rocprof-compute": PROGRAM,
        "src/rules.json": json.dumps(rules),
        **{f"src/rocprof_compute_soc/soc_{gpu}.py": "" for gpu in rules["gpus"]},
        **({"src/lib/CMakeLists.txt": _COLLECTOR, "src/lib/collector.txt": collector} if collector else {}),
        "sample/vcopy.cpp": "",
        f"{RECORDING}/pmc_perf.csv": f'{rules["column"]},Kernel_Name\n0,"copy(a, b)"\n1,"copy(a, b)"\n',
        f"{RECORDING}/sysinfo.csv": "gpu_model\nMI200\n",
    }
    return {f"{home}/{name}": text for name, text in files.items()}


def install_rocm(folder):
    """Copy the stand-in ROCm tools there. Gives the variables with which the real rocprof-compute takes them."""
    shutil.copytree(Path(__file__).with_name("rocm_standin"), folder)
    return {"ROCM_PATH": str(folder), "PYTHONPATH": str(folder / "python")}
