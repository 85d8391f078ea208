"""Reading a column whose kind is known: from a saved schema, or because the user named it."""

from dataclasses import replace

import polars as pl

from schuss.tables import convert
from schuss.tables.cells import TYPED_GAPS, as_text
from schuss.tables.column import Column, Context, wrong_kind
from schuss.tables.convert import Converted

_ALREADY = {("boolean", pl.Boolean), ("date", pl.Date), ("date", pl.Datetime)}


def read_as(cells: pl.Series, column: Column, context: Context) -> Converted:
    """Raises CellFault for the first cell that is not of the column's kind."""
    cells = bare(cells)
    if column.kind == "number" and (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        return Converted(_sized(native_numbers(cells, column.missing), column), column)
    if (column.kind, cells.dtype.base_type()) in _ALREADY:
        return Converted(cells, column)
    cells = as_strings(cells)
    if column.kind in ("text", "empty"):
        return Converted(convert.read_text(convert.cleaned(cells), column), column)
    if column.kind == "number" and (plain := convert.plain_numbers(cells, column, context)):
        return replace(plain, values=_sized(plain.values, column))

    cells = convert.without_gaps(convert.cleaned(cells), TYPED_GAPS, column.missing)
    if column.kind == "number":
        read = convert.spelt_numbers(cells, column, context)
        truth = convert.read_truth(cells, any_spelling=False).cast(pl.Int64)
        read = replace(read, values=_sized(read.values.fill_null(truth), column))
    elif column.kind == "date":
        read = convert.read_dates(cells, column, context)
    else:
        read = Converted(convert.read_truth(cells, any_spelling=True), column)
    if read.values.null_count() > cells.null_count():
        unread = read.values.is_null() & cells.is_not_null()
        raise wrong_kind(convert.first_where(cells, unread), read.column, context)
    return read


def bare(cells: pl.Series) -> pl.Series:
    """Polars has no category of numbers, so `frames` marks one by wrapping it in a struct."""
    return cells.struct.field("code") if cells.dtype == pl.Struct else cells


def native_numbers(values: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    """Numbers that needed no parsing, with null for NaN and for the user's gaps such as -999."""
    if values.dtype == pl.Boolean:
        return values.cast(pl.Int64)
    if missing:
        gaps = pl.Series(missing).cast(pl.Float64, strict=False).drop_nulls().to_list()
        values = values.set(values.cast(pl.Float64).is_in(gaps).fill_null(False), None)
    return values.fill_nan(None) if values.dtype == pl.Float64 and values.is_nan().any() else values


def as_strings(cells: pl.Series) -> pl.Series:
    """Any column as text, spelt as `as_text` spells each value."""
    cells = bare(cells)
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
