"""Minimise a quadratic plus an L1 penalty over a working set of columns."""

from dataclasses import dataclass, replace

import numpy as np

from schuss.linear import coordinate_kernels
from schuss.linear.column_store import ColumnStore
from schuss.linear.design import ALL, Design, Rows
from schuss.linear.hessian import Cholesky, spreads_of
from schuss.linear.moments import DesignMoments
from schuss.linear.problem import Penalty

NARROW = 256  # up to this many columns, working sets save nothing
ROUNDING = 1e-11  # a gradient below this share of the largest one is noise
_SWEEPS_PER_NEWTON_STEP = 40  # about equal in cost
_WIDEST_GRAM = 2000
_MOST_SWEEPS = 200
_ANDERSON_DEPTH = 5


@dataclass
class GramDescent:
    """The state of coordinate descent on a Gram matrix; see `coordinate_kernels` for the names."""

    gram: np.ndarray
    coef: np.ndarray
    neg_grad: np.ndarray
    squares: float
    rounding: float
    gap: float = np.inf

    def solve(self, penalty: Penalty, accuracy: float, most_sweeps: int) -> int:
        """Bring the duality gap within `accuracy`. Gives the number of sweeps."""
        done = 0
        while True:
            self.squares, self.gap, sweeps = coordinate_kernels.sweep_gram(
                self.gram, self.coef, self.neg_grad, self.squares,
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
        start, neg_grad = self.coef[support], self.neg_grad[support]
        signs, coef = np.sign(start), start.copy()
        gram_rows = self.gram[support]
        factor = Cholesky(gram_rows[:, support], penalty.l2)
        step = factor.solve(neg_grad - penalty.l2 * coef - penalty.l1 * signs)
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
        rise = (coef - start) @ (curved[support] - 2 * neg_grad)
        if rise / 2 + penalty.value(coef) <= penalty.value(start) * (1 + 1e-13):
            self.coef[support] = coef
            self.neg_grad -= curved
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
    store: ColumnStore,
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
    design = store.design
    if design.width <= NARROW:
        return _by_gram(design, model, coef, coef, penalty, accuracy, sample)
    columns = _working_set(design, model.gradient, coef, penalty)
    new, start = coef.copy(), coef[columns]
    gram_cost = store.gram_cost(columns) if len(columns) > NARROW else 0
    if gram_cost > 8:
        has_gram = len(columns) <= _WIDEST_GRAM
        sweeps = min(int(gram_cost), _MOST_SWEEPS) if has_gram else _MOST_SWEEPS
        step, settled = _by_columns(store, columns, model, start, penalty, sweeps)
        new[columns] = step.coef
        if settled or not has_gram:
            return replace(step, coef=new)
    part = design.columns(columns)
    reshift = design.shift[columns] - part.shift
    model = replace(model, gradient=model.gradient[columns] + model.slope.sum() * reshift)
    step = _by_gram(part, model, start, new[columns], penalty, accuracy, sample)
    new[columns] = step.coef
    return Step(new, step.intercept + reshift @ (step.coef - start), step.scores)


def _by_gram(
    design: Design,
    model: Expansion,
    start: np.ndarray,
    guess: np.ndarray,
    penalty: Penalty,
    accuracy: float,
    sample: tuple[np.ndarray | None, Rows] | None,
) -> Step:
    """Over all the design's columns. The model is about `start`; the search begins at `guess`."""
    curvature, rows = sample or (model.curvature, ALL)
    moments = DesignMoments.of(design, None, curvature, rows).about(design.intercept)
    total_slope, mean = float(model.slope.sum()) * design.intercept, moments.mean - design.shift
    neg_grad, squares = total_slope * mean - model.gradient, model.squares
    if guess is not start:
        curved = moments.scatter @ (guess - start)
        neg_grad, squares = neg_grad - curved, squares + (guess - start) @ (curved - 2 * neg_grad)
    descent = GramDescent(moments.scatter, guess.copy(), neg_grad, squares, model.rounding)
    descent.solve(penalty, accuracy, 10 * _SWEEPS_PER_NEWTON_STEP)
    change = descent.coef - start
    intercept_change = -total_slope / moments.weight - mean @ change
    return Step(descent.coef, intercept_change, design.times(change[None])[0] + intercept_change)


def _working_set(
    design: Design, gradient: np.ndarray, coef: np.ndarray, penalty: Penalty
) -> np.ndarray:
    """The non-zero coefficients, and the zeros at which the loss is steepest."""
    steepness = np.where(coef != 0, np.inf, penalty.steepness(gradient))
    support = int(np.count_nonzero(coef))
    # A wide problem has at most as many non-zeros as rows, so its set must grow with more care.
    growth = 1 if design.sparse is None and design.width > len(design) else 4
    size = support + max(100 if design.sparse is None else 2000, growth * support)
    candidates = np.flatnonzero(steepness >= min(0.8 * penalty.l1, steepness.max()))
    if len(candidates) > size:
        candidates = np.sort(candidates[np.argpartition(-steepness[candidates], size)[:size]])
    return candidates


def _by_columns(
    store: ColumnStore,
    columns: np.ndarray,
    model: Expansion,
    start: np.ndarray,
    penalty: Penalty,
    most_sweeps: int,
) -> tuple[Step, bool]:
    """Also gives whether the fall became small next to that of the first sweeps."""
    design, arrays, totals = store.design, store.arrays(columns), np.empty((len(columns), 2))
    curvature = np.ones(len(design)) if model.curvature is None else model.curvature
    coordinate_kernels.sums_and_squares(arrays, curvature, totals)
    if store.rounded and not np.isfinite(totals).all():  # a value is beyond float32's range
        store.reset(rounded=False)
        return _by_columns(store, columns, model, start, penalty, most_sweeps)
    design.require_finite(totals)
    weight, total_slope = curvature.sum(), model.slope.sum() * design.intercept
    mean, spread = spreads_of(totals, weight, design.intercept)
    neg_grad = mean * total_slope - model.gradient[columns]
    inverse_curvature = (curvature > 0) / np.where(curvature > 0, curvature, 1)

    def scores_of(change: np.ndarray) -> np.ndarray:
        scores = np.zeros(len(design))
        coordinate_kernels.add_columns(arrays, change, scores)
        return scores

    def objective(coef: np.ndarray, slope: np.ndarray) -> float:
        """Up to a constant, given the change in each row's slope."""
        centred = slope - curvature * (slope.sum() * design.intercept / weight)
        return centred**2 @ inverse_curvature / 2 - neg_grad @ (coef - start) + penalty.value(coef)

    current, slope, total_fall = start.copy(), np.zeros(len(design)), 0.0
    history, settled = [start], False
    for _ in range(most_sweeps):
        fall = coordinate_kernels.sweep_columns(
            arrays, neg_grad, mean, spread, curvature, current, slope,
            slope.sum(), weight, penalty.l1, penalty.l2, penalty.positive,
        )  # fmt: skip
        total_fall += fall
        if settled := fall <= 1e-3 * total_fall:
            break
        history.append(current.copy())
        if len(history) > _ANDERSON_DEPTH:
            guess = extrapolate(history)
            guess_slope = curvature * scores_of(guess - start)
            if objective(guess, guess_slope) < objective(current, slope):
                current, slope = guess, guess_slope
            history = [current.copy()]
    change = np.zeros(design.width)
    change[columns] = current - start
    scores = design.times(change[None])[0] if store.rounded else scores_of(current - start)
    intercept = -total_slope / weight - curvature @ scores * design.intercept / weight
    return Step(current, intercept, scores + intercept), settled


def extrapolate(history: list[np.ndarray]) -> np.ndarray:
    """Anderson's guess at where the iterates are heading, with the signs of the last one."""
    iterates = np.array(history).reshape(len(history), -1)
    moves = np.diff(iterates, axis=0)
    mixture = Cholesky(moves @ moves.T).solve(np.ones(len(moves)))
    guess = (mixture @ iterates[1:] / (mixture.sum() or 1.0)).reshape(history[-1].shape)
    return np.where(guess * history[-1] > 0, guess, 0)
