"""Writing tables, so that no text becomes a spreadsheet formula."""

import gzip
import io
import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import date, datetime
from pathlib import Path
from typing import IO, Any

import polars as pl
from polars.io.plugins import register_io_source

from schuss import storage
from schuss.errors import SchussError
from schuss.tables.paths import check_output_format

# A spreadsheet runs a cell that starts with one of these, unless it is a number or a bare sign.
_FORMULA = r"^\s*[=@+\-\uff1d\uff20\uff0b\uff0d]"
_HARMLESS = r"^\s*(?:[-+]+|[=@]|[-+][$£€]?[0-9.,][0-9.,' ]*(?:[eE][-+]?[0-9]+)? ?[%€]?)\s*$"
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_575, 16_384, 32_767
_GZIP_LEVEL = 3  # higher ones take much longer, and save little on digits


def write(chunks: Iterable[pl.DataFrame], target: str | os.PathLike[str] | IO) -> None:
    frames: Iterator[pl.DataFrame] = map(_checked, chunks)
    if not isinstance(target, str | os.PathLike):
        _write_stream(frames, target)
        return
    form, head = check_output_format(target), list(itertools.islice(frames, 2))
    frames, is_long = itertools.chain(head, frames), len(head) > 1
    with storage.atomic_write(target) as path, ExitStack() as stack:
        if is_long and path.is_file():  # long enough to be killed in the middle of
            from schuss.scratch import removed_if_killed

            stack.enter_context(removed_if_killed(path))
        file = stack.enter_context(path.open("wb"))
        if form == "xlsx":
            _write_workbook(_as_one_sheet(frames), file, Path(target).name)
        elif form in ("parquet", "arrow"):
            table = _spilled(frames, stack) if is_long else head[0].lazy()
            try:
                (table.sink_parquet if form == "parquet" else table.sink_ipc)(file)
            except pl.exceptions.ComputeError as error:  # as Polars reports a full disk
                raise OSError(str(error)) from error
        elif form == "csv.gz":
            with gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) as packed:
                _write_stream(frames, packed)
        elif form == "jsonl":
            for frame in frames:
                frame.write_ndjson(file)
        else:
            separator = "\t" if form == "tsv" else ","
            for index, frame in enumerate(frames):
                _defused(frame).write_csv(file, include_header=index == 0, separator=separator)


def _checked(frame: pl.DataFrame) -> pl.DataFrame:
    if not isinstance(frame, pl.DataFrame):
        raise SchussError(f"Only a Polars DataFrame can be written, not {type(frame).__name__}.")
    return frame


def _spilled(frames: Iterable[pl.DataFrame], stack: ExitStack) -> pl.LazyFrame:
    """Polars cannot append to a file, and a column's type may widen in the last chunk."""
    from schuss.scratch import scratch_folder
    from schuss.tables.parts import as_arrow
    from schuss.workspace import Store

    store, paths, like = Store(stack.enter_context(scratch_folder())), [], pl.DataFrame()
    for frame in frames:
        paths.append(store.write(as_arrow(frame).getbuffer()))
        like = pl.concat([like, frame.clear()], how="diagonal_relaxed")

    def read(*_: object) -> Iterator[pl.DataFrame]:
        return (pl.read_ipc(path).cast(like.schema) for path in paths)

    return register_io_source(read, schema=like.schema)


def _as_one_sheet(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Or as many rows as show that they are too many."""
    kept = []
    for frame in frames:
        kept.append(frame)
        if sum(map(len, kept)) > _SHEET_ROWS:
            break
    return pl.concat(kept, how="vertical_relaxed")


def _write_stream(frames: Iterable[pl.DataFrame], stream: Any) -> None:
    """CSV, through the stream's own `write`, so that a closed pipe raises BrokenPipeError."""
    if isinstance(stream, io.TextIOWrapper):  # UTF-8 whatever the locale, as in a file
        stream.flush()
        stream = stream.buffer
    is_binary = isinstance(stream, io.BufferedIOBase) or "b" in getattr(stream, "mode", "")
    for index, frame in enumerate(map(_defused, frames)):
        for start in range(0, max(frame.height, 1), 65_536):
            text = frame.slice(start, 65_536).write_csv(include_header=index == start == 0)
            if isinstance(stream, io.RawIOBase):
                _write_all(text.encode(), stream)
            else:
                stream.write(text.encode() if is_binary else text)
        stream.flush()


def _write_all(data: bytes, stream: io.RawIOBase) -> None:
    """An unbuffered stream may take only a part, and reports a full disk at the next write."""
    left = memoryview(data)
    while left:
        if (count := stream.write(left)) is None:
            raise BlockingIOError("The stream does not block, and takes no more for now.")
        left = left[count:]


def _defused(frame: pl.DataFrame) -> pl.DataFrame:
    """With an apostrophe before each name and cell that a spreadsheet would run."""
    for name, dtype in frame.schema.items():
        if dtype.is_nested():
            raise SchussError(f"CSV cannot hold the nested column {name!r}. Write a .parquet file.")
    names = _escaped(pl.Series(frame.columns, dtype=pl.String))
    columns = (
        _escaped(cells.cast(pl.String))
        if cells.dtype in (pl.String, pl.Categorical, pl.Enum)
        else cells
        for cells in frame.iter_columns()
    )
    return pl.DataFrame([cells.alias(name) for cells, name in zip(columns, names, strict=True)])


def _escaped(cells: pl.Series) -> pl.Series:
    runs = cells.str.contains(_FORMULA)
    if not runs.any():
        return cells
    return ("'" + cells).zip_with(runs & ~cells.str.contains(_HARMLESS), cells)


def _write_workbook(frame: pl.DataFrame, file: IO[bytes], name: str) -> None:
    import xlsxwriter

    if frame.height > _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
        raise SchussError(
            f"{name} cannot hold {frame.height:,} rows by {frame.width:,} columns: a sheet ends at "
            f"{_SHEET_ROWS:,} by {_SHEET_COLUMNS:,}. Write a .csv or .parquet file."
        )
    settings = {"constant_memory": True, "remove_timezone": True, "use_zip64": True}
    with xlsxwriter.Workbook(file, settings) as book:
        sheet = book.add_worksheet()
        day = book.add_format({"num_format": "yyyy-mm-dd"})
        moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, max(frame.width - 1, 0), 18)
        for row, values in enumerate(itertools.chain([frame.columns], frame.iter_rows())):
            for place, value in enumerate(values):
                if value is None or value != value:
                    continue
                if isinstance(value, bool):
                    sheet.write_boolean(row, place, value)
                elif isinstance(value, int | float) and _fits_a_cell(value):
                    sheet.write_number(row, place, value)
                elif isinstance(value, date) and value.year >= 1900:
                    style = moment if isinstance(value, datetime) else day
                    sheet.write_datetime(row, place, value, style)
                elif len(text := str(value)) <= _CELL_CHARACTERS:
                    sheet.write_string(row, place, text)
                else:
                    raise SchussError(
                        f"{name} cannot hold row {row} of column {frame.columns[place]!r}: a cell "
                        f"ends at {_CELL_CHARACTERS:,} characters. Write a .csv or .parquet file."
                    )


def _fits_a_cell(number: float) -> bool:
    """A spreadsheet has no infinity, and rounds an id of more than 15 digits."""
    return abs(number) < (10**15 if isinstance(number, int) else float("inf"))
