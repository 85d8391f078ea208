"""The column to predict, and the way between the user's labels and a learner's numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from schuss.errors import SchussError, did_you_mean
from schuss.tables.names import fold

if TYPE_CHECKING:
    import polars as pl

Label = bool | int | float | str


@dataclass(frozen=True)
class Target:
    """Numbers if there are no `classes`.

    Users see classes in sorted order, as scikit-learn's metrics expect. Learners and scores see
    them in the order of `labels`, where the positive one of two is last.
    """

    name: str
    classes: tuple[Label, ...] = ()
    positive: Label | None = None
    reason: str = ""  # why this task was chosen

    @property
    def task(self) -> str:
        return {0: "regression", 2: "binary"}.get(len(self.classes), "multiclass")

    @property
    def description(self) -> str:
        if not self.classes:
            return f"{self.name!r} by regression, {self.reason}"
        positive = f"; {self.positive!r} is positive" * (self.task == "binary")
        count = f"{len(self.classes):,} classes"
        return f"{self.name!r} as {count} ({self._listed}{positive}), {self.reason}"

    @cached_property
    def labels(self) -> tuple[Label, ...]:
        return tuple(sorted(self.classes, key=lambda label: label == self.positive))

    def encode(self, column: "pl.Series", unknown: int | None = None) -> np.ndarray:
        """float64 values or places in `labels`, with NaN for a label that is empty or infinite.

        A label that is no class is an error, unless there is a place for the `unknown`.
        """
        import polars as pl

        if column.dtype.is_float():
            column = column.set(~column.is_finite().fill_null(True), None)
        if self.classes:
            seen = column.drop_nulls().unique(maintain_order=True)
            places = pl.Series([self._place_of(value, unknown) for value in seen], dtype=pl.Int64)
            column = column.replace_strict(seen, places, default=None, return_dtype=pl.Int64)
        return column.cast(pl.Float64).to_numpy()

    def decode(self, places: np.ndarray) -> np.ndarray:
        """The user's labels at these places in `labels`."""
        return self._label_array[places]

    def in_class_order(self, probabilities: np.ndarray) -> np.ndarray:
        """A learner's probabilities, with a column for each of `classes`."""
        return probabilities if self.labels == self.classes else probabilities[:, ::-1].copy()

    def label_named(self, key: object, argument: str) -> Label:
        """The class that an argument means: the label itself, or the label as one would type it."""
        for label in self.classes:
            as_typed = fold(str(key)) == fold(str(label)) and not isinstance(label, str)
            if key == label or str(key) == str(label) or as_typed or _is_number(key, label):
                return label
        raise SchussError(
            f"{argument} names {key!r}, but the classes of {self.name!r} are {self._listed}."
            + did_you_mean(key, (label for label in self.classes if isinstance(label, str)))
        )

    def _place_of(self, value: Label, unknown: int | None) -> int:
        place = self._places.get(value, self._places.get(fold(str(value)), unknown))
        if place is None:
            raise SchussError(
                f"{self.name!r} has the label {value!r}, which is not one of the classes in the "
                f"training table: {self._listed}. Correct or remove those rows."
            )
        return place

    @cached_property
    def _places(self) -> dict[Label, int]:
        exact = {label: place for place, label in enumerate(self.labels)}
        return {fold(str(label)): place for label, place in exact.items()} | exact

    @cached_property
    def _label_array(self) -> np.ndarray:
        # As objects, so that one long label does not set the size of every row.
        return np.array(self.labels, dtype=object if isinstance(self.labels[0], str) else None)

    @property
    def _listed(self) -> str:
        more = f" and {len(self.classes) - 12:,} more" * (len(self.classes) > 12)
        return ", ".join(map(repr, self.classes[:12])) + more

    def to_state(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("name", "classes", "positive", "reason")}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        classes, positive = tuple(state["classes"]), state["positive"]
        if len(classes) == 1 or list(classes) != sorted(set(classes)):
            raise ValueError("the classes are not two or more distinct labels in order")
        if not all(isinstance(label, Label) for label in classes):
            raise ValueError("a class is not a text, a number or a truth value")
        if positive not in (classes if len(classes) == 2 else [None]):
            raise ValueError(f"{positive!r} cannot be the positive class")
        return cls(str(state["name"]), classes, positive, str(state["reason"]))


def _is_number(key: object, label: Label) -> bool:
    try:
        return not isinstance(label, str) and isinstance(key, str) and float(key) == label
    except ValueError:
        return False
