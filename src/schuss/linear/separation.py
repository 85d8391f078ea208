"""Logistic regression on tables in which some columns separate the classes.

A level seen only with one class has no finite maximum-likelihood coefficient, and the huge value
at which a solver gives up makes confident, wrong predictions.
"""

from dataclasses import replace

import numpy as np

from schuss.linear.blas import one_blas_thread
from schuss.linear.inference import likelihood_uncertainty
from schuss.linear.newton import newton
from schuss.linear.objective import Objective
from schuss.linear.problem import Fit, Stop


@one_blas_thread()
def fit_despite_separation(objective: Objective, l2: float) -> tuple[Fit, np.ndarray]:
    """Maximum likelihood, with the penalty `l2` on the separating columns alone, and their mask.

    Columns should be on a common scale.
    """
    design = objective.design
    shrunk = np.zeros(design.width, bool)
    for attempt in range(4):
        parameters, iterations, _ = newton(
            objective, l2 * shrunk, Stop(1e-4, 50), objective.first_guess()
        )
        # At a true minimum, one more step goes nowhere. Towards infinity it moves scores by 1.
        further, _, _ = newton(objective, l2 * shrunk, Stop(1e-9, 1), parameters)
        if shrunk.all() or np.abs(objective.scores(further - parameters)).max() < 0.05:
            break
        moves = np.abs(further - parameters)[:, :-1].max(axis=0)
        shrunk |= moves > 1e-3 * moves.max() if attempt < 2 else True
    uncertainty = None if shrunk.all() else likelihood_uncertainty(objective, further, l2 * shrunk)
    return replace(objective.fit_of(further, iterations, True), uncertainty=uncertainty), shrunk
