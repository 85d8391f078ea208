"""The learning curve: what more rows would gain, and whether bias or variance is in the way."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss import metrics
from schuss.errors import SchussError
from schuss.model.fitted import Model
from schuss.plots.canvas import axes, finish
from schuss.plots.explanations import METRIC_NAMES
from schuss.plots.predictions import Predictions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# From a share of the training rows and a seed: their number, their error and the held-out error.
Trial = Callable[[float, int], tuple[int, float, float]]


def learning_curve(
    model: Any,
    x: Any,
    y: Any = None,
    *,
    shares: Sequence[float] = (0.1, 0.2, 0.35, 0.5, 0.75, 1.0),
    repeats: int = 3,
    ax: "Axes | None" = None,
    **choices: Any,
) -> "Axes":
    """The error on training and on held-out rows, of copies fitted on growing `shares` of the rows.

    Curves that meet high up show bias, and a gap between them shows variance. With a table, `y` is
    the target's name and `model` and `choices` are those of `train`; a `Model` brings its own. With
    arrays, `choices` go to the model's `fit`. Each size is fitted `repeats` times, on other rows.
    """
    if not (len(shares) and min(shares) > 0 and max(shares) <= 1 and repeats >= 1):
        raise SchussError("shares must lie above 0 and up to 1, and repeats must be 1 or more.")
    if isinstance(model, Model):
        trial, score = _on_table(x, _as_trained(model) | choices)
    elif isinstance(y, str):
        trial, score = _on_table(x, {"target": y, "model": model} | choices)
    else:
        trial, score = _on_arrays(model, x, y, choices)
    results = np.array(
        [[trial(share, seed) for seed in range(repeats)] for share in sorted(shares)]
    )
    rows = results[:, 0, 0]
    ax = axes(ax)
    for name, errors in [("training rows", results[:, :, 1]), ("held-out rows", results[:, :, 2])]:
        (line,) = ax.plot(rows, errors.mean(axis=1), "o-", markersize=4.5, label=name)
        low, high = errors.min(axis=1), errors.max(axis=1)
        ax.fill_between(rows, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    return finish(ax, "Learning curve", "rows trained on", score)


def _as_trained(model: Model) -> dict[str, Any]:
    unused = ("data", "refit", "test_size", "test_data")
    return {name: value for name, value in model.training.arguments.items() if name not in unused}


def _on_table(data: Any, choices: dict[str, Any]) -> tuple[Trial, str]:
    from schuss.workflow.training import start_job, train_arguments

    target = choices.pop("target")
    job = start_job(train_arguments("learning_curve", data, target, choices, ("refit",)))
    train_rows, test_rows = job.data.train_rows, job.data.test_rows
    if not len(test_rows):
        raise SchussError("A learning curve needs held-out rows, so test_size cannot be 0.")
    score = "log_loss" if job.data.target.classes else "rmse"

    def trial(share: float, seed: int) -> tuple[int, float, float]:
        rows = np.sort(_some(train_rows, share, seed))
        fitted = job.fit(rows, test_rows, warn=False)
        output = fitted.predict_encoded(
            fitted.features.transform(job.data.frame).take(rows), job.threads
        )
        answers = job.data.answers.take(rows)
        own = getattr(metrics, score)(answers.truth, output, answers.weight)
        return len(rows), own, fitted.scores[score]

    return trial, METRIC_NAMES[score]


def _on_arrays(model: Any, x: Any, y: Any, choices: dict[str, Any]) -> tuple[Trial, str]:
    from sklearn.base import clone, is_classifier
    from sklearn.utils import _safe_indexing as take

    if y is None:
        raise SchussError("Give the targets, or the name of the table's target, as y.")
    is_network = hasattr(model, "compiled_loss")
    classifies = model.compiled_loss().is_classification if is_network else is_classifier(model)
    y = np.asarray(y)

    def trial(share: float, seed: int) -> tuple[int, float, float]:
        held, rest = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) // 5])
        rows = _some(rest, share, seed)
        copy = _untrained(model) if is_network else clone(model)
        copy.fit(take(x, rows), y[rows], **({"verbose": 0} if is_network else {}) | choices)
        return len(rows), error(copy, rows), error(copy, held)

    def error(fitted: Any, rows: np.ndarray) -> float:
        if classifies and not is_network:  # a few rows may lack a class
            return 1 - metrics.accuracy(y[rows], fitted.predict(take(x, rows)))
        found = Predictions.of(fitted, take(x, rows), y[rows])
        if classifies:
            return 1 - metrics.accuracy(found.truth, found.chosen)
        return metrics.rmse(found.truth, found.output)

    return trial, "share wrong" if classifies else "RMSE"


def _untrained(network: Any) -> Any:
    from schuss.nn import Sequential
    from schuss.nn.models import clone

    copy = Sequential(clone(network.stack.layers), seed=network.seed, threads=network.threads)
    copy.compile(clone(network.compiled_optimizer()), network.loss)
    return copy


def _some(rows: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Each share's rows include those of the smaller ones."""
    return np.random.default_rng(seed).permutation(rows)[: max(round(share * len(rows)), 2)]
