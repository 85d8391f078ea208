"""How numbers are spelt. The patterns serve Python's `re` and Polars alike.

A cell is its digits (`1,234.5`) and its shape, which is what surrounds them (`($#)`).
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from schuss.tables.cells import TYPED_GAPS, clean

_EXPONENT = "(?:[eE][-+]?[0-9]+)?"
_LAKHS = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # 12,34,567

PLAIN = rf"^[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+){_EXPONENT}|(?i:inf|infinity))$"
DIGITS = rf"(?:[.,]?[0-9](?:[0-9.,' ]*[0-9])?){_EXPONENT}"
WITH_DECIMAL = {
    ".": rf"^(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[,' ][0-9]{{3}})+|{_LAKHS})(?:\.[0-9]+)?{_EXPONENT}$",
    ",": rf"^(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[.' ][0-9]{{3}})+)(?:,[0-9]+)?{_EXPONENT}$",
}
EITHER_WAY = r"^[1-9][0-9]{0,2}[.,][0-9]{3}$"  # 1.234: a thousand and more, or just over one
OTHER_MARK = {".": ",", ",": "."}
ZERO_PADDED = "^0[0-9]+$"
LOOKALIKES = {
    **{chr(0xFF10 + digit): str(digit) for digit in range(10)},
    **{"\uff0e": ".", "\uff0c": ",", "\uff05": "%", "\u2019": "'"},
    **dict.fromkeys("\u2212\u2013\uff0d", "-"),
}
# A spreadsheet's accounting format shows nought as a dash beside the currency.
NOUGHTS = frozenset(
    nought for mark in "$£¥€₹" for nought in (f"{mark}-", f"{mark} -", f"- {mark}", f"-   {mark}")
)
_IN_ASCII = str.maketrans(LOOKALIKES)

_MONEY = (
    r"(?:US|CA|AU|NZ|HK|[ACRS])?\$|[£¥€₹₩₽₺₪₫฿₦₱₴￥]"
    r"|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|kr\.?|Rs\.?)(?= )"
)
# A word must stand apart from the digits unless it is surely a unit: 4G and 2A are categories.
_UNIT = r"[%‰$£¥€₹₩₽₺₪₫円元]|°[CF]?|(?<= )[^\W\d_]{1,8}[./]?[^\W\d_]{0,3}|[kmc]m|[km]g|ml|lbs?"
_SHAPE = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?P<money>{_MONEY})? ?(?P<inner>[-+(])?#(?P<close>\))?"
    rf"(?P<minus>-)? ?(?P<unit>{_UNIT})?(?P<end>\))?"
)
_MULTIPLIERS = frozenset({"k", "thousand", "million", "billion", "mio", "mio.", "bn", "cr", "dr"})


class Spelling(NamedTuple):
    digits: str
    sign: int
    unit: str


@lru_cache(maxsize=256)
def read_shape(shape: str) -> tuple[int, str] | None:
    """The sign and the unit of a shape such as `-$#`, or None if no number looks like it."""
    found = _SHAPE.fullmatch(shape)
    if not found or (found["unit"] or "").lower() in _MULTIPLIERS:
        return None
    signs = "".join(
        found[part] or "" for part in ("open", "sign", "inner", "minus", "close", "end")
    )
    if signs not in ("", "+", "-", "()"):
        return None
    unit = " ".join(filter(None, (found["money"], found["unit"])))
    return (1 if signs in ("", "+") else -1), unit


def in_ascii(text: str) -> str:
    return text if text.isascii() else text.translate(_IN_ASCII)


def spell(text: str) -> Spelling | None:
    """Take a cleaned cell apart, or return None if it is not a number."""
    text = "0" if text in NOUGHTS else in_ascii(text)
    found = re.search(DIGITS, text)
    if not found or not marks_that_fit(found[0]):
        return None
    shape = read_shape(f"{text[: found.start()]}#{text[found.end() :]}")
    return Spelling(found[0], *shape) if shape else None


def is_number(text: str) -> bool:
    return bool(re.match(PLAIN, text) or spell(text))


def marks_that_fit(digits: str) -> list[str]:
    return [mark for mark, pattern in WITH_DECIMAL.items() if re.match(pattern, digits)]


def plain_digits(mark: str) -> dict[str, str]:
    """The replacements that turn digits with this decimal mark into Python's spelling."""
    return {OTHER_MARK[mark]: "", "'": "", " ": "", mark: "."}


def decimal_mark_of(columns: Iterable[Iterable[str]]) -> str | None:
    """The decimal mark that a table's columns of numbers agree on, if they show one."""
    marks = set()
    for cells in columns:
        spelt = [spell(cell) for cell in map(clean, cells) if cell.lower() not in TYPED_GAPS]
        if all(spelt):
            fitting = (marks_that_fit(number.digits) for number in spelt if number)
            marks |= {fit[0] for fit in fitting if len(fit) == 1}
    return marks.pop() if len(marks) == 1 else None
