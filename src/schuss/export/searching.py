"""Binary search and lookup tables, which ONNX has only among its machine-learning operators."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from schuss.export.tracing import Value


def count_reached(x: "Value", edges: Sequence[np.ndarray]) -> Any:
    """For each column of x, how many of its rising edges are at or below each number.

    A balanced decision tree for each column does the search, and all of them are one operator.
    """
    nodes: list[tuple[int, int, str, float, int, int]] = []
    leaves: list[tuple[int, int, float]] = []

    def add(column: int, node: int, fewest: int, most: int) -> None:
        if fewest == most:
            nodes.append((column, node, "LEAF", 0.0, 0, 0))
            leaves.append((column, node, float(most)))
            return
        middle = (fewest + most) // 2
        below, above = node + 1, node + 2 * (middle - fewest + 1)
        nodes.append((column, node, "BRANCH_LT", edges[column][middle], below, above))
        add(column, below, fewest, middle)
        add(column, above, middle + 1, most)

    for column, each in enumerate(edges):
        add(column, 0, 0, len(each))
    columns, numbers, modes, values, below, above = zip(*nodes, strict=True)
    leaf_columns, leaf_numbers, counts = zip(*leaves, strict=True)
    thresholds: dict[str, Any] = {"nodes_values": [*map(float, values)]}  # which are float32
    if x.dtype == np.float64:  # Not every runtime reads this form.
        thresholds = {"nodes_values_as_tensor": np.array(values, np.float64)}
    return x.apply(
        "ai.onnx.ml.TreeEnsembleRegressor",
        like=x.like.astype(np.float32),
        n_targets=len(edges),
        nodes_treeids=columns,
        nodes_nodeids=numbers,
        nodes_featureids=columns,
        nodes_modes=modes,
        nodes_truenodeids=below,
        nodes_falsenodeids=above,
        target_treeids=leaf_columns,
        target_nodeids=leaf_numbers,
        target_ids=leaf_columns,
        target_weights=counts,
        **thresholds,
    ).astype(np.int64)


def look_up(keys: "Value", table: Mapping[Any, Any], default: Any, dtype: type) -> Any:
    """Text or doubles, as int64 or doubles. `math.nan` may be a key."""
    found = keys.apply(
        "ai.onnx.ml.LabelEncoder",
        like=np.empty(keys.shape, dtype),
        keys_tensor=np.array(list(table), keys.dtype),
        values_tensor=np.array(list(table.values()), dtype),
        default_tensor=np.array([default], dtype),
    )
    if math.nan in table:  # The standard matches NaN to NaN, but its own evaluator does not.
        return np.where(np.isnan(keys), np.array(table[math.nan], dtype), found)
    return found
