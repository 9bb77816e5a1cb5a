"""The flags of `init`."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.commands.shared.values import Parser, path


@dataclass(frozen=True)
class InitOptions:
    repo: Path | None
    dry_run: bool


def add_flags(parser: Parser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="only print the file")
    parser.add_argument("--repo", type=path, metavar="PATH", help="act on this folder instead of the current one")
