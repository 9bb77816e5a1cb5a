"""Run a test's command under `rocprof-compute profile`, for a few of its kernels, and `analyze` what it recorded."""

import json
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from pipeline import machine
from pipeline.measure.work import SCRATCH, Command, FinishedProcess
from pipeline.model.failures import error_summary
from pipeline.model.kernel_names import template_of
from pipeline.model.kernel_times import ANALYSIS_ROLE, COUNTERS, Reading, row_name
from pipeline.model.runs import Run
from pipeline.model.workloads import BLOB_ROLE
from pipeline.targets.rocprof_compute.program import variables
from variants.system.cache import Workdir, cached
from variants.system.errors import UsageError
from variants.system.files import start_of
from variants.system.process import run_tool

_FOLDER = ".rocprof-compute"
_MOST_DETAILED = 50
_TIME_LIMIT_S = 600
_COMMAND_VARIABLE = "PERF_COMPARE_COMMAND"


def command(argv: Sequence[str], workdir: Workdir, traced: Command, kernels: Sequence[str]) -> Command:
    """Return the command that profiles these kernels of `argv`. Raise UsageError if the tool cannot be used."""
    tool = _tool()
    flags = _flags_of_profile(tool, workdir)
    # Long flags only: -d and -p have changed their meaning.
    output_flag = "--output-directory" if "--output-directory" in flags else "--path"
    # The filter is a regular expression in some versions, and a part of the name in others. A plain word suits both.
    words = dict.fromkeys(re.split(r"\W", template_of(kernel))[-1] or "." for kernel in kernels)
    # The roofline benchmark takes minutes. Without it, the limits are those of the GPU's specification.
    options = ["--name", "kernels", "--kernel", *words, *({"--no-roof"} & flags), output_flag, f"{SCRATCH}/{_FOLDER}"]
    tool_env = {name: value for name, value in variables(workdir).items() if name not in traced.env}
    env = {**traced.env, **tool_env}
    if any(shlex.quote(plain) != plain for plain in (word.replace(SCRATCH, "/") for word in argv)):
        # Some versions join the words with spaces, and split them again.
        env[_COMMAND_VARIABLE], argv = shlex.join(argv), [str(_starter(workdir))]
    return replace(
        traced,
        argv=(*tool, "profile", *options, "--", *argv),
        env=env,
        collect=partial(_collect, tool, tool_env, kernels),
        with_counters=None,
    )


def _tool() -> tuple[str, ...]:
    path = machine.rocm_tool(COUNTERS)
    if path is None:
        raise UsageError(f"{COUNTERS} is neither on PATH nor in $ROCM_PATH/bin.")
    # A side's own Python may come first on its PATH, and lacks the tool's packages.
    python = shutil.which("python3") if start_of(path, 100).startswith(b"#!/usr/bin/env python3") else None
    return (python, path) if python else (path,)


@cache
def _flags_of_profile(tool: tuple[str, ...], workdir: Workdir) -> set[str]:
    folder = workdir / "tools"
    folder.mkdir(exist_ok=True)
    printed = _run([*tool, "profile", "--help"], folder, variables(workdir), "profile --help")
    return set(re.findall(r"--[a-z][\w-]+", printed))


def _run(argv: Sequence[str], folder: Path, env: Mapping[str, str], what: str) -> str:
    log = folder / f"{COUNTERS}.log"
    try:
        return run_tool(argv, cwd=folder, env=env, log=log, what=COUNTERS, timeout_s=_TIME_LIMIT_S)
    except UsageError as error:
        raise UsageError(f"'{COUNTERS} {what}' failed: {error_summary(str(error))}") from None


def _starter(workdir: Workdir) -> Path:
    def write(folder: Path) -> None:
        (folder / "start").write_text(f'#!/bin/sh\neval "exec ${_COMMAND_VARIABLE}"\n')
        (folder / "start").chmod(0o755)

    return cached(workdir / "tools" / "starter", write) / "start"


def _collect(
    tool: Sequence[str], env: Mapping[str, str], kernels: Sequence[str], process: FinishedProcess
) -> list[Run]:
    """Store the workload, and the metrics of `analyze`. A failure is only noted, since the verdicts stand without."""
    from pipeline.readers.workloads import folder, parts, stored

    run = replace(process.run, values={}, blobs={})
    lacking = f"{COUNTERS} has no profile of {run.case} on {run.variant}"
    if run.status != "ok":
        return [replace(run, notes=(f"{lacking}. It {run.reason} {error_summary(run.stderr)}".strip(),))]
    written = min((process.scratch / _FOLDER).rglob("sysinfo.csv"), default=process.scratch / _FOLDER / "none").parent
    try:
        workload = folder.read_folder(written, _MOST_DETAILED)
    except (UsageError, OSError) as error:
        return [replace(run, notes=(f"{lacking}: {process.clean(str(error))}",))]
    content = stored.dump(parts.without_secrets(parts.cleaned(workload, process.clean)))
    run = replace(run, blobs={BLOB_ROLE: process.blobs.add_json(content)})
    try:
        metrics = _analysed(tool, env, written, kernels)
    except UsageError as error:
        instead = "The metrics shown are perf-compare's own, from the same counters."
        return [replace(run, notes=(f"{process.clean(str(error)).rstrip('.')}. {instead}",))]
    return [replace(run, blobs={**run.blobs, ANALYSIS_ROLE: process.blobs.add_json(json.dumps(metrics).encode())})]


def _analysed(
    tool: Sequence[str], env: Mapping[str, str], workload: Path, kernels: Sequence[str]
) -> dict[str, list[Reading]]:
    """Return the metrics that `analyze` prints for each of the kernels, by its name in the profile."""
    from pipeline.readers.workloads import parts, printed

    def analyse(number: int) -> list[Reading]:
        argv = [*tool, "analyze", "--path", str(workload), "--kernel", str(number)]
        return list(printed.readings(_run(argv, workload.parent, env, "analyze")))

    # `analyze` takes a kernel's number in a list that its first call writes.
    first, ranking = analyse(0), workload / "pmc_kernel_top.csv"
    if not (first and ranking.exists()):
        raise UsageError(f"This version of '{COUNTERS} analyze' prints its metrics in a form that is not known.")
    with parts.open_csv(ranking, "kernel_name") as sheet:
        names = [cells[sheet.places["kernel_name"]] for cells in sheet.rows()] if sheet.places else []
    wanted = set(map(row_name, kernels))
    return {name: analyse(number) if number else first for number, name in enumerate(names) if row_name(name) in wanted}
