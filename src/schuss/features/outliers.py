"""Far outliers, such as a typo of 1e9 or the code 999999.

One of them decides its column's scale, and a linear model's coefficient for it under any scale, so
that all the column's other values look alike. Only clipping it helps.
"""

from dataclasses import dataclass

import numpy as np

_LEAST_JUMP = 5  # from the inliers to an outlier, in ranges of the inliers
_FEW_VALUES = 10  # fewer can lie close together by chance, so the jump has to be longer
_SHORT_TAILS = 3  # interquartile ranges. Inliers that span more have a long tail, which has jumps.
_MOST_FOR_TAILS = 20  # times as long a jump is then needed, at most
_SHARE, _FEWEST, _MOST = 0.02, 3, 1000  # of the distinct values, at each end


@dataclass(frozen=True)
class OutlierRule:
    """What fitting does about them, in numbers whose `scale` is "auto"."""

    clip: bool = False
    warn: bool = False
    unless_in: str | None = None  # a target. If it has some too, they may be real: none is clipped.


def inliers(values: np.ndarray, ends: np.ndarray | None = None) -> np.ndarray:
    """Of distinct, rising values: all but a few at the ends, beyond a long stretch with none.

    A far group of rows has more than a few values. If `values` come from a sample, `ends` are the
    `outermost` of all the rows.
    """
    if len(values) < 3:
        return values
    middle = values[3 * len(values) // 4] - values[len(values) // 4]
    values = values if ends is None else np.union1d(values, ends)
    count = len(values)
    most = min(max(int(_SHARE * count), _FEWEST), _MOST, (count - 1) // 2)
    least = _LEAST_JUMP * (values[-1 - most] - values[most])
    if max(values[most] - values[0], values[-1] - values[-1 - most]) <= least:
        return values
    # The jumps that cut off 0, 1, 2 and more values, and those of them that may be long enough.
    below, above = (np.r_[np.inf, np.diff(x[: most + 1])] for x in (values, -values[::-1]))
    lows, highs = np.ix_(np.flatnonzero(below > least), np.flatnonzero(above > least))
    kept, span = count - lows - highs, values[-1 - highs] - values[lows]
    for_tails = np.clip(span / (_SHORT_TAILS * middle), 1, _MOST_FOR_TAILS**0.5) ** 2
    jumps = _LEAST_JUMP * np.maximum(_FEW_VALUES / kept, 1) ** 2 * for_tails
    is_apart = np.minimum(below[lows], above[highs]) > jumps * span
    fewest = np.where(is_apart & (2 * kept > count), kept, count).argmin()
    low, high = np.unravel_index(fewest, kept.shape)
    return values[lows[low, 0] : count - highs[0, high]]


def outermost(numbers: np.ndarray) -> np.ndarray:
    """As many of the lowest and highest distinct numbers as `inliers` may look at."""
    values = np.unique(numbers[~np.isnan(numbers)])
    return np.union1d(values[: _MOST + 1], values[-_MOST - 1 :])
