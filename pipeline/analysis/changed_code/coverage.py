"""Works out how much of each variant's changed code its tests ran, from what was observed during their warm-ups."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, TypeVar

from pydantic import TypeAdapter, ValidationError

from pipeline.model.changed_code import (
    CHANGES_ROLE,
    REACH_ROLE,
    ChangedCode,
    ChangedFile,
    Coverage,
    FileCoverage,
    FileReach,
)
from pipeline.model.report import Result
from pipeline.model.runs import Case, Recording

_State = Literal["ran", "unreached", "unknown"]
_Reach = Mapping[str, FileReach]
_Stored = TypeVar("_Stored")
_CHANGES, _REACH = TypeAdapter(ChangedCode), TypeAdapter(dict[str, FileReach])
_NOT_WATCHED = FileReach(is_complete=False)


def coverage(recording: Recording, results: Sequence[Result]) -> Iterator[Coverage]:
    """Yields a `Coverage` for each variant that changes code. A variant with the baseline's files gets none."""
    baseline, *variants = recording.experiment.variants
    for variant in variants if recording.experiment.has_baseline else ():
        changed = _stored(recording, variant.blobs.get(CHANGES_ROLE), _CHANGES)
        if not changed or changed.baseline_digest != baseline.code_digest:
            continue
        before, after = (_reaches(recording, side.name) for side in (baseline, variant))
        differs = any(
            result.variant == variant.name and result.is_judged and result.verdict in ("worse", "better")
            for result in results
        )
        files = [
            file
            for file in changed.files
            if not file.is_incidental or (differs and "ran" in _states(file, before, after))
            if not file.names_packages or variant.packages != baseline.packages
        ]
        states = [_states(file, before, after) for file in files]
        if not differs:
            states = _without_mere_declarations(files, states)
        is_edited = bool(variant.commit and baseline.commit) and variant.code_digest != baseline.code_digest
        if files or (is_edited and all(file.is_incidental for file in changed.files)):
            lacks_a_build = not changed.is_built and any(
                file.is_compiled and "unreached" in own for file, own in zip(files, states, strict=True)
            )
            yield Coverage(variant.name, tuple(map(_of_file, files, states)), lacks_a_build)


def _stored(recording: Recording, blob: str | None, adapter: TypeAdapter[_Stored]) -> _Stored | None:
    try:
        return adapter.validate_json(recording.blobs[blob]) if blob else None
    except (KeyError, ValidationError):
        return None


def _reaches(recording: Recording, side: str) -> list[_Reach]:
    """Returns what each of the side's warm-ups did with the changed files.

    If any test went unobserved, as when it failed or never started, an empty entry is added. That entry makes code that
    was not seen to run count as unknown, not as unreached.
    """
    runs = [run for run in recording.runs if run.variant == side and run.kind == "bare"]
    blobs = {(run.task_case, run.blobs[REACH_ROLE]) for run in runs if REACH_ROLE in run.blobs}
    watched = {case for case, _ in blobs}
    absent = {run.case for run in runs if run.status == "missing"}
    cases: set[Case] = {run.task_case for run in runs} - absent
    is_partial = not (cases and cases <= watched and recording.experiment.finished)
    return [*(_stored(recording, blob, _REACH) or {} for blob in {blob for _, blob in blobs}), *[{}] * is_partial]


def _states(file: ChangedFile, before: Sequence[_Reach], after: Sequence[_Reach]) -> list[_State]:
    def state(position: int, on_baseline: bool, may_be_compiled: bool = False) -> _State:
        found = [reach.get(file.key, _NOT_WATCHED) for reach in (before if on_baseline else after)]
        if any(position in reach.ran for reach in found):
            return "ran"
        is_certain = all(reach.is_complete and not (may_be_compiled and reach.is_loaded) for reach in found)
        return "unreached" if is_certain else "unknown"

    if file.names_packages:
        return ["unknown"]
    by_line = [state(position, line.on_baseline, line.may_be_compiled) for position, line in enumerate(file.lines)]
    return by_line or [state(0, file.is_deleted)]


def _without_mere_declarations(files: Sequence[ChangedFile], states: list[list[_State]]) -> list[list[_State]]:
    """Returns the states with the declarations marked as unreached, if every other change is unreached.

    For example, an `import json` that was added for a function which no test calls does not make the change tested.
    """
    others = [
        state
        for file, own in zip(files, states, strict=True)
        for position, state in enumerate(own)
        if not (file.lines and file.lines[position].is_declaration)
    ]
    if set(others) != {"unreached"}:
        return states
    return [["unreached" if state == "ran" else state for state in own] for own in states]


def _of_file(file: ChangedFile, states: Sequence[_State]) -> FileCoverage:
    missed = [line for line, state in zip(file.lines, states, strict=False) if state == "unreached"]
    functions = dict.fromkeys(line.function for line in missed if not line.is_declaration)
    return FileCoverage(
        file.name, len(states), states.count("ran"), states.count("unknown"), bool(file.lines), tuple(functions)
    )
