"""Find out whether stored runs were made in the same way as new ones would be, so that they can be reused.

Each `..._difference` function returns the first difference as words that complete "the stored runs are from ...", for
example "another harness". It returns an empty string if there is no difference.
"""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.model.runs import Experiment, SideInfo, TestInfo
from variants.build.builds import harness_key


def limits_differ(old: Experiment, new: Experiment) -> bool:
    """Return whether the time limits or the arguments for the instruments differ."""
    return old.run_settings_digest != new.run_settings_digest


def site_difference(old: Experiment, new: Experiment) -> str:
    """Compare where the runs take place: the inherited variables, the executor and the host."""
    if old.variables_digest != new.variables_digest:
        return "other inherited variables, such as OMP_NUM_THREADS or HIP_VISIBLE_DEVICES"
    if old.executor != new.executor:
        return f"another executor or pinning ({old.executor})"
    if new.executor.startswith("slurm"):
        # Under Slurm the recorded host is only a login node, and a cluster may have several of those.
        return ""
    return f"another host ({old.host.name}, {old.host.cpu})" if old.host and old.host != new.host else ""


def side_difference(old: SideInfo, new: SideInfo) -> str:
    """Compare two versions of one side: the files under the `harness` key, code, interpreter, packages and settings."""
    if harness_key(old.code_digest) != harness_key(new.code_digest):
        return "another harness"
    if (old.commit, old.code_digest) != (new.commit, new.code_digest):
        return f"other code ({old.name} was {old.commit[:9] if old.commit else 'a folder with other files'})"
    if (old.python, old.packages) != (new.python, new.packages):
        return f"another interpreter or other packages (Python {old.python})"
    if old.installed != new.installed:
        return f"a version {'with' if old.installed else 'without'} its own package installed"
    return "other variables or build arguments" if old.settings_digest != new.settings_digest else ""


def experiment_difference(old: Experiment, new: Experiment) -> str:
    """Compare everything that must be equal for `old` to be resumed as `new`."""

    def names(variants: Sequence[SideInfo]) -> list[str]:
        return [variant.name for variant in variants]

    if names(old.variants) != names(new.variants):
        return f"other variants ({', '.join(names(old.variants))})"
    for before, after in zip(old.variants, new.variants, strict=True):
        if difference := side_difference(before, after):
            return difference
    if list(map(_comparable, old.tests)) != list(map(_comparable, new.tests)):
        return "other tests or workloads"
    if old.plan != new.plan:
        return "other iterations, threshold, seed or profiler"
    if limits_differ(old, new):
        return "other time limits or profiler arguments"
    return site_difference(old, new)


def _comparable(test: TestInfo) -> TestInfo:
    """Drop the texts that are masked in the store, since those would differ from the unmasked ones of a new test.

    Nothing is lost by that, because the test's digests cover the command as it was typed.
    """
    return replace(test, command="", skipped="skipped" if test.skipped else "")
