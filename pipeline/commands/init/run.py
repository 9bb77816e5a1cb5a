"""`init`: write a perf-compare.toml for the project around the current folder, and say what to run next."""

import shlex
from pathlib import Path

from pipeline.commands.init.cmake_project import google_benchmarks
from pipeline.commands.init.compiled_project import compiled_project
from pipeline.commands.init.draft import Finding, TargetSetting, text_of
from pipeline.commands.init.flags import InitOptions
from pipeline.commands.init.hip_project import hip_code
from pipeline.commands.init.python_project import PythonProject
from pipeline.commands.init.python_suites import asv_suite, pytest_suite
from pipeline.commands.init.tree import Tree, benchmark_folder
from pipeline.targets import config as configuration
from pipeline.targets.project import KNOWN, checked_out
from variants.build.resolving import is_project
from variants.git import listing
from variants.git.base import Base, local_default
from variants.git.repository import Repository
from variants.system.errors import UsageError


def initialise(options: InitOptions) -> str:
    """Writes the configuration, and returns the text to print. With --dry-run, it only returns the file's text."""
    start = (options.repo or Path.cwd()).resolve()
    if not start.is_dir():
        raise UsageError(f"--repo: {start} is not a folder. Check the path.")
    repository = Repository.find(start)
    if repository is None:
        raise UsageError(f"{start} is not in a git repository. Run this in a clone, or name one with --repo.")
    folder = _project_folder(start, repository.root)
    file = folder / configuration.FILE_NAME
    if not options.dry_run and (existing := configuration.find(start, folder)):
        raise _exists(existing)
    command = ["perf-compare", *(["--repo", str(options.repo)] if options.repo else [])]
    for name, known in KNOWN.items():
        if (location := checked_out(known, start, repository.root)) and location.folder.is_relative_to(folder):
            return f"{name} needs no configuration, so none was written. Next: {shlex.join([*command, '--dry-run'])}"
    tree, base = Tree.of(folder, repository), _base_branch(repository)
    python = PythonProject(tree)
    suites = [asv_suite(tree, python), pytest_suite(tree, python)]
    hip = hip_code(tree)
    native = google_benchmarks(tree, hip)
    # Compiled benchmarks do not use the project's Python package, which may be slow to build.
    package = python.finding() if any(suites) or not native else None
    build = native or compiled_project(tree, hip)
    findings = list(filter(None, [_about_the_base(base), package, *suites, hip and hip.finding, build]))
    is_python = bool(package or tree.own(r"^[^/]+\.py$"))
    script = ["{python}", "benchmark.py"] if is_python else ["./benchmark.sh"]
    text = text_of(findings, (build and build.example) or script)
    if options.dry_run:
        return text.rstrip()
    _write(file, text)
    lines = [f"Found {finding.what}." for finding in findings if finding.what]
    lines += [f"Wrote {file}:", "", *(f"    {line}".rstrip() for line in text.splitlines()), ""]
    lines += [note for finding in findings for note in finding.notes]
    next_step = [*command, "--iterations", "auto"]
    if hip and not any(finding.tests for finding in findings):
        lines.append("Comparing the kernels needs no test and no GPU. To measure time too, fill in [tests.mine].")
        next_step = ["perf-compare", "kernels", *command[1:]]
    elif not any(finding.tests for finding in findings):
        lines.append(
            "Found no benchmark of asv, pytest-benchmark, Google Benchmark or Go, so there is nothing to measure yet.\n"
            "Edit the file first: remove the # before [tests.mine] and before its command, and put in your own.\n"
            'If that runs a script that the baseline lacks, add harness = ["SCRIPT"] under [target].'
        )
    if base and _has_nothing_to_compare(repository, base):
        lines.append(
            f"Nothing here differs from {base} yet. Change the code, or compare with an older commit: "
            "add --baseline-ref REF."
        )
    return "\n".join([*lines, f"Next: {shlex.join(next_step)}"])


def _project_folder(start: Path, root: Path) -> Path:
    """Returns the nearest Python project above `start`, or else the outermost CMake project, or else the root.

    Folders of benchmarks are passed over, since they may have project files of their own.
    """
    upwards = [folder for folder in (start, *start.parents) if folder.is_relative_to(root)]
    upwards = [folder for folder in upwards if not benchmark_folder(f"{folder.relative_to(root)}/file")]
    with_cmake = [folder for folder in upwards if (folder / "CMakeLists.txt").is_file()]
    return next(filter(is_project, upwards), with_cmake[-1] if with_cmake else root)


def _base_branch(repository: Repository) -> str | None:
    """Returns the base branch, or None if there is none. The remote is asked only if the clone does not tell."""
    name = Base().branch(repository, offline=True)
    if repository.commit(name):
        return name
    asked = Base().branch(repository, offline=False)
    return asked if asked != name else local_default(repository)


def _about_the_base(base: str | None) -> Finding:
    if base is None:
        return Finding("", notes=['Found no default branch. Name it under [target], as base_branch = "origin/main".'])
    return Finding(
        f"the base branch {base}",
        [
            TargetSetting(
                "base_branch", base, "The baseline is the commit at which your branch left this one (the merge-base)."
            )
        ],
    )


def _has_nothing_to_compare(repository: Repository, base: str) -> bool:
    edited = [name for name in listing.uncommitted(repository, ["."]) if not name.endswith(configuration.FILE_NAME)]
    return not edited and repository.try_git("merge-base", "--is-ancestor", "HEAD", base) is not None


def _write(file: Path, text: str) -> None:
    try:
        stream = file.open("x", encoding="utf-8")
    except FileExistsError:
        raise _exists(file) from None
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}. Print it with --dry-run, and use --config.") from None
    try:
        with stream:
            stream.write(text)
    except OSError:
        # A half-written file would be taken for the user's own, and never be replaced.
        file.unlink()
        raise


def _exists(file: Path) -> UsageError:
    return UsageError(
        f"{file} exists already, and was left as it is. Edit it, or move it away and run init again. "
        "'perf-compare init --dry-run' prints what init would write."
    )
