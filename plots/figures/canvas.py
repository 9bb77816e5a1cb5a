"""What all pictures share: making and saving a figure, the sides' styles, and shortening names."""

import logging
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from plots.figures import fonts, png
from plots.wording.notes import one_line

DPI = 150
_COLOURS = ("tab:blue", "tab:orange", "tab:green", "tab:red", "tab:purple", "tab:brown", "tab:pink", "tab:cyan")
_MARKERS = "s^DvP<*>p"
_DASHES = ("--", "-.", ":", "-")


def new_figure(width_in: float, height_in: float) -> Figure:
    # The user's matplotlibrc must not change the style, and a $ in a name is not mathematics.
    matplotlib.rcdefaults()
    matplotlib.rcParams["text.parse_math"] = False
    matplotlib.rcParams["font.family"] = fonts.families()
    # A font for another script seldom has every weight, and its nearest one will do.
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
    figure = Figure(figsize=(width_in, height_in), dpi=DPI)
    FigureCanvasAgg(figure)
    return figure


def save(figure: Figure, path: Path) -> None:
    with quietly():
        figure.canvas.draw()
    save_image(pixels(figure).convert("RGB"), path)


def save_image(image: Image.Image, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    png.save(image, path, DPI)


def agg(figure: Figure) -> FigureCanvasAgg:
    assert isinstance(figure.canvas, FigureCanvasAgg)
    return figure.canvas


def pixels(figure: Figure) -> Image.Image:
    """Returns what has been drawn so far, as an image that shares the figure's memory."""
    return Image.fromarray(np.asarray(agg(figure).buffer_rgba()))  # type: ignore[no-untyped-call]


@contextmanager
def quietly() -> Iterator[None]:
    """Silences matplotlib's warnings about letters that the font lacks. The picture already shows a box for each."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def style(place: int) -> tuple[str, str, str]:
    """Returns the colour, marker and dashes of a side, where place 0 is the baseline.

    The markers and dashes let a reader tell the sides apart without colour.
    """
    if place == 0:
        return "black", "o", "-"
    return _COLOURS[(place - 1) % len(_COLOURS)], _MARKERS[(place - 1) % len(_MARKERS)], _DASHES[(place - 1) % 4]


def shortened(name: str, width: int) -> str:
    """Cuts a long name in the middle, since similar names mostly differ at their ends."""
    name = one_line(name)
    return name if len(name) <= width else f"{name[: width // 2]}…{name[-(width - width // 2 - 1) :]}"


def told_apart(names: Sequence[str], width: int) -> list[str]:
    """Shortens the names. Those that would then read alike keep the part in which they differ."""
    short = [shortened(name, width) for name in names]
    alike: dict[str, list[int]] = {}
    for place, label in enumerate(short):
        alike.setdefault(label, []).append(place)
    for places in alike.values():
        if len(places) > 1:
            letters = zip(*(names[place] for place in places), strict=False)
            start = max(sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, letters)) - width // 4, 0)
            for place in places:
                short[place] = shortened(("…" if start else "") + names[place][start:], width)
    return short


def wrapped(name: str, width: int, lines: int) -> str:
    """Breaks a name into at most `lines` lines of `width` characters, between words if possible."""
    name = shortened(name, width * lines)
    at_words = textwrap.wrap(name, width)
    return "\n".join(at_words if len(at_words) <= lines else (name[n : n + width] for n in range(0, len(name), width)))
