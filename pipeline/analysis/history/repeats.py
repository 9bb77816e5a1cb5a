"""Which of the changes that earlier runs have left undecided this run measures again."""

from collections import defaultdict

from pipeline.analysis.history import rules
from pipeline.analysis.history.survey import Survey, Wish
from pipeline.model.report import Result

# Where not all fit into one run, a suspected change gets this many turns for each turn of the others.
_TURNS_OF_A_SUSPECT = 4


def wishes(survey: Survey, most: int | None) -> list[Wish]:
    """The cells that have a say in the gate, of up to `most` links. Without a limit, every undecided cell."""
    undecided: dict[tuple[int, int], list[Result]] = defaultdict(list)
    for trail in survey.trails:
        awaited = {(wish.pair.before, wish.pair.after, wish.cell) for wish in trail.wishes}
        for low, high, result in trail.undecided:
            link = survey.pair("link", low, high)
            awaits_check = (link.before, link.after, (result.case, result.metric)) in awaited
            if not awaits_check and (result.counts or most is None):
                undecided[low, high].append(result)

    def urgency(ends: tuple[int, int]) -> tuple[float, float]:
        """Links take turns, so one that can never be decided does not keep the others waiting."""
        results, tries = undecided[ends], 1 + survey.standing.repeats[survey.pair("link", *ends)]
        turns = _TURNS_OF_A_SUSPECT if any(map(rules.is_suspect, results)) else 1
        return turns / tries, max(abs(result.shown_pct or 0) for result in results)

    chosen = sorted(undecided, key=urgency, reverse=True)[:most]
    return [
        Wish(survey.pair("link", *ends), (result.case, result.metric), is_repeat=True)
        for ends in sorted(chosen)
        for result in undecided[ends]
    ]
