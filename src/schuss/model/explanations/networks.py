"""A network cut at its first dense layer, whose sums a swap changes through a few inputs alone."""

import copy
import math
from typing import Any

import numpy as np

from schuss.encoded import Encoded
from schuss.engine.records import CURVES, aligned_zeros, padded
from schuss.model.explanations.origins import grouped
from schuss.model.explanations.parts import Part
from schuss.model.explanations.route import Route
from schuss.model.explanations.sums import follow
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
        if whole.classes and network.stack.last_activation in ("sigmoid", "softmax"):
            if network.stack.last_activation == "sigmoid" and network.output_shape[1] > 1:
                return []
            rest[-1] = copy.copy(rest[-1])  # with the same weights
            rest[-1].activation = activations.linear
        cut = next((at for at, layer in enumerate(rest) if not isinstance(layer, _ONE_TO_ONE)), 0)
        if not rest or not isinstance(rest[cut], layers.Dense):
            return []
        part = CutNetwork([reader, *rest[:cut]], rest[cut], rest[cut + 1 :], whole)
        parts.append((part, share))
    return parts


class CutNetwork:
    """The engine runs the layers before the cut once for each version of a row, and those after it
    once for each swap that changes something."""

    batch = 2**13

    def __init__(
        self, before: list[Any], dense: layers.Dense, after: list[Any], units: Any
    ) -> None:
        self.centre, self.scale, self.width = units.centre, units.scale, dense.units
        self.before = Sequential(before, seed=0)
        activation = layers.Activation(dense, input_shape=(dense.units,))
        self.after = Sequential([activation, *after], seed=0)
        features = _feature_of_each_input(before[0])
        self.inputs = grouped(features, np.arange(len(features)), int(features.max()) + 1)
        # A feature's rows lie together, and the bias comes last.
        self.weights = aligned_zeros(len(features) + 1, padded(dense.units))
        self.weights[:-1, : dense.units] = dense.kernel[self.inputs.columns]
        self.weights[-1, : dense.units] = dense.bias if dense.use_bias else 0

    def walk(self, route: Route, table: Encoded, places: np.ndarray) -> np.ndarray:
        inputs = self.before.predict(table, threads=1)
        stops = np.empty((len(places), 1 + route.swaps), np.intp)
        sums = np.empty((stops.size, self.weights.shape[1]), np.float32)
        moves = route.starts, route.features, route.old, route.new, route.length
        layer = self.inputs.starts, self.inputs.columns, self.weights
        count = follow(*moves, *layer, inputs, places, sums, stops)
        outputs = self.after.predict(sums[:count, : self.width], threads=1)
        return (outputs.astype(np.float64) * self.scale + self.centre).take(stops, axis=0)


def _feature_of_each_input(reader: layers.Columns) -> np.ndarray:
    features, following = list(range(reader.numbers)), reader.numbers
    for layer in reader.layers:
        if isinstance(layer, layers.PiecewiseLinear):
            features += np.repeat(list(layer.edges), CURVES).tolist()
        else:
            features += [following] * math.prod(layer.output_shape or ())
            following += 1
    return np.array(features)
