"""The rows that a solver goes over: one design in memory, or many parts that lie elsewhere."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from schuss.linear.design import Design


class Parts(Protocol):
    @property
    def rows(self) -> int:
        """Those with a weight above 0."""

    def map(self, function: Callable[..., Any], *shared: Any) -> Iterator[Any]:
        """`function(design, targets, weights, *shared)` for each part, in a fixed order."""


@dataclass(frozen=True)
class OnePart:
    design: Design
    targets: np.ndarray
    weights: np.ndarray | None

    @property
    def rows(self) -> int:
        return len(self.design) if self.weights is None else int(np.count_nonzero(self.weights))

    def map(self, function: Callable[..., Any], *shared: Any) -> Iterator[Any]:
        yield function(self.design, self.targets, self.weights, *shared)


def totals(parts: Parts, function: Callable[..., Any], *shared: Any) -> list[Any]:
    """Of a function that gives several terms."""
    results = parts.map(function, *shared)
    sums = list(next(results))
    for terms in results:
        sums = [total + term for total, term in zip(sums, terms, strict=True)]
    return sums
