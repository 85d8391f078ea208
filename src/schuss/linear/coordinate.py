"""Minimise a quadratic plus an L1 penalty over a working set of columns."""

from dataclasses import dataclass

import numpy as np

from schuss.encoded import SparseRows
from schuss.linear import coordinate_kernels, sparse_kernels
from schuss.linear.design import ALL, Design, Rows
from schuss.linear.hessian import Cholesky, passes_to_factor
from schuss.linear.moments import Moments
from schuss.linear.problem import Penalty

NARROW = 256  # up to this many columns, working sets save nothing
_SWEEPS_PER_NEWTON_STEP = 40  # about equal in cost
_WIDEST_GRAM = 2000
_ANDERSON_DEPTH = 5


@dataclass
class GramDescent:
    """The state of coordinate descent on a Gram matrix; see `coordinate_kernels` for the names."""

    gram: np.ndarray
    coef: np.ndarray
    pull: np.ndarray
    squares: float
    rounding: float
    gap: float = np.inf

    def solve(self, penalty: Penalty, accuracy: float, most_sweeps: int) -> int:
        """Bring the duality gap within `accuracy`. Gives the number of sweeps."""
        done = 0
        while True:
            self.squares, self.gap, sweeps = coordinate_kernels.sweep_gram(
                self.gram, self.coef, self.pull, self.squares,
                penalty.l1, penalty.l2, penalty.positive, self.rounding,
                accuracy, min(_SWEEPS_PER_NEWTON_STEP, most_sweeps - done),
            )  # fmt: skip
            done += sweeps
            if self.gap <= accuracy or done >= most_sweeps:
                return done
            self.newton_step(penalty)

    def newton_step(self, penalty: Penalty) -> None:
        """Solve exactly for the non-zero coefficients, dropping those that would change sign.

        Sweeps find the right signs quickly, but crawl to the values when columns are correlated.
        """
        support = np.flatnonzero(self.coef)
        start, pull = self.coef[support], self.pull[support]
        signs, coef = np.sign(start), start.copy()
        gram_rows = self.gram[support]
        factor = Cholesky(gram_rows[:, support], penalty.l2)
        step = factor.solve(pull - penalty.l2 * coef - penalty.l1 * signs)
        downdates = np.empty((min(len(support), 20 + len(support) // 4), len(support)))
        for dropped, downdate in enumerate(downdates):
            crossing = np.flatnonzero((coef + step) * signs < 0)
            if not len(crossing):
                coef += step
                break
            shares = -coef[crossing] / step[crossing]
            first = crossing[shares.argmin()]
            coef += shares.min() * step
            step *= 1 - shares.min()
            coef[first] = signs[first] = 0
            column = factor.solve(np.arange(len(support)) == first)
            column -= downdates[:dropped, first] @ downdates[:dropped]
            if column[first] <= 0:
                break
            step = (step - column * (step[first] / column[first])) * (signs != 0)
            downdate[:] = column / np.sqrt(column[first])
        curved = (coef - start) @ gram_rows
        rise = (coef - start) @ (curved[support] - 2 * pull)
        if rise / 2 + penalty.value(coef) <= penalty.value(start) * (1 + 1e-13):
            self.coef[support] = coef
            self.pull -= curved
            self.squares += rise


@dataclass(frozen=True)
class Expansion:
    """A second-order model of the loss, about the current coefficients and intercept."""

    slope: np.ndarray  # (rows,) weighted
    curvature: np.ndarray | None  # (rows,) weighted; None means ones
    gradient: np.ndarray  # (columns,) X' slope
    squares: float  # twice the loss
    rounding: float  # gradients this small are noise


@dataclass(frozen=True)
class Step:
    """The minimum of an expansion over some columns."""

    coef: np.ndarray  # (columns,) the new values
    intercept: float  # the change
    scores: np.ndarray  # (rows,) the change


def descend(
    design: Design,
    model: Expansion,
    coef: np.ndarray,
    penalty: Penalty,
    accuracy: float,
    sample: tuple[np.ndarray | None, Rows] | None = None,
) -> Step:
    """`sample`, if given, is (curvature, rows) that estimate the Gram matrix of a narrow design."""
    columns = _working_set(design, model.gradient, coef, penalty)
    part = design.columns(columns)
    if not _suits_gram(part):
        return _descend_by_columns(design, columns, part, model, coef, penalty)
    curvature, rows = sample or (model.curvature, ALL)
    moments = Moments.of(part, None, curvature, rows).about(design.intercept)
    total_slope = model.slope.sum() * design.intercept
    mean = moments.mean - design.shift[columns]
    pull = total_slope * mean - model.gradient[columns]
    descent = GramDescent(moments.scatter, coef[columns], pull, model.squares, model.rounding)
    descent.solve(penalty, accuracy, 10 * _SWEEPS_PER_NEWTON_STEP)
    change, new = descent.coef - coef[columns], coef.copy()
    new[columns] = descent.coef
    level = -total_slope / moments.weight
    scores = part.times(change[None])[0] + (level - (moments.mean - part.shift) @ change)
    return Step(new, level - mean @ change, scores)


def _suits_gram(part: Design) -> bool:
    if part.sparse is None or part.width <= NARROW:
        return part.width <= _WIDEST_GRAM
    return passes_to_factor(part, part.width, len(part)) < 8


def _working_set(
    design: Design, gradient: np.ndarray, coef: np.ndarray, penalty: Penalty
) -> np.ndarray:
    """The non-zero coefficients, and the zeros that are pulled hardest."""
    if design.width <= NARROW:
        return np.arange(design.width)
    pull = np.where(coef != 0, np.inf, penalty.pull(gradient))
    support = int(np.count_nonzero(coef))
    size = support + (max(100, support // 2) if design.sparse is None else max(2000, 2 * support))
    candidates = np.flatnonzero(pull >= min(0.8 * penalty.l1, pull.max()))
    if len(candidates) > size:
        candidates = np.sort(candidates[np.argpartition(-pull[candidates], size)[:size]])
    return candidates


def _descend_by_columns(
    design: Design,
    columns: np.ndarray,
    chosen: Design,
    model: Expansion,
    coef: np.ndarray,
    penalty: Penalty,
) -> Step:
    """Sweep until the fall is small next to that of the first sweeps."""
    part = _compressed_columns(chosen, design.shift[columns])
    curvature = np.ones(len(design)) if model.curvature is None else model.curvature
    weight = curvature.sum()
    sums, squares = sparse_kernels.row_sums_and_squares(part, curvature).T
    mean = sums * (design.intercept / weight)
    spread = squares - mean * sums
    spread[spread < 1e-12 * squares] = 0
    arrays = sparse_kernels.arrays(part)

    def scores_of(change: np.ndarray) -> np.ndarray:
        return sparse_kernels.transposed_times(part, change[None])[0] - mean @ change

    def objective(candidate: np.ndarray) -> tuple[float, np.ndarray]:
        scores = scores_of(candidate - start)
        rise = curvature * scores
        return scores @ (model.slope + rise / 2) + penalty.value(candidate), model.slope + rise

    start = coef[columns]
    current, slope, total_fall = start.copy(), model.slope.copy(), 0.0
    history = [start]
    for _ in range(200):
        fall = coordinate_kernels.sweep_columns(
            *arrays, mean, spread, curvature, current, slope, slope.sum(), weight,
            penalty.l1, penalty.l2, penalty.positive,
        )  # fmt: skip
        total_fall += fall
        if fall <= 1e-4 * total_fall:
            break
        history.append(current.copy())
        if len(history) > _ANDERSON_DEPTH:
            guess = extrapolate(history)
            value, guess_slope = objective(guess)
            if value < objective(current)[0]:
                current, slope = guess, guess_slope
            history = [current.copy()]
    new = coef.copy()
    new[columns] = current
    level = -model.slope.sum() * design.intercept / weight
    return Step(new, level - mean @ (current - start), scores_of(current - start) + level)


def extrapolate(history: list[np.ndarray]) -> np.ndarray:
    """Anderson's guess at where the iterates are heading, with the signs of the last one."""
    iterates = np.array(history).reshape(len(history), -1)
    moves = np.diff(iterates, axis=0)
    mixture = Cholesky(moves @ moves.T).solve(np.ones(len(moves)))
    guess = (mixture @ iterates[1:] / (mixture.sum() or 1.0)).reshape(history[-1].shape)
    return np.where(guess * history[-1] > 0, guess, 0)


def _compressed_columns(design: Design, shift: np.ndarray) -> SparseRows:
    """The transpose of X - shift."""
    rows, split = design.dense.shape
    starts, indices = np.arange(split + 1) * rows, np.tile(np.arange(rows, dtype=np.int32), split)
    values = (design.dense - shift[:split]).T.ravel()
    if design.sparse is None:
        return SparseRows(starts, indices, values, rows)
    sparse = sparse_kernels.rows_of(design.csr.T)
    if split == 0:
        return sparse
    starts = np.append(starts, starts[-1] + sparse.starts[1:])
    return SparseRows(
        starts, np.append(indices, sparse.columns), np.append(values, sparse.values), rows
    )
