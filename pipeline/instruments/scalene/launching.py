"""Scalene's package, and the command line that runs a script under it."""

import json

from pipeline.instruments.protocol import ProfiledRun
from pipeline.instruments.python.overlay import Package
from pipeline.instruments.python.scripts import launched


def under_scalene(run: ProfiledRun) -> tuple[str, ...]:
    """Return the command line. `run.settings` has `overlay`, the folder that holds Scalene, and the user's `args`."""
    return launched(run, "pipeline.instruments.scalene.inside", json.dumps({**run.settings, "root": str(run.root)}))


# The launcher reaches into the internals of this version. Scalene asks for numpy and more, but CPU-only mode imports
# only what is listed here.
PACKAGE = Package(
    title="Scalene",
    name="scalene",
    version="2.4.0",
    argv=under_scalene,
    needs=("rich", "cloudpickle", "pydantic", "pyyaml"),
    needed_modules=(
        *("rich", "cloudpickle", "pydantic", "yaml", "pydantic_core", "annotated_types"),
        *("typing_extensions", "typing_inspection", "pygments", "markdown_it", "mdurl"),
    ),
)
