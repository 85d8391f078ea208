"""Principal axes, for the `components` feature and for the components of a whole table."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from schuss.features.lookups import usable

_BLOCK_CELLS, _FEWEST_BLOCK_ROWS = 2**18, 1024
_ROUNDING = 1e-12  # an axis with this share of the variance holds nothing else


class Axes(NamedTuple):
    means: np.ndarray  # (width,)
    loadings: np.ndarray  # (count, width)
    variances: np.ndarray  # (count,), falling
    explained: np.ndarray  # (count,) shares of the total variance


def blocks(rows: int, width: int) -> list[slice]:
    """Runs of rows that are worth a product of matrices, and take little memory."""
    height = max(_BLOCK_CELLS // width, _FEWEST_BLOCK_ROWS)
    return [slice(start, start + height) for start in range(0, rows, height)]


def principal_axes(read: Callable[[slice], np.ndarray], rows: int, count: int | None) -> Axes:
    """Up to `count` axes along which the rows vary. Each one's largest loading is positive."""
    origin = read(slice(1))[0]  # sums around a row of the data lose no digits to a large mean
    if rows < len(origin):
        x = read(slice(rows)) - origin
        means = x.mean(axis=0)
        _, lengths, loadings = np.linalg.svd(x - means, full_matrices=False)
        squares = lengths**2
    else:
        means, products = np.zeros(len(origin)), np.zeros((len(origin),) * 2)
        for block in blocks(rows, len(origin)):
            x = read(block) - origin
            means += x.sum(axis=0) / rows
            products += x.T @ x
        rising, columns = np.linalg.eigh(products - rows * np.outer(means, means))
        squares, loadings = rising[::-1], columns.T[::-1]
    kept = np.flatnonzero(squares > _ROUNDING * squares.sum())[:count]
    # Rounded, since the two levels of a category load equally.
    largest = np.abs(loadings[kept]).round(9).argmax(axis=1)
    loadings = loadings[kept] * np.sign(loadings[kept, largest])[:, None]
    return Axes(origin + means, loadings, squares[kept] / (rows - 1), squares[kept] / squares.sum())


def component_steps(columns: Sequence[np.ndarray], count: int) -> tuple[list[Any], float]:
    """The arguments of `weighted_sum` for each component, and their share of the variance."""
    means = np.array([column.mean() for column in columns])
    spreads = np.array([column.std() for column in columns])
    # A column that was constant in training cannot move a component.
    factors = 1 / np.where(spreads > _ROUNDING * np.abs(means), spreads, np.inf)

    def standardised(block: slice) -> np.ndarray:
        return (np.array([column[block] for column in columns]).T - means) * factors

    axes = principal_axes(standardised, len(columns[0]), count)
    weights = (axes.loadings * factors).tolist()
    return [(tuple(means.tolist()), tuple(each)) for each in weights], float(axes.explained.sum())


def weighted_sum(*arguments: Any) -> Any:
    """Of arrays or single numbers, less their centres. The centres and weights come last."""
    *parts, centres, weights = arguments
    terms = zip(parts, centres, weights, strict=True)
    return usable(sum((x - centre) * weight for x, centre, weight in terms))
