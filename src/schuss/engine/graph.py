"""Describe a network as a list of tasks. Each method adds a layer's forward and backward work."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from schuss.engine import activations, updates
from schuss.engine.activations import Activation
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
from schuss.engine.parameters import GRADIENT, Kernel, Parameter
from schuss.engine.records import CURVES, LINE, PANEL, aligned_zeros, padded
from schuss.engine.settings import Objective, Optimiser
from schuss.engine.tasks import Reach, Task

Matrix = tuple[int, int]  # an address and a stride, as in the MATRIX record


@dataclass(frozen=True)
class Node:
    """A layer's output for one slice of rows. There is a gradient if anything before it learns."""

    width: int
    values: Matrix
    gradient: Matrix | None = None

    def detached(self) -> "Node":
        return Node(self.width, self.values)

    def columns(self, start: int, width: int) -> "Node":
        def shifted(matrix: Matrix) -> Matrix:
            return matrix[0] + 4 * start, matrix[1]

        return Node(width, shifted(self.values), self.gradient and shifted(self.gradient))


class Graph:
    """The tasks and buffers of one network, for slices of up to `rows` rows."""

    def __init__(self, rows: int, optimiser: Optimiser | None, accumulates: bool) -> None:
        self.rows, self.optimiser, self.accumulates = rows, optimiser, accumulates
        self.forward: list[Task] = []
        self.backward: list[Task] = []  # in the order of the layers, and run in reverse
        self.gradients: list[Task] = []
        self.learning: list[Parameter] = []
        self.tensors: dict[Parameter, tuple[Any, ...]] = {}
        self.direct: set[Parameter] = set()
        self.memory: list[Any] = []  # keeps alive everything that a task points to
        self.widest = PANEL
        self.squares = self.allocate(1, 2)[0]
        self.zeros = self.constant(np.zeros(PANEL))
        # What the network reads, so that data can be checked against it.
        self.numbers: int | None = None
        self.levels: dict[int, int] = {}
        self.sparse_width: int | None = None
        self.emitted = 0
        self._open_activation: tuple[Node, Task, Task | None] | None = None

    # Buffers and tasks

    def allocate(self, rows: int, width: int) -> Matrix:
        """Rows are an odd number of lines apart, which spreads a column over all cache sets."""
        stride = (padded(width) // LINE | 1) * LINE
        self.memory.append(aligned_zeros(rows, stride))
        return self.memory[-1].ctypes.data, stride

    def constant(self, values: np.ndarray, dtype: type = np.float32) -> Matrix:
        """One row that stands for every row."""
        self.memory.append(aligned_zeros(padded(values.size), dtype=dtype))
        self.memory[-1][: values.size] = values.ravel()
        return self.memory[-1].ctypes.data, 0

    def filled(self, width: int, value: Any) -> Matrix:
        return self.constant(np.broadcast_to(value, width))

    def node(self, width: int, differentiable: bool) -> Node:
        self.widest = max(self.widest, width)
        gradient = self.allocate(self.rows, width) if differentiable else None
        return Node(width, self.allocate(self.rows, width), gradient)

    def task(self, operation: Operation, reach: Reach, cycles: float, **fields: Any) -> Task:
        """`cycles` is the cost of one column of one row."""
        return Task(operation, reach, self.rows * (20 + cycles * fields["width"]), fields)

    def learns(self, parameter: Parameter | None) -> bool:
        return self.optimiser is not None and parameter is not None and parameter.trainable

    def use(self, parameter: Parameter, *, is_table: bool = False) -> tuple[Any, ...]:
        """The parameter's TENSOR record."""
        if parameter in self.tensors:
            raise ValueError("a layer can appear only once in a network")
        optimiser, decay, lasso, squares = self.optimiser, 0.0, 0.0, 0
        if optimiser is not None and self.learns(parameter):
            self.learning.append(parameter)
            if parameter.decays:
                decay, lasso = optimiser.weight_decay, optimiser.lasso
            if optimiser.clip_norm is not None:
                squares = self.squares if optimiser.clips_globally else self.allocate(1, 2)[0]
            if (
                is_table
                and optimiser.rule is updates.sgd
                and not (self.accumulates or parameter.l1 or parameter.l2 or optimiser.clip_value)
                and (optimiser.shrinks_in_arrears or not (decay or lasso))
            ):
                self.direct.add(parameter)
        addresses = map(parameter.address, range(5))
        is_direct = parameter in self.direct
        self.tensors[parameter] = (
            *addresses,
            squares,
            is_direct,
            parameter.l1,
            parameter.l2,
            decay,
            lasso,
        )
        return self.tensors[parameter]

    def learn_by_column(self, parameter: Parameter | None, x: Matrix | None, dy: Any) -> None:
        """For a scale of x, or for a bias if there is no x."""
        if parameter is None:
            return
        (width,), tensor = parameter.shape, self.use(parameter)
        if self.learns(parameter):
            x = x or self.filled(width, 1)
            self.gradients.append(
                self.task(
                    learning.sum_columns, Reach.COLUMN, 0.2, width=width, x=x, dy=dy, tensor=tensor
                )
            )

    def multiply_add(self, width: int, y: Any, x: Any, w: Any = None, extra: Any = None) -> Task:
        w, extra = w or self.filled(width, 1), extra or self.filled(width, 0)
        return self.task(
            pointwise.multiply_add, Reach.POINT, 0.3, width=width, y=y, x=x, w=w, extra=extra
        )

    # Inputs. Those that take `y` write into some columns of a wider node.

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
        self.forward.append(
            self.task(
                lookups.one_hot,
                Reach.ROW,
                0.5,
                width=y.width,
                y=y.values,
                first=column,
                choice=skipped,
            )
        )

    def embed(self, y: Node, first_column: int, table: Parameter) -> Node:
        """As many code columns as fit in `y` share the table."""
        columns = y.width // table.shape[1]
        self.levels |= dict.fromkeys(range(first_column, first_column + columns), table.shape[0])
        return self.look_up(
            lookups.embed, lookups.embed_back, y, table, first=first_column, depth=columns
        )

    def bag(self, y: Node, first_column: int, table: Parameter) -> Node:
        self.sparse_width = max(self.sparse_width or 0, first_column + table.shape[0])
        return self.look_up(
            lookups.sum_bag,
            lookups.sum_bag_back,
            y,
            table,
            first=first_column,
            depth=table.shape[0],
        )

    def look_up(
        self, forward: Operation, backward: Operation, y: Node, table: Parameter, **fields: int
    ) -> Node:
        shared: dict[str, Any] = {
            "width": y.width,
            "w": (table.address(), table.shape[1]),
            **fields,
        }
        tensor = self.use(table, is_table=True)
        self.forward.append(self.task(forward, Reach.ROW, 2, y=y.values, **shared))
        if self.learns(table):
            self.gradients.append(
                self.task(backward, Reach.SERIAL, 2, dy=y.gradient, tensor=tensor, **shared)
            )
        return y

    def piecewise_linear(
        self, y: Node, x: Node, edges: dict[int, np.ndarray], rises: Parameter
    ) -> None:
        """`edges` maps columns of x to increasing bin edges; `rises` has a row for each bin."""
        bins = np.array([len(each) - 1 for each in edges.values()])
        first_bin = np.cumsum(bins) - bins
        about = np.column_stack([list(edges), bins, first_bin, first_bin + np.arange(len(bins))])
        knots = int(bins.sum()) + len(bins)
        self.widest = max(self.widest, CURVES * (int(bins.max()) + 1))
        shared: dict[str, Any] = {
            "width": y.width,
            "depth": len(edges),
            "extra": self.constant(about, np.int32),
            "salt": self.constant(np.concatenate(list(edges.values())))[0],
            "w": (self.allocate(1, CURVES * knots)[0], CURVES),
            "dx": self.allocate(self.rows, 2 * len(edges)),
            "tensor": self.use(rises),
        }
        self.forward.insert(0, Task(lookups.accumulate_rises, Reach.SERIAL, 0, shared))
        self.forward.append(
            self.task(lookups.interpolate, Reach.ROW, 8, x=x.values, y=y.values, **shared)
        )
        if self.learns(rises):
            self.gradients.append(
                self.task(lookups.interpolate_back, Reach.SERIAL, 3, dy=y.gradient, **shared)
            )

    # Layers

    def product(self, x: Node, kernel: Kernel) -> Node:
        """x W. The bias is added by `activate`."""
        inputs, units = kernel.shape
        y = self.node(units, x.gradient is not None or self.learns(kernel))
        tensor, narrow = self.use(kernel), kernel.is_narrow
        stored: dict[str, Any] = {
            "w": (kernel.address(), kernel.stored_rows),
            "panel": kernel.panel,
            "extra": self.zeros,
        }

        def multiply(source: Any, depth: int, result: Any, width: int, transposed: bool) -> Task:
            fields = stored | {"x": source, "depth": depth, "y": result, "choice": transposed}
            return self.task(products.multiply, Reach.PRODUCT, depth / LINE, width=width, **fields)

        if narrow:
            w = (kernel.address(), kernel.panel)
            self.forward.append(
                self.task(
                    products.multiply_narrow,
                    Reach.ROW,
                    10 + inputs / 8,
                    width=units,
                    depth=inputs,
                    x=x.values,
                    y=y.values,
                    w=w,
                )
            )
        else:
            self.forward.append(multiply(x.values, inputs, y.values, units, False))
        if x.gradient:
            self.backward.append(multiply(y.gradient, units, x.gradient, inputs, not narrow))
        if self.learns(kernel):
            # A narrow kernel is stored transposed, so its gradient is dy' x.
            left, right = (y.gradient, x.values) if narrow else (x.values, y.gradient)
            rows, width = (units, inputs) if narrow else (inputs, units)
            fields = stored | {
                "rows": rows,
                "width": width,
                "x": left,
                "dy": right,
                "tensor": tensor,
            }
            cycles = rows * padded(width) * (self.rows / LINE + 1.5)
            self.gradients.append(Task(products.learn, Reach.GRADIENT, cycles, fields))
        return y

    def activate(
        self,
        x: Node,
        activation: Activation = activations.LINEAR,
        bias: Parameter | None = None,
        *,
        overwrite: bool = False,
    ) -> Node:
        """f(x + bias). `overwrite` says that nothing else reads x."""
        if activation.name == "softmax":
            return self.softmax(self.activate(x, bias=bias, overwrite=overwrite))
        is_linear = activation.name == "linear"
        width, choice = (
            x.width,
            [each.name for each in activations.ACTIVATIONS].index(activation.name),
        )
        # The slopes of these two can be read from their outputs, so x need not be kept.
        in_place = overwrite and (is_linear or activation.name == "relu")
        values = x.values if in_place else self.allocate(self.rows, width)
        needs_own = x.gradient is None and self.learns(bias)
        y = Node(width, values, self.allocate(self.rows, width) if needs_own else x.gradient)
        zeros = self.filled(width, 0)
        offset = zeros if bias is None else (bias.address(), 0)
        shared: dict[str, Any] = {
            "width": width,
            "choice": choice,
            "parameter": activation.parameter,
            "x": x.values,
            "scale": 1,
        }
        cycles = 0.3 if in_place or is_linear else 2
        forward = self.task(pointwise.activate, Reach.POINT, cycles, y=values, w=offset, **shared)
        self.forward.append(forward)
        backward = None
        if y.gradient:
            w = zeros if in_place else offset
            backward = self.task(
                pointwise.activate_back,
                Reach.POINT,
                cycles,
                dx=y.gradient,
                dy=y.gradient,
                w=w,
                **shared,
            )
            if not is_linear:
                self.backward.append(backward)
        self.learn_by_column(bias, None, y.gradient)
        self._open_activation = (y, forward, backward)
        return y

    def dropout(self, x: Node, rate: float) -> Node:
        """Joins the activation just before it, if there is one."""
        if self.optimiser is None or rate == 0:
            return x
        if self._open_activation is None or self._open_activation[0] is not x:
            x = self.activate(x)
        assert self._open_activation is not None
        _, forward, backward = self._open_activation
        self._open_activation = None
        keys = np.random.default_rng(len(self.forward)).integers(2**32, size=x.width)
        noise = {
            "threshold": max(1, int(rate * 2**32)),
            "scale": 1 / (1 - rate),
            "salt": len(self.forward) << 40,
            "extra": self.constant(keys, np.uint32),
        }
        forward.fields |= noise
        if backward is not None:
            backward.fields |= noise
            activation = activations.ACTIVATIONS[forward.fields["choice"]]
            if activation is activations.LINEAR:
                self.backward.append(backward)
            elif activation is activations.RELU and forward.fields["x"] == forward.fields["y"]:
                backward.fields["threshold"] = 0  # A dropped output is 0, and so has no slope.
        return x

    def softmax(self, x: Node) -> Node:
        y = Node(x.width, self.allocate(self.rows, x.width), x.gradient)
        return self.pair(pointwise.softmax, pointwise.softmax_back, Reach.ROW, x, y)

    def scale(self, x: Node, factors: Parameter) -> Node:
        y = self.node(x.width, x.gradient is not None or self.learns(factors))
        w = (factors.address(), 0)
        self.forward.append(self.multiply_add(x.width, y.values, x.values, w))
        if x.gradient:
            self.backward.append(self.multiply_add(x.width, x.gradient, y.gradient, w))
        self.learn_by_column(factors, x.values, y.gradient)
        return y

    def standardise_rows(self, x: Node, epsilon: float) -> Node:
        y = self.node(x.width, x.gradient is not None)
        return self.pair(
            normalisation.standardise_rows, normalisation.standardise_rows_back, Reach.ROW, x, y,
            parameter=epsilon, extra=self.allocate(self.rows, 1),
        )  # fmt: skip

    def standardise_columns(
        self, x: Node, epsilon: float, moving: tuple[Parameter, Parameter], momentum: float | None
    ) -> Node:
        """`moving` is the mean and variance. With no momentum, they are used and not updated."""
        y = self.node(x.width, x.gradient is not None)
        mean, variance = (each.address() for each in moving)
        self.memory.append(moving)
        return self.pair(
            normalisation.standardise_columns, normalisation.standardise_columns_back, Reach.COLUMN, x, y,
            parameter=epsilon, w=(mean, (variance - mean) // 4), extra=self.allocate(2, x.width),
            choice=momentum is not None and self.optimiser is not None, scale=1 - (momentum or 0),
        )  # fmt: skip

    def pair(
        self, forward: Operation, backward: Operation, reach: Reach, x: Node, y: Node, **fields: Any
    ) -> Node:
        fields |= {"width": x.width, "x": x.values, "y": y.values}
        self.forward.append(self.task(forward, reach, 1, **fields))
        if x.gradient:
            self.backward.append(
                self.task(backward, reach, 1, dx=x.gradient, dy=y.gradient, **fields)
            )
        return y

    def branch(self, x: Node) -> tuple[Node, Node]:
        """x twice, with a gradient each, for two layers to read."""
        if x.gradient is None:
            return x.detached(), x.detached()
        one, other = (Node(x.width, x.values, self.allocate(self.rows, x.width)) for _ in range(2))
        self.backward.append(
            self.multiply_add(x.width, x.gradient, one.gradient, extra=other.gradient)
        )
        return one, other

    def add(self, one: Node, other: Node) -> Node:
        y = self.node(one.width, bool(one.gradient or other.gradient))
        self.forward.append(self.multiply_add(y.width, y.values, one.values, extra=other.values))
        for gradient in filter(None, (one.gradient, other.gradient)):
            self.backward.append(self.multiply_add(y.width, gradient, y.gradient))
        return y

    # Outputs

    def emit(self, x: Node) -> None:
        self.emitted = x.width
        self.forward.append(self.task(outputs.emit, Reach.ROW, 0.3, width=x.width, x=x.values))

    def loss(self, scores: Node, objective: Objective) -> None:
        width = scores.width
        self.forward.append(
            self.task(
                outputs.loss,
                Reach.ROW,
                2 + 40 / width,
                width=width,
                x=scores.values,
                dx=scores.gradient or self.allocate(self.rows, width),
                w=self.filled(width, objective.parameter),
                extra=self.allocate(self.rows, width),
                choice=LOSSES.index(objective.loss),
                first=objective.class_indices,
                scale=objective.scale,
            )
        )

    # Work on whole parameters

    def measurements(self, of_gradients: bool) -> list[Task]:
        """Tasks that find the penalties, or the norms by which gradients are clipped."""
        optimiser = self.optimiser
        if not of_gradients:
            measured = [each for each in self.tensors if (each.l1 or each.l2) and each.trainable]
        else:
            measured = self.learning if optimiser and optimiser.clip_norm is not None else []
        tasks = []
        for position, parameter in enumerate(measured):
            first = position == 0 or not (optimiser and optimiser.clips_globally)
            fields = {"width": parameter.size, "tensor": self.tensors[parameter], "owner": 0}
            tasks.append(
                Task(
                    learning.measure,
                    Reach.SERIAL,
                    0,
                    fields | {"choice": of_gradients, "first": first},
                )
            )
        return tasks

    def updates(self) -> list[Task]:
        """Tasks for the parameters that are not updated as their gradients are found."""
        return [
            Task(
                learning.update,
                Reach.COLUMN,
                1.5 * each.size * (each not in self.direct),
                {"width": each.size, "tensor": self.tensors[each]},
            )
            for each in self.learning
            if self.accumulates or not isinstance(each, Kernel)
        ]

    def forget_gradients(self) -> None:
        """After a batch that was not finished."""
        for parameter in self.learning:
            parameter.slots[GRADIENT] = 0
