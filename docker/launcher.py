#!/opt/perf-compare/bin/python
"""`perf-compare` inside the image: the same program, with the image's repository, PR and /results as defaults.

It is a command and not an entry point, because `docker exec` passes entry points by.
"""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import run_perf_compare
from pipeline.commands import cli
from pipeline.commands.shared.flags import PINNED_PR_VARIABLE

DEFAULTS = "defaults.json"


def with_defaults(argv: Sequence[str], defaults: Mapping[str, Any]) -> list[str]:
    """What is typed comes last, and so wins."""
    command = cli.parse(argv).command
    typed = argv[1:] if command else argv
    compares = command in ("", "bisect")
    first = [command] if command else []
    options = list(defaults["options"]) if compares else []
    given = vars(cli.parse([*first, *options, *typed]))

    def any_given(*names: str) -> bool:
        return any(given.get(name) for name in names)

    added = []
    if not command and not any_given("outdir", "artifact_dir"):
        added += ["--outdir", defaults["results"]]
    if any_given("repo") or "repo" not in given or command == "demo":
        return [*first, *added, *typed]
    added += ["--repo", defaults["repo"], "--workdir", defaults["workdir"]]
    if compares:
        added += ["--base-branch", defaults["base_branch"]]
    if compares and "branch" in defaults and not any_given("pr", "branch_ref", "branch_dir"):
        added += ["--branch-ref", defaults["branch"]]
        if not any_given("baseline_ref", "baseline_dir", "no_baseline", "base_branch"):
            added += ["--baseline-ref", defaults["baseline"]]
    return [*first, *added, *options, *typed]


def run(argv: Sequence[str], defaults: Mapping[str, Any]) -> int:
    if "branch" in defaults:
        os.environ[PINNED_PR_VARIABLE] = defaults["branch"]
    return run_perf_compare.main(with_defaults(argv, defaults))


if __name__ == "__main__":
    home = Path(os.environ.get("PERF_COMPARE_IMAGE_HOME", "/var/lib/perf-compare"))
    sys.exit(run(sys.argv[1:], json.loads((home / DEFAULTS).read_text())))
