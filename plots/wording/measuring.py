"""How the sides were checked and paired, and the command that would settle what is undecided."""

import shlex
from collections import defaultdict

from pipeline.model.names import listing
from pipeline.model.pairing import REUSING_FLAGS
from pipeline.model.report import Report
from plots.wording.words import LENGTHENED

_COUNT_FLAGS = ("--iterations", "--max-iterations")
_HOW = {"lockstep": "in lockstep", "sequential": "sequentially"}


def code_check_line(report: Report) -> str:
    names = [variant.name for variant in report.experiment.variants]
    checked = [name for name in names if name in report.code_checked]
    who = "each side" if checked == names else f"{'each of ' * (len(checked) > 1)}{listing(checked)}"
    return f"Checked in the warm-up: {who} ran its own code." if checked else ""


def pairing_lines(report: Report, test: str | None = None) -> list[str]:
    """A line for each way and reason, for one test or for all."""
    groups = defaultdict(list)
    own = [one for one in report.pairings if test in (None, one.case.test)]
    for one in own:
        groups[one.pairing, one.reason].append(str(one.case))
    lines = [
        f"{'Every case' if len(groups) == 1 else listing(cases, most=3)} ran {_HOW[pairing]}, because {reason}."
        for (pairing, reason), cases in groups.items()
    ]
    if any(one.is_lengthened for one in own):
        lines.append(
            f"{LENGTHENED} Seconds on a CPU that the sides shared are somewhat longer than those of a run alone."
        )
    return lines


def next_step(report: Report) -> str:
    """Nothing where no command of ours would help, as for logs that were read."""
    experiment = report.experiment
    command = list(experiment.command)
    end = command.index("--") if "--" in command else len(command)
    ours = [word.partition("=")[0] for word in command[:end]]
    if not (command and experiment.host and experiment.finished) or experiment.purpose:
        return ""
    secrets = " (fill in each ***)" if any("***" in word for word in command) else ""
    if any(flag in ours for flag in REUSING_FLAGS) and any(result.paired is False for result in report.results):
        if not any(result.counts and (result.obstacle == "drift" or result.runs_needed) for result in report.results):
            return ""
        in_turns = [word for word in command[:end] if word not in (*REUSING_FLAGS, "--resume")]
        return f"To settle it by measuring the sides in turns{secrets}: {shlex.join([*in_turns, *command[end:]])}"
    if not report.rounds_needed or any(flag in ours for flag in REUSING_FLAGS):
        return ""
    kept = [
        word
        for before, flag, word in zip(("", *command), ours, command, strict=False)
        if flag not in (*_COUNT_FLAGS, "--resume") and before not in _COUNT_FLAGS
    ]
    count = str(max(report.rounds_needed, experiment.plan.iterations + 1))
    more = ["--iterations", "auto", "--max-iterations", count] if experiment.plan.adaptive else ["--iterations", count]
    return f"To add the rounds that should settle it{secrets}: {shlex.join([*kept, '--resume', *more, *command[end:]])}"
