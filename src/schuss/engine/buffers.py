"""The memory that a network's tasks read and write."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from schuss.engine.records import LINE, PANEL, Matrix, aligned_zeros, padded


@dataclass(frozen=True)
class Node:
    """A layer's output for one slice of rows. There is a gradient if anything before it learns."""

    width: int
    values: Matrix
    gradient: Matrix | None = None

    def detached(self) -> "Node":
        return Node(self.width, self.values)

    def columns(self, start: int, width: int) -> "Node":
        """Of a node whose rows are in one piece."""

        def shifted(matrix: Matrix) -> Matrix:
            return matrix._replace(address=matrix.address + 4 * start)

        return Node(width, shifted(self.values), self.gradient and shifted(self.gradient))


class Memory:
    """Owns buffers of `rows` rows, all zero at first, and hands out their addresses."""

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self.widest = PANEL
        self.arrays: list[np.ndarray] = []

    def allocate(self, *shape: int, dtype: type = np.float32) -> int:
        self.arrays.append(aligned_zeros(*shape, dtype=dtype))
        return self.arrays[-1].ctypes.data

    def scratch(self, floats: int) -> int:
        return self.allocate(padded(floats))

    def whole_rows(self, width: int, rows: int | None = None) -> Matrix:
        """Long rows are an odd number of lines apart, to spread a column over the cache's sets."""
        self.widest = max(self.widest, width)
        stride = padded(width) if width <= PANEL else (padded(width) // LINE | 1) * LINE
        return Matrix(self.allocate(rows or self.rows, stride), stride)

    def panels(self, width: int) -> Matrix:
        """Each panel of columns apart from the rest. Were rows in one piece, a thread that owns
        some columns would keep prefetching its neighbour's, and the two would fight over them.
        """
        if width <= PANEL:
            return self.whole_rows(width)
        self.widest = max(self.widest, width)
        spacing = self.rows * PANEL + 2 * LINE
        return Matrix(self.allocate(-(-width // PANEL), spacing), PANEL, spacing)

    def node(self, width: int, has_gradient: bool, *, whole_rows: bool = False) -> Node:
        make = self.whole_rows if whole_rows else self.panels
        return Node(width, make(width), make(width) if has_gradient else None)

    def constant(self, values: np.ndarray, dtype: type = np.float32) -> Matrix:
        """One row that stands for every row."""
        address = self.allocate(padded(values.size), dtype=dtype)
        self.arrays[-1][: values.size] = values.ravel()
        return Matrix(address, 0)

    def filled(self, width: int, value: Any) -> Matrix:
        return self.constant(np.full(width, value))

    def buffer_at(self, address: int) -> range:
        """The addresses of the buffer that holds this one."""
        spans = (range(each.ctypes.data, each.ctypes.data + each.nbytes) for each in self.arrays)
        return next(span for span in spans if address in span)
