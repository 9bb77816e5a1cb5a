"""A side as the engine takes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from platformdirs import user_cache_path

from pipeline.engine.search_paths import SearchPaths
from pipeline.measure.work import Causes, Watch
from pipeline.model.changed_code import ChangedCode
from pipeline.model.runs import SideInfo
from pipeline.targets.project import Project
from variants.build.builds import Build
from variants.build.ingredients import Ingredients
from variants.build.slots import Slot
from variants.system.cache import digest


@dataclass(frozen=True)
class Side:
    info: SideInfo
    build: Build | None
    """None for a side of which only stored runs are wanted."""
    paths: SearchPaths | None = None
    watch: Watch | None = None
    """Without these two, its commands run as they are and unobserved."""
    ingredients: Ingredients | None = None
    """Of its build."""
    reuse: Literal["none", "what is stored", "all"] = "none"
    """How many of its runs come from earlier experiments. With `all`, it is an error if they are not there."""
    blobs: Mapping[str, bytes] = field(default_factory=dict)
    """The content that `info.blobs` names."""
    warnings: tuple[str, ...] = ()
    causes: Causes = ()
    last_build: Build | None = None
    """In place of `build`, so that what is chosen for all sides alike stays as it was for the stored runs."""
    changed_code: ChangedCode | None = None


def ready_side(project: Project, build: Build, env: Mapping[str, str], others: Sequence[Build] = ()) -> Side:
    """`env` holds the variables that the user gave this side, and `others` the builds that it is compared with."""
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
    needed = project.target.variables(project.workdir) if project.target.variables else {}
    about_packages = [build.environment.warning] if build.environment and build.environment.warning else []
    territory = project.territory
    about_copies = territory.check_build(build, others, env)
    ingredients = Slot(project.workdir, build.slot).ingredients(build)
    is_build_checked = not (about_copies or build.lacks_own_code or (ingredients and ingredients.gap))
    watch = Watch(territory.bounds(build, others), (*territory.known(build), user_cache_path()), is_build_checked)
    return Side(
        info,
        build,
        SearchPaths(project, build, {**needed, **env}),
        watch,
        ingredients,
        warnings=(*about_packages, *build.warnings, *about_copies),
        causes=project.target.causes,
    )
