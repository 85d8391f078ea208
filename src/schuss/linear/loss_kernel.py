"""The smooth losses' formulas, compiled into one vector loop for long blocks of rows."""

from typing import Any

import numpy as np

from schuss.engine import losses
from schuss.engine.jit import kernel
from schuss.engine.pointers import at, doubles
from schuss.engine.vectors import sweep

COMPILED = (losses.LOGISTIC, losses.POISSON, losses.HUBER)


def terms(
    loss: losses.Loss, parameter: float, scores: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Value, slope and curvature, each of shape (1, rows)."""
    rows = scores.shape[1]
    buffer = np.empty((3, 1, -(-rows // 8) * 8))
    buffer[0, :, :rows], buffer[1, :, :rows], buffer[:2, :, rows:] = scores, targets, 0
    _in_place(COMPILED.index(loss), rows, buffer, float(parameter))
    return buffer[:, :, :rows]


def _all_terms(loss: losses.Loss) -> Any:
    return lambda score, target, parameter: tuple(f(score, target, parameter) for f in loss[1:])  # type: ignore[misc]


_sweep = sweep(*map(_all_terms, COMPILED))


@kernel
def _in_place(choice: int, rows: int, buffer: np.ndarray, parameter: float) -> None:
    first = doubles(buffer.ctypes.data)
    second, third = at(first, buffer.shape[2]), at(first, 2 * buffer.shape[2])
    _sweep(choice, rows, first, second, third, first, second, parameter)
