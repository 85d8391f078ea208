"""Whole networks: where Keras programs look for these names."""

import copy
from typing import Any

from schuss.nn.layers import Layer, Normalization
from schuss.nn.registry import Configurable
from schuss.nn.saving import load_model, save_model
from schuss.nn.sequential import Sequential

__all__ = ["Sequential", "clone_model", "load_model", "save_model"]


def clone_model(model: Sequential) -> Sequential:
    """The same layers with new weights, not yet compiled."""
    twin = Sequential(clone(model.stack.layers), name=model.name, threads=model.threads)
    if model.input_shape is not None:
        twin.build(model.input_shape)
    return twin


def clone(value: Any, without: tuple[str, ...] = ()) -> Any:
    """Layers or an optimiser made again from their arguments, less those named."""
    if isinstance(value, list | tuple):
        return type(value)(clone(each, without) for each in value)
    if not isinstance(value, Configurable):
        return value
    if isinstance(value, Normalization):  # its weights are facts about the data
        return copy.deepcopy(value)
    arguments = Configurable.get_config(value)
    if isinstance(value, Layer):
        arguments |= {"name": value.name, "trainable": value.trainable}
    return type(value)(**{k: clone(v, without) for k, v in arguments.items() if k not in without})
