"""Where rows may have been left out of what a rolling or lag feature is given.

Earlier rows have three origins: the end of the training table, which is saved; a history table,
which its giver vouches for; and the new rows, which may be any selection.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from schuss.features.dates import WEEK
from schuss.features.lookups import changes
from schuss.features.windows import Timeline

SAVED, HISTORY, NEW = range(3)
NOTHING = -np.inf  # in place of the time until which rows may be absent


@dataclass(frozen=True)
class Pace:
    """How the rows of a group followed each other in training."""

    steady: bool  # a row at each step, as with daily readings; else they come when they come
    shortest: float  # of the usual steps, which differ between months
    longest: float  # if not steady, a long wait for a row of any group
    quietest: float  # the longest that any group was silent
    closures: list[list[float]]  # weekends and nights: when in the week each begins, and its length

    @classmethod
    def of(cls, timeline: Timeline, dated: bool) -> Self:
        gaps = (timeline.times - timeline.previous_time)[~timeline.is_first]
        if not len(gaps):
            return cls(False, 0.0, 0.0, 0.0, [])
        median, quietest = np.quantile(gaps, [0.5, 1], method="lower").tolist()
        usual = gaps[np.abs(gaps - median) <= 0.15 * median]
        times = np.sort(timeline.times)
        times = times[changes(times)]
        one_row_each = len(timeline.order) <= 1.05 * len(timeline.times)
        if len(usual) < 0.75 * len(gaps) or not one_row_each:
            wait = np.quantile(np.diff(times), 0.9, method="lower")
            return cls(False, 0.0, float(wait), quietest, [])
        longest = float(usual.max()) * (1 + 1e-6)  # steps such as 0.1 are rounded
        closures = []
        if dated and times[-1] - times[0] >= 3 * WEEK:
            phases = np.unique(times % WEEK)
            waits = np.diff(phases, append=phases[0] + WEEK)
            closures = np.c_[phases, waits][waits > longest].tolist()
        return cls(True, float(usual.min()), longest, quietest, closures)

    @property
    def has_breaks(self) -> bool:
        return not self.steady or self.quietest > self.longest

    def leaves_no_room(self, previous: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Whether steady rows at these times follow each other with none between."""
        follows = time - previous <= self.longest
        for phase, length in self.closures:
            late = np.flatnonzero(~follows & (time - previous <= length))
            follows[late] = previous[late] % WEEK == phase
        return follows


class Trained(NamedTuple):
    """What the training table held, by group code. Unseen groups have no rows, and no span."""

    first: np.ndarray
    last: np.ndarray
    rows: np.ndarray

    def came_again(self, timeline: Timeline, moment_of_rows: np.ndarray) -> np.ndarray:
        """The moments of groups that are there with every row that they had in training."""
        group, time = timeline.groups, timeline.times
        within = (time >= self.first[group]) & (time <= self.last[group])
        rows = np.bincount(group[moment_of_rows], within[moment_of_rows], len(self.rows))
        from_start = time[timeline.first] <= self.first[group]
        return within & from_start & (rows >= self.rows)[group]


def absent_until(
    timeline: Timeline, origin: np.ndarray, trained: Trained, pace: Pace, vouched: bool
) -> np.ndarray:
    """For each moment, the last time since the one before it at which rows may be left out."""
    time, is_first = timeline.times, timeline.is_first
    first, last = trained.first[timeline.groups], trained.last[timeline.groups]
    start, end = trained.first.min(), trained.last.max()
    before = np.roll(origin, 1)
    is_unseen = is_first & np.isinf(first)
    # The training table has every row up to its end, also of groups that had fallen silent.
    resumes = np.where(is_first, is_unseen & (time > end), before == SAVED)

    if pace.steady:
        sure = pace.leaves_no_room(np.where(resumes, end, timeline.previous_time), time)
        if pace.has_breaks:
            sure |= ~is_first & (origin == HISTORY) & (before == HISTORY)
        until = time - pace.shortest
    else:  # a quiet spell looks the same as absent rows, so only the table's ends can be checked
        newest, oldest = time[origin == HISTORY].max(initial=end), time[origin != SAVED].min()
        is_stale = time[origin == NEW].min(initial=np.inf) - newest > pace.quietest
        doubted = (is_stale & (origin == NEW)) | (not vouched)
        sure = ~(doubted | is_first | (resumes & (oldest - end > pace.longest)))
        until = np.nextafter(np.where(doubted, time, oldest), -np.inf)

    begins_here = np.where(is_unseen, vouched | (time <= start), is_first & (time <= first))
    until = np.where(sure | begins_here | (origin == SAVED), NOTHING, until)
    skips_training_rows = ~is_first & (timeline.previous_time < last) & (time > last)
    return np.where(skips_training_rows, np.maximum(until, last), until)
