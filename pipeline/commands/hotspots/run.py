"""The `hotspots` command: profile the working tree as it is, or compare two profiles."""

import logging
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from pipeline.analysis.hotspots.explanation import explain
from pipeline.analysis.hotspots.line_changes import changes_between
from pipeline.commands.hotspots.flags import HotspotsOptions
from pipeline.commands.hotspots.profile import RunFailedError, profile_once
from pipeline.instruments.scalene import labels
from pipeline.instruments.scalene.labels import FOLDER, SavedProfiles
from pipeline.model.hotspots import Findings
from pipeline.model.names import file_name
from pipeline.model.runs import Case
from pipeline.store import outdir
from variants.system.errors import UsageError, did_you_mean
from variants.system.files import write_atomically

log = logging.getLogger(__name__)
_LABEL = re.compile(r"\w[\w.+=@-]{0,79}")
_COMMAND = ("perf-compare", "hotspots")
# The flags that say what is profiled. They are saved with a label, for the command that profiles it again.
_PROGRAM_FLAGS = ("--repo", "--source-dir", "--entry", "--config", "--python", "--workdir", "--timeout", "--profiler")
# The flags that can change the times, so two profiles that are compared should agree in them.
_SHAPING_FLAGS = ("--python", "--scalene-arg")


def examine(options: HotspotsOptions) -> tuple[Findings | None, Path]:
    """Profile or compare. Return the findings, or None if the profiled run failed, and the folder for the report."""
    if options.compare:
        return _compare(options, *options.compare)
    label = options.label or ""
    if not _LABEL.fullmatch(label) or label.endswith((".json", ".log")):
        raise UsageError(
            f"--label: '{label}' is not a usable name. Use up to 80 letters, digits and . _ + = @ -, without .json."
        )
    folder = options.outdir or FOLDER / label
    outdir.check(folder, ("hotspots.md", "hotspots.json"))
    path = FOLDER / f"{label}.json"
    is_ours = labels.is_a_label(path)
    for file in (path, path.with_suffix(".log")):
        if file.exists() and not is_ours:
            raise UsageError(f"{file} exists, and perf-compare did not write it. Move it, or choose another --label.")
    try:
        saved, viewable, output, warnings = profile_once(options)
    except RunFailedError as error:
        log.error("\n".join([*error.args, f"{path} is as it was." if path.exists() else "No profile was saved."]))
        return None, folder
    saved = labels.without_secrets(replace(saved, flags=tuple(_program_flags(options))))
    _make_folder()
    write_atomically(path, labels.as_json(saved, viewable))
    write_atomically(path.with_suffix(".log"), output)
    log.info("Saved %s; the program's output is in %s", path, path.with_suffix(".log"))
    explanation = explain(Case(label), (label, saved.profiles))
    return Findings(explanation, _next_steps(saved, label, path), (*warnings, *_caveats(label, saved))), folder


def _make_folder() -> None:
    if not FOLDER.is_dir():
        FOLDER.mkdir()
        # Without this, the main command would take the profiles for uncommitted work.
        (FOLDER / ".gitignore").write_text("*\n")


def _program_flags(options: HotspotsOptions) -> list[str]:
    settings = [(flag, getattr(options, flag[2:].replace("-", "_"))) for flag in _PROGRAM_FLAGS]
    settings += [("--scalene-arg", word) for word in options.scalene_arg]
    return [word for flag, value in settings if value is not None for word in (flag, str(value))]


def _compare(options: HotspotsOptions, old_name: str, new_name: str) -> tuple[Findings, Path]:
    unused = _program_flags(options)
    if options.args:
        unused.append("-- ARGS")
    if unused:
        raise UsageError(f"--compare runs nothing, so {unused[0]} has no effect. Leave it out, or use --label.")
    paths = [_locate(old_name), _locate(new_name)]
    folder = options.outdir or FOLDER / file_name("-vs-".join(path.stem for path in paths))
    outdir.check(folder, ("hotspots.md", "hotspots.json"))
    old, new = map(labels.read, paths)
    old = labels.named_like(old, new)
    changes = changes_between(old.sources, new.sources)
    # A label holds only the sources that were sampled, so a file that only one label has need not be new or deleted.
    known = {*(set(old.sources) & set(new.sources)), *changes.files, *changes.files.values()}
    changes = replace(
        changes,
        moves={file: moves for file, moves in changes.moves.items() if moves or file in known},
        touched={file: lines for file, lines in changes.touched.items() if file in known},
        edits=tuple(edit for edit in changes.edits if edit.file in known),
    )
    explanation = explain(Case(new_name), (new_name, new.profiles), (old_name, old.profiles), changes)
    warnings = [*_differences((old_name, old), (new_name, new)), *_caveats(old_name, old), *_caveats(new_name, new)]
    if old.files.isdisjoint(new.files) and not changes.files:
        warnings.append("The two have no file in common. Are they of the same program?")
    warnings.append(
        "One profile of each version shows only large changes. For small ones, run perf-compare without 'hotspots'."
    )
    if not options.outdir:
        _make_folder()
    return Findings(explanation, _next_steps(new, new_name, paths[1]), tuple(dict.fromkeys(warnings))), folder


def _locate(name: str) -> Path:
    """Find the file that an argument of --compare names: a label, a path, or a file in the labels' folder."""
    labelled = [FOLDER / f"{name}.json", FOLDER / name] if _LABEL.fullmatch(name) else []
    for path in (*labelled[:1], Path(os.path.expanduser(name)), *labelled[1:]):
        if path.is_file():
            return path
    names = sorted(path.stem for path in FOLDER.glob("*.json"))
    known = f"These labels exist: {', '.join(names)}." if names else "Make one with 'hotspots --label NAME -- ARGS'."
    raise UsageError(
        f"--compare: '{name}' is neither a file nor a label in {FOLDER}.{did_you_mean(name, names)} {known}"
    )


def _differences(*sides: tuple[str, SavedProfiles]) -> Iterator[str]:
    """Yield warnings about differences between two profiles, other than the code, that may have moved the times."""
    if len({saved.args for _, saved in sides}) > 1:
        ran = "; ".join(f"{name} ran '{shlex.join(saved.args)}'" for name, saved in sides)
        yield f"The two ran different arguments, so this may not be the code's doing: {ran}."
    foreign = [(name, saved.profiles[0].profiler) for name, saved in sides if not saved.is_ours]
    settings = {
        name: shlex.join(word for pair in pairwise(saved.flags) if pair[0] in _SHAPING_FLAGS for word in pair)
        for name, saved in sides
    }
    if len(foreign) == 1:
        [(name, profiler)] = foreign
        yield (
            f"Only {name} is from {profiler.title}'s own command, which costs more and splits time differently, "
            "so this may not be the code's doing. Make both profiles in the same way."
        )
    elif not set.intersection(*({profile.profiler for profile in saved.profiles} for _, saved in sides)):
        yield "No profiler made both, and each books time in its own way. Profile both again, in the same way."
    elif len(set(settings.values())) > 1:
        made = "; ".join(f"{name} with '{words}'" if words else f"{name} without" for name, words in settings.items())
        yield f"The two were profiled with different options, so this may not be the code's doing: {made}."


def _caveats(name: str, saved: SavedProfiles) -> Iterator[str]:
    if not saved.is_ours:
        yield labels.ABOUT_A_FOREIGN_FILE
    yield from (f"{name}: {note}" for note in saved.notes)
    first = saved.profiles[0]
    if first.compiling_s > max(0.2, first.elapsed_s / 10):
        yield (
            f"{name} also spent {first.compiling_s:.1f} s compiling bytecode, which is left out. "
            "Profile it again for steadier import times."
        )


def _next_steps(saved: SavedProfiles, name: str, path: Path) -> tuple[tuple[str, str], ...]:
    """Return the commands to suggest, each with its purpose. The label after 'fast' is 'fast-2', and so on."""
    stem, number = re.fullmatch(r"(.*?)(?:-(\d{1,6}))?", file_name(path.stem)[:70]).groups("1")  # type: ignore[union-attr]
    following = int(number) + 1
    while (FOLDER / f"{stem}-{following}.json").exists():
        following += 1
    label, args = f"{stem}-{following}", ["--", *saved.args] if saved.args else []
    again = shlex.join([*_COMMAND, "--label", label, *saved.flags, *args])
    viewing = labels.viewing(saved, path)
    if not saved.is_ours:
        # A label could not fairly be compared with this file.
        return (("Profile it under a label, before and after your next change", again), *viewing)
    compare = shlex.join([*_COMMAND, "--compare", name, label])
    return (("Change the code, then profile again", again), ("Compare the two", compare), *viewing)
