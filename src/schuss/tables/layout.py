"""Where the table lies on its page: below titles and above totals and credits."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import filterfalse, islice, zip_longest

from schuss.errors import SchussError
from schuss.tables import dates, numbers
from schuss.tables.cells import ODD_SPACES, PADDING, TYPED_GAPS, clean, shown
from schuss.tables.options import both_ways

Row = Sequence[str]

HEAD_ROWS = 100  # the header is looked for among these
FOOT_ROWS = 20  # and credits among these

_BLANKS = PADDING + "".join(ODD_SPACES)
_REMARK = re.compile(
    r"[#*©]+ |©|```|-{3,}$|\(\d+ rows?( affected)?\)$|sep=.?$|(copyright|generated|exported) "
    r"|(data )?(sources?|notes?|credits?|quelle|fuente|generated|exported)\s*:",
    re.IGNORECASE,
)


def filled(row: Row) -> list[str]:
    return [cell for cell in map(clean, row) if cell]


def is_blank(row: Row) -> bool:
    return not "".join(row).strip(_BLANKS)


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
    if _looks_like_data(rows[header], rows[header + 1 :]):
        # A file that starts with a short row must not lose it and take the next for its header.
        above = [index for index in occupied if index < header]
        if above and not is_blank(rows[header - 1]):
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
    below = list(islice(filterfalse(is_blank, rows[index + 1 : index + HEAD_ROWS]), 4))
    if _REMARK.match(cells[0]):  # a comment may hold as many commas as a row does
        has_sequel = bool(below and _REMARK.match(filled(below[0])[0]))
        if len(cells) < width or width == 1 or has_sequel or _names_values(below):
            return True
    if not below:
        return False
    set_apart = is_blank(rows[index + 1])
    if len(cells) == 2 and cells[0].endswith(":") and not cells[1].endswith(":"):
        return True  # Exported:, 2024-01-02
    if len(cells) >= width:
        return set_apart and len(filled(below[0])) >= width and _names_values(below)
    if len(cells) == 1 and clean(rows[index][0]):
        return True
    if _begins_a_sparse_block(rows[index : index + HEAD_ROWS], width):
        return True
    if any(map(is_value, filled(below[0]))):
        return False
    names_groups = len(rows[index]) >= width and len(cells) <= (width + 1) // 2
    is_fuller = len(filled(below[0])) > len(cells)
    return set_apart or (is_fuller and (names_groups or _names_values(below)))


def _begins_a_sparse_block(rows: Sequence[Row], width: int) -> bool:
    """Whether rows that are at least half empty run up to a blank one, above the first full one."""
    full = next((at for at, row in enumerate(rows) if len(filled(row)) * 2 > width), 0)
    return full > 0 and is_blank(rows[full - 1])


def _names_values(rows: Sequence[Row]) -> bool:
    """Whether the first row is all words, and stands above a column of numbers or dates."""
    if len(rows) < 2 or any(is_value(c) or c.lower() in TYPED_GAPS for c in filled(rows[0])):
        return False
    columns = map(filled, zip(*rows[1:], strict=False))
    return any(cells and all(map(is_value, cells)) for cells in columns)


def _looks_like_data(row: Row, below: Sequence[Row]) -> bool:
    """Whether the row has a value wherever the next row has one, and these are no labels."""
    following = next(filterfalse(is_blank, below), row)
    values = []
    for cell, under in zip(map(clean, row[:50]), map(clean, following), strict=False):
        for is_kind in (numbers.is_number, dates.is_date):
            if is_kind(under) and cell:
                if not is_kind(cell):
                    return False
                values.append(cell)
    return bool(values) and not _are_labels(values, alone=len(values) == len(filled(row[:50])))


def _are_labels(values: list[str], *, alone: bool) -> bool:
    """Years, pandas' 0, 1, 2, or a rising scale such as wavelengths beside a named column."""
    if not all(re.match(numbers.PLAIN, value) for value in values):
        return False
    steps = list(map(float, values))
    years = all(step in range(1800, 2101) for step in steps)
    rising = steps == sorted(set(steps))
    return years or steps == list(range(len(steps))) or (rising and len(steps) > 2 and not alone)


def count_footer(tail: Sequence[Row], head: Sequence[Row], width: int) -> int:
    """How many of the last rows are blank or credits. `head` holds the first rows of data."""
    count, unsure = 0, False
    for seen, row in enumerate(reversed(tail), 1):
        if is_blank(row):
            count, unsure = seen, False
        elif _is_credit(row, head, width):
            count = count if unsure else seen
        elif _is_prose(row, head, width):
            unsure = True  # a credit only if a blank row sets it apart from the table
        else:
            break
    return count


def _is_credit(row: Row, head: Sequence[Row], width: int) -> bool:
    cells = filled(row)
    if _REMARK.match(cells[0]):
        return len(cells) < width or cells[0] == "```"
    if width == 1 or len(cells) > 1:
        return False
    words = (len(clean(above[0]).split()) for above in head if not is_blank(above[1:]))
    return len(row[0].split()) > max(words, default=0) + 2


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


def skipped_lines(
    what: str, rows: Iterable[tuple[int, Row]], where: Callable[[int], str]
) -> list[str]:
    """Notes on titles or credits, given each with its number. Many get one note."""
    found = [(where(number), row) for number, row in rows if not is_blank(row)]
    if len(found) > 5:
        return [skipped_rows(what, len(found), found[0][0])]
    return [skipped(f"a {what}", place, row) for place, row in found]


def skipped_rows(what: str, count: int, first: str) -> str:
    if count == 1:
        return f"Skipped a {what} row at {first}."
    return f"Skipped {count:,} {what} rows, the first at {first}."
