"""The mean and the spread of some rows, in a form that merges across chunks."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Moments:
    """Of one number, or of several side by side. Add two to merge them."""

    weight: float  # of all the rows, which is their count if they have no weights
    mean: Any  # a number, or (columns,)
    scatter: Any  # summed products about the mean: a number, or (columns, columns)

    def __add__(self, other: Self) -> Self:
        weight = self.weight + other.weight
        share = other.weight / (weight or 1.0)
        apart = other.mean - self.mean
        between = np.multiply.outer(self.weight * share * apart, apart)
        return type(self)(weight, self.mean + share * apart, self.scatter + other.scatter + between)


def moments_of(values: np.ndarray, weights: np.ndarray | None = None) -> Moments:
    """Of one number, (rows,). Equal values have no scatter at all."""
    if not len(values):
        return Moments(0.0, 0.0, 0.0)
    mean = float(values[0] + np.average(values - values[0], weights=weights))
    squares = np.square(values - mean)
    if weights is None:
        return Moments(len(values), mean, float(squares.sum()))
    return Moments(float(weights.sum()), mean, float((squares * weights).sum()))
