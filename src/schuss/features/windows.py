"""Statistics over earlier rows of the same group."""

from dataclasses import dataclass

import numpy as np

from schuss.features.lookups import changes


@dataclass(frozen=True)
class Window:
    name: str
    statistic: str  # one of rolling's, or "lag"
    length: float | None  # in units of the time column or, for a lag, in steps; None is endless
    awaited: bool  # its values, like the target's, are not known yet when a row is predicted


class Timeline:
    """Rows in order of group and then time. The rows of a group at one time are a moment."""

    def __init__(self, groups: np.ndarray, times: np.ndarray) -> None:
        self.order = np.argsort(_keys(groups, times), kind="stable")
        groups, times = groups[self.order], times[self.order]
        begins = changes(groups) | changes(times)
        self.bounds = np.flatnonzero(np.append(begins, True))  # of each moment, in `order`
        self.moment_of = np.empty(len(times), np.intp)  # for each row as it was given
        self.moment_of[self.order] = np.cumsum(begins) - 1

        # From here on, one entry for each moment.
        self.groups, self.times = groups[begins], times[begins]
        self.moments = np.arange(len(self.times))
        self.is_first = changes(self.groups)
        self.first = self.latest(self.is_first)  # its group's first moment
        self.previous_time = np.where(self.is_first, -np.inf, np.roll(self.times, 1))
        self._starts: dict[float, np.ndarray] = {}

    def latest(self, marked: np.ndarray) -> np.ndarray:
        """The last marked moment up to and including each one, of whatever group, or -1."""
        return np.maximum.accumulate(np.where(marked, self.moments, -1))

    def any_in_moment(self, marked_rows: np.ndarray) -> np.ndarray:
        marked = np.zeros(len(self.times), bool)
        marked[self.moment_of[marked_rows]] = True
        return marked

    def compute(self, window: Window, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each moment's statistic, and the earliest time on which it depends."""
        if window.statistic == "lag":
            source = self.moments - int(window.length or 0)
            exists = source >= self.first
            source = np.where(exists, source, 0)
            begin = self.bounds[source]
            end = np.where(exists, self.bounds[source + 1], begin)
            mean = _statistic("mean", values[self.order], begin, end)
            return mean, np.where(exists, self.times[source], -np.inf)
        since = self.times - (window.length or np.inf)
        if window.statistic == "since_last":
            event = np.append(-1, self.latest(self.events(values)))[:-1]
            found = (event >= self.first) & (self.times[event] >= since)
            since = np.where(found, self.times[event], since)
            return np.where(found, self.times - since, np.nan), since
        length = window.length or np.inf
        if length not in self._starts:
            self._starts[length] = self.bounds[self._first_since(since)]
        begin, end = self._starts[length], self.bounds[:-1]
        return _statistic(window.statistic, values[self.order], begin, end), since

    def _first_since(self, since: np.ndarray) -> np.ndarray:
        """For each moment, the first of its group that is at its `since` or later."""

        def search(moments: np.ndarray) -> np.ndarray:
            return keys.searchsorted(_keys(self.groups[moments], since[moments]))

        # In regular data nearly all windows hold equally many moments, so guess that and check.
        keys, middle = _keys(self.groups, self.times), self.moments[len(since) // 2 :][:1]
        guess = np.maximum(self.moments - (middle - search(middle)), self.first)
        wrong = np.flatnonzero((self.times[guess] < since) | (self.previous_time[guess] >= since))
        guess[wrong] = search(wrong)
        return guess

    def events(self, values: np.ndarray) -> np.ndarray:
        """Which moments hold a value that is neither 0 nor a gap."""
        return self.any_in_moment(np.abs(values) > 0)


def _keys(groups: np.ndarray, times: np.ndarray) -> np.ndarray:
    """NumPy orders complex numbers by the real part first, which gives a sort on two keys."""
    keys = np.empty(len(times), np.complex128)
    keys.real, keys.imag = groups, times
    return keys


def _statistic(name: str, values: np.ndarray, begin: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Of each `values[begin:end]`, gaps aside. No rows sum to 0, and only gaps to a gap."""
    if name in ("min", "max"):
        return _reduce(np.fmin if name == "min" else np.fmax, np.nan, values, begin, end)
    present = values == values
    seen = np.append(0, np.cumsum(present))
    count = (seen[end] - seen[begin]).astype(np.float64)
    if name == "count":
        return count
    total = _reduce(np.add, 0.0, np.where(present, values, 0), begin, end)
    if name == "sum":
        return np.where((count > 0) | (begin == end), total, np.nan)
    return total / np.where(count > 0, count, np.nan)


def _reduce(
    combine: np.ufunc, neutral: float, values: np.ndarray, begin: np.ndarray, end: np.ndarray
) -> np.ndarray:
    """Combine each range from runs of 1, 2, 4... values.

    Differences of a running total would let rows outside a window into its rounding error.
    """
    result = np.full(len(begin), neutral)
    position, lengths = begin.copy(), end - begin
    runs = values
    for bit in range(int(lengths.max(initial=0)).bit_length()):
        size = 1 << bit
        taken = lengths & size
        combine(result, runs.take(position, mode="clip"), out=result, where=taken > 0)
        position += taken
        runs = combine(runs[:-size], runs[size:])
    return result
