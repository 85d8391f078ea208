"""Layers that only name a shape. The engine holds every row flat, so they cost nothing."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.errors import SchussError
from schuss.nn.layers.base import Layer, Shape, Supply, as_shape

if TYPE_CHECKING:
    from schuss.engine.buffers import Node
    from schuss.engine.graph import Graph


class ShapeOnly(Layer):
    def add_to(self, graph: "Graph", x: "Node") -> "Node":
        return x


class Input(ShapeOnly):
    """Declares the shape of one row. Any batch size and any numeric type are accepted."""

    def __init__(
        self, shape: Any = None, batch_size: int | None = None, dtype: Any = None, **options: Any
    ) -> None:
        super().__init__(**({"input_shape": shape} | options))


InputLayer = Input


class Flatten(ShapeOnly):
    def build(self, shape: Shape, supply: Supply) -> Shape:
        return (math.prod(shape),)


class Reshape(ShapeOnly):
    """Gives each row `target_shape`, in which one size may be -1."""

    def __init__(self, target_shape: Any, **options: Any) -> None:
        super().__init__(**options)
        self.target_shape = tuple(np.ravel(target_shape).tolist())

    def build(self, shape: Shape, supply: Supply) -> Shape:
        size = math.prod(shape)
        rest = size // max(1, abs(math.prod(self.target_shape)))
        target = as_shape([rest if each == -1 else each for each in self.target_shape])
        if math.prod(target) != size:
            raise SchussError(f"Rows of shape {shape} cannot be reshaped to {self.target_shape}.")
        return target
