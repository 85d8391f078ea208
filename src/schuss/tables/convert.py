"""What the readers of whole columns share. `rows` is their twin for one row."""

from dataclasses import dataclass

import polars as pl

from schuss.tables.cells import (
    GAPS,
    ODD_SPACES,
    PADDING,
    TYPED_GAPS,
    UNTIDY,
    UNTIDY_FIRST_BYTES,
    clean,
)
from schuss.tables.column import Column

FEW_ROWS = 2_000  # on fewer, plain Python is quicker than planning a Polars query
_LONGEST_GAP = max(map(len, TYPED_GAPS))


@dataclass(frozen=True)
class Converted:
    values: pl.Series
    column: Column  # with what these cells showed about their spelling
    note: str = ""


def cleaned(cells: pl.Series) -> pl.Series:
    """What `cells.clean` does, for a column."""
    # Looking for single bytes is many times quicker than the pattern, and usually finds none.
    encoded = pl.first().cast(pl.Binary)
    suspect = pl.any_horizontal(encoded.bin.contains(byte).any() for byte in UNTIDY_FIRST_BYTES)
    if cells.to_frame().select(suspect).item() and (untidy := cells.str.contains(UNTIDY)).any():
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
    picked = (
        cells.to_list()[::step] if len(cells) < FEW_ROWS else cells.gather_every(step).to_list()
    )
    return [cell for cell in picked if cell is not None]


def first_where(cells: pl.Series, mask: pl.Series) -> str:
    return cells.filter(mask)[0]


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
