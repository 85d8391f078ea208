"""Far outliers, such as a typo of 1e9 or the code 999999.

One of them decides its column's scale, and a linear model's coefficient for it under any scale, so
that all the column's other values look alike. Only clipping it helps.
"""

from dataclasses import dataclass

import numpy as np

from schuss.features.statistics import Distribution

_LEAST_JUMP = 5  # from the inliers to an outlier, in ranges of the inliers
_FEW_VALUES = 10  # fewer can lie close together by chance, so the jump has to be longer
_SHARE, _FEWEST, _MOST = 0.02, 3, 1000  # of the distinct values, at each end


@dataclass(frozen=True)
class OutlierRule:
    """What fitting does about them, in numbers whose `scale` is "auto"."""

    clip: bool = False
    warn: bool = False
    unless_in: str | None = None  # a target. If it has some too, they may be real: none is clipped.


def inliers(values: np.ndarray) -> slice:
    """Of distinct, rising values: all but a few at the ends, beyond a long stretch with none.

    A long tail has no such stretch, and a far group of rows has more than a few values.
    """
    count = len(values)
    most = min(max(int(_SHARE * count), _FEWEST), _MOST, (count - 1) // 2)
    if most < 1:
        return slice(0, count)
    least = _LEAST_JUMP * (values[-1 - most] - values[most])
    if max(values[most] - values[0], values[-1] - values[-1 - most]) <= least:
        return slice(0, count)
    # The jumps that cut off 0, 1, 2 and more values, and those of them that may be long enough.
    below, above = (np.r_[np.inf, np.diff(x[: most + 1])] for x in (values, -values[::-1]))
    lows, highs = np.ix_(np.flatnonzero(below > least), np.flatnonzero(above > least))
    kept = count - lows - highs
    jumps = _LEAST_JUMP * np.maximum(_FEW_VALUES / kept, 1) ** 2
    is_apart = np.minimum(below[lows], above[highs]) > jumps * (values[-1 - highs] - values[lows])
    fewest = np.where(is_apart & (2 * kept > count), kept, count).argmin()
    low, high = np.unravel_index(fewest, kept.shape)
    return slice(lows[low, 0], count - highs[0, high])


def clip_bounds(seen: Distribution) -> tuple[float, float] | None:
    """One standard deviation beyond the inliers, or None if there are no outliers."""
    part = inliers(seen.values)
    if len(values := seen.values[part]) == len(seen.values):
        return None
    deviation = Distribution(values, seen.counts[part].cumsum(), 0).deviation
    return float(values[0] - deviation), float(values[-1] + deviation)
