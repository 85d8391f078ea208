"""Matrix products, in blocks that fit the L1 cache.

ReLU, dropout, one-hot codes and images are mostly zeros. Where a block of the left operand is
sparse enough, each row gets a 64-bit mask and only the rows of weights that it names are read.
"""

from typing import Any

from schuss.engine import vectors
from schuss.engine.host import SPARSE_BELOW, TILE_LINES, TILE_ROWS
from schuss.engine.jit import helper
from schuss.engine.operations import Operation
from schuss.engine.operations.learning import absorb
from schuss.engine.pointers import at, floats, int64s, row
from schuss.engine.records import LINE, PANEL, ROW_CHUNK
from schuss.engine.tiles import (
    column_masks,
    count_bits,
    dense_tile,
    row_mask,
    sparse_row,
    transpose_8_by_8,
)

SHORT_ROWS = 4
tall_tile = dense_tile(TILE_ROWS, TILE_LINES)
short_tile = dense_tile(SHORT_ROWS, TILE_LINES)
one_row = sparse_row(PANEL // LINE)


@helper
def low_bits(count: int) -> int:
    return -1 if count >= 64 else (1 << count) - 1


@helper
def is_sparse(a: Any, stride: int, rows: int, columns: int, lines: int) -> bool:
    """Judge a block by two of its rows. A wrong guess costs time and changes no result."""
    used = low_bits(columns)
    nonzero = count_bits(row_mask(a) & used) + count_bits(
        row_mask(at(a, rows // 2 * stride)) & used
    )
    # A row of fewer lines has too few independent sums to keep the core busy.
    return nonzero * (PANEL // LINE) < 2 * SPARSE_BELOW * columns * min(lines, PANEL // LINE)


@helper
def multiply_block(
    rows: int,
    lines: int,
    depth: int,
    a: Any,
    a_row: int,
    a_step: int,
    b: Any,
    b_row: int,
    c: Any,
    c_row: int,
    zeros: Any,
    fresh: bool,
    masks: Any,
    sparse: int,
    upcoming: Any,
) -> None:
    """C (rows x lines) gains A (rows x depth) times B, or is set to it if `fresh`."""
    s, s_row = (zeros, 0) if fresh else (c, c_row)
    i = 0
    while i < rows:
        left = rows - i
        a_i, s_i, c_i = at(a, i * a_row), at(s, i * s_row), at(c, i * c_row)
        if sparse or left < SHORT_ROWS:
            height = 1
            mask = masks[i] if sparse else low_bits(depth)
            if mask != 0 or fresh:
                one_row(lines, mask, a_i, a_step, b, b_row, s_i, c_i)
        else:
            # Two short tiles beat a tall one and two single rows.
            height = SHORT_ROWS if left < TILE_ROWS or left // 2 == SHORT_ROWS else TILE_ROWS
            for line in range(0, lines, TILE_LINES):
                j, count = line * LINE, min(TILE_LINES, lines - line)
                b_j, s_j, c_j = at(b, j), at(s_i, j), at(c_i, j)
                if height == TILE_ROWS:
                    tall_tile(count, depth, a_i, a_row, a_step, b_j, b_row, s_j, s_row, c_j, c_row)
                else:
                    short_tile(count, depth, a_i, a_row, a_step, b_j, b_row, s_j, s_row, c_j, c_row)
        i += height


@helper
def locate(task: Any, stored_width: int, k: int, j: int) -> tuple[int, int]:
    """The offset of entry (k, j) of a stored matrix, and the stride of its panel's rows."""
    start = j - j % task.panel
    stride = min(task.panel, (stored_width - start + LINE - 1) // LINE * LINE)
    return start * task.w.stride + k * stride + j - start, stride


@Operation
def multiply(task: Any, run: Any, part: Any) -> None:
    """y = x W, or x W' if `choice`. x has `depth` columns, and W is stored in `w.stride` rows."""
    weights, block, zeros = floats(task.w.address), floats(part.block), row(task.extra, 0)
    sparse = int64s(part.sparse)
    for top in range(part.top, part.bottom, ROW_CHUNK):
        rows = min(ROW_CHUNK, part.bottom - top)
        left = part.left
        while left < part.right:
            right = min(part.right, left - left % PANEL + PANEL)
            lines = (right - left + LINE - 1) // LINE
            for k in range(0, task.depth, PANEL):
                depth = min(PANEL, task.depth - k)
                a = at(row(task.x, top), k)
                masks = at(int64s(part.masks), k // PANEL * ROW_CHUNK)
                if left == part.left:
                    all_lines = (part.right - left + LINE - 1) // LINE
                    sparse[k // PANEL] = is_sparse(a, task.x.stride, rows, depth, all_lines)
                    for i in range(rows if sparse[k // PANEL] else 0):
                        masks[i] = row_mask(at(a, i * task.x.stride)) & low_bits(depth)
                if task.choice:
                    offset, stride = locate(task, task.depth, left, k)
                    for i in range(0, lines * LINE, 8):
                        for j in range(0, depth, 8):
                            source = at(weights, offset + i * stride + j)
                            transpose_8_by_8(at(block, j * PANEL + i), PANEL, source, stride)
                    b, b_row = block, PANEL
                else:
                    offset, b_row = locate(task, task.width, k, left)
                    b = at(weights, offset)
                multiply_block(
                    rows, lines, depth, a, task.x.stride, task.first + 1, b, b_row,
                    at(row(task.y, top), left), task.y.stride,
                    zeros, k == 0, masks, sparse[k // PANEL], b,
                )  # fmt: skip
            left = right


@Operation
def multiply_narrow(task: Any, run: Any, part: Any) -> None:
    """y = x W' by dot products, where W has a few long rows."""
    for i in range(part.top, part.bottom):
        for j in range(task.width):
            row(task.y, i)[j] = vectors.dot(task.depth, row(task.x, i), row(task.w, j))


@Operation
def learn(task: Any, run: Any, part: Any) -> None:
    """The gradient x' dy, each block of it handed to the optimiser while it is still in L1."""
    block, zeros, sparse = floats(part.block), row(task.extra, 0), int64s(part.sparse)
    for top in range(part.top, part.bottom, PANEL):
        rows = min(PANEL, part.bottom - top)
        left = part.left
        while left < part.right:
            right = min(part.right, left - left % PANEL + PANEL)
            lines = (right - left + LINE - 1) // LINE
            width = lines * LINE
            for k in range(0, run.rows, PANEL):
                depth = min(PANEL, run.rows - k)
                a, masks = at(row(task.x, k), top), at(int64s(part.masks), k)
                if left == part.left:
                    all_lines = (part.right - left + LINE - 1) // LINE
                    sparse[k // PANEL] = is_sparse(a, task.x.stride, depth, rows, all_lines)
                    for i in range(0, rows if sparse[k // PANEL] else 0, LINE):
                        column_masks(at(masks, i), at(a, i), task.x.stride, depth)
                b = at(row(task.dy, k), left)
                multiply_block(
                    rows, lines, depth, a, task.first + 1, task.x.stride, b, task.dy.stride,
                    block, width, zeros, k == 0, masks, sparse[k // PANEL], b,
                )  # fmt: skip
            offset, stride = locate(task, task.width, top, left)
            pieces, size = (1, rows * width) if stride == width else (rows, width)
            for i in range(pieces):
                absorb(task.tensor, run, offset + i * stride, size, at(block, i * size))
            left = right
