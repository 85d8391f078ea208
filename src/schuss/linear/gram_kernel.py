"""Centred cross-products of narrow blocks, which BLAS computes at two thirds of the peak."""

import numpy as np

from schuss.engine import host, tiles
from schuss.engine.jit import kernel
from schuss.engine.pointers import at, doubles, floats, prefetch

_LINE = 8  # doubles in a cache line
_TILE_ROWS, _TILE_LINES = host.TILE_ROWS, host.TILE_LINES
_tile = tiles.dense_tile(_TILE_ROWS, _TILE_LINES)


def gram(x: np.ndarray, origin: np.ndarray, y: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Z'Z for Z = scale * [x - origin, y, 1]. `x` may have any strides, and is not copied."""
    size = x.shape[1] + y.shape[1] + 1
    stride = (-(-(size + _TILE_ROWS) // _LINE) | 1) * _LINE  # an odd count of lines avoids aliasing
    depth = max(32, min(128, 3072 // stride))  # a panel stays in the first-level cache
    panel, sums = _aligned_zeros(depth, stride), _aligned_zeros(size + _TILE_ROWS, stride)
    if not x.flags.aligned:
        x = x.copy()
    _add_gram(
        x.ctypes.data, x.itemsize, x.strides[0] // x.itemsize, x.strides[1] // x.itemsize,
        origin, np.ascontiguousarray(y), scale, panel, sums,
    )  # fmt: skip
    return np.where(np.tri(size, dtype=bool), sums[:size, :size], sums[:size, :size].T)


def _aligned_zeros(rows: int, stride: int) -> np.ndarray:
    memory = np.zeros(rows * stride + _LINE)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + rows * stride].reshape(rows, stride)


@kernel
def _pack(
    x: np.ndarray,
    row_step: int,
    column_step: int,
    origin: np.ndarray,
    scale: np.ndarray,
    panel: np.ndarray,
) -> None:
    if column_step == 1:
        for row in range(len(scale)):
            source, factor = at(x, row * row_step), scale[row]
            for column in range(len(origin)):
                panel[row, column] = (source[column] - origin[column]) * factor
    else:
        for column in range(len(origin)):
            source, centre = at(x, column * column_step), origin[column]
            for row in range(len(scale)):
                panel[row, column] = (source[row * row_step] - centre) * scale[row]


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
    width, (most, stride) = len(origin), panel.shape
    size = width + y.shape[1] + 1
    z, out = doubles(panel.ctypes.data), doubles(sums.ctypes.data)
    # The next panel is fetched during the arithmetic, as `runs` stretches of adjacent bytes.
    by_rows = abs(column_step) <= abs(row_step)
    runs, run_step = (most, row_step) if by_rows else (width, column_step)
    run_bytes = (width if by_rows else most) * item_size + 63
    fetches = 1 + runs * (run_bytes // 64) * (2 * _TILE_ROWS * _LINE * _TILE_LINES) // (size * size)

    for first in range(0, len(scale), most):
        depth = min(most, len(scale) - first)
        here, factors = address + first * row_step * item_size, scale[first : first + depth]
        if item_size == 8:
            _pack(doubles(here), row_step, column_step, origin, factors, panel)
        else:
            _pack(floats(here), row_step, column_step, origin, factors, panel)
        for row in range(depth):
            for output in range(y.shape[1]):
                panel[row, width + output] = y[first + row, output] * factors[row]
            panel[row, size - 1] = factors[row]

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
