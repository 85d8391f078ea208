"""Weights, stored as the kernels want them, beside their gradient and optimiser state."""

from typing import Any

import numpy as np

from schuss.engine.records import LINE, PANEL, Matrix, aligned_zeros, padded

WEIGHTS, GRADIENT, FIRST, SECOND, AVERAGE = range(5)
# Up to this many outputs, dot products along the inputs beat lines that are mostly padding.
NARROW = 4


class Parameter:
    """An array stored flat. `read` and `write` hide the layout.

    `l1` and `l2` are penalties in the loss. `decays` says whether the optimiser's own weight
    decay and lasso apply. `rate_factor` multiplies its gradient steps.
    """

    def __init__(
        self,
        initial: np.ndarray,
        *,
        l1: float = 0.0,
        l2: float = 0.0,
        decays: bool = True,
        trainable: bool = True,
        rate_factor: float = 1.0,
    ) -> None:
        self.shape = initial.shape
        self.l1, self.l2, self.decays, self.trainable = l1, l2, decays, trainable
        self.rate_factor = rate_factor
        self.size = padded(self.stored_size())
        # Slots a whole number of pages apart would compete for the same cache sets.
        spacing = self.size + (13 * LINE - self.size) % 1024 if self.size > 1024 else self.size
        self.slots = aligned_zeros(5, spacing)
        self.owner: Any = None  # the optimiser whose state is in the slots
        self.write(initial)

    @property
    def is_plain(self) -> bool:
        return not (self.l1 or self.l2) and self.rate_factor == 1

    def stored_size(self) -> int:
        return int(np.prod(self.shape))

    def address(self, slot: int = WEIGHTS) -> int:
        return self.slots[slot].ctypes.data

    @property
    def matrix(self) -> Matrix:
        """A vector stands for every row."""
        return Matrix(self.address(), self.shape[1] if len(self.shape) > 1 else 0)

    def pieces(self, stored: np.ndarray) -> list[tuple[Any, np.ndarray]]:
        """Pairs of an index into the array and the view of one slot that holds those entries."""
        return [(..., stored[: self.stored_size()].reshape(self.shape))]

    def read(self, slot: int = WEIGHTS) -> np.ndarray:
        array = np.empty(self.shape, np.float32)
        for index, view in self.pieces(self.slots[slot]):
            array[index] = view
        return array

    def write(self, array: np.ndarray, slot: int = WEIGHTS) -> None:
        if array.shape != self.shape:
            raise ValueError(f"expected an array of shape {self.shape}, not {array.shape}")
        for index, view in self.pieces(self.slots[slot]):
            view[...] = array[index]

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.slots[WEIGHTS]).all())

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, slots=aligned_zeros(*state["slots"].shape))
        self.slots[...] = state["slots"]


class Kernel(Parameter):
    """A matrix of (inputs, outputs), stored as panels of columns, or transposed if it is narrow."""

    @property
    def is_narrow(self) -> bool:
        return self.shape[1] <= NARROW

    @property
    def stored_rows(self) -> int:
        return self.shape[1] if self.is_narrow else padded(self.shape[0])

    @property
    def matrix(self) -> Matrix:
        if self.is_narrow:
            return Matrix(self.address(), padded(self.shape[0]))
        return Matrix(self.address(), PANEL, PANEL * self.stored_rows)

    def stored_size(self) -> int:
        return self.stored_rows * padded(self.shape[0 if self.is_narrow else 1])

    def pieces(self, stored: np.ndarray) -> list[tuple[Any, np.ndarray]]:
        inputs, outputs = self.shape
        rows = self.stored_rows
        if self.is_narrow:
            return [(..., stored[: self.size].reshape(rows, -1)[:, :inputs].T)]
        pieces = []
        for left in range(0, outputs, PANEL):
            right = min(left + PANEL, outputs)
            panel = stored[left * rows : padded(right) * rows].reshape(rows, -1)
            pieces.append((np.s_[:, left:right], panel[:inputs, : right - left]))
        return pieces
