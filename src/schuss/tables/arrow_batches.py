"""Compressed Arrow files whose record batches are too large to unpack at once.

Polars unpacks a whole batch to give any of its rows, and does not say how large the batches are.
"""

import io
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

import polars as pl

from schuss.scratch import blaming_disk, scratch_folder

_MOST_PASSES = 64  # over a batch, each for some of its columns
_BLOCK, _BUFFER = struct.Struct("<qi4xq"), struct.Struct("<qq")
# The places of fields in the FlatBuffers tables Footer, Message and RecordBatch of Arrow's format.
_BATCHES, _HEADER, _LENGTH, _BUFFERS, _COMPRESSION = 3, 2, 0, 2, 3


class Batches(NamedTuple):
    heights: list[int]
    row_size: float  # in bytes, once unpacked

    @property
    def largest(self) -> float:
        return max(self.heights) * self.row_size


def compressed_batches(file: IO[bytes]) -> Batches | None:
    """From the file's metadata, or None if it is not compressed."""
    end = file.seek(-10, io.SEEK_END)
    file.seek(end - (size := _number("<i", file.read(4), 0)))
    footer = file.read(size)
    heights, most, size = [], 0, 0
    for start, length, _ in _structs(_BLOCK, footer, _field(footer, _follow(footer, 0), _BATCHES)):
        file.seek(start)
        message = file.read(length).removeprefix(b"\xff" * 4)[4:]
        batch = _follow(message, _field(message, _follow(message, 0), _HEADER))
        if not _field(message, batch, _COMPRESSION):
            return None
        heights.append((at := _field(message, batch, _LENGTH)) and _number("<q", message, at))
        if heights[-1] > most:
            most, size = heights[-1], 0
            for offset, stored in _structs(_BUFFER, message, _field(message, batch, _BUFFERS)):
                file.seek(start + length + offset)  # A buffer begins with its size once unpacked.
                size += stored and max(_number("<q", file.read(8), 0), stored)
    return Batches(heights, size / most) if most else None


def slices_of(batch: pl.LazyFrame, height: int) -> Iterator[pl.DataFrame]:
    """The rows, `height` at a time. A few columns at a time are unpacked to a temporary file."""
    names = batch.collect_schema().names()
    step = -(-len(names) // _MOST_PASSES)
    with scratch_folder() as folder, (folder / "batch").open("w+b") as file:

        def spilled(columns: list[str]) -> list[range]:
            places = []
            for rows in batch.select(columns).collect().iter_slices(height):
                rows.write_ipc(buffer := io.BytesIO(), compression="uncompressed")
                with blaming_disk(folder.parent):
                    places.append(
                        range(start := file.tell(), start + file.write(buffer.getvalue()))
                    )
            return places

        def read(place: range) -> pl.DataFrame:
            with blaming_disk(folder.parent):
                file.seek(place.start)
                return pl.read_ipc(file.read(len(place)))

        passes = [spilled(names[at : at + step]) for at in range(0, len(names), step)]
        for places in zip(*passes, strict=True):
            yield pl.DataFrame([cells for place in places for cells in read(place)])


def _number(form: str, data: bytes, at: int) -> int:
    return struct.unpack_from(form, data, at)[0]


def _follow(data: bytes, at: int) -> int:
    return at + _number("<I", data, at)


def _field(data: bytes, table: int, place: int) -> int:
    """Where a field of a FlatBuffers table lies, or 0 if it was left out."""
    index, entry = table - _number("<i", data, table), 4 + 2 * place
    offset = _number("<H", data, index + entry) if entry < _number("<H", data, index) else 0
    return offset and table + offset


def _structs(form: struct.Struct, data: bytes, field: int) -> Iterator[tuple[int, ...]]:
    start = _follow(data, field) + 4
    count = _number("<I", data, start - 4) if field else 0
    return form.iter_unpack(data[start : start + count * form.size])
