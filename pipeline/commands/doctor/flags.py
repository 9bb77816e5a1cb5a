"""The flags of `doctor`."""

from dataclasses import dataclass

from pipeline.commands.shared import values
from pipeline.commands.shared.values import Parser


@dataclass(frozen=True)
class DoctorOptions:
    args: tuple[str, ...]
    iterations: int
    cpus: tuple[int, ...]


def add_flags(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "--iterations",
        type=values.whole_number(3, 1000),
        default=20,
        metavar="N",
        help="how often the command is timed (default: 20)",
    )
    add("--cpus", type=values.cpus, default=(), metavar="LIST", help="pin the runs to these CPUs")
