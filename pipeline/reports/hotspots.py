"""Add to a report what the stored profiles say, and store what that needs to know about the source."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from pipeline.analysis.hotspots.explanation import explain
from pipeline.analysis.hotspots.line_changes import changes_between
from pipeline.model.hotspots import Changes, Profile, case_file_name
from pipeline.model.names import file_name
from pipeline.model.report import Report
from pipeline.model.runs import Case, Recording, SideInfo
from pipeline.readers import scalene
from pipeline.secrets import Masker
from variants.build.builds import Build

_CHANGES = TypeAdapter(Changes)
_NOT_SOURCE = ("__pycache__", "site-packages", "node_modules")


def with_hotspots(report: Report, recording: Recording) -> Report:
    profiles: dict[Case, dict[str, list[Profile]]] = defaultdict(lambda: defaultdict(list))
    files, warnings = dict(report.files), list(report.warnings)
    for run in sorted((run for run in recording.runs if "profile" in run.blobs), key=lambda run: run.round):
        try:
            profile = scalene.load(recording.blobs[run.blobs["profile"]])
        except (KeyError, ValueError):
            warnings.append(f"A stored profile of {run.case} on {run.variant} is lost or damaged; it is left out.")
            continue
        profiles[run.case][run.variant].append(profile)
        if viewable := recording.blobs.get(run.blobs.get("scalene", "")):
            files.setdefault(f"profiles/{case_file_name(run.case)}/{file_name(run.variant)}.json", viewable)
    variants, threshold_pct = recording.experiment.variants, recording.experiment.plan.threshold_pct
    changes = {variant.name: _stored_changes(variant, recording) for variant in variants}
    order = {test.name: position for position, test in enumerate(report.tests)}
    explanations = []
    for case in sorted(profiles, key=lambda case: (order.get(case.test, 0), case.size or 0)):
        sides = [(variant.name, profiles[case][variant.name]) for variant in variants if variant.name in profiles[case]]
        baseline = sides.pop(0) if len(sides) > 1 and sides[0][0] == report.baseline else None
        explanations += [explain(case, side, baseline, changes[side[0]], threshold_pct) for side in sides]
    return replace(report, explanations=tuple(explanations), files=files, warnings=tuple(dict.fromkeys(warnings)))


def _stored_changes(variant: SideInfo, recording: Recording) -> Changes | None:
    try:
        return _CHANGES.validate_json(recording.blobs[variant.blobs["changes"]])
    except (KeyError, ValueError):
        return None


def source_changes(baseline: Build, variant: Build) -> bytes | None:
    """What a report needs, without git, to follow lines from the baseline to the variant.

    The two trees are compared as they lie on disk, so ready folders, submodules and a moved project need nothing more.
    """
    if baseline.environment is None or baseline.source == variant.source:
        return None
    mask = Masker()
    old, new = (
        {mask(str(path.relative_to(root))): scalene.source_of(path) for path in _python_files(root)}
        for root in (baseline.source, variant.source)
    )
    return _CHANGES.dump_json(changes_between(old, new), exclude_defaults=True)


def _python_files(root: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(root):
        is_environment = "pyvenv.cfg" in names and Path(parent) != root
        folders[:] = [name for name in folders if not (is_environment or name[0] == "." or name in _NOT_SOURCE)]
        for path in (Path(parent, name) for name in names):
            # An entry script often has no suffix.
            if path.suffix in (".py", "") and str(path).isprintable() and (path.suffix or _is_script(path)):
                yield path


def _is_script(path: Path) -> bool:
    start = scalene.source_of(path)[:2000]
    return "\0" not in start and ("python" in start.partition("\n")[0] or "import " in start or "def " in start)
