"""Text files of separated cells: CSV, TSV and their relatives."""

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

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference
_SEPARATORS = "\t;,|"  # a tie goes to the first: cells hold commas more often than tabs


def to_utf8(data: bytes, origin: str) -> bytes:
    """The text as UTF-8, with plain line ends."""
    # Tables are full of symbols, so how messy a text looks says nothing about its encoding.
    readings = from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    text = str(min(readings, key=lambda one: _ENCODINGS.index(one.encoding), default="\0\0"))
    if text[:200].count("\0") > len(text[:200]) // 50 + 1:
        raise SchussError(
            f"{origin} is not a table in a format that Schuss reads. Save it as CSV in UTF-8, "
            "UTF-16 or Windows-1252, or as xlsx, Parquet, Arrow or JSON Lines."
        )
    data = text.encode()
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
    if not any(map(layout.filled, rows)):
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

    frame = _parse_if_regular(body, names, separator, count)
    if frame is None:
        frame, lines = _parse_carefully(_Page(body, separator, origin, first_line), names)
    else:
        lines = pl.int_range(first_line, first_line + count, eager=True)
    return layout.trim(frame, lines, where, RawTable(frame, origin, None, separator, notes))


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

        def lines() -> Iterator[str]:
            nonlocal ended
            yield from map(bytes.decode, stream)
            ended = True

        reader = csv.reader(lines(), delimiter=self.separator, skipinitialspace=True)
        line = start
        try:
            for row in reader:
                if ended:  # only an open quotation makes the reader look past the last line
                    raise SchussError(
                        f"A quotation mark in line {line} of {self.origin} is never closed. "
                        "The file may have been cut off."
                    )
                yield line, start + reader.line_num - 1, row
                line = start + reader.line_num
        except csv.Error:
            raise limits.cell_too_long(f"line {line} of {self.origin}") from None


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
        starts.append(start)
        tail.insert(0, next(csv.reader([line.decode()], delimiter=separator), []))
        end = start - 1
    count = layout.count_footer(tail, head, width)
    footer = enumerate(tail[len(tail) - count :])
    return body[: starts[count]], [(offset, row) for offset, row in footer if layout.filled(row)]


def _parse_if_regular(
    body: bytes, names: list[str], separator: str, lines: int
) -> pl.DataFrame | None:
    """The cells by Polars, or None unless every line is one full row with ordinary quoting."""
    quoted = b'"' in body
    if quoted and re.search(re.escape(separator).encode() + b' +"', body):
        return None
    try:
        frame = _parse(body, names, separator)
    except pl.exceptions.PolarsError:
        return None
    if frame.height != lines:
        return None
    if frame[names[-1]].null_count():  # Polars pads short rows, so count the separators
        found = body.count(separator.encode())
        if quoted:
            within = pl.all().str.count_matches(separator, literal=True).sum()
            found -= sum(frame.select(within).row(0))
        if found != lines * (len(names) - 1):
            return None
    return frame


def _parse(body: bytes, names: list[str], separator: str) -> pl.DataFrame:
    schema = dict.fromkeys(names, pl.String)
    # The line end in front stops Polars from taking the first cell for a compression mark.
    return pl.read_csv(
        b"\n" + body, has_header=False, skip_lines=1, schema=schema, separator=separator
    )


def _parse_carefully(page: _Page, names: list[str]) -> tuple[pl.DataFrame, pl.Series]:
    """Check each record and write it out regularly for Polars. Also gives each row's line."""
    width, lines = len(names), []
    regular = io.StringIO()
    writer = csv.writer(regular, lineterminator="\n")
    for line, _, row in page.records(page.first_line):
        if len(row) != width:
            if layout.filled(row if len(row) < width else row[width:]):
                raise _ragged(row, width, f"Line {line} of {page.origin}", page.separator)
            row = (row + [""] * width)[:width]
        writer.writerow(row)
        lines.append(line)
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
