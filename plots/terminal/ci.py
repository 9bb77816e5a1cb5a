"""Tells a CI job about the outputs, once they are in place."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path, PurePath

# These artifacts are announced first, in the order in which rocSHMEM's driver announces them.
_FIRST = ("heatmap_summary.png", "heatmap_summary.txt", "heatmap_data.csv", "per_test")


def announce(folder: Path, written: Sequence[str], *, as_artifacts: bool) -> None:
    """Adds the summary to GitHub's step summary, and with `as_artifacts` prints a line for each output.

    `written` holds this run's files, relative to `folder`. What an earlier run left there is not announced.
    """
    for name in {"summary.md", "history.md"}.intersection(written):
        _add_to_step_summary(folder / name)
    if as_artifacts:
        outputs = {PurePath(name).parts[0] for name in (*written, "runs") if (folder / name).exists()}
        for name in [*(name for name in _FIRST if name in outputs), *sorted(outputs.difference(_FIRST))]:
            print(f"CI ARTIFACT: {folder / name}{'/' if (folder / name).is_dir() else ''}")


def _add_to_step_summary(summary: Path) -> None:
    destination = os.environ.get("GITHUB_STEP_SUMMARY")
    if not destination:
        return
    try:
        with open(destination, "ab") as stream:
            # The blank line ends whatever block an earlier command left open.
            separator = b"\n\n" if os.fstat(stream.fileno()).st_size > 0 else b""
            stream.write(separator + summary.read_bytes())
    except OSError as error:
        print(
            f"perf-compare: warning: could not append to $GITHUB_STEP_SUMMARY ({destination}): {error.strerror}. "
            f"The summary is in {summary}.",
            file=sys.stderr,
        )
