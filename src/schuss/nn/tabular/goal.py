"""What the members learn: the loss, the target in their units, and the way back."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from schuss.engine.activations import SOFTMAX, sigmoid
from schuss.errors import SchussError
from schuss.nn import losses

LOSSES = ("squared", "absolute", "huber", "quantile", "poisson")


def probabilities(scores: np.ndarray) -> np.ndarray:
    """(rows, classes) from raw scores. A single score is the log odds of the second of two."""
    return sigmoid(scores * [-1, 1]) if scores.shape[1] == 1 else SOFTMAX.value(scores, None)


@dataclass(frozen=True)
class Goal:
    loss: losses.Loss
    classes: int  # 0 for regression
    target: np.ndarray  # class indices, or (value - centre) / scale
    weight: np.ndarray | None  # with a mean of 1
    start: np.ndarray  # the scores of a member that has learned nothing
    centre: float = 0.0
    scale: float = 1.0
    mean_weight: float = 1.0  # of the rows, as the user gave them

    @classmethod
    def of(
        cls,
        target: np.ndarray,
        weight: np.ndarray | None,
        classes: int,
        loss: str,
        quantile: float,
        units: tuple[float, float] | None = None,
    ) -> Self:
        """`units` are the centre and the scale that members have already learned in."""
        mean = 1.0 if weight is None else weight.mean()
        weight = None if weight is None else weight / mean
        function: losses.Loss
        if classes:
            scores = np.log(np.bincount(target, weight, classes) + 1)
            function, start = losses.SparseCategoricalCrossentropy(True), scores - scores.mean()
            if classes == 2:
                function, start = losses.BinaryCrossentropy(True), np.diff(scores)
            return cls(function, classes, target, weight, start, mean_weight=mean)
        if loss not in LOSSES:
            raise SchussError(f"loss must be one of {', '.join(LOSSES)}, not {loss!r}.")
        function = (
            losses.Quantile(quantile)
            if loss == "quantile"
            else losses.get("mse" if loss == "squared" else "mae" if loss == "absolute" else loss)
        )
        centre, scale = units or centre_and_scale(target, weight, loss)
        return cls(function, 0, (target - centre) / scale, weight, np.zeros(1), centre, scale, mean)

    def scaled(
        self, target: np.ndarray, weight: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The target and the weight of further rows, in the members' units."""
        target = target if self.classes else (target - self.centre) / self.scale
        return target, None if weight is None else weight / self.mean_weight

    @property
    def last_activation(self) -> str:
        return "exponential" if isinstance(self.loss, losses.Poisson) else "linear"

    def error(self, rows: np.ndarray, answers: np.ndarray) -> float:
        """Of probabilities, or of values in the members' units, for some rows."""
        truth = self.target[rows]
        if self.classes:
            loss = losses.SparseCategoricalCrossentropy().by_row(truth, answers)
        elif isinstance(self.loss, losses.Poisson):  # less its least, so that errors have a ratio
            loss = self.loss.by_row(truth, answers) - self.loss.by_row(truth, truth)
        else:
            loss = self.loss.by_row(truth, answers)
        return float(np.average(loss, weights=None if self.weight is None else self.weight[rows]))


def centre_and_scale(
    target: np.ndarray, weight: np.ndarray | None, loss: str
) -> tuple[float, float]:
    if loss == "poisson":
        if target.min() < 0:
            raise SchussError(
                f"The Poisson loss needs a target that is never negative, not {target.min():g}."
            )
        return 0.0, float(np.average(target, weights=weight)) or 1.0
    if loss == "squared":
        centre = float(np.average(target, weights=weight))
        largest = float(np.abs(target - centre).max()) or 1.0  # keeps the squares finite
        variance = np.average(((target - centre) / largest) ** 2, weights=weight)
        return centre, largest * math.sqrt(variance) or 1.0
    # The other losses are chosen for wild targets, which must not set the units.
    centre = float(np.median(target))
    distances = np.abs(target - centre)
    return centre, 1.5 * float(np.median(distances[distances > 0])) if distances.any() else 1.0
