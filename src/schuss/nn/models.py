"""Whole networks: where Keras programs look for these names."""

import copy
from typing import Any

from schuss.nn.layers import Layer, Normalization
from schuss.nn.registry import Configurable
from schuss.nn.saving import load_model
from schuss.nn.sequential import Sequential

__all__ = ["Sequential", "clone_model", "load_model"]


def clone_model(model: Sequential) -> Sequential:
    """The same layers with new weights, not yet compiled."""
    clone = Sequential(_afresh(model.stack.layers), name=model.name, threads=model.threads)
    if model.input_shape is not None:
        clone.build(model.input_shape)
    return clone


def _afresh(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_afresh, value))
    if not isinstance(value, Layer):
        return value
    if isinstance(value, Normalization):  # its weights are facts about the data
        return copy.deepcopy(value)
    arguments = Configurable.get_config(value) | {"name": value.name, "trainable": value.trainable}
    return type(value)(**{name: _afresh(each) for name, each in arguments.items()})
