"""The account of a report that the terminal, summary.md and the top of report.html all share.

It has three parts: `answer.py` gives a sentence for each variant, `changes.py` the cases that changed, and
`open_questions.py` what is still undecided.
"""

from plots.wording.story.answer import VariantAnswer, answers, gate_line, headline
from plots.wording.story.changes import ChangedCase, change, metric_label, rows, subject, tells_more
from plots.wording.story.open_questions import MOST_NAMED, settling, undecided

__all__ = [
    "MOST_NAMED",
    "ChangedCase",
    "VariantAnswer",
    "answers",
    "change",
    "gate_line",
    "headline",
    "metric_label",
    "rows",
    "settling",
    "subject",
    "tells_more",
    "undecided",
]
