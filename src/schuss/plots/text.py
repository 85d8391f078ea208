"""Users' names and values as Matplotlib text: never markup, and in any script."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from schuss.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Text

_LONGEST, _MOST_NAMED = 44, 300
_LETTER_WIDTH = 4.2  # in points, of the names beside points


def plain(name: object, longest: int = _LONGEST) -> str:
    """One short line that Matplotlib shows as it is, in a legend too."""
    import matplotlib as mpl

    text = shortened(printable(" ".join(str(name).split())), longest)
    if mpl.rcParams["text.parse_math"]:
        text = text.replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" * text.startswith("_") + text  # or a legend leaves it out


def shortened(text: str, longest: int) -> str:
    """Cut in the middle, since long names often differ only at the end."""
    end = longest // 3
    return text if len(text) <= longest else f"{text[: longest - end - 1]}…{text[-end:]}"


def with_same_decimals(values: Iterable[float], sign: str = "") -> Callable[[float], str]:
    """A way to show these values, with three digits for the largest. `sign` may be "+"."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    form = f",.{max(2 - math.floor(math.log10(largest)), 0)}f" if 1e-3 <= largest < 1e13 else ".3g"
    return lambda value: f"{value:{sign}z{form}}".replace("-", "\N{MINUS SIGN}")


def name_points(ax: "Axes", points: np.ndarray, names: Sequence[object]) -> None:
    """Write names beside points, in order. One that has no free side is left out."""
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    places = (
        (points - low) / np.where(high > low, high - low, 1) * ax.bbox.size * 72 / ax.figure.dpi
    )
    taken = np.c_[places - 1, places + 1]  # boxes in points: left, bottom, right and top
    for point, place, name in zip(
        points, places, map(plain, list(names)[:_MOST_NAMED]), strict=False
    ):
        width = _LETTER_WIDTH * len(name)
        for corner in [(5, -4), (-5 - width, -4), (-width / 2, 4), (-width / 2, -12)]:
            start, end = place + corner, place + corner + (width, 8)
            is_covered = ((start < taken[:, 2:]) & (taken[:, :2] < end)).all(axis=1).any()
            if not is_covered and start[0] > -15 and end[0] < np.nanmax(places[:, 0]) + 15:
                taken = np.vstack([taken, np.r_[start, end]])
                side = np.sign(corner[0] + width / 2)
                ax.annotate(
                    name, point, (5 * side, corner[1] + 4), textcoords="offset points",
                    ha=("center", "left", "right")[int(side)], va="center", fontsize=7,
                )  # fmt: skip
                break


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
    except (OSError, RuntimeError):  # removed since it was listed, or of a kind that is not drawn
        return frozenset()
