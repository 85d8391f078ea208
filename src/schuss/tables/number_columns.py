"""Reading a whole column of text as numbers.

A cell that cannot be read becomes null. The caller decides whether that is an error, or shows
that the column is of another kind.
"""

import math
import re
from dataclasses import replace

import polars as pl

from schuss.tables import numbers
from schuss.tables.cells import TYPED_GAPS, clean
from schuss.tables.column import CellFault, Column, Context, unclear_decimal
from schuss.tables.convert import Converted, first_where

_DECIMAL = re.compile(r"(?![-+]?[1-9][0-9]{0,2}\.[0-9]{3}$)[-+]?[0-9]*\.[0-9]+(?:[eE][-+]?[0-9]+)?")
_NOT_ASCII = r"[^\x00-\x7f]"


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
    pointed = cells.filter(values.is_not_null() & cells.str.contains(".", literal=True))
    if pointed.is_empty():
        return Converted(values, column)
    if (
        context.decimal == ","
        or pointed.str.strip_chars("+-").str.contains(numbers.EITHER_WAY).all()
    ):
        return None
    return Converted(values, replace(column, decimal="."))


def _shows_decimal_point(cells: pl.Series) -> bool:
    """Whether an early cell is like 1.25, and so cannot be a spelling of 1250."""
    early = cells.head(30).to_list()
    return any(cell and "." in cell and _DECIMAL.fullmatch(cell) for cell in early)


def native_numbers(values: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    """With null for NaN and for the user's own gaps, such as -999."""
    if missing:
        gaps = pl.Series(missing).cast(pl.Float64, strict=False).drop_nulls().to_list()
        values = values.set(values.cast(pl.Float64).is_in(gaps).fill_null(False), None)
    return values.fill_nan(None) if math.isnan(values.sum()) else values


def spelt_numbers(cells: pl.Series, column: Column, context: Context) -> Converted:
    """Numbers as people write them: grouped, with either decimal mark, with signs and units."""
    text = cells.set(cells.is_in(list(numbers.NOUGHTS)).fill_null(False), "0")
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
    if column.unit == "%" and units:
        is_bare = ~shapes.is_in(list(units)) & (sizes > 0)
        if is_bare.any() and (sizes.filter(is_bare) < 1).all() and (sizes > 1).any():
            raise CellFault(
                first_where(cells, is_bare),
                "looks like a fraction, but the column also holds percentages. Write all alike.",
            )
    return column
