"""Users' names and values as plain text: safe for a terminal, short, and lined up."""

import re
from collections.abc import Collection, Sequence

# What a terminal would act on: control characters, and those that reorder or break a line.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_BLOCKS, _PLAIN_BLOCKS = " ▁▂▃▄▅▆▇█", " ..:-=+*#"
_LONGEST_BAR = 24


def printable(text: object) -> str:
    """Text on one line, with anything that a terminal would act on spelt out."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def aligned(rows: Sequence[Sequence[str]], right: Collection[int] = (), widest: int = 32) -> str:
    """A table. The columns in `right` are set flush right, and only the last is never cut."""
    from rich.cells import cell_len, set_cell_size  # a Chinese letter takes two cells

    def cut(cell: str) -> str:
        if cell_len(cell) <= widest:
            return cell
        end = cell[-(widest // 6) :]  # where long names tend to differ
        return f"{set_cell_size(cell, widest - 3 - cell_len(end))}...{end}"

    cells = [[*(cut(printable(cell)) for cell in row[:-1]), printable(row[-1])] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(place: int, cell: str) -> str:
        space = " " * (widths[place] - cell_len(cell))
        return space + cell if place in right else cell + space

    return "\n".join("  ".join(map(padded, range(len(row)), row)).rstrip() for row in cells)


def figure(value: float, sign: str = "") -> str:
    """About four digits. A `sign` of "+" shows one on every number."""
    return f"{value:{sign},.0f}" if 9999.5 <= abs(value) < 1e12 else f"{value + 0.0:{sign}.4g}"


def counted(count: int, noun: str, plural: str = "") -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def bar(share: float) -> str:
    return _BLOCKS[-1] * round(_LONGEST_BAR * max(share, 0))


def histogram(counts: Sequence[int]) -> str:
    """A letter for each count, blank only for none."""
    most = max(counts, default=0) or 1
    return "".join(_BLOCKS[-(-8 * count // most)] for count in counts)


def for_encoding(text: str, encoding: str) -> str:
    """The text with bars drawn in ASCII, if the encoding lacks the blocks."""
    if _BLOCKS.encode(encoding, "ignore").decode(encoding) == _BLOCKS:
        return text
    return text.translate(str.maketrans(_BLOCKS, _PLAIN_BLOCKS))
