"""`doctor`: what this machine can run, and how noisy it is."""

import math
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from statistics import median

from pipeline import machine
from pipeline.analysis.report import analyse
from pipeline.commands.doctor.flags import DoctorOptions
from pipeline.engine.conditions import Conditions
from pipeline.engine.experiment import measure
from pipeline.engine.sides import Side
from pipeline.instruments.table import instruments
from pipeline.measure.work import Command
from pipeline.model.pairing import PairingSetting
from pipeline.model.report import Report
from pipeline.model.runs import Plan, SideInfo
from pipeline.store.experiments import Store
from pipeline.targets.exemptions import Unchecked
from pipeline.targets.kinds import Process
from pipeline.targets.rocprof_compute import needs
from pipeline.targets.test import Test
from variants.build.builds import Build
from variants.system.cache import Workdir
from variants.system.errors import UsageError

_WORK = "d = {}\nfor i in range(600_000): d[str(i % 50_000)] = i * i"
_ABOUT_LOCKSTEP = "runs the baseline and the branch at once on one CPU, so that noise hits both alike."
_TOOLS = {"git": "worktrees", "cmake": "rocSHMEM builds", "mpirun": "rocSHMEM runs", "sbatch": "--executor slurm"}


def examine(options: DoctorOptions) -> Iterator[str]:
    """Yield the lines that `doctor` prints, each as soon as it is known, since measuring the noise takes a while."""
    machine.check_cpus(options.cpus)
    host, load = machine.this_host(), os.getloadavg()[0]
    yield f"Host      {host.name}: {host.cores} x {host.cpu}, {host.system}"
    if host.cpu_limit:
        yield f"          its control group allows only the time of {host.cpu_limit:g} of these CPUs"
    yield f"Load      {load:.2f}" + (" (busy: results will be less precise)" if load > host.cores / 2 else "")
    yield f"Governor  {_governor()}"
    yield f"GPU       {', '.join(machine.amd_gpus()) or 'no AMD GPU found; only tests that use a GPU need one'}"
    yield f"Python    {platform.python_version()}, uv {metadata.version('uv')}"
    for instrument in instruments():
        yield f"{instrument.profiler.title:<9} {instrument.check_machine()}"
    for name, use in _TOOLS.items():
        yield f"{name:<9} {shutil.which(name) or f'not found (needed for {use})'}"
    lacking = list(needs.lacking())
    if lacking:
        yield "profile   rocprof-compute lacks the following, which other projects do not need:"
    else:
        yield f"profile   rocprof-compute has what it needs (ROCm {machine.rocm_version()})"
    yield from (f"          - {need}" for need in lacking)
    report = _compared_with_itself(options)
    yield from _noise(report, "sequential", "Noise", options.iterations)
    shared = next(choice for choice in report.pairings if choice.case.test == "auto")
    yield f"Lockstep  {_ABOUT_LOCKSTEP}"
    if shared.pairing == "lockstep":
        yield from _noise(report, "auto", "", options.iterations)
    else:
        yield f"          It does not apply to this command, because {shared.reason}"


def _governor() -> str:
    files = Path("/sys/devices/system/cpu").glob("cpu*/cpufreq/scaling_governor")
    names = sorted(set(map(machine.read_setting, files)))
    if not names:
        return "not visible (a virtual machine or container)"
    return ", ".join(names) + ("" if names == ["performance"] else " ('performance' gives steadier times)")


def _compared_with_itself(options: DoctorOptions) -> Report:
    """Compare one command with itself, once sequentially and once with `--pairing auto`, and return the report."""
    here = Path.cwd()
    command = Command(options.args or (sys.executable, "-c", _WORK), cwd=str(here))
    settings: tuple[PairingSetting, ...] = ("sequential", "auto")
    tests = [Test(name, "", lambda _: command, Process(Unchecked.ONE_COMMAND), pairing=name) for name in settings]
    sides = [Side(SideInfo(name), Build(name, None, here, here, (), None, "")) for name in ("first", "second")]
    with tempfile.TemporaryDirectory(prefix="perf-compare-") as name:
        workdir = Workdir(Path(name))
        conditions = Conditions(workdir, cpus=options.cpus)
        recording = measure(sides, tests, Plan(options.iterations), Store(workdir.store, "doctor"), conditions)
        report = analyse(recording)
    if not recording.experiment.finished:
        raise KeyboardInterrupt
    for failure in report.failures:
        raise UsageError(f"The command {failure.reason} Give one that succeeds.\n{failure.stderr}")
    return report


def _noise(report: Report, test: str, title: str, iterations: int) -> Iterator[str]:
    result = next(result for result in report.results_of[test] if result.metric == "wall_s")
    first, second = (series.values[:, 0] for series in report.series_of[test] if series.metric == "wall_s")
    # The median absolute ratio of a pair, scaled to one run's standard deviation.
    noise = median(abs(math.log(a / b)) for a, b in zip(first, second, strict=True)) * 1.4826 / math.sqrt(2)
    assert result.interval_pct and result.detectable_pct
    low, high = result.interval_pct
    yield f"{title:<9} {noise:.1%} from run to run, on a command of {result.baseline:.3f} s"
    yield f"          compared with itself: {result.shown_pct:+.1f}% [{low:+.1f}%, {high:+.1f}%], {result.verdict}"
    yield f"          {iterations} iterations of one such test can detect a change of {result.detectable_pct:.1f}%"
