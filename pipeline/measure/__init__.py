"""Run the rounds that the engine asks for, and store their results.

The engine describes the work in the plain types of `work`: a `Task` holds each side's `Command` for one case, and a
`Round` is one run of every side. `schedule` lists the rounds that are lacking. A round then goes like this:

1. An executor from `executors` hands it to a `worker.Worker`, either in this process (`local`) or in a cluster job
   (`slurm`). Meanwhile `progress` shows how far the rounds have come.
2. Before a side's first run of a case, `warming` has `warm_up` run it once, untimed and traced. That fills the caches,
   checks that the side runs its own code, and shows which changed code it reaches (`reach`).
3. `workspace` gives each run a fresh folder, and `environment` gives it its variables.
4. `pairing` runs the sides, either one after the other or in lockstep on one CPU. In a profiled round they always run
   one after the other, with the command line from `profiled_runs`.
5. `calibration` times a fixed piece of work, as a record of how fast the machine was.
6. `reading` turns each finished process into `Run`s. `output` normalises what it printed, so that the sides' outputs
   can be compared, and `streaming` reads output that is too large for a file.
7. The worker appends the round to the store, whole or not at all. The engine reads the results from there.

`dispatch` runs cases that share nothing at the same time, on `threads`, also if they belong to different workers. Each
round then asks the `cores` of the `host` for a core of its own, or for the whole machine.
"""
