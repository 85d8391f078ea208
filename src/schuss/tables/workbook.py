"""Spreadsheet workbooks: xlsx, and the older and open formats that Calamine also reads."""

import io
import re
import zipfile
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from schuss.errors import SchussError, did_you_mean
from schuss.tables import layout, limits
from schuss.tables.cells import as_text
from schuss.tables.frames import series_of
from schuss.tables.names import fold, listed
from schuss.tables.options import ReadOptions, both_ways
from schuss.tables.raw import RawTable, column_names
from schuss.tables.trimming import trim

_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?r="([A-Z]+)(\d+)"[^>]*?(?<!/)>')


def check_size(archive: zipfile.ZipFile, origin: str) -> None:
    size = sum(member.file_size for member in archive.infolist())
    if size > limits.WORKBOOK_BYTES:
        raise SchussError(
            f"{origin} is {size / 1024**3:.1f} GB once decompressed, and the limit for a workbook "
            f"is {limits.WORKBOOK_BYTES / 1024**3:.0f} GB. Save the sheet as CSV."
        )
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            _check_extent(archive, name, origin)


def _check_extent(archive: zipfile.ZipFile, sheet: str, origin: str) -> None:
    """One stray value in a far corner makes Calamine allocate every cell up to it."""
    with archive.open(sheet) as member:
        declared = _DIMENSION.search(member.read(4096))
    if declared and _area(*declared.groups()) <= limits.SHEET_CELLS:
        return
    # Formatting alone also stretches the declared extent, so look at the cells themselves.
    column, row = b"A", 1
    for cell in _FILLED_CELL.finditer(archive.read(sheet)):
        column = max(column, cell[1], key=lambda letters: (len(letters), letters))
        row = max(row, int(cell[2]))
    if _area(column, row) > limits.SHEET_CELLS:
        raise SchussError(
            f"A sheet of {origin} has values as far as column {column.decode()} and row {row:,}, "
            f"past the limit of {limits.SHEET_CELLS:,} cells. Clear the stray cells, or save the "
            "table as CSV."
        )


def _area(column: bytes, row: Any) -> int:
    width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(column)))
    return width * int(row)


def read_workbook(data: bytes, origin: str, options: ReadOptions) -> RawTable:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        name = _choose_sheet(book, options.get("sheet"), origin)
        can_merge = b"opendocument" not in data[:100]  # Calamine cannot tell for ods
        sheet = book.get_sheet_by_name(name, load_merged_cells=can_merge)
        grid = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise SchussError(
            f"{origin} cannot be read as a workbook ({error}). It may be damaged or protected by "
            "a password: open it and save it again."
        ) from error
    merged = sheet.merged_cell_ranges if can_merge else []
    return _table_in(grid, merged, f"sheet {name!r} of {origin}", options.get("header"))


def _choose_sheet(book: CalamineWorkbook, wanted: str | int | None, origin: str) -> str:
    names = book.sheet_names
    if wanted is not None:
        known = {str(place): name for place, name in enumerate(names, 1)}
        known |= {fold(name): name for name in names if isinstance(wanted, str)}
        if fold(str(wanted)) not in known:
            raise SchussError(
                f"{origin} has no sheet {wanted!r}. It has {listed(names)}."
                + did_you_mean(wanted, names)
            )
        return known[fold(str(wanted))]
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if len(visible) > 1:  # a cover sheet or a sheet of notes is no rival to a table
        sizes = {name: _size(book, name) for name in visible}
        tables = [name for name in visible if min(sizes[name]) > 1]
        visible = tables or [name for name in visible if min(sizes[name])]
    if len(visible) > 1:
        raise SchussError(
            f"{origin} has several sheets with data: {listed(visible)}. "
            f"Choose one, as in {both_ways('sheet', visible[0])}."
        )
    return (visible or names)[0]


def _size(book: CalamineWorkbook, name: str) -> tuple[int, int]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    return sheet.height, sheet.width


def _table_in(grid: list[list[Any]], merged: list, origin: str, header_row: int | None) -> RawTable:
    def where(row: int) -> str:
        return f"row {row} of {origin}"

    def texts(start: int, rows: int) -> list[list[str]]:
        return [[as_text(cell) or "" for cell in row] for row in grid[start : start + rows]]

    head = texts(0, layout.HEAD_ROWS)
    if all(map(layout.is_blank, head)) or (header_row or 0) > len(grid):
        raise SchussError(f"There is no table in {origin}.")
    at = layout.find_header(head, origin) if header_row is None else header_row - 1
    for (top, left), (bottom, _) in merged:  # a cell that is merged downward is in every row
        if at <= bottom and top < len(grid) and left < len(grid[top]):
            for row in grid[top + 1 : bottom + 1 if top > at else at + 1]:
                row[left] = grid[top][left]
    names = column_names(grid[at] if at >= 0 else [""] * len(grid[0]), origin)

    tail_start = max(at + 1, len(grid) - layout.FOOT_ROWS)
    tail = texts(tail_start, layout.FOOT_ROWS)
    end = len(grid) - layout.count_footer(tail, head[at + 1 :], len(names))
    notes = layout.skipped_lines("title", enumerate(texts(0, max(at, 0)), 1), where)
    notes += layout.skipped_lines("credit", enumerate(texts(end, len(grid)), end + 1), where)
    body = grid[at + 1 : end]
    columns = zip(*body, strict=True) if body else [()] * len(names)
    frame = pl.DataFrame([_column(*pair) for pair in zip(columns, names, strict=True)])
    rows = pl.int_range(at + 2, end + 1, eager=True)
    return trim(RawTable(frame, origin, notes=notes, is_workbook=True), rows, where)


def _column(cells: tuple[Any, ...], name: str) -> pl.Series:
    series = series_of([None if cell == "" else cell for cell in cells], name)
    # A workbook stores every number as a float, so whole numbers are found again here.
    if series.dtype == pl.Float64:
        whole = series.cast(pl.Int64, strict=False)
        return whole if whole.eq_missing(series).all() else series
    return series
