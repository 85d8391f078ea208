"""Cutting the lines of a text file into cells, with no row lost, padded or swallowed."""

import csv
import io
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np
import polars as pl

from schuss.errors import SchussError
from schuss.tables import layout, limits
from schuss.tables.cells import shown
from schuss.tables.options import both_ways
from schuss.text import counted

_BLOCK = 1 << 18  # bytes, which stay in the cache
# A quotation mark after a backslash that does not end its cell, as it does in "C:\dir\".
_ESCAPED_QUOTE = re.compile(rb'\\"(?! *(?:[\n,;|\t]|\Z))')


def places_of(character: bytes, text: bytes) -> np.ndarray:
    """NumPy searches long text several times quicker than `bytes` does."""
    codes = np.frombuffer(text, np.uint8)
    starts = range(0, len(text) + 1, _BLOCK)
    found = [at + np.flatnonzero(codes[at : at + _BLOCK] == ord(character)) for at in starts]
    return np.concatenate(found)


class Records:
    """Records by Python's csv module, which is slower than Polars but knows line numbers."""

    def __init__(self, data: bytes, separator: str, origin: str, first_line: int = 1) -> None:
        self.data, self.separator, self.origin = data, separator, origin
        self.first_line = first_line

    @cached_property
    def line_count(self) -> int:
        return len(places_of(b"\n", self.data)) + (self.data[-1:] not in b"\n")

    def offset_of(self, line: int) -> int:
        return sum(map(len, islice(io.BytesIO(self.data), line - self.first_line)))

    def from_line(self, start: int) -> Iterator[tuple[int, int, list[str]]]:
        """Each record's first line, last line and cells."""
        stream = io.BytesIO(self.data)
        stream.seek(self.offset_of(start))
        ended = False
        spanned: list[str] = []

        def lines() -> Iterator[str]:
            nonlocal ended
            for text in map(bytes.decode, stream):
                spanned.append(text)
                yield text
            ended = True

        reader = csv.reader(lines(), delimiter=self.separator, skipinitialspace=True)
        line, may_have_escapes = start, b"\\" in self.data
        try:
            for row in reader:
                has_escape = may_have_escapes and _ESCAPED_QUOTE.search("".join(spanned).encode())
                # Only an open quotation makes the reader look past the last line.
                if ended or ((has_escape or spanned[1:]) and not self._is_well_quoted(spanned)):
                    raise _badly_quoted(f"line {line} of {self.origin}", bool(has_escape))
                yield line, start + reader.line_num - 1, row
                line = start + reader.line_num
                spanned.clear()
        except csv.Error:
            raise limits.cell_too_long(f"line {line} of {self.origin}") from None

    def _is_well_quoted(self, lines: list[str]) -> bool:
        """A stray quotation mark must not swallow the rows up to the next one."""
        try:
            next(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return False
        return True


def parse(records: Records, names: list[str], notes: list[str]) -> tuple[pl.DataFrame, pl.Series]:
    """Every cell as text, and each row's line."""
    return _parse_if_regular(records, names) or _parse_carefully(records, names, notes)


def _parse_if_regular(records: Records, names: list[str]) -> tuple[pl.DataFrame, pl.Series] | None:
    """The cells by Polars and each row's line, or None unless all rows are full and well quoted."""
    body, separator, line_count = records.data, records.separator, records.line_count
    if line_count * (len(names) - 1) > len(body):
        return None  # Polars would pad each of very many blank lines to a full row
    try:
        frame = _parse(body, names, separator)
    except pl.exceptions.PolarsError:
        return None
    before_quotes = np.frombuffer(body, np.uint8)[places_of(b'"', body) - 1]
    if ord(" ") in before_quotes and any(frame.select(pl.all().str.contains('^ +"').any()).row(0)):
        return None  # Polars takes a quotation that follows a space as it stands
    if ord("\\") in before_quotes and _ESCAPED_QUOTE.search(body):
        return None  # Polars would drop such marks, or join rows, without a word
    if frame[names[-1]].null_count():  # Polars pads short rows, so count the separators
        within = _count_in_rows(frame, separator).sum() if len(before_quotes) else 0
        empty = len(re.findall(rb"\n(?=\n)", body)) if frame.height == line_count else 0
        if body.count(separator.encode()) - within != (frame.height - empty) * (len(names) - 1):
            return None
    lines = pl.int_range(records.first_line, records.first_line + frame.height, eager=True)
    if frame.height != line_count:
        breaks = _count_in_rows(frame, "\n")
        if frame.height + breaks.sum() != line_count:
            return None
        lines += breaks.cum_sum() - breaks
    return frame, lines


def _count_in_rows(frame: pl.DataFrame, character: str) -> pl.Series:
    counts = pl.all().str.count_matches(character, literal=True).cast(pl.Int64)
    return frame.select(pl.sum_horizontal(counts)).to_series()


def _parse(body: bytes, names: list[str], separator: str) -> pl.DataFrame:
    schema = dict.fromkeys(names, pl.String)
    # The line end in front stops Polars from taking the first cell for a compression mark.
    return pl.read_csv(
        b"\n" + body, has_header=False, skip_lines=1, schema=schema, separator=separator
    )


def _parse_carefully(
    records: Records, names: list[str], notes: list[str]
) -> tuple[pl.DataFrame, pl.Series]:
    """Check each record and write it out regularly for Polars. Also gives each row's line."""
    width, lines, blanks = len(names), [], []
    regular = io.StringIO()
    writer = csv.writer(regular, lineterminator="\n")
    for line, _, row in records.from_line(records.first_line):
        if width > 1 and layout.is_blank(row):
            blanks.append(line)
            continue
        if len(row) != width:
            if layout.filled(row if len(row) < width else row[width:]):
                raise _ragged(row, width, f"Line {line} of {records.origin}", records.separator)
            row = (row + [""] * width)[:width]
        writer.writerow(row)
        lines.append(line)
    if blanks:
        notes.append(
            layout.skipped_rows("blank", len(blanks), f"line {blanks[0]} of {records.origin}")
        )
    return _parse(regular.getvalue().encode(), names, ","), pl.Series(lines, dtype=pl.Int64)


def _badly_quoted(where: str, has_escape: bool) -> SchussError:
    if has_escape:
        return SchussError(
            f"A quotation mark in {where} follows a backslash, which may escape it or may be text. "
            'Save the file with the marks inside cells doubled (""), or as Parquet.'
        )
    return SchussError(
        f"A quotation mark in {where} is never closed. "
        "Close it, or check whether the file was cut off."
    )


def _ragged(row: list[str], width: int, where: str, separator: str) -> SchussError:
    cause = (
        f"A cell that holds {separator!r} needs quotation marks around it."
        if len(row) > width
        else "The file may have been cut off, or a separator is missing."
    )
    return SchussError(
        f"{where} has {counted(len(row), 'cell')}, but the header has {width}: "
        f"{shown(separator.join(row))}. {cause} If the header or the separator was mistaken, "
        f"set them as in {both_ways('header', 3)} and {both_ways('separator', ';')}."
    )
