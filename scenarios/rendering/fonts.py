"""Draw characters that matplotlib's default font lacks, such as Chinese, without empty boxes."""

from functools import cache

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

_DEFAULT_FAMILY = "DejaVu Sans"


def escape_missing_glyphs(text: str) -> str:
    """Replace each character that no installed font has by its escape sequence, as in \\u5e74."""
    if matplotlib.rcParams["svg.fonttype"] == "none":  # the browser chooses the fonts
        return text
    return "".join(
        character if character.isascii() or _find_family(character) else ascii(character)[1:-1]
        for character in text
    )


def add_fallback_fonts(figure: Figure) -> Figure:
    """Extend the font families of each text in `figure` until they cover its characters."""
    for text in figure.findobj(Text):
        characters = dict.fromkeys(text.get_text())
        families = [_find_family(character) for character in characters if not character.isascii()]
        if fallbacks := [name for name in families if name]:
            if set(fallbacks) != {_DEFAULT_FAMILY}:
                text.set_fontweight("normal")  # matplotlib warns of a font with no bold face
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *fallbacks])))
    return figure


@cache
def _find_family(character: str) -> str | None:
    installed = sorted(
        {font.name for font in font_manager.fontManager.ttflist if _is_text_font(font)}
    )
    for family in (_DEFAULT_FAMILY, *installed):
        path = font_manager.findfont(font_manager.FontProperties(family=[family]))
        if font_manager.get_font(path).get_char_index(ord(character)):
            return family
    return None


def _is_text_font(font: font_manager.FontEntry) -> bool:
    """Last Resort maps every character to a box, and TeX's fonts have their own encodings."""
    is_regular = font.style == "normal" and font.weight in (400, "normal", "regular")
    return is_regular and not font.name.startswith(("Last Resort", "cm"))
