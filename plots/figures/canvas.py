"""What all pictures share."""

import textwrap
import warnings
from pathlib import Path

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from plots import words

DPI = 150
_COLOURS = ("tab:blue", "tab:orange", "tab:green", "tab:red", "tab:purple", "tab:brown", "tab:pink", "tab:cyan")
_MARKERS = "s^DvP<X>*"
_DASHES = ("-", "--", "-.", ":")


def new_figure(width_in: float, height_in: float) -> Figure:
    # The user's matplotlibrc must not change the style, and a $ in a name is not mathematics.
    matplotlib.rcdefaults()
    matplotlib.rcParams["text.parse_math"] = False
    figure = Figure(figsize=(width_in, height_in), dpi=DPI)
    FigureCanvasAgg(figure)
    return figure


def save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(path, dpi=DPI)


def style(place: int) -> tuple[str, str, str]:
    """Colour, marker and dashes of a variant; place 0 is the baseline. They differ without colour too."""
    if place == 0:
        return "black", "o", "-"
    return _COLOURS[(place - 1) % len(_COLOURS)], _MARKERS[(place - 1) % len(_MARKERS)], _DASHES[(place - 1) % 4]


def shortened(name: str, width: int) -> str:
    """Cut in the middle, since names that are alike mostly differ at their ends."""
    name = " ".join(words.printable(name).split())
    return name if len(name) <= width else f"{name[: width // 2]}…{name[-(width - width // 2 - 1) :]}"


def wrapped(name: str, width: int, lines: int) -> str:
    return "\n".join(textwrap.wrap(shortened(name, width * lines - lines), width))
