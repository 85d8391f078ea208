"""A linear model that learns from one row at a time, as a single task.

Such a step is a few dozen instructions, so passing it through separate tasks would triple its cost.
"""

import math
from typing import Any

from schuss.engine import updates, vectors
from schuss.engine.graph import Graph
from schuss.engine.losses import LOSSES
from schuss.engine.operations import Operation, inputs, outputs, products
from schuss.engine.operations.inputs import nan_unless_finite, read_row
from schuss.engine.operations.learning import begin_step, finish_update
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
    """x holds the row, w the weights and dx the loss's parameters. If `has_bias`, the rows of
    `extra` are the bias and its average.
    """
    x, n, first = row(task.x, 0), task.depth, run.position
    bias, average_bias = row(task.extra, 0), row(task.extra, 1)
    for i in range(run.rows):
        read_row(run, i, x, n)
        begin_step(run, first + i)
        chosen, loss = int64s(run.chosen)[i], 0.0
        weight = task.scale * (floats(run.weights)[chosen] if run.weights else 1)
        decay = min(1.0, task.tensor.decay * run.rate)
        for j in range(task.width):
            w = row(task.w, j)
            score = vectors.dot(n, x, w) + bias[j]
            if not math.isfinite(score) and nan_unless_finite(n, x) != 0:
                run.bad_row = chosen
                return
            target, parameter = at(floats(run.targets), chosen * task.width)[j], row(task.dx, 0)[j]
            loss += value_of(task.formula, score, target, parameter)
            step = slope_of(task.formula, score, target, parameter) * (run.rate * weight)
            descend(n, w, w, x, decay, step)
            finish_update(task.tensor, run, j * task.w.stride, n)
            if task.has_bias:
                bias[j] -= step
                average_bias[j] = blend(average_bias[j], bias[j], run.average_share)
        doubles(run.losses)[first + i] = weight * loss
    run.position += run.rows
    run.step += run.rows


def single_row_steps(graph: Graph) -> Task | None:
    """The one task that can stand for the graph, if it is such a model."""
    optimiser, tensors = graph.optimiser, graph.tensors
    operations = [task.operation for task in graph.forward]
    if optimiser is None or operations != [inputs.gather, products.multiply_narrow, outputs.loss]:
        return None
    product, loss = (task.fields for task in graph.forward[1:])
    kernel, *biases = tensors.records
    if (
        graph.rows > 1
        or optimiser.rule is not updates.sgd
        or optimiser.clip_value
        or tensors.accumulates
        or loss["formula"] == outputs.OVER_CLASSES
        or any(not (each.is_plain and each.trainable) for each in tensors.records)
        or any(each.decays and (optimiser.weight_decay or optimiser.lasso) for each in biases)
    ):
        return None
    fields = product | {"tensor": tensors.records[kernel], "dx": loss["w"], "has_bias": len(biases)}
    for bias in biases:
        fields["extra"] = Matrix(bias.address(), (bias.address(AVERAGE) - bias.address()) // 4)
    fields |= {"formula": loss["formula"], "scale": loss["scale"]}
    return Task(linear_steps, Reach.SERIAL, 100 + product["depth"], fields)
