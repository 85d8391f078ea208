"""Each row's key in the split, and its answer: narrow columns that many passes go over."""

import logging
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from schuss.errors import SchussError
from schuss.executors import Handle
from schuss.features import ranks
from schuss.model.inputs import Answers, read_weights
from schuss.model.target import Target
from schuss.tables.partitioned import Partitioned
from schuss.tables.parts import Part, Types
from schuss.text import counted
from schuss.workflow.splits import Splitter
from schuss.workspace import Kept, Store


@dataclass(frozen=True)
class RowKeys:
    """Of the rows of one part of the table."""

    keys: np.ndarray  # uint64; the lowest are held out first
    answers: Answers
    is_usable: np.ndarray
    strata: np.ndarray  # each row's class if the split is stratified, else 0
    start: int  # the position of the first row in the table
    is_of_test_table: bool


class KeyedPart(NamedTuple):
    part: Part
    row_keys: Kept[RowKeys]


class _Faults(NamedTuple):
    unlabelled: int
    usable: int
    undated: int
    first_undated: int | None


@dataclass(frozen=True)
class KeyMaker:
    """Makes the `RowKeys` of each part, and checks the labels, weights and times on the way."""

    target: Target
    weight: str | None
    splitter: Splitter  # of no rows
    seed: int
    own_rows: int  # those after them are the test table's
    store: Store

    def of(self, part: Part, start: int, types: Types) -> tuple[KeyedPart, _Faults]:
        kind, by, is_test = self.splitter.kind, self.splitter.column, start >= self.own_rows
        frame = part.frame(types, {name for name in (self.target.name, self.weight, by) if name})
        truth = self.target.encode(frame[self.target.name])
        is_usable = is_labelled = ~np.isnan(truth)
        weight = None
        if self.weight is not None:
            weight = read_weights(frame[self.weight], is_labelled, start - self.own_rows * is_test)
            is_usable = is_labelled & (weight > 0)
        strata, undated = np.zeros(len(truth), np.int16), np.empty(0, np.intp)
        if by is None:
            keys = Splitter.at_random(len(truth), None, self.seed, start).keys
            strata = np.nan_to_num(truth).astype(np.int16) if self.target.classes else strata
        elif kind == "group":
            keys = Splitter.by_group(frame[by], self.seed, start).keys
        else:
            times = Splitter.by_time(frame[by]).keys
            keys, undated = ranks.as_keys(times), np.flatnonzero(np.isnan(times) & is_usable)
            undated = undated[: 0 if is_test else None] + start
        row_keys = RowKeys(keys, Answers(truth, weight), is_usable, strata, start, is_test)
        first = int(undated[0]) if len(undated) else None
        faults = _Faults(int((~is_labelled).sum()), int(is_usable.sum()), len(undated), first)
        return KeyedPart(part, self.store.keep(row_keys)), faults

    def all_of(self, table: Partitioned) -> list[Handle]:
        """A handle to the `KeyedPart` of each part."""
        types, starts = table.space.executor.share(table.types), np.cumsum([0, *table.heights])
        calls = ((part, int(at), types) for part, at in zip(table.parts, starts, strict=False))
        keyed, faults = zip(*table.space.make(self.of, calls), strict=True)
        if undated := [each for each in faults if each.undated]:
            raise self.splitter.lacks_times(
                sum(f.undated for f in undated), undated[0].first_undated
            )
        if not any(f.usable for f, at in zip(faults, starts, strict=False) if at < self.own_rows):
            raise SchussError(f"The weight {self.weight!r} is 0 in every row.")
        if count := sum(each.unlabelled for each in faults):
            message = "Left out %s whose %r is empty or infinite."
            logging.getLogger("schuss").warning(message, counted(count, "row"), self.target.name)
        return list(keyed)
