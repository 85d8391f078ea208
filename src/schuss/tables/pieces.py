"""A source as pieces that each fit in memory. Every reader takes a piece as it takes a file."""

import bz2
import codecs
import gzip
import logging
import lzma
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

import polars as pl

from schuss.errors import SchussError
from schuss.memory import Budget, in_words
from schuss.tables import arrow_batches, cutting, delimited, sources
from schuss.tables.frames import from_memory
from schuss.tables.json_lines import is_json
from schuss.tables.options import ReadOptions, check_options
from schuss.tables.paths import Keys, keyed_files, source_files
from schuss.tables.raw import RawTable

_OPENERS = {sources.GZIP: gzip.open, sources.BZIP2: bz2.open, sources.XZ: lzma.open}
_SCANNERS = {sources.PARQUET: pl.scan_parquet, sources.ARROW: pl.scan_ipc}
_ONLY_WHOLE = re.compile(b"|".join([*sources.MARKS, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE]))

# Bytes of memory at the peak of reading, typing and encoding.
COST_OF_CELL, COST_OF_BYTE = 40, 4
_COST_IF_UNKNOWN = 20  # for each byte of a workbook, an archive or JSON
_BATCH_PIECES = 3  # a compressed Arrow batch of up to this size is unpacked for each of its slices
_GLIMPSE, _HEAD, _GLIMPSED_ROWS = 1 << 20, 4 << 20, 1_000


@dataclass(frozen=True)
class File(sources.Piece):
    """A whole file, which another process or machine may be the one to read."""

    path: Path
    origin: str
    size: int
    keys: Keys

    @classmethod
    def at(cls, path: Path, keys: Keys) -> Self:
        with sources.naming_the_file(str(path)):
            return cls(path.absolute(), str(path), path.stat().st_size, keys)

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        with sources.naming_the_file(self.origin), self.path.open("rb") as file:
            if self.path.stat().st_size != self.size:
                raise SchussError(
                    f"{self.origin} has changed since it was first opened, or this is another "
                    "copy of it. Wait until it is complete, and try again."
                )
            yield file

    @property
    def start(self) -> str:
        return f"the start of {self.origin}"

    def raw(self, options: ReadOptions) -> RawTable:
        with self.opened() as file:
            contents = file.read()
        return sources.with_keys(sources.from_bytes(contents, self.origin, options), self.keys)


@dataclass(frozen=True)
class Lines(sources.Piece):
    """Some records of a text file."""

    file: File
    text: range | bytes  # where they lie or, if the file is compressed, they themselves
    header: delimited.Header
    first_line: int
    is_last: bool

    @property
    def start(self) -> str:
        return f"line {self.first_line} of {self.file.origin}"

    def raw(self, options: ReadOptions) -> RawTable:
        text, origin = self.text, self.file.origin
        if isinstance(text, range):
            with self.file.opened() as file:
                file.seek(text.start)
                text = file.read(len(text))
        body = delimited.to_utf8(text, origin)
        raw = delimited.read_body(self.header, body, origin, self.first_line, self.is_last)
        return sources.with_keys(raw, self.file.keys)


@dataclass(frozen=True)
class Slice(sources.Piece):
    """Some rows of a Parquet or Arrow file."""

    file: File
    rows: range
    frame: pl.DataFrame | None = None  # they themselves, if they had to be unpacked beforehand

    @property
    def start(self) -> str:
        return f"row {self.rows.start + 1} of {self.file.origin}"

    def raw(self, options: ReadOptions) -> RawTable:
        first, origin = self.rows.start, self.file.origin
        if (frame := self.frame) is None:
            with self.file.opened() as file:
                frame = _scanned(self.file, file.read(8)).slice(first, len(self.rows)).collect()
        raw = RawTable(
            from_memory(frame, origin).frame,
            origin,
            lambda row: f"row {first + row + 1} of {origin}",
            is_typed=True,
        )
        return sources.with_keys(raw, self.file.keys)


def all_fit(paths: list[Path], budget: Budget) -> bool:
    left = budget.for_data
    return all((left := left - _measure(File.at(path, {})).cost) >= 0 for path in paths)


def are_files(source: Any) -> bool:
    """Unlike a pipe, they can be read again, and by another process."""
    paths = source_files(source)
    return bool(paths) and all(path.is_file() for path in paths)


def pieces_of(source: Any, budget: Budget, options: ReadOptions) -> Iterator[Any]:
    """In the table's order. Where they begin and end depends on the files and the budget alone."""
    check_options(options)
    if not are_files(source):
        yield sources.load(source, options)
        return
    for file in (File.at(*found) for found in keyed_files(source)):
        measure = _measure(file)
        length = max(1, int(measure.length * budget.piece / max(measure.cost, 1)))
        if measure.cost <= 1.5 * budget.piece:
            yield file
        elif measure.form == "text":
            yield from _lines_of(file, length, options)
        elif (batches := measure.batches) and batches.largest > _BATCH_PIECES * budget.piece:
            yield from _unpacked_slices(file, batches.heights, length)
        elif measure.form == "columns":
            rows = range(measure.length)
            yield from (Slice(file, rows[start : start + length]) for start in rows[::length])
        else:
            if measure.cost > budget.for_data:
                logging.getLogger("schuss.tables").warning(
                    f"{file.origin} has to be read whole, which may take {in_words(measure.cost)}. "
                    "To keep within the memory budget, save it as Parquet, or as CSV in UTF-8."
                )
            yield file


@dataclass(frozen=True)
class _Measure:
    form: str  # "text", "columns" or "whole"
    length: int  # in bytes of text, or in rows
    cost: int
    batches: arrow_batches.Batches | None = None


def _measure(file: File) -> _Measure:
    if not file.size:  # also a pipe, which must not be peeked into
        return _Measure("whole", 0, 0)
    with file.opened() as stored:
        if sources.reader_for(mark := stored.read(10), _SCANNERS):
            table = _scanned(file, mark)
            rows, width = table.select(pl.len()).collect().item(), len(table.collect_schema())
            is_arrow = re.match(sources.ARROW, mark)
            if batches := arrow_batches.compressed_batches(stored) if is_arrow else None:
                row_size = batches.row_size
            else:
                head = table.head(_GLIMPSED_ROWS).collect()
                row_size = head.estimated_size() / max(head.height, 1)
            cost = int(rows * (COST_OF_CELL * width + 2 * row_size))
            return _Measure("columns", rows, cost, batches)
        glimpse = _unpacked(stored).read(_GLIMPSE)
        length = len(glimpse) * file.size // stored.tell()
    if _ONLY_WHOLE.match(glimpse) or is_json(glimpse):
        return _Measure("whole", length, _COST_IF_UNKNOWN * length)
    cells = len(glimpse) - len(glimpse.translate(None, b",;|\t\n"))
    for_byte = COST_OF_BYTE + COST_OF_CELL * cells / max(len(glimpse), 1)
    return _Measure("text", length, int(length * for_byte))


def _scanned(file: File, mark: bytes) -> pl.LazyFrame:
    return sources.reader_for(mark, _SCANNERS)(file.path, glob=False, hive_partitioning=False)


def _unpacked(stored: IO[bytes]) -> IO[bytes]:
    stored.seek(0)
    unpack = sources.reader_for(stored.read(10), _OPENERS)
    stored.seek(0)
    return unpack(stored) if unpack else stored


def _unpacked_slices(file: File, heights: list[int], length: int) -> Iterator[Slice]:
    with file.opened() as stored:
        table, start = _scanned(file, stored.read(8)), 0
        for height in filter(None, heights):
            for frame in arrow_batches.slices_of(table.slice(start, height), length):
                yield Slice(file, range(start, start + frame.height), frame)
                start += frame.height


def _lines_of(file: File, size: int, options: ReadOptions) -> Iterator[Lines]:
    with file.opened() as stored:
        stream = _unpacked(stored)
        text = stream.read(_HEAD)
        end = cutting.end_of_records(text, _HEAD, ",;|\t") if len(text) == _HEAD else 0
        head = text[: end or None]
        header = delimited.read_header(delimited.to_utf8(head, file.origin), file.origin, options)
        line = header.first_line
        place = sum(map(len, head.splitlines(keepends=True)[: line - 1]))
        for block, is_last in cutting.blocks_of(stream.read, text[place:], size, header.separator):
            where = range(place, place + len(block))
            yield Lines(file, where if stream is stored else block, header, line, is_last)
            place, line = where.stop, line + cutting.count_lines(block)
