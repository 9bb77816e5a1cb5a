"""Whether the programs, input files and variables that stored runs used are still the same."""

import os
import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pipeline.model.names import listing
from pipeline.model.runs import Case
from pipeline.store.experiments import ingredients_file
from variants.build.file_kinds import is_program
from variants.build.ingredients import Ingredients
from variants.system.files import source_files
from variants.system.secrets.forms import is_secret_name

# Variables that choose among installed programs and libraries. Where PATH leads is checked program by program.
_CHOOSING = re.compile(r"\w+PATH|\w+_(HOME|TOOLCHAIN|VERSION)|PERL5LIB|RUBYLIB")
# A cluster's nodes have their own copies of these, which the login node cannot check.
_OF_THE_NODE = ("/usr/", "/lib", "/bin/", "/sbin/", "/etc/", "/opt/", "/var/", "/tmp/")
# Documents and the set-up of CI name variables that no test reads.
_NO_CODE = re.compile(r"(.*/)?(\.[^/]+/.*|Jenkinsfile|[^/]+\.(md|rst|txt|ya?ml))")
_LARGEST_SOURCE_BYTES = 1 << 20


class Outdated(NamedTuple):
    fault: str = ""
    """Why the runs cannot stand in for new ones. It follows 'they are from'."""
    doubts: Sequence[str] = ()


def outdated(
    experiment: Path, side: str, case: Case, *, ran_elsewhere: bool, command: str, sources: Sequence[Path]
) -> Outdated:
    """`sources` are the project's folders, in which the names of changed variables are looked for."""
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
        if used is of_runs:
            inputs = [path for path in files if path in used.files and not os.path.isdir(path)]
            settings = [name for name in variables if not (is_remote or name == "PATH" or is_secret_name(name))]
            if other := inputs or _named_in(command, sources, settings):
                return Outdated(f"other input ({other[0]} has changed)")
        if changed := [*files, *(name for name in variables if not is_remote and name != "PATH")]:
            doubts.append(f"Since the reused runs of {side}, these have changed, and may matter: {listing(changed)}.")
    return Outdated("", doubts)


def _named_in(command: str, sources: Sequence[Path], variables: Sequence[str]) -> list[str]:
    """Nobody can see which variables a program reads, but one that its command or its code names is likely to count."""
    if not variables:
        return []
    pattern = re.compile(rb"\b(%b)\b" % b"|".join(re.escape(os.fsencode(name)) for name in variables))
    files = (source / name for source in sources for name in source_files(source) if not _NO_CODE.fullmatch(name))
    code = (file.read_bytes() for file in files if file.is_file() and file.stat().st_size <= _LARGEST_SOURCE_BYTES)
    match = next(filter(None, map(pattern.search, chain([os.fsencode(command)], code))), None)
    return [os.fsdecode(match[1])] if match else []
