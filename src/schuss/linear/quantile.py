"""Quantile and absolute-loss regression, with an L1 penalty or none, as a linear programme.

The dual is: maximise y'a subject to X'a = 0, with each row's a between (level - 1) and level times
its weight. An L1 penalty adds one row for each column, with y = 0 and a between -l1 and l1.
"""

import numpy as np

from schuss.errors import SchussError
from schuss.linear.blas import one_blas_thread
from schuss.linear.data import Data
from schuss.linear.design import Design
from schuss.linear.hessian import Hessian, column_spreads
from schuss.linear.problem import Fit

_MOST_ITERATIONS = 200
_RELATIVE_GAP = 1e-11


@one_blas_thread()
def quantile_regression(data: Data, level: float, l1: float) -> Fit:
    design, target, weights = data.design, data.targets[0], data.row_weights()
    spreads = column_spreads(design, weights)[1]
    if not weights.all():
        rows = np.flatnonzero(weights)
        design, target, weights = design.take(rows), target[rows], weights[rows]
    if design.width > 2000 and (design.sparse is not None or design.width > len(design)):
        return _by_highs(design, target, weights, level, l1)
    return _by_interior_point(design, target, weights, level, l1, spreads)


def _by_interior_point(
    design: Design,
    target: np.ndarray,
    weights: np.ndarray,
    level: float,
    l1: float,
    spreads: np.ndarray,
) -> Fit:
    """Mehrotra's predictor and corrector, with one weighted Gram matrix for each iteration."""
    rows, extra = len(design), design.width if l1 else 0

    def times(parameters: np.ndarray) -> np.ndarray:
        return np.append(
            design.times(parameters[None, :-1])[0] + parameters[-1], parameters[:extra]
        )

    def transposed_times(values: np.ndarray) -> np.ndarray:
        sums = np.append(design.transposed_times(values[None, :rows]), values[:rows].sum())
        sums[:extra] += values[rows:]
        sums[-1] *= design.intercept
        return sums

    # a starts at 0, and lies `above` its lower bound and `below` its upper one.
    # The residual is `over` - `under`; at the optimum, above * under = below * over = 0.
    above = np.append((1 - level) * weights, np.full(extra, l1))
    below = np.append(level * weights, np.full(extra, l1))
    lower = -above
    parameters = np.zeros(design.width + 1)
    parameters[-1] = np.quantile(target, level) * design.intercept
    residuals = np.append(target - parameters[-1], np.zeros(extra))
    first_loss = float(np.abs(residuals) @ (above + below))
    margin = first_loss / len(residuals) / (above + below)
    over, under = np.maximum(residuals, 0) + margin, np.maximum(-residuals, 0) + margin

    def direction(aim_over: np.ndarray, aim_under: np.ndarray) -> tuple[np.ndarray, ...]:
        excess = aim_over - aim_under
        step = hessian.solve(transposed_times(above + lower - scaling * excess))
        d_above = -scaling * (times(step) + excess)
        return step, d_above, aim_over + over_rate * d_above, aim_under - under_rate * d_above

    def lengths(
        d_above: np.ndarray, d_over: np.ndarray, d_under: np.ndarray
    ) -> tuple[float, float]:
        dual = max((d_above / below).max(), -(d_above / above).min())
        primal = -min((d_over / over).min(), (d_under / under).min())
        return 0.9999 / max(dual, 0.9999), 0.9999 / max(primal, 0.9999)

    for iteration in range(1, _MOST_ITERATIONS + 1):  # noqa: B007
        gap = above @ under + below @ over
        converged = gap <= _RELATIVE_GAP * ((over + under) @ (above + below) + 1e-3 * first_loss)
        if converged:
            break
        over_rate, under_rate = over / below, under / above
        scaling = 1 / (over_rate + under_rate)
        hessian = Hessian.of(design, scaling[:rows], scaling[rows:] if extra else 0.0, design.width)
        _, d_above, d_over, d_under = direction(-over, -under)
        dual, primal = lengths(d_above, d_over, d_under)
        predicted = (above + dual * d_above) @ (under + primal * d_under)
        predicted += (below - dual * d_above) @ (over + primal * d_over)
        aim = (predicted / gap) ** 3 * gap / (2 * len(above))
        step, d_above, d_over, d_under = direction(
            (aim + d_above * d_over) / below - over, (aim - d_above * d_under) / above - under
        )
        dual, primal = lengths(d_above, d_over, d_under)
        above, below = above + dual * d_above, below - dual * d_above
        over, under = over + primal * d_over, under + primal * d_under
        parameters += primal * step

    coef = parameters[:-1]
    if extra:  # The method only approaches zeros.
        coef[np.abs(coef) * (np.sqrt(spreads * weights.sum()) + l1) <= 1e-9 * first_loss] = 0
    intercept = parameters[-1:] - coef @ design.shift
    return Fit(coef[None], intercept, iteration, bool(converged))


def _by_highs(
    design: Design, target: np.ndarray, weights: np.ndarray, level: float, l1: float
) -> Fit:
    """With too many columns for a Gram matrix. The coefficients are the constraints' prices."""
    import scipy.sparse
    from scipy.optimize import linprog

    columns = [scipy.sparse.csr_array(design.dense - design.shift[: design.dense_width])]
    columns += [design.csr] if design.sparse else []
    columns += [scipy.sparse.csr_array(np.full((len(design), 1), float(design.intercept)))]
    slack = scipy.sparse.eye_array(design.width + 1, design.width)
    constraints = scipy.sparse.hstack([scipy.sparse.hstack(columns).T, slack])
    bounds = np.vstack(
        [np.outer(weights, [level - 1, level]), np.tile([-l1, l1], (design.width, 1))]
    )
    cost = np.append(-target, np.zeros(design.width))
    result = linprog(cost, A_eq=constraints, b_eq=np.zeros(design.width + 1), bounds=bounds)
    if not result.success:
        raise SchussError(
            f"Quantile regression found no solution: {result.message} Rescale X and y."
        )
    parameters = 0.0 - result.eqlin.marginals
    return Fit(parameters[None, :-1], parameters[-1:] - parameters[:-1] @ design.shift, result.nit)
