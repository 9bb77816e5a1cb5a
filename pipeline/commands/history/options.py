"""The flags of `history`, typed and checked."""

from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.commands.shared.commits import check_options
from pipeline.commands.shared.options import Options, comparison_options
from variants.system.errors import UsageError

_OWN_FLAGS = ("--release", "--max-commits", "--outdir", "--artifact-dir")


@dataclass(frozen=True)
class HistoryOptions:
    start: str
    end: str
    """`start` and `end` are A and B of the range A..B. Either may be empty."""
    releases: tuple[str, ...]
    max_commits: int
    folder: Path
    comparison: Options
    """The options with which the main command would compare two of the commits: no range, releases or output folder."""


def history_options(flags: Namespace) -> HistoryOptions:
    start, dots, end = (flags.range or "..").partition("..")
    if not dots or end.startswith("."):
        first = start.strip() or "A"
        raise UsageError(
            f"'{flags.range}' is not a range. Write {first}..B with two dots, or {first}.. for all commits since."
        )
    options = comparison_options(flags)
    check_options(options, "history", ("worse", "undecided"))
    folder = options.report.outdir or Path("plots-history")
    comparison = replace(options, argv=_shared_words(options.argv[1:], flags.range))
    comparison = replace(comparison, report=replace(options.report, outdir=None))
    return HistoryOptions(start, end, tuple(flags.release), flags.max_commits, folder, comparison)


def _shared_words(argv: tuple[str, ...], typed_range: str | None) -> tuple[str, ...]:
    """The command line less the words that only `history` takes."""
    end = argv.index("--") if "--" in argv else len(argv)
    ours = zip(("", *argv), argv[:end], strict=False)
    left_out = (*_OWN_FLAGS, "--resume", typed_range)
    kept = [word for before, word in ours if before not in _OWN_FLAGS and word.partition("=")[0] not in left_out]
    return (*kept, *argv[end:])
