"""Describe a network as lists of tasks. Each method adds a layer's forward and backward work."""

from typing import Any

import numpy as np

from schuss.engine.activations import ACTIVATIONS, LINEAR, RELU, Activation
from schuss.engine.buffers import Memory, Node
from schuss.engine.losses import LOSSES
from schuss.engine.operations import (
    Operation,
    inputs,
    learning,
    lookups,
    normalisation,
    outputs,
    pointwise,
    products,
)
from schuss.engine.parameters import Kernel, Parameter
from schuss.engine.records import CURVES, LINE, PANEL, Matrix, padded
from schuss.engine.settings import Objective, Optimiser
from schuss.engine.tasks import Reach, Task
from schuss.engine.tensors import Tensors

ACTIVATION_NAMES = [each.name for each in ACTIVATIONS]


class Graph:
    """The tasks of one network, for slices of up to `rows` rows."""

    def __init__(self, rows: int, optimiser: Optimiser | None, accumulates: bool) -> None:
        self.rows, self.optimiser = rows, optimiser
        self.memory = Memory(rows)
        self.tensors = Tensors(self.memory, optimiser, accumulates)
        self.learns = self.tensors.learns
        self.forward: list[Task] = []
        self.backward: list[Task] = []  # in the order of the layers, and run in reverse
        self.gradients: list[Task] = []
        # What the network reads and writes, so that data can be checked against it.
        self.numbers: int | None = None
        self.levels: dict[int, int] = {}
        self.sparse_width: int | None = None
        self.emitted = 0
        self._last_activation: tuple[Node, Task, Task] | None = None

    def task(self, operation: Operation, reach: Reach, cycles: float, **fields: Any) -> Task:
        """`cycles` is the cost of one column of one row."""
        return Task(operation, reach, self.rows * (20 + cycles * fields["width"]), fields)

    # Inputs. Each writes into an `input_node`, or into some of its columns.

    def input_node(self, width: int, has_gradient: bool = False) -> Node:
        return self.memory.node(width, has_gradient, whole_rows=True)

    def read_numbers(self, y: Node) -> Node:
        """`y` must be the first columns of its node, and be read before the others."""
        self.numbers = y.width
        self.forward.append(self.task(inputs.gather, Reach.ROW, 1, width=y.width, y=y.values))
        return y

    def read_sparse(self, y: Node) -> Node:
        self.sparse_width = y.width
        self.forward.append(
            self.task(inputs.gather_sparse, Reach.ROW, 0.3, width=y.width, y=y.values)
        )
        return y

    def one_hot(self, y: Node, column: int, skipped: int) -> None:
        self.levels[column] = y.width + skipped
        fields: dict[str, Any] = {
            "width": y.width,
            "y": y.values,
            "first_column": column,
            "skipped": skipped,
        }
        self.forward.append(self.task(lookups.one_hot, Reach.ROW, 0.5, **fields))

    def embed(self, y: Node, first_column: int, table: Parameter) -> Node:
        """As many code columns as fit in `y` share the table."""
        columns = y.width // table.shape[1]
        self.levels |= {first_column + i: table.shape[0] for i in range(columns)}
        return self.look_up((lookups.embed, lookups.embed_back), y, table, first_column, columns)

    def bag(self, y: Node, first_column: int, table: Parameter) -> Node:
        tokens = table.shape[0]
        self.sparse_width = max(self.sparse_width or 0, first_column + tokens)
        return self.look_up((lookups.sum_bag, lookups.sum_bag_back), y, table, first_column, tokens)

    def look_up(
        self, pair: tuple[Operation, Operation], y: Node, table: Parameter, first: int, depth: int
    ) -> Node:
        fields: dict[str, Any] = {
            "width": y.width,
            "w": table.matrix,
            "first_column": first,
            "depth": depth,
        }
        fields["tensor"] = self.tensors.use(table, is_table=True)
        self.forward.append(self.task(pair[0], Reach.ROW, 2, y=y.values, **fields))
        if self.learns(table):
            self.gradients.append(self.task(pair[1], Reach.SERIAL, 2, dy=y.gradient, **fields))
        return y

    def piecewise_linear(
        self, y: Node, x: Node, edges: dict[int, np.ndarray], rises: Parameter
    ) -> None:
        """`edges` maps columns of x to increasing bin edges; `rises` has a row for each bin."""
        memory, bins = self.memory, np.array([len(each) - 1 for each in edges.values()])
        first_bin = np.cumsum(bins) - bins
        about = np.column_stack([list(edges), bins, first_bin, first_bin + np.arange(len(bins))])
        memory.widest = max(memory.widest, CURVES * (int(bins.max()) + 1))
        fields: dict[str, Any] = {
            "width": y.width,
            "depth": len(edges),
            "extra": memory.constant(about, np.int32),
            "edges": memory.constant(np.concatenate(list(edges.values()))).address,
            "w": Matrix(memory.scratch(CURVES * int((bins + 1).sum())), CURVES),
            "tensor": self.tensors.use(rises),
        }
        self.forward.insert(0, Task(lookups.accumulate_rises, Reach.SERIAL, 0, fields))
        fields = fields | {"dx": memory.whole_rows(2 * len(edges))}
        self.forward.append(
            self.task(lookups.interpolate, Reach.ROW, 8, x=x.values, y=y.values, **fields)
        )
        if self.learns(rises):
            self.gradients.append(
                self.task(lookups.interpolate_back, Reach.SERIAL, 3, dy=y.gradient, **fields)
            )

    # Layers

    def dense(self, x: Node, kernel: Kernel, bias: Parameter | None = None) -> Node:
        """x W + bias."""
        (inputs, units), is_narrow = kernel.shape, kernel.is_narrow
        y = self.memory.node(units, bool(x.gradient) or self.learns(kernel) or self.learns(bias))
        tensor = self.tensors.use(kernel)
        per_weight = 1 / LINE + 0.25 / self.rows  # the arithmetic, and fetching it
        zeros = self.memory.filled(max(inputs, units, PANEL), 0)
        fields: dict[str, Any] = {"w": kernel.matrix, "width": units, "depth": inputs}
        fields |= {"x": x.values, "y": y.values, "extra": zeros if bias is None else bias.matrix}
        if is_narrow:
            self.forward.append(
                self.task(products.multiply_narrow, Reach.ROW, 10 + inputs / 6, **fields)
            )
        else:
            self.forward.append(
                self.task(products.multiply, Reach.PRODUCT, inputs * per_weight, **fields)
            )
        if x.gradient:
            fields = {
                "w": kernel.matrix,
                "width": inputs,
                "depth": units,
                "transposed": not is_narrow,
            }
            fields |= {"x": y.gradient, "y": x.gradient, "extra": zeros}
            self.backward.append(
                self.task(products.multiply, Reach.PRODUCT, units * per_weight, **fields)
            )
        if self.learns(kernel):
            # A narrow kernel is stored transposed, so its gradient is dy' x.
            left, right = (y.gradient, x.values) if is_narrow else (x.values, y.gradient)
            rows, width = (units, inputs) if is_narrow else (inputs, units)
            fields = {"w": kernel.matrix, "rows": rows, "width": width, "tensor": tensor}
            fields |= {"x": left, "dy": right, "extra": zeros}
            cycles = rows * padded(width) * (self.rows / LINE + 1.5)
            self.gradients.append(Task(products.learn, Reach.GRADIENT, cycles, fields))
        self.learn_by_column(bias, None, y.gradient)
        return y

    def scale_and_shift(
        self, x: Node, scale: Parameter | None, shift: Parameter | None = None
    ) -> Node:
        y = self.memory.node(x.width, bool(x.gradient) or self.learns(scale) or self.learns(shift))
        w, extra = (each and each.matrix for each in (scale, shift))
        self.forward.append(self.multiply_add(x.width, y.values, x.values, w, extra))
        if x.gradient:
            self.backward.append(self.multiply_add(x.width, x.gradient, y.gradient, w))
        self.learn_by_column(scale, x.values, y.gradient)
        self.learn_by_column(shift, None, y.gradient)
        return y

    def multiply_add(self, width: int, y: Any, x: Any, w: Any = None, extra: Any = None) -> Task:
        w, extra = w or self.memory.filled(width, 1), extra or self.memory.filled(width, 0)
        return self.task(
            pointwise.multiply_add, Reach.POINT, 0.3, width=width, y=y, x=x, w=w, extra=extra
        )

    def learn_by_column(self, parameter: Parameter | None, x: Matrix | None, dy: Any) -> None:
        """For a scale of x, or for a bias if there is no x."""
        if parameter is None:
            return
        fields: dict[str, Any] = {
            "width": parameter.shape[0],
            "tensor": self.tensors.use(parameter),
        }
        if self.learns(parameter):
            fields |= {"x": x or self.memory.filled(fields["width"], 1), "dy": dy}
            self.gradients.append(self.task(learning.sum_columns, Reach.COLUMN, 0.2, **fields))

    def activate(self, x: Node, activation: Activation, *, overwrite: bool = False) -> Node:
        """`overwrite` says that nothing else reads x."""
        if activation.name == "softmax":
            return self.by_rows((pointwise.softmax, pointwise.softmax_back), x)
        if activation.name == "linear":
            return x
        in_place = overwrite and activation.slope_at_value is not None
        return self.add_activation(x, activation, in_place)

    def add_activation(self, x: Node, activation: Activation, in_place: bool) -> Node:
        y = Node(x.width, x.values if in_place else self.memory.panels(x.width), x.gradient)
        fields: dict[str, Any] = {"width": x.width, "x": x.values, "in_place": in_place, "scale": 1}
        fields |= {
            "formula": ACTIVATION_NAMES.index(activation.name),
            "parameter": activation.parameter,
        }
        cycles = 0.3 if activation in (RELU, LINEAR) else 2
        forward = self.task(pointwise.activate, Reach.POINT, cycles, y=y.values, **fields)
        backward = self.task(pointwise.activate_back, Reach.POINT, cycles, dy=y.gradient, **fields)
        if activation.slope_at_value is not None:
            backward.fields["x"] = y.values
        self.forward.append(forward)
        if y.gradient:
            self.backward.append(backward)
        self._last_activation = (y, forward, backward)
        return y

    def dropout(self, x: Node, rate: float) -> Node:
        """Joins the activation just before it, if there is one."""
        if self.optimiser is None or rate == 0:
            return x
        if self._last_activation is None or self._last_activation[0] is not x:
            self.add_activation(x, LINEAR, in_place=False)
        assert self._last_activation is not None
        (y, forward, backward), self._last_activation = self._last_activation, None
        keys = np.random.default_rng(len(self.forward)).integers(2**32, size=x.width)
        noise = {
            "threshold": max(1, int(rate * 2**32)),
            "scale": 1 / (1 - rate),
            "salt": len(self.forward) << 40,
            "extra": self.memory.constant(keys, np.uint32),
        }
        forward.fields |= noise
        backward.fields |= noise
        if ACTIVATIONS[forward.fields["formula"]] is RELU:
            backward.fields["threshold"] = 0  # A ReLU that was dropped is 0, and so has no slope.
        return y

    def in_whole_rows(self, x: Node) -> Node:
        """For operations that read a row at once."""
        if all(each is None or each.panel == PANEL for each in (x.values, x.gradient)):
            return x
        y = self.memory.node(x.width, bool(x.gradient), whole_rows=True)
        self.forward.append(self.multiply_add(x.width, y.values, x.values))
        if x.gradient:
            self.backward.append(self.multiply_add(x.width, x.gradient, y.gradient))
        return y

    def by_rows(self, pair: tuple[Operation, Operation], x: Node, **fields: Any) -> Node:
        x = self.in_whole_rows(x)
        y = self.memory.node(x.width, bool(x.gradient), whole_rows=True)
        return self.add_pair(pair, Reach.ROW, x, y, fields)

    def add_pair(
        self,
        pair: tuple[Operation, Operation],
        reach: Reach,
        x: Node,
        y: Node,
        fields: dict[str, Any],
    ) -> Node:
        fields |= {"width": x.width, "x": x.values, "y": y.values}
        self.forward.append(self.task(pair[0], reach, 1, **fields))
        if x.gradient:
            self.backward.append(
                self.task(pair[1], reach, 1, dx=x.gradient, dy=y.gradient, **fields)
            )
        return y

    def standardise_rows(self, x: Node, epsilon: float) -> Node:
        pair = normalisation.standardise_rows, normalisation.standardise_rows_back
        return self.by_rows(pair, x, parameter=epsilon, extra=self.memory.whole_rows(1))

    def standardise_columns(
        self, x: Node, epsilon: float, moving: tuple[Parameter, Parameter], momentum: float | None
    ) -> Node:
        """`moving` is the mean and variance. With no momentum, they are used and not updated."""
        mean, variance = moving
        self.tensors.use(mean), self.tensors.use(variance)
        fields = {
            "parameter": epsilon,
            "w": Matrix(mean.address(), (variance.address() - mean.address()) // 4),
            "extra": self.memory.whole_rows(x.width, rows=2),
            "uses_batch": momentum is not None and self.optimiser is not None,
            "scale": 1 - (momentum or 0),
        }
        pair = normalisation.standardise_columns, normalisation.standardise_columns_back
        return self.add_pair(
            pair, Reach.COLUMN, x, self.memory.node(x.width, bool(x.gradient)), fields
        )

    def branch(self, x: Node) -> tuple[Node, Node]:
        """x twice, with a gradient each, for two layers to read."""
        if x.gradient is None:
            return x.detached(), x.detached()
        one, other = (Node(x.width, x.values, self.memory.panels(x.width)) for _ in range(2))
        self.backward.append(
            self.multiply_add(x.width, x.gradient, one.gradient, extra=other.gradient)
        )
        return one, other

    def add(self, one: Node, other: Node) -> Node:
        y = self.memory.node(one.width, bool(one.gradient or other.gradient))
        self.forward.append(self.multiply_add(y.width, y.values, one.values, extra=other.values))
        for gradient in filter(None, (one.gradient, other.gradient)):
            self.backward.append(self.multiply_add(y.width, gradient, y.gradient))
        return y

    # Outputs

    def emit(self, x: Node) -> None:
        """Its columns follow those that were emitted before."""
        x = self.in_whole_rows(x.detached())
        fields: dict[str, Any] = {"width": x.width, "x": x.values, "first_column": self.emitted}
        self.forward.append(self.task(outputs.emit, Reach.ROW, 0.3, **fields))
        self.emitted += x.width

    def loss(self, scores: Node, objective: Objective) -> None:
        scores, width = self.in_whole_rows(scores), scores.width
        fields: dict[str, Any] = {
            "x": scores.values,
            "dx": scores.gradient or self.memory.whole_rows(width),
            "w": self.memory.filled(width, objective.parameter),
            "extra": self.memory.whole_rows(4 * padded(width)),
            "formula": LOSSES.index(objective.loss),
            "class_indices": objective.class_indices,
            "scale": objective.scale,
        }
        self.forward.append(self.task(outputs.loss, Reach.ROW, 8, width=width, **fields))
