"""Matrix products, in blocks that fit the L1 cache.

ReLU, dropout, one-hot codes and images are mostly zeros. Where a block of the left operand is
sparse enough, each row gets a 64-bit mask and only the rows of weights that it names are read.
"""

from typing import Any

from schuss.engine import vectors
from schuss.engine.host import PAIRS_ROWS, SPARSE_BELOW, TILE_LINES, TILE_ROWS
from schuss.engine.jit import helper
from schuss.engine.operations import Operation
from schuss.engine.operations.learning import absorb
from schuss.engine.pointers import at, cell, floats, int64s, panels, prefetch, row, span
from schuss.engine.records import LINE, PANEL, ROW_CHUNK
from schuss.engine.tiles import (
    column_masks,
    count_bits,
    dense_tile,
    row_mask,
    sparse_tile,
    transpose_8_by_8,
)

MOST_CACHED = 100_000  # weights; more than this come from beyond L2, and are requested early
SHORT_ROWS = 4
tall_tile = dense_tile(TILE_ROWS, TILE_LINES)
short_tile = dense_tile(SHORT_ROWS, TILE_LINES)
one_row = sparse_tile(1, PANEL // LINE)
two_rows = sparse_tile(2, PANEL // LINE)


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
    rows: int, lines: int, depth: int, left: Any, right: Any, start: Any, result: Any, upcoming: Any
) -> None:
    """result (rows x lines) = start + left (rows x depth) times right.

    Each operand is a pointer and the stride of its rows. `left` adds the stride of its columns and
    its rows' masks, if it has them. `upcoming` is memory to request, and how much for each row.
    """
    a, a_row, a_step, masks, has_masks = left
    (b, b_row), (s, s_row), (c, c_row), (wanted, pace) = right, start, result, upcoming
    i = 0
    while i < rows:
        remaining = rows - i
        a_i, s_i, c_i = at(a, i * a_row), at(s, i * s_row), at(c, i * c_row)
        if PAIRS_ROWS and remaining >= 2 and (has_masks or remaining < SHORT_ROWS):
            height = 2
            mask = masks[i] | masks[i + 1] if has_masks else low_bits(depth)
            two_rows(lines, mask, a_i, a_row, a_step, b, b_row, s_i, s_row, c_i, c_row)
        elif has_masks or remaining < SHORT_ROWS:
            height = 1
            mask = masks[i] if has_masks else low_bits(depth)
            one_row(lines, mask, a_i, a_row, a_step, b, b_row, s_i, s_row, c_i, c_row)
        else:
            # Two short tiles beat a tall one and two single rows.
            is_short = remaining < TILE_ROWS or remaining // 2 == SHORT_ROWS
            height = SHORT_ROWS if is_short else TILE_ROWS
            for line in range(0, lines, TILE_LINES):
                j, count = line * LINE, min(TILE_LINES, lines - line)
                b_j, s_j, c_j = at(b, j), at(s_i, j), at(c_i, j)
                if is_short:
                    short_tile(count, depth, a_i, a_row, a_step, b_j, b_row, s_j, s_row, c_j, c_row)
                else:
                    tall_tile(count, depth, a_i, a_row, a_step, b_j, b_row, s_j, s_row, c_j, c_row)
        for offset in range(i * pace, (i + height) * pace, LINE):
            prefetch(at(wanted, offset))
        i += height


@helper
def locate(kernel: Any, width: int, k: int, j: int) -> tuple[int, int]:
    """The offset of entry (k, j) of stored weights, and the stride of the rows around it.

    Unless their rows are in one piece, each panel is a matrix as narrow as it can be.
    """
    if kernel.panel == PANEL:
        return k * kernel.stride + j, kernel.stride
    stride = min(PANEL, (width - j + j % PANEL + LINE - 1) // LINE * LINE)
    return j // PANEL * kernel.panel + k * stride + j % PANEL, stride


@Operation
def multiply(task: Any, run: Any, part: Any) -> None:
    """y = extra + x W, or x W' if `transposed`. x has `depth` columns."""
    weights, block, sparse = floats(task.w.address), floats(part.block), int64s(part.sparse)
    all_lines = (part.right - part.left + LINE - 1) // LINE
    for top in range(part.top, part.bottom, ROW_CHUNK):
        rows = min(ROW_CHUNK, part.bottom - top)
        is_far = task.depth * task.width > MOST_CACHED and rows >= LINE
        pace = PANEL * PANEL // rows // LINE * LINE if is_far else 0
        for panel in panels(part):
            left, count = span(part, panel)
            lines = (count + LINE - 1) // LINE
            result = (cell(task.y, top, left), task.y.stride)
            start = (cell(task.extra, 0, left), 0)
            for k in range(0, task.depth, PANEL):
                depth, a = min(PANEL, task.depth - k), cell(task.x, top, k)
                masks = at(int64s(part.masks), k // PANEL * ROW_CHUNK)
                if left == part.left:
                    sparse[k // PANEL] = is_sparse(a, task.x.stride, rows, depth, all_lines)
                    for i in range(rows if sparse[k // PANEL] else 0):
                        masks[i] = row_mask(at(a, i * task.x.stride)) & low_bits(depth)
                if task.transposed:
                    offset, stride = locate(task.w, task.depth, left, k)
                    for i in range(0, lines * LINE, 8):
                        for j in range(0, depth, 8):
                            source = at(weights, offset + i * stride + j)
                            transpose_8_by_8(at(block, j * PANEL + i), PANEL, source, stride)
                    right, following = (block, PANEL), at(weights, offset + task.w.panel)
                else:
                    offset, stride = locate(task.w, task.width, k, left)
                    right = (at(weights, offset), stride)
                    following = at(weights, offset + PANEL * stride)
                operand = (a, task.x.stride, 1, masks, sparse[k // PANEL])
                multiply_block(rows, lines, depth, operand, right, start, result, (following, pace))
                start = result


@Operation
def multiply_narrow(task: Any, run: Any, part: Any) -> None:
    """y = extra + x W' by dot products, where W has a few long rows."""
    for j in range(task.width):
        for i in range(part.top, part.bottom):
            total = row(task.extra, 0)[j]
            for k in range(0, task.depth, PANEL):
                x, w = cell(task.x, i, k), at(row(task.w, j), k)
                total += vectors.dot(min(PANEL, task.depth - k), x, w)
            row(task.y, i)[j] = total


@Operation
def learn(task: Any, run: Any, part: Any) -> None:
    """The gradient x' dy, each block of it handed to the optimiser while it is still in L1."""
    block, sparse = floats(part.block), int64s(part.sparse)
    all_lines = (part.right - part.left + LINE - 1) // LINE
    for first_row in range(part.top - part.top % PANEL, part.bottom, PANEL):
        top = max(first_row, part.top)
        rows = min(first_row + PANEL, part.bottom) - top
        for panel in panels(part):
            left, count = span(part, panel)
            lines = (count + LINE - 1) // LINE
            width = lines * LINE
            offset, stride = locate(task.w, task.width, top, left)
            start, result = (row(task.extra, 0), 0), (block, width)
            for k in range(0, run.rows, PANEL):
                depth, a = min(PANEL, run.rows - k), cell(task.x, k, top)
                masks = at(int64s(part.masks), k)
                if left == part.left:
                    sparse[k // PANEL] = is_sparse(a, task.x.stride, depth, rows, all_lines)
                    for i in range(0, rows if sparse[k // PANEL] else 0, LINE):
                        column_masks(at(masks, i), at(a, i), task.x.stride, depth)
                operand = (a, 1, task.x.stride, masks, sparse[k // PANEL])
                right = (cell(task.dy, k, left), task.dy.stride)
                multiply_block(rows, lines, depth, operand, right, start, result, (block, 0))
                start = result
            pieces, size = (1, rows * width) if stride == width else (rows, width)
            for i in range(pieces):
                absorb(task.tensor, run, offset + i * stride, size, at(block, i * size))
