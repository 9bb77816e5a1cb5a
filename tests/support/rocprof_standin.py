"""A small tree that follows rocprof-compute's conventions."""

PROGRAM = """
    import json, locale, os, sys
    locale.setlocale(locale.LC_ALL, "en_US.UTF-8")
    args = sys.argv[1:]
    open(os.path.dirname(__file__) + "/../VERSION.sha").close()
    if args == ["profile", "--help"]:
        sys.exit(print("--name --no-roof WHERE"))
    print("   INFO started in", os.getpid())
    open(os.environ["CALLS"], "a").write(json.dumps(args) + "\\n")
    if args[0] == "analyze":
        folder = args[[word in ("--path", "-p") for word in args].index(True) + 1]
        rows = open(folder + "/pmc_perf.csv").read().splitlines()
        if "ID_COLUMN" not in rows[0]:
            sys.exit("unknown format")
        open(folder + "/pmc_kernel_top.csv", "x").close()
        print(len(rows) - 1, "dispatches")
    elif args[0] == "profile":
        folder = args[args.index("WHERE") + 1]
        os.makedirs(folder)
        open(folder + "/pmc_perf.csv", "w").write("ID_COLUMN\\n0\\n")
    """
RECORDING = "tests/workloads/vcopy/MI200"


def tree(home, where="--path", column="Dispatch_ID"):
    files = {
        "src/rocprof-compute": PROGRAM.replace("WHERE", where).replace("ID_COLUMN", column),
        "sample/vcopy.cpp": "",
        f"{RECORDING}/pmc_perf.csv": f'{column},Kernel_Name\n0,"copy(a, b)"\n1,"copy(a, b)"\n',
        f"{RECORDING}/sysinfo.csv": "gpu_model\nMI200\n",
    }
    return {f"{home}/{name}": text for name, text in files.items()}
