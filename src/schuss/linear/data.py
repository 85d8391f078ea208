"""The rows that a solver fits: in memory, or in many parts that lie elsewhere."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from schuss.linear.design import ALL, Design, Rows
from schuss.linear.moments import DesignMoments


class Parts(Protocol):
    """Rows that can be read in passes. `Data` is the case of one part."""

    @property
    def rows(self) -> int:
        """Those with a weight above 0."""

    def map(self, function: Callable[..., Any], *shared: Any) -> Iterator[Any]:
        """`function(data, *shared)` for each part, in a fixed order."""


class Data(NamedTuple):
    """A design with its targets and weights."""

    design: Design
    targets: np.ndarray  # (outputs, rows), finite float64; for classes, see `class_targets`
    weights: np.ndarray | None = None  # (rows,), not negative; None means ones

    @property
    def rows(self) -> int:
        return len(self.design) if self.weights is None else int(np.count_nonzero(self.weights))

    @property
    def total_weight(self) -> float:
        """A penalty on the mean loss is multiplied by this."""
        return len(self.design) if self.weights is None else float(self.weights.sum())

    def row_weights(self) -> np.ndarray:
        return np.ones(len(self.design)) if self.weights is None else self.weights

    def weighted(self, values: np.ndarray) -> np.ndarray:
        return values if self.weights is None else values * self.weights

    def null_intercepts(self) -> np.ndarray:
        """(outputs,) the least-squares intercepts for coefficients of zero."""
        return self.weighted(self.targets).sum(axis=1) * (self.design.intercept / self.total_weight)

    def moments(self, rows: Rows = ALL) -> DesignMoments:
        return DesignMoments.of(*self, rows)

    def take(self, rows: Rows) -> "Data":
        weights = None if self.weights is None else self.weights[rows]
        return Data(self.design.take(rows), self.targets[:, rows], weights)

    def map(self, function: Callable[..., Any], *shared: Any) -> Iterator[Any]:
        yield function(self, *shared)


def class_targets(codes: np.ndarray, classes: int) -> np.ndarray:
    """0/1 targets from class indices: one row of them for two classes, else one for each."""
    if classes == 2:
        return codes[None].astype(np.float64)
    return (codes == np.arange(classes)[:, None]).astype(np.float64)
