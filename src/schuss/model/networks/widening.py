"""Give a trained network an input or a vector for each new level, without changing its answers."""

import math

import numpy as np

from schuss.errors import SchussError
from schuss.features import Layout
from schuss.nn import Sequential
from schuss.nn.layers import (
    BatchNormalization,
    Dense,
    Dropout,
    Embedding,
    Flatten,
    Layer,
    OneHot,
    Scale,
)

_EACH_COLUMN_ALONE = (Dropout, Scale, BatchNormalization, Flatten)
_START_AT_ONE = ("factors", "gamma", "moving_variance")


def widened(network: Sequential, layout: Layout) -> tuple[Sequential, list[np.ndarray]]:
    """A copy for the layout, and which entries of each of its weights are new."""
    state, (reader, *layers) = network.to_state(include_optimizer=False), network.stack.layers
    weights: list[np.ndarray] = []
    are_new: list[np.ndarray] = []

    def keep(array: np.ndarray, before: list[int], start: np.ndarray | int) -> None:
        places = np.array(before, np.intp)
        weights.append(np.insert(array, places, start, axis=0))
        are_new.append(np.insert(np.zeros(array.shape, bool), places, True, axis=0))

    categories = iter((*layout.categories, *layout.bags))
    end, new_inputs, grown = len(layout.numbers), [], []
    for layer, saved in zip(reader.layers, state["layers"][0]["arguments"]["layers"], strict=True):
        end, new_rows = end + math.prod(layer.output_shape or ()), []
        if isinstance(layer, OneHot):
            category = next(categories)
            saved["arguments"]["levels"] = size = len(category.levels)
            new_inputs += [end] * (size - layer.levels)
            grown += [category.name] * (size > layer.levels)
        elif isinstance(layer, Embedding):
            saved["arguments"]["input_dim"] = size = len(next(categories).levels)
            new_rows = [layer.input_dim] * (size - layer.input_dim)
        for array in layer.get_weights():
            keep(array, new_rows, array[:1])  # A new level starts as the unknown one.

    for layer in layers:
        if new_inputs:
            _check_takes_more(layer, grown[0])
        for inner in layer.walk():
            for name, parameter in inner.own_weights.items():
                keep(parameter.read(), [] if name == "bias" else new_inputs, name in _START_AT_ONE)
        new_inputs = [] if isinstance(layer, Dense) else new_inputs
    return Sequential.from_state(state | {"weights": weights}), are_new


def _check_takes_more(layer: Layer, category: str) -> None:
    if not isinstance(layer, (Dense, *_EACH_COLUMN_ALONE)):
        raise SchussError(
            f"{category!r} has new levels, but {layer.title} comes before the network's first "
            "Dense layer and cannot take more inputs. Train again on all the rows; with an "
            "embedding in place of a one-hot, later levels need no more inputs."
        )
