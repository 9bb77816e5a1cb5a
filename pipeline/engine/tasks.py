"""From tests and builds to the jobs that workers run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.commands.shared.options import Options
from pipeline.engine.search_paths import own_tree_first, shadowed_program
from pipeline.measure.profilers.overlay import overlay_for
from pipeline.measure.work import Command, Profiling, Task
from pipeline.model.runs import Case, TestInfo
from pipeline.secrets import Masker
from pipeline.targets.project import Project
from pipeline.targets.target import Setting, Test
from variants.build.builds import Build
from variants.system.cache import digest
from variants.system.errors import UsageError
from variants.system.files import content_digest

DEFAULT_TIMEOUT_S = 600.0


@dataclass(frozen=True)
class Contender:
    """A side that is to be measured."""

    build: Build
    env: Mapping[str, str]


def make_jobs(
    project: Project,
    options: Options,
    tests: Sequence[Test],
    contenders: Sequence[Contender],
    reference: Build,
    warnings: list[str],
    *,
    profiled: bool,
) -> tuple[list[Task], list[TestInfo]]:
    needed = project.target.variables(project.workdir) if project.target.variables else {}
    envs = {one.build.name: own_tree_first(project, one.build, {**needed, **one.env}, warnings) for one in contenders}
    profilers = {one.build.name: _profiling(project, options, one.build, warnings) for one in contenders if profiled}
    jobs, infos = [], []
    for test in tests:
        digests = {}
        for size in () if test.skipped else test.sizes:
            commands = {}
            for build in (one.build for one in contenders):
                command = test.command(Setting(build, reference, size, project.workdir))
                commands[build.name] = _completed(command, build, envs[build.name], profilers.get(build.name))
                warnings += shadowed_program(build, commands[build.name])
            timeout_s = options.timeout or test.timeout_s or DEFAULT_TIMEOUT_S
            jobs.append(Task(Case(test.name, size), commands, timeout_s, not test.unchecked, test.ignore_output))
            first = test.command(Setting(reference, reference, size, project.workdir))
            if test.required and not options.skip_branch and all(one.missing for one in (first, *commands.values())):
                fix = "Correct the path or the build." if project.target.recipe.step else "Correct the path."
                raise UsageError(f"No side can run the test '{test.name}': {first.missing}. {fix}")
            # Frozen inputs lie in folders named by their content.
            given = [content_digest(item.source) if item.link else item.source for item in first.inputs]
            digests[str(size)] = digest(test.shown, test.ignore_output, test.unchecked, given)
        if test.warning and not test.skipped:
            warnings.append(test.warning)
        shown = Masker()(test.shown)
        infos.append(
            TestInfo(test.name, test.sizes, test.size_label, False, shown, test.skipped, test.unchecked, digests)
        )
    return jobs, infos


def _completed(command: Command, build: Build, env: Mapping[str, str], profiling: Profiling | None) -> Command:
    paths = {str(build.folder): "{build}", str(build.source): "{source}"}
    if build.environment:
        paths[str(build.environment.python.parent.parent)] = "{env}"
    return replace(
        command,
        env={**command.env, **env},
        profiling=profiling if command.is_script else None,
        paths={path: word for path, word in paths.items() if len(Path(path).parts) > 2},
    )


def _profiling(project: Project, options: Options, build: Build, warnings: list[str]) -> Profiling | None:
    if build.environment is None or not project.target.entries:
        return None
    try:
        return Profiling(build.source, overlay_for(build.environment, project.workdir), options.scalene_args)
    except UsageError as error:
        cause = str(error).splitlines()[-1].strip()
        warnings.append(
            f"No hotspots: Scalene could not be installed for Python {build.environment.version} ({cause})."
        )
        return None
