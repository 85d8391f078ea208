"""Keras's losses. In training, those on probabilities are computed from the raw scores."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from schuss.engine import activations
from schuss.engine import losses as formulas
from schuss.engine.settings import Objective
from schuss.errors import SchussError
from schuss.nn.arguments import number
from schuss.nn.names import default_name
from schuss.nn.registry import Configurable, Registry

EPSILON = 1e-7  # Keras keeps probabilities this far from 0 and 1


class Loss(Configurable):
    """Called as `loss(y_true, y_pred, sample_weight)`: the mean over rows and outputs."""

    formula: ClassVar[formulas.Loss]
    parameter: float | tuple[float, ...] = 0.0
    from_logits, label_smoothing = False, 0.0
    class_indices: ClassVar[bool] = False
    is_classification: ClassVar[bool] = False

    def __init__(self, *, name: str | None = None) -> None:
        self.name = name or default_name(type(self))

    def objective(self, activation: str, outputs: int) -> tuple[Objective, bool]:
        """The engine's loss, and whether it takes the scores before the last activation."""
        return Objective(self.formula, self.parameter, scale=1 / outputs), False

    def targets(self, y: np.ndarray, outputs: int) -> np.ndarray:
        """Check finite targets of shape (rows, columns), and put them as the formula wants them."""
        if y.shape[1] != outputs:
            advice = ' For class labels, use loss="sparse_categorical_crossentropy".'
            raise SchussError(
                f"The targets have {y.shape[1]} columns, but the network has {outputs} outputs."
                + (advice if y.shape[1] == 1 else "")
            )
        return y

    def __call__(
        self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        weight = 1 if sample_weight is None else np.ravel(sample_weight)
        return float(np.mean(self.by_row(y_true, y_pred) * weight))

    def by_row(self, y_true: ArrayLike, y_pred: ArrayLike) -> np.ndarray:
        """Each row's loss. A flat array is one output for each row."""
        return self.formula.value(*self._operands(y_true, y_pred)).mean(axis=1)

    def derivative(self, y_true: ArrayLike, y_pred: ArrayLike) -> np.ndarray:
        """Of each output's term with respect to that output; for cross-entropy, to its logit."""
        return self.formula.slope(*self._operands(y_true, y_pred)).reshape(np.shape(y_pred))

    def _operands(self, y_true: ArrayLike, y_pred: ArrayLike) -> tuple[Any, Any, Any]:
        truth, predicted = (np.atleast_1d(np.asarray(each, float)) for each in (y_true, y_pred))
        predicted = predicted.reshape(len(predicted), -1)
        if np.ndim(y_true) == 0:
            truth = np.repeat(truth, len(predicted))
        if len(truth) != len(predicted):
            raise SchussError(f"There are {len(truth)} targets for {len(predicted)} predictions.")
        truth = self.targets(truth.reshape(len(truth), -1), predicted.shape[1])
        return predicted, truth, np.asarray(self.parameter)


def require_within(y: np.ndarray, low: float, high: float, wanted: str) -> None:
    if y.size and (y.min() < low or y.max() > high):
        row, column = np.argwhere((y < low) | (y > high))[0]
        raise SchussError(f"Row {row} has the target {y[row, column]:g}, but {wanted}.")


class MeanSquaredError(Loss):
    formula = formulas.SQUARED


class MeanAbsoluteError(Loss):
    formula = formulas.ABSOLUTE


class Huber(Loss):
    """Half the squared error up to `delta`, and a straight line beyond."""

    formula = formulas.HUBER

    def __init__(self, delta: float = 1.0, *, name: str | None = "huber_loss") -> None:
        super().__init__(name=name)
        self.parameter = number("delta", delta, positive=True)


class Quantile(Loss):
    """The pinball loss. With several quantiles, each output learns one, of the same target."""

    formula = formulas.QUANTILE

    def __init__(self, quantile: float | Sequence[float] = 0.5, *, name: str | None = None) -> None:
        super().__init__(name=name)
        levels = np.ravel(quantile).tolist()
        self.parameter = tuple(number("quantile", each, positive=True, below=1) for each in levels)

    def objective(self, activation: str, outputs: int) -> tuple[Objective, bool]:
        if np.size(self.parameter) not in (1, outputs):
            raise SchussError(f"The quantiles {self.parameter} need an output each, not {outputs}.")
        return super().objective(activation, outputs)

    def targets(self, y: np.ndarray, outputs: int) -> np.ndarray:
        is_shared = np.size(self.parameter) > 1 and y.shape[1] == 1
        return super().targets(np.repeat(y, outputs, axis=1) if is_shared else y, outputs)


class Poisson(Loss):
    """For counts. The outputs are their means, best from a last activation of "exponential"."""

    formula = formulas.POISSON_OF_MEAN
    parameter = EPSILON

    def objective(self, activation: str, outputs: int) -> tuple[Objective, bool]:
        if activation == "exponential":
            return Objective(formulas.POISSON, scale=1 / outputs), True
        if activation not in ("softplus", "relu", "sigmoid", "softmax"):
            raise SchussError(
                f"The Poisson loss needs outputs that cannot be negative, and the last activation "
                f'is {activation}. Give the last layer activation="exponential".'
            )
        return super().objective(activation, outputs)

    def targets(self, y: np.ndarray, outputs: int) -> np.ndarray:
        require_within(y, 0, np.inf, "the Poisson loss needs counts that are not negative")
        return super().targets(y, outputs)


class Hinge(Loss):
    """Labels are -1 and 1, or 0 and 1."""

    formula = formulas.HINGE
    parameter = 1.0
    from_logits = is_classification = True

    def targets(self, y: np.ndarray, outputs: int) -> np.ndarray:
        if not np.isin(y, (-1, 0, 1)).all():
            raise SchussError("The hinge loss needs the labels -1 and 1, or 0 and 1.")
        return super().targets((y > 0).astype(np.float32), outputs)


class SquaredHinge(Hinge):
    formula = formulas.SQUARED_HINGE


class _Crossentropy(Loss):
    link: ClassVar[str]
    is_classification = True

    def __init__(
        self, from_logits: bool = False, label_smoothing: float = 0.0, *, name: str | None = None
    ) -> None:
        super().__init__(name=name)
        self.from_logits = bool(from_logits)
        self.label_smoothing = number("label_smoothing", label_smoothing, below=1)

    def _takes_raw_scores(self, activation: str) -> bool:
        if activation != self.link and (
            not self.from_logits or activation in ("sigmoid", "softmax")
        ):
            raise SchussError(
                f"{type(self).__name__} needs a last layer with activation={self.link!r}, or with "
                f"no activation and from_logits=True. This network ends in {activation}."
            )
        return activation == self.link


class BinaryCrossentropy(_Crossentropy):
    """Each output answers a yes-or-no question of its own.

    The outputs are sigmoids or, with `from_logits`, raw scores. `label_smoothing` moves the targets
    that share of the way to one half.
    """

    formula, link = formulas.LOGISTIC, "sigmoid"

    def objective(self, activation: str, outputs: int) -> tuple[Objective, bool]:
        return Objective(self.formula, scale=1 / outputs), self._takes_raw_scores(activation)

    def targets(self, y: np.ndarray, outputs: int) -> np.ndarray:
        y = super().targets(y, outputs)
        require_within(y, 0, 1, "binary cross-entropy needs targets from 0 to 1")
        return y + self.label_smoothing * (0.5 - y) if self.label_smoothing else y

    def _operands(self, y_true: ArrayLike, y_pred: ArrayLike) -> tuple[Any, Any, Any]:
        scores, truth, _ = super()._operands(y_true, y_pred)
        if not self.from_logits:
            chance = np.clip(scores, EPSILON, 1 - EPSILON)
            scores = np.log(chance / (1 - chance))
        return scores, truth, None


class CategoricalCrossentropy(_Crossentropy):
    """Targets are one-hot rows, or other shares that add up to 1.

    The outputs are a softmax or, with `from_logits`, raw scores. `label_smoothing` moves the
    targets that share of the way to equal shares.
    """

    formula, link = formulas.CROSS_ENTROPY, "softmax"

    def objective(self, activation: str, outputs: int) -> tuple[Objective, bool]:
        if outputs == 1:
            raise SchussError(
                f"{type(self).__name__} needs an output for each class, and this network has one. "
                'For two classes, one sigmoid output goes with loss="binary_crossentropy".'
            )
        objective = Objective(self.formula, class_indices=self.class_indices)
        return objective, self._takes_raw_scores(activation)

    def targets(self, y: np.ndarray, outputs: int) -> np.ndarray:
        y = super().targets(y, outputs)
        require_within(y, 0, 1, "categorical cross-entropy needs targets from 0 to 1")
        sums = y.sum(axis=1, dtype=np.float32)
        if (wrong := np.flatnonzero(np.abs(sums - 1) > 1e-3)).size:
            raise SchussError(
                f"The targets of row {wrong[0]} add up to {sums[wrong[0]]:g}, not 1. If a row can "
                'have any number of labels, use sigmoid outputs and loss="binary_crossentropy".'
            )
        return y + self.label_smoothing * (1 / outputs - y) if self.label_smoothing else y

    def by_row(self, y_true: ArrayLike, y_pred: ArrayLike) -> np.ndarray:
        return self.formula.value(*self._operands(y_true, y_pred)).sum(axis=1)

    def _operands(self, y_true: ArrayLike, y_pred: ArrayLike) -> tuple[Any, Any, Any]:
        scores, truth, _ = super()._operands(y_true, y_pred)
        if self.class_indices:
            truth = truth == np.arange(scores.shape[1])
        if not self.from_logits:
            scores = np.log(np.clip(scores, EPSILON, 1 - EPSILON))
        return scores, truth, activations.log_sum_exp(scores)


class SparseCategoricalCrossentropy(CategoricalCrossentropy):
    """Targets are class numbers, from 0."""

    class_indices = True

    def __init__(self, from_logits: bool = False, *, name: str | None = None) -> None:
        super().__init__(from_logits, name=name)

    def targets(self, y: np.ndarray, outputs: int) -> np.ndarray:
        if y.shape[1] != 1:
            raise SchussError(
                f"The targets have {y.shape[1]} columns, but sparse cross-entropy takes one label "
                'a row. For one-hot targets, use loss="categorical_crossentropy".'
            )
        wanted = f"the labels of {outputs} outputs are the whole numbers from 0 to {outputs - 1}"
        require_within(y, 0, outputs - 1, wanted)
        if y.dtype.kind == "f":
            require_within(np.where(y == np.floor(y), 0, y), 0, 0, wanted)
        return y


class LossFunction:
    """The function form of a loss. As in Keras, it gives a value for each row, not their mean."""

    def __init__(self, kind: type[Loss]) -> None:
        self.kind, self.__name__ = kind, default_name(kind)

    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike, **options: Any) -> np.ndarray:
        """The last axis holds a row's outputs. `options` are those of the class."""
        *shape, outputs = np.shape(y_pred)
        predicted = np.reshape(y_pred, (-1, outputs))
        truth = y_true if len(shape) == 1 else np.reshape(y_true, (len(predicted), -1))
        return self.kind(**options).by_row(truth, predicted).reshape(shape)[()]


mse = mean_squared_error = LossFunction(MeanSquaredError)
mae = mean_absolute_error = LossFunction(MeanAbsoluteError)
huber = LossFunction(Huber)
binary_crossentropy = LossFunction(BinaryCrossentropy)
categorical_crossentropy = LossFunction(CategoricalCrossentropy)
sparse_categorical_crossentropy = LossFunction(SparseCategoricalCrossentropy)

_KINDS = (
    *(MeanSquaredError, MeanAbsoluteError, Huber, Quantile, Poisson, Hinge, SquaredHinge),
    *(BinaryCrossentropy, CategoricalCrossentropy, SparseCategoricalCrossentropy),
)
_REGISTRY = Registry("loss", Loss, _KINDS, mse=MeanSquaredError, mae=MeanAbsoluteError)


def get(given: Any) -> Loss:
    return _REGISTRY.get(given.kind if isinstance(given, LossFunction) else given)
