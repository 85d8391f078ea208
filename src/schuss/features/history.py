"""Rolling and lag features from training to predict time.

A row whose window reaches a time at which rows may have been left out is an error, since its
value could differ from the true one.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from schuss.errors import SchussError
from schuss.features.coverage import HISTORY, NEW, NOTHING, SAVED, Pace, Trained, absent_until
from schuss.features.dates import DAY, WEEK, show_date
from schuss.features.lookups import Labels, usable
from schuss.features.specs import STATISTICS
from schuss.features.vocabulary import Vocabulary
from schuss.features.windows import Timeline, Window

_KEY_JOINER = "\x1f"


class Rows(NamedTuple):
    groups: np.ndarray  # codes from 1; 0 where the group is a gap
    times: np.ndarray
    values: np.ndarray  # (windows, rows)

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.groups[rows], self.times[rows], self.values[:, rows])

    @staticmethod
    def concatenate(parts: Sequence["Rows"]) -> "Rows":
        return Rows(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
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
        keys = _group_keys(inputs, len(by))
        counts = keys.counts(slice(None))
        groups = Vocabulary.fit({key: n for key, n in counts.items() if key is not None})
        rows = _rows(inputs, keys, groups, {}, time, len(windows), "the table")
        timeline = Timeline(rows.groups, rows.times)
        is_last = np.roll(timeline.is_first, -1)
        ends = np.zeros((len(groups), 2))
        ends[timeline.groups[is_last]] = np.c_[
            timeline.times[timeline.is_first], timeline.times[is_last]
        ]
        keep = _reachable(timeline, windows, rows.values)[timeline.moment_of] & (rows.groups > 0)
        saved = rows.take(timeline.order[keep[timeline.order]])
        pace = Pace.of(timeline, dated)
        self = cls(time, by, dated, tuple(windows), groups, ends[1:], pace, saved)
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
        trained = self._trained(len(unseen))
        first_given = np.full(len(trained.rows), np.inf)
        for rows in (given, new):
            np.minimum.at(first_given, rows.groups, rows.times)
        continued = np.isfinite(first_given) & (first_given > trained.last)
        parts = (self.saved.take(np.flatnonzero(continued[self.saved.groups])), given, new)

        groups, times, values = Rows.concatenate(parts)
        origins = np.repeat([SAVED, HISTORY, NEW], [len(part.times) for part in parts])
        timeline = Timeline(groups, times)
        origin = origins[timeline.order[timeline.bounds[:-1]]]
        counted = origins == origin[timeline.moment_of]  # a row in both tables counts once
        values[:, ~counted] = np.nan

        as_trained = trained.came_again(timeline, timeline.moment_of[counted])
        absent = absent_until(timeline, origin, trained, self.pace, earlier is not None)
        absent[as_trained] = NOTHING
        new_moments = timeline.moment_of[origins == NEW]
        results = []
        for window, numbers in zip(self.windows, values, strict=True):
            result, since = timeline.compute(window, numbers)
            results.append(result)
            self._check(window, timeline, absent, since, new_moments, unseen)
            if window.awaited:
                blank = ~timeline.any_in_moment(numbers == numbers) & (origin == NEW)
                if not blank[as_trained].all():  # else the column itself is absent
                    blank &= ~as_trained
                until = np.where(np.roll(blank, 1), timeline.previous_time, NOTHING)
                self._check(window, timeline, until, since, new_moments, unseen, blank=True)
        return self._per_row(results, new_moments, new.groups)

    def extended(self, inputs: list, earlier: list | None) -> Self:
        """As if the training table had gone on with the history and the new rows.

        Unless they continue every group that was still going: its silence would count as real.
        """
        unseen: dict[str, int] = {}
        parts = [self._read(inputs, unseen, "the table")]
        if earlier is not None:
            given = self._read(earlier, unseen, "history")
            moments = [rows.groups + 1j * rows.times for rows in (given, parts[0])]
            is_earlier = ~np.isin(*moments) & (given.times <= parts[0].times.max())
            parts.append(given.take(np.flatnonzero(is_earlier)))
        first, last, counts = self._trained(len(unseen))
        later = Rows.concatenate(parts)
        later = later.take(np.flatnonzero((later.groups > 0) & (later.times > last[later.groups])))
        added = np.bincount(later.groups, minlength=len(counts))
        if not added[last >= last.max() - self.pace.longest].all():
            return self
        np.minimum.at(first, later.groups, later.times)
        np.maximum.at(last, later.groups, later.times)
        rows = Rows.concatenate([self.saved, later])
        timeline = Timeline(rows.groups, rows.times)
        keep = _reachable(timeline, self.windows, rows.values)[timeline.moment_of]
        groups = Vocabulary([*self.groups.levels, *unseen], (counts + added)[1:], self.groups.apart)
        saved = rows.take(timeline.order[keep[timeline.order]])
        return replace(self, groups=groups, spans=np.c_[first, last][1:], saved=saved)

    def _read(self, inputs: list, unseen: dict[str, int], what: str) -> Rows:
        keys = _group_keys(inputs, len(self.by))
        return _rows(inputs, keys, self.groups, unseen, self.time, len(self.windows), what)

    def _trained(self, unseen: int) -> Trained:
        def padded(column: np.ndarray, value: float) -> np.ndarray:
            return np.concatenate([[value], column, np.full(unseen, value)])

        first, last = self.spans.T
        return Trained(padded(first, np.inf), padded(last, -np.inf), padded(self.groups.counts, 0))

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
        cause = timeline.latest(absent > NOTHING)[moments]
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
        windows = tuple(_from_fields(Window, window) for window in state["windows"])
        groups = Vocabulary.from_state(state["groups"])
        saved = Rows(*(state["saved"][key] for key in Rows._fields))
        spans, pace = state["spans"], _from_fields(Pace, state["pace"])
        if not (
            all(w.statistic in (*STATISTICS, "lag") and 0 < (w.length or 1) < 1e18 for w in windows)
            and all(map(math.isfinite, (pace.shortest, pace.longest, pace.quietest)))
            and all(0 <= phase < WEEK and length > 0 for phase, length in pace.closures)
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


def _from_fields(cls: Any, state: dict[str, Any]) -> Any:
    return cls(*(state[field.name] for field in fields(cls)))


def _group_keys(inputs: list, by: int) -> Labels:
    """One label for each combination of the `by` columns; a gap in any of them is a gap."""
    if not by:
        return Labels([""], np.zeros(len(inputs[0]), np.intp))
    keys = inputs[1]
    for column in inputs[2 : 1 + by]:
        width = len(column.distinct)
        pairs, index = np.unique(
            keys.index.astype(np.int64) * width + column.index, return_inverse=True
        )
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
