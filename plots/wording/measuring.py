"""Sentences on how the sides were checked and paired, and on the command that would settle what is undecided."""

import shlex
from collections import defaultdict

from pipeline.model.names import listing, plural
from pipeline.model.pairing import REUSING_FLAGS
from pipeline.model.report import Report
from plots.wording.words import LENGTHENED

_COUNT_FLAGS = ("--iterations", "--max-iterations")
_HOW = {"lockstep": "in lockstep (all versions at once on one CPU)", "sequential": "sequentially"}


def code_check_line(report: Report) -> str:
    names = report.experiment.side_names
    checked = [name for name in names if name in report.code_checked]
    if checked == names:
        who = "each version"
    elif len(checked) > 1:
        who = f"each of {listing(checked)}"
    else:
        who = listing(checked)
    return f"Checked in the warm-up (an untimed first run): {who} ran its own code." if checked else ""


def pairing_lines(report: Report, test: str | None = None) -> list[str]:
    """Returns lines such as 'Every test ran in lockstep, because ...', for one test or for all.

    Cases that ran in the same way for the same reason share a line. A last line explains the mark †, if it is needed.
    """
    groups = defaultdict(list)
    case_pairings = [paired for paired in report.pairings if test in (None, paired.case.test)]
    for paired in case_pairings:
        groups[paired.pairing, paired.reason].append(str(paired.case))
    lines = [
        f"{'Every test' if len(groups) == 1 else listing(cases, most=3)} ran {_HOW[pairing]}, because {reason}."
        for (pairing, reason), cases in groups.items()
    ]
    if any(paired.is_lengthened for paired in case_pairings):
        lines.append(
            f"{LENGTHENED} The versions shared one CPU, so these times are somewhat longer than those of a run alone."
        )
    return lines


def next_step(report: Report) -> str:
    """Returns a sentence with the command that would settle the undecided cells.

    It is empty where no command would help, as for a report on logs that were read from files.
    """
    experiment = report.experiment
    command = list(experiment.command)
    end = command.index("--") if "--" in command else len(command)
    flags = [word.partition("=")[0] for word in command[:end]]
    if not (command and experiment.host and experiment.finished) or experiment.purpose:
        return ""
    secrets = " (fill in each ***)" if any("***" in word for word in command) else ""
    if any(flag in flags for flag in REUSING_FLAGS) and any(result.paired is False for result in report.results):
        if not any(result.counts and (result.obstacle == "drift" or result.runs_needed) for result in report.results):
            return ""
        in_turns = [word for word in command[:end] if word not in (*REUSING_FLAGS, "--resume")]
        return f"To settle it by measuring the versions in turns{secrets}: {shlex.join([*in_turns, *command[end:]])}"
    if not report.rounds_needed or any(flag in flags for flag in REUSING_FLAGS):
        return ""
    kept = [
        word
        for before, flag, word in zip(("", *command), flags, command, strict=False)
        if flag not in (*_COUNT_FLAGS, "--resume") and before not in _COUNT_FLAGS
    ]
    # With `auto`, only the undecided tests get more rounds, and each stops as soon as it is decided.
    limit = max(report.rounds_needed, experiment.plan.iterations + 1)
    more = ["--resume", "--iterations", "auto", "--max-iterations", str(limit)]
    if report.would_gain_from_lockstep and "--pairing" not in flags:
        more = ["--pairing", "auto", *more]
    advice = f"{beyond_reach(report, limit)}Measure only what is undecided, to settle it{secrets}"
    return f"{advice}: {shlex.join([*kept, *more, *command[end:]])}"


def beyond_reach(report: Report, limit: int) -> str:
    """Returns a sentence, and a space, on any cases that need more rounds than the advised `limit`."""
    needs = [result for result in report.results if result.counts and (result.runs_needed or 0) > limit]
    if not needs:
        return ""
    # The cases are counted and not named, since the renderers split the advice at its first colon.
    cases = plural(len({result.case for result in needs}), "test")
    most = max(result.runs_needed or 0 for result in needs)
    return f"{cases} may stay undecided, since a change so near the threshold can take up to {most} iterations. "
