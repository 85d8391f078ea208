"""From whatever the user gave to a raw table: paths, globs, streams and things in memory."""

import bisect
import bz2
import gzip
import io
import itertools
import lzma
import re
import struct
import sys
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from schuss.errors import SchussError
from schuss.tables.delimited import read_delimited, to_utf8
from schuss.tables.frames import from_memory
from schuss.tables.json_lines import is_json, read_json
from schuss.tables.names import match_names
from schuss.tables.options import ReadOptions
from schuss.tables.paths import Keys, keyed_files
from schuss.tables.raw import RawTable


def _from_zstandard(data: bytes) -> bytes:
    """Python before 3.14 cannot unpack it, so Polars reads each line as one cell."""
    lines = pl.read_csv(
        data, has_header=False, separator="\0", quote_char=None, schema={"line": pl.String}
    )
    return lines.to_series().fill_null("").str.join("\n").item().encode()


# Formats are known by their first bytes, because streams have no names and names can be wrong.
GZIP, BZIP2, XZ = rb"\x1f\x8b", rb"BZh\d1AY&SY", rb"\xfd7zXZ"
PARQUET, ARROW = rb"PAR1[\x00-\x1f]", rb"ARROW1\x00"
_COMPRESSED: dict[bytes, Callable[[bytes], bytes]] = {
    GZIP: gzip.decompress,
    BZIP2: bz2.decompress,
    XZ: lzma.decompress,
    rb"\x28\xb5\x2f\xfd": _from_zstandard,
}
_COLUMNAR: dict[bytes, Callable[[bytes], pl.DataFrame]] = {
    PARQUET: pl.read_parquet,
    ARROW: pl.read_ipc,
    rb"\xff\xff\xff\xff": pl.read_ipc_stream,
}
_ZIP, _OLD_WORKBOOK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
MARKS = (*_COMPRESSED, *_COLUMNAR, _ZIP, _OLD_WORKBOOK)  # of all that is not plain text
_ROW_NUMBERS = ["__null_dask_index__", "__index_level_0__"]  # as Dask and pandas save an index
_DAMAGE = (
    EOFError,
    OSError,
    ValueError,
    NotImplementedError,
    struct.error,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)


class Piece(ABC):
    """Some rows of a file, which can be read by themselves."""

    @property
    @abstractmethod
    def start(self) -> str:
        """Where they begin, in words."""

    @abstractmethod
    def raw(self, options: ReadOptions) -> RawTable: ...


def load(source: Any, options: ReadOptions) -> RawTable:
    if isinstance(source, RawTable):
        return source
    if isinstance(source, Piece):
        return source.raw(options)
    if isinstance(source, str) and source == "-":
        return from_bytes(sys.stdin.buffer.read(), "standard input", options)
    if files := keyed_files(source):
        return joined(
            [with_keys(from_bytes(_contents(f), str(f), options), keys) for f, keys in files]
        )
    if isinstance(source, bytes):
        return from_bytes(source, "the data", options)
    if callable(getattr(source, "read", None)):
        data = source.read()
        return from_bytes(data.encode() if isinstance(data, str) else data, "the stream", options)
    return from_memory(source)


def with_keys(raw: RawTable, keys: Keys) -> RawTable:
    """With the columns that a file's folders stand for, and without a frame's row numbers."""
    frame = raw.frame
    if raw.is_typed and (indexes := [name for name in _ROW_NUMBERS if name in frame.columns]):
        frame = frame.drop(name for name in indexes if frame[name].dtype == pl.Int64)
    for name, value in keys.items():
        if name not in frame.columns:
            frame = frame.with_columns(pl.repeat(value, pl.len(), dtype=pl.String).alias(name))
    return replace(raw, frame=frame)


def _contents(file: Path) -> bytes:
    with naming_the_file(str(file)):
        return file.read_bytes()


@contextmanager
def naming_the_file(origin: str) -> Iterator[None]:
    """Turn a failure to read or unpack a file into an error that names it."""
    try:
        yield
    except SchussError:
        raise
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.errno:
            raise SchussError(f"Cannot read {origin}: {error.strerror}.") from error
        reason = str(error).partition("\n")[0][:200]
        raise SchussError(f"{origin} is damaged or was cut off: {reason!r}.") from error


def from_bytes(data: bytes, origin: str, options: ReadOptions) -> RawTable:
    with naming_the_file(origin):
        if decompress := reader_for(data, _COMPRESSED):
            data = decompress(data)
        if data.startswith(_ZIP):
            data = _unzipped(data, origin)
        if data.startswith((_ZIP, _OLD_WORKBOOK)):
            from schuss.tables.workbook import read_workbook

            return read_workbook(data, origin, options)
        if read := reader_for(data, _COLUMNAR):
            return replace(from_memory(read(data), origin), is_typed=True)
        data = to_utf8(data, origin)
    if is_json(data):
        return from_memory(read_json(data, origin), origin)
    return read_delimited(data, origin, options)


def reader_for(data: bytes, readers: dict[bytes, Any]) -> Any:
    return next((read for mark, read in readers.items() if re.match(mark, data)), None)


def _unzipped(data: bytes, origin: str) -> bytes:
    """The one file in an archive. A workbook is an archive too, and is returned as it is."""
    from schuss.tables.workbook import check_size

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
        if "[Content_Types].xml" in names or "mimetype" in names:
            check_size(archive, origin)
            return data
        if len(names) != 1 or archive.getinfo(names[0]).flag_bits & 1:
            raise SchussError(f"{origin} must hold one file, with no password. Unzip it first.")
        inner = archive.read(names[0])
    if inner.startswith(_ZIP):
        with zipfile.ZipFile(io.BytesIO(inner)) as archive:
            check_size(archive, origin)
    return inner


def joined(parts: list[RawTable]) -> RawTable:
    """Several files end to end, their columns matched by name."""
    first = parts[0]
    if len(parts) == 1:
        return first
    frames = []
    stored: dict[str, tuple[str, str]] = {}
    for part in parts:
        check_stored_alike(stored, stored_kinds(part), part.origin)
        found = match_names(first.frame.schema, part.frame.columns, part.origin)
        match_names(part.frame.schema, first.frame.columns, first.origin)
        frames.append(pl.DataFrame([part.frame[theirs].alias(n) for n, theirs in found.items()]))
    for name in first.frame.columns:
        dtypes = {frame.schema[name] for frame in frames}
        if len(dtypes) > 1 and not all(dtype.is_numeric() for dtype in dtypes):
            frames = [frame.cast({name: pl.String}) for frame in frames]
    starts = [0, *itertools.accumulate(frame.height for frame in frames)]

    def locate(row: int) -> str:
        index = bisect.bisect_right(starts, row) - 1
        return parts[index].where(row - starts[index])

    separators = {part.separator for part in parts}
    return RawTable(
        pl.concat(frames, how="vertical_relaxed"),
        f"{first.origin} and {len(parts) - 1:,} more",
        locate,
        ";" if ";" in separators else first.separator,
        [note for part in parts for note in part.notes],
        any(part.is_workbook for part in parts),
    )


def stored_kinds(table: RawTable) -> dict[str, str]:
    """What a file with types of its own holds in each column that is not empty."""

    def kind(dtype: pl.DataType) -> str:
        if dtype.is_numeric() or dtype.is_temporal():
            return "numbers" if dtype.is_numeric() else "dates"
        return "truth values" if dtype == pl.Boolean else "text"

    columns = table.frame.iter_columns() if table.is_typed else ()
    return {cells.name: kind(cells.dtype) for cells in columns if cells.null_count() < len(cells)}


def check_stored_alike(
    earlier: dict[str, tuple[str, str]], kinds: dict[str, str], origin: str
) -> None:
    """`earlier` gathers each column's kind, and the file that first showed it."""
    for name, kind in kinds.items():
        usual, first = earlier.setdefault(name, (kind, origin))
        if kind != usual:
            raise SchussError(
                f"Column {name!r} holds {kind} in {origin}, but {usual} in {first}. "
                "Write all the files with the same types."
            )
