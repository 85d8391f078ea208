"""The largest input that is read."""

from schuss.errors import SchussError

COLUMNS = 50_000
CELL_CHARACTERS = 131_072  # also the limit of Python's csv module
WORKBOOK_BYTES = 2 * 1024**3  # once decompressed
SHEET_CELLS = 100_000_000  # in the rectangle around a sheet's values


def check_columns(count: int, origin: str) -> None:
    if count > COLUMNS:
        raise SchussError(
            f"There are {count:,} columns in {origin}, and the limit is {COLUMNS:,}. "
            "If its rows and columns are swapped, transpose it."
        )


def cell_too_long(where: str) -> SchussError:
    return SchussError(
        f"A cell in {where} is longer than the limit of {CELL_CHARACTERS:,} characters. "
        "Shorten it, or look there for a quotation mark that is never closed."
    )
