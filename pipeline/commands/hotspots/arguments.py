"""Complete rocprof-compute's required arguments: ask for missing ones on a terminal, and raise an error elsewhere."""

import os
import sys
from collections.abc import Sequence

from variants.spec import split_args
from variants.system.errors import UsageError

# With one of these flags, rocprof-compute needs no subcommand and no workload.
_NEEDING_NO_MORE = (
    *("-h", "--help", "-v", "--version", "-s", "--specs"),
    *("--list-metrics", "--list-blocks", "--list-sets", "--list-available-metrics"),
)


def completed_args(typed: Sequence[str]) -> list[str]:
    """Return the arguments with a subcommand and a workload, and ask the user for whichever is missing.

    Without them, the profile would only show rocprof-compute printing its usage.
    """
    args = list(typed)
    options = {word.partition("=")[0] for word in (args[: args.index("--")] if "--" in args else args)}
    if not options.isdisjoint(_NEEDING_NO_MORE):
        return args
    if all(word.startswith("-") for word in args[:1]) and not options & {"analyze", "profile", "database"}:
        answer = _ask("a subcommand", "Subcommand (analyze or profile)", "-- analyze -p WORKLOAD")
        return completed_args([*split_args(answer, "The subcommand"), *args])
    if (
        "analyze" in options
        and "profile" not in args[:1]
        and not any(word.startswith(("-p", "--pa")) for word in options)
    ):
        answer = _ask("a workload", "Workload folder to analyze", "-- analyze -p WORKLOAD")
        args += ["--path", os.path.expanduser(answer)]
    elif "profile" in options and "--" not in args[:-1] and not options & {"analyze", "--attach-pid", "--bench-only"}:
        answer = _ask("a workload", "Command to profile on the GPU", "-- profile -n NAME -- ./app")
        if "--" not in args:
            args.append("--")
        args += split_args(answer, "The command")
    return args


def _ask(missing: str, question: str, example: str) -> str:
    answer = ""
    if sys.stdin and sys.stdin.isatty():
        print(f"{question}: ", end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline().strip()
    if not answer:
        raise UsageError(f"rocprof-compute needs {missing}. Give it after --, as in: --label NAME {example}")
    return answer
