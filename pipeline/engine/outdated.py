"""Whether the programs that stored runs used outside the project are still the same."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pipeline.model.names import listing
from pipeline.model.runs import Case
from pipeline.store.experiments import ingredients_file
from variants.build.ingredients import Ingredients
from variants.build.own_code import is_program

# Variables that choose among installed programs and libraries. Where PATH leads is checked program by program.
_CHOOSING = re.compile(r"\w+PATH|\w+_(HOME|TOOLCHAIN|VERSION)|PERL5LIB|RUBYLIB")
# A cluster's nodes have their own copies of these, which the login node cannot check.
_OF_THE_NODE = ("/usr/", "/lib", "/bin/", "/sbin/", "/etc/", "/opt/", "/var/", "/tmp/")


class Outdated(NamedTuple):
    fault: str = ""
    """Why the runs cannot stand in for new ones. It follows 'they are from'."""
    doubts: Sequence[str] = ()


def outdated(experiment: Path, side: str, case: Case, *, ran_elsewhere: bool) -> Outdated:
    of_runs, of_build = (Ingredients.load(ingredients_file(experiment, side, one)) for one in (case, None))
    doubts = []
    if of_runs is None or of_runs.gap:
        doubts.append(f"It is not known which programs the reused runs of {side} used, so those may have changed.")
    for used in (used for used in (of_runs, of_build) if used and used.variables):
        is_remote = ran_elsewhere and used is of_runs
        files = [path for path in used.changed_files() if not (is_remote and path.startswith(_OF_THE_NODE))]
        variables = [name for name in used.changed_variables() if not name.startswith("XDG_")]
        faults = [
            *([] if is_remote else used.changed_programs()),
            *(
                f"{path} has changed"
                for path in files
                if is_program(path) or path.endswith(("-packages", "pyvenv.cfg"))
            ),
            *(f"{name} has changed" for name in variables if _CHOOSING.fullmatch(name)),
        ]
        if faults:
            return Outdated(f"other {'programs' if used is of_runs else 'build tools'} ({faults[0]})")
        if changed := [*files, *(name for name in variables if not is_remote and name != "PATH")]:
            doubts.append(f"Since the reused runs of {side}, these have changed, and may matter: {listing(changed)}.")
    return Outdated("", doubts)
