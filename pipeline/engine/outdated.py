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
_SELECTING_VARIABLE = re.compile(r"\w+PATH|\w+_(HOME|TOOLCHAIN|VERSION)|PERL5LIB|RUBYLIB")
# A cluster's nodes have their own copies of these folders, which the login node cannot check.
_NODE_LOCAL_FOLDERS = ("/usr/", "/lib", "/bin/", "/sbin/", "/etc/", "/opt/", "/var/", "/tmp/")
# Documents and CI configuration often name variables that no test reads, so these files are not searched.
_NOT_CODE = re.compile(r"(.*/)?(\.[^/]+/.*|Jenkinsfile|[^/]+\.(md|rst|txt|ya?ml))")
_LARGEST_SOURCE_BYTES = 1 << 20


class Outdated(NamedTuple):
    """What has changed on this machine since some stored runs were made."""

    fault: str = ""
    """Why the runs cannot be reused, as words that complete "they are from ...". It is empty if they can."""
    doubts: Sequence[str] = ()
    """Warnings about changes that may matter, but do not rule out reuse."""


def outdated(
    experiment: Path, side: str, case: Case, *, ran_elsewhere: bool, command: str, sources: Sequence[Path]
) -> Outdated:
    """Check the stored runs of one side and case against the machine as it is now.

    `experiment` is the folder in which they are stored, and `ran_elsewhere` says that they ran on a cluster's node. A
    changed variable rules out reuse if its name occurs in `command` or in the project's folders, `sources`.
    """
    run_ingredients = Ingredients.load(ingredients_file(experiment, side, case))
    build_ingredients = Ingredients.load(ingredients_file(experiment, side))
    doubts = []
    if run_ingredients is None or run_ingredients.gap:
        doubts.append(f"It is not known which programs the reused runs of {side} used, so those may have changed.")
    for used in (run_ingredients, build_ingredients):
        if not (used and used.variables):
            continue
        is_remote = ran_elsewhere and used is run_ingredients
        files = [path for path in used.changed_files() if not (is_remote and path.startswith(_NODE_LOCAL_FOLDERS))]
        variables = [name for name in used.changed_variables() if not name.startswith("XDG_")]
        faults = [
            *([] if is_remote else used.changed_programs()),
            *(
                f"{path} has changed"
                for path in files
                if is_program(path) or path.endswith(("-packages", "pyvenv.cfg"))
            ),
            *(f"{name} has changed" for name in variables if _SELECTING_VARIABLE.fullmatch(name)),
        ]
        if faults:
            return Outdated(f"other {'programs' if used is run_ingredients else 'build tools'} ({faults[0]})")
        if used is run_ingredients:
            inputs = [path for path in files if path in used.files and not os.path.isdir(path)]
            settings = [name for name in variables if not (is_remote or name == "PATH" or is_secret_name(name))]
            if changed_inputs := inputs or _named_in(command, sources, settings):
                return Outdated(f"other input ({changed_inputs[0]} has changed)")
        if changed := [*files, *(name for name in variables if not is_remote and name != "PATH")]:
            doubts.append(f"Since the reused runs of {side}, these have changed, and may matter: {listing(changed)}.")
    return Outdated("", doubts)


def _named_in(command: str, sources: Sequence[Path], variables: Sequence[str]) -> list[str]:
    """Return the first of the variables that the command or the source code names, as a list of at most one.

    We cannot observe which variables a program reads, but it probably reads those that it names.
    """
    if not variables:
        return []
    pattern = re.compile(rb"\b(%b)\b" % b"|".join(re.escape(os.fsencode(name)) for name in variables))
    files = (source / name for source in sources for name in source_files(source) if not _NOT_CODE.fullmatch(name))
    code = (file.read_bytes() for file in files if file.is_file() and file.stat().st_size <= _LARGEST_SOURCE_BYTES)
    match = next(filter(None, map(pattern.search, chain([os.fsencode(command)], code))), None)
    return [os.fsdecode(match[1])] if match else []
