"""Taking out the rows and columns within a table that are not data."""

import math
import re
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from schuss.tables import numbers
from schuss.tables.cells import GAPS, PADDING, TYPED_GAPS, as_text, clean
from schuss.tables.layout import is_value, skipped, skipped_rows
from schuss.tables.raw import RawTable, unnamed

_TOTAL = re.compile(
    r"((grand )?totals?|sum|average|mean|summe|gesamt|totale|totaal|合計|合计):?", re.IGNORECASE
)
_UNIT = re.compile(
    r"[\[(].*[\])]|-|\S{0,5}[/°%²³$£€¥]\S{0,5}|[kmc]?[mgl]|s|min|h|k?wh?|k?pa|hpa|lbs?|ft|mph"
    r"|usd|eur|gbp|chf|pcs|pieces|units|count|years|days|hours|seconds",
    re.IGNORECASE,
)


def trim(
    table: RawTable,
    lines: pl.Series,
    where: Callable[[int], str],
    is_first: bool = True,
    is_last: bool = True,
) -> RawTable:
    """Take out what is not data: blank rows, repeated headers, units, totals, empty margins.

    `lines` numbers the frame's rows, and `where` words such a number for the user. Of a file that
    is read in pieces, only the first can have units, and only the last totals.
    """
    frame, notes = table.frame, list(table.notes)
    margins = [
        name
        for index, name in enumerate(frame.columns)
        if name == unnamed(index) and _blank_cells(frame[name]).all()
    ]
    frame = frame.drop(margins) if 0 < len(margins) < frame.width else frame
    for what, test in (("blank", _blank_cells), ("repeated header", _header_cells)):
        unwanted = _in_every_column(frame, test)
        if frame.width > 1 and (count := int(unwanted.sum())):
            notes.append(skipped_rows(what, count, where(lines.filter(unwanted)[0])))
            frame, lines = frame.filter(~unwanted), lines.filter(~unwanted)
    if frame.width == 1 and (blank := _blank_cells(frame.to_series())).any():
        first = where(lines.filter(blank)[0])
        notes.append(f"There is one column, so a blank row is a gap. The first is at {first}.")
    if is_first and frame.height > 1 and _starts_with_units(frame):
        notes.append(skipped("a row of units", where(lines[0]), _row(frame, 0)))
        frame, lines = frame[1:], lines[1:]
    if is_last and min(frame.shape) > 1 and (label := _totals_label(frame)) is not None:
        # Total is also a company: believe it if a column adds up or its own holds no words.
        if is_value(_row(frame, -2)[label]) or any(_adds_up(cells, is_first) for cells in frame):
            notes.append(skipped("a row of totals", where(lines[-1]), _row(frame, -1)))
            frame, lines = frame[:-1], lines[:-1]
        else:
            notes.append(f"Kept {where(lines[-1])} as data. If it sums up the rest, remove it.")
    if margins and not (is_first and is_last):  # another piece may have values there
        gaps = (pl.lit(None, pl.String).alias(name) for name in margins)
        frame = frame.with_columns(gaps).select(table.frame.columns)
    return replace(table, frame=frame, locate=lambda row: where(lines[row]), notes=notes)


def _row(frame: pl.DataFrame, index: int) -> list[str]:
    return [clean(as_text(cell) or "") for cell in frame.row(index)]


def _blank_cells(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells.is_null()
    return (cells.str.strip_chars(PADDING) == "").fill_null(True)


def _header_cells(cells: pl.Series) -> pl.Series:
    """Files that were joined end to end carry their headers along."""
    if cells.dtype != pl.String:
        return pl.repeat(False, len(cells), eager=True)
    return cells.str.strip_chars(PADDING).eq_missing(cells.name)


def _in_every_column(frame: pl.DataFrame, test: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Which rows pass the test in all columns. The first column rules out nearly all."""
    passed = test(frame.to_series())
    for index in range(1, frame.width):
        if not passed.any():
            break
        passed &= test(frame.to_series(index))
    return passed


def _starts_with_units(frame: pl.DataFrame) -> bool:
    first = _row(frame, 0)
    if not any(_UNIT.fullmatch(cell) and cell.lower() not in GAPS for cell in first):
        return False
    if frame.width == 1 and first == ["-"]:
        return False
    below = zip(*(_row(frame, index) for index in range(1, min(frame.height, 6))), strict=True)
    over_values = False
    for cell, others in zip(first, below, strict=True):
        others = tuple(other for other in others if other.lower() not in TYPED_GAPS)
        if not cell or not others:
            continue
        if all(map(is_value, others)) and not is_value(cell):
            over_values = True
        elif not re.fullmatch(r"[\[(]\D*[\])]|-", cell):
            return False
    return over_values


def _totals_label(frame: pl.DataFrame) -> int | None:
    """The column in which the last row calls itself a total, if no earlier row does."""
    last = _row(frame, -1)
    place = next((index for index, cell in enumerate(last) if cell), 0)
    if _TOTAL.fullmatch(last[place]) and frame.to_series(place).is_unique()[-1]:
        return place
    return None


def _adds_up(cells: pl.Series, has_all_rows: bool) -> bool:
    """Whether the last cell is the sum of the others or, if these are only some, outweighs them."""
    if not numbers.is_number(clean(as_text(cells[-1]) or "")):
        return False
    digits = cells.cast(pl.String).str.extract(f"-?{numbers.DIGITS}", 0)
    for mark in numbers.OTHER_MARK:
        values = digits.str.replace_many(numbers.plain_digits(mark)).cast(pl.Float64, strict=False)
        if values[-1] and math.isclose(values[:-1].sum(), values[-1], rel_tol=1e-3):
            return True
        if values[-1] and not has_all_rows and abs(values[-1]) > values[:-1].abs().sum() > 0:
            return True
    return False
