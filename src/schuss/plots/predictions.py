"""Any model's predictions beside the truth, and the curves drawn from them in plots and pages."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from schuss import metrics
from schuss.errors import SchussError
from schuss.model.fitted import Model

_MOST_CURVE_POINTS = 400


@dataclass(frozen=True)
class Predictions:
    """For classes, `truth` and `chosen` are places in `labels`; of two, the second is positive."""

    truth: np.ndarray
    output: np.ndarray  # values (rows,), or probabilities or scores (rows, classes)
    chosen: np.ndarray  # what is predicted
    weight: np.ndarray | None = None
    labels: tuple[Any, ...] = ()
    target: str = "y"

    @classmethod
    def of(cls, model: Any, x: Any, y: Any = None) -> Self:
        if isinstance(model, Model):
            refuse_targets(y)
            encoded, answers = model.inputs.encode_labelled(x, None, {}, None)
            return cls.of_model(
                model, model.predict_encoded(encoded, None), answers.truth, answers.weight
            )
        x, y = with_targets(x, y)
        labels, output = outputs_of(model, x)
        truth, target = np.asarray(y), name_of(y, "y")
        if len(truth) != len(output):
            raise SchussError(f"There are {len(truth):,} targets for {len(output):,} rows.")
        if labels and truth.ndim == 2 and truth.shape[1] > 1:  # one-hot rows
            truth = truth.argmax(axis=1)
        if truth.size != len(truth):
            raise SchussError(f"This plot is for one target, but y has the shape {truth.shape}.")
        if not labels:
            return cls(truth.ravel().astype(float), output, output, target=target)
        return cls(
            _places(truth.ravel(), labels), output, output.argmax(axis=1), None, labels, target
        )

    @classmethod
    def of_numbers(cls, model: Any, x: Any, y: Any) -> Self:
        if (found := cls.of(model, x, y)).labels:
            raise SchussError("This plot is for numbers. For classes, try plots.confusion_matrix.")
        return found

    @classmethod
    def of_classes(cls, model: Any, x: Any, y: Any) -> Self:
        if not (found := cls.of(model, x, y)).labels:
            raise SchussError("This plot is for classes. For numbers, try plots.residuals.")
        return found

    @classmethod
    def of_model(
        cls, model: Model, output: np.ndarray, truth: np.ndarray, weight: np.ndarray | None
    ) -> Self:
        if not (labels := model.inputs.target.labels):
            return cls(truth, output, output, weight, target=model.target)
        chosen = model.adjustments.choose(output)
        return cls(truth.astype(np.intp), output, chosen, weight, labels, model.target)

    def confusion(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of each true (down) and predicted class (across), and a shade from 0 to 1.

        Weights average 1. A shade is the root of a share of the true class, so rare mistakes show.
        """
        count = len(self.labels)
        weight = None if self.weight is None else self.weight / self.weight.mean()
        cells = np.bincount(self.truth * count + self.chosen, weight, count * count)
        counts = cells.reshape(count, count)
        return counts, np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300))

    def against_the_rest(self, place: int) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The arguments of a ranking metric, for one class."""
        return self.truth == place, self.output[:, place], self.weight

    def roc(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        """The false and the true positive rates."""
        hits, alarms = metrics.ranked_counts(*self.against_the_rest(place))
        return _thinned(alarms / alarms[-1], hits / hits[-1])

    def precision_recall(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        """Recalls and precisions."""
        hits, alarms = metrics.ranked_counts(*self.against_the_rest(place))
        precision = hits[1:] / (hits + alarms)[1:]
        return _thinned(hits / hits[-1], np.r_[precision[0], precision])

    def calibration(self, bins: int = 10) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In even bins of probability: its mean, how often it came true, and the number of rows.

        It is the probability of the positive class of two, or else of the predicted class.
        """
        claimed = np.ones_like(self.chosen) if len(self.labels) == 2 else self.chosen
        chance = self.output[np.arange(len(claimed)), claimed]
        place = np.minimum(chance * bins, bins - 1).astype(np.intp)
        weight = np.ones(len(place)) if self.weight is None else self.weight
        total, promised, kept = (
            np.bincount(place, weight * each, bins) for each in (1, chance, self.truth == claimed)
        )
        held = total > 0
        rows = np.bincount(place, minlength=bins)
        return promised[held] / total[held], kept[held] / total[held], rows[held]


def outputs_of(model: Any, x: Any) -> tuple[tuple[Any, ...], np.ndarray]:
    """The classes of an estimator, a network or a function, and its output for these rows."""
    if hasattr(model, "classes_"):
        method = model.predict_proba if hasattr(model, "predict_proba") else model.decision_function
        output = np.asarray(method(x), float)
        both = output if output.ndim == 2 else np.c_[-output, output]
        return tuple(np.asarray(model.classes_).tolist()), both
    if not (hasattr(model, "predict") or callable(model)):
        raise SchussError(
            f"Expected a Model, a fitted estimator or a Sequential, but got {type(model).__name__}."
        )
    output = np.asarray(getattr(model, "predict", model)(x), float)
    output = output.reshape(len(output), -1)
    if hasattr(model, "stack") and _classifies(model):
        return tuple(range(max(output.shape[1], 2))), _probabilities(model, output)
    if output.shape[1] != 1:
        raise SchussError(f"This plot is for one output, but the model has {output.shape[1]}.")
    return (), output[:, 0]


def with_targets(x: Any, y: Any) -> tuple[Any, Any]:
    """Arrays as they are, or those of one pass over a Dataset of batches."""
    if y is None and hasattr(x, "chunks") and x.batch_size and not x.endless:
        parts = list(zip(*x, strict=True))
        return np.concatenate(parts[0]), np.concatenate(parts[1])
    if y is None:
        raise SchussError("Give the targets too, as in plot(model, x, y).")
    return x, y


def refuse_targets(y: Any) -> None:
    if y is not None:
        raise SchussError("A Model takes its targets from the table. Give the table alone.")


def name_of(column: Any, default: str) -> str:
    """The name of a pandas or Polars series."""
    name = getattr(column, "name", None)
    return default if name in (None, "") else str(name)


def _classifies(network: Any) -> bool:
    if network.loss is None:  # loaded for predicting alone
        return network.stack.gives_probabilities
    return bool(network.loss.is_classification)


def _probabilities(network: Any, output: np.ndarray) -> np.ndarray:
    from schuss.nn.tabular import probabilities

    if not network.stack.gives_probabilities:
        return probabilities(output)
    return np.c_[1 - output, output] if output.shape[1] == 1 else output


def _places(truth: np.ndarray, labels: tuple[Any, ...]) -> np.ndarray:
    places = {label: place for place, label in enumerate(labels)}
    if labels == (0, 1):
        places[-1] = 0  # as the hinge loss writes it
    try:
        return np.array([places[label] for label in truth.tolist()], np.intp)
    except KeyError as error:
        raise SchussError(f"y holds {error}, which is not one of the model's classes.") from None


def _thinned(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points at even distances along a long curve."""
    if len(x) <= _MOST_CURVE_POINTS:
        return x, y
    travelled = np.r_[0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y)))]
    kept = np.unique(travelled.searchsorted(np.linspace(0, travelled[-1], _MOST_CURVE_POINTS)))
    return x[kept], y[kept]
