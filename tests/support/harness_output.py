"""Small outputs of benchmark harnesses, written as their source code prints them."""

import json

MATMUL = "transA,transB,batch_count,m,n,k,alpha,lda,stride_a,beta,ldb,a_type,c_type,d_type,bias_vector"


def google_entry(name, ns, family=0, repetition=0, **more):
    numbers = {"family_index": family, "per_family_instance_index": 0, "repetition_index": repetition}
    times = {"real_time": ns, "cpu_time": ns, "time_unit": "ns"}
    return {"name": name, "run_name": name, "run_type": "iteration", **numbers, **times, **more}


def google_json(*entries, program="./bench", **context):
    context = {"executable": program, "num_cpus": 8, "mhz_per_cpu": 3000, "library_build_type": "release", **context}
    return json.dumps({"context": context, "benchmarks": entries}, indent=2) + "\n"


def pytest_json(medians, **machine):
    entries = [{"fullname": name, "stats": {"median": median}} for name, median in medians.items()]
    return json.dumps({"machine_info": machine, "benchmarks": entries}, indent=4)


def go_text(times, package="shop", cpu="Xeon"):
    rows = "".join(f"{name}   \t    5000\t{ns:10.2f} ns/op\n" for name, ns in times.items())
    return f"goos: linux\ngoarch: amd64\npkg: {package}\ncpu: {cpu}\n{rows}PASS\nok  \t{package}\t1.5s\n"


def go_events(text, package="shop"):
    """As `go test -json` prints the text, with every row split after its name."""
    pieces = [piece for line in text.splitlines(keepends=True) for piece in line.partition("\t") if piece]
    return [json.dumps({"Action": "output", "Package": package, "Output": piece}) + "\n" for piece in pieces]


def nccl_text(ranks, us, collective="all_reduce_perf", places=("out-of-place", "in-place"), **launch):
    """One run with a row for 1024 bytes. `launch` may give the number of `nodes`, the `gpu` and `graph`."""
    nodes, gpu = launch.get("nodes", 1), launch.get("gpu", "H100")
    lines = [
        f"# Collective test starting: {collective}" if collective else "#",
        f"# nThread 1 nGpus {ranks // nodes} minBytes 1024 iters: 20 agg iters: 1 graph: {launch.get('graph', 0)}",
        *(
            f"#  Rank {rank:2} Group  0 Pid  7 on  n{rank % nodes} device  0 [0000:10:00] {gpu}"
            for rank in range(ranks)
        ),
        "#" + "".join(f"{place:>30}" for place in places),
        "#   size  count  type  redop  root" + "  time  algbw  busbw #wrong" * len(places),
        "#    (B)  (elements)              " + "  (us) (GB/s) (GB/s)       " * len(places),
        "    1024    256  float   sum    -1" + f"  {us:7.2f}  5.00  9.00      0" * len(places),
        "# Out of bounds values : 0 OK",
    ]
    return "\n".join(lines) + "\n"


def hipblaslt_text(us, **changes):
    first = ("N", "N", 1, 64, 32, 16, 1, 64, 1024, 0, 16, "f16_r", "f16_r", "f16_r", 0)
    usual = dict(zip(MATMUL.split(","), first, strict=True))
    cells = ",".join(str(cell) for cell in {**usual, **changes}.values())
    return f"Device ID 0 : MI300X gfx942:xnack-\n[0]:{MATMUL},hipblaslt-Gflops,us\n    {cells},10.5,{us:.3f}\n"


def google_table(times, program="./bench"):
    """The console's table, for names with their nanoseconds."""
    rows = "".join(f"{name:20} {ns:10.1f} ns {ns:10.1f} ns {1000:12}\n" for name, ns in times.items())
    return f"Running {program}\n{'-' * 50}\nBenchmark           Time             CPU   Iterations\n{'-' * 50}\n{rows}"


def labelled(label, text):
    return "".join(label + line for line in text.splitlines(keepends=True))
