"""Some of a large table's rows, such as those for training: their totals, passes and sample."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import polars as pl

from schuss.executors import Handle
from schuss.model.inputs import Answers
from schuss.tables.partitioned import Partitioned
from schuss.tables.parts import Types, as_arrow
from schuss.tables.pieces import COST_OF_BYTE
from schuss.workflow.job import Totals
from schuss.workflow.large.cuts import Cut
from schuss.workflow.large.marks import Marked, Marks
from schuss.workflow.splits import Splitter

# The sample's training rows take a quarter of the budget, within these bounds.
FEWEST_CELLS, FEWEST_ROWS, MOST_ROWS = 2_000_000, 2_000, 200_000
_FEWEST_TEST_ROWS = 1_000
_JOINED_AT_ONCE = 32  # parts

Side = Literal["training", "test", "all"]


@dataclass(frozen=True)
class Choice:
    cut: Cut
    side: Side

    def rows(self, marks: Marks) -> np.ndarray:
        if self.side == "all":
            return np.flatnonzero(marks.is_usable)
        return np.flatnonzero(
            marks.is_usable & (self.cut.holds_out(marks) == (self.side == "test"))
        )


@dataclass(frozen=True)
class Selection:
    table: Partitioned
    types: Handle
    marked: list[Handle]
    classes: int
    choice: Choice

    def map_marks(self, function: Callable[..., Any], *shared: Any) -> Iterator[Any]:
        return self.table.space.executor.map(_on_marks, self.marked, self.choice, function, *shared)

    def map(self, function: Callable[..., Any], columns: Collection[str], *shared: Any) -> Iterator:
        """`function(frame, *shared)` for each part that has some of the rows."""
        return self.map_labelled(_without_answers, columns, function, *shared)

    def map_labelled(
        self, function: Callable[..., Any], columns: Collection[str], *shared: Any
    ) -> Iterator:
        """The same with `function(frame, answers, *shared)`."""
        reading = self.choice, self.types, columns
        results = self.table.space.executor.map(_on_frame, self.marked, *reading, function, *shared)
        return (result for result in results if result is not None)

    @cached_property
    def _sums(self) -> "_Sums":
        parts = list(self.map_marks(_Sums.of, max(self.classes, 1)))
        counts, weights, totals, lowest, highest = zip(*parts, strict=True)
        return _Sums(np.sum(counts, 0), np.sum(weights, 0), sum(totals), min(lowest), max(highest))

    @property
    def rows_of_kinds(self) -> np.ndarray:
        return self._sums.counts

    @property
    def rows(self) -> int:
        return int(self._sums.counts.sum())

    @property
    def varies(self) -> bool:
        return self._sums.lowest < self._sums.highest

    @property
    def totals(self) -> Totals:
        sums = self._sums
        average = (sums.weights if self.classes else sums.total) / sums.weights.sum()
        return Totals(self.rows, np.asarray(average), sums.lowest)


class _Sums(NamedTuple):
    counts: np.ndarray  # for each class, or for all rows
    weights: np.ndarray
    total: float  # weighted
    lowest: float
    highest: float

    @classmethod
    def of(cls, marks: Marks, chosen: np.ndarray, classes: int) -> Self:
        answers = marks.answers.take(chosen)
        truth, weight = answers.truth, answers.weight
        labels = truth.astype(np.intp) if classes > 1 else np.zeros(len(truth), np.intp)
        counts, weights = (np.bincount(labels, each, classes) for each in (None, weight))
        total = float((truth if weight is None else truth * weight).sum())
        return cls(counts, weights, total, truth.min(initial=np.inf), truth.max(initial=-np.inf))


def _on_marks(marked: Marked, choice: Choice, function: Callable[..., Any], *shared: Any) -> Any:
    marks = marked.marks.load()
    return function(marks, choice.rows(marks), *shared)


def _on_frame(
    marked: Marked,
    choice: Choice,
    types: Types,
    columns: Collection[str],
    function: Callable[..., Any],
    *shared: Any,
) -> Any:
    marks = marked.marks.load()
    if not len(rows := choice.rows(marks)):
        return None
    return function(marked.part.frame(types, columns, rows), marks.answers.take(rows), *shared)


def _without_answers(frame: pl.DataFrame, _: Answers, function: Callable, *shared: Any) -> Any:
    return function(frame, *shared)


@dataclass(frozen=True)
class Sampling:
    """Whether a row is drawn depends on its position alone."""

    cut: Cut
    shares: tuple[float, float]  # of the training rows and of the test rows
    seed: int

    @classmethod
    def of(cls, training: Selection, test: Selection, seed: int) -> Self:
        table = training.table
        affordable = table.space.budget.for_data / 4 / (COST_OF_BYTE * table.size / table.height)
        wanted = min(max(affordable, FEWEST_CELLS / len(table.schema), FEWEST_ROWS), MOST_ROWS)
        share, test_rows = wanted / training.rows, max(test.rows, 1)
        for_test = max(min(share, wanted / 2 / test_rows), _FEWEST_TEST_ROWS / test_rows)
        return cls(training.choice.cut, (share, for_test), seed)

    def draws(self, marks: Marks) -> np.ndarray:
        chance = (
            Splitter.at_random(len(marks.keys), None, -1 - self.seed, marks.start).keys / 2.0**64
        )
        return marks.is_usable & (chance <= np.where(self.cut.holds_out(marks), *self.shares[::-1]))


class Sample(NamedTuple):
    frame: pl.DataFrame
    answers: Answers
    keys: np.ndarray
    is_test: np.ndarray
    positions: np.ndarray

    @classmethod
    def draw(cls, rows: Selection, sampling: Sampling) -> Self:
        parts = rows.table.space.executor.map(_draw, rows.marked, rows.types, sampling)
        # Some at a time, since each column of each part takes room however few its rows.
        batches = iter(lambda: list(islice(parts, _JOINED_AT_ONCE)), [])
        return cls.joined(list(map(cls.joined, batches)))

    @classmethod
    def joined(cls, parts: Sequence["Sample"]) -> Self:
        frames, answers, *arrays = zip(*parts, strict=True)
        truth = np.concatenate([each.truth for each in answers])
        weights = [each.weight for each in answers if each.weight is not None]
        joined = Answers(truth, np.concatenate(weights) if weights else None)
        frame = pl.concat(frames, how="vertical_relaxed", rechunk=True)
        return cls(frame, joined, *map(np.concatenate, arrays))


def _draw(marked: Marked, types: Types, sampling: Sampling) -> Sample:
    marks = marked.marks.load()
    rows = np.flatnonzero(sampling.draws(marks))
    # Written out and read again, or a few texts would keep all those of the part alive.
    frame = pl.read_ipc(as_arrow(marked.part.frame(types, types.schema, rows)).getvalue())
    is_test = sampling.cut.holds_out(marks)[rows]
    return Sample(frame, marks.answers.take(rows), marks.keys[rows], is_test, marks.start + rows)
