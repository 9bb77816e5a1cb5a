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
    "perf": "pipeline.instruments.perf.instrument",
    "gperftools": "pipeline.instruments.gperftools.instrument",
    "pprof": "pipeline.instruments.pprof.instrument",
    "memray": "pipeline.instruments.memray.instrument",
    "heaptrack": "pipeline.instruments.heaptrack.instrument",
}
NAMES = tuple(_MODULES)
"""The names, as typed after --profiler and as stored. Within a round, the instruments run in this order."""
STAND_INS = {"py-spy": "scalene", "perf": "gperftools"}
"""The instrument that takes over where another cannot run, or sees too little."""
ONLY_STAND_INS = ("gperftools",)
"""The instruments that `--profiler auto` uses only in place of another."""
FOR_MEMORY = ("memray", "heaptrack")
"""The instruments that --profiler does not choose among. They are used whenever the peak memory changed."""


def instrument(name: str) -> "Instrument":
    loaded: Instrument = import_module(_MODULES[name]).INSTRUMENT
    return loaded


def instruments() -> list["Instrument"]:
    return [instrument(name) for name in NAMES]
