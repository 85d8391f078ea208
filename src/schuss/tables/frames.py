"""Tables that are already in memory: frames, arrays, records and dicts of columns."""

import datetime
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from schuss.errors import SchussError
from schuss.tables import limits, numbers
from schuss.tables.cells import TYPED_GAPS, as_text, clean, shown
from schuss.tables.raw import RawTable, column_names
from schuss.tables.rows import flattened

_NATIVE_TYPES: dict[frozenset[type], Any] = {
    frozenset({str}): pl.String,
    frozenset({bool}): pl.Boolean,
    frozenset({int}): pl.Int64,
    frozenset({float}): pl.Float64,
    frozenset({int, float}): pl.Float64,
    frozenset({datetime.date}): pl.Date,
}
_NUMBERS = (float, Decimal, np.floating)


def from_memory(source: Any, origin: str = "the table") -> RawTable:
    header, columns = _columns_of(source)
    names = column_names(header, origin)
    try:
        series = [series_of(values, name) for name, values in zip(names, columns, strict=True)]
    except UnicodeEncodeError as error:
        raise SchussError(f"{shown(error.object)} in {origin} is not valid Unicode.") from error
    for other in series[1:]:
        if len(other) != len(series[0]):
            raise SchussError(
                f"Column {other.name!r} has {len(other):,} values, but {names[0]!r} has "
                f"{len(series[0]):,}. All columns must be equally long."
            )
    return RawTable(pl.DataFrame(series), origin)


def _columns_of(source: Any) -> tuple[Sequence[object], Iterable[Any]]:
    """The column names, and each column's values."""
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.Series) or (hasattr(source, "iloc") and source.ndim == 1):
        source = source.to_frame()
    if isinstance(source, pl.DataFrame):
        source = _unnested(source)
        return source.columns, source.iter_columns()
    if hasattr(source, "iloc"):
        return list(source.columns), (values for _, values in source.items())
    if isinstance(source, Mapping):
        return list(source), source.values()
    if hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__"):
        column_names(getattr(source, "column_names", []), "the table")
        return _columns_of(pl.DataFrame(source))
    if isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source):
        source = list(map(flattened, source))
        keys = list(dict.fromkeys(key for row in source for key in row))
        return keys, ([row.get(key) for row in source] for key in keys)
    if isinstance(source, list | tuple):
        source = np.array(source, dtype=object)
    if isinstance(source, np.ndarray):
        return _columns_of_array(source)
    raise SchussError(
        f"Cannot read a table from {type(source).__name__}. Give a file's path, a pandas, Polars "
        "or Arrow table, a NumPy array, a list of dicts or a dict of columns."
    )


def _columns_of_array(array: np.ndarray) -> tuple[Sequence[object], Iterable[Any]]:
    if array.dtype.names:
        return array.dtype.names, (array[name] for name in array.dtype.names)
    if array.ndim != 2:
        raise SchussError(
            f"A table needs rows of equal length, but this array has the shape {array.shape}. "
            "For a single column, use array.reshape(-1, 1)."
        )
    limits.check_columns(array.shape[1], "the array")
    columns = (array.A if isinstance(array, np.matrix) else array).T
    return [f"x{index}" for index in range(len(columns))], columns


def _unnested(frame: pl.DataFrame) -> pl.DataFrame:
    """Nested records become columns such as `address.city`."""
    while nested := [name for name, dtype in frame.schema.items() if dtype == pl.Struct]:
        inner = [f"{name}.{field}" for name in nested for field in frame[name].struct.fields]
        column_names([*frame.columns, *inner], "the table")
        frame = frame.unnest(nested, separator=".")
    return frame


def series_of(values: Any, name: str) -> pl.Series:
    """One column as numbers, truth values, dates, categories or text."""
    if isinstance(values, pl.Series):
        return _simplified(values.alias(name))
    if hasattr(values, "iloc"):
        return _from_pandas(values, name)
    if isinstance(values, np.ndarray) and values.ndim == 1:
        return _from_numpy(values, name)
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return _simplified(pl.Series(name, values))
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise SchussError(
            f"Column {name!r} is a single {type(values).__name__}, not a list of values. "
            "To give one row, put its dict in a list."
        )
    return _from_objects(list(values), name)


def _from_numpy(values: np.ndarray, name: str) -> pl.Series:
    kind = values.dtype.kind
    if kind not in "biufmM" or np.ma.isMaskedArray(values):
        return _from_objects(values.tolist(), name)
    dtype = {"f": "f8", "m": "m8[us]", "M": "M8[us]"}.get(kind, values.dtype.newbyteorder("="))
    return _simplified(pl.Series(name, np.ascontiguousarray(values, dtype)))


def _from_pandas(values: Any, name: str) -> pl.Series:
    if isinstance(values.dtype, np.dtype):
        return _from_numpy(values.to_numpy(), name)
    if values.dtype.name == "category":
        levels = _from_pandas(values.cat.categories.to_series(), name)
        series = levels.gather(pl.Series(values.cat.codes.to_numpy()).replace(-1, None))
        if levels.dtype.is_numeric():
            return pl.DataFrame({"code": series}).to_struct(name)
        return series.cast(pl.Categorical) if levels.dtype == pl.String else series
    if getattr(values.dtype, "storage", None) == "pyarrow":
        return _simplified(pl.Series(name, values))
    if values.dtype.kind == "M":
        return _from_numpy(values.dt.tz_convert(None).to_numpy(), name)
    return _from_objects(values.to_numpy(dtype=object, na_value=None).tolist(), name)


def _from_objects(values: list[Any], name: str) -> pl.Series:
    types = frozenset(map(type, values)) - {type(None)}
    if types in _NATIVE_TYPES:
        try:
            return pl.Series(name, values, _NATIVE_TYPES[types])
        except (OverflowError, TypeError):
            pass  # integers beyond 64 bits
    texts = list(map(as_text, values))
    if any(issubclass(kind, _NUMBERS) for kind in types) and _could_be_numbers(values):
        # A real 1.234 must not be mistaken for a spelling of 1234.
        for index, (value, text) in enumerate(zip(values, texts, strict=True)):
            if (
                text
                and not isinstance(value, str)
                and re.match(numbers.EITHER_WAY, text.lstrip("-"))
            ):
                texts[index] = text + "0"
    return pl.Series(name, texts, pl.String)


def _could_be_numbers(values: list[Any]) -> bool:
    texts = {clean(value) for value in values if isinstance(value, str)}
    return all(text.lower() in TYPED_GAPS or numbers.is_number(text) for text in texts)


def _simplified(series: pl.Series) -> pl.Series:
    """The many types of Polars, reduced to the few that tables have."""
    dtype = series.dtype
    if dtype in (pl.String, pl.Boolean, pl.Date, pl.Int64, pl.Float64, pl.Categorical):
        return series
    if dtype == pl.Enum:
        return series.cast(pl.Categorical)
    if dtype.is_integer() or (isinstance(dtype, pl.Decimal) and dtype.scale == 0):
        whole = series.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == series.null_count() else series.cast(pl.String)
    if dtype.is_numeric():
        return series.cast(pl.Float64)
    if isinstance(dtype, pl.Datetime):
        if dtype.time_zone:
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return series.cast(pl.Datetime("us"))
    if dtype == pl.Duration:
        return series.dt.total_seconds(fractional=True)
    return _from_objects(series.to_list(), series.name)
