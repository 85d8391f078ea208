"""A table's target as a network learns it: its loss, and its values in units of about 1."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from schuss.errors import SchussError
from schuss.nn import losses

LOSSES = ("squared", "absolute", "huber", "quantile", "poisson")


def loss_for(classes: int, name: str = "squared", quantile: float = 0.5) -> losses.Loss:
    """Cross-entropy on raw scores or, if `classes` is 0, the named one of `LOSSES`."""
    if classes:
        kind = losses.BinaryCrossentropy if classes == 2 else losses.SparseCategoricalCrossentropy
        return kind(from_logits=True)
    if name == "quantile":
        return losses.Quantile(quantile)
    return losses.get({"squared": "mse", "absolute": "mae"}.get(name, name))


@dataclass(frozen=True)
class ScaledTarget:
    loss: losses.Loss
    classes: int  # 0 for regression
    values: np.ndarray  # class indices, one-hot rows, or (value - centre) / scale
    weight: np.ndarray | None  # with a mean of 1
    centre: float
    scale: float
    mean_weight: float  # of the rows, as the user gave them
    is_one_hot: bool

    @classmethod
    def of(
        cls,
        target: np.ndarray,
        weight: np.ndarray | None,
        classes: int,
        loss: losses.Loss,
        units: tuple[float, float] | None = None,
        outputs: int = 1,
    ) -> Self:
        """`units` fixes the centre and the scale. Several `outputs` may call for one-hot rows."""
        mean = 1.0 if weight is None else weight.mean()
        if classes:
            units = 0.0, 1.0
        elif units is None:
            units = centre_and_scale(target, None if weight is None else weight / mean, loss)
        is_one_hot = outputs > 1 and not loss.class_indices
        unscaled = cls(loss, classes, target, weight, *units, mean, is_one_hot)
        values, weight = unscaled.scaled(target, weight)
        return replace(unscaled, values=values, weight=weight)

    def scaled(
        self, target: np.ndarray, weight: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The target and the weight of any rows, as the network learns them."""
        if not self.classes:
            target = (target - self.centre) / self.scale
        elif self.is_one_hot:
            target = np.eye(self.classes, dtype=np.float32)[target]
        return target, None if weight is None else weight / self.mean_weight

    @property
    def average_scores(self) -> np.ndarray:
        """The raw scores of a member that has learned nothing."""
        if not self.classes:
            return np.zeros(1)
        scores = np.log(np.bincount(self.values, self.weight, self.classes) + 1)
        return np.diff(scores) if self.classes == 2 else scores - scores.mean()

    @property
    def last_activation(self) -> str:
        return "exponential" if isinstance(self.loss, losses.Poisson) else "linear"

    def error(self, rows: np.ndarray, predictions: np.ndarray) -> float:
        """The mean loss of some rows' probabilities, or of their values in the network's units."""
        truth = self.values[rows]
        if self.classes:
            loss = losses.SparseCategoricalCrossentropy().by_row(truth, predictions)
        elif isinstance(self.loss, losses.Poisson):  # less its least, so that errors have a ratio
            loss = self.loss.by_row(truth, predictions) - self.loss.by_row(truth, truth)
        else:
            loss = self.loss.by_row(truth, predictions)
        return float(np.average(loss, weights=None if self.weight is None else self.weight[rows]))


def centre_and_scale(
    target: np.ndarray, weight: np.ndarray | None, loss: losses.Loss
) -> tuple[float, float]:
    if isinstance(loss, losses.Poisson):
        if target.min() < 0:
            raise SchussError(
                f"The Poisson loss needs a target that is never negative, not {target.min():g}."
            )
        return 0.0, float(np.average(target, weights=weight)) or 1.0
    if isinstance(loss, losses.MeanSquaredError):
        centre = float(np.average(target, weights=weight))
        largest = float(np.abs(target - centre).max()) or 1.0  # keeps the squares finite
        variance = np.average(((target - centre) / largest) ** 2, weights=weight)
        return centre, largest * math.sqrt(variance) or 1.0
    # The other losses are chosen for wild targets, which must not set the units.
    centre = float(np.median(target))
    distances = np.abs(target - centre)
    return centre, 1.5 * float(np.median(distances[distances > 0])) if distances.any() else 1.0
