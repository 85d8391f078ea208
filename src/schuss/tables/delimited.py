"""Text files of separated cells: CSV, TSV and their relatives."""

import codecs
import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby, islice

from charset_normalizer import from_bytes

from schuss.errors import SchussError
from schuss.tables import layout, limits
from schuss.tables.options import ReadOptions
from schuss.tables.raw import RawTable, column_names
from schuss.tables.records import Records, parse
from schuss.tables.trimming import trim

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference
_SEPARATORS = "\t;,|"  # a tie goes to the first: cells hold commas more often than tabs
_COMMENTS = re.compile(rb"(?:#.*\n){0,2000}")  # instruments and agencies write hundreds of them


def to_utf8(data: bytes, origin: str) -> bytes:
    """The text as UTF-8, with plain line ends."""
    # Tables are full of symbols, so how messy a text looks says nothing about its encoding.
    # The sample is only for judging that. An encoding has to fit all the bytes.
    readings = from_bytes(
        data,
        steps=1,
        chunk_size=8,
        threshold=float("inf"),
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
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


@dataclass(frozen=True)
class Header:
    """What the top of a file says about the rest."""

    separator: str
    names: list[str]
    first_line: int  # of the data
    first_rows: list[list[str]]  # of the data, which credits are told from
    notes: list[str]


def read_delimited(data: bytes, origin: str, options: ReadOptions) -> RawTable:
    """Read UTF-8 text whose lines end in a line feed."""
    header = read_header(data, origin, options)
    body = data[Records(data, header.separator, origin).offset_of(header.first_line) :]
    return read_body(header, body, origin, header.first_line, is_last=True)


def _places_in(origin: str) -> Callable[[int], str]:
    return lambda line: f"line {line} of {origin}"


def read_header(data: bytes, origin: str, options: ReadOptions) -> Header:
    comments = _COMMENTS.match(data)[0].count(b"\n")  # type: ignore[index]
    separator = (options.get("separator") or _separator_of(data, comments)).replace(r"\t", "\t")
    records = Records(data, separator, origin)
    start = options.get("header") or 1
    head = list(islice(records.from_line(start), comments + layout.HEAD_ROWS))
    rows = [row for _, _, row in head]
    if all(map(layout.is_blank, rows)):
        raise SchussError(f"{origin} is empty" + (f" from line {start}." if start > 1 else "."))
    limits.check_columns(max(map(len, rows)), origin)

    if options.get("header") == 0:
        at, header, first_line = -1, [""] * layout.usual_width(rows), 1
    else:
        at = 0 if options.get("header") else layout.find_header(rows, origin)
        header, first_line = rows[at], head[at][1] + 1
    titles = ((line, row) for line, _, row in head[: max(at, 0)])
    notes, below = layout.skipped_lines("title", titles, _places_in(origin)), rows[at + 1 :]
    has_row_names = separator == "\t" or data.startswith(b'"1"', records.offset_of(first_line))
    names = column_names(_as_wide_as(below, header, has_row_names=has_row_names), origin)
    return Header(separator, names, first_line, below, notes)


def read_body(header: Header, body: bytes, origin: str, first_line: int, is_last: bool) -> RawTable:
    """All the records below the header, or those of them that begin at `first_line`."""
    separator, names, where = header.separator, header.names, _places_in(origin)
    is_first = first_line == header.first_line
    notes = [*header.notes] if is_first else []
    footer: list[list[str]] = []
    if is_last:
        body, footer = _without_footer(body, header.first_rows, len(names), separator)
    rest = Records(body, separator, origin, first_line)
    if footer:
        credits = enumerate(footer, first_line + rest.line_count)
        notes += layout.skipped_lines("credit", credits, where)
    frame, lines = parse(rest, names, notes)
    table = RawTable(frame, origin, separator=separator, notes=notes)
    return trim(table, lines, where, is_first, is_last)


def _as_wide_as(below: list[list[str]], header: list[str], *, has_row_names: bool) -> list[str]:
    """The header, if it ends in a spare separator or if, as in R, it does not name row names.

    Unless `has_row_names` allows for them, one cell too many could be a decimal comma.
    """
    widths = {len(row) for row in below if not layout.is_blank(row)}
    if has_row_names and widths == {len(header) + 1} and any(row[-1] for row in below if row):
        return ["", *header]
    width = max(widths, default=len(header))
    return header[:width] if layout.is_blank(header[width:]) else header


def _separator_of(data: bytes, comments: int) -> str:
    """The separator under which a table appears: the longest run of equally wide rows.

    No library's sniffer is used, since each misreads ordinary files: csv.Sniffer and DuckDB those
    with a title and a credit, and CleverCSV those with `Doe, J` between semicolons or tabs.
    """
    sample = islice(io.BytesIO(data), max(comments - 1, 0), comments + 40)
    lines = [line[:20_000].decode(errors="ignore") for line in sample]
    present = [mark for mark in _SEPARATORS if any(mark in line for line in lines)]

    def table_height(separator: str) -> int:
        try:
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            return 0
        width = layout.usual_width(rows)
        runs = (len(list(run)) for length, run in groupby(rows, len) if length == width > 1)
        return max(runs, default=0)

    heights = {separator: table_height(separator) for separator in present}
    return max(heights, key=heights.__getitem__) if any(heights.values()) else ","


def _without_footer(
    body: bytes, head: list[list[str]], width: int, separator: str
) -> tuple[bytes, list[list[str]]]:
    """The body up to its last row of data, and the blank rows and credits after it."""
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
    return body[: starts[count]], tail[len(tail) - count :]
