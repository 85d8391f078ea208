"""Networks as ONNX. Layers add themselves to a look-alike of the engine's `Graph`."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from schuss.engine.activations import SELU_ALPHA, SELU_SCALE, Activation
from schuss.engine.parameters import Parameter
from schuss.engine.records import CURVES
from schuss.errors import SchussError
from schuss.export.builder import Builder
from schuss.export.searching import count_reached
from schuss.export.tracing import required, take
from schuss.nn import Sequential
from schuss.nn.layers import Columns

# Runtimes fuse and vectorise their own operators. Any other activation is traced.
OPERATORS = {
    "relu": lambda z, _: z.apply("Relu"),
    "leaky_relu": lambda z, leak: z.apply("LeakyRelu", alpha=float(leak)),
    "sigmoid": lambda z, _: z.apply("Sigmoid"),
    "elu": lambda z, alpha: z.apply("Elu", alpha=float(alpha)),
    "selu": lambda z, _: z.apply("Selu", alpha=SELU_ALPHA, gamma=SELU_SCALE),
    "gelu": lambda z, _: z.apply("Gelu"),
    "silu": lambda z, _: z * z.apply("Sigmoid"),
    "softplus": lambda z, _: z.apply("Softplus"),
    "softmax": lambda z, _: z.apply("Softmax"),
}


def outputs_of(
    network: Sequential, numbers: Any, codes: Any, bags: Any = None, *, is_value: bool = False
) -> Any:
    """Of shape (rows, outputs). `bags` holds the count of every token.

    A value is later scaled up to the target's units, and its rounding with it, so its last sum is
    made in doubles.
    """
    graph: Any = Graph(numbers, codes, bags, np.float64 if is_value else np.float32)
    network.stack.add_to(graph)
    return graph.emitted


def bare_outputs(builder: Builder, network: Sequential) -> Any:
    """For a network outside a `Model`, whose inputs are arrays."""
    stack, reader = network.stack, network.stack.reader
    stack.require_built()
    if stack.has_diverged():
        raise SchussError("Training has diverged, and the network holds NaN or infinity.")
    levels, tokens = (reader.levels_read, sum(reader.tokens_read)) if reader else ([], 0)

    def read(name: str, dtype: type, *shape: int) -> Any:
        name, width = name if isinstance(reader, Columns) else "x", int(np.prod(shape))
        return builder.input(name, dtype, shape).reshape(-1, width) if width else None

    shape, numbers, codes = stack.input_shape or (), None, None
    if reader is None or isinstance(reader, Columns):
        numbers, shape = read("numbers", np.float32, *shape), (len(levels),)
    if levels:
        codes = read("codes", np.int64, *shape)
        codes = required(codes, (codes >= 0) & (codes < levels), "a code is out of range")
    outputs = outputs_of(network, numbers, codes, read("bags", np.float32, tokens))
    return outputs.reshape(-1, *stack.output_shape)


@dataclass(frozen=True)
class Node:
    """A layer's output. Reordering and scaling are put off, as a kernel can take them in."""

    width: int
    value: Any = None  # None for the network's input, or for its columns from `start` on
    start: int = 0
    order: np.ndarray | None = None  # the column that each of the value's stands for
    factors: np.ndarray | None = None

    def columns(self, start: int, width: int) -> Self:
        return replace(self, start=start, width=width)

    @property
    def span(self) -> np.ndarray:
        return np.arange(self.start, self.start + self.width)


class Graph:
    def __init__(self, numbers: Any, codes: Any, bags: Any, single_unit_type: type) -> None:
        self.numbers, self.codes, self.bags = numbers, codes, bags
        self.single_unit_type = single_unit_type
        self.emitted: Any = None
        self._pieces: list[tuple[np.ndarray, Any]] = []  # of the input: their columns and value
        self._one_hots: list[np.ndarray] = []  # rows of: input column, code column, code
        self._embeddings: dict[int, list[tuple[np.ndarray, np.ndarray, np.ndarray]]]
        self._embeddings = defaultdict(list)  # by width: input columns, code columns, table

    def learns(self, parameter: Parameter) -> bool:
        return False

    # Inputs

    def input_node(self, width: int, has_gradient: bool = False) -> Node:
        return Node(width)

    def read_numbers(self, y: Node) -> Node:
        if y.width:
            self._pieces.append((y.span, self.numbers))
        return y

    def one_hot(self, y: Node, column: int, skipped: int) -> None:
        self._one_hots.append(np.c_[y.span, [column] * y.width, skipped + np.arange(y.width)])

    def embed(self, y: Node, first_column: int, table: Parameter) -> Node:
        columns = first_column + np.arange(y.width // table.shape[1])
        self._embeddings[table.shape[1]].append((y.span, columns, table.read()))
        return y

    def bag(self, y: Node, first_column: int, table: Parameter) -> Node:
        counts = self.bags[:, first_column : first_column + table.shape[0]]
        self._pieces.append((y.span, product(counts, table.read())))
        return y

    def piecewise_linear(
        self, y: Node, x: Node, edges: dict[int, np.ndarray], rises: Parameter
    ) -> None:
        """Each curve has a straight piece for each bin, and a flat one beyond either end."""
        flat, begins, heights, slopes = np.zeros((1, CURVES), np.float32), [], [], []
        ends = np.cumsum([len(each) - 1 for each in edges.values()])
        for each, steps in zip(edges.values(), np.split(rises.read(), ends[:-1]), strict=True):
            begins.append(np.r_[each[:1], each])
            heights += [flat, flat, steps.cumsum(axis=0)]
            slopes += [flat, steps / np.diff(each)[:, None], flat]
        numbers, sizes = self.numbers[:, list(edges)], np.array([*map(len, begins)])
        pieces = count_reached(numbers, list(edges.values())) + (sizes.cumsum() - sizes)
        past = numbers - take(np.concatenate(begins), pieces)
        # First curves, then second ones and so on, in one flat list: the quickest form to look up.
        places = np.concatenate([pieces + j * sizes.sum() for j in range(CURVES)], axis=1)
        height, slope = (
            take(np.vstack(table).T.ravel(), places.reshape(-1)) for table in (heights, slopes)
        )
        curves = height + slope * np.concatenate([past] * CURVES, axis=1).reshape(-1)
        self._pieces.append((y.span.reshape(-1, CURVES).T.ravel(), curves.reshape(-1, y.width)))

    def _joined(self, x: Node) -> Node:
        """All the one-hots are one comparison, and all the embeddings of a width one lookup."""
        if x.value is not None:
            return x
        pieces = list(self._pieces)
        if self._one_hots:
            span, columns, codes = np.vstack(self._one_hots).T
            pieces.append((span, (self.codes[:, columns] == codes).astype(np.float32)))
        for group in self._embeddings.values():
            spans, columns, tables = zip(*group, strict=True)
            sizes, span = np.array([*map(len, tables)]), np.concatenate(spans)
            offsets = np.repeat(sizes.cumsum() - sizes, [*map(len, columns)])
            vectors = take(np.vstack(tables), self.codes[:, np.concatenate(columns)] + offsets)
            pieces.append((span, vectors.reshape(-1, len(span))))
        spans, values = zip(*pieces, strict=True)
        return replace(x, value=np.concatenate(values, axis=1), order=np.concatenate(spans))

    def _value(self, x: Node, dtype: type = np.float32) -> Any:
        x = self._joined(x)
        value = (x.value if x.order is None else x.value[:, x.order.argsort()]).astype(dtype)
        return value if x.factors is None else value * x.factors

    # Layers

    def dense(self, x: Node, kernel: Parameter, bias: Parameter | None = None) -> Node:
        x, weights = self._joined(x), kernel.read()
        weights = weights if x.factors is None else weights * x.factors[:, None]
        weights = weights if x.order is None else weights[x.order]
        dtype = self.single_unit_type if kernel.shape[1] == 1 else np.float32
        operands = [x.value, weights, *([bias.read()] if bias else [])]
        return Node(kernel.shape[1], product(*(each.astype(dtype) for each in operands)))

    def scale_and_shift(
        self, x: Node, scale: Parameter | None, shift: Parameter | None = None
    ) -> Node:
        if scale is not None:
            x = replace(x, factors=scale.read() * (1 if x.factors is None else x.factors))
        if shift is None or not shift.read().any():
            return x
        return Node(x.width, self._value(x) + shift.read())

    def activate(self, x: Node, activation: Activation, *, overwrite: bool = False) -> Node:
        if activation.name == "linear":
            return x
        formula = OPERATORS.get(activation.name, activation.value)
        if x.width == 1:  # A runtime's sigmoid may round a small probability to 0.
            formula = activation.value
        return Node(x.width, formula(self._value(x), activation.parameter))

    def dropout(self, x: Node, rate: float) -> Node:
        return x

    def standardise_rows(self, x: Node, epsilon: float) -> Node:
        ones = np.ones(x.width, np.float32)
        return Node(x.width, self._value(x).apply("LayerNormalization", ones, epsilon=epsilon))

    def standardise_columns(
        self, x: Node, epsilon: float, moving: tuple[Parameter, Parameter], momentum: float | None
    ) -> Node:
        mean, variance = (each.read() for each in moving)
        return Node(x.width, self._value(x) - mean, factors=1 / np.sqrt(variance + epsilon))

    def branch(self, x: Node) -> tuple[Node, Node]:
        return x, x

    def add(self, one: Node, other: Node) -> Node:
        return Node(one.width, self._value(one) + self._value(other))

    def emit(self, x: Node) -> None:
        self.emitted = self._value(x, self.single_unit_type)


def product(x: Any, matrix: np.ndarray, *bias: np.ndarray) -> Any:
    return x.apply("Gemm", matrix, *bias, like=x.like @ matrix)
