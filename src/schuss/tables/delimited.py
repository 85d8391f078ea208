"""Text files of separated cells: CSV, TSV and their relatives."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from itertools import groupby, islice

import polars as pl
from charset_normalizer import from_bytes

from schuss.errors import SchussError
from schuss.tables import layout, limits
from schuss.tables.cells import shown
from schuss.tables.options import ReadOptions, both_ways
from schuss.tables.raw import RawTable, column_names
from schuss.tables.trimming import trim

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference
_SEPARATORS = "\t;,|"  # a tie goes to the first: cells hold commas more often than tabs


def to_utf8(data: bytes, origin: str) -> bytes:
    """The text as UTF-8, with plain line ends."""
    # Tables are full of symbols, so how messy a text looks says nothing about its encoding.
    readings = from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    reading = min(readings, key=lambda one: _ENCODINGS.index(one.encoding), default=None)
    if reading is not None:
        is_utf8 = reading.encoding == "utf_8"
        data = data.removeprefix(codecs.BOM_UTF8) if is_utf8 else str(reading).encode()
    if reading is None or data[:200].count(0) > max(1, len(data[:200]) // 5):
        raise SchussError(
            f"{origin} is not a table in a format that Schuss reads. Save it as CSV in UTF-8, "
            "UTF-16 or Windows-1252, or as xlsx, Parquet, Arrow or JSON Lines."
        )
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def read_delimited(data: bytes, origin: str, options: ReadOptions) -> RawTable:
    """Read UTF-8 text whose lines end in a line feed."""

    def where(line: int) -> str:
        return f"line {line} of {origin}"

    separator = (options.get("separator") or _separator_of(data)).replace(r"\t", "\t")
    page = _Page(data, separator, origin)
    start = options.get("header") or 1
    head = list(islice(page.records(start), layout.HEAD_ROWS))
    rows = [row for _, _, row in head]
    if all(map(layout.is_blank, rows)):
        raise SchussError(f"{origin} is empty" + (f" from line {start}." if start > 1 else "."))
    limits.check_columns(max(map(len, rows)), origin)

    if options.get("header") == 0:
        at, header, first_line = -1, [""] * layout.usual_width(rows), 1
    else:
        at = 0 if options.get("header") else layout.find_header(rows, origin)
        header, first_line = rows[at], head[at][1] + 1
    notes = [
        layout.skipped("a title", where(line), row)
        for line, _, row in head[: max(at, 0)]
        if layout.filled(row)
    ]
    names = column_names(header, origin)

    body = data[page.offset_of(first_line) :]
    body, credits = _without_footer(body, rows[at + 1 :], len(names), separator)
    count = body.count(b"\n") + (not body.endswith(b"\n")) if body else 0
    notes += [layout.skipped("a credit", where(first_line + count + n), row) for n, row in credits]

    rest = _Page(body, separator, origin, first_line)
    frame, lines = _parse_if_regular(rest, names, count) or _parse_carefully(rest, names, notes)
    return trim(RawTable(frame, origin, separator=separator, notes=notes), lines, where)


def _separator_of(data: bytes) -> str:
    """The separator under which a table appears: the longest run of equally wide rows."""
    lines = [line[:20_000].decode(errors="ignore") for line in islice(io.BytesIO(data), 40)]

    def table_height(separator: str) -> int:
        try:
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            return 0
        width = layout.usual_width(rows)
        runs = (len(list(run)) for length, run in groupby(rows, len) if length == width > 1)
        return max(runs, default=0)

    heights = {separator: table_height(separator) for separator in _SEPARATORS}
    return max(heights, key=heights.__getitem__) if any(heights.values()) else ","


class _Page:
    """Records by Python's csv module, which is slower than Polars but knows line numbers."""

    def __init__(self, data: bytes, separator: str, origin: str, first_line: int = 1) -> None:
        self.data, self.separator, self.origin = data, separator, origin
        self.first_line = first_line

    def offset_of(self, line: int) -> int:
        return sum(map(len, islice(io.BytesIO(self.data), line - self.first_line)))

    def records(self, start: int) -> Iterator[tuple[int, int, list[str]]]:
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
        line = start
        try:
            for row in reader:
                # Only an open quotation makes the reader look past the last line.
                if ended or (len(spanned) > 1 and not self._is_well_quoted(spanned)):
                    raise SchussError(
                        f"A quotation mark in line {line} of {self.origin} is never closed. "
                        "Close it, or check whether the file was cut off."
                    )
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


def _without_footer(
    body: bytes, head: list[list[str]], width: int, separator: str
) -> tuple[bytes, list[tuple[int, list[str]]]]:
    """The body up to its last row of data, and each credit with its offset in lines from there."""
    end = len(body) - body.endswith(b"\n")
    starts = [len(body)]
    tail: list[list[str]] = []
    while end >= 0 and len(tail) < layout.FOOT_ROWS and body:
        start = body.rfind(b"\n", 0, end) + 1
        line = body[start:end]
        if line.count(b'"') % 2 or len(line) > limits.CELL_CHARACTERS:
            break  # perhaps the end of a cell that spans lines
        if line == b'""' and width == 1:
            break  # a gap that was written on purpose
        starts.append(start)
        tail.insert(0, next(csv.reader([line.decode()], delimiter=separator), []))
        end = start - 1
    count = layout.count_footer(tail, head, width)
    footer = enumerate(tail[len(tail) - count :])
    return body[: starts[count]], [(offset, row) for offset, row in footer if layout.filled(row)]


def _parse_if_regular(
    page: _Page, names: list[str], line_count: int
) -> tuple[pl.DataFrame, pl.Series] | None:
    """The cells by Polars and each row's line, or None unless all rows are full and well quoted."""
    body, separator = page.data, page.separator
    if line_count * (len(names) - 1) > len(body):
        return None  # Polars would pad each of very many blank lines to a full row
    try:
        frame = _parse(body, names, separator)
    except pl.exceptions.PolarsError:
        return None
    if b' "' in body and any(frame.select(pl.all().str.contains('^ +"').any()).row(0)):
        return None  # Polars takes a quotation that follows a space as it stands
    if frame[names[-1]].null_count():  # Polars pads short rows, so count the separators
        within = _count_in_rows(frame, separator).sum() if b'"' in body else 0
        empty = len(re.findall(rb"\n(?=\n)", body)) if frame.height == line_count else 0
        if body.count(separator.encode()) - within != (frame.height - empty) * (len(names) - 1):
            return None
    lines = pl.int_range(page.first_line, page.first_line + frame.height, eager=True)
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
    page: _Page, names: list[str], notes: list[str]
) -> tuple[pl.DataFrame, pl.Series]:
    """Check each record and write it out regularly for Polars. Also gives each row's line."""
    width, lines, blanks = len(names), [], []
    regular = io.StringIO()
    writer = csv.writer(regular, lineterminator="\n")
    for line, _, row in page.records(page.first_line):
        if width > 1 and layout.is_blank(row):
            blanks.append(line)
            continue
        if len(row) != width:
            if layout.filled(row if len(row) < width else row[width:]):
                raise _ragged(row, width, f"Line {line} of {page.origin}", page.separator)
            row = (row + [""] * width)[:width]
        writer.writerow(row)
        lines.append(line)
    if blanks:
        notes.append(
            layout.skipped_rows("blank", len(blanks), f"line {blanks[0]} of {page.origin}")
        )
    return _parse(regular.getvalue().encode(), names, ","), pl.Series(lines, dtype=pl.Int64)


def _ragged(row: list[str], width: int, where: str, separator: str) -> SchussError:
    cause = (
        f"A cell that holds {separator!r} needs quotation marks around it."
        if len(row) > width
        else "The file may have been cut off, or a separator is missing."
    )
    return SchussError(
        f"{where} has {len(row)} cell{'s' * (len(row) != 1)}, but the header has {width}: "
        f"{shown(separator.join(row))}. {cause} If the header or the separator was mistaken, "
        f"set them as in {both_ways('header', 3)} and {both_ways('separator', ';')}."
    )
