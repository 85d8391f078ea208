"""The very rows that a `Splitter` holds out, found in a few passes that keep no row in memory."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from schuss.features import ranks
from schuss.workflow.large.row_keys import RowKeys
from schuss.workflow.splits import SWAMPING, Splitter, rows_in

if TYPE_CHECKING:
    from schuss.workflow.large.selection import Selection

_LAST_KEY = np.iinfo(np.uint64).max
_MOST_PROBES = 1_000  # for swamping groups; none is smaller than this share of the rows


@dataclass(frozen=True)
class Cut:
    """Which rows are test rows, as a rule that each part of the table can apply by itself."""

    limits: np.ndarray  # for each stratum, the lowest key that is kept for training
    swamping: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))  # smallest first

    def holds_out(self, row_keys: RowKeys) -> np.ndarray:
        return (self.keys(row_keys) < self.limits[row_keys.strata]) | row_keys.is_of_test_table

    def keys(self, row_keys: RowKeys) -> np.ndarray:
        """With the groups that would swamp the test rows moved to the end."""
        keys = row_keys.keys
        for place, group in enumerate(self.swamping[::-1]):
            keys = np.where(row_keys.keys == group, np.uint64(_LAST_KEY - place), keys)
        return keys


def no_cut(strata: int) -> Cut:
    return Cut(np.zeros(strata, np.uint64))


def choose_cut(rows: "Selection", splitter: Splitter, share: float) -> Cut:
    held = min(max(rows_in(share, rows.rows), 1), rows.rows - 1)
    cut = no_cut(1)
    if splitter.labels is not None:
        wanted = _held_of_each(rows.rows_of_strata, held)
        return Cut(
            ranks.keys_at(wanted, lambda asked: rows.map_keys(_count_by_stratum, asked)).keys
        )
    if splitter.kind == "group":
        most = SWAMPING * share * rows.rows  # Any larger group has a row at one of these ranks.
        probes = np.arange(0, rows.rows, max(int(most), rows.rows // _MOST_PROBES, 1))
        found = _keys_at(rows, probes, cut)
        groups, firsts = np.unique(found.keys, return_index=True)
        sizes = found.equal[firsts]
        cut = Cut(cut.limits, groups[sizes > most][sizes[sizes > most].argsort(kind="stable")])
    limits = _nearest_limits(rows, np.array([held]), cut)
    if not len(limits):
        raise splitter.has_one_value()
    return Cut(limits, cut.swamping)


def zone_limits(rows: "Selection", zones: int) -> np.ndarray:
    """The keys at which to cut the rows into about equal folds."""
    return _nearest_limits(rows, np.arange(1, zones) * rows.rows / zones, no_cut(1))


def _nearest_limits(rows: "Selection", places: np.ndarray, cut: Cut) -> np.ndarray:
    """Rows with equal keys stay together, and no side is left empty."""
    found = _keys_at(rows, places.astype(np.int64), cut)
    is_last = found.below + found.equal == rows.rows
    is_after = ((places > found.below + found.equal / 2) | (found.below == 0)) & ~is_last
    return np.unique((found.keys + is_after)[is_after | (found.below > 0)])


def _keys_at(rows: "Selection", places: np.ndarray, cut: Cut) -> ranks.Found:
    return ranks.keys_at(places, lambda asked: rows.map_keys(_count, asked, cut))


def _count(row_keys: RowKeys, chosen: np.ndarray, asked: ranks.Question, cut: Cut) -> np.ndarray:
    return asked.count(cut.keys(row_keys)[chosen])


def _count_by_stratum(row_keys: RowKeys, chosen: np.ndarray, asked: ranks.Question) -> np.ndarray:
    return asked.count(row_keys.keys[chosen], row_keys.strata[chosen].astype(np.intp))


def _held_of_each(sizes: np.ndarray, held: int) -> np.ndarray:
    """How many of each class are among the first rows, when every class is spread evenly.

    Only the rows near the cut are in doubt. Every class keeps one to learn from.
    """
    reach = len(sizes) + 2
    sure = np.maximum((sizes * (held / sizes.sum())).astype(np.int64) - reach, 0)
    doubtful = sure[:, None] + np.arange(2 * reach + 1)
    places = np.where(
        doubtful < sizes[:, None], (doubtful + 0.5) / np.maximum(sizes, 1)[:, None], 2
    )
    taken = places.ravel().argsort(kind="stable")[: held - sure.sum()] // places.shape[1]
    return np.clip(sure + np.bincount(taken, minlength=len(sizes)), 0, np.maximum(sizes - 1, 0))
