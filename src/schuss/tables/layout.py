"""Where the table lies on its page: below titles and above totals and credits."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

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
_UNIT_SIGN = re.compile(r"[\[(].*[\])]|\S{0,5}[/°%²³$£€¥]\S{0,5}")


def filled(row: Row) -> list[str]:
    return [cell for cell in map(clean, row) if cell]


def is_value(cell: str) -> bool:
    return numbers.is_number(cell) or dates.is_date(cell)


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row) for row in rows if filled(row) and not _REMARK.match(row[0]))
    # Weighted, because a short table can have more title lines than rows.
    return max(widths, key=lambda n: widths[n] * (n if widths[n] > 1 else 1), default=1)


def find_header(rows: Sequence[Row], origin: str) -> int:
    """The index of the row that names the columns. At least one row is not blank."""
    occupied = [index for index, row in enumerate(rows) if filled(row)]
    used = {place for row in rows for place, cell in enumerate(row) if cell.strip()}
    width = min(usual_width(rows), len(used))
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
    row = rows[index]
    cells = filled(row)
    if _REMARK.match(cells[0]) and (len(cells) < width or width == 1):
        return True
    if len(cells) >= width > 1 and not cells[0].endswith(":"):
        return False
    below = next((other for other in rows[index + 1 :] if filled(other)), None)
    if below is None:
        return False
    if not filled(rows[index + 1]) and not any(map(is_value, filled(below))):
        # In a single column the blank may be a gap, unless a name above values follows it.
        return width > 1 or is_value((filled(rows[-1]) or [""])[0])
    if width == 1:
        return False
    if cells[0].endswith(":") and len(cells) <= 2 and not filled(below)[-1].endswith(":"):
        return True
    if len(cells) == 1 and (clean(row[0]) or len(row) < width):
        return True
    # Group names above the column names, or a title with a separator in it.
    sparse = len(cells) <= (width + 1) // 2 and len(cells) < len(filled(below))
    return sparse and not any(map(is_value, filled(below)))


def _looks_like_data(row: Row) -> bool:
    cells = filled(row)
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
    firsts = [clean(row[0]) for row in head if len(filled(row)) > 1]
    most_words = max((len(cell.split()) for cell in firsts), default=0)
    count = 0
    for index in reversed(range(len(tail))):
        cells = filled(tail[index])
        set_apart = any(not filled(row) for row in tail[max(0, index - 3) : index])
        if cells and not _is_credit(tail[index], cells, width, most_words, set_apart):
            break
        count += 1
    return count


def _is_credit(row: Row, cells: list[str], width: int, most_words: int, set_apart: bool) -> bool:
    if _REMARK.match(cells[0]):
        return len(cells) < width or (width == 1 and set_apart) or cells[0] == "```"
    if width == 1 or is_value(cells[0]) or not clean(row[0]):
        return False
    words = len(cells[0].split())
    if len(cells) == 1:
        return (set_apart and words > 1) or words > most_words + 2
    return set_apart and len(row) != width and words > max(1, most_words)


def skipped(what: str, where: str, row: Row) -> str:
    return f"Skipped {what} at {where}: {shown(' '.join(filled(row)))}."


def trim(
    frame: pl.DataFrame,
    lines: pl.Series,
    where: Callable[[int], str],
    outline: RawTable,
) -> RawTable:
    """Take out what is not data: blank rows, repeated headers, units, totals, empty margins.

    `lines` numbers the frame's rows, and `where` words such a number for the user.
    """
    notes = outline.notes
    margins = [
        name
        for index, name in enumerate(frame.columns)
        if name == unnamed(index) and _is_blank(frame[name]).all()
    ]
    frame = frame.drop(margins) if len(margins) < frame.width else frame
    for what, rows in (("blank", _blank_rows), ("repeated header", _header_rows)):
        unwanted = rows(frame)
        if count := unwanted.sum():
            first = where(lines.filter(unwanted)[0])
            notes.append(
                f"Skipped a {what} row at {first}."
                if count == 1
                else f"Skipped {count:,} {what} rows, the first at {first}."
            )
            frame, lines = frame.filter(~unwanted), lines.filter(~unwanted)
    if frame.width == 1 and (blank := _is_blank(frame.to_series())).any():
        first = where(lines.filter(blank)[0])
        notes.append(f"There is one column, so a blank row is a gap. The first is at {first}.")
    if frame.height > 1 and _starts_with_units(frame):
        notes.append(skipped("a row of units", where(lines[0]), _row(frame, 0)))
        frame, lines = frame[1:], lines[1:]
    if frame.height > 1 and _ends_with_totals(frame):
        notes.append(skipped("a row of totals", where(lines[-1]), _row(frame, -1)))
        frame, lines = frame[:-1], lines[:-1]
    return RawTable(frame, outline.origin, lambda row: where(lines[row]), outline.separator, notes)


def _row(frame: pl.DataFrame, index: int) -> list[str]:
    return [clean(as_text(cell) or "") for cell in frame.row(index)]


def _is_blank(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells.is_null()
    return (cells.str.strip_chars(PADDING) == "").fill_null(True)


def _blank_rows(frame: pl.DataFrame) -> pl.Series:
    # In a table of one column, a blank row is how a gap is written.
    blank = pl.repeat(frame.width > 1, frame.height, eager=True)
    for cells in frame.iter_columns():
        if blank.any():
            blank &= _is_blank(cells)
    return blank


def _header_rows(frame: pl.DataFrame) -> pl.Series:
    """Files that were joined end to end carry their headers along."""
    same = pl.repeat(frame.width > 1, frame.height, eager=True)
    for cells in frame.iter_columns():
        if same.any():
            text = cells.cast(pl.String).str.strip_chars(PADDING)
            same &= text.eq_missing(cells.name)
    return same


def _starts_with_units(frame: pl.DataFrame) -> bool:
    first = _row(frame, 0)
    units = [cell for cell in first if cell and cell.lower() not in TYPED_GAPS]
    if not units:
        return frame.width > 1 and "-" in first
    if any(map(is_value, units)):
        return False
    below = zip(*(_row(frame, index) for index in range(1, min(frame.height, 6))), strict=True)
    over_values = 0
    for cell, others in zip(first, below, strict=True):
        others = tuple(other for other in others if other.lower() not in TYPED_GAPS)
        if cell.lower() in TYPED_GAPS or not others:
            continue
        if all(map(is_value, others)):
            over_values += 1
        elif not re.fullmatch(r"[\[(].*[\])]", cell):
            return False  # a real row with a bad number in it, which must be reported
    evident = any(_UNIT_SIGN.fullmatch(cell) for cell in units)
    return over_values > 1 or (over_values == 1 and (evident or (frame.width > 1 and not first[0])))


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
