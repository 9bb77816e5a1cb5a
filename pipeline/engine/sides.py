"""A side, with everything that the engine needs in order to measure it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from platformdirs import user_cache_path

from pipeline.engine.search_paths import SearchPaths
from pipeline.measure.work import Causes, WarmUpChecks
from pipeline.model.changed_code import ChangedCode
from pipeline.model.runs import SideInfo
from pipeline.targets.project import Project
from variants.build.builds import Build
from variants.build.ingredients import Ingredients
from variants.build.slots import Slot
from variants.system.cache import digest


@dataclass(frozen=True)
class Side:
    """One thing that is measured: the baseline, the branch or a further variant."""

    info: SideInfo
    build: Build | None
    """The side's build, or None if the side is not run and only its stored runs are used."""
    paths: SearchPaths | None = None
    """Points PATH and the like at the side's own files. With None, its commands keep their variables as they are."""
    warm_up_checks: WarmUpChecks | None = None
    """What the side's warm-ups check and watch for. With None, nothing checks that the side runs its own code."""
    ingredients: Ingredients | None = None
    """The files and programs that this side's build used. Its runs are reused only while those are unchanged."""
    reuse: Literal["none", "what is stored", "all"] = "none"
    """How many of its runs come from earlier experiments. With `all`, it is an error if they are not there."""
    blobs: Mapping[str, bytes] = field(default_factory=dict)
    """The content of each blob in `info.blobs`, by digest."""
    warnings: tuple[str, ...] = ()
    causes: Causes = ()
    """Patterns for the failures that the target knows, each with a hint for the user."""
    last_build: Build | None = None
    """For a side without a `build`, the last build in the work folder, which stands for the one that its runs used.

    A test may look at the builds of all sides to choose one setting for them all, and must choose as it did before.
    """
    changed_code: ChangedCode | None = None


def ready_side(project: Project, build: Build, env: Mapping[str, str], others: Sequence[Build] = ()) -> Side:
    """Make a side of a finished build.

    `env` holds the variables that the user gave this side, and `others` the builds that it is compared with.
    """
    info = SideInfo(
        name=build.name,
        commit=build.revision.commit if build.revision else None,
        origin=build.revision.origin if build.revision else str(build.copy_of or build.folder),
        uncommitted=bool(build.revision and build.revision.uncommitted),
        env=dict(env),
        build_args=build.args,
        python=build.environment.version if build.environment else "",
        packages=build.environment.packages if build.environment else {},
        code_digest=build.code_digest,
        settings_digest=digest(env, build.args_digest or build.args, build.recipe_digest),
        installed=build.installed,
    )
    target_env = project.target.variables(project.workdir) if project.target.variables else {}
    package_warnings = [build.environment.warning] if build.environment and build.environment.warning else []
    territory = project.territory
    copy_warnings = territory.check_build(build, others, env)
    ingredients = Slot(project.workdir, build.slot).ingredients(build)
    is_build_checked = not (copy_warnings or build.lacks_own_code or (ingredients and ingredients.gap))
    warm_up_checks = WarmUpChecks(
        territory.bounds(build, others), (*territory.known(build), user_cache_path()), is_build_checked
    )
    return Side(
        info,
        build,
        SearchPaths(project, build, {**target_env, **env}),
        warm_up_checks,
        ingredients,
        warnings=(*package_warnings, *build.warnings, *copy_warnings),
        causes=project.target.causes,
    )
