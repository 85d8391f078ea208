"""The first half of every feature: from cells to numbers and codes.

Each lookup takes a whole Polars column and gives an array, or takes one plain Python value and
gives one. Text is looked up once for each distinct value, by the function that serves one row.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from schuss.encoded import SparseRows
from schuss.features.dates import DAY, microseconds, show_date
from schuss.features.vocabulary import (
    OTHER,
    Label,
    Vocabulary,
    label_of,
    stable_hash,
    tokens,
)
from schuss.tables.spellings import plainest

# Larger numbers count as gaps, as infinity does. Sums of their squares would overflow.
LARGEST = 1e100
_TABLE_BITS = 18
_WORTH_A_QUERY = 50_000  # rows; Polars plans a query for some of a column's methods
FEW_ROWS = 1_000  # on fewer, plain Python is quicker than planning a Polars query
_BITS = {"0": 0.0, "1": 1.0}


@dataclass(frozen=True)
class Labels:
    """A column of labels: the distinct ones, and which of them each row holds."""

    distinct: list[Label]
    index: np.ndarray  # of any integer type that is large enough

    def counts(self, rows: np.ndarray | slice) -> dict[Label, int]:
        """How many of the given rows hold each label."""
        counts = np.bincount(self.index[rows], minlength=len(self.distinct)).tolist()
        return {label: count for label, count in zip(self.distinct, counts, strict=True) if count}

    @classmethod
    def of(cls, labels: Iterable[Label]) -> Self:
        labels = list(labels)
        places = dict(zip(dict.fromkeys(labels), itertools.count()))
        return cls(list(places), np.fromiter(map(places.__getitem__, labels), np.intp, len(labels)))


def _is_column(cells: Any) -> bool:
    return hasattr(cells, "to_physical")


def usable(numbers: Any) -> Any:
    """The numbers, with NaN for those too large to compute with."""
    if isinstance(numbers, (float, int)):
        return numbers if -LARGEST <= numbers <= LARGEST else math.nan
    if isinstance(numbers, np.ndarray) and (
        -LARGEST
        <= np.fmin.reduce(numbers, initial=0)
        <= np.fmax.reduce(numbers, initial=0)
        <= LARGEST
    ):
        return numbers
    return np.where(np.abs(numbers) <= LARGEST, numbers, np.nan)


def read_number(cells: Any) -> Any:
    """Float64, with NaN for a gap."""
    if not hasattr(cells, "to_physical"):  # `_is_column` and `usable` inlined, for single rows
        return float(cells) if cells is not None and abs(cells) <= LARGEST else math.nan
    numbers = cells.cast(float)
    if numbers.null_count() and len(numbers) > _WORTH_A_QUERY:
        numbers = numbers.fill_null(math.nan)  # quicker than the filling that to_numpy does
    return usable(numbers.to_numpy())


def read_offset(cells: Any, origin: float) -> Any:
    """The cells less a whole `origin`. Whole ones lose no digits, however large they are."""
    if not _is_column(cells):
        return read_number(None if cells is None else cells - int(origin))
    if not cells.dtype.is_integer():
        return read_number(cells) - origin
    import polars as pl

    return read_number(cells.cast(pl.Int128) - pl.Series([int(origin)], dtype=pl.Int128))


def read_time(cells: Any) -> Any:
    """Microseconds since 1970 as float64, with NaN for a gap."""
    if not _is_column(cells):
        return math.nan if cells is None else microseconds(cells)
    import polars as pl

    if cells.dtype == pl.Date:
        return read_number(cells.to_physical()) * DAY
    return read_number(cells.dt.epoch("us"))


def read_labels(cells: Any) -> Any:
    """Cells, or computed numbers, as the names of levels."""
    if type(cells) is str:
        return cells
    if not _is_column(cells) and not isinstance(cells, np.ndarray):
        return label_of(cells)
    if isinstance(cells, np.ndarray) and len(cells) <= FEW_ROWS:  # a service has no Polars
        return Labels.of(map(label_of, (cells + 0.0).tolist()))
    import polars as pl

    column = pl.Series(cells)
    if column.dtype.is_float():
        column = (column + 0.0).fill_nan(None)  # one zero and one gap
    if len(column) <= FEW_ROWS:
        values = column.to_list()
        return Labels.of(values if column.dtype == pl.String else map(label_of, values))
    hashes = column.hash()  # integers are several times quicker to group than text
    firsts = hashes.arg_unique()
    distinct = column.gather(firsts).to_list()
    index = _positions(hashes.to_numpy(), hashes.gather(firsts).to_numpy())
    return Labels(distinct if column.dtype == pl.String else [*map(label_of, distinct)], index)


def _positions(hashes: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    """Where each hash is in `distinct`: from a table if their top bits differ, else by search."""
    shift = np.uint64(64 - _TABLE_BITS)
    table, slots = np.empty(2**_TABLE_BITS, np.min_scalar_type(len(distinct))), distinct >> shift
    table[slots] = places = np.arange(len(distinct))
    if (table[slots] == places).all():
        return table.take((hashes >> shift).view(np.int64))
    order = np.argsort(distinct)
    return order[distinct[order].searchsorted(hashes)]


def changes(ordered: np.ndarray) -> np.ndarray:
    """Where a value differs from the one before it."""
    changed = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=changed[1:])
    return changed


def map_labels(labels: Labels | Label, look_up: Callable[[Label], Any], dtype: type) -> Any:
    """Apply a lookup to one label, or to a column of them."""
    if not isinstance(labels, Labels):
        return look_up(labels)
    found: np.ndarray = np.fromiter(map(look_up, labels.distinct), dtype, len(labels.distinct))
    return found.take(labels.index)


def _renamed(labels: Labels | Label, rename: Callable[[Label], Label]) -> Labels | Label:
    if not isinstance(labels, Labels):
        return rename(labels)
    renamed = Labels.of(map(rename, labels.distinct))
    return Labels(renamed.distinct, renamed.index.astype(labels.index.dtype).take(labels.index))


def fill_label(labels: Labels | Label, value: str) -> Labels | Label:
    return _renamed(labels, lambda label: value if label is None else label)


def date_labels(times: Any) -> Labels | Label:
    """A day is the same level with or without its 00:00."""
    return _renamed(read_labels(times), lambda label: label and show_date(float(label)))


def truth(labels: Labels | Label) -> Any:
    """Yes as 1, no as 0, and anything else as a gap."""
    return map_labels(labels, lambda label: _BITS.get(plainest(label or ""), math.nan), np.float64)


def code(labels: Labels | Label, vocabulary: Vocabulary) -> Any:
    if type(labels) is str:
        return vocabulary.code(labels)
    return map_labels(labels, vocabulary.code, np.int32)


def hash_code(labels: Labels | Label, buckets: int) -> Any:
    def bucket(label: Label) -> int:
        return OTHER if label is None else 1 + stable_hash(plainest(label)) % buckets

    return map_labels(labels, bucket, np.int32)


def is_among(labels: Labels | Label, wanted: Vocabulary) -> Any:
    def found(label: Label) -> float:
        return math.nan if label is None else float(wanted.code(label) != OTHER)

    return map_labels(labels, found, np.float64)


def count_tokens(labels: Labels | Label, separator: str, vocabulary: Vocabulary) -> SparseRows:
    """How often each known token is in each cell. An empty separator splits into words."""
    starts = [0]
    columns: list[int] = []
    counts: list[int] = []
    for cell in labels.distinct if isinstance(labels, Labels) else [labels]:
        found = Counter(map(vocabulary.code, tokens(cell, separator or None)))
        columns += found
        counts += found.values()
        starts.append(len(columns))
    cells = SparseRows(
        np.array(starts, np.int64),
        np.array(columns, np.int32),
        np.array(counts, np.float32),
        len(vocabulary),
    )
    return cells.take(labels.index) if isinstance(labels, Labels) else cells
