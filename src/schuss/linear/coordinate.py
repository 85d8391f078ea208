"""Minimise a quadratic plus an L1 penalty over a working set of columns."""

from dataclasses import dataclass

import numpy as np

from schuss.encoded import SparseRows
from schuss.linear import coordinate_kernels, sparse_kernels
from schuss.linear.design import ALL, Design, Rows
from schuss.linear.hessian import Cholesky, column_spreads, passes_to_factor
from schuss.linear.moments import Moments
from schuss.linear.problem import Penalty

NARROW = 256  # up to this many columns, working sets save nothing
_SWEEPS_PER_NEWTON_STEP = 40  # about equal in cost
_WIDEST_GRAM = 2000
_MOST_SWEEPS = 200
_ANDERSON_DEPTH = 5
_NO_COLUMNS = SparseRows(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0), 0)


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
    """`sample`, if given, is (curvature, rows) that estimate the Gram matrix of a narrow design.

    A large working set is swept column by column, for as long as that is cheaper than its Gram
    matrix. Only correlated columns need more.
    """
    columns = _working_set(design, model.gradient, coef, penalty)
    part, start = design.columns(columns), coef[columns]
    gram_cost = passes_to_factor(part, part.width, len(part)) if part.width > NARROW else 0
    step, guess = None, start
    if gram_cost > 8:
        has_gram = part.width <= _WIDEST_GRAM
        sweeps = min(int(gram_cost), _MOST_SWEEPS) if has_gram else _MOST_SWEEPS
        swept, settled = _by_columns(part, model, start, penalty, sweeps)
        step, guess = swept if settled or not has_gram else None, swept.coef
    if step is None:
        curvature, rows = sample or (model.curvature, ALL)
        moments = Moments.of(part, None, curvature, rows).about(design.intercept)
        total_slope = model.slope.sum() * design.intercept
        pull = total_slope * (moments.mean - design.shift[columns]) - model.gradient[columns]
        curved = moments.scatter @ (guess - start)
        squares = model.squares + (guess - start) @ (curved - 2 * pull)
        descent = GramDescent(moments.scatter, guess.copy(), pull - curved, squares, model.rounding)
        descent.solve(penalty, accuracy, 10 * _SWEEPS_PER_NEWTON_STEP)
        change = descent.coef - start
        level = -total_slope / moments.weight - (moments.mean - part.shift) @ change
        step = Step(descent.coef, level, part.times(change[None])[0] + level)
    new = coef.copy()
    new[columns] = step.coef
    reshifted = (design.shift[columns] - part.shift) @ (step.coef - start)
    return Step(new, step.intercept + reshifted, step.scores)


def _working_set(
    design: Design, gradient: np.ndarray, coef: np.ndarray, penalty: Penalty
) -> np.ndarray:
    """The non-zero coefficients, and the zeros that are pulled hardest."""
    if design.width <= NARROW:
        return np.arange(design.width)
    pull = np.where(coef != 0, np.inf, penalty.pull(gradient))
    support = int(np.count_nonzero(coef))
    # A wide problem has at most as many non-zeros as rows, so its set must grow with more care.
    growth = 1 if design.sparse is None and design.width > len(design) else 4
    size = support + max(100 if design.sparse is None else 2000, growth * support)
    candidates = np.flatnonzero(pull >= min(0.8 * penalty.l1, pull.max()))
    if len(candidates) > size:
        candidates = np.sort(candidates[np.argpartition(-pull[candidates], size)[:size]])
    return candidates


def _by_columns(
    design: Design, model: Expansion, start: np.ndarray, penalty: Penalty, most_sweeps: int
) -> tuple[Step, bool]:
    """Also gives whether the fall became small next to that of the first sweeps."""
    curvature = np.ones(len(design)) if model.curvature is None else model.curvature
    mean, spread = column_spreads(design, curvature)
    dense = np.subtract(design.dense.T, design.shift[: design.dense_width, None], order="C")
    sparse = sparse_kernels.rows_of(design.csr.T) if design.sparse else _NO_COLUMNS

    def scores_of(change: np.ndarray) -> np.ndarray:
        return design.times(change[None])[0] - mean @ change

    def objective(candidate: np.ndarray, slope: np.ndarray) -> float:
        """Up to a constant, since slope = model.slope + curvature * scores."""
        level = slope.sum() * design.intercept / weight
        return ((slope - level * curvature) ** 2 @ ease) / 2 + penalty.value(candidate)

    weight, ease = curvature.sum(), (curvature > 0) / np.where(curvature > 0, curvature, 1)
    current, slope, total_fall = start.copy(), model.slope.copy(), 0.0
    history, settled = [start], False
    for _ in range(most_sweeps):
        fall = coordinate_kernels.sweep_columns(
            dense, *sparse_kernels.arrays(sparse), mean, spread, curvature, current, slope,
            slope.sum(), weight, penalty.l1, penalty.l2, penalty.positive,
        )  # fmt: skip
        total_fall += fall
        if settled := fall <= 1e-3 * total_fall:
            break
        history.append(current.copy())
        if len(history) > _ANDERSON_DEPTH:
            guess = extrapolate(history)
            guess_slope = model.slope + curvature * scores_of(guess - start)
            if objective(guess, guess_slope) < objective(current, slope):
                current, slope = guess, guess_slope
            history = [current.copy()]
    level = -model.slope.sum() * design.intercept / weight
    return Step(
        current, level - mean @ (current - start), scores_of(current - start) + level
    ), settled


def extrapolate(history: list[np.ndarray]) -> np.ndarray:
    """Anderson's guess at where the iterates are heading, with the signs of the last one."""
    iterates = np.array(history).reshape(len(history), -1)
    moves = np.diff(iterates, axis=0)
    mixture = Cholesky(moves @ moves.T).solve(np.ones(len(moves)))
    guess = (mixture @ iterates[1:] / (mixture.sum() or 1.0)).reshape(history[-1].shape)
    return np.where(guess * history[-1] > 0, guess, 0)
