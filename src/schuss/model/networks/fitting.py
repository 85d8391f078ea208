"""Train networks on a table: the default ensemble, a `Sequential` or a network estimator."""

from collections.abc import Callable
from typing import Any

import numpy as np

from schuss.errors import SchussError
from schuss.held_out import HeldOut
from schuss.model.learner import Learned, Problem
from schuss.model.networks.learners import EnsembleLearner, NetworkLearner, output_shapes
from schuss.nn import Sequential, losses, registry, tabular
from schuss.nn.callbacks import Callback, EarlyStopping
from schuss.nn.data.arrays import Arrays
from schuss.nn.models import clone
from schuss.nn.tabular.averaged_fit import fit_on_cluster
from schuss.nn.tabular.bulk import SampleAndBulk
from schuss.nn.tabular.target import ScaledTarget

# When the user gives no number of epochs.
_MOST_EPOCHS, _PATIENCE = 200, 10
# These have the same best fit in any units, so the target can be standardised.
_SCALE_FREE = (losses.MeanSquaredError, losses.MeanAbsoluteError, losses.Quantile)


def fit_ensemble(problem: Problem, **choices: Any) -> Learned:
    ensemble, held = tabular.fit_ensemble(
        problem.encoded,
        problem.target,
        layout=problem.encoder.layout,
        classes=problem.classes,
        holdouts=problem.holdouts,
        weight=problem.weight,
        seconds=problem.seconds,
        seed=problem.seed,
        threads=problem.threads,
        progress=problem.progress,
        executor=problem.executor,
        bulk=problem.bulk,
        **choices,
    )
    return EnsembleLearner(ensemble), held


def task_of(network: Sequential) -> str:
    loss = network.compiled_loss()
    if isinstance(loss, losses.Hinge):
        raise SchussError("The hinge loss gives no probabilities. Compile with a cross-entropy.")
    return "classification" if loss.is_classification else "regression"


def fit_sequential(problem: Problem, design: Sequential, options: dict[str, Any]) -> Learned:
    """`options` are the `epochs`, `batch_size` and `callbacks` that the user gave."""
    of_any_width = clone(design.layers, without=("input_shape", "input_dim"))
    layers = [tabular.input_layer(problem.encoder.layout), *of_any_width]
    network = Sequential(layers, name=design.name, seed=problem.seed, threads=problem.threads)
    optimizer = clone(design.compiled_optimizer())
    network.compile(optimizer, design.loss, metrics=design.metrics)
    ((rows, held),) = problem.holdouts(1)
    callbacks = [options.get("callbacks")]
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
    learner, held_out = _fit(problem, network, rows, held, options, standardise=True)
    if (asked := getattr(estimator, "class_weight", None)) is not None:  # for `update`
        learner.training["class_weight"] = asked if asked == "balanced" else [*asked.items()]
    return learner, held_out


def _fit(
    problem: Problem,
    network: Sequential,
    rows: np.ndarray,
    held: np.ndarray,
    options: dict[str, Any],
    standardise: bool,
) -> tuple[NetworkLearner, HeldOut | None]:
    _check_outputs(network, problem.classes)
    loss, outputs = network.compiled_loss(), network.stack.output_shape[0]
    units = None if standardise else (0.0, 1.0)
    target = ScaledTarget.of(problem.target, problem.weight, problem.classes, loss, units, outputs)

    def part(chosen: np.ndarray) -> tuple[Any, ...]:
        weight = None if target.weight is None else target.weight[chosen]
        return problem.encoded.take(chosen), target.values[chosen], weight

    validation, bulk = part(held) if len(held) else None, problem.bulk
    options = options | {"validation_data": validation}
    if problem.progress is not None:
        options["callbacks"] = [*options["callbacks"], _Reporter(problem.progress)]
    if bulk is None:
        history = network.fit(Arrays(*part(rows)), verbose=0, **options)
    elif bulk.parts is None:
        source = SampleAndBulk(*part(rows), bulk=bulk, scaled=target.scaled)
        history = network.fit(source, verbose=0, **options)
    else:
        options.pop("shuffle", None)  # a cluster always does
        source = SampleAndBulk(*part(rows), bulk=bulk, scaled=target.scaled)
        history = fit_on_cluster(network, source, problem.executor, **options)

    training = {"batch_size": int(options.get("batch_size", 32))}
    if registry.is_ours(loss):  # A user's own class is code, which no file holds.
        training["loss"] = registry.to_state(loss)
    learner = NetworkLearner(
        network, problem.classes, target.centre, target.scale, history.history, training
    )
    return learner, HeldOut(held, learner.predict(validation[0])) if validation else None


def _check_outputs(network: Sequential, classes: int) -> None:
    shapes = output_shapes(classes)
    if network.output_shape[1:] not in shapes:
        wanted = f"{classes} classes need" if classes else "A number needs"
        raise SchussError(
            f"{wanted} {' or '.join(str(width) for (width,) in shapes)} in the last layer, but "
            f"the network's output has the shape {network.output_shape[1:]}."
        )


class _Reporter(Callback):
    def __init__(self, report: Callable[[float], None]) -> None:
        self.report = report

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.report((epoch + 1) / self.params["epochs"])

    def on_train_end(self, logs: Any = None) -> None:
        self.report(1.0)
