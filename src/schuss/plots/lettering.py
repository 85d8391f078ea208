"""Users' names and values as Matplotlib text: never markup, and in any script."""

from functools import cache
from typing import TYPE_CHECKING

from schuss.text import printable

if TYPE_CHECKING:
    from matplotlib.text import Text

_LONGEST = 44


def plain(name: object, longest: int = _LONGEST) -> str:
    """One short line that Matplotlib shows as it is, in a legend too."""
    import matplotlib as mpl

    text = printable(" ".join(str(name).split()))
    if len(text) > longest:  # names often differ only at the end
        text = f"{text[: longest - longest // 3 - 1]}…{text[-(longest // 3) :]}"
    if mpl.rcParams["text.parse_math"]:
        text = text.replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" * text.startswith("_") + text  # or a legend leaves it out


def find_fonts(text: "Text") -> None:
    """Fall back on installed fonts for the letters that the text's own font lacks."""
    from matplotlib.font_manager import findfont

    text.set_usetex(False)
    if letters := [letter for letter in dict.fromkeys(text.get_text()) if not letter.isascii()]:
        own = findfont(text.get_fontproperties())
        families = [_family_with(letter) for letter in letters if ord(letter) not in _letters(own)]
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *filter(None, families)])))


@cache
def _family_with(letter: str) -> str | None:
    return next((name for name, path in _families() if ord(letter) in _letters(path)), None)


@cache
def _families() -> list[tuple[str, str]]:
    """The regular face of each family, with the sans-serif ones first."""
    from matplotlib.font_manager import fontManager

    regular = {
        font.name: font.fname
        for font in fontManager.ttflist
        if (font.style, font.weight) == ("normal", 400) and "Last Resort" not in font.name
    }
    return sorted(regular.items(), key=lambda font: ("Sans" not in font[0], font[0]))


@cache
def _letters(path: str) -> frozenset[int]:
    from matplotlib.ft2font import FT2Font

    try:
        return frozenset(FT2Font(path).get_charmap())
    except (
        OSError,
        RuntimeError,
    ):  # removed since Matplotlib listed it, or of a kind it can't draw
        return frozenset()
