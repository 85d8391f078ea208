"""Train a network of the user's design on a table: a `Sequential`, or a network estimator."""

from collections.abc import Callable
from typing import Any

import numpy as np

from schuss.errors import SchussError
from schuss.model.learner import Learned, Problem
from schuss.model.networks import NetworkLearner, output_shapes
from schuss.nn import Sequential, losses, registry, tabular
from schuss.nn.callbacks import Callback, EarlyStopping
from schuss.nn.examples import Arrays
from schuss.nn.models import afresh
from schuss.nn.tabular.bulk import SampleAndBulk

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
    learned: Any = _fit(problem, network, rows, held, options, standardise=not problem.classes)
    if (asked := getattr(estimator, "class_weight", None)) is not None:  # for `update`
        learned[0].compiled["class_weight"] = asked if asked == "balanced" else [*asked.items()]
    return learned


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
    centre, scale = 0.0, 1.0
    if standardise:
        centre, scale = float(problem.target.mean()), float(problem.target.std()) or 1.0
    unit, classes = 1.0 if problem.weight is None else problem.weight.mean(), problem.classes
    is_one_hot = network.output_shape[1] != 1 and not network.compiled_loss().class_indices

    def scaled(y: np.ndarray, weight: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
        if standardise:
            y = (y - centre) / scale
        elif is_one_hot:
            y = np.eye(classes, dtype=np.float32)[y]
        return y, None if weight is None else weight / unit

    y, weight = scaled(problem.target, problem.weight)

    def part(chosen: np.ndarray) -> tuple[Any, ...]:
        return problem.encoded.take(chosen), y[chosen], None if weight is None else weight[chosen]

    if problem.progress is not None:
        options = options | {"callbacks": [*options["callbacks"], _Reporter(problem.progress)]}
    validation, bulk = part(held) if len(held) else None, problem.bulk
    training = Arrays(*part(rows))
    if bulk is not None:
        training = SampleAndBulk(training.x, training.y, training.weight, bulk=bulk, scaled=scaled)
    if isinstance(training, SampleAndBulk) and bulk.parts is not None:
        from schuss.nn.tabular.averaged_fit import fit_on_cluster

        options = {
            key: value for key, value in options.items() if key != "shuffle"
        }  # it always does
        history = fit_on_cluster(
            network, training, problem.executor, validation_data=validation, **options
        )
    else:
        history = network.fit(training, validation_data=validation, verbose=0, **options)
    compiled = {"batch_size": int(options.get("batch_size", 32))}
    if registry.is_ours(network.loss):  # A user's own class is code, which no file holds.
        compiled["loss"] = registry.to_state(network.loss)
    learner = NetworkLearner(network, problem.classes, centre, scale, history.history, compiled)
    return learner, tabular.HeldOut(held, learner.predict(validation[0])) if validation else None


class _Reporter(Callback):
    def __init__(self, report: Callable[[float], None]) -> None:
        self.report = report

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.report((epoch + 1) / self.params["epochs"])

    def on_train_end(self, logs: Any = None) -> None:
        self.report(1.0)
