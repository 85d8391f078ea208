"""Dates as microseconds since 1970, and their parts as arithmetic on that number."""

from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np

SECOND = 1e6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
MICROSECONDS = {
    spelling: length
    for length, spellings in [
        (SECOND, "s sec second seconds"),
        (MINUTE, "min minute minutes"),
        (HOUR, "h hour hours"),
        (DAY, "d day days"),
        (WEEK, "w week weeks"),
    ]
    for spelling in spellings.split()
}
_EPOCH = datetime(1970, 1, 1)
_EPOCH_DAY = _EPOCH.toordinal()


def microseconds(moment: date) -> float:
    """A date or date-time as a number. One with a time zone counts in UTC."""
    if not isinstance(moment, datetime):
        return (moment.toordinal() - _EPOCH_DAY) * DAY
    since = moment.replace(tzinfo=None) - _EPOCH - (moment.utcoffset() or timedelta())
    return float(since // timedelta(microseconds=1))


def show_date(time: float) -> str:
    """The reverse of `microseconds`, for messages."""
    return np.datetime_as_string(np.datetime64(int(time), "us"), unit="auto").replace("T", " ")


def _civil(days: Any) -> tuple[Any, Any, Any]:
    """Year, month and day. Years are counted from March, so that a leap day comes last."""
    cycle, day = divmod(days + 719_468, 146_097)  # 400-year cycles since 1 March of year 0
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day = day - (365 * year + year // 4 - year // 100)
    month = (5 * day + 2) // 153
    return 400 * cycle + year + month // 10, (month + 2) % 12 + 1, day - (153 * month + 2) // 5 + 1


def _year_month(days: Any) -> Any:
    year, month, _ = _civil(days)
    return 100 * year + month


def _day_of_year(days: Any) -> Any:
    before = _civil(days)[0] - 1
    return days + _EPOCH_DAY - (365 * before + before // 4 - before // 100 + before // 400)


def _counting(unit: float, part: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A function of the time, from one of the number of whole units in it."""

    def of_time(time: Any) -> Any:
        if type(time) is float and time == time:
            return float(part(int(time // unit)))  # Python divides integers sooner
        if not isinstance(time, np.ndarray):
            return part(time // unit)
        units = np.floor(time / unit)
        first, last = np.fmin.reduce(units, initial=np.inf), np.fmax.reduce(units, initial=-np.inf)
        if not 0 <= last - first < len(units):
            return part(units)
        # Many rows share each day, so work each one out once. The table ends in a gap.
        table = part(np.append(np.arange(first, last + 1), np.nan))
        return table[np.fmin(units - first, len(table) - 1).astype(np.intp)]

    return of_time


DATE_PARTS: dict[str, Callable[[Any], Any]] = {
    "year": _counting(DAY, lambda days: _civil(days)[0]),
    "quarter": _counting(DAY, lambda days: (_civil(days)[1] + 2) // 3),
    "month": _counting(DAY, lambda days: _civil(days)[1]),
    "year_month": _counting(DAY, _year_month),
    "day": _counting(DAY, lambda days: _civil(days)[2]),
    "day_of_year": _counting(DAY, _day_of_year),
    "weekday": _counting(DAY, lambda days: (days + 3) % 7 + 1),
    "hour": _counting(HOUR, lambda hours: hours % 24),
    "minute": _counting(MINUTE, lambda minutes: minutes % 60),
    "day_number": lambda time: time / DAY,
}
