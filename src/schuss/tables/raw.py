"""A table whose rows and column names are known, but not yet its types."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import polars as pl

from schuss.errors import SchussError
from schuss.tables import limits
from schuss.tables.cells import as_text, clean


@dataclass(frozen=True)
class RawTable:
    frame: pl.DataFrame
    origin: str  # a file's name, or "the table"
    locate: Callable[[int], str] | None = None  # from a row's index to "line 7 of sales.csv"
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    is_workbook: bool = False
    is_typed: bool = False  # a Parquet or Arrow file, whose columns have types of their own

    @property
    def is_spelt(self) -> bool:
        """Whether it is a text file or a workbook, in which a string may stand for any type."""
        return bool(self.separator) or self.is_workbook

    def where(self, row: int) -> str:
        return self.locate(row) if self.locate else f"row {row + 1} of {self.origin}"


def column_names(header: Sequence[object], origin: str) -> list[str]:
    """Cleaned and distinct names. A column that has none is called by its position."""
    limits.check_columns(len(header), origin)
    cleaned = (clean(as_text(cell) or "") for cell in header)
    names = [name or unnamed(index) for index, name in enumerate(cleaned)]
    for name, count in Counter(names).items():
        if name == "*" or (name.startswith("^") and name.endswith("$")):
            raise SchussError(
                f"Rename the column {name!r} of {origin}: Polars takes such a name for a pattern."
            )
        if count > 1:
            places = [str(index + 1) for index, other in enumerate(names) if other == name]
            raise SchussError(
                f"Columns {' and '.join(places[:2])} of {origin} are both called {name!r}. "
                "Rename or remove one of them."
            )
    return names


def unnamed(index: int) -> str:
    return f"column_{index + 1}"


def is_unnamed(name: str) -> bool:
    return name.startswith("column_") and name.removeprefix("column_").isdecimal()
