"""JSON Lines, or one JSON array of records."""

import contextlib
import json
import re

import polars as pl

from schuss.errors import SchussError

_BLANK = re.compile(r"\s*")


def is_json(data: bytes) -> bool:
    return re.match(rb'\s*(\[\s*)?\{\s*"', data) is not None


def read_json(data: bytes, origin: str) -> pl.DataFrame | list[dict]:
    with contextlib.suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
        if data.lstrip().startswith(b"{"):
            frame = pl.read_ndjson(data, infer_schema_length=None)
            # Polars turns a number among strings into text, and then 1.234 could mean 1234.
            doubts = frame.select(pl.col(pl.String).str.contains(r"^-?\d{1,3}\.\d{3}$").any())
            if not any(doubt.item() for doubt in doubts):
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
    return records
