"""A side as the engine takes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pipeline.engine.search_paths import own_tree_first
from pipeline.model.runs import SideInfo
from pipeline.targets.project import Project
from variants.build.builds import Build
from variants.system.cache import digest


@dataclass(frozen=True)
class Side:
    info: SideInfo
    build: Build | None
    """None for a side of which only stored runs are wanted."""
    env: Mapping[str, str] = field(default_factory=dict)
    reuse: Literal["none", "what is stored", "all"] = "none"
    """How many of its runs come from earlier experiments. With `all`, it is an error if they are not there."""
    blobs: Mapping[str, bytes] = field(default_factory=dict)
    """The content that `info.blobs` names."""
    warnings: tuple[str, ...] = ()


def ready_side(project: Project, build: Build, env: Mapping[str, str]) -> Side:
    """`env` holds the variables that the user gave this side."""
    info = SideInfo(
        name=build.name,
        commit=build.revision.commit if build.revision else None,
        origin=build.revision.origin if build.revision else str(build.folder),
        uncommitted=bool(build.revision and build.revision.uncommitted),
        env=dict(env),
        build_args=build.args,
        python=build.environment.version if build.environment else "",
        packages=build.environment.packages if build.environment else {},
        code_digest=build.code_digest,
        settings_digest=digest(env, build.args, build.recipe_digest),
    )
    needed = project.target.variables(project.workdir) if project.target.variables else {}
    variables, warnings = own_tree_first(project, build, {**needed, **env})
    about_packages = [build.environment.warning] if build.environment and build.environment.warning else []
    return Side(info, build, variables, warnings=(*about_packages, *warnings))
