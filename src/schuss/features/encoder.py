"""Fitted features, applied to tables and to single rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from schuss.encoded import Encoded, SparseRows
from schuss.errors import SchussError
from schuss.features.arithmetic import Scaling
from schuss.features.layout import Category, Decision, Layout
from schuss.features.lookups import FEW_ROWS, Labels, usable
from schuss.features.steps import (
    OPS,
    Step,
    Values,
    as_columns,
    kind_of,
    level_names,
    needed,
    run,
    steps_from_state,
    steps_to_state,
)
from schuss.features.vocabulary import label_of
from schuss.tables import require_polars
from schuss.threads import run_in_threads, thread_count

if TYPE_CHECKING:
    import polars as pl

_BLOCK_CELLS = 2**17  # scaled at a time, so that every pass over them stays in the cache
_FEWEST_BLOCK_ROWS = 512
_ROWS_PER_THREAD = 20_000  # on fewer, threads would only take turns at Python's lock


def threads_for(rows: int, requested: int | None) -> int:
    return min(thread_count(requested), 1 + rows // _ROWS_PER_THREAD)


class Output(NamedTuple):
    name: str
    step: int
    embedding: int | None = None
    counts: np.ndarray | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Encoder:
    """Turns typed rows into what a learner takes. Make one with `fit_features`."""

    learner: str
    inputs: Sequence[str]  # the columns that it reads
    optional_inputs: Sequence[str]  # those of them that are only read from earlier rows
    steps: Sequence[Step]
    numbers: Sequence[Output]
    scaling: Scaling
    categories: Sequence[Output]
    bags: Sequence[Output]
    decisions: Sequence[Decision]
    toml: str

    @cached_property
    def layout(self) -> Layout:
        def described(outputs: Sequence[Output]) -> tuple[Category, ...]:
            return tuple(
                Category(name, level_names(self.steps[step]), embedding, np.asarray(counts))
                for name, step, embedding, counts in outputs
            )

        return Layout(
            tuple(output.name for output in self.numbers),
            described(self.categories),
            described(self.bags),
            self.scaling.centres,
            self.scaling.scales,
        )

    @cached_property
    def history_inputs(self) -> tuple[str, ...]:
        """The columns that a history table needs; none if no feature looks back."""
        return tuple(column for column in self.inputs if column in self._history_needs)

    def transform(
        self,
        frame: "pl.DataFrame",
        history: "pl.DataFrame | None" = None,
        threads: int | None = None,
    ) -> Encoded:
        """Encode a table. `history` holds earlier rows for rolling and lag features."""
        threads = threads_for(frame.height, threads)
        return self.assemble(self.compute(frame, history, threads), frame.height, threads)

    def transform_row(
        self, row: Mapping[str, Any], history: Sequence[Mapping[str, Any]] | None = None
    ) -> Encoded:
        """Encode one row of plain Python values, without Polars."""
        return self.assemble_rows([self.compute_row(row, history)])

    def transform_rows(self, rows: Sequence[Mapping[str, Any]]) -> Encoded:
        """Encode rows of plain values as columns, without Polars. No feature may look back."""
        parts = []
        for start in range(0, len(rows), FEW_ROWS):
            block, values = rows[start : start + FEW_ROWS], Values()
            for position, (op, (column, *_), args) in self._plain_steps:
                if not isinstance(column, str):
                    continue
                cells = map(itemgetter(column), block)
                if op == "read_number":
                    values[position] = usable(np.fromiter(cells, np.float64, len(block)))
                elif op == "read_labels":
                    values[position] = Labels.of(map(label_of, cells))
                else:
                    values[position] = np.array([OPS[op].function(cell, *args) for cell in cells])
            run([step for step in self._plain_steps if step[0] not in values], values)
            parts.append(self.assemble(values, len(block), threads=1))
        return Encoded.concatenate(parts)

    def compute_row(
        self, row: Mapping[str, Any], history: Sequence[Mapping[str, Any]] | None = None
    ) -> Values:
        """The value of every step on one row."""
        earlier: Values | None = None
        if history is not None:
            rows = [
                run(self._history_steps, self._cells(one, self.history_inputs, (), "A history row"))
                for one in history
            ]
            earlier = {}
            for _, inputs, (fitted,) in self._histories:
                earlier.update(zip(inputs, as_columns(fitted, inputs, rows), strict=True))
        cells = self._cells(row, self.inputs, self.optional_inputs, "The row")
        return run(self._plain_steps, cells, earlier)

    def assemble_rows(self, rows: Sequence[Values]) -> Encoded:
        """Gather and scale the results of the steps on single rows."""
        numbers = np.array([[row[step] for step in self._number_steps] for row in rows], np.float64)
        codes = np.array([[row[step] for step in self._code_steps] for row in rows], np.int32)
        bags = [bag for row in rows if (bag := self._bags(row))] if self.bags else None
        sparse = SparseRows.concatenate(bags) if bags else None
        return Encoded(self._scale_rows(numbers), codes, self._levels, sparse)

    def preview(self, data: Any, rows: int = 5, history: Any = None) -> "pl.DataFrame":
        """The first rows' features by name: numbers before scaling, and levels as text."""
        from schuss.features.preview import preview

        return preview(self, data, rows, history)

    def to_toml(self) -> str:
        """Every feature, the automatic ones included, as a file to edit and train with."""
        return self.toml

    def compute(
        self, frame: "pl.DataFrame", history: "pl.DataFrame | None" = None, threads: int = 1
    ) -> Values:
        """The value of every step on a table."""
        require_polars()
        import polars as pl

        earlier = None
        if history is not None:
            cells = self._cells(history.to_dict(), self.history_inputs, (), "The history")
            earlier = run(self._history_steps, cells)
        cells = self._cells(frame.to_dict(), self.inputs, self.optional_inputs, "The table")
        for column in self.optional_inputs:
            if cells[column] is None:
                cells[column] = pl.repeat(None, frame.height, dtype=pl.Int64, eager=True)
        reads = [pair for pair in enumerate(self.steps) if isinstance(pair[1].inputs[0], str)]
        run_in_threads(lambda read: run([read], cells), reads, threads)
        return run([pair for pair in enumerate(self.steps) if pair[0] not in cells], cells, earlier)

    def assemble(self, values: Values, rows: int, threads: int) -> Encoded:
        """Gather and scale the results of the steps."""
        columns = [values[step] for step in self._number_steps]
        dense: np.ndarray = np.empty((rows, len(columns)), self._dtype)
        codes = np.empty((rows, len(self.categories)), np.int32)
        height = max(_BLOCK_CELLS // max(len(columns), 1), _FEWEST_BLOCK_ROWS)

        def gather(start: int) -> None:
            part = slice(start, start + height)
            if columns:
                block = np.array([column[part] for column in columns], np.float64)
                dense[part] = self.scaling.apply(block.T, self._dtype)
            for place, output in enumerate(self.categories):
                codes[part, place] = values[output.step][part]

        run_in_threads(gather, range(0, rows, height), threads)
        return Encoded(dense, codes, self._levels, self._bags(values))

    @property
    def _dtype(self) -> type:
        return np.float64 if self.learner == "linear" else np.float32

    @cached_property
    def _number_steps(self) -> list[int]:
        return [output.step for output in self.numbers]

    @cached_property
    def _scale_rows(self) -> Callable[[np.ndarray], np.ndarray]:
        if self.learner == "linear":  # which predicts without Numba
            return partial(self.scaling.apply, dtype=np.float64)
        from schuss.features.row_scaling import RowScaling

        return RowScaling(self.scaling)

    @cached_property
    def _plain_steps(self) -> list[tuple[int, Any]]:
        return list(enumerate(map(tuple, self.steps)))  # a named tuple is slow to unpack

    @cached_property
    def _code_steps(self) -> list[int]:
        return [output.step for output in self.categories]

    @cached_property
    def _levels(self) -> tuple[int, ...]:
        return tuple(len(category.levels) for category in self.layout.categories)

    @cached_property
    def _histories(self) -> list[Step]:
        return [step for step in self.steps if step.op == "history"]

    @cached_property
    def _history_needs(self) -> set[int | str]:
        return needed(self.steps, (ref for step in self._histories for ref in step.inputs))

    @cached_property
    def _history_steps(self) -> list[tuple[int, Step]]:
        return [(at, step) for at, step in enumerate(self.steps) if at in self._history_needs]

    @staticmethod
    def _cells(
        table: Mapping[str, Any], columns: Sequence[str], optional: Sequence[str], what: str
    ) -> Values:
        try:
            return {column: table[column] for column in columns}
        except KeyError:
            if absent := [c for c in columns if c not in table and c not in optional]:
                names = ", ".join(map(repr, absent))
                raise SchussError(f"{what} lacks columns that the model uses: {names}.") from None
            return {column: table.get(column) for column in columns}

    def _bags(self, values: Values) -> SparseRows | None:
        if not self.bags:
            return None
        return _side_by_side([values[output.step] for output in self.bags], self._dtype)

    def to_state(self) -> dict[str, Any]:
        return {
            "learner": self.learner,
            "inputs": list(self.inputs),
            "optional_inputs": list(self.optional_inputs),
            "steps": steps_to_state(self.steps),
            "numbers": [{"name": output.name, "step": output.step} for output in self.numbers],
            "scaling": self.scaling.to_state(),
            "categories": [output._asdict() for output in self.categories],
            "bags": [output._asdict() for output in self.bags],
            "decisions": [asdict(decision) for decision in self.decisions],
            "toml": self.toml,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        steps = steps_from_state(state["steps"])

        def outputs(key: str, *kinds: str) -> list[Output]:
            found = [
                Output(str(each["name"]), each["step"], each.get("embedding"), each.get("counts"))
                for each in state[key]
            ]
            if not all(kind_of(steps, output.step) in kinds for output in found):
                raise SchussError(f"the features' {key} come from the wrong steps")
            return found

        self = cls(
            learner=state["learner"],
            inputs=list(state["inputs"]),
            optional_inputs=list(state["optional_inputs"]),
            steps=steps,
            numbers=outputs("numbers", "number", "flag"),
            scaling=Scaling.from_state(state["scaling"]),
            categories=outputs("categories", "code"),
            bags=outputs("bags", "bag"),
            decisions=[
                Decision(str(each["column"]), bool(each["used"]), str(each["text"]))
                for each in state["decisions"]
            ],
            toml=str(state["toml"]),
        )
        read = {ref for step in steps for ref in step.inputs if isinstance(ref, str)}
        if not (
            self.learner in ("net", "linear")
            and set(self.optional_inputs) <= read == set(self.inputs)
            and len(self.scaling.fills) == len(self.numbers)
            and all(
                category.counts.shape == (len(category.levels),)
                and (category.embedding is None or category.embedding in range(1, 2**16))
                for category in (*self.layout.categories, *self.layout.bags)
            )
        ):
            raise SchussError("the features do not fit their columns, scaling or levels")
        return self


def _side_by_side(parts: Sequence[SparseRows], dtype: type) -> SparseRows:
    starts = np.sum([part.starts for part in parts], axis=0)
    columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], dtype)
    free, width = starts[:-1].copy(), 0
    for part in parts:
        lengths = np.diff(part.starts)
        places = np.repeat(free - part.starts[:-1], lengths) + np.arange(len(part.columns))
        columns[places], values[places] = part.columns + width, part.values
        free += lengths
        width += part.width
    return SparseRows(starts, columns, values, width)
