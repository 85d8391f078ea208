"""How dates are spelt.

A cell is a day (`29.01.2024`) and perhaps a clock (` 14:30`). Even a long column has few
distinct days and clocks, so these functions serve whole columns as well as single rows.
"""

import re
from collections.abc import Iterable
from datetime import date, timedelta

ORDERS = ("dmy", "mdy", "ymd")
CLOCK = r"(?:T|:|,? {1,3}(?:at )?)[0-9]{1,2}:[0-9]{2}.*$"

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3])
} | {"sept": 9, "q1": 1, "q2": 4, "q3": 7, "q4": 10}

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_SELF_EVIDENT = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?|[a-z]{3})\2(?P<day>\d\d?)",
        r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_WEEKDAY}{_DAY}[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
        rf"{_WEEKDAY}{_NAME}[-/ ]+{_DAY}(?:, ?|[-/ ]){_YEAR}",
        r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)",
        r"(?P<month>\d\d)/(?P<year>(?:19|20)\d\d)",
        rf"{_NAME}[- ](?P<year>\d{{4}})",
        r"(?P<year>(?:19|20)\d\d)[- ]?(?P<month>q[1-4])",
        r"(?P<month>q[1-4])[- /](?P<year>(?:19|20)\d\d)",
        r"(?P<year>(?:19|20)\d\d)m(?P<month>\d\d?)",
    )
]
_THREE_NUMBERS = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)", re.ASCII)
_VERSION = re.compile(r"\d\.\d\d?\.\d\d|\d\d\.\d\.\d\d")  # 1.2.10 is no date
_CLOCK_PARTS = re.compile(
    r"(?:t|:|,? +(?:at )?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(?:([ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)?(?:([-+])(\d\d):?(\d\d)?)?",
    re.ASCII,
)


def split(text: str) -> tuple[str, str]:
    """A cell's day and its clock, which is "" when there is none."""
    clock = re.search(CLOCK, text)
    return (text[: clock.start()], clock[0]) if clock else (text, "")


def read_day(text: str) -> dict[str, date]:
    """The day under each order that can read it. `2024-01-29` is the same under all."""
    text = text.lower()
    if found := _THREE_NUMBERS.fullmatch(text):
        if _VERSION.fullmatch(text):
            return {}
        first, _, second, third = found.groups()
        days = {"dmy": _day(third, second, first), "mdy": _day(third, first, second)}
        if len(first) == len(third) == 2:
            days["ymd"] = _day(first, second, third)
        return {order: day for order, day in days.items() if day}
    for pattern in _SELF_EVIDENT:
        if found := pattern.fullmatch(text):
            day = _day(found["year"], found["month"], found.groupdict().get("day", "1"))
            return dict.fromkeys(ORDERS, day) if day else {}
    return {}


def _day(year: str, month: str, day: str) -> date | None:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as POSIX has it
    try:
        return date(century + int(year), _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None


def has_short_year(text: str, day: date) -> bool:
    return str(day.year) not in text


def read_clock(text: str) -> timedelta | None:
    """The time since the day began, moved to UTC if a zone is given. None if it is no time."""
    if not text:
        return timedelta()
    found = _CLOCK_PARTS.fullmatch(text.lower())
    if not found:
        return None
    hour, minute, second, fraction, half, sign, zone_hours, zone_minutes = found.groups("")
    hours, minutes, seconds = int(hour), int(minute), int(second or 0)
    if hours > (12 if half else 24) or minutes > 59 or seconds > 60:
        return None
    if half:
        hours = hours % 12 + (12 if half == "p" else 0)
    if sign:
        hours -= int(sign + zone_hours)
        minutes -= int(sign + (zone_minutes or "0"))
    microseconds = int(fraction[:6].ljust(6, "0"))
    return timedelta(hours=hours, minutes=minutes, seconds=seconds, microseconds=microseconds)


def is_date(text: str) -> bool:
    day, clock = split(text)
    return bool(read_day(day)) and read_clock(clock) is not None


def orders_that_fit(days: dict[str, dict[str, date]]) -> list[str]:
    """The orders that read the most of these days, given each one's readings."""
    counts = {order: sum(order in readings for readings in days.values()) for order in ORDERS}
    best = [order for order in ORDERS if counts[order] == max(counts.values())]
    # People write 24-01-29 for the 29th of January, but hardly ever 24/01/29.
    if len(best) > 1 and not any(_THREE_NUMBERS.fullmatch(day) and "-" in day for day in days):
        return [order for order in best if order != "ymd"]
    return best


def first_in_doubt(days: dict[str, dict[str, date]], orders: Iterable[str]) -> str | None:
    """The first spelling that means different days under these orders."""
    doubtful = (text for text, read in days.items() if len({read.get(o) for o in orders}) > 1)
    return next(doubtful, None)
