"""Centred cross-products of narrow blocks, which BLAS computes at two thirds of the peak."""

from typing import Any

import numpy as np

from schuss.engine import host, tiles
from schuss.engine.jit import helper, kernel
from schuss.engine.pointers import at, doubles, floats, prefetch

_LINE = 8  # doubles in a cache line
_TILE_ROWS, _TILE_LINES = host.TILE_ROWS, host.TILE_LINES
_tile = tiles.dense_tile(_TILE_ROWS, _TILE_LINES)


def gram(x: np.ndarray, origin: np.ndarray, y: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Z'Z for Z = scale * [[x, y'] - origin, 1]. `x` may have any strides, and is not copied."""
    size = len(origin) + 1
    stride = (-(-(size + _TILE_ROWS) // _LINE) | 1) * _LINE  # an odd count of lines avoids aliasing
    depth = max(32, min(128, 3072 // stride))  # a panel stays in the first-level cache
    panel, sums = _aligned_zeros(depth, stride), _aligned_zeros(size + _TILE_ROWS, stride)
    if not x.flags.aligned:
        x = x.copy()
    _add_gram(
        x.ctypes.data, x.itemsize, x.strides[0] // x.itemsize, x.strides[1] // x.itemsize,
        *(np.array(each, np.float64, order="C") for each in (origin, y, scale)), panel, sums,
    )  # fmt: skip
    return np.where(np.tri(size, dtype=bool), sums[:size, :size], sums[:size, :size].T)


def _aligned_zeros(rows: int, stride: int) -> np.ndarray:
    memory = np.zeros(rows * stride + _LINE)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + rows * stride].reshape(rows, stride)


@helper
def _pack(
    x: Any,
    row_step: int,
    column_step: int,
    rows: int,
    columns: int,
    origin: Any,
    scale: Any,
    z: Any,
    stride: int,
) -> None:
    """z = (x - origin) * scale, on pointers."""
    if column_step == 1 and columns >= 16:
        for row in range(rows):
            source, target, factor = at(x, row * row_step), at(z, row * stride), scale[row]
            for column in range(columns):
                target[column] = (source[column] - origin[column]) * factor
    else:
        for column in range(columns):
            source, target, centre = at(x, column * column_step), at(z, column), origin[column]
            for row in range(rows):
                target[row * stride] = (source[row * row_step] - centre) * scale[row]


@kernel
def _add_gram(
    address: int,
    item_size: int,
    row_step: int,
    column_step: int,
    origin: np.ndarray,
    y: np.ndarray,
    scale: np.ndarray,
    panel: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to the lower triangle of `sums`, one panel of rows at a time."""
    width, size, (most, stride) = len(origin) - len(y), len(origin) + 1, panel.shape
    centre, ys = doubles(origin.ctypes.data), doubles(y.ctypes.data)
    z, out = doubles(panel.ctypes.data), doubles(sums.ctypes.data)
    # The next panel is fetched during the arithmetic, as `runs` stretches of adjacent bytes.
    by_rows = abs(column_step) <= abs(row_step)
    runs, run_step = (most, row_step) if by_rows else (width, column_step)
    run_bytes = (width if by_rows else most) * item_size + 63
    fetches = 1 + runs * (run_bytes // 64) * (2 * _TILE_ROWS * _LINE * _TILE_LINES) // (size * size)

    for first in range(0, len(scale), most):
        depth = min(most, len(scale) - first)
        here, by = address + first * row_step * item_size, at(doubles(scale.ctypes.data), first)
        if item_size == 8:
            _pack(doubles(here), row_step, column_step, depth, width, centre, by, z, stride)
        else:
            _pack(floats(here), row_step, column_step, depth, width, centre, by, z, stride)
        y_centre, y_panel = at(centre, width), at(z, width)
        _pack(at(ys, first), np.int64(1), len(scale), depth, len(y), y_centre, by, y_panel, stride)
        for row in range(depth):
            panel[row, size - 1] = by[row]

        ahead, run, offset = here + most * row_step * item_size, 0, 0
        for top in range(0, size, _TILE_ROWS):
            lines = (min(top + _TILE_ROWS, size) + _LINE - 1) // _LINE
            for line in range(0, lines, _TILE_LINES):
                for _ in range(fetches if run < runs else 0):
                    prefetch(doubles(ahead + run * run_step * item_size + offset))
                    run, offset = (run, offset + 64) if offset + 64 < run_bytes else (run + 1, 0)
                corner = at(out, top * stride + line * _LINE)
                _tile(
                    min(_TILE_LINES, lines - line), depth, at(z, top), 1, stride,
                    at(z, line * _LINE), stride, corner, stride, corner, stride,
                )  # fmt: skip
