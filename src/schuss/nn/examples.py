"""From what users pass as x, y and weights to checked rows for the engine."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.encoded import Encoded, SparseRows
from schuss.engine.settings import Feed, Objective
from schuss.errors import SchussError
from schuss.nn.arguments import as_numbers
from schuss.nn.data.arrays import Inputs, flat
from schuss.nn.data.dataset import Chunk
from schuss.nn.layers import Bag, Columns
from schuss.nn.layers.base import Shape
from schuss.nn.losses import Loss
from schuss.nn.stack import Stack

if TYPE_CHECKING:
    from schuss.engine.binding import Binding

LARGEST = np.finfo(np.float32).max


@dataclass
class Examples:
    feed: Feed
    truth: np.ndarray | None = None  # the targets without smoothing, for metrics
    weight: np.ndarray | None = None  # without class weights, for metrics
    objective: Objective | None = None
    raw_scores: bool = False  # whether the objective skips the last activation
    binding: "Binding | None" = None


def shape_of(inputs: Inputs) -> Shape:
    if isinstance(inputs, SparseRows):
        return (inputs.width,)
    return (inputs.dense if isinstance(inputs, Encoded) else inputs).shape[1:]


def feed_for(stack: Stack, inputs: Inputs) -> Feed:
    shape, expected, reader = shape_of(inputs), stack.input_shape or (), stack.reader
    if shape != expected and not (
        math.prod(shape) == math.prod(expected) and 1 in (len(shape), len(expected))
    ):
        raise SchussError(
            f"The network takes rows of shape {expected}, but the rows of x have shape {shape}."
            + (" For a single row, pass x[None]." if shape == (1,) else "")
        )
    if isinstance(inputs, Encoded):
        if not isinstance(reader, Columns) and (inputs.levels or inputs.sparse is not None):
            raise SchussError("Encoded categories need a Columns layer first in the network.")
        return Feed(inputs.dense, inputs.codes, inputs.sparse)
    if isinstance(inputs, SparseRows):
        return Feed(sparse=inputs)
    if reader is None or isinstance(reader, Columns | Bag):
        return Feed(flat(inputs))
    return Feed(codes=flat(inputs))


def checked_rows(name: str, given: Any, rows: int) -> np.ndarray:
    array = flat(as_numbers(name, given))
    if len(array) != rows:
        raise SchussError(f"x has {rows} rows, but {name} has {len(array)}.")
    if array.dtype.kind == "f" and not (fits := np.abs(array) <= LARGEST).all():
        row, column = np.argwhere(~fits)[0]
        raise SchussError(
            f"{name} has {array[row, column]} in row {row}; it must be finite in float32."
        )
    return array


def labelled(
    feed: Feed, chunk: Chunk, stack: Stack, loss: Loss, class_weight: Any = None
) -> Examples:
    outputs = math.prod(stack.output_shape)
    objective, raw_scores = loss.objective(stack.last_activation, outputs)
    if class_weight is not None and not loss.is_classification:
        raise SchussError("class_weight needs a classification loss. Use sample_weight.")
    if chunk.y is None:
        raise SchussError("There are no targets: pass y, or a Dataset of (x, y) pairs.")
    truth = checked_rows("y", chunk.y, len(feed))
    targets = loss.targets(truth, outputs)
    weight = total_weight = None
    if chunk.weight is not None:
        weight = checked_rows("sample_weight", chunk.weight, len(feed))
        if weight.shape[1] != 1 or (weight < 0).any():
            raise SchussError("sample_weight needs one number for each row, and none negative.")
        weight = total_weight = weight[:, 0]
    if class_weight is not None:
        by_class = class_weights(class_weight, max(outputs, 2))[classes_of(truth, outputs)]
        total_weight = by_class if weight is None else by_class * weight
    feed = Feed(feed.numbers, feed.codes, feed.sparse, targets, total_weight)
    is_smoothed = loss.label_smoothing > 0
    return Examples(feed, truth if is_smoothed else targets, weight, objective, raw_scores)


def classes_of(truth: np.ndarray, outputs: int) -> np.ndarray:
    if truth.shape[1] > 1:
        return truth.argmax(axis=1)
    return np.clip(np.rint(truth[:, 0]), 0, max(outputs, 2) - 1).astype(np.intp)


def class_weights(given: Any, classes: int) -> np.ndarray:
    """A class that is not named has weight 1."""
    if not isinstance(given, Mapping):
        raise SchussError(f"class_weight must be a dict from class to weight, not {given!r}.")
    weights = np.ones(classes)
    for label, weight in given.items():
        if label not in range(classes):
            raise SchussError(
                f"class_weight names {label!r}, but the classes are 0 to {classes - 1}."
            )
        if not (isinstance(weight, int | float | np.number) and 0 <= weight < math.inf):
            raise SchussError(f"The weight of class {label} must be 0 or more, not {weight!r}.")
        weights[int(label)] = weight
    return weights
