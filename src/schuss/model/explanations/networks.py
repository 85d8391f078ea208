"""A network cut at its first dense layer, whose sums a swap changes through a few inputs alone."""

import copy
import math
from typing import Any

import numpy as np

from schuss.encoded import Encoded
from schuss.engine.records import CURVES, PANEL, aligned_zeros, padded
from schuss.model.explanations.origins import grouped
from schuss.model.explanations.parts import Part
from schuss.model.explanations.route import Route
from schuss.model.explanations.sums import BIAS, FLOORS, WEIGHTS, follow
from schuss.nn import Sequential, activations, layers

# Each of their outputs depends on one input alone, when predicting.
_ONE_TO_ONE = (
    layers.Scale,
    layers.Dropout,
    layers.Rescaling,
    layers.Normalization,
    layers.BatchNormalization,
)


def network_parts(learner: Any) -> list[tuple[Part, float]]:
    """No parts, if a network cannot be cut."""
    is_ensemble = learner.kind == "ensemble"
    whole = learner.ensemble if is_ensemble else learner
    networks, shares = (whole.members, whole.shares) if is_ensemble else ([whole.network], [1.0])
    parts: list[tuple[Part, float]] = []
    for network, share in zip(networks, shares, strict=True):
        reader, *rest = network.stack.working_layers
        if whole.classes and network.stack.gives_probabilities:
            if network.stack.last_activation == "sigmoid" and network.output_shape[1] > 1:
                return []
            rest[-1] = copy.copy(rest[-1])  # with the same weights
            rest[-1].activation = activations.linear
        cut = next((at for at, layer in enumerate(rest) if not isinstance(layer, _ONE_TO_ONE)), 0)
        if not rest or not isinstance(rest[cut], layers.Dense):
            return []
        part = CutNetwork([reader, *rest[:cut]], rest[cut:], whole.centre, whole.scale)
        parts.append((part, share))
    return parts


class CutNetwork:
    """The engine runs the layers before the cut once for each version of a row, and those that
    `follow` leaves once for each swap that changes something."""

    batch = 2**14

    def __init__(self, before: list[Any], after: list[Any], centre: float, scale: float) -> None:
        self.centre, self.scale = centre, scale
        self.before = Sequential(before, seed=0)
        features = _feature_of_each_input(before[0])
        self.inputs = grouped(features, np.arange(len(features)), int(features.max()) + 1)

        first, *rest = (layer for layer in after if not isinstance(layer, layers.Dropout))
        followed = [first]
        while rest and followed[-1].formula.name == "relu" and isinstance(rest[0], layers.Dense):
            followed.append(rest.pop(0))
        self.width, self.after = followed[-1].units, None
        if rest or followed[-1].formula.name != "linear":
            activation = layers.Activation(followed[-1], input_shape=(self.width,))
            self.after = Sequential([activation, *rest], seed=0)

        tables = _tables(followed, self.inputs.columns)  # a feature's rows lie together
        ends = np.cumsum([0, *(table.size for table in tables)])
        self.weights = aligned_zeros(int(ends[-1]))
        np.concatenate(tables, axis=None, out=self.weights)
        self.layers = np.column_stack([ends[:-1], [table.shape[1] for table in tables]])
        self.room = padded(max(len(features), *self.layers[:, 1].tolist())) + PANEL

    def walk(self, route: Route, table: Encoded, places: np.ndarray) -> np.ndarray:
        stack, inputs = self.before.stack, None
        if table.sparse is None:
            inputs = stack.few_rows.outputs([stack], table.dense, table.codes, threads=1)
        if inputs is None:
            inputs = self.before.predict(table, threads=1)
        stops = np.empty((len(places), 1 + route.swaps), np.intp)
        sums = np.empty((stops.size, self.layers[-1, 1]), np.float32)
        scratch = aligned_zeros(4, self.room)
        moves = route.starts, route.features, route.old, route.new, route.length
        network = self.inputs.starts, self.inputs.columns, self.weights, self.layers
        count = follow(*moves, *network, inputs, places, scratch, sums, stops)
        outputs = sums[:count, : self.width]
        if self.after is not None:
            outputs = self.after.predict(outputs, threads=1)
        return (outputs.astype(np.float64) * self.scale + self.centre).take(stops, axis=0)


def _tables(followed: list[layers.Dense], inputs: np.ndarray) -> list[np.ndarray]:
    """As `follow` reads them, given the order of the first layer's inputs."""
    tables = []
    for layer in followed:
        table = np.zeros((WEIGHTS + padded(len(inputs)), padded(layer.units)), np.float32)
        kernel, bias = layer.kernel[inputs], layer.bias if layer.use_bias else np.zeros(layer.units)
        floors = np.zeros(layer.units)
        if layer not in (followed[0], followed[-1]):  # it lies between two ReLUs
            floors = -bias / np.maximum(kernel.max(axis=0), 1e-20)
        units = np.argsort(floors, kind="stable")
        table[BIAS, : layer.units], table[FLOORS, : layer.units] = bias[units], floors[units]
        table[WEIGHTS : WEIGHTS + len(inputs), : layer.units] = kernel[:, units]
        tables.append(table)
        inputs = units
    return tables


def _feature_of_each_input(reader: layers.Columns) -> np.ndarray:
    features, following = list(range(reader.numbers)), reader.numbers
    for layer in reader.layers:
        if isinstance(layer, layers.PiecewiseLinear):
            features += np.repeat(list(layer.edges), CURVES).tolist()
        else:
            features += [following] * math.prod(layer.output_shape or ())
            following += 1
    return np.array(features)
