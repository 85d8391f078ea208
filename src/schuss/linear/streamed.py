"""Linear fits to rows that come in parts. A sample of them in memory shows their columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import add

import numpy as np

from schuss.engine import losses
from schuss.engine.activations import SOFTMAX
from schuss.errors import SchussError
from schuss.linear.automatic import best_lasso_alpha, of_least_error, ridge_alphas
from schuss.linear.data import Data, Parts
from schuss.linear.design import add_up
from schuss.linear.hessian import Cholesky, softmax_hessian
from schuss.linear.least_squares import factorise, least_squares
from schuss.linear.moments import DesignMoments
from schuss.linear.objective import Objective, likelihood_of
from schuss.linear.preconditioner import coupled_factor
from schuss.linear.problem import Covariance, Fit, Penalty, Stop
from schuss.linear.selection import Folds, ridge_path
from schuss.linear.solve import fit

_MOST_PASSES = 100
# Gains in log-likelihood that the next step promises, in rows.
_CONVERGED, _SLIGHT = 1e-5, 1e-2
_LONG_STEPS = 3  # in a row, for a slight gain: the coefficient is on its way to infinity


def fit_squares(
    sample: Data, parts: Parts, moments: DesignMoments, penalty: Penalty, stop: Stop
) -> Fit:
    if penalty.smooth:
        return least_squares(sample, penalty.l2, moments, parts)
    from schuss.linear.lasso import lasso

    return lasso(sample, penalty, stop, moments=moments)


@dataclass(frozen=True)
class SummedFolds(Folds):
    """Folds of which only the moments are known."""

    zones: Sequence[DesignMoments] = field(kw_only=True)
    is_by_time: bool = field(kw_only=True)  # the zones go back in time, and the last is no fold

    @classmethod
    def of(cls, sample: Data, zones: Sequence[DesignMoments], is_by_time: bool) -> "SummedFolds":
        if len(zones) < 2:
            raise SchussError("Cannot cross-validate a penalty on one time or group. Use 'linear'.")
        folds = [slice(0)] * (len(zones) - is_by_time)
        return cls(sample, folds, zones=zones, is_by_time=is_by_time)

    @property
    def validation_moments(self) -> list[DesignMoments]:
        return [*self.zones[: len(self.validation)]]

    @property
    def training_moments(self) -> list[DesignMoments]:
        zones = [*self.zones]
        return [
            reduce(add, zones[: 0 if self.is_by_time else fold] + zones[fold + 1 :])
            for fold in range(len(self.validation))
        ]

    @property
    def moments(self) -> DesignMoments:
        return reduce(add, self.zones)

    def best_alpha(self, rows: int, l1_ratio: float) -> float:
        if l1_ratio:
            return best_lasso_alpha(self, rows, l1_ratio)
        alphas = ridge_alphas(rows)
        path = partial(ridge_path, self.data.design.width, alphas * self.moments.weight)
        return of_least_error(alphas, self.errors_by_moments(path))


def fit_logistic(
    sample: Data, parts: Parts, moments: DesignMoments, penalty: Penalty | None = None
) -> tuple[Fit, np.ndarray]:
    """By Newton's method from the sample's fit. A step is one pass.

    With no penalty, this is `fit_despite_separation`. Also gives which columns were shrunk.
    """
    design, outputs = sample.design, len(sample.targets)
    loss, centre, unit = likelihood_of(sample.targets), design.typical, moments.weight / parts.rows
    shrunk, penalty = np.full(design.width, penalty is not None), penalty or Penalty(l2=unit)
    parameters = fit(sample, loss, Penalty(l2=unit), Stop(1e-3)).parameters(centre)
    step, lowest, long_steps = np.zeros_like(parameters), np.inf, 0
    for passes in range(1, _MOST_PASSES + 1):  # noqa: B007
        trial, ridge = parameters + step, np.append(penalty.l2 * shrunk, 0.0)
        value, gradient, hessian = add_up(parts.map(_expansion, trial, centre))
        value += penalty.value(trial[:, :-1] * shrunk)
        if not value <= lowest + 1e-12 * abs(lowest):
            step = step / 4
            continue
        parameters, lowest, gradient = trial, value, gradient + ridge * trial
        if penalty.l1:
            from schuss.linear.proximal import penalised_step

            step = penalised_step(hessian, gradient, trial, penalty, unit)
            saved = penalty.value(trial[:, :-1]) - penalty.value((trial + step)[:, :-1])
        else:
            factor = (
                Cholesky(hessian, ridge)
                if outputs == 1
                else coupled_factor(design, hessian, ridge[:-1])
            )
            step, saved = -factor.solve(gradient.ravel()).reshape(gradient.shape), 0.0
        gain = (saved - np.vdot(step, gradient)) / unit
        moves = np.abs(step[:, :-1]).max(axis=0) * ~shrunk
        is_running_off = gain < _SLIGHT and moves.max() > 0.3
        long_steps = long_steps + 1 if is_running_off else 0
        if long_steps == _LONG_STEPS:
            shrunk |= moves > 0.1 * moves.max()
            step, lowest, long_steps = 0 * step, np.inf, 0
        elif gain < _CONVERGED and not is_running_off:
            break
        step /= max(1, moves.max() / 10)
    else:
        raise SchussError(f"Logistic regression did not converge in {_MOST_PASSES} passes.")
    fitted = replace(Fit.about(centre, parameters + step), iterations=passes)
    if shrunk.all():
        return fitted, shrunk
    inverse, _ = factorise(design, parts, 0.0, moments)
    known = Covariance.of_classes(factor.inverse_root(), centre, inverse.unidentified)
    return replace(fitted, covariance=known), shrunk


def _expansion(
    data: Data, parameters: np.ndarray, centre: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The loss, its gradient and its Hessian, in each output's [coefficients, score at centre]."""
    design, objective = data.design, Objective(*data, likelihood_of(data.targets))
    scores = design.scores(Fit.about(centre, parameters))
    value, slope, curvature = objective.terms(scores)
    gradient = design.gradient_about(centre, slope)
    if objective.loss is losses.CROSS_ENTROPY:
        shares = SOFTMAX.value(scores.T, 0).T
        return value, gradient, softmax_hessian(design, shares, data.row_weights(), centre)
    moments = DesignMoments.of(design, None, curvature[0])
    offset = np.append(moments.mean - centre, 1.0)
    hessian = np.pad(moments.scatter, (0, 1)) + moments.weight * np.outer(offset, offset)
    return value, gradient, hessian
