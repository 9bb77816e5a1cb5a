"""Where rocSHMEM lives, which driver runs it, and its suites."""

import re
import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pipeline.measure.work import SCRATCH, Command
from pipeline.targets.exemptions import RunsAlone, Unchecked
from pipeline.targets.inputs import cached_copy
from pipeline.targets.options import TargetOptions
from pipeline.targets.rocshmem import build, driver, drivers
from pipeline.targets.rocshmem.drivers import COPIED_DRIVER, DRIVER, ENDINGS
from pipeline.targets.target import ProjectLocation, Target
from pipeline.targets.test import CommandContext, Handling, Test, TestKind
from variants.build.builds import Recipe
from variants.system.errors import UsageError
from variants.system.files import content_digest
from variants.system.text import decode

NAME = "rocshmem"
HOMES = ("projects/rocshmem", ".")
LANDMARKS = (DRIVER,)
PROGRAM = "tests/functional_tests/rocshmem_functional_tests"
_SUITES = ("heatmap", "heatmaprma", "heatmapcoll", "all", "all-ro", "ro", "gda", "gda-mlx5", "gda-bnxt", "gda-ionic")
_SMOKE = "put 2 1 1 1048576"
# The time limit of a whole suite. The driver has limits of its own for single tests.
_TIMEOUT_S = 6 * 3600.0
# The settings of the library, of MPI and of the runtime, but not those that say where something is installed.
_RUN_TIME_VARIABLES = (
    r"(ROCSHMEM|UCX|OMPI_MCA|HSA)_\w+(?<!_HOME)(?<!_ROOT)(?<!_DIR)(?<!_PATH)|\w+_VISIBLE_DEVICES|OMP_NUM_THREADS"
)
_SOURCES_A_FILE = re.compile(r"^\s*(?:source|\.)\s", re.MULTILINE)


class _DriverSuite(TestKind):
    """A suite of rocSHMEM's driver. Its results are the logs that the driver leaves, one for each of its tests."""

    @property
    def handling(self) -> Handling:
        runs_alone = RunsAlone.USES_GPUS_AND_TIMES_ITSELF
        return Handling(Unchecked.IS_DRIVERS_MEASUREMENT, runs_alone=runs_alone, has_benchmarks=True)


def load(location: ProjectLocation, options: TargetOptions) -> Target:
    build.check_mpi()
    if options.workload:
        raise UsageError("--workload has no effect on rocSHMEM, whose tests read no input. Leave it out.")
    baseline_dir = None if options.no_baseline else options.baseline_dir
    ready = [options.branch_dir, baseline_dir, *(variant.folder for variant in options.variants)]
    for folder in filter(None, ready):
        if not (folder / PROGRAM).is_file():
            raise UsageError(f"{folder} has no {PROGRAM}. Name the folder in which rocSHMEM and its tests were built.")
    config = options.build_config or build.DEFAULT_CONFIG
    if (location.folder / DRIVER).is_file() and not (options.pr or options.branch_ref or options.branch_dir):
        build.script_of(location.folder, config, "the working tree")
    recipe = Recipe(
        homes=(location.home,),
        landmarks=LANDMARKS,
        # In the monorepo, its CMake files reach for the shared test helpers.
        paths=(".", "../../shared/ctest") if location.home == HOMES[0] else (".",),
        incremental=True,
        run_time_variables=_RUN_TIME_VARIABLES,
        step=partial(build.step, config),
        step_name=shlex.join([config, *(f"{name}={value}" for name, value in build.build_variables().items())]),
    )
    script = _own_driver(location, list(filter(None, ready)))
    test = partial(_test, script, options)
    names = [*_SUITES, *ENDINGS, *([options.suite] if options.suite and _is_known(options.suite, script) else [])]
    suites = {"smoke": [test(_SMOKE)], **{name: [test(name)] for name in names}}
    warning = f"{config} links the tests with an installed rocSHMEM, so changes to the library are not measured."
    warnings = [warning] if config.endswith("tests_only") else []
    return Target(NAME, recipe, suites, ad_hoc=lambda args: test(" ".join(args)), warnings=warnings)


def _own_driver(location: ProjectLocation, ready: Sequence[Path]) -> Path | None:
    """Return the driver.sh in the user's checkout, or else the copy in a ready build, or else None.

    rocSHMEM's own script also uses the checkout's driver.
    """
    candidates = [location.folder / DRIVER, *(folder / COPIED_DRIVER for folder in ready)]
    return next((path.resolve() for path in candidates if path.is_file()), None)


def _is_known(suite: str, script: Path | None) -> bool:
    word = (suite.split() or [""])[0]
    if not word or word == "smoke":
        return False
    return script is None or suite.endswith(ENDINGS) or drivers.has_suite(suite, script)


def _test(script: Path | None, options: TargetOptions, suite: str) -> Test:
    patterns = options.tests
    # Stored runs are reused only for an equal command, and another driver may give a test other settings.
    shown = shlex.join(["driver.sh", PROGRAM, suite, "LOGS"])
    if script:
        shown += f" (driver {content_digest(script)})"
    if patterns:
        shown += f", only {', '.join(patterns)}"
    return Test(
        f"driver.sh {suite}",
        shown,
        partial(_command, script, options, suite),
        _DriverSuite(),
        timeout_s=_TIMEOUT_S,
    )


def _command(script: Path | None, options: TargetOptions, suite: str, context: CommandContext) -> Command:
    script, warning = drivers.choose(script, context.builds, suite)
    build.check_no_spaces(context.workdir.root)
    code = decode(script.read_bytes())
    if not _SOURCES_A_FILE.search(code):
        # Run a copy, since the user may edit the driver, or switch branches, while the rounds run.
        script = cached_copy(script, context.workdir)
    return Command(
        build.with_mpi(script, PROGRAM, suite, SCRATCH),
        cwd=str(context.build.folder),
        shared=(script.parent,),
        warning=warning,
        is_profiled=False,
        collect=partial(
            driver.collect, options.tests, drivers.unknown_to(context.build, code), flag=options.tests_flag
        ),
    )
