"""Which rows are held out: for the test, for early stopping and for folds, all by one rule.

A rule gives each row a key that depends on that row alone (a hash of its position or of its
group, or its time), so the keys are the same however the table is cut into chunks. Rows are held
out in order of key, and rows with equal keys stay together.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Self

import numpy as np

from schuss.errors import SchussError, did_you_mean
from schuss.features import Feature
from schuss.features.automatic import is_named_like_an_id
from schuss.features.lookups import changes, read_labels, read_number, read_time
from schuss.features.vocabulary import stable_hash
from schuss.tables.names import match_names

if TYPE_CHECKING:
    import polars as pl

SPLITS = ("random", "time", "group")
SWAMPING = 1.5  # a group of this many times the held-out share is held out only as a last resort

Split = tuple[np.ndarray, np.ndarray]  # kept rows and held-out rows, each rising


@dataclass(frozen=True, eq=False)
class Splitter:
    """Splits any subset of a table's rows. Make one with `choose_splitter`."""

    kind: str
    keys: np.ndarray  # one for each row of the table; the lowest are held out first
    column: str | None = None
    labels: np.ndarray | None = None  # the class of each row, to stratify by

    @classmethod
    def at_random(
        cls, rows: int, labels: np.ndarray | None = None, seed: int = 0, start: int = 0
    ) -> Self:
        """`start` is the position of the first row, if the rows are a chunk of the table."""
        positions = np.arange(start, start + rows, dtype=np.uint64)
        return cls("random", _mix(positions, seed), labels=labels)

    @classmethod
    def by_time(cls, column: "pl.Series") -> Self:
        if not (column.dtype.is_temporal() or column.dtype.is_numeric()):
            raise SchussError(f"To split by time, {column.name!r} must hold dates or numbers.")
        times = read_time(column) if column.dtype.is_temporal() else read_number(column)
        return cls("time", -times, column.name)

    @classmethod
    def by_group(cls, column: "pl.Series", seed: int = 0, start: int = 0) -> Self:
        """A row whose group is a gap is a group of its own."""
        groups = read_labels(column)
        hashes = np.array([stable_hash(label or "") for label in groups.distinct], np.uint64)
        keys = hashes[groups.index]
        alone = column.is_null().arg_true().to_numpy()
        keys[alone] = alone.astype(np.uint64) + start
        return cls("group", _mix(keys, seed), column.name)

    @property
    def description(self) -> str:
        if self.kind == "random":
            return "at random" if self.labels is None else "at random, stratified"
        return f"by {self.kind} ({self.column})"

    def split(self, rows: np.ndarray, share: float) -> Split:
        """Hold out about `share` of the rows: the latest ones, if the split is by time."""
        if not isinstance(share, Real) or not 0 <= share < 1:
            raise SchussError(f"The share to hold out must be from 0 to below 1, not {share!r}.")
        if share == 0:
            return np.sort(rows), np.asarray(rows)[:0]
        order, cuts = self._ordered(rows, share)
        if self.kind != "random" and len(cuts) < 3:
            raise self.has_one_value()
        return self._hold_out(order, 0, _first_cut(cuts, share))

    def has_one_value(self) -> SchussError:
        return SchussError(
            f"Cannot split by {self.kind}: {self.column!r} has one value in all the rows."
        )

    def lacks_times(self, count: int, first: int) -> SchussError:
        return SchussError(
            f"To split by time, every row needs a {self.column!r}, and {count:,} have none, the "
            f"first being row {first + 1}. Fill or remove them."
        )

    def holdouts(self, rows: np.ndarray, count: int, share: float = 0.1) -> list[Split]:
        """Validation rows for each of `count` models.

        They differ between the models as far as the rows allow; by time, all get the latest rows.
        If there is one time or one group only, the rows are drawn at random.
        """
        order, cuts = self._ordered(rows, share)
        if len(cuts) < 3 and self.kind != "random":
            return self.at_random(len(self.keys)).holdouts(rows, count, share)
        slices = 1 if self.kind == "time" else min(count, int(1 / share), len(cuts) - 1)
        ends = [0]
        for _ in range(max(slices, 1)):
            if ends[-1] < len(order) or len(ends) == 1:
                ends.append(_first_cut(cuts, share, ends[-1]))
        splits = [self._hold_out(order, ends[i], ends[i + 1]) for i in range(len(ends) - 1)]
        splits = [split for split in splits if 0 < len(split[1]) <= len(split[0])] or splits[:1]
        return [splits[member % len(splits)] for member in range(count)]

    def folds(self, rows: np.ndarray, count: int) -> list[Split]:
        """Folds for cross-validation. By time, each one trains on the rows before it only."""
        order, cuts = self._ordered(rows)
        parts = count + (self.kind == "time")
        if not 2 <= parts <= len(cuts) - 1:
            things = "rows" if self.column is None else f"values of {self.column!r}"
            raise SchussError(f"Cannot make {count} folds from {len(cuts) - 1} {things}.")
        # The nearest cuts to equal parts, moved apart where that would leave a part empty.
        steps = np.arange(parts + 1)
        places = _nearest(cuts, steps * len(order) / parts) - steps
        ends = cuts[np.maximum.accumulate(places.clip(0, len(cuts) - 1 - parts)) + steps]
        if self.kind == "time":
            return [
                (np.sort(order[ends[i + 1] :]), np.sort(order[ends[i] : ends[i + 1]]))
                for i in reversed(range(count))
            ]
        return [self._hold_out(order, ends[i], ends[i + 1]) for i in range(count)]

    def validation_folds(self, rows: np.ndarray, most: int) -> list[Split]:
        """Folds for a learner's own choices, such as a penalty: as many as the rows allow.

        As in `holdouts`, if there is one time or one group only, the rows are drawn at random.
        """
        distinct = len(np.unique(self.keys[rows]))
        if distinct < 2 and self.kind != "random":
            return self.at_random(len(self.keys)).validation_folds(rows, most)
        return self.folds(rows, min(max(most, 2), distinct - (self.kind == "time")))

    def _ordered(self, rows: np.ndarray, share: float = 1) -> tuple[np.ndarray, np.ndarray]:
        """The rows in the order of holding out, and the places where that order may be cut."""
        rows = np.asarray(rows)
        keys = self.keys[rows]
        if len(undated := rows[keys != keys]):
            raise self.lacks_times(len(undated), undated.min())
        by_key = np.argsort(keys)
        order, keys = rows[by_key], keys[by_key]
        if self.kind == "group":  # one that would swamp the held-out share goes last
            sizes = np.diff(np.flatnonzero(changes(keys)), append=len(keys))
            by_size = np.argsort(
                np.maximum(sizes, SWAMPING * share * len(keys)).repeat(sizes), kind="stable"
            )
            order, keys = order[by_size], keys[by_size]
        if self.labels is not None:
            order = order[_interleave(self.labels[order])]
        return order, np.append(np.flatnonzero(changes(keys)), len(order))

    def _hold_out(self, order: np.ndarray, start: int, end: int) -> Split:
        kept, held = np.r_[order[:start], order[end:]], order[start:end]
        if self.labels is not None and len(held):  # every class keeps a row to learn from
            classes, first = np.unique(self.labels[held], return_index=True)
            returned = first[~np.isin(classes, self.labels[kept])]
            kept, held = np.r_[kept, held[returned]], np.delete(held, returned)
        return np.sort(kept), np.sort(held)


def choose_splitter(
    frame: "pl.DataFrame",
    *,
    split: str | None = None,
    time: str | None = None,
    group: str | None = None,
    specs: Sequence[Feature] = (),
    labels: np.ndarray | None = None,
    seed: int = 0,
) -> Splitter:
    """The split that was asked for; else by time if a feature looks back, else at random."""
    if split is not None and split not in SPLITS:
        raise SchussError(
            f"split must be random, time or group, not {split!r}.{did_you_mean(split, SPLITS)}"
        )
    given = [kind for kind, column in [("time", time), ("group", group)] if column is not None]
    if len(asked := {*given, *[split] * (split is not None)}) > 1:
        raise SchussError(f"Choose one split, not {' and '.join(sorted(map(str, asked)))}.")
    times = [f.options["time"] for spec in specs for f in spec.walk() if f.looks_back]
    kind = asked.pop() if asked else "time" if times else "random"
    if kind == "random":
        return Splitter.at_random(frame.height, labels, seed)
    if kind == "group":
        if group is None:
            raise SchussError("To split by group, name the column with group= or --group.")
        return Splitter.by_group(_column(frame, group), seed)
    if time is None:
        times = times or [name for name, dtype in frame.schema.items() if dtype.is_temporal()]
        if len({name.casefold() for name in times}) != 1:
            raise SchussError("To split by time, name the column with time= or --time.")
    return Splitter.by_time(_column(frame, times[0] if time is None else time))


def suggest_group(frame: "pl.DataFrame", columns: Iterable[str]) -> str | None:
    """An id column whose values repeat, so that a random split puts one id on both sides."""
    for name in filter(is_named_like_an_id, columns):
        ids = frame[name].drop_nulls()
        if not ids.dtype.is_float() and 10 <= ids.n_unique() <= 0.9 * len(ids):
            return name
    return None


def _column(frame: "pl.DataFrame", name: str) -> "pl.Series":
    return frame[match_names([name], frame.columns, "the table")[name]]


def _mix(keys: np.ndarray, seed: int) -> np.ndarray:
    """SplitMix64's finaliser: a fixed one-to-one shuffle of 64-bit numbers."""
    keys = keys + np.uint64(stable_hash(str(seed)))
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


def _interleave(labels: np.ndarray) -> np.ndarray:
    """An order that spreads each class evenly, so that every stretch of it is stratified."""
    by_class = np.argsort(labels, kind="stable")
    starts = np.flatnonzero(changes(labels[by_class]))
    sizes = np.diff(starts, append=len(labels))
    places = (np.arange(len(labels)) + 0.5 - starts.repeat(sizes)) / sizes.repeat(sizes)
    return by_class[np.argsort(places, kind="stable")]


def _first_cut(cuts: np.ndarray, share: float, start: int = 0) -> int:
    """Where a share of the rows from `start` ends. It is neither none of them nor all."""
    later = cuts[cuts > start] if start else cuts[1:-1]
    if not len(later):
        return start
    return int(later[_nearest(later, start + rows_in(share, cuts[-1]))])


def rows_in(share: float, rows: int) -> int:
    return math.ceil(share * rows - 1e-9)


def _nearest(rising: np.ndarray, targets: np.ndarray | float) -> np.ndarray:
    return np.searchsorted((rising[1:] + rising[:-1]) / 2, targets)
