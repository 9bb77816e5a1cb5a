"""Makes short labels for the names in a trace that are too long to show. Names that differ never share a label."""

from pipeline.model.kernel_names import short_names, shortened
from pipeline.model.traces import TraceViews

# Enough to reach the tile size in the names of the BLAS libraries' kernels.
_LONGEST = 80


def labels_of(views: TraceViews) -> dict[str, str]:
    """Returns the label of each name that is not shown as it is.

    A name has the same label in every trace of the page.
    """
    labels = {name: shortened(name, _LONGEST) for trace in views.traces for name in trace.names}
    labels |= short_names({name for summary in views.summaries for name in summary.kernels}, _LONGEST)
    return {name: label for name, label in labels.items() if label != name}
