"""The engine measures sides on tests. Every command uses it, and it knows nothing about command-line flags.

A *side* is one thing that is measured, such as the baseline or the branch. A *case* is a test at one size, and a
*round* is one run of every side on one case. A *bare* run has no profiler attached. One comparison goes like this:

1. The command locks the work folder (`experiment.locked_workdir`) and builds each side. `sides.ready_side` turns each
   build into a `Side`, and `conditions.Conditions` says where and how the rounds are to run.
2. The command calls `experiment.measure`, which drives steps 3 to 7.
3. `questions` asks the built sides to list the benchmarks of suites such as asv's, and `probes` finds the tests that
   cannot run on this machine.
4. `tasks` makes a `Task` of each case, with every side's command. `search_paths` points PATH, PYTHONPATH and the like
   at that side's own files.
5. With --resume, `resume` finds the stored experiment to continue. Otherwise a new one is stored: `reuse` copies in the
   earlier runs that a side asks for, and `source_changes` notes how each side's source differs from the baseline's.
   `differences` and `outdated` say whether stored runs are still valid.
6. `rounds` works out which rounds the store lacks, and an executor from `pipeline.measure` runs and stores them. This
   repeats until none is lacking, so a first run, a resumed run and a replot all take the same path.
7. `measure` returns the stored runs as a `Recording`, from which `pipeline.reports` makes the report.
8. `tidying` removes old builds, environments and experiments from the work folder.
"""
