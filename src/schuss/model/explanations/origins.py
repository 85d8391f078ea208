"""The way back from a model's features to the columns that they are made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from schuss.encoded import Encoded, SparseRows
from schuss.features import Encoder
from schuss.features.steps import Ref, Step, Values, kind_of, level_names, needed, run
from schuss.features.vocabulary import GAP_NAME, label_of

# The steps' values on a table, or on each of some single rows.
Computed = Values | Sequence[Values]

_LONGEST_CELL = 60


@dataclass(frozen=True)
class Rows:
    """Encoded rows, with what it takes to make their mixed features again."""

    encoded: Encoded
    feeds: dict[int, np.ndarray]  # the value of each step that a mixed one reads

    def __len__(self) -> int:
        return len(self.encoded)

    def take(self, rows: np.ndarray) -> Self:
        feeds = {step: values[rows] for step, values in self.feeds.items()}
        return type(self)(self.encoded.take(rows), feeds)


class Origins:
    """Features are counted through the numbers, the categories and the bags, in that order.

    A step or feature is a column's own if it depends on no other, and else mixed. A rolling or lag
    feature counts as a column, since no cell of its row decides it.
    """

    def __init__(self, encoder: Encoder) -> None:
        self.encoder, steps = encoder, encoder.steps
        outputs = [each.step for each in (*encoder.numbers, *encoder.categories, *encoder.bags)]
        used = needed(steps, outputs, stop_at="window")
        windows = [at for at, step in enumerate(steps) if at in used and step.op == "window"]
        self.sources: list[Ref] = [*(name for name in encoder.inputs if name in used), *windows]
        self.names = _names(self.sources, steps)

        behind = {source: {column} for column, source in enumerate(self.sources)}
        self.own_steps: list[list[tuple[int, Step]]] = [[] for _ in self.sources]
        self.mixed_steps: list[tuple[int, Step]] = []
        for at, step in enumerate(steps):
            if at in used and at not in behind:
                column, *others = behind[at] = set().union(*(behind[ref] for ref in step.inputs))
                (self.mixed_steps if others else self.own_steps[column]).append((at, step))

        def own(refs: list[Any]) -> dict[int, int]:
            return {ref: min(behind[ref]) for ref in sorted(set(refs)) if len(behind[ref]) == 1}

        # Both give the column of each step. All features follow from the `ends`.
        self.feeds = own([ref for _, step in self.mixed_steps for ref in step.inputs])
        self.ends = own([*self.feeds, *outputs])
        self.is_mixed = np.array([len(behind[step]) > 1 for step in outputs])
        self.mixes = np.isin(np.arange(len(self)), list(self.feeds.values()))
        pairs = [(column, at) for at, step in enumerate(outputs) for column in behind[step]]
        columns, features = np.array(pairs).T
        self.features = grouped(columns, features, len(self))

    def __len__(self) -> int:
        return len(self.sources)

    def rows(self, encoded: Encoded, values: Computed) -> Rows:
        if isinstance(values, dict):
            return Rows(encoded, {step: values[step] for step in self.feeds})
        return Rows(encoded, {step: np.array([row[step] for row in values]) for step in self.feeds})

    def rows_from(self, given: Values, count: int) -> Rows:
        """Rows with these values of some of the `ends`, and with gaps for the rest."""
        gaps, unknown = np.full(count, np.nan), np.zeros(count, np.int32)
        steps, values = self.encoder.steps, dict(given)
        for step in self.ends.keys() - given.keys():
            values[step] = unknown if kind_of(steps, step) == "code" else gaps
            if kind_of(steps, step) == "bag":
                starts, width = np.zeros(count + 1, np.int64), len(level_names(steps[step]))
                values[step] = SparseRows(starts, unknown[:0], gaps[:0], width)
        return self.rows(self.encoder.assemble(run(self.mixed_steps, values), count, 1), values)

    def cells(self, values: Computed, column: int, rows: np.ndarray) -> list[str]:
        """What some rows hold in a column, as short texts."""
        source = self.sources[column]
        if not isinstance(values, dict):
            return [shown(values[row][source]) for row in rows]
        cells = values[source][rows]
        return [*map(shown, cells.tolist() if isinstance(cells, np.ndarray) else cells.to_list())]


def grouped(groups: np.ndarray, items: np.ndarray, count: int) -> SparseRows:
    """A row for each of `count` groups, whose columns are its items."""
    order = np.argsort(groups, kind="stable")
    starts = groups[order].searchsorted(np.arange(count + 1))
    return SparseRows(starts, items[order], np.ones(len(items)), int(items.max()) + 1)


def shown(cell: Any) -> str:
    if cell is None or cell != cell:
        return GAP_NAME
    text = f"{cell + 0.0:.12g}" if isinstance(cell, float) else str(label_of(cell))
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 3]}..."


def _names(sources: Sequence[Ref], steps: Sequence[Step]) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for source in sources:
        name = str(source)
        if isinstance(source, int):
            (history,), (window,) = steps[source].inputs, steps[source].args
            name = steps[int(history)].args[0].windows[window].name
        while name in names:  # two windows over one column that differ in their time alone
            name += "_2"
        names[name] = None
    return tuple(names)
