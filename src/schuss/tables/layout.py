"""Where the table lies on its page: below titles and above totals and credits."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import filterfalse, islice, zip_longest

import polars as pl

from schuss.errors import SchussError
from schuss.tables import dates, numbers
from schuss.tables.cells import PADDING, TYPED_GAPS, as_text, clean, shown
from schuss.tables.options import both_ways
from schuss.tables.raw import RawTable, unnamed

Row = Sequence[str]

HEAD_ROWS = 100  # the header is looked for among these
FOOT_ROWS = 20  # and credits among these

_REMARK = re.compile(
    r"[#*©]+ |©|```|-{3,}$|\(\d+ rows?( affected)?\)$|sep=.?$|(copyright|generated|exported) "
    r"|(data )?(sources?|notes?|credits?|quelle|fuente|generated|exported)\s*:",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale|totaal|合計|合计):?", re.IGNORECASE)
_UNIT = re.compile(
    r"[\[(].*[\])]|-|\S{0,5}[/°%²³$£€¥]\S{0,5}|[kmc]?[mgl]|s|min|h|k?wh?|k?pa|hpa|lbs?|ft|mph"
    r"|usd|eur|gbp|chf|pcs|pieces|units|count|years|days|hours|seconds",
    re.IGNORECASE,
)


def filled(row: Row) -> list[str]:
    return [cell for cell in map(clean, row) if cell]


def is_blank(row: Row) -> bool:
    return not any(map(clean, row))


def is_value(cell: str) -> bool:
    return numbers.is_number(cell) or dates.is_date(cell)


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row) for row in rows if not is_blank(row) and not _REMARK.match(row[0]))
    # Weighted, because a short table can have more title lines than rows.
    return max(widths, key=lambda n: widths[n] * (n if widths[n] > 1 else 1), default=1)


def find_header(rows: Sequence[Row], origin: str) -> int:
    """The index of the row that names the columns. At least one row is not blank."""
    occupied = [index for index, row in enumerate(rows) if not is_blank(row)]
    used = sum(not is_blank(column) for column in zip_longest(*rows, fillvalue=""))
    width = min(usual_width(rows), used)
    header = next((i for i in occupied if not _is_title(rows, i, width)), occupied[0])
    if _looks_like_data(rows[header]):
        # A file that starts with a short row must not lose it and take the next for its header.
        above = [index for index in occupied if index < header]
        if above and not _looks_like_data(rows[above[-1]]):
            return above[-1]
        raise SchussError(
            f"The first row of {origin} holds values, not column names: "
            f"{shown(', '.join(rows[header]))}. Add a header, or set {both_ways('header', 0)} to "
            "number the columns. If that row is the header, give its line number as header."
        )
    return header


def _is_title(rows: Sequence[Row], index: int, width: int) -> bool:
    """Whether this row lies above the header. When in doubt, it is the header."""
    cells = filled(rows[index])
    if _REMARK.match(cells[0]) and (len(cells) < width or width == 1):
        return True
    below = list(islice(filterfalse(is_blank, rows[index + 1 :]), 4))
    if not below:
        return False
    set_apart = is_blank(rows[index + 1])
    if len(cells) == 2 and cells[0].endswith(":") and not cells[1].endswith(":"):
        return True  # Exported:, 2024-01-02
    if len(cells) >= width:
        return set_apart and len(filled(below[0])) >= width and _names_values(below)
    if len(cells) == 1 and clean(rows[index][0]):
        return True
    if any(map(is_value, filled(below[0]))):
        return False
    names_groups = len(rows[index]) >= width and len(cells) <= (width + 1) // 2
    is_fuller = len(filled(below[0])) > len(cells)
    return set_apart or (is_fuller and (names_groups or _names_values(below)))


def _names_values(rows: Sequence[Row]) -> bool:
    """Whether the first row is all words, and stands above a column of numbers or dates."""
    if len(rows) < 2 or any(is_value(c) or c.lower() in TYPED_GAPS for c in filled(rows[0])):
        return False
    columns = map(filled, zip(*rows[1:], strict=False))
    return any(cells and all(map(is_value, cells)) for cells in columns)


def _looks_like_data(row: Row) -> bool:
    cells = filled(row)[:50]
    if all(cell.isascii() and cell.isdigit() and len(cell) < 6 for cell in cells):
        start = int(cells[0])
        counted = [int(cell) for cell in cells] == list(range(start, start + len(cells)))
        if counted and (start == 0 or start > 1800):  # pandas' default names, or years
            return False
    values = [cell for cell in cells if numbers.is_number(cell)]
    measured = [cell for cell in values if re.search(r"\d[.,]\d", cell)]
    return len(values) == len(cells) or (
        len(measured) * 2 > len(cells) and measured != sorted(measured, key=lambda c: (len(c), c))
    )


def count_footer(tail: Sequence[Row], head: Sequence[Row], width: int) -> int:
    """How many of the last rows are blank or credits. `head` holds the first rows of data."""
    firsts = [clean(row[0]) for row in head if not is_blank(row[1:])]
    most_words = max((len(cell.split()) for cell in firsts), default=0)
    count, unsure = 0, False
    for seen, row in enumerate(reversed(tail), 1):
        if is_blank(row):
            count, unsure = seen, False
        elif _is_credit(row, width, most_words):
            count = count if unsure else seen
        elif _is_prose(row, head, width):
            unsure = True  # a credit only if a blank row sets it apart from the table
        else:
            break
    return count


def _is_credit(row: Row, width: int, most_words: int) -> bool:
    cells = filled(row)
    if _REMARK.match(cells[0]):
        return len(cells) < width or cells[0] == "```"
    return width > 1 and len(cells) == 1 and len(row[0].split()) > most_words + 2


def _is_prose(row: Row, head: Sequence[Row], width: int) -> bool:
    cells = filled(row)
    if _REMARK.match(cells[0]):
        return True
    if width == 1 or len(row[0].split()) < 2 or is_value(cells[0]):
        return False
    if len(cells) == 1 or len(row) > width:
        return True
    # A sentence may happen to hold as many commas as a row does.
    pairs = zip(map(clean, head[0] if head else ()), map(clean, row), strict=False)
    fitting = [
        cell.lower() in TYPED_GAPS or is_kind(cell)
        for above, cell in pairs
        for is_kind in (numbers.is_number, dates.is_date)
        if is_kind(above)
    ]
    return bool(fitting) and not any(fitting)


def skipped(what: str, where: str, row: Row) -> str:
    return f"Skipped {what} at {where}: {shown(' '.join(filled(row)))}."


def trim(
    table: RawTable,
    lines: pl.Series,
    where: Callable[[int], str],
) -> RawTable:
    """Take out what is not data: blank rows, repeated headers, units, totals, empty margins.

    `lines` numbers the frame's rows, and `where` words such a number for the user.
    """
    frame, notes = table.frame, list(table.notes)
    margins = [
        name
        for index, name in enumerate(frame.columns)
        if name == unnamed(index) and _blank_cells(frame[name]).all()
    ]
    frame = frame.drop(margins) if len(margins) < frame.width else frame
    for what, test in (("blank", _blank_cells), ("repeated header", _header_cells)):
        unwanted = _in_every_column(frame, test)
        if frame.width > 1 and (count := unwanted.sum()):
            first = where(lines.filter(unwanted)[0])
            notes.append(
                f"Skipped a {what} row at {first}."
                if count == 1
                else f"Skipped {count:,} {what} rows, the first at {first}."
            )
            frame, lines = frame.filter(~unwanted), lines.filter(~unwanted)
    if frame.width == 1 and (blank := _blank_cells(frame.to_series())).any():
        first = where(lines.filter(blank)[0])
        notes.append(f"There is one column, so a blank row is a gap. The first is at {first}.")
    if frame.height > 1 and _starts_with_units(frame):
        notes.append(skipped("a row of units", where(lines[0]), _row(frame, 0)))
        frame, lines = frame[1:], lines[1:]
    if frame.height > 1 and _ends_with_totals(frame):
        notes.append(skipped("a row of totals", where(lines[-1]), _row(frame, -1)))
        frame, lines = frame[:-1], lines[:-1]
    return replace(table, frame=frame, locate=lambda row: where(lines[row]), notes=notes)


def _row(frame: pl.DataFrame, index: int) -> list[str]:
    return [clean(as_text(cell) or "") for cell in frame.row(index)]


def _blank_cells(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells.is_null()
    return (cells.str.strip_chars(PADDING) == "").fill_null(True)


def _header_cells(cells: pl.Series) -> pl.Series:
    """Files that were joined end to end carry their headers along."""
    if cells.dtype != pl.String:
        return pl.repeat(False, len(cells), eager=True)
    return cells.str.strip_chars(PADDING).eq_missing(cells.name)


def _in_every_column(frame: pl.DataFrame, test: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Which rows pass the test in all columns. The first column rules out nearly all."""
    passed = test(frame.to_series())
    for index in range(1, frame.width):
        if not passed.any():
            break
        passed &= test(frame.to_series(index))
    return passed


def _starts_with_units(frame: pl.DataFrame) -> bool:
    first = _row(frame, 0)
    if not any(_UNIT.fullmatch(cell) and cell.lower() != "n/a" for cell in first):
        return False
    if frame.width == 1 and first == ["-"]:
        return False
    below = zip(*(_row(frame, index) for index in range(1, min(frame.height, 6))), strict=True)
    over_values = False
    for cell, others in zip(first, below, strict=True):
        others = tuple(other for other in others if other.lower() not in TYPED_GAPS)
        if not cell or not others:
            continue
        if all(map(is_value, others)) and not is_value(cell):
            over_values = True
        elif not re.fullmatch(r"[\[(]\D*[\])]|-", cell):
            return False
    return over_values


def _ends_with_totals(frame: pl.DataFrame) -> bool:
    last = _row(frame, -1)
    label = next((index for index, cell in enumerate(last) if cell), None)
    if frame.width == 1 or label is None or not _TOTAL.fullmatch(last[label]):
        return False
    if is_value(_row(frame, -2)[label]):
        return True
    # Total is also a company: believe the label only if some column adds up.
    return any(_adds_up(cells) for cells in frame.iter_columns())


def _adds_up(cells: pl.Series) -> bool:
    if not numbers.is_number(clean(as_text(cells[-1]) or "")):
        return False
    digits = cells.cast(pl.String).str.extract(f"-?{numbers.DIGITS}", 0)
    for mark in numbers.OTHER_MARK:
        values = digits.str.replace_many(numbers.plain_digits(mark)).cast(pl.Float64, strict=False)
        if values[-1] and math.isclose(values[:-1].sum(), values[-1], rel_tol=1e-3):
            return True
    return False
