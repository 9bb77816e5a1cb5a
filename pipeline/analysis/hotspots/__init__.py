"""Finds the source lines that explain a change in time or in memory, from the profiles of both sides.

Start at `explanation.explain`. It takes each side's profiles from `best_profiles`, and hands them to `comparison`. That
has `matching` pair the baseline's lines with the variant's, by the diff from `line_changes`, and has `line_noise` and
`shifts` decide which lines really changed. `doubts`, `suspects`, `library` and `advice` then add to each hotspot, and
`call_tree` makes the flame graph. `extensions` joins a Python program's lines with those of its compiled extension.

`memory` compares what the lines hold at the peak, with the same `matching`. `changed_cases` finds the cases that are
worth profiling, and `faults` the profiled runs that cannot be trusted.
"""
