"""ISO text to microseconds since 1970, inside the graph."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from schuss.export.searching import look_up
from schuss.export.tracing import Value, required, take
from schuss.features.dates import DAY, HOUR, MINUTE, SECOND

_LEAP_YEAR = r"(?:\d\d(?:0[48]|[2468][048]|[13579][26])|(?:[02468][048]|[13579][26])00)"
_DAY = (
    r"(?:\d{4}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])"
    r"|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
    rf"|{_LEAP_YEAR}-02-29)"
)
_ZONE = r"(?:Z|[-+](?:0\d|1[0-4]):(?:00|15|30|45))"
_MOMENT = rf"{_DAY}(?:[T ](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?{_ZONE}?)?"

_DAYS_AND_HOURS = {f"{day:02}": day * DAY for day in range(1, 32)} | {
    f"{day:02}{mark}{hour:02}": day * DAY + hour * HOUR
    for day in range(1, 32)
    for mark in "T "
    for hour in range(24)
}
_OFFSETS = {f"{h:02}:{m:02}": h * HOUR + m * MINUTE for h in range(15) for m in (0, 15, 30, 45)}
# The calendar repeats after 400 years. This is the day before each month of the years 0 to 400.
_CYCLE = 400 * 12
_MONTHS = (np.datetime64("0000-01") + np.arange(_CYCLE + 1).astype("m8[M]")).astype("M8[D]")
_EVES = (_MONTHS.astype(np.float64) - 1) * DAY


def read_time(text: Any, column: str, gaps: Iterable[str]) -> Any:
    """Of shape (rows, 1), with NaN for a gap. Any other text fails the run."""

    def from_days() -> Value:
        fields = _split(text, "-", 3).astype(np.float64)
        weights = np.array([[12, 0], [1, 0], [0, DAY]])
        return fields.apply("MatMul", weights, like=fields.like @ weights)

    def from_anything() -> Any:
        is_date = _matches(text, _MOMENT)
        is_gap = look_up(text, dict.fromkeys(gaps, 1), 0, np.int64) == 1
        month, time = _read_moment(np.where(is_date, text, np.array("2000-01-01", object)))
        complaint = f"{column!r} must be an ISO date such as 2024-01-29, or empty"
        time = required(np.where(is_date, time, np.nan), is_date | is_gap, complaint)
        return np.concatenate([month, time], axis=1)

    # Splitting text is slow, and most tables have neither clocks nor gaps in their dates.
    others = (~_matches(text, _DAY)).astype(np.int64).apply("ReduceSum", keepdims=0)
    both = text.builder.either(others == 0, from_days, from_anything)
    month = both[:, :1].astype(np.int64) - 1
    cycles = (month // _CYCLE) * (_EVES[-1] - _EVES[0])
    return take(_EVES, month % _CYCLE) + cycles + both[:, 1:]


def _read_moment(text: Any) -> tuple[Any, Any]:
    """Twelve times the year plus the month, and the time since the eve of that month."""
    by_dash = _split(text, "-", 4, padding="-")
    by_plus = _split(by_dash[:, 2:3], "+", 2, padding="+")
    clock = _split(_split(by_plus[:, :1], "Z", 1), ":", 3, padding=":0:0")
    dates, times = by_dash[:, :2].astype(np.float64), clock[:, 1:].astype(np.float64)
    west, east = (look_up(z, _OFFSETS, 0, np.float64) for z in (by_dash[:, 3:], by_plus[:, 1:]))
    local = look_up(clock[:, :1], _DAYS_AND_HOURS, 0, np.float64)
    local += (times * [MINUTE, SECOND]).sum(axis=1, keepdims=True)
    return (dates * [12, 1]).sum(axis=1, keepdims=True), local + west - east


def _matches(text: Value, pattern: str) -> Any:
    return text.apply("RegexFullMatch", like=np.empty(text.shape, bool), pattern=pattern)


def _split(text: Value, mark: str, parts: int, padding: str = "") -> Any:
    """The first parts of a column of text. With the padding, every row has that many."""
    if padding:
        text = text.apply("StringConcat", np.array(padding, object))
    pieces = text.apply("StringSplit", like=np.empty((0, 1, parts), object), delimiter=mark)
    start, end, axis = (np.array([each], np.int64) for each in (0, parts, 2))
    return pieces.apply("Slice", start, end, axis).reshape(-1, parts)
