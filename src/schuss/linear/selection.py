"""Cross-validated errors along a path of penalties, for squared loss.

When the validation parts partition the rows, each is read once: a fold's training moments are the
merged moments of the others, and its errors come from its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import add

import numpy as np

from schuss.errors import SchussError
from schuss.linear.data import Data
from schuss.linear.design import Design, Rows
from schuss.linear.hessian import Cholesky
from schuss.linear.least_squares import factorise
from schuss.linear.moments import DesignMoments
from schuss.linear.problem import Fit, Penalty, Stop
from schuss.linear.solve import has_cheap_gram, is_wide, ridge
from schuss.linear.wide import RowSpace, row_space
from schuss.threads import run_in_threads, thread_count

LARGEST_LEAVE_ONE_OUT = 5000  # rows or columns, whichever are fewer


@dataclass(frozen=True)
class Folds:
    """Rows, split for cross-validation."""

    data: Data
    validation: Sequence[Rows]
    training: Sequence[np.ndarray] | None = None  # None: the validation parts partition the rows

    @classmethod
    def of_splits(cls, data: Data, splits: Sequence[tuple[np.ndarray, np.ndarray]]) -> "Folds":
        """From pairs of (training rows, validation rows)."""
        training, validation = zip(*splits, strict=True)
        partition = all(_cover_once(parts, len(data.design)) for parts in (validation, *splits))
        return cls(data, validation, None if partition else training)

    @cached_property
    def validation_moments(self) -> list[DesignMoments]:
        return [self.data.moments(rows) for rows in self.validation]

    @cached_property
    def training_moments(self) -> list[DesignMoments]:
        if self.training is not None:
            return [self.data.moments(rows) for rows in self.training]
        parts = self.validation_moments
        return [reduce(add, parts[:fold] + parts[fold + 1 :]) for fold in range(len(parts))]

    @cached_property
    def moments(self) -> DesignMoments:
        return self.data.moments() if self.training else reduce(add, self.validation_moments)

    def with_design(self, design: Design) -> "Folds":
        return replace(self, data=self.data._replace(design=design))

    def target_variances(self) -> np.ndarray:
        """(folds, outputs), over the validation rows."""
        design = self.data.design
        no_columns = Design.of(np.empty((len(design), 0)), threads=design.threads)
        parts = self.with_design(no_columns).validation_moments
        return np.array([part.scatter.diagonal() / part.weight for part in parts])

    def split(self, fold: int) -> tuple[Data, Data]:
        """Copies of a fold's training rows and validation rows."""
        held, everything = self.validation[fold], np.arange(len(self.data.design))
        training = self.training[fold] if self.training else np.delete(everything, held)
        return self.data.take(training), self.data.take(held)

    def errors_by_moments(self, path: Callable[[DesignMoments], np.ndarray]) -> np.ndarray:
        """(penalties, folds, outputs), where `path` gives (penalties, outputs, columns)."""

        def errors(fold: int) -> np.ndarray:
            coef = path(training[fold].about(design.intercept))
            intercepts = training[fold].intercepts(coef) * design.intercept
            return validation[fold].mean_squared_errors(coef, intercepts)

        design = self.data.design
        training, validation = self.training_moments, self.validation_moments
        return self._each_fold(errors, in_threads=design.width > 150)

    def errors_by_refits(self, path: Callable[[Data], list[Fit]]) -> np.ndarray:
        """(penalties, folds, outputs) mean squared errors, from a copy of each fold's rows."""

        def errors(fold: int) -> np.ndarray:
            training, (part, targets, weights) = folds.split(fold)
            fits = path(training)
            scores = part.scores(Fit.stacked(fits)).reshape(len(fits), len(targets), -1)
            return np.average((scores - targets) ** 2, axis=2, weights=weights)

        # Each fold in flight holds a copy of its rows, so large ones run in turn.
        in_threads = self.data.design.entries < 30_000_000
        folds = self.with_design(replace(self.data.design, threads=1)) if in_threads else self
        return self._each_fold(errors, in_threads)

    def _each_fold(self, errors: Callable[[int], np.ndarray], in_threads: bool) -> np.ndarray:
        threads = thread_count(self.data.design.threads) if in_threads else 1
        return np.stack(run_in_threads(errors, range(len(self.validation)), threads), axis=1)


def _cover_once(parts: Sequence[np.ndarray], rows: int) -> bool:
    seen = np.zeros(rows, bool)
    for part in parts:
        seen[part] = True
    return sum(map(len, parts)) == rows and bool(seen.all())


def lasso_grid(
    data: Data,
    moments: DesignMoments | None,
    l1_ratio: float,
    positive: bool,
    count: int,
    span: float,
) -> np.ndarray:
    """Alphas from where the first coefficient leaves zero down to `span` times that."""
    design = data.design
    if moments:
        cross = moments.about(design.intercept).scatter[design.width :, : design.width]
    else:
        centred = data.targets - data.null_intercepts()[:, None]
        cross = design.transposed_times(data.weighted(centred))
        design.require_finite(cross)
    weight = moments.weight if moments else data.total_weight
    largest = Penalty(positive=positive).steepness(-cross).max() / weight / l1_ratio
    return largest * span ** np.linspace(0, 1, count) if largest > 0 else np.full(count, 1e-15)


def ridge_errors(folds: Folds, l2s: np.ndarray) -> np.ndarray:
    """(penalties, folds, outputs) mean squared errors."""
    design = folds.data.design
    if has_cheap_gram(design, l2s.min()):
        return folds.errors_by_moments(partial(ridge_path, design.width, l2s))
    return folds.errors_by_refits(lambda data: [ridge(data, l2, Stop(1e-4)) for l2 in l2s])


def ridge_path(width: int, l2s: np.ndarray, moments: DesignMoments) -> np.ndarray:
    gram, cross = moments.scatter[:width, :width], moments.scatter[width:, :width]
    return np.array([Cholesky(gram, l2).solve(cross) for l2 in l2s])


def lasso_errors(
    folds: Folds, alphas: np.ndarray, l1_ratio: float, positive: bool, stop: Stop, by_moments: bool
) -> np.ndarray:
    """(penalties, folds) mean squared errors, for falling `alphas` that weigh the mean loss."""
    from schuss.linear.lasso import path_by_moments, path_by_working_sets

    def penalties(weight: float) -> list[Penalty]:
        return [Penalty.elastic(alpha * weight, l1_ratio, positive) for alpha in alphas.tolist()]

    def refit(data: Data) -> list[Fit]:
        return list(path_by_working_sets(data, penalties(data.total_weight), stop))

    def from_moments(moments: DesignMoments) -> np.ndarray:
        return path_by_moments(moments, penalties(moments.weight), stop)[:, None]

    errors = folds.errors_by_moments(from_moments) if by_moments else folds.errors_by_refits(refit)
    return errors[:, :, 0]


def row_space_if_wide(design: Design, l2: float, leave_one_out: bool) -> RowSpace | None:
    """If the design is wide, one with far fewer columns and the same ridge predictions."""
    if leave_one_out and design.sparse and min(len(design), design.width) > LARGEST_LEAVE_ONE_OUT:
        raise SchussError(
            f"Leave-one-out validation of a sparse matrix needs at most {LARGEST_LEAVE_ONE_OUT:,} "
            f"rows or columns; X is {len(design):,} x {design.width:,}. Use cv=5."
        )
    wide = is_wide(design, l2) or (leave_one_out and design.width > len(design))
    return row_space(design, l2) if wide else None


def leave_one_out(
    data: Data, l2s: np.ndarray, moments: DesignMoments, residuals: np.ndarray | None = None
) -> np.ndarray:
    """(penalties, outputs) weighted sums of squared errors of ridge fits that each lack one row.

    Fills in `residuals` (penalties, outputs, rows) if given.
    """
    design, targets, weights = data
    width, moments = design.width, moments.about(design.intercept)
    inverse, _ = factorise(design, data, l2s.min(), moments)
    spectrum, basis = np.linalg.eigh(inverse.root @ inverse.root.T)
    if spectrum[0] < 1e-8 * spectrum[-1]:  # only the factor itself holds such small values
        basis, singular, _ = np.linalg.svd(inverse.root, full_matrices=False)
        spectrum = singular**2
    shrink = spectrum / (1 + np.outer(l2s - l2s.min(), spectrum))
    coef = shrink[:, None] * (moments.scatter[width:, :width] @ basis)
    coef = coef.reshape(len(l2s) * len(targets), len(spectrum))
    centre = (moments.mean[:width] - design.shift) @ basis
    basis = np.ascontiguousarray(basis.T)

    def visit(rows: slice) -> tuple[np.ndarray]:
        total, step = np.zeros((len(l2s), len(targets))), max(256, 100_000 // (width + len(coef)))
        for start in range(rows.start, rows.stop, step):
            part = slice(start, min(start + step, rows.stop))
            w = np.ones(part.stop - start) if weights is None else weights[part]
            rotated = design.block(part).times(basis)
            rotated -= centre[:, None]
            errors = targets[:, part] - moments.mean[width:, None]
            errors = errors - (coef @ rotated).reshape(len(l2s), len(targets), -1)
            leverage = w * (
                shrink @ np.square(rotated, out=rotated) + design.intercept / moments.weight
            )
            errors /= 1 - leverage[:, None]
            total += errors**2 @ w
            if residuals is not None:
                residuals[:, :, part] = errors
        return (total,)

    return design.accumulate(visit, len(coef))[0]
