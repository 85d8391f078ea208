"""Rolling and lag features at predict time: where earlier rows come from, and when they lack.

Earlier rows have three origins: the end of the training table, which is saved; a history table,
which its giver vouches for; and the rows being predicted. A row whose window reaches a time at
which rows may have been left out is an error, since its value could differ from the true one.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from schuss.errors import SchussError
from schuss.features.dates import DAY, show_date
from schuss.features.lookups import Labels, usable
from schuss.features.specs import STATISTICS
from schuss.features.vocabulary import Vocabulary
from schuss.features.windows import Timeline, Window

SAVED, HISTORY, NEW = range(3)
_NOTHING = -np.inf
_KEY_JOINER = "\x1f"


class Rows(NamedTuple):
    groups: np.ndarray  # codes from 1; 0 where the group is a gap
    times: np.ndarray
    values: np.ndarray  # (windows, rows)

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.groups[rows], self.times[rows], self.values[:, rows])


@dataclass(frozen=True)
class Pace:
    """How the rows of a group followed each other in training."""

    steady: bool  # a row at each step, as with daily readings; else they come when they come
    shortest: float  # of the usual steps: months differ
    longest: float
    slack: float  # the longest silence after a history table that is not taken for absent rows
    has_breaks: bool

    @classmethod
    def of(cls, timeline: Timeline) -> Self:
        gaps = (timeline.times - timeline.previous_time)[~timeline.is_first]
        if not len(gaps):
            return cls(False, 0.0, 0.0, 0.0, True)
        median, long = np.quantile(gaps, [0.5, 0.9], method="lower").tolist()
        usual = gaps[np.abs(gaps - median) <= 0.15 * median]
        one_row_each = len(timeline.order) <= 1.05 * len(timeline.times)
        if len(usual) < 0.75 * len(gaps) or not one_row_each:
            return cls(False, 0.0, 0.0, float(gaps.max()), True)
        longest = float(usual.max()) * (1 + 1e-6)  # steps such as 0.1 are rounded
        return cls(True, float(usual.min()), longest, max(long, longest), gaps.max() > longest)


@dataclass(frozen=True)
class History:
    """The windows that share a time column and groups, and what they keep of the training table."""

    time: str
    by: tuple[str, ...]
    dated: bool
    windows: tuple[Window, ...]
    groups: Vocabulary  # with the training rows of each
    spans: np.ndarray  # (groups, 2): first and last time in training
    pace: Pace
    saved: Rows  # just what the windows of later rows can reach

    @classmethod
    def fit(
        cls, time: str, by: tuple[str, ...], dated: bool, windows: Sequence[Window], inputs: list
    ) -> tuple[Self, np.ndarray]:
        """Learn from a whole table, and give its (windows, rows) values too.

        `inputs` are the time, the labels of each `by` column, and each window's numbers.
        """
        keys = _group_keys(inputs[1 : 1 + len(by)], len(inputs[0]))
        groups = Vocabulary.fit(
            {k: n for k, n in keys.counts(slice(None)).items() if k is not None}
        )
        rows = _rows(inputs, keys, groups, {}, time, len(windows), "the table")
        timeline = Timeline(rows.groups, rows.times)
        is_last = np.roll(timeline.is_first, -1)
        ends = np.zeros((len(groups), 2))
        ends[timeline.groups[is_last]] = np.c_[
            timeline.times[timeline.is_first], timeline.times[is_last]
        ]
        keep = _reachable(timeline, windows, rows.values)[timeline.moment_of] & (rows.groups > 0)
        saved = rows.take(timeline.order[keep[timeline.order]])
        self = cls(time, by, dated, tuple(windows), groups, ends[1:], Pace.of(timeline), saved)
        results = [timeline.compute(*pair)[0] for pair in zip(windows, rows.values, strict=True)]
        return self, self._per_row(results, timeline.moment_of, rows.groups)

    def apply(self, inputs: list, earlier: list | None) -> np.ndarray:
        """The (windows, rows) values of new rows, given the same inputs of a history table."""
        unseen: dict[str, int] = {}
        new = self._read(inputs, unseen, "the table")
        if not len(new.times):
            return new.values
        given = (
            new.take(np.arange(0)) if earlier is None else self._read(earlier, unseen, "history")
        )
        known = self._known(len(unseen))
        first_given = np.full(len(known.rows), np.inf)
        np.minimum.at(first_given, np.r_[given.groups, new.groups], np.r_[given.times, new.times])
        continued = np.isfinite(first_given) & (first_given > known.last)
        parts = (self.saved.take(np.flatnonzero(continued[self.saved.groups])), given, new)

        groups, times, values = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
        origins = np.repeat([SAVED, HISTORY, NEW], [len(part.times) for part in parts])
        timeline = Timeline(groups, times)
        origin = origins[timeline.order[timeline.bounds[:-1]]]
        counted = origins == origin[timeline.moment_of]  # a row in both tables counts once
        values[:, ~counted] = np.nan

        trained = self._is_training_table(timeline, known)
        absent = self._absent_until(timeline, origin, trained, known, earlier is not None)
        new_moments = timeline.moment_of[origins == NEW]
        results = []
        for window, numbers in zip(self.windows, values, strict=True):
            result, since = timeline.compute(window, numbers)
            results.append(result)
            self._check(window, timeline, absent, since, new_moments, unseen)
            if window.awaited:
                blank = ~timeline.any_in_moment(numbers == numbers) & (origin == NEW)
                if not blank[trained].all():  # else the column itself is absent
                    blank &= ~trained
                until = np.where(np.roll(blank, 1), timeline.previous_time, _NOTHING)
                self._check(window, timeline, until, since, new_moments, unseen, blank=True)
        return self._per_row(results, new_moments, new.groups)

    def _read(self, inputs: list, unseen: dict[str, int], what: str) -> Rows:
        keys = _group_keys(inputs[1 : 1 + len(self.by)], len(inputs[0]))
        return _rows(inputs, keys, self.groups, unseen, self.time, len(self.windows), what)

    def _known(self, unseen: int) -> "_Known":
        def padded(column: np.ndarray, value: float) -> np.ndarray:
            return np.r_[value, column, np.full(unseen, value)]

        first, last = self.spans.T
        return _Known(padded(first, np.inf), padded(last, -np.inf), padded(self.groups.counts, 0))

    def _is_training_table(self, timeline: Timeline, known: "_Known") -> np.ndarray:
        """The moments of groups that came again with every row that they had in training."""
        group, time = timeline.groups, timeline.times
        within = (time >= known.first[group]) & (time <= known.last[group])
        rows = np.bincount(group, np.diff(timeline.bounds) * within, len(known.rows))
        from_start = time[timeline.first] <= known.first[group]
        return within & from_start & (rows >= known.rows)[group]

    def _absent_until(
        self,
        timeline: Timeline,
        origin: np.ndarray,
        trained: np.ndarray,
        known: "_Known",
        vouched: bool,
    ) -> np.ndarray:
        """For each moment, the last time since the one before at which rows may be left out."""
        pace, time, is_first = self.pace, timeline.times, timeline.is_first
        first, last = known.first[timeline.groups], known.last[timeline.groups]
        start, end = self.spans.min(initial=np.inf), self.spans.max(initial=-np.inf)
        before = np.roll(origin, 1)
        is_unseen = is_first & np.isinf(first)
        # The training table has every row up to its end, also of groups that had fallen silent.
        resumes = np.where(is_first, is_unseen & (time > end), before == SAVED)
        silence = time - np.where(resumes, end, timeline.previous_time)

        if pace.steady:
            sure = silence <= (pace.slack if vouched and pace.has_breaks else pace.longest)
            if pace.has_breaks:
                sure |= ~is_first & (origin == HISTORY) & (before == HISTORY)
            until = time - pace.shortest
        else:
            newest = time[origin == HISTORY].max(initial=end)
            is_stale = time[origin == NEW].min(initial=newest) - newest > pace.slack
            sure = ~is_first & vouched & ~(is_stale & (origin == NEW))
            oldest = time[origin == HISTORY].min(initial=np.inf)
            until = np.nextafter(np.where(is_first, np.minimum(time, oldest), time), -np.inf)
        sure |= (origin == SAVED) | trained | (timeline.groups == 0)
        sure |= np.where(is_unseen, vouched | (time <= start), is_first & (time <= first))
        skips_training_rows = ~is_first & (timeline.previous_time < last) & (time > last)
        return np.maximum(
            np.where(sure, _NOTHING, until), np.where(skips_training_rows, last, _NOTHING)
        )

    def _check(
        self,
        window: Window,
        timeline: Timeline,
        absent: np.ndarray,
        since: np.ndarray,
        moments: np.ndarray,
        unseen: dict[str, int],
        blank: bool = False,
    ) -> None:
        cause = timeline.latest(absent > _NOTHING)[moments]
        lacking = (cause >= timeline.first[moments]) & (absent[cause] >= since[moments])
        lacking &= timeline.groups[moments] > 0
        if not lacking.any():
            return
        row = int(lacking.argmax())
        moment, show = moments[row], show_date if self.dated else "{:g}".format
        key = [None, *self.groups.levels, *unseen][timeline.groups[moment]] or ""
        place = [f"{c} {v!r}" for c, v in zip(self.by, key.split(_KEY_JOINER), strict=False)]
        place.append(f"{self.time} {show(timeline.times[moment])}")
        if blank:
            problem = f"its value at {show(absent[cause[row]])} is not given"
        else:
            problem = f"rows just before {show(timeline.times[cause[row]])} may be missing"
        if blank or self.pace.has_breaks:
            remedy = "If nothing is missing, let the history include the new rows as well."
        else:
            remedy = "For a time when nothing was recorded, give a row with blank values."
        others = f", nor for {lacking.sum() - 1:,} more" if lacking.sum() > 1 else ""
        raise SchussError(
            f"There is not enough history to compute {window.name!r} for row {row + 1} "
            f"({', '.join(place)}){others}: {problem}. Training ended at "
            f"{show(self.spans.max(initial=0))}. Give the earlier rows as history= in Python, or "
            f"with --history FILE. {remedy}"
        )

    def _per_row(self, results: list, moments: np.ndarray, groups: np.ndarray) -> np.ndarray:
        values = np.stack(results).take(moments, axis=1)
        if self.dated:
            values[[window.statistic == "since_last" for window in self.windows]] /= DAY
        values[:, groups == 0] = np.nan
        return usable(values.reshape(-1)).reshape(values.shape)

    def to_state(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)} | {
            "windows": [asdict(window) for window in self.windows],
            "groups": self.groups.to_state(),
            "pace": asdict(self.pace),
            "saved": self.saved._asdict(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        windows = tuple(Window(**window) for window in state["windows"])
        groups = Vocabulary.from_state(state["groups"])
        saved, spans, pace = Rows(**state["saved"]), state["spans"], Pace(**state["pace"])
        if not (
            all(w.statistic in (*STATISTICS, "lag") and 0 < (w.length or 1) < 1e18 for w in windows)
            and all(math.isfinite(number) for number in asdict(pace).values())
            and spans.shape == (len(groups) - 1, 2)
            and saved.groups.dtype.kind == "i"
            and saved.groups.shape == saved.times.shape == saved.values.shape[1:]
            and saved.values.shape == (len(windows), len(saved.times))
            and ((saved.groups > 0) & (saved.groups < len(groups))).all()
            and np.isfinite(np.r_[saved.times, spans.ravel()]).all()
        ):
            raise SchussError("the saved history does not fit its windows")
        by = tuple(map(str, state["by"]))
        return cls(
            str(state["time"]), by, bool(state["dated"]), windows, groups, spans, pace, saved
        )


class _Known(NamedTuple):
    """By group code, what the training table held."""

    first: np.ndarray
    last: np.ndarray
    rows: np.ndarray


def _group_keys(columns: list[Labels], rows: int) -> Labels:
    """One label for each combination of the columns; a gap in any of them is a gap."""
    if not columns:
        return Labels([""], np.zeros(rows, np.intp))
    keys = columns[0]
    for column in columns[1:]:
        width = len(column.distinct)
        pairs, index = np.unique(keys.index * width + column.index, return_inverse=True)
        labels = ((keys.distinct[p // width], column.distinct[p % width]) for p in pairs.tolist())
        joined = Labels.of(
            None if a is None or b is None else a + _KEY_JOINER + b for a, b in labels
        )
        keys = Labels(joined.distinct, joined.index[index])
    return keys


def _rows(
    inputs: list,
    keys: Labels,
    groups: Vocabulary,
    unseen: dict[str, int],
    time: str,
    windows: int,
    what: str,
) -> Rows:
    times = inputs[0]
    if len(undated := np.flatnonzero(times != times)):
        raise SchussError(
            f"Rolling and lag features need a {time!r} in every row, and {len(undated):,} row(s) "
            f"of {what} have none, the first being row {undated[0] + 1}. Fill or remove them."
        )
    codes = [
        0 if key is None else groups.code(key) or unseen.setdefault(key, len(groups) + len(unseen))
        for key in keys.distinct
    ]
    return Rows(np.array(codes, np.int64)[keys.index], times, np.stack(inputs[-windows:]))


def _reachable(timeline: Timeline, windows: Sequence[Window], values: np.ndarray) -> np.ndarray:
    """The moments that a window could hold for a row after the end of its group."""
    is_last = np.roll(timeline.is_first, -1)
    last = np.flatnonzero(is_last)[np.cumsum(timeline.is_first) - 1]
    keep = is_last
    for window, numbers in zip(windows, values, strict=True):
        if window.length is None:
            keep = keep | (timeline.moments == timeline.latest(timeline.events(numbers))[last])
        elif window.statistic == "lag":
            keep = keep | (last - timeline.moments < window.length)
        else:
            keep = keep | (timeline.times[last] - timeline.times < window.length)
    return keep
