"""Rows as points, for neighbours, segments and components.

Numbers are standardised, and two levels of a category are as far apart as one standard deviation.
Plain one-hots would be farther, and k-means would then split on any column of two levels first.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from schuss.encoded import Encoded
from schuss.errors import SchussError
from schuss.features import Layout
from schuss.features.principal import blocks

MOST_LEVELS = 32  # of a category that get an axis; rarer ones hold little of the variance
FARTHEST = 1e15  # sums of its squares are finite in float32
_HOT = 0.5**0.5  # two levels differ on two axes


def refuse_bags(layout: Layout) -> None:
    for bag in layout.bags:
        raise SchussError(
            f"{bag.name!r} is a bag of tokens, which has no distance. Neighbours, segments and "
            "components take numbers, dates and categories."
        )


def compact_points(encoded: Encoded, *, as_queries: bool = False) -> np.ndarray:
    """The numbers, and then one coordinate for each category, however many levels it has.

    A squared distance is the sum of the squared differences, each held to its `caps`. A query's
    value that has no level of its own matches nothing.
    """
    codes = np.where(encoded.codes == 0, -1, encoded.codes) if as_queries else encoded.codes
    return np.hstack([encoded.dense.clip(-FARTHEST, FARTHEST), codes], dtype=np.float32)


def caps(numbers: int, categories: int) -> np.ndarray:
    return np.repeat(np.array([np.inf, 1], np.float32), [numbers, categories])


@dataclass(frozen=True, eq=False)
class Space:
    """An axis for each number, and for each of a category's commonest levels."""

    layout: Layout

    def __post_init__(self) -> None:
        refuse_bags(self.layout)

    @cached_property
    def names(self) -> tuple[str, ...]:
        pairs = zip(self.layout.categories, self._codes, strict=True)
        levels = (f"{each.name}={each.levels[code]}" for each, codes in pairs for code in codes)
        return (*self.layout.numbers, *levels)

    def points(self, encoded: Encoded, rows: slice | np.ndarray) -> np.ndarray:
        """float64, of shape (rows, axes)."""
        dense = encoded.dense[rows]
        points, first = np.zeros((len(dense), len(self.names))), dense.shape[1]
        points[:, :first] = dense
        for column, codes, levels in zip(
            encoded.codes[rows].T, self._codes, encoded.levels, strict=True
        ):
            axes = np.full(levels, -1)
            axes[codes] = first + np.arange(len(codes))
            shown = np.flatnonzero((own := axes[column]) >= 0)
            points[shown, own[shown]] = _HOT
            first += len(codes)
        return points

    def apply(self, function: Callable[[np.ndarray], np.ndarray], encoded: Encoded) -> np.ndarray:
        """A function of the points, with only some of them in memory at a time."""
        parts = blocks(max(len(encoded), 1), len(self.names))
        return np.concatenate([function(self.points(encoded, part)) for part in parts])

    @cached_property
    def _codes(self) -> list[np.ndarray]:
        def commonest(counts: np.ndarray) -> np.ndarray:
            codes = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
            return np.sort(codes[counts[codes] > 0])

        return [commonest(category.counts) for category in self.layout.categories]
