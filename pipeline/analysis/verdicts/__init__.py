"""Turns stored runs into verdicts.

A *cell* is one metric of one case on one variant, compared with the baseline: for example, the wall time of the test
`parse` on the branch. Each cell becomes one `Result`, with one of six verdicts. It is `failed` if a side's run failed
or timed out, and `missing` if a side has no value. Otherwise it is `worse`, `better`, `same` or `inconclusive`.
Comments call an `inconclusive` cell *undecided*.

`analysis/report.py` starts the work, `results.compare` leads through steps 3 to 7, and docs/verdicts.md explains
the verdicts to users.

1. `twins` gives each benchmark the same name and unit on all sides. `job_names` helps it decide which parameters and
   labels belong in the name.
2. `aggregate` collects the runs' values into a table for each test, side and metric, and finds the medians that the
   report shows.
3. `estimate` works out each cell's change and its standard error. It takes the ratio of the variant to the baseline in
   each round, which cancels what the machine did to both, and then a trimmed mean of the logarithms. The verdict rests
   on this estimate (`estimate_pct`), and not on the change of the medians (`change_pct`).
4. `drift` applies only where the sides were measured at different times. It finds how much of the change may be due to
   the machine.
5. `judging` compares the estimate with the threshold, 5% by default. A cell is `worse` or `better` if its change
   reaches the threshold and is too large to be noise, given how many cells are tested. It is `same` if its whole
   interval lies within the threshold. Otherwise it is `inconclusive`. `spikes` adds a test for a side that is far
   slower in only a few rounds, which trimming hides, and `cell_notes` says why a cell is undecided. `judging` itself
   only finds the direction, `up` or `down`. `results._verdict` turns that into `worse` or `better`, according to
   whether lower values of the metric are better.
6. Four modules make a verdict `inconclusive` where it would mislead. `unfinished` does so if the program exits before
   its child processes have finished, and `harnesses` if the timed process is a benchmark harness. `twins`, helped by
   `other_jobs`, does so if the sides may have measured different work under one name. `main_thread`, which runs after
   step 7, does so if work only moved between threads.
7. `results` drops a metric that is computed from another one and printed too coarsely for a verdict. It also marks as
   minor the undecided cells that cannot change the answer for their case.
8. `gate` decides from the finished report whether a condition of `--fail-on` holds.

While the measuring goes on, `stopping` uses the same results to choose the tests that need more rounds.

The other modules add what a report says beside its verdicts. `outputs` checks that the sides printed the same,
`pairings` says how they took turns, and `caveats`, `curves` and `set_up` write warnings.
"""
