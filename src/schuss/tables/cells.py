"""What one cell's text is, before any type is chosen: its spaces, gaps and truth values."""

import datetime
import re
import unicodedata
from decimal import Decimal

# Trimmed from both ends: white space, the NULs of fixed-width exports, DOS's end of file,
# and marks of no width.
PADDING = " \t\r\n\v\f\0\x1a\u200b\u200e\u200f\ufeff"
ODD_SPACES = dict.fromkeys("\u00a0\u2007\u2009\u202f\u3000", " ")
# Odd spaces, and the separate accents, kana marks and Hangul letters that macOS writes.
UNTIDY = f"[{''.join(ODD_SPACES)}\u0300-\u036f\u1100-\u11ff\u3099\u309a]"
UNTIDY_FIRST_BYTES = {character.encode()[:1] for character in UNTIDY if not character.isascii()}
_PLAIN_SPACES = str.maketrans(ODD_SPACES)

# Gaps in any column, in lower case.
GAPS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "(null)", "\\n", "?"}
    | {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
# Gaps among numbers, dates and truth values. In a column of text these can be real levels.
TYPED_GAPS = GAPS | frozenset(
    {"none", "nil", "nat", "missing", "unknown", "undefined", "(blank)", "not available"}
    | {"n.a", "n.d.", "nd", "-nan", "+nan", "0000-00-00", "0000-00-00 00:00:00"}
    | {"no data", "not applicable", "not reported", "n/d", "tbd", "#nv", "k.a."}
    | {"-", "--", "---", "\u2013", "\u2014", ".", "..", "...", "\u2026", "??"}
)

TRUE_AND_FALSE = {"true": True, "false": False}
# Accepted once a column is known to be boolean. Alone, they stay the user's own words.
TRUTH_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}


def clean(text: str) -> str:
    """Without padding, with plain spaces, and with each accent in its one composed form."""
    if not text.isascii() and re.search(UNTIDY, text):
        text = unicodedata.normalize("NFC", text).translate(_PLAIN_SPACES)
    return text.strip(PADDING)


def as_text(value: object) -> str | None:
    """A Python value as a file would spell it, or None for a gap."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Decimal) and value.as_tuple().exponent == 0:
        return str(value)  # with all its digits
    if isinstance(value, float | Decimal):
        number = float(value)
        if number != number:
            return None
        return str(int(number)) if number.is_integer() and abs(number) < 2**63 else repr(number)
    if isinstance(value, datetime.timedelta):
        return as_text(value.total_seconds())
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | tuple):
        return ", ".join(filter(None, map(as_text, value)))
    if getattr(value, "dtype", None) is not None and hasattr(value, "tolist"):  # from NumPy
        if value.dtype.kind in "mM":  # type: ignore[attr-defined]
            value = value.astype(f"{value.dtype.kind}8[us]")  # type: ignore[attr-defined]
        return as_text(value.tolist())
    text = str(value)
    return None if text in ("<NA>", "NaT") else text  # pandas' own gaps


def shown(text: object) -> str:
    """A cell quoted for a message: short, and with control characters spelt out."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")
