"""How the sides of a round take turns: sequentially, or in lockstep.

In *lockstep* all sides run at once on one CPU, so a slow moment of the machine hits them alike. That removes much
noise, but it measures some programs wrongly. So a case first gets a *trial*: a few rounds in each way, compared.

- `ways` has the functions that run one round in each way. `contention` measures what disturbs a run alone.
- `footprint` says what a side touched in its warm-up that another side could touch too.
- `evidence` holds the footprints and the rounds of the trial so far.
- `trial` checks whether lockstep measured the same as running alone. `timings` has its checks of time, and `odds`
  their statistics.
- `choice.choose` decides from the evidence, or asks for one more round of the trial.
- `neighbours` says which rounds may run while other cases run on other cores.
- `pairer` runs the rounds that `choose` asks for, and then the case's rounds in the chosen way.
"""
