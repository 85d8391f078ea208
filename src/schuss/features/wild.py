"""Wild values, such as a typo of 1e9 or the code 999999, in features that distances are taken over.

Standardised along with the rest of their column, they would make all its other values look alike.
"""

import logging
from typing import Any

import numpy as np

from schuss.features.feature import Feature
from schuss.features.naming import name_of
from schuss.features.statistics import Distribution
from schuss.features.workbench import Workbench

log = logging.getLogger("schuss")

_LEAST_JUMP = 5  # from the tame values to a wild one, in ranges of the tame ones
_FEW_VALUES = 10  # fewer can lie close together by chance, so the jump has to be longer
_WILD_SHARE, _FEWEST_WILD, _MOST_WILD = 0.02, 3, 1000  # of the distinct values, at each end


def tame_part(values: np.ndarray) -> slice:
    """Of distinct, rising values: all but a few at the ends, beyond a long stretch with none.

    A long tail has no such stretch, and a far group of rows has more than a few values.
    """
    count = len(values)
    most = int(np.clip(_WILD_SHARE * count, _FEWEST_WILD, _MOST_WILD))
    if (most := min(most, (count - 1) // 2)) < 1:
        return slice(0, count)
    # The jumps that cut off 0, 1, 2 and more values, and those of them that may be long enough.
    below, above = (np.r_[np.inf, np.diff(x[: most + 1])] for x in (values, -values[::-1]))
    least = _LEAST_JUMP * (values[-1 - most] - values[most])
    lows, highs = np.ix_(np.flatnonzero(below > least), np.flatnonzero(above > least))
    tame = count - lows - highs
    jumps = _LEAST_JUMP * np.maximum(_FEW_VALUES / tame, 1) ** 2
    is_apart = np.minimum(below[lows], above[highs]) > jumps * (values[-1 - highs] - values[lows])
    fewest = np.where(is_apart & (2 * tame > count), tame, count).argmin()
    low, high = np.unravel_index(fewest, tame.shape)
    return slice(lows[low, 0], count - highs[0, high])


class TamingWorkbench(Workbench):
    """Holds wild values one standard deviation beyond the others, unless a `scale` is asked for."""

    def __init__(self, *arguments: Any, warn: bool = True) -> None:
        super().__init__(*arguments)
        self.warn = warn

    def shaped(self, numeric: Feature) -> tuple[int, float]:
        value, filler = super().shaped(numeric)
        seen = self.distribution(value)
        part = tame_part(seen.values)
        tame = seen.values[part]
        if len(tame) == len(seen.values) or numeric.options["scale"] != "auto":
            return value, filler
        rest = Distribution(tame, seen.counts[part].cumsum(), 0)
        ends = float(tame[0] - rest.deviation), float(tame[-1] + rest.deviation)
        if self.warn:
            log.warning(
                f"{name_of(numeric)!r} has wild values, in {seen.count - rest.count:,} of "
                f"{seen.count:,} rows. They count as just beyond its other values."
            )
        return self.step("clip", [value], *ends), float(np.clip(filler, *ends))
