"""List the code that a variant changes, so that the warm-ups can watch for it."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import NamedTuple

from pipeline.analysis.changed_code.comments import differ_only_in_comments
from pipeline.analysis.changed_code.statements import changed_lines
from pipeline.engine.sides import Side
from pipeline.measure.reach.watched import WatchedFile, watched_files
from pipeline.model.changed_code import ChangedCode, ChangedFile
from pipeline.targets.project import Project
from variants.build.builds import Build
from variants.build.file_kinds import COMPILED, is_source
from variants.build.slots import Slot
from variants.git import listing
from variants.system.cache import digest
from variants.system.files import content_digest, has_same_bytes, is_documentation, may_matter, source_files, start_of
from variants.system.text import decode_output, storable

_UNIT_TEST = re.compile(
    r"(^|/)(tests?|__tests__|testdata|unit_?tests?|spec)/|(^|/)(test_[^/]*|conftest\.py)$|[._](tests?|spec)\.\w+$"
)
_FOR_OTHER_TOOLS = re.compile(
    r"(^|/)\.|^docs?/|(^|/)(Dockerfile[^/]*|[^/]*\.dockerfile|docker-compose[^/]*|Jenkinsfile|CODEOWNERS|COPYING[^/]*"
    r"|NOTICE[^/]*|CHANGES[^/]*|CITATION\.cff|tox\.ini|noxfile\.py|mypy\.ini|pytest\.ini|ruff\.toml|mkdocs\.yml"
    r"|codecov\.yml|rustfmt\.toml|[^/]*\.pyi|[^/]*\.d\.ts)$"
)
_NAMES_PACKAGES = re.compile(
    r"(^|/)([^/]*(requirements|constraints)[^/]*\.(txt|in)|pyproject\.toml|setup\.cfg|pylock\.toml|(uv|poetry|pdm)\.lock)$"
)
_BY_PRODUCT = re.compile(r"\.(o|a|d|rlib|rmeta|log|pyc)$|(^|/)CMakeFiles/|\.egg-info/")
# Size limits on parsing, for one file and for all files, so that a huge diff does not take minutes. Beyond them a file
# counts as changed as a whole, even if only its comments differ.
_LARGEST_PARSED_BYTES = 1 << 20
_PARSED_IN_ALL_BYTES = 6 << 20


class _Pair(NamedTuple):
    """The names of a file on the baseline and on the variant. One is empty if that side lacks it."""

    old: str
    new: str


def with_changed_code(sides: Sequence[Side], project: Project, workloads: Sequence[Path]) -> list[Side]:
    """Return the sides, each with the changed files that its warm-ups are to watch for.

    The first side is the baseline. Every other side that has a build also gets `changed_code`: how it differs from the
    baseline. Data in the `workloads` is no change, since every side reads the same copy of it.
    """
    baseline, *variants = sides
    if baseline.build is None:
        return list(sides)
    by_slot: dict[str, list[ChangedFile]] = {}
    completed = []
    for side in variants:
        if build := side.build:
            if build.slot not in by_slot:
                by_slot[build.slot] = [
                    file
                    for file in _changed_files(baseline.build, build, project)
                    if not _is_input(file, workloads, project)
                ]
            files = by_slot[build.slot]
            is_built = bool(build.step_digest or build.installed or not build.revision)
            stored = tuple(replace(file, name=storable(file.name), old_name=storable(file.old_name)) for file in files)
            side = replace(side, changed_code=ChangedCode(baseline.info.code_digest, stored, is_built))
            watched = watched_files(files, build.source, on_baseline=False)
            side = _watching(side, watched, project, has_no_other_changes=_differs_only_in(files, baseline, side))
        completed.append(side)
    every_file = {file.key: file for files in by_slot.values() for file in files}.values()
    deleted = watched_files(every_file, baseline.build.source, on_baseline=True)
    return [_watching(baseline, deleted, project, has_no_other_changes=True), *completed]


def _differs_only_in(files: Sequence[ChangedFile], baseline: Side, variant: Side) -> bool:
    """Whether watching these files shows all that the variant does differently. Of a ready folder, nobody knows."""
    old, new = ((side.python, side.packages, side.settings_digest) for side in (baseline.info, variant.info))
    may_run_unseen = any(line.may_be_compiled for file in files for line in file.lines)
    # A program may only ask whether a file exists, or list its folder, which a warm-up does not see.
    may_matter_unread = any((file.is_deleted or not file.old_name) and not file.is_incidental for file in files)
    are_commits = bool(baseline.info.commit and variant.info.commit)
    return are_commits and old == new and not (may_run_unseen or may_matter_unread)


def _is_input(file: ChangedFile, workloads: Sequence[Path], project: Project) -> bool:
    if project.config_file is None or file.is_python or file.is_compiled:
        return False
    path = (project.config_file.parent / file.name).resolve()
    return any(path.is_relative_to(workload.resolve()) for workload in workloads)


def _watching(side: Side, files: tuple[WatchedFile, ...], project: Project, *, has_no_other_changes: bool) -> Side:
    if not (side.warm_up_checks and side.build):
        return side
    origins = Slot(project.workdir, side.build.slot).origins(side.build) if files else None
    checks = replace(side.warm_up_checks, changes=files, origins=origins, has_no_other_changes=has_no_other_changes)
    return replace(side, warm_up_checks=checks)


def _changed_files(baseline: Build, variant: Build, project: Project) -> Iterator[ChangedFile]:
    budget = _PARSED_IN_ALL_BYTES
    for pair in _differing(baseline, variant, project):
        name = pair.new or pair.old
        harness = project.target.recipe.harness
        if not may_matter(PurePath(name)) or (harness and harness.covers(name)):
            continue
        old, new = baseline.source / pair.old, variant.source / pair.new
        present = [path for path, own_name in ((old, pair.old), (new, pair.new)) if own_name]
        size = sum(path.stat().st_size for path in present if path.is_file())
        key = digest(pair, [content_digest(path) for path in present if path.exists()])
        file = ChangedFile(name, key, old_name=pair.old, is_deleted=not pair.new)
        if _is_incidental(name, present[-1], project):
            yield replace(file, is_incidental=True)
            continue
        if pair.old and pair.new and pair.old != pair.new:
            # A program that still looks for the old name no longer finds the file.
            yield ChangedFile(pair.old, digest(key, "old name"), old_name=pair.old, is_deleted=True, is_incidental=True)
        file = replace(
            file,
            is_python=_is_python(present[-1]),
            is_compiled=name.endswith(COMPILED),
            names_packages=bool(variant.environment and _NAMES_PACKAGES.search(name)),
        )
        if file.is_deleted or size > min(_LARGEST_PARSED_BYTES, budget) or not all(map(Path.is_file, present)):
            yield file
            continue
        budget -= size
        before, after = old.read_bytes() if pair.old else b"", new.read_bytes()
        if file.is_python:
            lines = changed_lines(before, after)
            yield from [] if lines == [] else [replace(file, lines=tuple(lines or ()))]
        elif not (pair.old and differ_only_in_comments(name, decode_output(before), decode_output(after))):
            yield file


def _differing(baseline: Build, variant: Build, project: Project) -> list[_Pair]:
    recipe, repository = project.target.recipe, project.repository
    if repository and baseline.revision and variant.revision and baseline.tree and variant.tree:
        commits, paths = (baseline.revision.commit, variant.revision.commit), recipe.within(recipe.measured)
        pairs = [
            _Pair(
                old and os.path.relpath(baseline.tree / old, baseline.source),
                new and os.path.relpath(variant.tree / new, variant.source),
            )
            for old, new in listing.changed_with_renames(repository, *commits, paths)
        ]
        # A project that only moved has not changed.
        return [
            pair
            for pair in pairs
            if pair.old != pair.new or not has_same_bytes(baseline.source / pair.old, variant.source / pair.new)
        ]
    old, new = (
        {
            os.path.normpath(f"{part}/{name}")
            for part in recipe.measured
            for name in source_files(Path(os.path.normpath(build.source / part)))
            if not _BY_PRODUCT.search(name)
        }
        for build in (baseline, variant)
    )
    # In a folder that the user built, a file that only one side has is often the output of an earlier run. So such a
    # file counts only if it is source code.
    return [
        _Pair(name * (name in old), name * (name in new))
        for name in sorted(old | new)
        if (is_source(name) or (name in old and name in new))
        and not has_same_bytes(baseline.source / name, variant.source / name)
    ]


def _is_incidental(name: str, path: Path, project: Project) -> bool:
    """Whether a file's name says that it is a document, a unit test or the settings of another tool."""
    if name in project.target.entries:
        return False
    inner = re.sub(r"^(\.\./)+", "", name)
    if path.parent.name == "test" and (path.parent.parent / "__init__.py").exists():
        # A subpackage of this name is often part of the product, as django.test is.
        inner = path.name
    return is_documentation(PurePath(name)) or bool(_UNIT_TEST.search(inner) or _FOR_OTHER_TOOLS.search(inner))


def _is_python(path: Path) -> bool:
    return path.suffix == ".py" or bool(re.match(rb"#![^\n]*python", start_of(path, 200)))
