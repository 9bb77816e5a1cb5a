"""Work out how much of each changed file a warm-up ran, from the logged Python lines and the files that it used.

Compiled code is judged by file, so a function that is never called counts as used, and so does a member of a static
library that the linker left out. Where one process reads the sources of several programs, as Go's build and `cargo run`
do, each program counts as made from all of them.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from pipeline.measure.reach.line_log import LinesSeen
from pipeline.measure.reach.watched import WatchedFile
from pipeline.model.changed_code import FileReach
from variants.build.origins import Origins
from variants.system.data_flow import files_by_program
from variants.system.files import is_third_party, resolver, start_of
from variants.system.observation import Seen

_LOADABLE = re.compile(r"\.(so(\.\d+)*|node|jar|class|wasm|hsaco|co|cubin|ptx|spv)$")
_COMPILED_STARTS = (b"\x7fELF", b"!<arch>", b"\xca\xfe\xba\xbe", b"\0asm")


def reach_of(
    files: Sequence[WatchedFile], lines: LinesSeen, seen: Seen, origins: Origins | None, roots: Sequence[str]
) -> dict[str, FileReach]:
    """Return what the warm-up ran of each watched file, by the file's key.

    `origins` says which sources went into each file that the side's build made. It is None if the build was not
    observed. `roots` are the side's source and build folders.
    """
    real = resolver()
    written = set(map(real, seen.written))
    opened = {*map(real, seen.read | seen.executed), *written}
    used = (origins or Origins()).behind(opened)
    made_here = written | set(origins.made_from if origins else ())
    is_observed = origins is not None and not seen.gap
    is_traceable = is_observed and not any(_is_unexplained(path, roots) for path in used - made_here)
    in_programs = _sources_of_loaded_code(seen, origins) if any(file.is_compiled for file in files) else set()
    unwatched = _read_without_watching(seen, lines.marker)
    found = {}
    for file in files:
        is_loaded = file.key in lines.loaded
        is_used = file.path in used or (os.path.isdir(file.path) and _any_below(file.path, used))
        if file.witnesses:
            # A file that was used but never loaded was compiled, or run as a text.
            may_have_run_unseen = lines.was_lost or file.path in unwatched or (is_used and not is_loaded)
            is_complete = is_observed and not (may_have_run_unseen and (is_used or is_loaded))
            found[file.key] = FileReach(tuple(sorted(lines.ran[file.key])), is_loaded, is_complete)
        elif is_used:
            # A test that builds, as `make run` does, also reads the sources of programs that it never starts.
            is_only_read = file.is_compiled and file.path not in in_programs
            found[file.key] = (
                FileReach(is_complete=False) if file.use_proves_nothing or is_only_read else FileReach((0,))
            )
        else:
            found[file.key] = FileReach(is_complete=is_traceable)
    return found


def _sources_of_loaded_code(seen: Seen, origins: Origins | None) -> set[str]:
    """Return the files that went into the programs that a run started, and into the compiled libraries that it opened.

    Either the side's build or the run itself may have compiled them.
    """
    loaded = map(resolver(), (*seen.executed, *filter(_LOADABLE.search, seen.read)))
    return ((origins or Origins()) | Origins.of(seen)).behind(loaded)


def _any_below(folder: str, paths: set[str]) -> bool:
    return any(path.startswith(f"{folder}/") for path in paths)


def _is_unexplained(path: str, roots: Sequence[str]) -> bool:
    """Return whether a file that no observed process wrote is compiled code in the side's folders.

    The sources of such a file are unknown, so it may contain any changed file. A folder that the user built has such
    files, and so has a build that hands its work to a server. Third-party folders do not count.
    """
    root = next((root for root in roots if path.startswith(f"{root}/")), None)
    if root is None or not (path.endswith(".jar") or start_of(path, 8).startswith(_COMPILED_STARTS)):
        return False
    return not any(is_third_party(folder) for folder in Path(path).parents if len(str(folder)) > len(root))


def _read_without_watching(seen: Seen, marker: str) -> set[str]:
    """Return the files used by programs that logged no lines, such as a Python that was started with -I."""
    real = resolver()
    return {real(path) for paths in files_by_program(seen.made_from) if marker not in paths for path in paths}
