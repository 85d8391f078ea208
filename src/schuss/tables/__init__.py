"""Read anything into a typed table, and remember how.

Importing this package does not import Polars: a service that only calls `Schema.read_row`
never needs it. The modules that do need it are imported when they are first called.
"""

from __future__ import annotations

from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from schuss.executors import IN_PROCESS, Executor
from schuss.memory import Budget, Memory
from schuss.tables.column import Column, Kind
from schuss.tables.forks import require_polars
from schuss.tables.options import ReadOptions
from schuss.tables.paths import check_output_format, source_files
from schuss.tables.schema import Schema, Table

if TYPE_CHECKING:
    import os
    from collections.abc import Callable, Iterable, Iterator
    from typing import IO

    import polars as pl

    from schuss.tables.partitioned import Partitioned

Result = TypeVar("Result")

_MOST_COST = 2_000  # bytes of memory for each byte of any file but one that was made to be tiny
_NEGLIGIBLE = 200_000_000

__all__ = [
    "Column",
    "Kind",
    "ReadOptions",
    "Schema",
    "Table",
    "check_output_format",
    "fits",
    "map_pieces",
    "open_table",
    "read_table",
    "read_typed",
    "require_polars",
    "source_files",
    "write_chunks",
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
    """Read a table as a Polars frame, with each column's type decided on all its rows.

    What was skipped or retyped is logged as a warning on the `schuss.tables` logger.

    Args:
        source: A path, a glob, a list of paths, a stream, "-" for standard input, bytes, a pandas,
            Polars or Arrow table, a NumPy array, a list of dicts or a dict of columns.
        sheet: A workbook's sheet, by name or counting from 1.
        separator: The character between the cells of a text file.
        header: The line that holds the column names, or 0 if none does.
        decimal: The decimal mark, "." or ",".
        date_order: "dmy", "mdy" or "ymd".
        missing: More spellings of a gap, in all columns.
        types: For some column names, "number", "text", "boolean", "date" or "verbatim", which is
            text in which every spelling is a level of its own.

    An option that is not given is worked out from the data.
    """
    require_polars()
    from schuss.tables import reading

    return reading.read_frame(source, options)


def fits(source: object, memory: Memory = None) -> bool:
    """Whether the source can be read at once. What is in memory or in a pipe always is."""
    budget = None if memory is None else Budget.of(memory)
    files = source_files(source)
    # Small files are not looked into, and with no budget given, neither is the machine.
    most = _MOST_COST * sum(file.stat().st_size for file in files)
    if budget is None and most <= _NEGLIGIBLE:
        return True
    if most <= (budget := budget or Budget.of(None)).for_data:
        return True
    require_polars()
    from schuss.tables import pieces

    return pieces.all_fit(files, budget)


@contextmanager
def open_table(
    source: object,
    *,
    memory: Memory = None,
    needed: Callable[[str], bool] | None = None,
    **options: Unpack[ReadOptions],
) -> Iterator[Table | Partitioned]:
    """As `read_typed`, for a source of any size. `frames()` gives its rows, chunk by chunk."""
    if fits(source, memory):
        yield read_typed(source, needed=needed, **options)
        return
    from schuss.tables.partitioned import Partitioned
    from schuss.workspace import open_workspace

    with open_workspace(Budget.of(memory)) as space:
        yield Partitioned.read(source, needed, options, space)


def map_pieces(
    function: Callable[[Any], Result],
    source: object,
    memory: Memory,
    options: ReadOptions,
    threads: int | None = 1,
    executor: Executor = IN_PROCESS,
) -> Iterator[Result]:
    """Call a function that reads a table on each piece of one. A source that fits is one piece."""
    if not executor.is_remote and fits(source, memory):
        yield function(source)
        return
    from schuss.tables import piecewise

    yield from piecewise.map_over(function, source, Budget.of(memory), options, threads, executor)


def write_table(frame: pl.DataFrame, target: str | os.PathLike[str] | IO) -> None:
    """Write a Polars `frame` to the file `target` atomically, or as CSV if that is a stream.

    The suffix names the format: .csv, .csv.gz, .tsv, .xlsx, .parquet, .arrow or .jsonl. No text
    becomes a spreadsheet formula.
    """
    write_chunks([frame], target)


def write_chunks(frames: Iterable[pl.DataFrame], target: str | os.PathLike[str] | IO) -> None:
    """As `write_table`, for one or more frames with the same columns, each written as it comes."""
    require_polars()
    from schuss.tables import writing

    writing.write(frames, target)
