"""What a linear model keeps, in place of its training rows, to learn from more rows later.

For each output, that is the weighted means and cross-products of the terms and of a working
target. For squared loss the working target is the real one, and nothing is lost. For a logistic
or Poisson loss it is the one whose squared loss has the same slope and curvature at the fit.
Loading needs NumPy alone.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from schuss.encoded import Encoded
from schuss.engine import losses

if TYPE_CHECKING:
    from schuss.linear.moments import DesignMoments
    from schuss.linear.objective import Objective
    from schuss.model.linear import LinearLearner

MOST_TERMS = 1_000  # for one output; their cross-products take 4 MB
SMALL_TABLE = 300_000  # cells; such a table is expanded, and then needs no compiled code
_LEAST_CURVATURE = 1e-5  # which bounds the working target of a row that is surely wrong
_LOSSES = {
    "identity": losses.SQUARED,
    "log": losses.POISSON,
    "logit": losses.LOGISTIC,
    "softmax": losses.CROSS_ENTROPY,
}


def most_terms(outputs: int) -> int:
    return int(MOST_TERMS / outputs**0.5)


def term_counts(encoded: Encoded) -> np.ndarray:
    """The rows that have each number, each level of each category, and each token."""
    counts = [np.full(encoded.dense.shape[1], len(encoded))]
    for codes, levels in zip(encoded.codes.T, encoded.levels, strict=True):
        counts.append(np.bincount(codes, minlength=levels))
    if encoded.sparse is not None:
        counts.append(np.bincount(encoded.sparse.columns, minlength=encoded.sparse.width))
    return np.concatenate(counts)


@dataclass(frozen=True)
class FitSettings:
    """What a fit minimised, beside its loss."""

    l1: float = 0.0
    l2: float = 0.0
    positive: bool = False
    on_mean: bool = False  # whether the penalty is added to the mean loss, not to the sum
    intercept: bool = True
    baselines: bool = False  # whether one level of each category has no coefficient
    shrunk: tuple[int, ...] | None = None  # if `l2` is for these terms alone, and for new ones
    standardised: tuple[int, ...] = ()  # the numbers that had a mean of 0 and a deviation of 1

    @classmethod
    def from_state(cls, state: dict[str, Any], terms: int) -> Self:
        l1, l2 = float(state["l1"]), float(state["l2"])
        flags = (bool(state[key]) for key in ("positive", "on_mean", "intercept", "baselines"))
        shrunk, standardised = (
            tuple(map(int, state[key] or ())) for key in ("shrunk", "standardised")
        )
        is_inside = all(0 <= term < terms for term in (*shrunk, *standardised))
        if not (0 <= l1 < np.inf and 0 <= l2 < np.inf and is_inside):
            raise ValueError("the linear model's penalty is out of range")
        positive, on_mean, intercept, baselines = flags
        partial = None if state["shrunk"] is None else shrunk
        return cls(l1, l2, positive, on_mean, intercept, baselines, partial, standardised)


@dataclass(frozen=True, eq=False)
class Statistics:
    """Add two to merge them."""

    rows: int
    total_weight: float
    counts: np.ndarray  # (terms,) as `term_counts` gives them
    sums: np.ndarray  # (numbers,) unweighted
    sums_of_squares: np.ndarray  # (numbers,) unweighted
    working_weights: np.ndarray  # (outputs,) in all
    means: np.ndarray  # (outputs, terms + 1)
    upper_scatters: np.ndarray  # (outputs, entries): each scatter matrix's upper half, by rows

    @classmethod
    def of(
        cls,
        learner: "LinearLearner",
        encoded: Encoded,
        target: np.ndarray,
        weight: np.ndarray | None,
        threads: int | None,
    ) -> Self:
        """Of these rows, at the learner's coefficients."""
        objective = objective_of(learner, encoded, target, weight, threads)
        moments = working_moments(objective, learner.coef.T, learner.intercept)
        return cls.of_moments(moments, encoded, weight)

    @classmethod
    def of_moments(
        cls, moments: "list[DesignMoments]", encoded: Encoded, weight: np.ndarray | None
    ) -> Self:
        dense = encoded.dense
        total_weight = float(len(dense) if weight is None else weight.sum())
        sums = dense.sum(axis=0), np.einsum("ij,ij->j", dense, dense)
        return cls(len(dense), total_weight, term_counts(encoded), *sums, **_packed(moments))

    def moments(self) -> "list[DesignMoments]":
        from schuss.linear.moments import DesignMoments

        size = self.means.shape[1]
        rows, columns = np.triu_indices(size)
        scatters = np.empty((len(self.means), size, size))
        scatters[:, rows, columns] = scatters[:, columns, rows] = self.upper_scatters
        return list(map(DesignMoments, self.working_weights.tolist(), self.means, scatters))

    def __add__(self, other: Self) -> Self:
        merged = [one + two for one, two in zip(self.moments(), other.moments(), strict=True)]
        added = ("rows", "total_weight", "counts", "sums", "sums_of_squares")
        totals = {name: getattr(self, name) + getattr(other, name) for name in added}
        return replace(self, **totals, **_packed(merged))

    def with_terms(self, before: np.ndarray, numbers: int) -> Self:
        """With a new term, that no row so far had, before each of these positions.

        The first of them are numbers, of which there are then so many.
        """
        moments = [
            type(each)(
                each.weight,
                np.insert(each.mean, before, 0),
                np.insert(np.insert(each.scatter, before, 0, axis=0), before, 0, axis=1),
            )
            for each in self.moments()
        ]
        counts = np.insert(self.counts, before, 0)
        sums, squares = np.pad(
            [self.sums, self.sums_of_squares], [(0, 0), (0, numbers - len(self.sums))]
        )
        return replace(self, counts=counts, sums=sums, sums_of_squares=squares, **_packed(moments))

    def anonymised(self, coef: np.ndarray, encoded: Encoded) -> Self:
        """Without the cross-products of any term that one row alone has: they are that row's cells.

        Such a level becomes a random part of its category's commonest one, and any other such term
        independent of the rest. The loss and its slope at `coef` stay as they are, so an update is
        wrong only by the product of that change and the coefficients' move. `encoded` holds some
        of the rows.
        """
        is_alone, pools, start = self._alone(encoded.dense), [], encoded.dense.shape[1]
        if not is_alone.any():
            return self
        for levels in encoded.levels:
            span, start = np.arange(start, start + levels), start + levels
            if len(alone := span[self.counts[span] == 1]):
                pools.append((span, np.union1d(alone, span[self.counts[span].argmax()])))
            is_alone[span] = False
        moments = self.moments()
        for each, slopes in zip(moments, coef.T, strict=True):
            gram = each.scatter[:-1, :-1]
            exact, own = gram @ slopes, gram.diagonal().copy()
            gram[is_alone] = gram[:, is_alone] = 0
            np.fill_diagonal(gram, own)
            for span, pool in pools:
                pooled = np.outer(each.mean[pool] / each.mean[pool].sum(), gram[pool].sum(axis=0))
                pooled[:, span] = gram[np.ix_(pool, span)]
                gram[pool], gram[:, pool] = pooled, pooled.T
            change = gram @ slopes - exact
            each.scatter[:-1, -1] += change
            each.scatter[-1] += np.append(change, change @ slopes)
        return replace(self, **_packed(moments))

    def _alone(self, dense: np.ndarray) -> np.ndarray:
        """Whether each term is the same in all rows but one."""
        rows, sums, squares = self.rows, self.sums, self.sums_of_squares
        is_alone = (self.counts == 1) | (self.counts == rows - 1)
        is_alone[: len(sums)] = False
        for usual in (0, np.median(dense[:3], axis=0)):
            # The square of a sum is the sum of the squares if only one of them is not 0.
            apart, spread = sums - rows * usual, squares - usual * (2 * sums - rows * usual)
            is_alone[: len(sums)] |= np.abs(apart**2 - spread) < 1e-6 * spread
        return is_alone

    @classmethod
    def from_state(cls, state: dict[str, Any], terms: int, outputs: int) -> Self:
        size, numbers = terms + 1, len(state["sums"])
        shapes = {
            "counts": (terms,),
            "sums": (numbers,),
            "sums_of_squares": (numbers,),
            "working_weights": (outputs,),
            "means": (outputs, size),
            "upper_scatters": (outputs, size * (size + 1) // 2),
        }
        arrays = {key: np.asarray(state[key], np.float64) for key in shapes}
        self = cls(int(state["rows"]), float(state["total_weight"]), **arrays)
        if not (
            all(a.shape == shapes[key] and np.isfinite(a).all() for key, a in arrays.items())
            and all(
                0 < each < np.inf for each in (self.rows, self.total_weight, *self.working_weights)
            )
            and self.counts.min() >= 0
        ):
            raise ValueError("the linear model's statistics do not match its coefficients")
        return self


def objective_of(
    learner: "LinearLearner",
    encoded: Encoded,
    target: np.ndarray,
    weight: np.ndarray | None,
    threads: int | None,
) -> "Objective":
    """The learner's loss on some rows, with a column for every term."""
    from schuss.linear.data import class_targets
    from schuss.linear.design import ALL, Design
    from schuss.linear.objective import Objective

    design = Design.of(encoded, True, threads)
    if len(design) * design.width <= SMALL_TABLE:
        design = Design.of(design.expanded(ALL), True, threads)
    classes = {"logit": 2, "softmax": len(learner.intercept)}.get(learner.link)
    targets = class_targets(target, classes) if classes else target[None]
    return Objective(design, targets, weight, _LOSSES[learner.link])


def working_moments(
    objective: "Objective", coef: np.ndarray, intercept: np.ndarray
) -> "list[DesignMoments]":
    """For each output, the least-squares problem that is like the loss near these coefficients."""
    from schuss.linear.moments import DesignMoments
    from schuss.linear.problem import Fit

    design, targets, weights = objective.design, objective.targets, objective.weights
    if objective.loss is losses.SQUARED:
        return [DesignMoments.of(design, targets, weights)]
    scores = design.scores(Fit(coef, intercept))
    _, slopes, curvatures = objective.terms(scores)
    if (classes := len(coef)) > 1:  # Each is taken alone, but what one gains the others lose.
        curvatures = curvatures * classes / (classes - 1)
    curvatures = np.maximum(curvatures, _LEAST_CURVATURE * (1 if weights is None else weights))
    working = scores - slopes / curvatures
    return [DesignMoments.of(design, z[None], w) for z, w in zip(working, curvatures, strict=True)]


def _packed(moments: "list[DesignMoments]") -> dict[str, Any]:
    upper = np.triu_indices(len(moments[0].mean))
    return {
        "working_weights": np.array([each.weight for each in moments]),
        "means": np.array([each.mean for each in moments]),
        "upper_scatters": np.array([each.scatter[upper] for each in moments]),
    }
