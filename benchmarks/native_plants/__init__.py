"""Slowdowns and memory regressions planted in real C, C++ and Rust code.

The real sources are copied from Debian 12 packages when a project is written. Each driver generates its own input and
prints a checksum that no plant changes. The expected lines are model-labelled: they were chosen by reading the code,
without a profiler and without sight of the tool under test. Each is the innermost line in the project's own files, so
an allocation made through a wrapper of the project is labelled at the line inside the wrapper.
"""

from . import miniz_oxide, nlohmann_json, rapidjson, roxmltree, rust_json, stb_ds, stb_image, xxhash
from .model import Plant, Project

__all__ = ["PLANTS", "PROJECTS", "Plant", "Project"]

_MODULES = (stb_image, stb_ds, xxhash, rapidjson, nlohmann_json, rust_json, roxmltree, miniz_oxide)

PROJECTS: dict[str, Project] = {module.PROJECT.name: module.PROJECT for module in _MODULES}
PLANTS: tuple[Plant, ...] = tuple(plant for module in _MODULES for plant in module.PLANTS)
