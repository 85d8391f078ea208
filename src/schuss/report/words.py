"""Numbers and cells as a reader wants to see them."""

import math
from datetime import datetime, time
from numbers import Real

from schuss.plots.text import shortened

GAP = "(empty)"


def number(value: float, digits: int = 3) -> str:
    """That many significant digits, but every digit of a whole part."""
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "∞" if value > 0 else "\N{MINUS SIGN}∞"
    if value and not 1e-4 <= abs(value) < 1e13:
        text = f"{value:.{digits}g}"
    else:
        decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0) if value else 0
        text = f"{value + 0.0:,.{decimals}f}"
    return text.replace("-", "\N{MINUS SIGN}")


def exact(value: float, digits: int = 6) -> str:
    """A value from the table: no zeros are added, and a year gets no comma."""
    text = number(value, digits)
    text = text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text
    return text.replace(",", "") if abs(value) < 10_000 else text


def signed(value: float) -> str:
    return "+" * bool(value > 0) + number(value)


def percent(share: float, decimals: int = 1) -> str:
    """Never 0% or 100% unless it is."""
    if math.isnan(share):
        return "undefined"
    least = 10.0**-decimals
    if 0 < 100 * share < least:
        return f"<{least:g}%"
    if 100 - least < 100 * share < 100:
        return f">{100 - least:g}%"
    return f"{share:.{0 if share in (0, 1) else decimals}%}".replace("-", "\N{MINUS SIGN}")


def cell(value: object, longest: int = 60) -> str:
    """Any value of a table."""
    if value is None or value != value:
        return GAP
    if isinstance(value, datetime):
        return f"{value.date()}" if value.time() == time() else f"{value:%Y-%m-%d %H:%M}"
    if isinstance(value, Real) and not isinstance(value, int):
        return exact(float(value))
    return shortened(str(value), longest)
