"""The words for the lines that hold more memory at the peak, or less."""

from collections.abc import Iterator

from pipeline.model.memory import MemoryExplanation, MemoryHotspot
from plots.wording import hotspot_words
from plots.wording.hotspot_report import Code, Paragraph, Piece, TablePiece
from plots.wording.hotspot_words import Cause
from plots.wording.words import plural

NO_LINE = "no line holds the difference"
_ELSEWHERE = "it may lie in a child process, in mapped memory, in the stack or in the allocator's free blocks"


def megabytes(value: float) -> str:
    return f"{value:.1f} MB"


def change(hotspot: MemoryHotspot) -> str:
    return f"{hotspot.change_mb:+.1f} MB"


def credit(explanation: MemoryExplanation) -> str:
    return (
        f"What each line had allocated, and still held, when the heap was largest, by {explanation.profiler.title}. "
        "The versions may reach their peaks at different moments. "
        f"Each figure is the median of {plural(explanation.rounds, 'round')}."
    )


def remarks(hotspot: MemoryHotspot) -> list[str]:
    """Returns the phrases that are shown with the line, such as which edit probably changed it."""
    phrases = (
        hotspot.called and f"allocated in {hotspot.called}",
        "" if hotspot.touched else hotspot_words.link_to_branch(hotspot),
        hotspot_words.how_to_get_lines(hotspot.frame),
        hotspot.caveat and f"doubtful: {hotspot.caveat}",
    )
    return list(filter(None, phrases))


def cause(explanation: MemoryExplanation, sign: int) -> Cause:
    """Returns the cause of a higher peak if `sign` is 1, or of a lower one if it is -1."""
    hotspot = next((hotspot for hotspot in explanation.hotspots if sign * hotspot.change_mb > 0), None)
    if hotspot is None:
        return Cause("", NO_LINE, (_ELSEWHERE,), explanation.profiler.title, explanation.case)
    phrases = (
        f"holds {megabytes(abs(hotspot.change_mb))} {'more' if sign > 0 else 'less'} at the peak",
        *remarks(hotspot),
    )
    text = hotspot_words.where(hotspot.frame)
    return Cause(hotspot.frame.place, text, phrases, explanation.profiler.title, explanation.case, hotspot.source)


def pieces(explanation: MemoryExplanation) -> Iterator[Piece]:
    """Yields the section of hotspots.md."""
    if not explanation.hotspots:
        yield Paragraph([f"By {explanation.profiler.title}, {NO_LINE}: {_ELSEWHERE}."])
        return
    rows = [
        [
            Code(hotspot.frame.place),
            Code(hotspot_words.function_name(hotspot.frame.function)),
            megabytes(hotspot.baseline_mb),
            megabytes(hotspot.value_mb),
            change(hotspot),
            Code(hotspot.source[:100]) if hotspot.source else "",
        ]
        for hotspot in explanation.hotspots
    ]
    yield TablePiece(["Line", "Function", "Before", "Now", "Change", "Source"], rows, (2, 3, 4))
    yield Paragraph([credit(explanation)])
    for hotspot in explanation.hotspots:
        if phrases := remarks(hotspot):
            yield Paragraph([Code(hotspot.frame.place), f": {'; '.join(phrases)}."], bullet=True)
