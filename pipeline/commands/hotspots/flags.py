"""The flags of `hotspots`."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.commands.shared import flags, values
from pipeline.commands.shared.values import Parser, path

_FORMATS = ("md", "json", "png")


@dataclass(frozen=True)
class HotspotsOptions:
    label: str | None
    compare: list[str] | None
    args: tuple[str, ...]
    source_dir: Path | None
    entry: Path | None
    config: Path | None
    python: str | None
    profiler: str | None
    scalene_arg: list[str]
    timeout: float | None
    outdir: Path | None
    formats: tuple[str, ...]
    repo: Path | None
    workdir: Path | None

    @property
    def instrument_args(self) -> dict[str, tuple[str, ...]]:
        return {"scalene": tuple(self.scalene_arg)}


def add_flags(parser: Parser) -> None:
    parser.usage = "%(prog)s --label NAME [options] -- [PROGRAM] ARGS\n       %(prog)s --compare A B [options]"
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--label", metavar="NAME", help="profile the program with ARGS into .scalene-profiles/NAME.json")
    add("--compare", nargs=2, metavar=("A", "B"), help="what changed from A to B; each a label or a Scalene JSON file")
    add = parser.add_argument_group("what is profiled").add_argument
    add("--source-dir", type=path, metavar="DIR", help="the project's folder (default: found from the current one)")
    add("--entry", type=path, metavar="FILE", help="the script (default: rocprof-compute's, or the configured one)")
    add("--config", type=path, metavar="FILE", help="default: the nearest perf-compare.toml")
    add("--python", metavar="PATH", help="default: one with the project's requirements, or else python3")
    add("--profiler", choices=flags.PROFILERS, help="default: auto, which runs the program once under each")
    add("--scalene-arg", action="append", default=[], metavar="X", help="passed to Scalene; repeatable")
    add("--timeout", type=values.positive, metavar="SECONDS", help="for a profiled run (default: none)")
    add = parser.add_argument_group("what comes out").add_argument
    add("--outdir", type=path, metavar="DIR", help="for the report (default: .scalene-profiles/NAME or A-vs-B)")
    formats = values.formats_of(_FORMATS)
    add("--formats", type=formats, default=_FORMATS, metavar="LIST", help="of md,json,png; json alone is also printed")
    flags.add_place_flags(parser)
