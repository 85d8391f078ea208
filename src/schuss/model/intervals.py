"""Conformal prediction intervals, whose width follows the row.

A small model gives each row's typical error, as a product of curves in the prediction and in
single columns. The errors of held-out rows, in units of that, give the interval for any coverage.
Where rows are many, low and high predictions have their own errors, as these are skewed unalike.
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from schuss.encoded import Encoded
from schuss.errors import SchussError

_MOST_BANDS, _ROWS_IN_A_BAND = 8, 500
_MOST_CURVES, _MOST_BINS, _ROWS_IN_A_BIN = 12, 16, 40
_MOST_CELLS = 2_000_000  # of rows by columns, that are searched for curves
_PRIOR_ROWS = 10  # in each bin, with the typical error so far


class Curve(NamedTuple):
    column: int  # among the prediction, the numbers and the codes
    knots: np.ndarray
    log_factors: np.ndarray  # at each knot


@dataclass(frozen=True, eq=False)
class Intervals:
    curves: list[Curve]
    bands: np.ndarray  # the middle prediction of each
    errors: np.ndarray  # (bands, quantiles) of truth less prediction, over the curves' product

    @classmethod
    def fit(
        cls, encoded: Encoded, predicted: np.ndarray, truth: np.ndarray, weight: np.ndarray | None
    ) -> Self:
        """From rows that the learner did not train on."""
        columns, errors = _columns(encoded, predicted), truth - predicted
        rows = np.arange(len(errors))
        scaled = errors.copy()
        for half in (0, 1):  # a row's own error must not shape the curves that scale it
            curves = _fit_curves(columns, errors, rows[1 - half :: 2])
            scaled[half::2] /= _spread(curves, columns)[half::2]
        share = np.ones(len(rows)) if weight is None else weight / weight.max()
        effective = round(share.sum() ** 2 / (share @ share))
        count = min(max(effective // _ROWS_IN_A_BAND, 1), _MOST_BANDS)
        bands = np.array_split(predicted.argsort(kind="stable"), count)
        if len(np.unique(predicted[[band[len(band) // 2] for band in bands]])) < count:
            bands = [rows]  # predictions that are mostly equal do not sort the rows
        gaps = min(effective + 1, _ROWS_IN_A_BAND)
        levels = np.arange(1, gaps) / gaps
        kept = [
            np.quantile(scaled[b], levels, weights=share[b], method="inverted_cdf") for b in bands
        ]
        middles = np.array([np.median(predicted[band]) for band in bands])
        return cls(_fit_curves(columns, errors, rows), middles, np.array(kept))

    def around(self, predicted: np.ndarray, encoded: Encoded, coverage: float) -> np.ndarray:
        """Lower and upper ends, of shape (rows, 2)."""
        if not isinstance(coverage, Real) or not 0 < coverage < 1:
            raise SchussError(
                f"An interval's coverage must lie between 0 and 1, such as 0.9, not {coverage!r}."
            )
        # A new row's error is as likely to fall in any of the gaps between the sorted errors.
        gaps = self.errors.shape[1] + 1
        spare = math.floor(gaps * (1 - coverage) + 1e-9)
        if spare == 0:
            raise SchussError(
                f"This model keeps {gaps - 1} held-out errors, which support a coverage of at "
                f"most {math.floor(1e4 * (1 - 1 / gaps)) / 1e4}, not {coverage}. Ask for less, or "
                "train with more rows or a larger validation_size."
            )
        if spare == 1:
            ends = np.abs(self.errors).max(axis=1, keepdims=True) * [-1, 1]
        else:
            ends = self.errors[:, [spare // 2 - 1, -((spare + 1) // 2)]]
        spread = _spread(self.curves, _columns(encoded, predicted))
        return np.column_stack(
            [predicted + spread * np.interp(predicted, self.bands, end) for end in ends.T]
        )

    def to_state(self) -> dict[str, Any]:
        return vars(self) | {"curves": [curve._asdict() for curve in self.curves]}

    @classmethod
    def from_state(cls, state: dict[str, Any], columns: int) -> Self:
        """`columns` counts the numbers and the codes of an encoded row."""
        curves = [
            Curve(int(each["column"]), _finite(each["knots"]), _finite(each["log_factors"]))
            for each in state["curves"]
        ]
        if not all(0 <= at <= columns and len(knots) == len(logs) for at, knots, logs in curves):
            raise ValueError("the intervals do not match the features")
        bands = _finite(state["bands"])
        errors = _finite(np.ravel(state["errors"])).reshape(len(bands), -1)
        return cls(curves, bands, np.sort(errors))


def _columns(encoded: Encoded, predicted: np.ndarray) -> list[np.ndarray]:
    return [predicted, *encoded.dense.T, *encoded.codes.T]


def _spread(curves: list[Curve], columns: list[np.ndarray]) -> np.ndarray:
    logs = np.zeros(len(columns[0]))
    for curve in curves:
        logs += np.interp(columns[curve.column], curve.knots, curve.log_factors)
    return np.exp(logs)


def _fit_curves(columns: list[np.ndarray], errors: np.ndarray, rows: np.ndarray) -> list[Curve]:
    """Add the curve that most raises the Laplace likelihood, while that is more than chance."""
    rows = rows[:: math.ceil(len(rows) * len(columns) / _MOST_CELLS) or 1]
    count, sizes = min(len(rows) // _ROWS_IN_A_BIN, _MOST_BINS), np.abs(errors[rows])
    if count < 2 or not (cap := np.quantile(sizes, 0.99, method="lower")):
        return []
    sizes = np.minimum(sizes, cap)  # one wild error says little about its bin
    columns = [column[rows] for column in columns]
    bins = [_bins(column, count) for column in columns]
    counts = [np.bincount(each) for each in bins]
    curves: list[Curve] = []
    while len(curves) < _MOST_CURVES:
        left = sizes / _spread(curves, columns)
        left /= left.mean()
        totals = [np.bincount(each, left) for each in bins]
        factors = [
            (t + _PRIOR_ROWS) / (n + _PRIOR_ROWS) for t, n in zip(totals, counts, strict=True)
        ]
        gains = [
            t @ (1 - 1 / f) - n @ np.log(f) - len(n)
            for t, n, f in zip(totals, counts, factors, strict=True)
        ]
        best = int(np.argmax(gains))
        if gains[best] < math.log(len(columns)):
            break
        knots = np.bincount(bins[best], columns[best]) / counts[best]
        # With a geometric mean of 1, curves that were fitted on different rows share a scale.
        logs = np.log(factors[best])
        curves.append(Curve(best, knots, logs - np.average(logs, weights=counts[best])))
    return curves


def _bins(values: np.ndarray, count: int) -> np.ndarray:
    """The bin of each value: one for each of a few values, else of about equally many rows."""
    edges = np.unique(values)
    if len(edges) > count:
        edges = np.sort(values)[np.arange(count) * len(values) // count]
    return np.unique(edges).searchsorted(values, side="right") - 1


def _finite(values: Any) -> np.ndarray:
    array = np.asarray(values, np.float64)
    if array.ndim != 1 or not len(array) or not np.isfinite(array).all():
        raise ValueError("the intervals hold something other than finite numbers")
    return array
