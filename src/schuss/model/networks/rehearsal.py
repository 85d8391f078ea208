"""Made-up rows that remind a network of what the new rows leave out.

A model keeps no training rows, but it knows how common each level and class was, and roughly where
each number lay. Where the new rows have all but left such a region, some of them are moved back
into it and given the old model's answer. Where new rows are, they alone decide.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from schuss.encoded import Encoded
from schuss.features import Layout

_BINS = 6  # for each number
_FEWEST_EXPECTED = 8  # rows, for their absence to mean something
_NEGLECTED_BELOW = 1 / 4  # of the rows expected
_FEWEST_ROWS, _MOST_ROWS = 1_000, 100_000
_TRIES = 2  # for each row, since few of those made up at random belong to a given class


@dataclass(frozen=True)
class Earlier:
    """What is known of the rows that a learner has already learned from."""

    rows: int
    average: np.ndarray  # the share of each class, or the mean value
    layout: Layout
    typical: np.ndarray | None  # a few dense rows that are like them
    was_fast: bool  # whether it was trained with effort="fast"


def absent_classes(average: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Those that no new row has, although some would be expected to."""
    expected = np.flatnonzero(average * len(target) >= _FEWEST_EXPECTED if average.ndim else [])
    return np.setdiff1d(expected, target)


def rehearse(
    new: Encoded,
    target: np.ndarray,
    earlier: Earlier,
    predict: Callable[[Encoded], np.ndarray],
    rng: np.random.Generator,
) -> tuple[Encoded, np.ndarray]:
    """The made-up rows and their targets. `predict` is the old model's."""

    def copies(times: int) -> Encoded:
        count = min(times * max(len(new), _FEWEST_ROWS), _MOST_ROWS)
        return new.take(rng.integers(len(new), size=count))

    def answers(rows: Encoded) -> np.ndarray:
        """A class is drawn from each row's probabilities."""
        output = predict(rows) if len(rows) else target[:0]
        if output.ndim == 1:
            return output
        return (output[:, :-1].cumsum(axis=1) < rng.random((len(output), 1))).sum(axis=1)

    moved = _moved_back(copies(1), new, earlier, rng)
    if not len(absent := absent_classes(earlier.average, target)):
        return moved, answers(moved)
    mixed = _mixed(copies(_TRIES), earlier, rng)
    rows = np.flatnonzero(np.isin(classes := answers(mixed), absent))
    return Encoded.concatenate([moved, mixed.take(rows)]), np.r_[answers(moved), classes[rows]]


def _moved_back(made: Encoded, new: Encoded, earlier: Earlier, rng: np.random.Generator) -> Encoded:
    """Draw the columns that have shifted as they were, and keep the rows where new ones are not."""

    def neglected(old: np.ndarray, bins: np.ndarray) -> np.ndarray:
        expected = old / max(old.sum(), 1) * len(new)
        seen = np.bincount(bins, minlength=len(old))[: len(old)]
        return (expected >= _FEWEST_EXPECTED) & (seen < _NEGLECTED_BELOW * expected)

    is_kept = np.zeros(len(made), bool)
    if (typical := earlier.typical) is not None:
        donors = rng.integers(len(typical), size=len(made))  # whole rows keep their correlations
        for column, values in enumerate(typical.T):
            edges = np.quantile(values, np.linspace(0, 1, _BINS + 1), method="nearest")
            edges[-1] = np.nextafter(edges[-1], np.inf)
            old, now = (edges.searchsorted(x, side="right") for x in (values, new.dense[:, column]))
            if (left := neglected(np.bincount(old), now)).any():
                made.dense[:, column] = values[donors]
                is_kept |= left[old[donors]]
    for column, category in enumerate(earlier.layout.categories):
        if (left := neglected(category.counts, new.codes[:, column])).any():
            made.codes[:, column] = _drawn(category.counts, len(made), rng)
            is_kept |= left[made.codes[:, column]]
    return made.take(np.flatnonzero(is_kept))


def _mixed(made: Encoded, earlier: Earlier, rng: np.random.Generator) -> Encoded:
    """With some of each row's cells, from a few to all, drawn as they were in the old rows."""
    shares = rng.random(len(made))
    for column, values in enumerate(() if earlier.typical is None else earlier.typical.T):
        rows = rng.random(len(made)) < shares
        made.dense[rows, column] = rng.choice(values, rows.sum())
    for column, category in enumerate(earlier.layout.categories):
        rows = rng.random(len(made)) < shares
        made.codes[rows, column] = _drawn(category.counts, rows.sum(), rng)
    return made


def _drawn(counts: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(len(counts), size, p=counts / counts.sum())
