"""Recognising columns that tell the time without being dates: years, months, counters and ids."""

import re

import numpy as np

from schuss.features.automatic import is_named_like_an_id
from schuss.features.lookups import Labels

_UNITS = "year|yr|quarter|qtr|season|month|mnth|mo|week|wk|weekday|dow|day|hour|hr"
# order_month, day_of_week and yr_sold, but not day_minutes.
_CALENDAR_NAME = re.compile(rf"(^|_|year|of)({_UNITS})(_?(name|no|num|number|id|sold))?$")
_AMOUNT_NAME = re.compile(r"(^|_)(per|a|each|this|last|past|next|prev|previous|hours|days)_")
# The lengths of cycles. Days and weeks are not among them, since they often count on.
_CYCLES = {
    "weekday|dow|day_?of_?week": 7,
    "month|mnth|mo": 12,
    "hour|hr": 24,
    "quarter|qtr|season": 4,
}
_TIME_NAME = re.compile(
    rf"(^|_)({_UNITS}|time|timestamp|ts|date|datetime|epoch|unix|period|step|t|at|created)(_|$)"
)
# Of years, yyyymm, and yyyymmdd or Unix times.
_TIME_RANGES = ((1800, 2200), (180_001, 220_012), (1.8e7, np.inf))
PERIOD = re.compile(
    r"""
    (fy\ ?)?(19|20)\d\d ([-/\ ]?[qwmh]\d\d? | [-/]\d\d?)
    | (q[1-4]|\d\d?)[-/\ ](19|20)\d\d | fy\ ?\d+
    | (jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?
      |oct(ober)?|nov(ember)?|dec(ember)?) ([-/\ ]\d{2,4})?
    | (mon|tue|tues|wed|wednes|thu|thur|thurs|fri|sat|satur|sun)(day)?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_ENOUGH_IN_ORDER = 20  # rows, for their order to be no accident
_MANY_IDS = 50


def could_be_times(low: float, high: float) -> bool:
    return any(first <= low and high <= last for first, last in _TIME_RANGES)


def is_clock(name: str, values: np.ndarray, distinct: np.ndarray) -> bool:
    """Whether numbers, without gaps and in the table's order, only grow as time passes."""
    words, low, high = _words(name), distinct[0], distinct[-1]
    has_time_name = bool(_TIME_NAME.search(words)) and not _AMOUNT_NAME.search(words)
    is_whole = not (distinct % 1).any()
    if has_time_name and could_be_times(low, high):
        return True
    if is_whole and len(distinct) > _MANY_IDS and is_named_like_an_id(name):
        return True
    # Whole numbers that were drawn, rather than counted off, would have repeated ten times.
    if is_whole and len(distinct) == len(values) and high - low < len(values) ** 2 / 20:
        return True
    if len(values) < _ENOUGH_IN_ORDER or low == high:
        return False
    rising = values if values[0] <= values[-1] else values[::-1]
    if (rising[1:] < rising[:-1]).any():
        return False
    # A table may also be sorted by a measurement, but few of those rise at an even pace.
    is_even = np.abs(rising - np.linspace(low, high, len(values))).max() < 0.15 * (high - low)
    are_years = is_whole and low >= 1900 and high <= 2100
    return bool(has_time_name or are_years or (is_even and 2 * len(distinct) > len(values)))


def is_calendar_number(name: str, distinct: np.ndarray) -> bool:
    """Whether numbers count months, weekdays or the like, which come round or count on."""
    if not _has_calendar_name(name) or (distinct % 1).any() or not 0 <= distinct[0] < 1800:
        return False
    if _cycle_length(name) == 24 and distinct[-1] > 24:  # a duration, or else a clock
        return False
    most = 366 if "day" in name.lower() else 99
    return bool(distinct[-1] <= most or distinct[-1] - distinct[0] < 1.2 * len(distinct))


def highest_to_come(name: str, distinct: np.ndarray) -> float:
    """The end of a cycle that training saw to its end, or else a generous bound on a count."""
    last, length = float(distinct[-1]), _cycle_length(name)
    return length if length and length - 1 <= last <= length else max(20 * last, 366)


def is_calendar_text(name: str, labels: Labels) -> bool:
    """Whether labels name months, weekdays or periods, such as 2024-Q1."""
    return _has_calendar_name(name) or (len(_named(labels)) > 1 and are_periods(labels))


def are_periods(labels: Labels) -> bool:
    return all(map(PERIOD.fullmatch, _named(labels)))


def whole_cycle(name: str, labels: Labels) -> tuple[str, ...]:
    """The labels if no others can come, as with twelve months; otherwise none."""
    named = sorted(_named(labels))
    length = _cycle_length(name) or (7 if any(n.lower().startswith("sun") for n in named) else 12)
    has_years = any(re.search(r"\d\d", label) for label in named)
    return tuple(named) if len(named) == length and not has_years else ()


def _named(labels: Labels) -> list[str]:
    return [label for label in labels.distinct if label is not None]


def _cycle_length(name: str) -> int | None:
    words = _words(name)
    found = (size for unit, size in _CYCLES.items() if re.search(rf"(^|_)({unit})(_|$)", words))
    return next(found, None)


def _has_calendar_name(name: str) -> bool:
    words = _words(name)
    return bool(_CALENDAR_NAME.search(words)) and not _AMOUNT_NAME.search(words)


def _words(name: str) -> str:
    """OrderMonth and 'order month' as order_month."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).strip("_").lower()
