"""What the process that `quick_start.py` forks has loaded. Only that process imports this module."""

import gc
import sys
from importlib import import_module

_MODULES = (
    *("run_perf_compare", "pipeline.reports.assemble", "tests.support.quick_start"),
    *(f"pipeline.commands.{name}.run" for name in ("main", "bisect", "compare", "history", "hotspots", "report")),
    *("pipeline.instruments.py_spy.instrument", "pipeline.instruments.scalene.instrument"),
    *(f"pipeline.instruments.{name}.instrument" for name in ("perf", "gperftools", "pprof", "memray", "heaptrack")),
    *("pipeline.commands.view.traces", "pipeline.reports.workloads"),
    *("plots.formats", "plots.terminal.overview", "plots.terminal.ci", "plots.figures.pictures"),
    *("plots.figures.hotspots", "plots.html.report_page", "plots.html.trace_page", "plots.html.workload_page"),
    *(f"plots.exports.{name}" for name in ("document", "summary", "junit", "tables", "text", "hotspot_command")),
    *("bs4.dammit", "filelock", "git", "jinja2", "matplotlib.style", "scipy.special", "seaborn", "uv"),
    *("pygments.lexers.python", "pygments.lexers.shell", "pygments.lexers.c_cpp"),
    "tomllib" if sys.version_info >= (3, 11) else "tomli",
)

gc.disable()
for _name in _MODULES:
    import_module(_name)
# Otherwise each fork's garbage collector would search all these objects, and so copy the memory that they lie in.
gc.freeze()
gc.enable()
