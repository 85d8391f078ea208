"""Reading one row in plain Python: the twin of `known`, with no Polars."""

import re
from collections.abc import Collection, Mapping
from datetime import date, datetime, time
from functools import cache

from schuss.errors import RowError, SchussError
from schuss.tables import dates, limits, numbers
from schuss.tables.cells import TRUE_AND_FALSE, TRUTH_WORDS, TYPED_GAPS, as_text, clean
from schuss.tables.column import CellFault, Column, Context, wrong_kind
from schuss.tables.names import match_names

Value = int | float | str | bool | date | None

_PLAIN = re.compile(numbers.PLAIN)
_ISO_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")
_EITHER_WAY = re.compile(numbers.EITHER_WAY)


def read_row(
    columns: Mapping[str, Column], row: Mapping, optional: Collection[str]
) -> dict[str, Value]:
    if type(row) is not dict and not isinstance(row, Mapping):
        raise SchussError(
            f"A row must be a dict from column names to values, not {type(row).__name__}."
        )
    if not row.keys() >= columns.keys():
        given = {str(key): value for key, value in flattened(row).items()}
        try:
            found = match_names(columns, given, "the row", optional)
        except SchussError as error:
            raise RowError(str(error), _first_absent(columns, given, optional)) from None
        columns = {name: columns[name] for name in found}
        row = given | {name: given[key] for name, key in found.items()}
    values: dict[str, Value] = {}
    context = None
    for name, column in columns.items():
        value = row[name]
        # What a service usually sends needs no parsing.
        if not column.missing:
            kind = type(value)
            if kind is float and column.kind == "number":
                is_ready = value == value and not column.whole
                values[name] = value if is_ready else _sized(value, column)
                continue
            if kind is int and column.kind == "number":
                is_ready = column.whole and abs(value) < 2**63
                values[name] = value if is_ready else _sized(value, column)
                continue
            if value is None or (kind is str and value in column.spellings.exact):
                values[name] = value
                continue
            if kind is str and column.kind == "date" and (day := _iso_day(value)):
                values[name] = day
                continue
        context = context or _context_of(row)
        try:
            values[name] = _read_cell(value, column, context)
        except (CellFault, SchussError) as fault:
            raise RowError(f"Column {name!r}: {fault}", name) from None
    return values


def _first_absent(names: Collection[str], row: Mapping, optional: Collection[str]) -> str | None:
    for name in (each for each in names if each not in row):
        try:
            match_names([name], row, "the row", optional)
        except SchussError:
            return name
    return None


def flattened(row: Mapping) -> Mapping:
    """Nested records become keys such as `address.city`."""
    if dict not in map(type, row.values()):
        return row
    flat: dict[object, object] = {}
    for key, value in row.items():
        cells = {key: value}
        if type(value) is dict:
            cells = {f"{key}.{inner}": cell for inner, cell in flattened(value).items()}
        for name in cells.keys() & flat.keys():
            raise SchussError(f"Two values of a record are both called {name!r}. Rename one.")
        flat |= cells
    return flat


def _context_of(row: Mapping) -> Context:
    texts = ([cell] for cell in row.values() if isinstance(cell, str))
    shown: list[str | None] = []

    def decimal_elsewhere() -> str | None:
        if not shown:
            shown.append(numbers.decimal_mark_of(texts))
        return shown[0]

    return Context(decimal_elsewhere=decimal_elsewhere)


def _read_cell(value: object, column: Column, context: Context) -> Value:
    if isinstance(value, dict):
        raise CellFault(str(value), "is a record, but one value is needed.")
    text = as_text(value)
    if text is None:
        return None
    if len(text) > limits.CELL_CHARACTERS:
        raise limits.cell_too_long("the row")
    text = clean(text)
    if column.kind in ("text", "empty"):
        return column.respell(text)
    if text.lower() in TYPED_GAPS or text in column.missing:
        return None
    read: Value
    if column.kind == "number":
        read = _read_number(text, column, context, typed_in=isinstance(value, str))
    elif column.kind == "date":
        read = _read_date(text, column, context)
    else:
        read = TRUTH_WORDS.get(text.lower())
    if read is None:
        raise wrong_kind(text, column, context)
    return read


def _read_number(text: str, column: Column, context: Context, *, typed_in: bool) -> Value:
    text = numbers.in_ascii(text)
    if _PLAIN.match(text) and not (typed_in and _EITHER_WAY.match(text.lstrip("+-"))):
        return _sized(_plain_number(text), column)
    if text.lower() in TRUE_AND_FALSE:
        return _sized(int(TRUE_AND_FALSE[text.lower()]), column)
    spelt = numbers.spell(text)
    if not spelt:
        return None
    mark = numbers.marks_that_fit(spelt.digits)[0]
    if _EITHER_WAY.match(spelt.digits):
        mark = column.decimal_mark(spelt.digits, spelt.unit, context)
    size = _plain_number(spelt.digits.translate(_to_plain(mark)))
    column.check_unit(text, spelt.unit, size)
    return _sized(spelt.sign * size, column)


def _plain_number(text: str) -> float:
    return int(text) if _INTEGER.fullmatch(text) else float(text)


@cache
def _to_plain(mark: str) -> dict[int, str]:
    return str.maketrans(numbers.plain_digits(mark))


def _sized(number: float, column: Column) -> int | float | None:
    """An integer where the column holds integers and this is one; otherwise a float."""
    if number != number:
        return None
    if column.whole and abs(number) < 2**63 and number == int(number):
        return int(number)
    try:
        return float(number)
    except OverflowError:
        return float("inf") if number > 0 else float("-inf")


def _iso_day(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if _ISO_DAY.fullmatch(text) else None
    except ValueError:
        return None


def _read_date(text: str, column: Column, context: Context) -> date | None:
    if day := _iso_day(text):
        return day
    day_text, clock_text = dates.split(text)
    readings, clock = dates.read_day(day_text), dates.read_clock(clock_text)
    if not readings or clock is None:
        return None
    day = readings.get(column.order_of({day_text: readings}, context))
    day = day and column.in_its_century(day_text, day)
    if day is None or not clock_text:
        return day
    try:
        return datetime.combine(day, time()) + clock
    except OverflowError:  # a zone moved it out of the years 1 to 9999
        return None
