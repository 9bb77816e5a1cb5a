"""What `hotspots` is to profile: the script, its interpreter, and arguments that it cannot do without."""

import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.settings import config as configuration
from pipeline.targets.rocprof_compute import target as rocprof_compute
from pipeline.targets.rocprof_compute.program import ENTRIES, locale_variables
from pipeline.targets.target import entry_in
from variants.cache import Workdir
from variants.environments import Environment, Environments, ready_environment
from variants.errors import UsageError
from variants.repository import Repository
from variants.snapshot import commit_date
from variants.spec import split_args

_NEEDING_NO_MORE = ("-h", "--help", "-v", "--version", "-s", "--specs", "--list-metrics", "--list-blocks")
_PROFILE_LISTS = ("--list-sets", "--list-available-metrics")


@dataclass(frozen=True)
class Program:
    root: Path
    entry: Path
    requirements: Path | None = None
    import_paths: tuple[Path, ...] = ()

    @property
    def is_rocprof_compute(self) -> bool:
        return self.entry.name in [Path(entry).name for entry in ENTRIES]


def find_program(flags: Namespace, start: Path, repository: Repository | None) -> Program:
    if flags.source_dir and not flags.source_dir.is_dir():
        raise UsageError(f"--source-dir: {flags.source_dir} is not a folder. Name the project's folder.")
    given = flags.source_dir.resolve() if flags.source_dir else None
    top = given or (repository.root if repository else start)
    start = given or start
    file = flags.config.resolve() if flags.config else configuration.find(start, top)
    found = _configured(file, given) or _rocprof_compute(start, top)
    if flags.entry:
        return _with_entry(flags.entry, found, given, top)
    if found is None:
        raise UsageError(
            f"Found no {' or '.join(ENTRIES[:2])} under {start}, and no entry in a {configuration.FILE_NAME}. "
            "Name the project's folder with --source-dir, or the script with --entry."
        )
    if not found.entry.is_file():
        raise UsageError(f"{file}: there is no {found.entry}. Correct entry, or name the script with --entry.")
    return found


def _configured(file: Path | None, given: Path | None) -> Program | None:
    table = configuration.load(file).target if file else None
    if not (file and table and table.entry):
        return None
    root = given or file.parent
    folders = tuple(folder for folder in (root, root / "src") if folder.is_dir())
    return Program(root, root / table.entry, root / table.requirements if table.requirements else None, folders)


def _rocprof_compute(start: Path, top: Path) -> Program | None:
    upwards = [folder for folder in (start, *start.parents) if folder.is_relative_to(top)]
    for folder in (*upwards, *(top / home for home in rocprof_compute.HOMES)):
        if entry := entry_in(folder, ENTRIES):
            return Program(folder, entry, folder / "requirements.txt")
    return None


def _with_entry(name: Path, found: Program | None, given: Path | None, top: Path) -> Program:
    places = [*([given / name] if given else []), name, *([found.root / name] if found else [])]
    entry = next((place.parent.resolve() / place.name for place in places if place.is_file()), None)
    if entry is None:
        raise UsageError(f"--entry: there is no file {name}. Name the Python script to profile.")
    if found and entry.is_relative_to(found.root):
        return Program(found.root, entry, found.requirements, found.import_paths)
    return Program(given or (top if entry.resolve().is_relative_to(top) else entry.resolve().parent), entry)


def environment_for(program: Program, python: str | None, workdir: Workdir) -> Environment:
    if python or not (program.requirements and program.requirements.is_file()):
        return ready_environment(python or shutil.which("python3") or sys.executable)
    home = Repository.find(program.root)
    date = commit_date(home, "HEAD") if home and home.commit("HEAD") else None
    return Environments(workdir).get(program.requirements, date)


def variables_for(program: Program, environment: Environment, workdir: Workdir) -> dict[str, str]:
    """The program's own tree and interpreter come first, as in the main job."""
    firsts = {"PYTHONPATH": program.import_paths, "PATH": (environment.python.parent,)}
    variables = {
        name: os.pathsep.join(filter(None, (*map(str, folders), os.environ.get(name))))
        for name, folders in firsts.items()
        if folders
    }
    if os.environ.get("PYTHONDONTWRITEBYTECODE"):
        # The tree stays free of bytecode, as the user wants it, without every profile having to compile all again.
        variables |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(workdir / "pycache")}
    return {**variables, **locale_variables(workdir)} if program.is_rocprof_compute else variables


def completed_args(program: Program, given: Sequence[str]) -> list[str]:
    """rocprof-compute needs a subcommand and a workload; a profile of its usage message would help nobody."""
    args = list(given)
    own = {word.partition("=")[0] for word in (args[: args.index("--")] if "--" in args else args)}
    if not program.is_rocprof_compute or own & {*_NEEDING_NO_MORE, *_PROFILE_LISTS}:
        return args
    if all(word.startswith("-") for word in args[:1]) and not own & {"analyze", "profile", "database"}:
        answer = _ask("a subcommand", "Subcommand (analyze or profile)", "-- analyze -p WORKLOAD")
        return completed_args(program, [*split_args(answer, "The subcommand"), *args])
    if "analyze" in own and "profile" not in args[:1] and not any(word.startswith(("-p", "--pa")) for word in own):
        answer = _ask("a workload", "Workload folder to analyze", "-- analyze -p WORKLOAD")
        args += ["--path", os.path.expanduser(answer)]
    elif "profile" in own and "--" not in args[:-1] and not own & {"analyze", "--attach-pid", "--bench-only"}:
        answer = _ask("a workload", "Command to profile on the GPU", "-- profile -n NAME -- ./app")
        args += ["--"] * ("--" not in args) + list(split_args(answer, "The command"))
    return args


def _ask(missing: str, question: str, example: str) -> str:
    answer = ""
    if sys.stdin and sys.stdin.isatty():
        print(f"{question}: ", end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline().strip()
    if not answer:
        raise UsageError(f"rocprof-compute needs {missing}. Give it after --, as in: --label NAME {example}")
    return answer
