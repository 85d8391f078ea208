"""Train a network of the user's design on a table: a `Sequential`, or a network estimator."""

from collections.abc import Callable
from typing import Any

import numpy as np

from schuss.errors import SchussError
from schuss.model.learner import Learned, Problem
from schuss.model.networks import NetworkLearner, output_shapes
from schuss.nn import Sequential, losses, tabular
from schuss.nn.callbacks import Callback, EarlyStopping
from schuss.nn.models import afresh

# When the user gives no number of epochs.
_MOST_EPOCHS, _PATIENCE = 200, 10
# These have the same best fit in any units, so the target can be standardised.
_SCALE_FREE = (losses.MeanSquaredError, losses.MeanAbsoluteError, losses.Quantile)


def task_of(network: Sequential) -> str:
    loss = network.compiled_loss()
    if isinstance(loss, losses.Hinge):
        raise SchussError("The hinge loss gives no probabilities. Compile with a cross-entropy.")
    return "classification" if loss.is_classification else "regression"


def fit_sequential(problem: Problem, design: Sequential, options: dict[str, Any]) -> Learned:
    """`options` are the `epochs`, `batch_size` and `callbacks` that the user gave."""
    of_any_width = afresh(design.layers, without=("input_shape", "input_dim"))
    layers = [tabular.input_layer(problem.encoder.layout), *of_any_width]
    network = Sequential(layers, name=design.name, seed=problem.seed, threads=problem.threads)
    optimizer = afresh(design.compiled_optimizer())
    network.compile(optimizer, design.loss, metrics=design.metrics)
    ((rows, held),) = problem.holdouts(1)
    given = options.get("callbacks", [])
    callbacks = list(given) if isinstance(given, list | tuple) else [given]
    if "epochs" not in options:
        watched = "val_loss" if len(held) else "loss"
        callbacks.append(EarlyStopping(watched, patience=_PATIENCE, restore_best_weights=True))
    options = {"epochs": _MOST_EPOCHS} | options | {"callbacks": callbacks}
    is_free = isinstance(network.loss, _SCALE_FREE) and network.stack.last_activation == "linear"
    return _fit(problem, network, rows, held, options, standardise=is_free)


def fit_estimator(problem: Problem, estimator: Any) -> Learned:
    rows, held = np.arange(len(problem.target)), np.arange(0)
    if estimator.early_stopping:
        ((rows, held),) = problem.holdouts(1)
    first = tabular.input_layer(problem.encoder.layout)
    network, options = estimator._plan(problem.classes, len(rows), first, problem.seed)
    network.threads = network.threads or problem.threads
    return _fit(problem, network, rows, held, options, standardise=not problem.classes)


def _fit(
    problem: Problem,
    network: Sequential,
    rows: np.ndarray,
    held: np.ndarray,
    options: dict[str, Any],
    standardise: bool,
) -> Learned:
    shapes = output_shapes(problem.classes)
    if network.output_shape[1:] not in shapes:
        wanted = f"{problem.classes} classes need" if problem.classes else "A number needs"
        raise SchussError(
            f"{wanted} {' or '.join(str(width) for (width,) in shapes)} in the last layer, but "
            f"the network's output has the shape {network.output_shape[1:]}."
        )
    y, centre, scale = problem.target, 0.0, 1.0
    weight = None if problem.weight is None else problem.weight / problem.weight.mean()
    if standardise:
        centre, scale = float(y.mean()), float(y.std())
        y = (y - centre) / scale
    elif network.output_shape[1] != 1 and not network.compiled_loss().class_indices:
        y = np.eye(problem.classes, dtype=np.float32)[y]

    def part(chosen: np.ndarray) -> tuple[Any, ...]:
        return problem.encoded.take(chosen), y[chosen], None if weight is None else weight[chosen]

    if problem.progress is not None:
        options = options | {"callbacks": [*options["callbacks"], _Reporter(problem.progress)]}
    x, truth, row_weight = part(rows)
    validation = part(held) if len(held) else None
    history = network.fit(
        x, truth, sample_weight=row_weight, validation_data=validation, verbose=0, **options
    )
    learner = NetworkLearner(network, problem.classes, centre, scale, history.history)
    return learner, tabular.HeldOut(held, learner.predict(validation[0])) if validation else None


class _Reporter(Callback):
    def __init__(self, report: Callable[[float], None]) -> None:
        self.report = report

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.report((epoch + 1) / self.params["epochs"])

    def on_train_end(self, logs: Any = None) -> None:
        self.report(1.0)
