"""The table that `Sequential.summary` prints."""

import math

from schuss.nn.stack import Stack


def summary_lines(stack: Stack) -> list[str]:
    rows = [("Layer (type)", "Output shape", "Params")]
    for layer in stack.layers:
        is_built = layer.output_shape is not None
        shape = str((None, *(layer.output_shape or ()))) if is_built else "?"
        count = f"{layer.count_params():,}" if is_built else "?"
        rows.append((f"{layer.name} ({type(layer).__name__})", shape, count))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = [f"{a:<{widths[0]}}   {b:<{widths[1]}}   {c:>{widths[2]}}" for a, b, c in rows]
    rule = "-" * len(table[0])
    total = sum(math.prod(each.shape) for each in stack.parameters)
    trainable = sum(math.prod(each.shape) for each in stack.parameters if each.trainable)
    return [
        table[0],
        rule,
        *table[1:],
        rule,
        f"Total params: {total:,}",
        f"Trainable params: {trainable:,}",
        f"Non-trainable params: {total - trainable:,}",
    ]
