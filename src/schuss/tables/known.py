"""Reading a column whose kind is known: from a saved schema, or because the user named it."""

from dataclasses import replace

import polars as pl

from schuss.tables import convert
from schuss.tables.cells import TRUE_AND_FALSE, TRUTH_WORDS, TYPED_GAPS, as_text
from schuss.tables.column import CellFault, Column, Context, wrong_kind
from schuss.tables.convert import Converted
from schuss.tables.date_columns import plain_moments, spelt_dates
from schuss.tables.number_columns import native_numbers, plain_numbers, spelt_numbers

_ALREADY = {("boolean", pl.Boolean), ("date", pl.Date), ("date", pl.Datetime)}


def read_as(cells: pl.Series, column: Column, context: Context) -> Converted:
    """Raises CellFault for the first cell that is not of the column's kind."""
    read = _read(unwrapped(cells), column, context)
    if context.is_workbook and column.unit == "%" and not column.fractions:
        _check_percentages(as_strings(cells), read.values)
    return read


def _check_percentages(cells: pl.Series, values: pl.Series) -> None:
    """A workbook shows 12.5% but stores 0.125, and does not tell us which cells it shows so."""
    fractions = values % 1 != 0
    if fractions.any() and (values.abs() <= 1).all() and not cells.str.contains("%").any():
        raise CellFault(
            convert.first_where(cells, fractions),
            "looks like a fraction, but the column holds percentages such as 12.5%. "
            "Save the sheet as CSV, which keeps the percent signs.",
        )


def _read(cells: pl.Series, column: Column, context: Context) -> Converted:
    if column.kind == "number" and (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        values = cells.cast(pl.Int64) if cells.dtype == pl.Boolean else cells
        return Converted(_sized(native_numbers(values, column.missing), column), column)
    if (column.kind, cells.dtype.base_type()) in _ALREADY:
        return Converted(cells, column)
    cells = as_strings(cells)
    if column.kind in ("text", "empty"):
        return Converted(convert.read_text(cells, column), column)
    if column.kind == "number" and (plain := plain_numbers(cells, column, context)):
        return replace(plain, values=_sized(plain.values, column))
    if column.kind == "date" and (plain := plain_moments(cells, column)):
        return plain

    cells = convert.without_gaps(convert.cleaned(cells), TYPED_GAPS, column.missing)
    read = read_kind(cells, column, context)
    if column.kind == "number":
        values = read.values
        if values.null_count() > cells.null_count():
            truth = convert.looked_up(cells.str.to_lowercase(), TRUE_AND_FALSE, pl.Boolean)
            values = values.fill_null(truth.cast(values.dtype))
        read = replace(read, values=_sized(values, column))
    if read.values.null_count() > cells.null_count():
        unread = read.values.is_null() & cells.is_not_null()
        raise wrong_kind(convert.first_where(cells, unread), read.column, context)
    return read


def read_kind(cells: pl.Series, column: Column, context: Context) -> Converted:
    """Cleaned cells without gaps, as numbers, dates or truth values."""
    if column.kind == "number":
        return plain_numbers(cells, column, context) or spelt_numbers(cells, column, context)
    if column.kind == "date":
        return plain_moments(cells, column) or spelt_dates(cells, column, context)
    return Converted(convert.looked_up(cells.str.to_lowercase(), TRUTH_WORDS, pl.Boolean), column)


def unwrapped(cells: pl.Series) -> pl.Series:
    """Polars has no category of numbers, so `frames` marks one by wrapping it in a struct."""
    return cells.struct.field("code") if cells.dtype == pl.Struct else cells


def as_strings(cells: pl.Series) -> pl.Series:
    """Any column as text, spelt as `as_text` spells each value."""
    cells = unwrapped(cells)
    if cells.dtype not in (pl.Float64, pl.Datetime):
        return cells.cast(pl.String)
    distinct = cells.drop_nulls().unique()
    if distinct.is_empty():
        return cells.cast(pl.String)
    texts = pl.Series([as_text(value) for value in distinct], dtype=pl.String)
    return cells.replace_strict(distinct, texts, default=None, return_dtype=pl.String)


def _sized(values: pl.Series, column: Column) -> pl.Series:
    """Integers where the column held integers and still does; otherwise floats."""
    if not column.whole:
        return values.cast(pl.Float64)
    whole = values.cast(pl.Int64, strict=False)
    return whole if values.dtype == pl.Int64 or whole.eq_missing(values).all() else values
