"""What `train` gives a learner, and what a `Model` needs back from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np

from schuss.encoded import Encoded
from schuss.executors import IN_PROCESS, Executor

if TYPE_CHECKING:
    from schuss.features import Encoder, Layout
    from schuss.held_out import HeldOut

RowSplits = list[tuple[np.ndarray, np.ndarray]]  # pairs of (training rows, validation rows)


@dataclass(frozen=True)
class Problem:
    """The training rows, encoded. A learner never sees the test rows."""

    encoded: Encoded
    encoder: "Encoder"
    target: np.ndarray  # (rows,) int64 class indices, or float64 numbers in the user's units
    labels: tuple[Any, ...]  # the user's label of each class index; () for regression
    weight: np.ndarray | None  # (rows,) float64, above 0
    holdouts: Callable[[int], RowSplits]  # that many splits for early stopping, by the test's rule
    folds: Callable[[int], RowSplits]  # up to that many, by the same rule
    seed: int
    threads: int
    progress: Callable[[float], None] | None  # takes the share that is done, from 0 to 1
    seconds: float | None = None  # that learning may take
    executor: Executor = IN_PROCESS
    bulk: Any = None  # all the training rows, if `encoded` holds only a sample of them

    @property
    def classes(self) -> int:
        """The number of classes, or 0 for regression. Of two, index 1 is the positive one."""
        return len(self.labels)


class Learner(Protocol):
    """A fitted map from encoded rows to predictions.

    Its class also has `from_state(state)`, which checks the state and raises if it is inconsistent.
    """

    kind: ClassVar[str]  # names the class in the model file

    @property
    def description(self) -> str:
        """One line for the user."""
        ...

    def predict(self, encoded: Encoded, threads: int | None = None) -> np.ndarray:
        """float64 probabilities of shape (rows, classes), or values of shape (rows,)."""
        ...

    def check(self, layout: "Layout", classes: int) -> None:
        """Raise ValueError unless it takes rows of that layout and gives that output."""
        ...

    def to_state(self) -> dict[str, Any]:
        """The model adds the key "kind"."""
        ...


Learned = tuple[Learner, "HeldOut | None"]  # with its predictions for rows that it did not train on
