"""Some of a large table's rows, such as those for training, and passes over them."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import polars as pl

from schuss.executors import Handle
from schuss.model.inputs import Answers
from schuss.tables.partitioned import Partitioned
from schuss.tables.parts import Types
from schuss.workflow.job import TargetSummary
from schuss.workflow.large.row_keys import KeyedPart, RowKeys
from schuss.workflow.large.splits import Cut

Side = Literal["training", "test", "all"]


@dataclass(frozen=True)
class Choice:
    """The usable rows on one side of a cut."""

    cut: Cut
    side: Side

    def rows(self, row_keys: RowKeys) -> np.ndarray:
        if self.side == "all":
            return np.flatnonzero(row_keys.is_usable)
        return np.flatnonzero(
            row_keys.is_usable & (self.cut.holds_out(row_keys) == (self.side == "test"))
        )


@dataclass(frozen=True)
class Selection:
    """The rows of a table that a `Choice` takes."""

    table: Partitioned
    types: Handle
    keyed: list[Handle]
    classes: int
    choice: Choice

    def map_keys(self, function: Callable[..., Any], *shared: Any) -> Iterator[Any]:
        """`function(row_keys, chosen rows, *shared)` for each part."""
        return self.table.space.executor.map(_on_keys, self.keyed, self.choice, function, *shared)

    def map(self, function: Callable[..., Any], columns: Collection[str], *shared: Any) -> Iterator:
        """`function(frame, *shared)` for each part that has some of the rows."""
        return self.map_labelled(_without_answers, columns, function, *shared)

    def map_labelled(
        self, function: Callable[..., Any], columns: Collection[str], *shared: Any
    ) -> Iterator:
        """The same with `function(frame, answers, *shared)`."""
        reading = self.choice, self.types, columns
        results = self.table.space.executor.map(_on_frame, self.keyed, *reading, function, *shared)
        return (result for result in results if result is not None)

    @cached_property
    def _sums(self) -> "_Sums":
        parts = list(self.map_keys(_Sums.of, max(self.classes, 1)))
        counts, weights, totals, lowest, highest = zip(*parts, strict=True)
        return _Sums(np.sum(counts, 0), np.sum(weights, 0), sum(totals), min(lowest), max(highest))

    @property
    def rows_of_strata(self) -> np.ndarray:
        return self._sums.counts

    @property
    def rows(self) -> int:
        return int(self._sums.counts.sum())

    @property
    def varies(self) -> bool:
        return self._sums.lowest < self._sums.highest

    @property
    def summary(self) -> TargetSummary:
        sums = self._sums
        average = (sums.weights if self.classes else sums.total) / sums.weights.sum()
        return TargetSummary(self.rows, np.asarray(average), sums.lowest)


class _Sums(NamedTuple):
    counts: np.ndarray  # for each class, or for all rows
    weights: np.ndarray
    total: float  # weighted
    lowest: float
    highest: float

    @classmethod
    def of(cls, row_keys: RowKeys, chosen: np.ndarray, classes: int) -> Self:
        answers = row_keys.answers.take(chosen)
        truth, weight = answers.truth, answers.weight
        labels = truth.astype(np.intp) if classes > 1 else np.zeros(len(truth), np.intp)
        counts, weights = (np.bincount(labels, each, classes) for each in (None, weight))
        total = float((truth if weight is None else truth * weight).sum())
        return cls(counts, weights, total, truth.min(initial=np.inf), truth.max(initial=-np.inf))


def _on_keys(keyed: KeyedPart, choice: Choice, function: Callable[..., Any], *shared: Any) -> Any:
    row_keys = keyed.row_keys.load()
    return function(row_keys, choice.rows(row_keys), *shared)


def _on_frame(
    keyed: KeyedPart,
    choice: Choice,
    types: Types,
    columns: Collection[str],
    function: Callable[..., Any],
    *shared: Any,
) -> Any:
    row_keys = keyed.row_keys.load()
    if not len(rows := choice.rows(row_keys)):
        return None
    return function(keyed.part.frame(types, columns, rows), row_keys.answers.take(rows), *shared)


def _without_answers(frame: pl.DataFrame, _: Answers, function: Callable, *shared: Any) -> Any:
    return function(frame, *shared)
