"""A learner's predictions for training rows that it did not learn from."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np


class HeldOut(NamedTuple):
    rows: np.ndarray  # their places among the training rows
    predictions: np.ndarray  # (rows, classes) probabilities, or (rows,) values

    @classmethod
    def average(cls, parts: Sequence["HeldOut"], shares: Iterable[float]) -> "HeldOut":
        """For each row, the weighted average over the parts that have it."""
        rows = np.unique(np.concatenate([part.rows for part in parts]))
        totals = np.zeros((len(rows), *parts[0].predictions.shape[1:]))
        weights = np.zeros(len(rows))
        for part, share in zip(parts, shares, strict=True):
            places = rows.searchsorted(part.rows)
            totals[places] += share * part.predictions
            weights[places] += share
        return cls(rows, (totals.T / weights).T)
