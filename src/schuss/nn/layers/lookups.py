"""Layers that read codes, bags of tokens and binned numbers, and `Columns`, which joins them."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from schuss.engine.records import CURVES
from schuss.errors import SchussError
from schuss.nn import initializers, regularizers
from schuss.nn.arguments import number, refuse_unsupported, whole
from schuss.nn.layers.base import Layer, Shape, Supply, weight_named
from schuss.nn.layers.core import as_layers

if TYPE_CHECKING:
    from schuss.engine.buffers import Node
    from schuss.engine.graph import Graph


class Reader(Layer):
    """A layer that reads the network's input itself, and so has to come first."""

    def read(self, graph: "Graph") -> "Node":
        raise SchussError(f"{self.title} goes inside Columns([...]).")

    def add_to(self, graph: "Graph", x: "Node") -> "Node":
        raise SchussError(f"{self.title} reads the network's input, so it must be the first layer.")

    @property
    def levels_read(self) -> list[int]:
        """The levels of each one-hot and embedding in it, in order."""
        return [
            layer.levels if isinstance(layer, OneHot) else layer.input_dim
            for layer in self.walk()
            if isinstance(layer, OneHot | Embedding) and not isinstance(layer, Bag)
        ]

    @property
    def tokens_read(self) -> list[int]:
        """The sparse columns of each bag in it, in order."""
        return [layer.input_dim for layer in self.walk() if isinstance(layer, Bag)]

    def output_node(self, graph: "Graph") -> "Node":
        return graph.input_node(
            math.prod(self.output_shape or ()), any(map(graph.learns, self.parameters))
        )


class ColumnReader(Reader):
    """A part of `Columns`. It writes into y, from the input columns that start at `first`."""

    source: ClassVar[str]  # "codes", "sparse" or "numbers"
    consumes = 1  # columns of its source

    def write(self, graph: "Graph", y: "Node", first: int, numbers: "Node") -> None:
        raise NotImplementedError


class OneHot(ColumnReader):
    """A column for each level. With `mask_zero`, code 0 has none, and gives all zeros."""

    source = "codes"

    def __init__(self, levels: int, mask_zero: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.mask_zero = bool(mask_zero)
        self.levels = whole("levels", levels, least=1 + self.mask_zero)

    def build(self, shape: Shape, supply: Supply) -> Shape:
        return (self.levels - self.mask_zero,)

    def write(self, graph: "Graph", y: "Node", first: int, numbers: "Node") -> None:
        graph.one_hot(y, first, self.mask_zero)


class Embedding(ColumnReader):
    """A learned vector of `output_dim` numbers for each code from 0 to `input_dim` - 1.

    It comes first in a network, or in `Columns`. `weights` is a table of (input_dim, output_dim) to
    start from, and `input_length` the codes in a row. There are no masks or constraints.
    """

    source = "codes"
    embeddings = weight_named("embeddings")

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        embeddings_initializer: Any = "uniform",
        embeddings_regularizer: Any = None,
        embeddings_constraint: None = None,
        mask_zero: bool = False,
        weights: Any = None,
        input_length: int | None = None,
        **options: Any,
    ) -> None:
        refuse_unsupported(
            type(self).__name__, embeddings_constraint=embeddings_constraint, mask_zero=mask_zero
        )
        super().__init__(input_dim=input_length, **options)
        self.input_dim = whole("input_dim", input_dim)
        self.output_dim = whole("output_dim", output_dim)
        if weights is not None:
            table = weights[0] if isinstance(weights, list) and len(weights) == 1 else weights
            embeddings_initializer = initializers.Constant(table)
        self.embeddings_initializer = initializers.get(embeddings_initializer)
        self.embeddings_regularizer = regularizers.get(embeddings_regularizer)

    def build(self, shape: Shape, supply: Supply) -> Shape:
        table = supply((self.input_dim, self.output_dim), self.embeddings_initializer)
        self.add_weight("embeddings", table, self.embeddings_regularizer)
        return (*shape, self.output_dim)

    def read(self, graph: "Graph") -> "Node":
        return graph.embed(self.output_node(graph), 0, self.own_weights["embeddings"])

    def write(self, graph: "Graph", y: "Node", first: int, numbers: "Node") -> None:
        graph.embed(y, first, self.own_weights["embeddings"])


class Bag(Embedding):
    """The sum of the vectors of a sparse row's tokens, each times its value."""

    source = "sparse"

    def build(self, shape: Shape, supply: Supply) -> Shape:
        self.consumes = self.input_dim
        return super().build((), supply)

    def read(self, graph: "Graph") -> "Node":
        return graph.bag(self.output_node(graph), 0, self.own_weights["embeddings"])

    def write(self, graph: "Graph", y: "Node", first: int, numbers: "Node") -> None:
        graph.bag(y, first, self.own_weights["embeddings"])


class PiecewiseLinear(ColumnReader):
    """Three learned curves of each of some numbers: straight within bins, and flat beyond them.

    `edges[i]` are the increasing bin edges of number `columns[i]`; by default, of number i. A curve
    starts as a random walk, whose whole rise has the standard deviation `spread`.
    """

    source, consumes = "numbers", 0

    def __init__(
        self,
        edges: Sequence[ArrayLike],
        columns: Sequence[int] | None = None,
        spread: float = 0.5,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        positions = range(len(edges)) if columns is None else columns
        self.edges = {
            whole("column", column, least=0): np.asarray(each, np.float32)
            for column, each in zip(positions, edges, strict=True)
        }
        self.spread = number("spread", spread)
        smallest = np.finfo(np.float32).tiny
        for column, each in self.edges.items():
            if (
                each.ndim != 1
                or len(each) < 2
                or not (np.isfinite(each).all() and (np.diff(each) > smallest).all())
            ):
                raise SchussError(f"Number {column} needs two or more finite, increasing edges.")
        if not self.edges or len(self.edges) != len(edges):
            raise SchussError("PiecewiseLinear needs edges for one or more different columns.")

    def build(self, shape: Shape, supply: Supply) -> Shape:
        bins = np.array([len(each) - 1 for each in self.edges.values()])

        def random_walk(shape: Shape, rng: np.random.Generator) -> np.ndarray:
            return (
                rng.standard_normal(shape) * np.repeat(self.spread / np.sqrt(bins), bins)[:, None]
            )

        self.add_weight("rises", supply((int(bins.sum()), CURVES), random_walk))
        return (CURVES * len(bins),)

    def write(self, graph: "Graph", y: "Node", first: int, numbers: "Node") -> None:
        if max(self.edges) >= numbers.width:
            raise SchussError(
                f"{self.title} reads number {max(self.edges)} of only {numbers.width}."
            )
        graph.piecewise_linear(y, numbers, self.edges, self.own_weights["rises"])


class Columns(Reader):
    """A table's `numbers` as they are, followed by the outputs of `layers`.

    Each OneHot or Embedding takes the next column of codes, and each Bag the next sparse columns.
    """

    def __init__(self, numbers: int, layers: Sequence[Layer] = (), **options: Any) -> None:
        super().__init__(**options)
        self.numbers = whole("numbers", numbers, least=0 if layers else 1)
        self.input_shape = (self.numbers,)
        self.contain(as_layers(layers))
        if not all(isinstance(layer, ColumnReader) for layer in self.layers):
            raise SchussError("Columns takes OneHot, Embedding, Bag and PiecewiseLinear layers.")

    def build(self, shape: Shape, supply: Supply) -> Shape:
        widths = (math.prod(layer.connect((1,), supply)) for layer in self.layers)
        return (self.numbers + sum(widths),)

    def read(self, graph: "Graph") -> "Node":
        y = self.output_node(graph)
        numbers = graph.read_numbers(y.columns(0, self.numbers))
        start, consumed = self.numbers, {"codes": 0, "sparse": 0, "numbers": 0}
        for layer in self.layers:
            assert isinstance(layer, ColumnReader)
            width = math.prod(layer.output_shape or ())
            layer.write(graph, y.columns(start, width), consumed[layer.source], numbers)
            start += width
            consumed[layer.source] += layer.consumes
        return y
