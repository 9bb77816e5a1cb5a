"""The table of all instruments. Other code finds them here, and does not name them.

The exceptions are an instrument's flags, its stored metrics, and `hotspots --label`, whose files are Scalene's JSON.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipeline.instruments.protocol import Instrument

# Each module has its instrument in `INSTRUMENT`. They are imported when they are needed, so that --help is quick.
_MODULES = {
    "py-spy": "pipeline.instruments.py_spy.instrument",
    "scalene": "pipeline.instruments.scalene.instrument",
}
NAMES = tuple(_MODULES)
"""The names, as typed after --profiler and as stored. Within a round, the instruments run in this order."""


def instrument(name: str) -> "Instrument":
    loaded: Instrument = import_module(_MODULES[name]).INSTRUMENT
    return loaded


def instruments() -> list["Instrument"]:
    return [instrument(name) for name in NAMES]
