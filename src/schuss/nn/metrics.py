"""Keras's metrics, each computed exactly and over all rows at once."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from schuss import metrics as scores
from schuss.errors import SchussError
from schuss.nn import losses
from schuss.nn.arguments import refuse_unsupported
from schuss.nn.names import default_name, numbered
from schuss.nn.outcome import Outcome, as_table
from schuss.nn.registry import Configurable, Registry


class Metric(Configurable):
    """Called as `metric(y_true, y_pred, sample_weight)`. A subclass defines `compute`."""

    higher_is_better: ClassVar[bool | None] = None

    def __init__(self, name: str | None = None) -> None:
        self.name = name or default_name(type(self))

    def __call__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        logits: bool = False,
    ) -> float:
        """`logits` says that the predictions are raw scores rather than probabilities."""
        weight = None if sample_weight is None else np.ravel(sample_weight)
        return Outcome(as_table(y_true), as_table(y_pred), weight, logits).score(self)

    def compute(self, outcome: Outcome) -> float:
        raise SchussError(
            f"{type(self).__name__} must define compute(self, outcome), since metrics keep no "
            "state between batches. A function f(y_true, y_pred) is a metric too."
        )


class MeanMetricWrapper(Metric):
    """The mean of a loss, or of a NumPy `fn(y_true, y_pred)` that gives a value or one a row."""

    def __init__(self, fn: Callable[..., ArrayLike], name: str | None = None) -> None:
        super().__init__(name or getattr(fn, "name", None) or getattr(fn, "__name__", None))
        self.fn = fn

    @property
    def higher_is_better(self) -> bool | None:  # type: ignore[override]
        return False if isinstance(self.fn, losses.Loss) else None

    def compute(self, outcome: Outcome) -> float:
        # In a narrow integer type, `-y_true` and the like would wrap around.
        truth = outcome.truth.astype(np.promote_types(outcome.truth.dtype, np.int64), copy=False)
        values = np.asarray(getattr(self.fn, "by_row", self.fn)(truth, outcome.predicted))
        return outcome.mean(values) if values.ndim else float(values)


class _Regression(Metric):
    higher_is_better: ClassVar[bool] = False
    _score: ClassVar[Callable[..., float]]

    def compute(self, outcome: Outcome) -> float:
        return type(self)._score(outcome.targets, outcome.predicted, outcome.weight)


class MeanSquaredError(_Regression):
    _score = scores.mse


class RootMeanSquaredError(_Regression):
    _score = scores.rmse


class MeanAbsoluteError(_Regression):
    _score = scores.mae


class R2Score(_Regression):
    higher_is_better = True
    _score = scores.r2


class MeanAbsolutePercentageError(Metric):
    higher_is_better = False

    def compute(self, outcome: Outcome) -> float:
        size = np.maximum(np.abs(outcome.targets), losses.EPSILON)
        return 100 * outcome.mean(np.abs(outcome.targets - outcome.predicted) / size)


class LogLoss(Metric):
    """Binary or categorical cross-entropy, as the targets imply."""

    higher_is_better = False

    def __init__(self, name: str | None = None, *, from_logits: bool = False) -> None:
        super().__init__(name)
        self.from_logits = from_logits

    def _categorical(self, outcome: Outcome) -> bool:
        return outcome.one_class_a_row

    def compute(self, outcome: Outcome) -> float:
        is_categorical = self._categorical(outcome)
        kind = losses.CategoricalCrossentropy if is_categorical else losses.BinaryCrossentropy
        loss = kind(from_logits=self.from_logits or outcome.logits)
        return outcome.mean(loss.by_row(outcome.targets, outcome.predicted))


class BinaryCrossentropy(LogLoss):
    def _categorical(self, outcome: Outcome) -> bool:
        return False


class CategoricalCrossentropy(LogLoss):
    def _categorical(self, outcome: Outcome) -> bool:
        return True


class SparseCategoricalCrossentropy(CategoricalCrossentropy):
    pass


class BinaryAccuracy(Metric):
    higher_is_better = True

    def __init__(self, name: str | None = None, *, threshold: float | None = None) -> None:
        super().__init__(name)
        self.threshold = threshold

    def compute(self, outcome: Outcome) -> float:
        return scores.accuracy(outcome.labels, outcome.decisions(self.threshold), outcome.weight)


class CategoricalAccuracy(Metric):
    higher_is_better = True

    def compute(self, outcome: Outcome) -> float:
        return scores.accuracy(outcome.classes, outcome.predicted.argmax(axis=1), outcome.weight)


class SparseCategoricalAccuracy(CategoricalAccuracy):
    pass


class Accuracy(Metric):
    """Categorical accuracy if each row has one class out of several, and otherwise binary."""

    higher_is_better = True

    def compute(self, outcome: Outcome) -> float:
        kind = CategoricalAccuracy if outcome.one_class_a_row else BinaryAccuracy
        return kind().compute(outcome)


class TopKCategoricalAccuracy(Metric):
    """The share of rows whose true class is among the best `k`, ties counting against it."""

    higher_is_better = True

    def __init__(self, k: int = 5, name: str | None = None) -> None:
        super().__init__(name)
        self.k = k

    def compute(self, outcome: Outcome) -> float:
        own = np.take_along_axis(outcome.predicted, outcome.classes[:, None], axis=1)
        return outcome.mean((outcome.predicted >= own).sum(axis=1) <= self.k)


class SparseTopKCategoricalAccuracy(TopKCategoricalAccuracy):
    pass


class _Decisions(Metric):
    """A metric of the yes-or-no decisions of all outputs together, or of output `class_id`."""

    higher_is_better: ClassVar[bool] = True

    class_id: int | None = None

    def __init__(self, thresholds: float | None = None, name: str | None = None) -> None:
        super().__init__(name)
        if np.size(thresholds) != 1:  # type: ignore[arg-type]
            raise SchussError(f"{self.name} takes one threshold. Add a metric for each.")
        self.threshold = np.asarray(thresholds).item()

    def _arguments_of_score(self, outcome: Outcome) -> tuple[Any, Any, Any]:
        outputs = outcome.predicted.shape[1]
        if self.class_id is not None and not 0 <= self.class_id < outputs:
            raise SchussError(f"class_id must lie from 0 to {outputs - 1}, not {self.class_id}.")
        columns = slice(None) if self.class_id is None else self.class_id
        decisions = outcome.decisions(self.threshold)
        return outcome.labels[:, columns], decisions[:, columns], outcome.weight


class _Ratio(_Decisions):
    def __init__(
        self,
        thresholds: float | None = None,
        top_k: None = None,
        class_id: int | None = None,
        name: str | None = None,
    ) -> None:
        refuse_unsupported(type(self).__name__, top_k=top_k)
        super().__init__(thresholds, name)
        self.class_id = class_id


class Precision(_Ratio):
    def compute(self, outcome: Outcome) -> float:
        return scores.precision(*self._arguments_of_score(outcome))


class Recall(_Ratio):
    def compute(self, outcome: Outcome) -> float:
        return scores.recall(*self._arguments_of_score(outcome))


class _Count(_Decisions):
    _cell: ClassVar[str]

    def compute(self, outcome: Outcome) -> float:
        return getattr(scores.confusion_counts(*self._arguments_of_score(outcome)), self._cell)


class TruePositives(_Count):
    _cell = "true_positives"


class TrueNegatives(_Count):
    _cell = "true_negatives"


class FalsePositives(_Count):
    _cell, higher_is_better = "false_positives", False


class FalseNegatives(_Count):
    _cell, higher_is_better = "false_negatives", False


class F1Score(Metric):
    """With several outputs, `average` is "macro" (the default), "weighted" or "micro"."""

    higher_is_better = True

    def __init__(
        self, average: str | None = None, threshold: float | None = None, name: str | None = None
    ) -> None:
        super().__init__(name)
        if average not in (None, "macro", "weighted", "micro"):
            raise SchussError(f"average must be 'macro', 'weighted' or 'micro', not {average!r}.")
        self.average = average
        self.threshold = threshold

    def compute(self, outcome: Outcome) -> float:
        labels, weight = outcome.labels, outcome.weight
        if self.threshold is None and outcome.one_class_a_row:
            decisions = outcome.predicted.argmax(axis=1)[:, None] == np.arange(labels.shape[1])
        else:
            decisions = outcome.decisions(self.threshold)
        if self.average == "micro":
            return scores.f1(labels, decisions, weight)
        each = [scores.f1(*pair, weight) for pair in zip(labels.T, decisions.T, strict=True)]
        support = np.average(labels, axis=0, weights=weight)
        weighted = self.average == "weighted" and support.any()
        return float(np.average(each, weights=support if weighted else None))


class AUC(Metric):
    """The exact area under the ROC curve or, for `curve="PR"`, the average precision.

    Several outputs are pooled or, with `multi_label`, averaged. `num_thresholds` is not needed.
    """

    higher_is_better = True

    def __init__(
        self,
        num_thresholds: int = 200,
        curve: str = "ROC",
        *,
        name: str | None = None,
        multi_label: bool = False,
        num_labels: int | None = None,
        from_logits: bool = False,
    ) -> None:
        super().__init__(name)
        if curve.upper() not in ("ROC", "PR"):
            raise SchussError(f"curve must be 'ROC' or 'PR', not {curve!r}.")
        areas = {"ROC": scores.auc, "PR": scores.average_precision}
        self._area: Callable[..., float] = areas[curve.upper()]
        self.multi_label = multi_label
        self.from_logits = from_logits

    def compute(self, outcome: Outcome) -> float:
        outcome = replace(outcome, logits=True) if self.from_logits else outcome
        pairs: Any = [(outcome.labels, outcome.ranks)]
        if self.multi_label:
            pairs = zip(outcome.labels.T, outcome.ranks.T, strict=True)
        return float(np.mean([self._area(*pair, outcome.weight) for pair in pairs]))


class _AccuracyFunction:
    """The function form of an accuracy. As in Keras, it gives a value for each row."""

    def __init__(self, kind: type[Metric]) -> None:
        self.kind, self.__name__ = kind, default_name(kind)

    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike) -> np.ndarray:
        outcome = Outcome(as_table(y_true), as_table(y_pred), None, logits=False)
        if self.kind is BinaryAccuracy:
            return (outcome.labels == outcome.decisions(None)).mean(axis=1)
        return (outcome.classes == outcome.predicted.argmax(axis=1)).astype(float)


mse = mean_squared_error = losses.mse
mae = mean_absolute_error = losses.mae
binary_accuracy = _AccuracyFunction(BinaryAccuracy)
categorical_accuracy = _AccuracyFunction(CategoricalAccuracy)
sparse_categorical_accuracy = _AccuracyFunction(SparseCategoricalAccuracy)

_KINDS = (
    *(MeanSquaredError, RootMeanSquaredError, MeanAbsoluteError, MeanAbsolutePercentageError),
    *(R2Score, LogLoss, BinaryCrossentropy, CategoricalCrossentropy),
    *(SparseCategoricalCrossentropy, Accuracy, BinaryAccuracy, CategoricalAccuracy),
    *(SparseCategoricalAccuracy, TopKCategoricalAccuracy, SparseTopKCategoricalAccuracy),
    *(TruePositives, TrueNegatives, FalsePositives, FalseNegatives),
    *(Precision, Recall, F1Score, AUC),
)
_OTHER_LOSSES = ("huber", "quantile", "poisson", "hinge", "squared_hinge")
_REGISTRY = Registry(
    "metric",
    Metric,
    _KINDS,
    acc=Accuracy,
    mse=MeanSquaredError,
    rmse=RootMeanSquaredError,
    mae=MeanAbsoluteError,
    mape=MeanAbsolutePercentageError,
    r2=R2Score,
    f1=F1Score,
    crossentropy=LogLoss,
    average_precision=partial(AUC, curve="PR"),
    **{name: partial(MeanMetricWrapper, losses.get(name)) for name in _OTHER_LOSSES},
)


def get(given: Any) -> Metric:
    """The metric for a name, an object or a function. A name is kept as the key in the history."""
    if isinstance(given, losses.LossFunction | _AccuracyFunction):
        given = given.__name__
    if callable(given) and not isinstance(given, Metric | type):
        return MeanMetricWrapper(given)
    metric = _REGISTRY.get(given)
    return type(metric)(**metric.get_config(), name=given) if isinstance(given, str) else metric


def get_each(*given: Any) -> list[Metric]:
    """A copy of each metric in these lists, with repeated names numbered: auc, auc_1."""
    lists = [some if isinstance(some, list | tuple) else [some] for some in given if some]
    metrics = [copy.copy(get(each)) for some in lists for each in some]
    _, *names = numbered(["loss", *(metric.name for metric in metrics)])
    for metric, name in zip(metrics, names, strict=True):
        metric.name = name
    return metrics
