"""Reports of every kind, made from numbers, for the tests and the benchmark of report.html."""

import math
import random
from dataclasses import replace

from pipeline.analysis.report import analyse
from pipeline.instruments.stored import profiler_named
from pipeline.model import runs as model
from pipeline.model.hotspots import Advice, CallNode, Explanation, Frame, Hotspot, SourceLine, Split
from tests.support import synthetic

MESSAGE_SIZES = tuple(2**power for power in range(3, 31))


def with_experiment(recording, **changes):
    return replace(recording, experiment=replace(recording.experiment, **changes))


def curves(tests, variants=1, rounds=10, slower_sizes=()):
    """As from rocSHMEM's logs. The first test of each variant has 25% more latency, and the second 20% less.

    The third has 40% more at `slower_sizes`.
    """
    generator = random.Random(0)
    names = ["baseline", *(f"variant-{place + 1}" for place in range(variants))]
    runs = []
    for test in range(tests):
        for name in names:
            for number in range(1, rounds + 1):
                factor = {0: 1.25, 1: 0.8}.get(test, 1) if name != "baseline" else 1
                factor *= 1.6 if generator.random() < 0.05 else 1
                noise = (factor * math.exp(generator.gauss(0, 0.02)) for _ in MESSAGE_SIZES)
                latency = [(0.85 + size / 4e4) * scatter for size, scatter in zip(MESSAGE_SIZES, noise, strict=True)]
                if test == 2 and name != "baseline":
                    latency = [
                        us * (1.4 if size in slower_sizes else 1)
                        for size, us in zip(MESSAGE_SIZES, latency, strict=True)
                    ]
                bandwidth = [round(size / 1074 / us, 2) for size, us in zip(MESSAGE_SIZES, latency, strict=True)]
                latency = [round(us, 2) for us in latency]
                curve = model.Curve(MESSAGE_SIZES, {"msg_latency_us": latency, "msg_bw_gbs": bandwidth})
                values = {"latency_us": latency[0], "peak_bw_gbs": max(bandwidth), "bw_auc": sum(bandwidth)}
                runs.append(model.Run(f"put-{test}", None, name, number, name, values=values, curve=curve))
    recording = synthetic.recording({}, extra=runs)
    return analyse(with_experiment(recording, variants=tuple(map(model.SideInfo, names))))


def troubled(name="{}"):
    """An interrupted run with every verdict, a failure, differing output, a skipped test and a one-sided one."""
    base, branch = name.format("baseline"), name.format("feature")
    steady = [1.0, 1.004, 0.996, 1.002, 0.998, 1.001, 0.999, 1.003]
    sides = {
        "slower": [value * 1.3 for value in steady],
        "slowest": [value * 2 for value in steady[:-1]] + [9.0],
        "faster": [value * 0.5 for value in reversed(steady)],
        "steady": steady[::-1],
        "noisy": [0.8, 1.2, 0.9, 1.15, 0.85, 1.1, 1.0, 1.05],
    }
    values = {name.format(test): {base: steady, branch: series} for test, series in sides.items()}
    values[name.format("broken")] = {base: steady}
    values[name.format("added")] = {branch: steady}
    stderr = name.format("Traceback (most recent call last):\n  File \"tool.py\", line 3\nKeyError: 'grid'")
    failure = model.Run(name.format("broken"), None, branch, 1, "s", "bare", "failed", reason="exited 1", stderr=stderr)
    recording = synthetic.recording(values, extra=[failure])
    blobs = {"old": b"total 10\n", "new": name.format("total 11").encode()}
    runs = [
        replace(run, blobs={"output": "new" if (run.test, run.variant) == (name.format("faster"), branch) else "old"})
        for run in recording.runs
    ]
    tests = [model.TestInfo(test, command=f"tool.py {test}") for test in values]
    tests.append(model.TestInfo(name.format("on-gpu"), skipped=name.format("no GPU")))
    variants = [
        replace(variant, python="3.12.1", packages={"numpy": f"2.{place}", name.format("yaml"): "6.0"})
        for place, variant in enumerate(recording.experiment.variants)
    ]
    recording = with_experiment(
        replace(recording, runs=tuple(runs), blobs=blobs),
        tests=tuple(tests),
        variants=tuple(variants),
        finished=False,
        host=model.Host(name.format("node7"), "EPYC 9654", 96, "Linux 6.8"),
        command=("perf-compare", "--tests", name.format("*")),
    )
    return explained(analyse(recording), lines=4, nodes=12, name=name)


def explained(report, lines=30, nodes=300, name="{}"):
    """With a profile for every case and variant, whose first line has taken all of the change in wall time."""
    timed = [result for result in report.results if result.metric == "wall_s" and result.change_pct is not None]
    return replace(report, explanations=tuple(_explanation(report, result, lines, nodes, name) for result in timed))


def _explanation(report, result, lines, nodes, name):
    generator = random.Random(str(result))
    before, after = result.baseline, result.value
    status = {"worse": "regressed", "better": "improved"}.get(result.verdict, "same")

    def word():
        return "".join(generator.choices("etaoinshrdlu_", k=generator.randint(4, 12)))

    profiler = profiler_named("scalene")

    def hotspot(place):
        old = before * 0.7 if place == 0 else before * generator.uniform(0.1, 0.3) / lines
        new = old + after - before if place == 0 else old * generator.uniform(0.98, 1.02)
        line = 10 + place * 7
        texts = [name.format(f"    {word()} = {word()}({word()}, {word()})") for _ in range(5)]
        return Hotspot(
            *(name.format(f"src/{word() if place else 'parser'}.py"), name.format(word()), line, old, new),
            *(
                "same" if place else status,
                "python",
                profiler,
                texts[2].strip(),
                new - old,
                (new - old - 0.02, new - old + 0.02),
            ),
            range_s=(new * 0.97, new * 1.03),
            share_pct=100 * new / after,
            touched=place == 0,
            was=None if place else Frame("src/old.py", "parse", 8),
            context=tuple(SourceLine(line - 2 + at, text, at == 2 and not place) for at, text in enumerate(texts)),
            advice=None if place else Advice("loop", name.format("Move it out of the loop."), new),
        )

    def node(title, old, new, budget, changed):
        shares = [share for share in (0.6, 0.25, 0.1) if (budget - 1) * share >= 1]
        children = tuple(
            node(word(), old * share, new * share, round((budget - 1) * share / sum(shares)), changed and share > 0.5)
            for share in shares
        )
        file = name.format(f"src/{word()}.py")
        return CallNode(name.format(title), file, 5, old, new, status if changed else "same", children)

    hotspots = tuple(map(hotspot, range(lines)))
    return Explanation(
        *(result.case, result.variant, after, profiler, hotspots, tuple(replace(one, context=()) for one in hotspots)),
        split=Split(after * 0.8, after * 0.15, after * 0.05),
        split_by=profiler,
        rounds=5,
        baseline=report.baseline,
        baseline_elapsed_s=before,
        baseline_split=Split(before * 0.8, before * 0.15, before * 0.05),
        baseline_rounds=5,
        tree=node("all", before, after, nodes, True),
    )
