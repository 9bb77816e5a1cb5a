"""Finds the source lines that explain a change in time, from the profiles of both sides.

Start at `explanation.explain`. It takes each side's profiles from `best_profiles`, has `line_changes` match the
baseline's lines with the variant's, and has `line_noise` decide which lines changed by more than noise. `doubts`,
`suspects`, `library` and `advice` then add to each hotspot, and `call_tree` makes the flame graph.

`changed_cases` finds the cases that are worth profiling, and `faults` the profiled runs that cannot be trusted.
"""
