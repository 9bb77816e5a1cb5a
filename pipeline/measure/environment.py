"""The environment of a measured process: the same for both runs of a pair, and varied between rounds."""

import random
from collections.abc import Mapping
from pathlib import Path

from pipeline.measure.work import Command, Round
from variants.system.process import inherited_env

# These variables are not inherited: they could put other code on the path, or give the sides unequal bytecode.
_DROPPED = ("PYTHONPATH", "PYTHONHOME", "PYTHONSAFEPATH", "PYTHONDONTWRITEBYTECODE", "PYTHONINSPECT", "OLDPWD")
_PADDING = "PERF_COMPARE_PADDING"


def base_environment(pycache: Path) -> dict[str, str]:
    """Return the variables that every run starts from."""
    env = {name: value for name, value in inherited_env().items() if name not in _DROPPED}
    # The warm-up writes all bytecode to a folder of ours, so any bytecode that lies in a side's tree is never read.
    return {**env, "PYTHONPYCACHEPREFIX": str(pycache)}


def environment(base: Mapping[str, str], planned: Round, side: str, seed: int, tmp: Path) -> dict[str, str]:
    """Return the variables of one side's run in a round.

    Python's hash seed and the size of the environment each shift timings by a few percent. If they were fixed, they
    would favour the same side in every round. So they are equal for all sides within a round, and random between
    rounds, which turns their effect into noise that the confidence interval accounts for.
    """
    generator = random.Random(f"{seed}/{planned.task.case}/{planned.number}")
    command = planned.task.commands[side]
    longest = max(_length(base, other) for other in planned.task.commands.values())
    return {
        "PYTHONHASHSEED": str(generator.randrange(1, 2**32)),
        **base,
        "PWD": command.cwd,
        "TMPDIR": str(tmp),
        **command.env,
        _PADDING: "x" * (generator.randrange(4096) + longest - _length(base, command)),
    }


def _length(base: Mapping[str, str], command: Command) -> int:
    """The bytes by which this command's arguments and variables enlarge the start-up stack."""
    words = sum(len(word) + 1 for word in (*command.argv, command.cwd))
    variables = sum(
        len(value) - len(base[name]) if name in base else len(name) + len(value) + 2
        for name, value in command.env.items()
    )
    return words + variables
