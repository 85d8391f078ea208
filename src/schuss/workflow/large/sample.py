"""The random sample of a large table that stays in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from schuss.model.inputs import Answers
from schuss.tables.parts import Types, as_arrow
from schuss.tables.pieces import COST_OF_BYTE
from schuss.workflow.large.row_keys import KeyedPart, RowKeys
from schuss.workflow.large.selection import Selection
from schuss.workflow.large.splits import Cut
from schuss.workflow.preparation import joined_answers
from schuss.workflow.splits import Splitter

# The sample's training rows take a quarter of the budget, within these bounds.
FEWEST_CELLS, FEWEST_ROWS, MOST_ROWS = 2_000_000, 2_000, 200_000
_FEWEST_TEST_ROWS = 1_000
_JOINED_AT_ONCE = 32  # parts


@dataclass(frozen=True)
class Sampling:
    """Whether a row is drawn depends on its position alone."""

    cut: Cut
    training_share: float
    test_share: float
    seed: int

    @classmethod
    def of(cls, training: Selection, test: Selection, seed: int) -> Self:
        table = training.table
        affordable = table.space.budget.for_data / 4 / (COST_OF_BYTE * table.size / table.height)
        wanted = min(max(affordable, FEWEST_CELLS / len(table.schema), FEWEST_ROWS), MOST_ROWS)
        share, test_rows = wanted / training.rows, max(test.rows, 1)
        for_test = max(min(share, wanted / 2 / test_rows), _FEWEST_TEST_ROWS / test_rows)
        return cls(training.choice.cut, share, for_test, seed)

    def draws(self, row_keys: RowKeys) -> np.ndarray:
        drawn = Splitter.at_random(len(row_keys.keys), None, -1 - self.seed, row_keys.start).keys
        shares = np.where(self.cut.holds_out(row_keys), self.test_share, self.training_share)
        return row_keys.is_usable & (drawn / 2.0**64 <= shares)


class Sample(NamedTuple):
    frame: pl.DataFrame
    answers: Answers
    keys: np.ndarray
    is_test: np.ndarray
    positions: np.ndarray

    @classmethod
    def draw(cls, rows: Selection, sampling: Sampling) -> Self:
        parts = rows.table.space.executor.map(_draw, rows.keyed, rows.types, sampling)
        # Some at a time, since each column of each part takes room however few its rows.
        batches = iter(lambda: list(islice(parts, _JOINED_AT_ONCE)), [])
        return cls.joined(list(map(cls.joined, batches)))

    @classmethod
    def joined(cls, parts: Sequence["Sample"]) -> Self:
        frames, answers, *arrays = zip(*parts, strict=True)
        frame = pl.concat(frames, how="vertical_relaxed", rechunk=True)
        return cls(frame, joined_answers(answers), *map(np.concatenate, arrays))


def _draw(keyed: KeyedPart, types: Types, sampling: Sampling) -> Sample:
    row_keys = keyed.row_keys.load()
    rows = np.flatnonzero(sampling.draws(row_keys))
    # Written out and read again, or a few texts would keep all those of the part alive.
    frame = pl.read_ipc(as_arrow(keyed.part.frame(types, types.schema, rows)).getvalue())
    is_test = sampling.cut.holds_out(row_keys)[rows]
    return Sample(
        frame, row_keys.answers.take(rows), row_keys.keys[rows], is_test, row_keys.start + rows
    )
