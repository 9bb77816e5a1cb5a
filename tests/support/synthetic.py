"""Stored runs made from numbers, for tests of analysis and of the renderers."""

import math
import random

from pipeline.model import runs as model


def recording(values, *, paired=True, metric="wall_s", extra=(), **plan):
    """`values` maps a test, or a test and a size, to each variant's values by round; the first is the baseline."""
    runs, names = list(extra), {}
    for case, sides in values.items():
        test, size = case if isinstance(case, tuple) else (case, None)
        for variant, series in sides.items():
            names[variant] = None
            for number, value in enumerate(series, 1):
                measured = value if isinstance(value, dict) else {metric: value}
                runs.append(model.Run(test, size, variant, number, "s" if paired else variant, values=measured))
    settings = model.Plan(**{"iterations": max(run.round for run in runs), **plan})
    variants = tuple(model.SideInfo(name, commit=f"{place:040x}", origin=name) for place, name in enumerate(names))
    experiment = model.Experiment("id", "2026-01-01T00:00:00+00:00", settings, variants, (), finished=True)
    return model.Recording(experiment, tuple(runs))


def noisy(centre, count, noise=0.02, seed=0):
    generator = random.Random(f"{seed}/{centre}")
    return [centre * math.exp(generator.gauss(0, noise)) for _ in range(count)]


def large(tests, variants=1, rounds=10, sizes=(None,), name="{}"):
    """Timed commands with every kind of verdict, and now and then an outlier."""
    generator = random.Random(0)
    values = {}
    for test in range(tests):
        noise = 0.15 if test % 5 == 4 else 0.02
        for size in sizes:
            sides = values[name.format(f"test-{test}"), size] = {}
            for side in range(variants + 1):
                factor = generator.choice([1, 1, 1, 1.3, 0.7, 2.5]) if side else 1
                times = noisy(factor * (1 + (size or 0) / 300), rounds, noise, (test, side))
                times = [time * (1.6 if generator.random() < 0.05 else 1) for time in times]
                rows = [{"wall_s": time, "cpu_s": time * 0.9, "peak_rss_mb": 100 + (size or 0) / 20} for time in times]
                sides[name.format(f"variant-{side}") if side else "baseline"] = rows
    return recording(values)
