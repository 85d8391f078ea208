"""What NumPy does around a large run, for a few rows: there its calls would take most time."""

from typing import Any

import numpy as np

from schuss.engine import activations
from schuss.engine.jit import helper
from schuss.engine.operations import Operation
from schuss.engine.operations.inputs import nan_unless_finite
from schuss.engine.pointers import at, doubles, floats, int32s
from schuss.engine.tracing import compiled

sigmoid, softmax_share = compiled(activations.sigmoid), compiled(activations.softmax_share)


@Operation
def check_codes(task: Any, run: Any, part: Any) -> None:
    """Stop the run unless each column of codes is below its entry of `extra`."""
    codes, levels = int32s(run.codes), int32s(task.extra.address)
    for i in range(run.position, run.position + run.rows):
        for j in range(run.code_columns):
            if not 0 <= codes[i * run.code_columns + j] < levels[j]:
                run.bad_row = i


@Operation
def check_outputs(task: Any, run: Any, part: Any) -> None:
    outputs = at(floats(run.outputs), run.position * run.output_columns)
    if nan_unless_finite(run.rows * run.output_columns, outputs) != 0:
        run.bad_row = run.position


@helper
def add_probabilities(total: Any, classes: int, scores: Any, share: float) -> None:
    top, whole = np.float64(scores[0]), 0.0
    for j in range(1, classes):
        top = top if top > scores[j] else np.float64(scores[j])
    for j in range(classes):
        whole += softmax_share(scores[j], top)
    for j in range(classes):
        total[j] += share * softmax_share(scores[j], top) / whole


@Operation
def average(task: Any, run: Any, part: Any) -> None:
    """y = the answers of `depth` networks, weighted by `extra`. Both are float64.

    An answer is the probabilities of `width` classes, or else one value, of which `scale` and
    `parameter` give the units.
    """
    width, each = task.width, run.output_columns // task.depth
    for i in range(run.position, run.position + run.rows):
        total = at(doubles(task.y.address), i * width)
        for j in range(width):
            total[j] = 0
        for member in range(task.depth):
            share = doubles(task.extra.address)[member]
            scores = at(floats(run.outputs), i * run.output_columns + member * each)
            if width == 1:
                total[0] += share * scores[0]
            elif each == 1:
                total[0] += share * sigmoid(-scores[0])
                total[1] += share * sigmoid(scores[0])
            else:
                add_probabilities(total, width, scores, share)
        total[0] = total[0] * task.scale + task.parameter
