"""The command line that runs a script under Scalene."""

import json

from pipeline.instruments.protocol import ProfiledRun
from pipeline.instruments.python.scripts import launched


def under_scalene(run: ProfiledRun) -> tuple[str, ...]:
    """Return the command line. `run.settings` has `overlay`, the folder that holds Scalene, and the user's `args`."""
    return launched(run, "pipeline.instruments.scalene.inside", json.dumps({**run.settings, "root": str(run.root)}))
