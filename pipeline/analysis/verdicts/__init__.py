"""Turns stored runs into verdicts: `worse`, `better`, `same` or `inconclusive`.

A *cell* is one metric of one case on one variant, compared with the baseline: for example, the wall time of the test
`parse` on the branch. Each cell becomes one `Result`. `analysis/report.py` starts the work, `results.compare` leads
through steps 3 to 6, and docs/statistics.md gives the reasons for the methods.

1. `twins` gives each benchmark the same name and unit on all sides.
2. `aggregate` collects the runs' values into a table for each test, side and metric, and finds the medians that the
   report shows.
3. `estimate` works out each cell's change and its standard error. It takes the ratio of the variant to the baseline in
   each round, which cancels what the machine did to both, and then a trimmed mean of the logarithms.
4. `drift` applies only where the sides were measured at different times. It finds how much of the change may be due to
   the machine.
5. `judging` compares the estimate with the threshold, 5% by default. A cell is `worse` or `better` if its change
   reaches the threshold and is too large to be noise, given how many cells are tested. It is `same` if its whole
   interval lies within the threshold. Otherwise it is `inconclusive`. `spikes` adds a test for a side that is far
   slower in only a few rounds, which trimming hides, and `cell_notes` says why a cell is undecided.
6. `unfinished`, `harnesses`, `twins` and `main_thread` take back verdicts that would mislead, such as a gain by a
   program that exits before its child processes have finished.
7. `gate` decides from the finished report whether a condition of `--fail-on` holds.

While the measuring goes on, `stopping` uses the same results to choose the tests that need more rounds.

The other modules add what a report says beside its verdicts. `outputs` checks that the sides printed the same,
`pairings` says how they took turns, and `caveats`, `curves` and `set_up` write warnings.
"""
