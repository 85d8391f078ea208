"""Read anything into a typed table, and remember how.

Importing this package does not import Polars: a service that only calls `Schema.read_row`
never needs it. The modules that do need it are imported when they are first called.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from schuss.tables.column import Column, Kind
from schuss.tables.forks import require_polars
from schuss.tables.options import ReadOptions
from schuss.tables.paths import check_output_format, source_files
from schuss.tables.schema import Schema, Table

if TYPE_CHECKING:
    import os
    from collections.abc import Callable
    from typing import IO

    import polars as pl

__all__ = [
    "Column",
    "Kind",
    "ReadOptions",
    "Schema",
    "Table",
    "check_output_format",
    "read_table",
    "read_typed",
    "require_polars",
    "source_files",
    "write_table",
]


def read_typed(
    source: object, *, needed: Callable[[str], bool] | None = None, **options: Unpack[ReadOptions]
) -> Table:
    """Read a table, and return it with its schema and notes on what was skipped or retyped.

    A column that `needed` rejects is left as text when it cannot be typed, rather than
    stopping the read.
    """
    require_polars()
    from schuss.tables import reading

    return reading.read_first(source, options, needed)


def read_table(source: object, **options: Unpack[ReadOptions]) -> pl.DataFrame:
    """Read a file, a glob, a stream, "-" (standard input), a frame, an array or records.

    Each column's type is decided on all its rows. What was skipped or retyped is logged as a
    warning on the `schuss.tables` logger. See `ReadOptions` for the options.
    """
    require_polars()
    from schuss.tables import reading

    return reading.read_frame(source, options)


def write_table(frame: pl.DataFrame, target: str | os.PathLike[str] | IO) -> None:
    """Write a file atomically, in the format that its suffix names, or CSV to a stream.

    No text becomes a spreadsheet formula.
    """
    require_polars()
    from schuss.tables import writing

    writing.write(frame, target)
