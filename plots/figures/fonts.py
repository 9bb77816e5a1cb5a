"""Finds installed fonts for the letters that matplotlib's own font lacks."""

import contextlib
from functools import cache

import matplotlib
from matplotlib import font_manager, ft2font

_USUAL = "DejaVu Sans"
_families = [_USUAL]
_looked_for: set[str] = set()


def families() -> list[str]:
    """Returns the font families, in the order in which they are searched for a letter."""
    return list(_families)


def provide_for(text: str) -> None:
    """Adds an installed font, if there is one, for each letter of the text that the fonts in use lack.

    That applies to every text that is made from now on.
    """
    new = {letter for letter in text if not letter.isascii()} - _looked_for
    _looked_for.update(new)
    lacking = {letter for letter in new if not any(_has(_open(family), letter) for family in _families)}
    # matplotlib's own list of fonts is made once, and lacks any that were installed later.
    installed = _installed() if lacking else []
    for path in installed:
        # matplotlib cannot read every font, nor draw those that hold only coloured pictures.
        with contextlib.suppress(RuntimeError, OSError, NotImplementedError):
            font = ft2font.FT2Font(path)
            if font.scalable and (covered := {letter for letter in lacking if _has(font, letter)}):
                font_manager.fontManager.addfont(path)
                _families.append(font.family_name)
                lacking -= covered
        if not lacking:
            break
    matplotlib.rcParams["font.family"] = families()


def _has(font: ft2font.FT2Font, letter: str) -> bool:
    return bool(font.get_char_index(ord(letter)))


def _open(family: str) -> ft2font.FT2Font:
    return ft2font.FT2Font(font_manager.findfont(font_manager.FontProperties(family=[family])))


@cache
def _installed() -> list[str]:
    """Returns the paths of the installed fonts, plain sans-serif faces first."""
    return sorted(font_manager.findSystemFonts(), key=lambda path: ("Sans" not in path, "Regular" not in path, path))
