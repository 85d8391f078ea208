"""The records through which Python describes a network to compiled code."""

import math
from typing import NamedTuple

import numpy as np

LINE = 16  # floats in a cache line
PANEL = 64  # a block of weights is PANEL x PANEL floats: half of a small L1 cache
ROW_CHUNK = 128  # rows that pass through one block of weights before the next is loaded
CURVES = 3  # outputs of a piecewise-linear map

# How threads divide a task.
ROWS, COLUMNS, ONE_PART, EVERY_PART = range(4)
# The types in which rows of numbers are read in place.
SOURCE_TYPES = (np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.uint8))
FLOAT32, FLOAT64, UINT8 = range(3)


def record(integers: str = "", reals: str = "", **nested: np.dtype) -> np.dtype:
    fields = [(name, "i8") for name in integers.split()] + [(name, "f8") for name in reals.split()]
    return np.dtype([*fields, *nested.items()], align=True)


# Rows of floats, `stride` apart. Each PANEL columns start `panel` floats after the last, so a
# matrix whose `panel` is PANEL has its rows in one piece.
MATRIX = record("address stride panel")

# One trainable parameter: the addresses of its five slots, and how it is regularised. `squares` is
# the address of the squared norm that clips its gradient, or 0. A `direct` table takes plain
# gradient steps row by row, with no pass over the rest.
TENSOR = record(
    "weights gradient first second average squares direct", "l1 l2 decay lasso rate_factor"
)

# One operation on a region of `rows` x `width`; rows = 0 stands for the rows of the batch.
# x is the input and y the output; dx and dy are their gradients; w is weights or a constant row.
TASK = record(
    "operation split grain owner rows width "
    # The length of a product's sums or of a lookup, and the input column where a lookup starts.
    "depth first_column "
    # The position of an activation or a loss in its list.
    "formula "
    # Settings of single operations, which describe them.
    "transposed in_place class_indices has_bias uses_batch of_gradient restarts skipped edges "
    "salt threshold",
    "parameter scale",
    **dict.fromkeys(["x", "y", "dx", "dy", "w", "extra"], MATRIX),
    tensor=TENSOR,
)

# Tasks [first, last) run in `parts` pieces that need nothing from one another.
STAGE = record("first last parts")

# The region that one thread is working on, and its scratch memory.
PART = record(
    "tasks top bottom left right block masks sparse temporary", padding=np.dtype((np.int64, 8))
)

# Everything that all tasks share.
RUN = record(
    # The plan. Stages before `step_stages` run for each slice of a batch; the rest end the step.
    "stages parts step_stages all_stages batch_size slice_size row_losses accumulates is_fused "
    # The data: `order` lists `total` row numbers, and strides are in bytes.
    "order total numbers numbers_end numbers_type row_bytes column_bytes codes code_columns "
    "starts columns values targets target_columns weights outputs output_columns losses schedule "
    # The optimiser.
    "rule seed "
    # Where the run is. `chosen` points to the slice's row numbers.
    "position chosen rows batch_rows batch_offset step bad_row",
    "share_1 share_2 epsilon clip_value clip_norm shrinkage "
    "rate corrected_rate average_share rate_total settled_total arrears penalty",
)


class Matrix(NamedTuple):
    """The value of a MATRIX record."""

    address: int
    stride: int
    panel: int = PANEL


def padded(count: int) -> int:
    return -(-count // LINE) * LINE


def aligned_zeros(*shape: int, dtype: np.dtype | type = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, with room after them for a vector load to overrun."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64 + 4 * PANEL, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)
