"""What a network said about some rows and what was true, in the forms that metrics need."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from schuss.engine import activations
from schuss.errors import SchussError

if TYPE_CHECKING:
    from schuss.nn.metrics import Metric


@dataclass(frozen=True)
class Outcome:
    truth: np.ndarray  # (rows, outputs), or (rows, 1) class indices
    predicted: np.ndarray  # (rows, outputs)
    weight: np.ndarray | None  # (rows,)
    logits: bool  # whether `predicted` holds raw scores rather than probabilities
    is_regression: bool = False  # if so, a target between 0 and 1 is no soft label

    @cached_property
    def one_class_a_row(self) -> bool:
        """Whether the outputs are rival classes rather than separate yes-or-no questions."""
        if self.predicted.shape[1] == 1:
            return False
        return self.truth.shape[1] == 1 or np.allclose(self.truth.sum(axis=1), 1, atol=1e-3)

    @cached_property
    def classes(self) -> np.ndarray:
        """Each row's true class."""
        outputs = self.predicted.shape[1]
        if outputs == 1:
            raise SchussError("A categorical metric needs an output for each class, not one only.")
        if self.truth.shape[1] > 1:
            return self.targets.argmax(axis=1)
        if not 0 <= self.truth.min() <= self.truth.max() < outputs:
            raise SchussError(f"With {outputs} outputs, labels must lie from 0 to {outputs - 1}.")
        return self.truth[:, 0].astype(np.intp)

    @cached_property
    def targets(self) -> np.ndarray:
        """The truth, with a column for each output."""
        if self.truth.shape == self.predicted.shape:
            return self.truth
        if self.truth.shape != (len(self.predicted), 1):
            raise SchussError(
                f"The targets have shape {self.truth.shape}, the outputs {self.predicted.shape}."
            )
        return self.classes[:, None] == np.arange(self.predicted.shape[1])

    @cached_property
    def labels(self) -> np.ndarray:
        """The targets as yes or no. A soft label counts as the nearer of the two."""
        targets = self.targets
        is_amount = self.is_regression and ((targets != 0) & (targets != 1)).any()
        if is_amount or targets.min() < 0 or targets.max() > 1:
            raise SchussError(
                "Accuracy, precision and the like need targets of 0 or 1. For regression, use "
                "'mae', 'rmse' or 'r2'."
            )
        return targets > 0.5

    @cached_property
    def ranks(self) -> np.ndarray:
        """Numbers that are in the order of the probabilities, from row to row too."""
        if not (self.logits and self.one_class_a_row):
            return self.predicted
        return activations.softmax_share(self.predicted, activations.log_sum_exp(self.predicted))

    def decisions(self, threshold: float | None) -> np.ndarray:
        """Yes where the outputs, as they are, pass `threshold`; by default, at even odds."""
        if threshold is not None:
            return self.predicted > threshold
        return self.ranks > (0.0 if self.logits and not self.one_class_a_row else 0.5)

    def score(self, metric: "Metric") -> float:
        """NaN if no row has any weight."""
        counts = self.weight is None or self.weight.any()
        return float(metric.compute(self)) if counts else np.nan

    def mean(self, values: np.ndarray) -> float:
        """The weighted mean over rows of each row's mean."""
        return float(np.average(as_table(values).mean(axis=1, dtype=float), weights=self.weight))


def as_table(values: ArrayLike) -> np.ndarray:
    array = np.atleast_1d(values)
    if not len(array):
        raise SchussError("There are no rows to score.")
    return array.reshape(len(array), -1)
