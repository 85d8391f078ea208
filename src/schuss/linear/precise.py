"""Least-squares residuals and gradients with about six more digits than float64 gives.

Each operand is split into its leading bits and the rest. Products of leading parts are exact in
float64, and the other products are too small for their rounding to matter (Ozaki's scheme).
"""

import numpy as np

from schuss.linear.design import ALL, Design


def precise_gradient(
    design: Design,
    targets: np.ndarray,
    weights: np.ndarray | None,
    coef: np.ndarray,
    intercept: np.ndarray,
    centre: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weighted residuals' products with centred X, their sum, and their sum of squares."""
    x = np.column_stack([design.expanded(ALL), np.ones(len(design))])
    unit = _power_of_two_above(x, axis=0)
    x /= unit
    exact, rest = _product(np.column_stack([coef, intercept]) * unit, x.T)
    residuals = (targets - exact) - rest
    weighted = residuals if weights is None else residuals * weights
    sums = np.add(*_product(weighted, x)) * unit
    pull, level = sums[:, :-1], sums[:, -1]
    return pull - np.outer(level, centre), level, (weighted * residuals).sum(axis=1)


def _product(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """left @ right as an exact part and a small rest, for |right| <= 1."""
    rounder = 2.0 ** (53 - (52 - len(right).bit_length()) // 2)
    left_rounder = rounder * _power_of_two_above(left, axis=1)
    left_high, right_high = (left + left_rounder) - left_rounder, (right + rounder) - rounder
    return left_high @ right_high, (left - left_high) @ right + left_high @ (right - right_high)


def _power_of_two_above(values: np.ndarray, axis: int) -> np.ndarray:
    return np.ldexp(1.0, np.frexp(np.abs(values).max(axis=axis, keepdims=True))[1])
