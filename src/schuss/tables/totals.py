"""Rows that sum up other rows. A label alone is not believed: Total is also a company."""

import re
from contextlib import suppress
from itertools import islice

import numpy as np
import polars as pl

from schuss.tables import convert, known, numbers
from schuss.tables.cells import TYPED_GAPS, as_text, clean
from schuss.tables.column import CellFault, Column, Context
from schuss.tables.layout import is_value

_WORDS = ("total", "totals", "totale", "totaal", "sum", "summe", "gesamt", "合計", "合计")
_SUBTOTAL_WORDS = ("ergebnis", "小計", "小计")
_TOTAL = re.compile(f"((grand )?({'|'.join(_WORDS)})|average|mean):?", re.IGNORECASE)
_ANY_TOTAL = f"(?:sub-?|sous-|zwischen)?(?:{'|'.join(_WORDS + _SUBTOTAL_WORDS)})"
_SUBTOTAL = rf"(?i)^ *{_ANY_TOTAL}(?:[ :]|$)| {_ANY_TOTAL}:? *$"  # Total North, or North Total
_LABEL_COLUMNS, _LONGEST_LABEL = 4, 80
_AMOUNT_COLUMNS, _EXAMINED_ROWS = 20, 5
_LEVELS = 4  # of subtotals within subtotals
_MANY_TERMS = 10  # so many do not add up to a later number by chance
_ROUNDING = 1e-3


def row_of(frame: pl.DataFrame, index: int) -> list[str]:
    return [clean(as_text(cell) or "") for cell in frame.row(index)]


def last_row_label(frame: pl.DataFrame) -> int | None:
    """The column in which the last row calls itself a total, if no earlier row does."""
    last = row_of(frame, -1)
    place = next((index for index, cell in enumerate(last) if cell), 0)
    if _TOTAL.fullmatch(last[place]) and frame.to_series(place).is_unique()[-1]:
        return place
    return None


def last_row_sums_up(frame: pl.DataFrame, label: int, has_all_rows: bool) -> bool:
    """Whether a column adds up, or the label's own column holds no other words."""
    if is_value(row_of(frame, -2)[label]):
        return True
    last = np.array([frame.height - 1])
    return bool(_terms(_amounts(frame, last), last, last, has_all_rows).any())


def subtotals(frame: pl.DataFrame, has_all_rows: bool) -> tuple[list[int], list[int]]:
    """The rows that surely sum up the rows before them, and those that may.

    Small numbers often add up by chance, and Total Loss is a category. So the same columns must
    add up time after time, and be most of the columns unless the rows have a blank that data lacks.
    """
    labelled = left = _labelled_rows(frame)
    if not len(labelled):
        return [], []
    amounts = _amounts(frame, labelled)
    terms = _terms(amounts, labelled, labelled, has_all_rows)
    after_data = labelled[np.diff(labelled, prepend=-1) > 1]
    sums, longest = np.count_nonzero(terms, axis=1), terms.max(axis=1)
    has_blank = _share_a_blank(frame, after_data)
    is_long = (longest >= _MANY_TERMS) & (has_all_rows or has_blank)
    is_summed = (sums >= 0.75 * len(after_data)) & (is_long | ((sums > 1) & (longest > 1)))
    if not is_summed.any() or not (has_blank or is_summed.mean() > 0.5):
        return [], labelled[(terms[2 * sums >= len(after_data)] > 1).any(axis=0)].tolist()
    amounts, terms = amounts[is_summed], terms[is_summed].max(axis=0)
    # As in men, women, total: a table of statistics may have been saved for just these rows.
    first = row_of(frame, int(labelled[terms.argmax()]))
    if all(first) and any(map(_TOTAL.fullmatch, first)):
        return [], labelled[terms > 0].tolist()
    for _ in range(_LEVELS):
        if len(left):
            left = left[~_terms(amounts, left, labelled, has_all_rows).any(axis=0)]
    return np.setdiff1d(labelled, left).tolist(), left.tolist()


def _share_a_blank(frame: pl.DataFrame, rows: np.ndarray) -> bool:
    """Whether a column is blank in the first few of these rows, and filled just above each."""
    blanks = [
        np.equal(row_of(frame, row), "") & np.not_equal(row_of(frame, row - 1), "")
        for row in rows[:_EXAMINED_ROWS].tolist()
    ]
    return bool(blanks) and bool(np.all(blanks, axis=0).any())


def _labelled_rows(frame: pl.DataFrame) -> np.ndarray:
    texts = [cells for cells in islice(frame, _LABEL_COLUMNS) if cells.dtype == pl.String]
    if frame.height < convert.FEW_ROWS:
        texts = [cells for cells in texts if _mentions_a_total(cells.to_list())]
    if not texts:
        return np.arange(0)
    short = pl.when(pl.all().str.len_bytes() <= _LONGEST_LABEL).then(pl.all())
    found = pl.any_horizontal(short.str.contains(_SUBTOTAL)).arg_true()
    return pl.DataFrame(texts).select(found).to_series().to_numpy().astype(np.intp)


def _mentions_a_total(cells: list[str | None]) -> bool:
    text = " ".join(filter(None, cells)).lower()
    return any(word in text for word in (*_WORDS, *_SUBTOTAL_WORDS))


def _amounts(frame: pl.DataFrame, rows: np.ndarray) -> np.ndarray:
    """(columns, rows) up to the last of `rows`, of columns in which one of these has a number."""
    examined = (row_of(frame, row) for row in rows[:_EXAMINED_ROWS].tolist())
    filled = zip(frame[: rows[-1] + 1], *examined, strict=True)
    columns = (cells for cells, *texts in filled if any(map(numbers.is_number, texts)))
    found = [_as_numbers(cells) for cells in islice(columns, _AMOUNT_COLUMNS)]
    amounts = np.array(found).reshape(-1, rows[-1] + 1)
    return np.where(np.abs(amounts) < 1e100, amounts, 0)


def _as_numbers(cells: pl.Series) -> np.ndarray:
    if cells.dtype != pl.String:
        return cells.cast(pl.Float64).to_numpy()
    present = convert.without_gaps(convert.cleaned(cells), TYPED_GAPS, ())
    for decimal in (None, ","):  # cells that can be read both ways add up both ways
        with suppress(CellFault):
            read = known.read_kind(present, Column("number"), Context(decimal=decimal))
            return read.values.cast(pl.Float64).to_numpy()
    return np.zeros(len(cells))


def _terms(
    amounts: np.ndarray, rows: np.ndarray, labelled: np.ndarray, has_all_rows: bool
) -> np.ndarray:
    """(columns, rows): how many numbers since the previous of `rows` add up to each, or 0.

    The `labelled` rows are no terms. If earlier rows are absent, the first need only outweigh them.
    """
    totals, data = amounts[:, rows], amounts[:, : rows[-1] + 1].copy()
    data[:, labelled[labelled <= rows[-1]]] = 0
    starts = np.r_[0, rows[:-1] + 1]
    counts = np.add.reduceat(data != 0, starts, axis=1, dtype=np.intp)
    fits = np.isclose(np.add.reduceat(data, starts, axis=1), totals, _ROUNDING, 0)
    if not has_all_rows:
        outweighs = np.abs(totals[:, 0]) > np.abs(data[:, : rows[0]]).sum(axis=1)
        fits[:, 0] |= outweighs & (2 * outweighs.sum() >= np.count_nonzero(totals[:, 0]))
        counts[:, 0] = np.maximum(counts[:, 0], 1)
    # Terms that cancel each other reach a small number by chance, so they count as one.
    counts[np.abs(totals) <= np.maximum.reduceat(np.abs(data), starts, axis=1)] = 1
    return np.where(fits & (totals != 0), counts, 0)
