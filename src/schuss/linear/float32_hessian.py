"""Penalised Newton steps for dense designs too wide to factor: conjugate gradients in float32.

A step needs few digits, and its cost is that of reading X. A float32 copy halves that, and rows of
almost no curvature are skipped. Gradients still come from X itself, so the minimum is the same.
"""

import numpy as np

from schuss.engine.jit import kernel
from schuss.linear.conjugate import Operator, conjugate_gradients
from schuss.linear.design import Design, add_up
from schuss.linear.hessian import Hessian
from schuss.linear.workers import share_out

_RESIDUAL = 0.3  # of a step, as a share of the gradient
_MOST_PRODUCTS = 200  # in a step
_SLOW_STEP = 25  # products, after which the preconditioner is renewed
_ENTRIES_PER_TASK = 1_000_000


class Float32Hessian:
    """Holds Z = [(X - shift - mean) * scale, 1], whose columns are of about equal size."""

    def __init__(self, design: Design, curvature: np.ndarray, ridge: np.ndarray) -> None:
        self.design, self.ridge = design, ridge
        self.products, self._was_slow = 0, False
        self.diagonal = diagonal = Hessian.of(design, curvature, ridge[:-1], 0)
        self.mean, scale = diagonal.mean, np.sqrt(diagonal.inverse_diagonal * diagonal.weight)
        self.units = np.append(1 / scale, 1)
        self.z = np.empty((len(design), design.width + 1), np.float32)
        self.z[:, -1] = design.intercept

        def convert(rows: slice) -> tuple[()]:
            _convert(design.dense[rows], design.shift + self.mean, scale, self.z[rows])
            return ()

        design.accumulate(convert, result_size=0)

    def inverse(self, curvature: np.ndarray) -> Operator:
        if self._was_slow:
            self.diagonal = Hessian.of(self.design, curvature, self.ridge[:-1], 0)

        def solve(gradient: np.ndarray) -> np.ndarray:
            iterates = conjugate_gradients(
                self._product(curvature), gradient[0], self.diagonal.solve
            )
            step, first = next(iterates)
            for count in range(1, _MOST_PRODUCTS + 1 if first else 0):
                step, size = next(iterates)
                self.products, self._was_slow = self.products + 1, count > _SLOW_STEP
                # Correlated columns can shrink the residual at once for almost no gain.
                if not size > _RESIDUAL**2 * min(first, step @ gradient[0]):
                    break
            return step[None]

        return solve

    def _product(self, curvature: np.ndarray) -> Operator:
        top, width = curvature.max(), self.design.width
        # A skipped row is slight beside the average one, and beside the penalty.
        beside_penalty = self.ridge[:-1].min() / (self.units @ self.units)
        rows = np.flatnonzero(curvature > min(0.05 * curvature.mean(), beside_penalty))
        tasks = np.array_split(rows, 2 * (1 + len(rows) * width // (2 * _ENTRIES_PER_TASK)))
        weights = (curvature / top).astype(np.float32)

        def product(direction: np.ndarray) -> np.ndarray:
            vector = direction * self.units
            vector[-1] += self.mean @ direction[:-1]
            size = np.abs(vector).max() or 1.0
            rounded = (vector / size).astype(np.float32)

            def visit(task: int) -> tuple[np.ndarray]:
                sums = np.zeros(width + 1, np.float32)
                _add_products(self.z, tasks[task], weights, rounded, sums)
                return (sums,)

            (sums,) = add_up(share_out(visit, range(len(tasks)), self.design.threads))
            result = sums * self.units * (top * size)
            result[:-1] += self.mean * result[-1]
            return result + self.ridge * direction

        return product


@kernel
def _convert(x: np.ndarray, centre: np.ndarray, scale: np.ndarray, z: np.ndarray) -> None:
    for row in range(len(x)):
        for column in range(len(centre)):
            z[row, column] = (x[row, column] - centre[column]) * scale[column]


@kernel(fast_math=True)
def _add_products(
    z: np.ndarray, rows: np.ndarray, weights: np.ndarray, vector: np.ndarray, sums: np.ndarray
) -> None:
    """sums += Z' diag(weights) Z vector over these rows. Four at a time keep memory busy."""
    last, zero = len(rows) - 1, np.float32(0)
    for i in range(0, len(rows), 4):
        a, b, c, d = rows[i], rows[min(i + 1, last)], rows[min(i + 2, last)], rows[min(i + 3, last)]
        of_a = of_b = of_c = of_d = zero
        for j in range(len(vector)):
            of_a += z[a, j] * vector[j]
            of_b += z[b, j] * vector[j]
            of_c += z[c, j] * vector[j]
            of_d += z[d, j] * vector[j]
        of_a *= weights[a]
        of_b *= weights[b] if i + 1 <= last else zero
        of_c *= weights[c] if i + 2 <= last else zero
        of_d *= weights[d] if i + 3 <= last else zero
        for j in range(len(vector)):
            sums[j] += z[a, j] * of_a + z[b, j] * of_b + z[c, j] * of_c + z[d, j] * of_d
