"""Reading a whole column of text as one kind. `rows` does the same for one row.

Each reader gives null for a cell that it cannot read, and leaves it to the caller to decide
whether that is an error or shows that the column is of another kind.
"""

import math
import re
from dataclasses import dataclass, replace
from datetime import timedelta

import polars as pl

from schuss.tables import dates, numbers
from schuss.tables.cells import (
    GAPS,
    ODD_SPACES,
    PADDING,
    TRUTH_WORDS,
    TYPED_GAPS,
    UNTIDY,
    clean,
)
from schuss.tables.column import Column, Context, unclear_decimal

_LONGEST_GAP = max(map(len, TYPED_GAPS))
_DECIMAL = re.compile(r"(?![-+]?[1-9][0-9]{0,2}\.[0-9]{3}$)[-+]?[0-9]*\.[0-9]+(?:[eE][-+]?[0-9]+)?")
_NOT_ASCII = r"[^\x00-\x7f]"
_ISO_MOMENT = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,9})?Z?$"


@dataclass(frozen=True)
class Converted:
    values: pl.Series
    column: Column  # with what these cells showed about their spelling
    note: str = ""


def cleaned(cells: pl.Series) -> pl.Series:
    """What `cells.clean` does, for a column."""
    untidy = cells.str.contains(UNTIDY)
    if untidy.any():
        tidied = cells.filter(untidy).str.normalize("NFC").str.replace_many(ODD_SPACES)
        cells = cells.clone().scatter(untidy.arg_true(), tidied)
    return cells.str.strip_chars(PADDING)


def without_gaps(cells: pl.Series, gaps: frozenset[str], missing: tuple[str, ...]) -> pl.Series:
    """Cleaned cells, with null in place of the usual gap words and the user's own."""
    short = cells.filter(cells.str.len_bytes() <= _LONGEST_GAP).unique()
    found = [*short.filter(short.str.to_lowercase().is_in(list(gaps))), *missing]
    return cells.set(cells.is_in(found).fill_null(False), None) if found else cells


def sample_of(cells: pl.Series, size: int) -> list[str]:
    """About this many cells, evenly spread."""
    step = len(cells) // size + 1
    picked = cells.to_list()[::step] if len(cells) < 2_000 else cells.gather_every(step).to_list()
    return [cell for cell in picked if cell is not None]


def first_where(cells: pl.Series, mask: pl.Series) -> str:
    return cells.filter(mask)[0]


def plain_numbers(cells: pl.Series, column: Column, context: Context) -> Converted | None:
    """The quick path, for cells as programs write them. None if any needs a closer look."""
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() == len(cells):
        return None
    if values.null_count() > cells.null_count():
        # There are fewer than 100 spellings of a gap, so any more would show among these.
        others = cells.filter(values.is_null()).unique().head(100).to_list()
        if any(cell and clean(cell).lower() not in TYPED_GAPS for cell in others):
            return None
    values = native_numbers(values, column.missing)
    if context.decimal != "," and _shows_decimal_point(cells):
        return Converted(values, replace(column, decimal="."))
    whole = native_numbers(cells.cast(pl.Int64, strict=False), column.missing)
    if whole.null_count() == values.null_count():
        return Converted(whole, column)
    if context.decimal != "," and _shows_decimal_point(cells.filter(values % 1 != 0)):
        return Converted(values, replace(column, decimal="."))
    return None


def _shows_decimal_point(cells: pl.Series) -> bool:
    """Whether an early cell is like 1.25, and so cannot be a spelling of 1250."""
    return any(cell and _DECIMAL.fullmatch(cell) for cell in cells.head(30).to_list())


def native_numbers(values: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    """With null for NaN and for the user's own gaps, such as -999."""
    if missing:
        gaps = pl.Series(missing).cast(pl.Float64, strict=False).drop_nulls().to_list()
        values = values.set(values.cast(pl.Float64).is_in(gaps).fill_null(False), None)
    return values.fill_nan(None) if math.isnan(values.sum()) else values


def read_kind(cells: pl.Series, column: Column, context: Context) -> Converted:
    """Cleaned cells without gaps, as numbers, dates or truth values."""
    if column.kind == "number":
        return plain_numbers(cells, column, context) or _spelt_numbers(cells, column, context)
    if column.kind == "date":
        return plain_moments(cells, column) or _spelt_dates(cells, column, context)
    return Converted(looked_up(cells.str.to_lowercase(), TRUTH_WORDS, pl.Boolean), column)


def _spelt_numbers(cells: pl.Series, column: Column, context: Context) -> Converted:
    """Numbers as people write them: grouped, with either decimal mark, with signs and units."""
    text = cells
    if text.str.contains(_NOT_ASCII).any():
        text = text.str.replace_many(numbers.LOOKALIKES)
    digits = text.str.extract(numbers.DIGITS, 0)
    shapes = text.str.replace(numbers.DIGITS, "#")
    distinct = shapes.drop_nulls().unique(maintain_order=True)
    known = {shape: read for shape in distinct if (read := numbers.read_shape(shape))}
    signs = shapes.replace_strict(
        list(known), [sign for sign, _ in known.values()], default=None, return_dtype=pl.Int64
    )
    digits = digits.set(signs.is_null(), None)
    units = {shape: unit for shape, (_, unit) in known.items() if unit}
    unit = next(iter(units.values()), "")

    plain, mark = _with_decimal_points(digits, unit, column, context)
    sizes = plain.cast(pl.Float64, strict=False)
    column = _with_unit(column, cells, shapes, sizes, units)
    # Some plain spellings, such as `inf` and `5.`, have no digits of the usual form.
    odd = text.set(digits.is_not_null(), None).cast(pl.Float64, strict=False)
    values = (sizes * signs).fill_null(odd)
    whole = plain.cast(pl.Int64, strict=False) * signs
    if whole.null_count() == values.null_count():
        values = whole

    grouped = mark is not None and digits.str.contains(numbers.OTHER_MARK[mark], literal=True).any()
    features = {
        "a decimal comma": mark == "," and digits.str.contains(",").any(),
        "thousands separators": grouped or digits.str.contains("[' ]").any(),
        f"the unit {unit!r} left off": unit,
    }
    spelling = " and ".join(feature for feature, present in features.items() if present)
    column = replace(column, decimal=mark, grouped=bool(grouped))
    return Converted(values, column, spelling and f"as numbers with {spelling}")


def _with_decimal_points(
    digits: pl.Series, unit: str, column: Column, context: Context
) -> tuple[pl.Series, str | None]:
    """The digits in Python's spelling, and the decimal mark that the column showed."""
    point, comma = (digits.str.contains(p).fill_null(False) for p in numbers.WITH_DECIMAL.values())
    if context.decimal:
        mark: str | None = context.decimal
        point, comma = point & (mark == "."), comma & (mark == ",")
    else:
        shown = [m for m, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]
        mark = shown[0] if len(shown) == 1 else None
        in_doubt = digits.str.contains(numbers.EITHER_WAY).fill_null(False)
        if mark is None and in_doubt.any():
            mark = _settle(digits, in_doubt, bool(shown), unit, column, context)
    by_comma = comma & (~point | (mark == ","))
    plain = digits.set(~point, None).str.replace_many(numbers.plain_digits("."))
    if by_comma.any():
        plain = digits.str.replace_many(numbers.plain_digits(",")).zip_with(by_comma, plain)
    return plain, mark


def _settle(
    digits: pl.Series, in_doubt: pl.Series, mixed: bool, unit: str, column: Column, context: Context
) -> str:
    doubtful = digits.filter(in_doubt)
    if mixed or (doubtful.str.contains(",").any() and doubtful.str.contains(r"\.").any()):
        raise unclear_decimal(doubtful[0])
    # Whoever writes 950 beside 1,200 neither pads nor trims decimals, so these are thousands.
    whole = len(doubtful) < digits.count() and bool(doubtful.str.ends_with("0").any())
    return column.decimal_mark(doubtful[0], unit, context, whole=whole)


def _with_unit(
    column: Column, cells: pl.Series, shapes: pl.Series, sizes: pl.Series, units: dict[str, str]
) -> Column:
    """Check that every cell is in the column's unit, which is the first one seen."""
    for shape, unit in units.items():
        these = sizes.set(shapes.ne_missing(shape), None)
        if (largest := these.arg_max()) is not None:
            column.check_unit(cells[largest], unit, these[largest])
            column = replace(column, unit=column.unit or unit)
    return column


def plain_moments(cells: pl.Series, column: Column) -> Converted | None:
    """The quick path for ISO timestamps, which may have a million distinct clocks."""
    if column.missing or not cells.str.contains(_ISO_MOMENT).all() or not cells.count():
        return None
    first = cells.drop_nulls()[0]
    spelling = f"%Y-%m-%d{first[10]}%H:%M:%S%.f{'Z' * first.endswith('Z')}"
    moments = cells.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
    return Converted(moments, column) if moments.null_count() == cells.null_count() else None


def _spelt_dates(cells: pl.Series, column: Column, context: Context) -> Converted:
    timed = cells.str.contains(":", literal=True).any()
    day_cells = cells.str.replace(dates.CLOCK, "") if timed else cells
    spellings = day_cells.drop_nulls().unique(maintain_order=True)
    days = {text: readings for text in spellings if (readings := dates.read_day(text))}
    order = column.order_of(days, context)
    values = looked_up(day_cells, {t: read.get(order) for t, read in days.items()}, pl.Date)
    if timed:
        clock_cells = cells.str.extract(dates.CLOCK, 0).fill_null("")
        clocks: dict[str, timedelta | None] = {t: dates.read_clock(t) for t in clock_cells.unique()}
        values = values.cast(pl.Datetime("us")) + looked_up(clock_cells, clocks, pl.Duration("us"))
    if not dates.first_in_doubt(days, dates.ORDERS):
        return Converted(values, column)
    words = ", ".join({"d": "day", "m": "month", "y": "year"}[letter] for letter in order)
    return Converted(values, replace(column, date_order=order), f"as dates in the order {words}")


def read_text(cells: pl.Series, column: Column) -> pl.Series:
    """Cleaned, and spelt as the column's known levels were."""
    if not column.levels:
        gaps = frozenset({""}) if column.verbatim else GAPS
        return without_gaps(cleaned(cells), gaps, column.missing)
    distinct = (text for text in cells.unique(maintain_order=True).to_list() if text is not None)
    return respelt(cells, {text: column.respell(clean(text)) for text in distinct})


def respelt(cells: pl.Series, spellings: dict[str, str | None]) -> pl.Series:
    changes = {old: new for old, new in spellings.items() if old != new}
    if len(changes) == 1 and None in changes.values():  # one word for a gap, as is usual
        return cells.set(cells.eq_missing(next(iter(changes))), None)
    return cells.replace(changes) if changes else cells


def looked_up(cells: pl.Series, table: dict, dtype: pl.DataType | type[pl.DataType]) -> pl.Series:
    keys, values = (
        pl.Series(list(table), dtype=pl.String),
        pl.Series(list(table.values()), dtype=dtype),
    )
    if not table:
        return values.extend_constant(None, len(cells)).alias(cells.name)
    return cells.replace_strict(keys, values, default=None, return_dtype=dtype)
