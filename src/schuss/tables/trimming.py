"""Taking out the rows and columns within a table that are not data."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from schuss.tables import totals
from schuss.tables.cells import GAPS, PADDING, TYPED_GAPS
from schuss.tables.convert import FEW_ROWS
from schuss.tables.layout import is_value, skipped, skipped_rows
from schuss.tables.raw import RawTable, unnamed
from schuss.tables.totals import row_of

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
    if frame.width > 1 and _may_have_filler(frame):
        for what, test in (("blank", _blank_cells), ("repeated header", _header_cells)):
            unwanted = _in_every_column(frame, test)
            if count := int(unwanted.sum()):
                notes.append(skipped_rows(what, count, where(lines.filter(unwanted)[0])))
                frame, lines = frame.filter(~unwanted), lines.filter(~unwanted)
    if frame.width == 1 and (blank := _blank_cells(frame.to_series())).any():
        first = where(lines.filter(blank)[0])
        notes.append(f"There is one column, so a blank row is a gap. The first is at {first}.")
    if is_first and frame.height > 1 and _starts_with_units(frame):
        notes.append(skipped("a row of units", where(lines[0]), row_of(frame, 0)))
        frame, lines = frame[1:], lines[1:]
    if min(frame.shape) > 1:
        kept = _without_totals(frame, lambda row: where(lines[row]), notes, is_first, is_last)
        frame, lines = (frame, lines) if kept is None else (frame[kept], lines[kept])
    if margins and not (is_first and is_last):  # another piece may have values there
        gaps = (pl.lit(None, pl.String).alias(name) for name in margins)
        frame = frame.with_columns(gaps).select(table.frame.columns)
    return replace(table, frame=frame, locate=lambda row: where(lines[row]), notes=notes)


def _without_totals(
    frame: pl.DataFrame,
    where: Callable[[int], str],
    notes: list[str],
    is_first: bool,
    is_last: bool,
) -> np.ndarray | None:
    """The rows that are neither subtotals nor the last row of totals, or None if all are."""
    label, last = totals.last_row_label(frame) if is_last else None, frame.height - 1
    sure, doubtful = totals.subtotals(frame if label is None else frame[:last], is_first)
    if sure:
        notes.append(skipped_rows("subtotal", len(sure), where(sure[0])))
    if label is not None:
        rest = frame[np.delete(np.arange(last + 1), sure)] if sure else frame
        if totals.last_row_sums_up(rest, label, is_first):
            notes.append(skipped("a row of totals", where(last), row_of(frame, last)))
            sure.append(last)
        else:
            doubtful.append(last)
    if doubtful:
        others = f" and {len(doubtful) - 1:,} more like it" * (len(doubtful) > 1)
        notes.append(
            f"Kept {where(doubtful[0])}{others} as data. Remove any row that sums up others."
        )
    return np.delete(np.arange(last + 1), sure) if sure else None


def _may_have_filler(frame: pl.DataFrame) -> bool:
    """False if the first column of a short table shows that no row is blank or a header."""
    if frame.height >= FEW_ROWS:
        return True
    cells = frame.to_series()
    texts = {"" if cell is None else str(cell).strip(PADDING) for cell in set(cells.to_list())}
    return "" in texts or cells.name in texts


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
    first = row_of(frame, 0)
    if not any(_UNIT.fullmatch(cell) and cell.lower() not in GAPS for cell in first):
        return False
    if frame.width == 1 and first == ["-"]:
        return False
    below = zip(*(row_of(frame, index) for index in range(1, min(frame.height, 6))), strict=True)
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
