"""From a user's later table or row to what the learner takes, as it was done in training."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from schuss.encoded import Encoded
from schuss.errors import RowError, SchussError
from schuss.features import Encoder
from schuss.features.encoder import threads_for
from schuss.features.lookups import Labels, map_labels
from schuss.features.steps import Values
from schuss.model.target import Target
from schuss.tables import ReadOptions, Schema
from schuss.tables.names import fold

if TYPE_CHECKING:
    import polars as pl

log = logging.getLogger("schuss")

Row = Mapping[str, Any]

_WORTH_COLUMNS = 12  # rows, from which the steps are quicker on arrays than row by row


@dataclass(frozen=True)
class Answers:
    """What each row of a table should be predicted as, and how much that counts."""

    truth: np.ndarray  # as `Target.encode` gives it
    weight: np.ndarray | None

    @classmethod
    def of(
        cls, frame: "pl.DataFrame", target: Target, weight: str | None, is_piece: bool = False
    ) -> Self:
        """A piece of a table may well have no usable row."""
        truth = target.encode(frame[target.name])
        labelled = ~np.isnan(truth)
        if not (labelled.any() or is_piece):
            raise SchussError(f"No row has a value for the target {target.name!r}.")
        if not labelled.all():
            fault = "empty or infinite" if frame[target.name].dtype.is_float() else "empty"
            log.warning("Left out %s whose %r is %s.", _rows(~labelled), target.name, fault)
        self = cls(truth, None if weight is None else read_weights(frame[weight], labelled))
        if not (len(self.usable) or is_piece):
            raise SchussError(f"The weight {weight!r} is 0 in every row.")
        return self

    @cached_property
    def usable(self) -> np.ndarray:
        """The rows that have a label and count for something."""
        counts = True if self.weight is None else self.weight > 0
        return np.flatnonzero(~np.isnan(self.truth) & counts)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.truth[rows], None if self.weight is None else self.weight[rows])


@dataclass(frozen=True)
class Inputs:
    """The columns that a model reads, their types, and the features made from them."""

    schema: Schema
    encoder: Encoder
    target: Target
    weight: str | None

    def read(self, data: Any, options: ReadOptions) -> "pl.DataFrame":
        """The columns that features are made from."""
        return self.read_keeping((), data, options)[0]

    def read_keeping(
        self, keep: Sequence[str], data: Any, options: ReadOptions
    ) -> tuple["pl.DataFrame", dict[str, np.ndarray]]:
        """Also the columns to `keep`, as the data has them."""
        known = {fold(name): name for name in self._features}
        names = [known.get(fold(str(name)), str(name)) for name in keep]
        frame, kept = self._features.read_keeping(
            data, names, self.encoder.optional_inputs, options
        )
        return frame, {name: np.array(cells.to_list(), object) for name, cells in kept.items()}

    def read_labelled(
        self, data: Any, options: ReadOptions, is_piece: bool = False
    ) -> tuple["pl.DataFrame", Answers]:
        """Every row, with its label or without."""
        optional = set(self.schema) - set(self.encoder.inputs) | set(self.encoder.optional_inputs)
        frame = self.schema.read(data, optional=optional - {self.target.name}, **options)
        weight = self.weight if self.weight in frame.columns else None
        if weight != self.weight:
            log.warning("The table has no %r, so every row has the same weight.", self.weight)
        return frame, Answers.of(frame, self.target, weight, is_piece)

    def read_history(self, history: Any, options: ReadOptions) -> "pl.DataFrame | None":
        """The earlier rows, if there are any and a feature looks back at them."""
        is_needed = history is not None and self.encoder.history_inputs
        return self._history.read(history, **options) if is_needed else None

    def compute(
        self, frame: "pl.DataFrame", history: Any, options: ReadOptions, threads: int | None
    ) -> tuple[Encoded, Values]:
        """A typed table's features, and the value of every step on the way to them."""
        threads = threads_for(frame.height, threads)
        values = self.encoder.compute(frame, self.read_history(history, options), threads)
        encoded = self.encoder.assemble(values, frame.height, threads)
        for category, codes in zip(self.encoder.categories, encoded.codes.T, strict=True):
            if category.counts is not None and category.counts[0] == 0 and not codes.all():
                source = values[self.encoder.steps[category.step].inputs[0]]
                _warn_of_unknowns(category.name, codes == 0, source)
        return encoded, values

    def encode(self, data: Any, history: Any, options: ReadOptions, threads: int | None) -> Encoded:
        return self.compute(self.read(data, options), history, options, threads)[0]

    def encode_labelled(
        self,
        data: Any,
        history: Any,
        options: ReadOptions,
        threads: int | None,
        is_piece: bool = False,
    ) -> tuple[Encoded, Answers]:
        """The rows of a table that can be scored."""
        frame, answers = self.read_labelled(data, options, is_piece)
        encoded = self.compute(frame, history, options, threads)[0]
        if len(answers.usable) == len(encoded):
            return encoded, answers
        return encoded.take(answers.usable), answers.take(answers.usable)

    def encode_row(self, row: Row, history: Sequence[Row] | None) -> Encoded:
        earlier = None if history is None else self._read_history_rows(history)
        cells = self._features.read_row(row, self.encoder.optional_inputs)
        return self.encoder.transform_row(cells, earlier)

    def compute_rows(
        self, rows: Sequence[Row], history: Sequence[Row] | None, with_steps: bool = True
    ) -> tuple[Encoded, list[Any]]:
        """As `compute`, without Polars. No row is part of another's history.

        Each row's values are its cells and, at least if `with_steps`, the results of the steps.
        """
        if not isinstance(rows, list | tuple) or not rows:
            raise SchussError("rows must be a list of one or more dicts, one for each row.")
        earlier = None if history is None else self._read_history_rows(history)
        encoder, values = self.encoder, list[Any]()
        by_row = with_steps or encoder.history_inputs or len(rows) < _WORTH_COLUMNS
        for index, row in enumerate(rows):
            try:
                cells = self._features.read_row(row, encoder.optional_inputs)
                values.append(encoder.compute_row(cells, earlier) if by_row else cells)
            except SchussError as error:
                column = error.column if isinstance(error, RowError) else None
                raise RowError(f"rows[{index}]: {error}", column, index) from None
        return encoder.assemble_rows(values) if by_row else encoder.transform_rows(values), values

    def _read_history_rows(self, history: Sequence[Row]) -> list[Row] | None:
        if not self.encoder.history_inputs:
            return None
        if not isinstance(history, list | tuple):
            raise SchussError("For single rows, history must be a list of dicts, one for each row.")
        try:
            return [self._history.read_row(row) for row in history]
        except RowError as error:
            raise RowError(f"In the history: {error}", error.column) from None

    @cached_property
    def _features(self) -> Schema:
        return self.schema.select(self.encoder.inputs)

    @cached_property
    def _history(self) -> Schema:
        return self.schema.select(self.encoder.history_inputs)

    def to_state(self) -> dict[str, Any]:
        return {
            "schema": self.schema.to_state(),
            "features": self.encoder.to_state(),
            "target": self.target.to_state(),
            "weight": self.weight,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        schema, encoder = Schema.from_state(state["schema"]), Encoder.from_state(state["features"])
        target, weight = Target.from_state(state["target"]), state["weight"]
        if set(schema) != {*encoder.inputs, target.name, weight} - {None}:
            raise ValueError("the schema does not list the columns that the model reads")
        return cls(schema, encoder, target, weight)


def read_weights(column: "pl.Series", labelled: np.ndarray, rows_before: int = 0) -> np.ndarray:
    if not column.dtype.is_numeric():
        raise SchussError(f"The weight column {column.name!r} must hold numbers.")
    weight = column.cast(float).to_numpy()
    if (wrong := labelled & ~((weight >= 0) & np.isfinite(weight))).any():
        raise SchussError(
            f"The weight {column.name!r} is empty, negative or infinite in "
            f"{_rows(wrong, rows_before)}. Give every row a weight of 0 or more."
        )
    return weight


def _warn_of_unknowns(name: str, is_unknown: np.ndarray, cells: Any) -> None:
    are_labels = isinstance(cells, Labels)
    is_gap = map_labels(cells, lambda label: label is None, bool) if are_labels else np.isnan(cells)
    if (rows := is_unknown & is_gap).any():
        message = "%r is empty in %s, and never was in training; it counts as unknown."
        log.warning(message, name, _rows(rows))
    if (rows := is_unknown & ~is_gap).any():
        message = "%r has a value that training did not see in %s; it counts as unknown."
        log.warning(message, name, _rows(rows))


def _rows(chosen: np.ndarray, rows_before: int = 0) -> str:
    """Such as "3 rows (2, 40, 41)", counting from the first row of data."""
    rows = np.flatnonzero(chosen) + 1 + rows_before
    shown = ", ".join(map(str, rows[:5])) + ", ..." * (len(rows) > 5)
    return f"1 row (row {shown})" if len(rows) == 1 else f"{len(rows):,} rows (rows {shown})"
