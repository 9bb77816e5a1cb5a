"""The types that say whether a case's sides run in lockstep or sequentially, and why.

Measuring and reports share them.
"""

from typing import Literal, NamedTuple

Pairing = Literal["sequential", "lockstep"]
PairingSetting = Literal["auto", "lockstep", "sequential", "unset"]
"""The pairing that the user asked for. `unset` means that the configuration names none; the sides run sequentially."""

REUSING_FLAGS = ("--skip-baseline", "--skip-develop", "--skip-branch")
"""The flags that reuse one side's stored runs. With any of them, the sides do not take turns."""
ALL_REUSING_FLAGS = (*REUSING_FLAGS, "--skip-build", "--resume")
"""The flags that reuse anything from an earlier run: a side's stored runs, the builds, or the finished rounds."""

MOST_GROWTH = 1.4
"""The largest factor by which sharing a CPU may lengthen or shorten a run, if the trial is to accept lockstep."""
MOST_UNDERSTATEMENT = 1.25
"""The factor by which the true change may exceed the change that lockstep measures.

Sharing a CPU lengthens both sides, but not the work that the slower side does after the faster one has ended. So
lockstep understates a change. Where the sides' times differ, the trial rejects lockstep beyond this factor. The verdict
`same` leaves room for at least this factor.
"""
SHORTEST_S = 0.04
"""The shortest run, in seconds, that suits lockstep.

A shorter run gets fewer than twenty turns on the CPU, and its waits are sampled too coarsely.
"""

Cause = Literal[
    # What the user asked for, or what is known of the test beforehand.
    "sequential_asked_for",
    "lockstep_asked_for",
    "unset",
    "kind_of_test",
    "reused",
    # What the warm-up saw.
    "unobserved",
    "shared",
    "outside",
    "gpu",
    "disk",
    "chooses_cpus",
    "reads_about_the_cpu",
    # What the trial's runs showed when each side ran alone.
    "hides_children",
    "short_of_memory",
    "short_of_cpu",
    "too_short",
    "mostly_waits",
    "many_waits",
    "parallel",
    "not_only_computing",
    # How the trial's runs on a shared CPU compared with the runs alone.
    "fails_together",
    "sees_one_cpu",
    "other_output",
    "other_memory",
    "other_waiting",
    "slowed",
    "shortened",
    "goes_by_the_clock",
    "contradicted",
    "unconfirmed",
    "confirmed",
    "confirmed_with_neighbours",
]
_REASONS: dict[Cause, str] = {
    "sequential_asked_for": "that was asked for",
    "lockstep_asked_for": "that was asked for",
    "unset": "the configuration does not set pairing",
    "kind_of_test": "{detail}",
    "reused": "the runs of another version are reused",
    "unobserved": "it could not be checked that the versions share nothing ({detail})",
    "shared": "the versions would share {detail}",
    "outside": "{side} uses {detail}, which another version could use too",
    "gpu": "it uses a GPU",
    "disk": "{side} waits for the disk, which the versions would share",
    "chooses_cpus": "{side} chooses its own CPUs",
    "reads_about_the_cpu": "{side} reads {detail}, which would tell it that it shares a CPU",
    "hides_children": "it ignores SIGCHLD, which hides the CPU time of its children",
    "short_of_memory": "the free memory is too little for all versions at once",
    "short_of_cpu": "its control group allows less than one whole CPU",
    "too_short": "it ends too soon for the versions to take many turns",
    "mostly_waits": "it mostly waits, so sharing a CPU would gain nothing",
    "many_waits": "{side} sleeps and wakes often, which costs less on a shared CPU than alone",
    "parallel": "{side} works on several CPUs at once",
    "not_only_computing": "the benchmark of {side} waits, or leaves work to another thread",
    "fails_together": "{side} {detail} whenever it shares a CPU, and never alone",
    "sees_one_cpu": "it asks how many CPUs it has, and on this machine a shared CPU would change the answer",
    "other_output": "the output of {side} varies, so it may time itself (see ignore_output) or disturb another version",
    "other_memory": "{side} takes another amount of memory on a shared CPU than alone",
    "other_waiting": "{side} waits for another length of time on a shared CPU than alone",
    "slowed": "sharing a CPU slows {side} down a lot, as when it depends on the cache",
    "shortened": "{side} does less work on a shared CPU, as when it times itself",
    "goes_by_the_clock": "its result depends on how busy the CPU is, as when a program spins, polls or has a deadline",
    "contradicted": "runs alone gave another result than runs on a shared CPU",
    "unconfirmed": "runs alone varied too much to confirm the result of runs on a shared CPU",
    "confirmed": "the versions share nothing, and behave the same alone and together",
    "confirmed_with_neighbours": "the versions share nothing, and behave the same alone and together",
}


class Choice(NamedTuple):
    """Whether a case runs in lockstep or sequentially, and why. The cause decides both."""

    cause: Cause
    side: str = ""
    detail: str = ""
    """`side` and `detail` fill the placeholders in the sentence that `_REASONS` has for the cause.

    `side` is empty if the cause holds for all sides.
    """

    @property
    def pairing(self) -> Pairing:
        return "lockstep" if self.is_confirmed or self.cause == "lockstep_asked_for" else "sequential"

    @property
    def is_confirmed(self) -> bool:
        """Whether a trial showed that lockstep suits the case, with or without other cases on other cores."""
        return self.cause in ("confirmed", "confirmed_with_neighbours")

    @property
    def reason(self) -> str:
        """The cause in words, as a clause that follows 'because'."""
        return _REASONS[self.cause].format(side=self.side or "the program", detail=self.detail)


class PairingRequest(NamedTuple):
    """What is known about a case's pairing before anything has run."""

    setting: PairingSetting = "sequential"
    runs_alone: str = ""
    """Why this kind of test never runs in lockstep, whatever the setting. Empty if it may."""
    has_reused_side: bool = False
