"""Each loss on raw scores, with its derivatives, as formulas for arrays and for compiled code.

Every formula takes (score, target, parameter). Targets of two-class losses are 0 and 1.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from schuss.engine.activations import sigmoid, sigmoid_slope, softmax_share, softplus

Formula = Callable[[Any, Any, Any], Any]


class Loss(NamedTuple):
    name: str
    value: Formula
    slope: Formula
    curvature: Formula | None = None  # for the smooth losses that Newton's method minimises


def within(x: Any, limit: Any) -> Any:
    return np.minimum(np.maximum(x, -limit), limit)


def beyond(x: Any, limit: Any) -> Any:
    return x - within(x, limit)


def shortfall(score: Any, target: Any, margin: Any) -> Any:
    """How far a score is from being on the right side by the margin."""
    return np.maximum(margin - (2 * target - 1) * score, 0)


def huber(error: Any, delta: Any) -> Any:
    return within(error, delta) * (error - 0.5 * within(error, delta))


SQUARED = Loss(
    "squared",
    lambda score, target, _: np.square(score - target),
    lambda score, target, _: 2 * (score - target),
    lambda score, target, _: 0 * score + 2,
)
ABSOLUTE = Loss(
    "absolute",
    lambda score, target, _: np.abs(score - target),
    lambda score, target, _: np.sign(score - target),
)
HUBER = Loss(
    "huber",
    lambda score, target, delta: huber(score - target, delta),
    lambda score, target, delta: within(score - target, delta),
    lambda score, target, delta: np.where(np.abs(score - target) <= delta, 1.0, 0.0),
)
QUANTILE = Loss(
    "quantile",
    lambda score, target, level: np.where(score > target, 1 - level, -level) * (score - target),
    lambda score, target, level: np.where(score > target, 1 - level, -level),
)
EPSILON_INSENSITIVE = Loss(
    "epsilon_insensitive",
    lambda score, target, epsilon: np.abs(beyond(score - target, epsilon)),
    lambda score, target, epsilon: np.sign(beyond(score - target, epsilon)),
)
SQUARED_EPSILON_INSENSITIVE = Loss(
    "squared_epsilon_insensitive",
    lambda score, target, epsilon: np.square(beyond(score - target, epsilon)),
    lambda score, target, epsilon: 2 * beyond(score - target, epsilon),
)
# The score is the log of the mean.
POISSON = Loss(
    "poisson",
    lambda score, target, _: np.exp(score) - target * score,
    lambda score, target, _: np.exp(score) - target,
    lambda score, target, _: np.exp(score),
)
# The score is the mean itself, for a network whose last activation keeps it from being negative.
POISSON_OF_MEAN = Loss(
    "poisson_of_mean",
    lambda mean, target, epsilon: mean - target * np.log(mean + epsilon),
    lambda mean, target, epsilon: 1 - target / (mean + epsilon),
)
LOGISTIC = Loss(
    "logistic",
    lambda score, target, _: softplus(score) - target * score,
    lambda score, target, _: sigmoid(score) - target,
    lambda score, target, _: sigmoid_slope(score),
)
# A margin of 1 gives a support vector machine, and a margin of 0 the perceptron.
HINGE = Loss(
    "hinge",
    shortfall,
    lambda score, target, margin: np.where((2 * target - 1) * score <= margin, 1 - 2 * target, 0),
)
SQUARED_HINGE = Loss(
    "squared_hinge",
    lambda score, target, margin: np.square(shortfall(score, target, margin)),
    lambda score, target, margin: 2 * (1 - 2 * target) * shortfall(score, target, margin),
)
MODIFIED_HUBER = Loss(
    "modified_huber",
    lambda score, target, _: 2 * huber(shortfall(score, target, 1), 2),
    lambda score, target, _: 2 * (1 - 2 * target) * within(shortfall(score, target, 1), 2),
)
# One term for each class, to be summed over a row whose targets add up to 1. The parameter is the
# row's `activations.log_sum_exp`, and the curvature is the Hessian's diagonal.
CROSS_ENTROPY = Loss(
    "cross_entropy",
    lambda score, target, log_total: target * (log_total - score),
    lambda score, target, log_total: softmax_share(score, log_total) - target,
    lambda score, _, log_total: (share := softmax_share(score, log_total)) * (1 - share),
)

# An output whose target is NaN takes no part, as for the actions that Q-learning did not take.
HUBER_WHERE_GIVEN = Loss(
    "huber_where_given",
    lambda score, target, delta: np.where(target == target, huber(score - target, delta), 0),
    lambda score, target, delta: np.where(target == target, within(score - target, delta), 0),
)

# Compiled code knows a loss by its position here.
LOSSES = (
    SQUARED,
    ABSOLUTE,
    HUBER,
    QUANTILE,
    EPSILON_INSENSITIVE,
    SQUARED_EPSILON_INSENSITIVE,
    POISSON,
    POISSON_OF_MEAN,
    LOGISTIC,
    HINGE,
    SQUARED_HINGE,
    MODIFIED_HUBER,
    HUBER_WHERE_GIVEN,
    CROSS_ENTROPY,
)
