"""`kernels`: read the sides' kernels, from new builds or from ready files, and make a recording without runs."""

import re
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from pipeline import VERSION, machine
from pipeline.commands.kernels.flags import CHOOSING_SIDES
from pipeline.commands.shared.report_flags import ReportOptions, report_options
from pipeline.engine.kernels.inventories import Binaries, inventories_of, with_blob
from pipeline.model.kernels import PURPOSE, Inventory
from pipeline.model.runs import Experiment, Plan, Recording, SideInfo
from pipeline.readers.kernels import folders
from pipeline.reports.kernels import check_comparable
from pipeline.store import outdir, recordings
from pipeline.store.masking import masked_experiment
from variants.spec import BASELINE
from variants.system.errors import UsageError
from variants.system.files import is_lfs_pointer, start_of
from variants.system.text import storable

_NEW = "new"


class Compared(NamedTuple):
    recording: Recording
    folder: Path
    report: ReportOptions


def compare(flags: Namespace) -> Compared | str:
    """Return the recording and how to publish it, or for --dry-run the text to print."""
    wanted = report_options(flags)
    if others := [name for name in wanted.conditions if name != "kernels"]:
        raise UsageError(f"kernels runs nothing, so --fail-on {others[0]} could never trip. Use --fail-on kernels.")
    if wanted.conditions and (len(flags.paths) == 1 or flags.no_baseline):
        raise UsageError("--fail-on kernels needs two versions to compare. Name a second one, or leave it out.")
    return _of_paths(flags, wanted) if flags.paths else _of_builds(flags, wanted)


def _of_builds(flags: Namespace, wanted: ReportOptions) -> Compared | str:
    # These need git, which comparing two files does not.
    from pipeline.commands.shared.building import built_sides
    from pipeline.commands.shared.options import comparison_options
    from pipeline.commands.shared.request import make_request
    from pipeline.commands.shared.sides import described
    from pipeline.engine.kernels.builds import with_kernels

    options = replace(comparison_options(flags), runs_tests=False)
    request, has_baseline = make_request(options), not options.no_baseline
    project = request.project
    if options.dry_run:
        return "\n".join([f"{project.target.name}, GPU kernels", *map(described, request.sides)])
    branch = request.sides[has_baseline].name
    folder = wanted.outdir or Path(re.sub(r"[^\w.-]", "-", f"plots-kernels-{branch}"))
    outdir.check(folder)
    with built_sides(request) as (built, store):
        sides, inventories = with_kernels(built, project, store, has_baseline=has_baseline)
    if not inventories:
        fix = (
            "Check that the build compiles HIP code for an AMD GPU, as with --offload-arch=gfx90a."
            if project.target.recipe.step
            else "Nothing was built: set build under [target] in perf-compare.toml, or run 'perf-compare init'."
        )
        raise UsageError(f"No version of {project.target.name} has an AMD GPU kernel. {fix}")
    # The other conditions of a configured gate are about runs, so they are left to the main command.
    gates = has_baseline and "kernels" in request.fail_on
    check_comparable(inventories, [side.info.name for side in sides], gates=gates)
    warnings = dict.fromkeys([*request.warnings, *(text for side in sides for text in side.warnings)])
    experiment = replace(
        _experiment([side.info for side in sides], flags.argv),
        has_baseline=has_baseline,
        target=project.target.name,
        warnings=tuple(warnings),
    )
    blobs = {digest: content for side in sides for digest, content in side.blobs.items()}
    wanted = replace(wanted, fail_on=("kernels",) if gates else ())
    return Compared(Recording(masked_experiment(experiment), (), blobs), folder, wanted)


def _of_paths(flags: Namespace, wanted: ReportOptions) -> Compared:
    paths: Sequence[Path] = flags.paths
    if len(paths) > 2:
        raise UsageError(f"That is {len(paths)} paths. Name one to list or two to compare. A path may be a folder.")
    typed = {word.partition("=")[0] for word in flags.argv}
    if clash := next((name for flag in CHOOSING_SIDES for name in flag.names if name in typed), None):
        raise UsageError(f"{clash} is for building from git, but ready files were named. Keep one or the other.")
    folder = wanted.outdir or Path("plots-kernels")
    outdir.check(folder)
    names = [BASELINE, _NEW] if len(paths) == 2 else [storable(paths[0].resolve().name) or "/"]
    sides = dict(zip(names, map(_binaries_at, paths), strict=True))
    inventories = inventories_of(sides, has_baseline=len(paths) == 2)
    _check_each_has_kernels(dict(zip(names, paths, strict=True)), inventories)
    check_comparable(inventories, names, gates=bool(wanted.conditions))
    stored = [
        with_blob(SideInfo(name, origin=storable(str(path))), inventories[name])
        for name, path in zip(names, paths, strict=True)
    ]
    experiment = _experiment([info for info, _ in stored], flags.argv)
    blobs = {digest: content for _, of_side in stored for digest, content in of_side.items()}
    return Compared(Recording(masked_experiment(experiment), (), blobs), folder, wanted)


def _binaries_at(path: Path) -> Binaries:
    roots = (*([path.resolve()] if path.is_dir() else []), Path.cwd())
    if path.is_dir():
        return Binaries(folders.candidates_in(path), roots, (path,))
    if not path.exists():
        raise UsageError(f"{path} does not exist. Name a program, a library, a code object or a folder.")
    if folders.may_hold_kernels(path):
        return Binaries({storable(path.name): path}, roots, is_named=True)
    if start_of(path, 4) in (folders.LLVM_BITCODE, folders.SPIR_V):
        raise UsageError(f"{path} holds only bitcode. Kernels exist after the link, so name the linked file.")
    if is_lfs_pointer(path):
        raise UsageError(f"{path} is a pointer of Git LFS. Fetch the file itself with 'git lfs pull'.")
    raise UsageError(
        f"{path} is not a program, a library or a code object for Linux, or it cannot be read. "
        "If it is a source file, build it first. If it is a package or is compressed, unpack it."
    )


def _check_each_has_kernels(paths: Mapping[str, Path], inventories: Mapping[str, Inventory]) -> None:
    """Refuse a path without GPU code, since it is more likely the wrong path than a side that has lost every kernel."""
    for name, path in paths.items():
        if inventories.get(name, Inventory()) == Inventory():
            raise UsageError(
                f"{path} holds no AMD GPU kernel. Name what was built from HIP code for an AMD GPU. "
                "NVIDIA's binaries are not read."
            )


def _experiment(sides: Sequence[SideInfo], argv: Sequence[str]) -> Experiment:
    return Experiment(
        id=recordings.new_id(),
        started=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        plan=Plan(0),
        variants=tuple(sides),
        tests=(),
        has_baseline=len(sides) > 1,
        command=("perf-compare", *argv),
        folder=str(Path.cwd()),
        script=machine.started_script(),
        tool_version=VERSION,
        finished=True,
        purpose=PURPOSE,
    )
