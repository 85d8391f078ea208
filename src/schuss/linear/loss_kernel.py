"""The smooth losses' formulas, compiled into one vector loop for long blocks of rows."""

from typing import Any

import numpy as np

from schuss.engine import losses
from schuss.engine.jit import kernel
from schuss.engine.pointers import at, doubles, prefetch
from schuss.engine.vectors import sweep

COMPILED = (losses.LOGISTIC, losses.POISSON, losses.HUBER, losses.SQUARED)


def terms(
    loss: losses.Loss, parameter: float, scores: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Value, slope and curvature, each of shape (1, rows)."""
    rows = scores.shape[1]
    buffer = np.empty((3, 1, -(-rows // 8) * 8))
    buffer[0, :, :rows], buffer[1, :, :rows], buffer[:2, :, rows:] = scores, targets, 0
    _in_place(COMPILED.index(loss), rows, buffer, float(parameter))
    return buffer[:, :, :rows]


def terms_and_gradient(
    loss: losses.Loss,
    parameter: float,
    x: np.ndarray,
    shift: np.ndarray,
    parameters: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """`terms` for one output, and (x - shift)' (weights * slope), from one read of `x`."""
    rows, width = x.shape
    chunk = 8 * max(1, min(8, 256 // width))  # two of them stay in the nearest caches
    buffer, gradient = np.zeros((4, 1, rows + 2 * chunk)), np.zeros((1, width))
    buffer[1, :, :rows], buffer[3, :, :rows] = targets, 1 if weights is None else weights
    _one_pass(
        COMPILED.index(loss), float(parameter), chunk,
        x, shift, np.array(parameters[0]), buffer[:, 0], gradient[0],
    )  # fmt: skip
    return buffer[:3, :, :rows], gradient


def _all_terms(loss: losses.Loss) -> Any:
    return lambda score, target, parameter: tuple(f(score, target, parameter) for f in loss[1:])  # type: ignore[misc]


_sweep = sweep(*map(_all_terms, COMPILED))


@kernel
def _in_place(choice: int, rows: int, buffer: np.ndarray, parameter: float) -> None:
    first = doubles(buffer.ctypes.data)
    second, third = at(first, buffer.shape[2]), at(first, 2 * buffer.shape[2])
    _sweep(choice, rows, first, second, third, first, second, parameter)


@kernel(fast_math=True)
def _one_pass(
    choice: int,
    parameter: float,
    chunk: int,
    x: np.ndarray,
    shift: np.ndarray,
    parameters: np.ndarray,
    buffer: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """The rows of `buffer` are scores then values, targets then slopes, curvatures and weights.

    One loop scores four rows as they arrive from memory, and adds four rows of the chunk before to
    the gradient. Row numbers beyond either end are clamped, and have no weight.
    """
    last, stride, by = len(x) - 1, buffer.shape[1], np.zeros(chunk)
    for start in range(0, len(x) + chunk, chunk):
        for offset in range(0, chunk, 4):
            new, old = start + offset, max(start - chunk, 0) + offset
            a, b, c, d = min(new, last), min(new + 1, last), min(new + 2, last), min(new + 3, last)
            e, f, g, h = min(old, last), min(old + 1, last), min(old + 2, last), min(old + 3, last)
            by_e, by_f, by_g, by_h = by[offset], by[offset + 1], by[offset + 2], by[offset + 3]
            if x.strides[0] < 4096:  # the processor foresees only rows that fill a page
                ahead = np.int64(x.ctypes.data) + (new + 8) * x.strides[0]
                for byte in range(0, 4 * x.strides[0], 64):
                    prefetch(doubles(ahead + byte))
            of_a = of_b = of_c = of_d = parameters[-1]
            for j in range(x.shape[1]):
                centre, coef = shift[j], parameters[j]
                of_a += _exactly_less(x[a, j], centre) * coef
                of_b += _exactly_less(x[b, j], centre) * coef
                of_c += _exactly_less(x[c, j], centre) * coef
                of_d += _exactly_less(x[d, j], centre) * coef
                gradient[j] += (
                    _exactly_less(x[e, j], centre) * by_e
                    + _exactly_less(x[f, j], centre) * by_f
                    + _exactly_less(x[g, j], centre) * by_g
                    + _exactly_less(x[h, j], centre) * by_h
                )
            buffer[0, new], buffer[0, new + 1] = of_a, of_b
            buffer[0, new + 2], buffer[0, new + 3] = of_c, of_d
        first = at(doubles(buffer.ctypes.data), start)
        second, third = at(first, stride), at(first, 2 * stride)
        _sweep(choice, chunk, first, second, third, first, second, parameter)
        for row in range(chunk):
            weight = buffer[3, start + row]
            by[row] = buffer[1, start + row] * weight if weight > 0 else 0.0


@kernel
def _exactly_less(value: float, centre: float) -> float:
    """Outside fast math, which could subtract after multiplying and lose a timestamp's digits."""
    return value - centre
