"""Makes the data of the report's last view, which says what was measured, where and how."""

import shlex
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone

from pipeline.model.pairing import ALL_REUSING_FLAGS
from pipeline.model.report import Report
from pipeline.model.runs import Experiment, SideInfo
from plots.wording import changed_code, measuring

_CLASHING_WITH_REFS = ("--pr", "--baseline-dir", "--branch-dir", *ALL_REUSING_FLAGS)


def provenance(report: Report) -> dict[str, object]:
    experiment = report.experiment
    plan, host = experiment.plan, experiment.host
    run = {
        "Started": started(experiment),
        "Finished": "yes" if experiment.finished else "no, it was interrupted",
        "Target": experiment.target,
        "Suite": experiment.suite,
        "Iterations": f"until decided, at most {plan.iterations}" if plan.adaptive else plan.iterations,
        "Iterations under each profiler": plan.profiled_rounds or "",
        "Threshold": f"{plan.threshold_pct:g}%",
        "Seed": plan.seed,
        "Code": " ".join([measuring.code_check_line(report), *changed_code.confirmations(report)]).strip(),
        "perf-compare": experiment.tool_version,
    }
    if report.is_only_about_kernels:
        run = {name: run[name] for name in ("Started", "Target", "perf-compare")}
    machine = host and {
        "Name": host.name,
        "CPU": host.cpu,
        "Cores": host.cores or "",
        "CPUs that its control group allows": host.cpu_limit or "",
        "System": host.system,
        "Executor": experiment.executor,
    }
    return {
        "run": _known(run),
        "host": _known(machine or {}),
        "command": _to_paste(experiment, experiment.command),
        "pinned": _to_paste(experiment, _pinned(experiment)),
        "redraw": _redraw(report),
        "hints": _hints(experiment),
        "variants": [_variant(variant) for variant in experiment.variants],
        "tests": [{"name": test.name, "command": test.command, "skipped": test.skipped} for test in report.tests],
    }


def started(experiment: Experiment) -> str:
    try:
        return f"{datetime.fromisoformat(experiment.started).astimezone(timezone.utc):%Y-%m-%d %H:%M} UTC"
    except ValueError:
        return experiment.started


def _redraw(report: Report) -> str:
    """Returns the command that gives the same verdicts and the same gate from the output folder."""
    plan, words = report.experiment.plan, ["perf-compare", "report", "."]
    # This report may be a replot with another threshold than the stored one. But the flag would also replace the
    # thresholds of single tests and metrics, which a replot does not have.
    if not (plan.thresholds or report.is_only_about_kernels):
        words += ["--threshold", f"{plan.threshold_pct:.15g}"]
    if report.gate:
        words += ["--fail-on", ",".join(report.gate)]
    return shlex.join(words)


def _to_paste(experiment: Experiment, command: Sequence[str]) -> str:
    """Returns a shell line that runs `command` in the folder, and with the script, that the experiment was run with."""
    if not command:
        return ""
    program = ("python3", experiment.script) if experiment.script else command[:1]
    folder = f"cd {shlex.quote(experiment.folder)} && " if experiment.folder else ""
    return folder + shlex.join([*program, *command[1:]])


def _hints(experiment: Experiment) -> list[str]:
    """Returns what a reader must know before pasting a command."""
    hints = ["In a clone of perf-compare, type python3 PATH/run_perf_compare.py in place of perf-compare."]
    if any("***" in word for word in experiment.command):
        hints.append("Fill in each ***. It hides a value that may be a secret; ***(NAME) stands for the variable NAME.")
    return hints


def _known(facts: Mapping[str, object]) -> list[tuple[str, str]]:
    return [(name, str(value)) for name, value in facts.items() if value != ""]


def _pinned(experiment: Experiment) -> list[str]:
    """Returns the command with the measured commits spelled out, since its branches may have moved by tomorrow.

    The result is empty where that is not possible: for a subcommand, for uncommitted changes, or with a flag that
    clashes with --baseline-ref.
    """
    command, sides = list(experiment.command), experiment.variants[:2]
    end = command.index("--") if "--" in command else len(command)
    is_main_command = command and all(word.startswith("-") for word in command[1:2])
    is_committed = len(sides) == 2 and all(side.commit and not side.uncommitted for side in sides)
    clashes = any(word.partition("=")[0] in _CLASHING_WITH_REFS for word in command[:end])
    if not (is_main_command and is_committed and experiment.has_baseline) or clashes:
        return []
    # If a flag is given twice, the last one counts, so these override any branch names in the command.
    refs = ["--baseline-ref", str(sides[0].commit), "--branch-ref", str(sides[1].commit)]
    commits = {variant.name: variant.commit for variant in experiment.variants}
    for place, (before, word) in enumerate(zip(("", *command), command[:end], strict=False)):
        if before == "--variant-ref" or word.startswith("--variant-ref="):
            flag = "" if before == "--variant-ref" else "--variant-ref="
            name = word.removeprefix(flag).partition("=")[0]
            if not commits.get(name):
                return []
            command[place] = f"{flag}{name}={commits[name]}"
    return [*command[:end], *refs, *command[end:]]


def _variant(variant: SideInfo) -> dict[str, object]:
    facts = {
        "Commit": variant.commit or "",
        "From": variant.origin,
        "Environment": shlex.join(f"{name}={value}" for name, value in variant.env.items()),
        "Build arguments": shlex.join(variant.build_args),
        "Python": variant.python,
        "Installed from its source": ", ".join(variant.installed),
    }
    return {
        "name": variant.name,
        "uncommitted": variant.uncommitted,
        "facts": _known(facts),
        "packages": list(variant.packages.items()),
    }
