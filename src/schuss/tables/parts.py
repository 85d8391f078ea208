"""One typed piece of a large table, and what its cells showed about their columns."""

import io
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import polars as pl

from schuss.errors import SchussError
from schuss.scratch import blaming_disk
from schuss.tables import convert, dates, known, reading
from schuss.tables.column import Column, Context
from schuss.tables.names import match_names
from schuss.tables.options import ReadOptions
from schuss.tables.raw import RawTable, is_unnamed
from schuss.tables.schema import Schema
from schuss.tables.sources import stored_kinds
from schuss.workspace import Store

AS_TEXT = ("text", "empty")  # kinds whose cells are kept as they were spelt


@dataclass(frozen=True)
class Types:
    """What was decided on all the rows."""

    schema: Schema
    dtypes: Mapping[str, pl.DataType]


@dataclass(frozen=True)
class Part:
    """Numbers, dates and truth values are kept typed. Text awaits the whole table's levels."""

    cells: pl.DataFrame | Path
    height: int
    names: tuple[str, ...]

    @classmethod
    def of(cls, frame: pl.DataFrame, store: Store) -> Self:
        cells = frame if store.folder is None else store.write(as_arrow(frame).getbuffer())
        return cls(cells, frame.height, tuple(map(sys.intern, frame.columns)))

    def stored(self, columns: Collection[str]) -> pl.DataFrame:
        """A column that this part lacks is all gaps."""
        frame, present = self.cells, [*filter({*self.names}.__contains__, columns)]
        if isinstance(frame, Path):
            with blaming_disk(frame.parent):
                frame = pl.read_ipc(frame, columns=present) if present else pl.DataFrame()
        if len(present) == len(columns) > 0:
            return frame if frame.columns == list(columns) else frame[list(columns)]
        gaps = pl.repeat(None, self.height, dtype=pl.String, eager=True)
        found = frame.to_dict()
        return pl.DataFrame([found[n] if n in found else gaps.alias(n) for n in columns])

    def frame(self, types: Types, columns: Collection[str], rows: Any = None) -> pl.DataFrame:
        """Typed, and with only the given `rows` if there are any."""
        stored = self.stored(columns)
        stored = stored if rows is None else stored[rows]
        return pl.DataFrame([_finished(cells, types) for cells in stored.iter_columns()])


def as_arrow(frame: pl.DataFrame) -> io.BytesIO:
    frame.write_ipc(buffer := io.BytesIO(), compression="uncompressed")
    return buffer


def _finished(cells: pl.Series, types: Types) -> pl.Series:
    column, dtype = types.schema[cells.name], types.dtypes[cells.name]
    if column.kind == "text":
        return convert.read_text(cells, column).alias(cells.name)
    if cells.dtype == pl.String:  # it was found to be all gaps
        return pl.repeat(None, len(cells), dtype=dtype, eager=True).alias(cells.name)
    is_narrower = cells.dtype != dtype and dtype in (pl.Float64, pl.Datetime)
    return cells.cast(dtype) if is_narrower else cells


class ColumnGuess(NamedTuple):
    column: Column | None  # without levels; None if the cells could not be typed
    dtype: pl.DataType
    note: str = ""
    month: int = 0  # of whole numbers that would be dates, as 20240129, beside another month's


def _only_month(cells: pl.Series) -> int:
    if cells.dtype != pl.Int64 or not 1900_00_00 < (low := cast(int, cells.min() or 0)) < 21e6:
        return 0
    is_one = low // 100 == cast(int, cells.max()) // 100 and dates.is_date(str(low))
    return low // 100 * is_one


class PieceReport(NamedTuple):
    origin: str
    height: int
    size: int  # of the typed cells, in bytes
    notes: list[str]
    guesses: dict[str, ColumnGuess]
    stored_kinds: dict[str, str]


@dataclass(frozen=True)
class PieceReader:
    """How each piece is to be read."""

    options: ReadOptions
    names: tuple[str, ...]  # as the first piece spells them
    first_origin: str
    unneeded: frozenset[str]  # kept as text, unexamined
    store: Store

    def opened(self, piece: Any) -> tuple[RawTable, Context]:
        """With the table's names for the columns. Those that have no name may be absent."""
        raw, context = reading.open_raw(piece, self.options)
        theirs = raw.frame.columns
        margins = [*filter(is_unnamed, (*self.names, *theirs))]
        found = match_names(self.names, theirs, raw.origin, margins)
        match_names(theirs, self.names, self.first_origin, margins)
        renamed = {their: name for name, their in found.items()}
        return replace(raw, frame=raw.frame.rename(renamed)), context

    def first(self, piece: Any) -> tuple[Part, PieceReport]:
        """Type the piece as if it were the whole table."""
        raw, context = self.opened(piece)
        kinds, blank = reading.named_kinds(self.options, raw), reading.blank_column(self.options)
        kept, guesses = [], {}
        for cells in raw.frame.iter_columns() if raw.frame.height else ():
            name, column, note = cells.name, None, ""
            if name in self.unneeded:
                column, cells = replace(blank, kind="text"), known.unwrapped(cells).cast(pl.String)
            else:
                try:
                    with reading.located(cells, name, raw):
                        read = reading.read_new(cells, kinds.get(name), blank, context)
                except SchussError:  # perhaps other pieces settle it
                    cells = known.as_strings(cells)
                else:
                    column, note = replace(read.column, levels=()), read.note
                    cells = known.as_strings(cells) if column.kind in AS_TEXT else read.values
            kept.append(cells.alias(name))
            guesses[name] = ColumnGuess(column, cells.dtype, note, _only_month(cells))
        return self._reported(raw, pl.DataFrame(kept), guesses)

    def again(self, piece: Any, decided: Mapping[str, Column]) -> tuple[Part, PieceReport]:
        """As `first`, but with the columns that the whole table has decided."""
        raw, context = self.opened(piece)
        if raw.frame.height == 0:
            return self.first(raw)
        part, report = replace(self, store=Store(None)).first(raw)
        frame, guesses = part.stored(part.names), report.guesses
        for name in decided.keys() & guesses.keys():
            cells, column = raw.frame[name], decided[name]
            if column.kind in AS_TEXT:
                cells = known.as_strings(cells)
            else:
                with reading.located(cells, name, raw):
                    cells = known.read_as(
                        cells, column, reading.with_own_decimal_mark(context)
                    ).values
            frame = frame.with_columns(cells.alias(name))
            guesses[name] = ColumnGuess(column, cells.dtype)
        return self._reported(raw, frame, guesses)

    def _reported(
        self, raw: RawTable, frame: pl.DataFrame, guesses: dict[str, ColumnGuess]
    ) -> tuple[Part, PieceReport]:
        size = int(frame.estimated_size())
        report = PieceReport(raw.origin, frame.height, size, raw.notes, guesses, stored_kinds(raw))
        return Part.of(frame, self.store), report
