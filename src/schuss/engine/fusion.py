"""A linear model that learns from one row at a time, as a single task.

Such a step is a few dozen instructions, so passing it through separate tasks would triple its cost.
"""

import math
from typing import Any

import numpy as np

from schuss.engine import updates, vectors
from schuss.engine.graph import Graph
from schuss.engine.losses import LOSSES
from schuss.engine.operations import Operation, inputs, lookups, outputs, pointwise, products
from schuss.engine.operations.inputs import nan_unless_finite, read_row
from schuss.engine.operations.learning import begin_step, end_step, finish_update
from schuss.engine.operations.lookups import add_to_bag, bag_output, request_sparse_row
from schuss.engine.operations.outputs import row_weight
from schuss.engine.parameters import AVERAGE
from schuss.engine.pointers import at, doubles, floats, int64s, row
from schuss.engine.records import Matrix
from schuss.engine.tasks import Reach, Task
from schuss.engine.tracing import compiled

value_of = compiled(*(each.value for each in LOSSES))
slope_of = compiled(*(each.slope for each in LOSSES))
blend = compiled(updates.blend)
descend = vectors.sweep(lambda w, x, decay, step: w - decay * w - step * x)


@Operation
def linear_steps(task: Any, run: Any, part: Any) -> None:
    """w is the weights: a row for each output or, if the tensor is direct, a table for sparse rows.

    x holds the dense row and dx the loss's parameters. If `has_bias`, the rows of `extra` are the
    bias and its average.
    """
    x, n, first, tensor = row(task.x, 0), task.depth, run.position, task.tensor
    bias, average_bias = row(task.extra, 0), row(task.extra, 1)
    for i in range(run.rows):
        if tensor.direct:
            request_sparse_row(run, i)
        else:
            read_row(run, i, x, n)
        begin_step(run, first + i)
        chosen, loss = int64s(run.chosen)[i], 0.0
        weight = row_weight(task, run, chosen)
        for j in range(task.width):
            w = at(row(task.w, 0), j) if tensor.direct else row(task.w, j)
            score = bag_output(task, run, chosen, j) if tensor.direct else vectors.dot(n, x, w)
            if not (math.isfinite(score) or tensor.direct) and nan_unless_finite(n, x) != 0:
                run.bad_row = chosen
                return
            target, parameter = at(floats(run.targets), chosen * task.width)[j], row(task.dx, 0)[j]
            loss += value_of(task.formula, score + bias[j], target, parameter)
            step = slope_of(task.formula, score + bias[j], target, parameter) * (run.rate * weight)
            if tensor.direct:
                add_to_bag(task, run, chosen, w, np.float32(-step))
            else:
                descend(n, w, w, x, min(1.0, tensor.decay * run.rate), step)
                finish_update(tensor, run, j * task.w.stride, n)
            if task.has_bias:
                bias[j] -= step
                average_bias[j] = blend(average_bias[j], bias[j], run.average_share)
        doubles(run.losses)[first + i] = weight * loss
        end_step(run, first + i + 1 == run.total)
        if tensor.direct and run.arrears:
            w = row(task.w, 0)
            descend(n * task.width, w, w, w, min(1.0, tensor.decay * run.arrears), 0)
            finish_update(tensor, run, 0, n * task.width)
    run.position += run.rows
    run.step += run.rows


LINEAR_MODELS = (
    [inputs.gather, products.multiply_narrow, outputs.loss],
    [lookups.sum_bag, pointwise.multiply_add, outputs.loss],
)


def single_row_steps(graph: Graph) -> Task | None:
    """The one task that can stand for the graph, if it is such a model."""
    optimiser, tensors = graph.optimiser, graph.tensors
    if optimiser is None or [task.operation for task in graph.forward] not in LINEAR_MODELS:
        return None
    first, second, loss = (task.fields for task in graph.forward)
    weights, *biases = tensors.records
    is_sparse = graph.numbers is None
    if (
        graph.rows > 1
        or optimiser.rule is not updates.sgd
        or optimiser.clip_value
        or tensors.accumulates
        or loss["formula"] == outputs.OVER_CLASSES
        or any(not (each.is_plain and each.trainable) for each in tensors.records)
        or any(each.decays and (optimiser.weight_decay or optimiser.lasso) for each in biases)
        or any(each.matrix != second["extra"] for each in biases)  # a scale is no bias
        or (is_sparse and weights not in tensors.direct)
    ):
        return None
    fields = (first if is_sparse else second) | {"extra": second["extra"], "dx": loss["w"]}
    for bias in biases:
        fields["extra"] = Matrix(bias.address(), (bias.address(AVERAGE) - bias.address()) // 4)
    fields |= {"tensor": tensors.records[weights], "has_bias": len(biases)}
    fields |= {"formula": loss["formula"], "scale": loss["scale"]}
    return Task(linear_steps, Reach.SERIAL, 100, fields)
