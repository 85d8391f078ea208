"""Cutting a long text into blocks of whole records, without parsing it."""

from collections.abc import Callable, Iterator

import numpy as np

from schuss.tables import limits
from schuss.tables.records import places_of

_QUOTE, _SPACE = b'" '
_LONGEST_QUOTATION = 4 * limits.CELL_CHARACTERS  # in bytes


def blocks_of(
    read: Callable[[int], bytes], text: bytes, size: int, separator: str
) -> Iterator[tuple[bytes, bool]]:
    """`text` and all that `read` gives after it, in blocks of about `size`; true with the last.

    The last block is never a sliver, so totals and credits are seen beside rows of data.
    """
    wanted = size
    while True:
        while len(text) < 1.5 * wanted and (more := read(int(1.5 * wanted) + 1 - len(text))):
            text += more
        if len(text) < 1.5 * wanted:
            yield text, True
            return
        if end := end_of_records(text, wanted, separator):
            yield text[:end], False
            text, wanted = text[end:], size
        else:
            wanted *= 2


def end_of_records(text: bytes, limit: int, separators: str) -> int:
    """Where the last record that ends before `limit` does so; 0 if none does."""
    newline = b"\n" if b"\n" in text else b"\r"
    last = end = text.rfind(newline, 0, limit)
    if text.find(b'"', 0, max(end, 0)) < 0:
        return end + 1
    codes = np.frombuffer(text, np.uint8, end)
    marks = _quotation_marks(codes, f"{separators}\r\n".encode())
    while (before := int(marks.searchsorted(end))) % 2:
        if last - marks[before - 1] > _LONGEST_QUOTATION:
            return last + 1  # It is never closed, which the reader will report with its line.
        end = text.rfind(newline, 0, marks[before - 1])
    return end + 1


def count_lines(text: bytes) -> int:
    bare_returns = text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0
    return len(places_of(b"\n", text)) + bare_returns


def _quotation_marks(codes: np.ndarray, cell_ends: bytes) -> np.ndarray:
    """The places of those that open and close cells, in turn. A doubled one does both."""
    marks = np.flatnonzero(codes == _QUOTE)
    opening = marks[::2]
    if np.isin(codes[opening[opening > 0] - 1], [*cell_ends, _QUOTE]).all():
        return marks
    text = codes.data  # As in 5" nails, a mark within a bare cell is only a character.

    def starts_cell(at: int) -> bool:
        while at and text[at - 1] == _SPACE and _SPACE not in cell_ends:
            at -= 1
        return not at or text[at - 1] in cell_ends

    kept: list[int] = []
    for at in marks.tolist():
        if len(kept) % 2 or (kept and kept[-1] == at - 1) or starts_cell(at):
            kept.append(at)
    return np.array(kept, np.intp)
