"""What the profiles of memory say: the lines that hold more at the peak than in the baseline, or less."""

from dataclasses import dataclass

from pipeline.model.hotspots import Frame, SourceLine, Suspect
from pipeline.model.profilers import Profiler
from pipeline.model.runs import Case


@dataclass(frozen=True)
class MemoryHotspot:
    """A line that holds more memory at the peak than in the baseline, or less. Its libraries' memory counts too."""

    frame: Frame
    """The line's place in the variant, or in the baseline if it is gone."""
    baseline_mb: float
    value_mb: float
    source: str
    context: tuple[SourceLine, ...]
    touched: bool
    called: str = ""
    """The library's function that allocated most of the difference, if the line did not do so itself."""
    through: Frame | None = None
    """For an unedited line, the caller through which most of the change came."""
    through_touched: bool = False
    suspect: Suspect | None = None
    caveat: str = ""
    """Why this may not be the line that changed the peak, as a phrase."""

    @property
    def change_mb(self) -> float:
        return self.value_mb - self.baseline_mb


@dataclass(frozen=True)
class MemoryExplanation:
    """How the memory that one variant holds at the peak of one case differs from the baseline's."""

    case: Case
    variant: str
    baseline: str
    profiler: Profiler
    rounds: int
    hotspots: tuple[MemoryHotspot, ...]
    """The lines that changed, the likeliest cause first."""
