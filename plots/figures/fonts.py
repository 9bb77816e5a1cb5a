"""Installed fonts for the letters that matplotlib's own font lacks."""

import contextlib
from functools import cache

import matplotlib
from matplotlib import font_manager, ft2font

_USUAL = "DejaVu Sans"
_families = [_USUAL]
_looked_for: set[str] = set()


def families() -> list[str]:
    """In the order in which a letter is looked for."""
    return list(_families)


def provide_for(text: str) -> None:
    """Have every text that is made from now on drawn with a font for each of these letters, if one is installed."""
    new = {letter for letter in text if not letter.isascii()} - _looked_for
    _looked_for.update(new)
    lacking = {letter for letter in new if not any(_has(_open(family), letter) for family in _families)}
    # matplotlib's own list of fonts is made once, and lacks any that were installed later.
    for path in _installed() if lacking else ():
        # It cannot read every font, nor draw those that hold only coloured pictures.
        with contextlib.suppress(RuntimeError, OSError, NotImplementedError):
            font = ft2font.FT2Font(path)
            if font.scalable and (found := {letter for letter in lacking if _has(font, letter)}):
                font_manager.fontManager.addfont(path)
                _families.append(font.family_name)
                lacking -= found
        if not lacking:
            break
    matplotlib.rcParams["font.family"] = families()


def _has(font: ft2font.FT2Font, letter: str) -> bool:
    return bool(font.get_char_index(ord(letter)))


def _open(family: str) -> ft2font.FT2Font:
    return ft2font.FT2Font(font_manager.findfont(font_manager.FontProperties(family=[family])))


@cache
def _installed() -> list[str]:
    """Plain sans-serif faces first."""
    return sorted(font_manager.findSystemFonts(), key=lambda path: ("Sans" not in path, "Regular" not in path, path))
