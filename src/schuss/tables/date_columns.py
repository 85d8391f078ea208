"""Reading a whole column of text as dates.

A cell that cannot be read becomes null. The caller decides whether that is an error, or shows
that the column is of another kind.
"""

from dataclasses import replace
from datetime import timedelta

import polars as pl

from schuss.tables import dates
from schuss.tables.column import Column, Context
from schuss.tables.convert import Converted, looked_up

_ISO_MOMENT = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,9})?Z?$"
_ISO_DAY = r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}$"


def plain_moments(cells: pl.Series, column: Column) -> Converted | None:
    """The quick path for ISO days, and for timestamps, which may have a million distinct clocks."""
    if column.missing or not cells.count():
        return None
    first = cells.drop_nulls()[0]
    if not cells.str.contains(_ISO_MOMENT if ":" in first else _ISO_DAY).all():
        return None
    if ":" in first:
        spelling = f"%Y-%m-%d{first[10]}%H:%M:%S%.f{'Z' * first.endswith('Z')}"
        moments = cells.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
    else:
        moments = cells.str.to_date("%Y-%m-%d", strict=False)
    return Converted(moments, column) if moments.null_count() == cells.null_count() else None


def spelt_dates(cells: pl.Series, column: Column, context: Context) -> Converted:
    timed = cells.str.contains(":", literal=True).any()
    day_cells = cells.str.replace(dates.CLOCK, "") if timed else cells
    spellings = day_cells.drop_nulls().unique(maintain_order=True)
    days = {text: readings for text in spellings if (readings := dates.read_day(text))}
    order = column.order_of(days, context)
    read = {text: readings[order] for text, readings in days.items() if order in readings}
    values = looked_up(
        day_cells, {t: column.in_its_century(t, d) for t, d in read.items()}, pl.Date
    )
    if timed:
        clock_cells = cells.str.extract(dates.CLOCK, 0).fill_null("")
        clocks: dict[str, timedelta | None] = {t: dates.read_clock(t) for t in clock_cells.unique()}
        values = values.cast(pl.Datetime("us")) + looked_up(clock_cells, clocks, pl.Duration("us"))
        values = values.set(~values.dt.year().is_between(1, 9999).fill_null(True), None)
    chosen = context.date_order or column.date_order or dates.orders_that_fit(days) == [order]
    if not chosen or not dates.first_in_doubt(days, dates.ORDERS):
        return Converted(values, column)
    words = ", ".join({"d": "day", "m": "month", "y": "year"}[letter] for letter in order)
    return Converted(values, replace(column, date_order=order), f"as dates in the order {words}")
