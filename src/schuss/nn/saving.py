"""A `Sequential` as plain data: its layers and weights and, to resume training, its optimiser."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss import storage
from schuss.engine.parameters import AVERAGE, FIRST, SECOND
from schuss.errors import SchussError
from schuss.nn import registry
from schuss.nn.arguments import whole
from schuss.nn.fit_state import FitState
from schuss.nn.layers.base import Shape, checked_weights
from schuss.nn.layers.core import as_layers
from schuss.nn.schedules import UnsavedSchedule

if TYPE_CHECKING:
    from schuss.nn.sequential import Sequential

KIND = "sequential"
NOT_SAVED = "Training has diverged, and the network holds NaN or infinity. Nothing was saved."


def load_model(
    filepath: storage.FilePath, custom_objects: Any = None, compile: bool = True
) -> "Sequential":
    """`custom_objects` is never needed, since the file holds no code."""
    from schuss.nn.sequential import Sequential

    model = storage.load(filepath, {KIND: Sequential.from_state})
    if not compile:
        model.optimizer, model.loss, model.metrics = None, None, []
    return model


def save_model(model: "Sequential", filepath: storage.FilePath, overwrite: bool = True) -> None:
    model.save(filepath, overwrite)


def to_state(model: "Sequential", include_optimizer: bool) -> dict[str, Any]:
    stack = model.stack
    weights = model.get_weights()
    if not all(parameter.is_finite() for parameter in stack.parameters):
        raise SchussError(NOT_SAVED)
    state = {
        "name": model.name,
        "seed": model.seed,
        "layers": registry.to_state(stack.layers),
        "input_shape": stack.input_shape,
        "columns": stack.columns,
        "weights": weights,
    }
    if include_optimizer and model.optimizer is not None:
        state["training"] = training_state(model)
    return state


def training_state(model: "Sequential") -> dict[str, Any]:
    optimizer = model.compiled_optimizer()
    optimizer.claim(model.stack.parameters)
    slots = [[each.read(slot) for slot in used_slots(model)] for each in model.stack.parameters]
    if not all(np.isfinite(array).all() for arrays in slots for array in arrays):
        raise SchussError(NOT_SAVED)
    metrics = []
    for metric in model.metrics:
        with suppress(SchussError):  # A user's own metric is code. Training goes on without it.
            metrics.append({"metric": registry.to_state(metric), "name": metric.name})
    return {
        "optimizer": registry.to_state(optimizer),
        "loss": registry.to_state(model.loss),
        "metrics": metrics,
        "step": optimizer.iterations,
        "slots": slots,
        **model.fit_state.to_state(),
    }


def used_slots(model: "Sequential") -> list[int]:
    optimizer = model.compiled_optimizer()
    slots = [FIRST, SECOND, AVERAGE] if optimizer.use_ema else [FIRST, SECOND]
    return slots if optimizer.iterations else []


def from_state(model: "Sequential", state: dict[str, Any]) -> None:
    """Fill an empty model. Each layer's size is checked against the file before it is allocated."""
    saved = iter(state["weights"])

    def supply(shape: Shape, initializer: Any) -> np.ndarray:
        return checked_weights(next(saved, ()), shape)

    stack, columns = model.stack, state["columns"]
    stack.layers = as_layers(registry.from_state(state["layers"]))
    stack.connect(tuple(whole("A size", each, least=0) for each in state["input_shape"]), supply)
    stack.columns = None if columns is None else list(columns)
    if next(saved, None) is not None or not stack.output_shape:
        raise ValueError("it has more weights than its layers use")
    if "training" in state:
        restore_training(model, state["training"])


def restore_training(model: "Sequential", training: dict[str, Any]) -> None:
    metrics = [registry.from_state(each["metric"]) for each in training["metrics"]]
    for metric, each in zip(metrics, training["metrics"], strict=True):
        metric.name = str(each["name"])
    optimizer, loss = (registry.from_state(training[key]) for key in ("optimizer", "loss"))
    model.compile(optimizer, loss, metrics=metrics)
    restore_fit_state(model, training)


def restore_fit_state(model: "Sequential", training: dict[str, Any]) -> None:
    optimizer, parameters = model.compiled_optimizer(), model.stack.parameters
    optimizer.clock.step = whole("step", training["step"], least=0)
    optimizer.claim(parameters)
    for parameter, arrays in zip(parameters, training["slots"], strict=True):
        for slot, array in zip(used_slots(model), arrays, strict=True):
            parameter.write(checked_weights(array, parameter.shape), slot)
    model.fit_state = FitState.from_state(training)


def load_weights(model: "Sequential", saved: "Sequential") -> None:
    if not model.built:
        model.build(saved.input_shape or ())
    model.set_weights(saved.get_weights())
    model.stack.columns = saved.stack.columns


def resume(model: "Sequential", filepath: storage.FilePath) -> None:
    """Take a checkpoint's place in training, keeping the model's own layers and metrics."""
    saved, own = load_model(filepath), model.compiled_optimizer()
    if saved.optimizer is None:
        raise SchussError(f"{filepath} was saved without its optimiser, so training cannot resume.")
    if (saved.optimizer.settings.rule, saved.optimizer.use_ema) != (own.settings.rule, own.use_ema):
        raise SchussError(f"{filepath} holds the state of {saved.optimizer!r}, not of {own!r}.")
    load_weights(model, saved)
    model.seed = saved.seed
    rate = saved.optimizer.get_config()["learning_rate"]
    if not isinstance(rate, UnsavedSchedule):
        own.learning_rate = rate
    restore_fit_state(model, training_state(saved))
