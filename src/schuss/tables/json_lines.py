"""JSON Lines, or one JSON value that holds a table."""

import contextlib
import json
import re

import polars as pl

from schuss.errors import SchussError

_BLANK = re.compile(r"\s*")


def is_json(data: bytes) -> bool:
    return re.match(rb'\s*(\[\s*)?\{\s*"', data) is not None


def read_json(data: bytes, origin: str) -> pl.DataFrame | list[dict] | dict:
    with contextlib.suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
        if data.lstrip().startswith(b"{"):
            frame = pl.read_ndjson(data, infer_schema_length=None)
            # Polars turns a number among strings into text, and then 1.234 could mean 1234.
            doubts = frame.select(pl.col(pl.String).str.contains(r"^-?\d{1,3}\.\d{3}$").any())
            if frame.height > 1 and not any(doubt.item() for doubt in doubts):
                return frame
    # Python's reader is slower, but it takes the NaN that Python writes, and names a bad line.
    text, decoder, records = data.decode(), json.JSONDecoder(), []
    start = _BLANK.match(text).end()  # type: ignore[union-attr]
    try:
        while start < len(text):
            record, end = decoder.raw_decode(text, start)
            records += record if isinstance(record, list) else [record]
            start = _BLANK.match(text, end).end()  # type: ignore[union-attr]
    except (ValueError, RecursionError) as error:
        raise SchussError(f"{origin} is not valid JSON Lines: {error}.") from error
    if not all(isinstance(record, dict) for record in records):
        raise SchussError(f"Each record of {origin} must be a JSON object.")
    return (_table_within(records[0]) if len(records) == 1 else None) or records


def _table_within(document: dict) -> list[dict] | dict | None:
    """The records or columns of an object that is a whole table, and not one of its rows."""
    values = list(document.values())
    if len(values) == 1 and isinstance(values[0], list):  # {"data": [{...}, {...}]}
        return values[0] if all(isinstance(row, dict) for row in values[0]) else None
    if all(isinstance(value, dict) and all(map(str.isdigit, value)) for value in values):
        rows = dict.fromkeys(row for value in values for row in value)  # as pandas writes it
        return {name: [cells.get(row) for row in rows] for name, cells in document.items()}
    if all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return document
    return None
