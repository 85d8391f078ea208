"""Least-squares residuals and gradients with about six more digits than float64 gives.

Each operand is split into its leading bits and the rest. Products of leading parts are exact in
float64, and the other products are too small for their rounding to matter (Ozaki's scheme).
"""

import numpy as np

from schuss.linear.data import Data
from schuss.linear.design import ALL


def precise_gradient(
    data: Data, coef: np.ndarray, intercept: np.ndarray, centre: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weighted residuals' products with centred X, their sum, and their sum of squares."""
    x = np.column_stack([data.design.expanded(ALL), np.ones(len(data.design))])
    unit = _power_of_two_above(x, axis=0)
    x /= unit
    exact, rest = _product(np.column_stack([coef, intercept]) * unit, x.T)
    residuals = (data.targets - exact) - rest
    weighted = data.weighted(residuals)
    sums = np.add(*_product(weighted, x)) * unit
    total = sums[:, -1]
    return sums[:, :-1] - np.outer(total, centre), total, (weighted * residuals).sum(axis=1)


def _product(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """left @ right as an exact part and a small rest, for |right| <= 1."""
    rounder = 2.0 ** (53 - (52 - len(right).bit_length()) // 2)
    left_rounder = rounder * _power_of_two_above(left, axis=1)
    left_high, right_high = (left + left_rounder) - left_rounder, (right + rounder) - rounder
    return left_high @ right_high, (left - left_high) @ right + left_high @ (right - right_high)


def _power_of_two_above(values: np.ndarray, axis: int) -> np.ndarray:
    return np.ldexp(1.0, np.frexp(np.abs(values).max(axis=axis, keepdims=True))[1])
