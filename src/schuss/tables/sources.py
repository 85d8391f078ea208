"""From whatever the user gave to a raw table: paths, globs, streams and things in memory."""

import bisect
import bz2
import gzip
import io
import itertools
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from schuss.errors import SchussError
from schuss.tables.delimited import read_delimited, to_utf8
from schuss.tables.frames import from_memory
from schuss.tables.json_lines import is_json, read_json
from schuss.tables.names import match_names
from schuss.tables.options import ReadOptions
from schuss.tables.paths import source_files
from schuss.tables.raw import RawTable


def _from_zstandard(data: bytes) -> bytes:
    return pl.read_lines(data).to_series().str.join("\n").item().encode()


# Formats are known by their first bytes, because streams have no names and names can be wrong.
_COMPRESSED: dict[bytes, Callable[[bytes], bytes]] = {
    rb"\x1f\x8b": gzip.decompress,
    rb"BZh\d1AY&SY": bz2.decompress,
    rb"\xfd7zXZ": lzma.decompress,
    rb"\x28\xb5\x2f\xfd": _from_zstandard,
}
_COLUMNAR: dict[bytes, Callable[[bytes], pl.DataFrame]] = {
    rb"PAR1[\x00-\x1f]": pl.read_parquet,
    rb"ARROW1\x00": pl.read_ipc,
    rb"\xff\xff\xff\xff": pl.read_ipc_stream,
}
_ZIP, _OLD_WORKBOOK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_DAMAGE = (
    EOFError,
    OSError,
    ValueError,
    NotImplementedError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)


def load(source: Any, options: ReadOptions) -> RawTable:
    if isinstance(source, str) and source == "-":
        return _from_bytes(sys.stdin.buffer.read(), "standard input", options)
    if files := source_files(source):
        return _joined([_from_bytes(_contents(file), str(file), options) for file in files])
    if isinstance(source, bytes):
        return _from_bytes(source, "the data", options)
    if callable(getattr(source, "read", None)):
        data = source.read()
        return _from_bytes(data.encode() if isinstance(data, str) else data, "the stream", options)
    return from_memory(source)


def _contents(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise SchussError(f"Cannot read {file}: {error.strerror}.") from error


def _from_bytes(data: bytes, origin: str, options: ReadOptions) -> RawTable:
    try:
        if decompress := _reader_for(data, _COMPRESSED):
            data = decompress(data)
        if data.startswith(_ZIP):
            data = _unzipped(data, origin)
        if data.startswith((_ZIP, _OLD_WORKBOOK)):
            from schuss.tables.workbook import read_workbook

            return read_workbook(data, origin, options)
        if read := _reader_for(data, _COLUMNAR):
            return from_memory(read(data), origin)
        data = to_utf8(data, origin)
    except SchussError:
        raise
    except _DAMAGE as error:
        reason = str(error).partition("\n")[0][:200]
        raise SchussError(f"{origin} is damaged or was cut off: {reason!r}.") from error
    if is_json(data):
        return from_memory(read_json(data, origin), origin)
    return read_delimited(data, origin, options)


def _reader_for(data: bytes, readers: dict[bytes, Any]) -> Any:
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


def _joined(parts: list[RawTable]) -> RawTable:
    """Several files end to end, their columns matched by name."""
    first = parts[0]
    if len(parts) == 1:
        return first
    frames = []
    for part in parts:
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
