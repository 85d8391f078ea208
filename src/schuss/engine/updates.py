"""Each optimiser's update rule, and the penalties, as formulas.

A rule takes a weight `w`, its gradient `g`, two slots of state and four settings. It returns the
step to subtract from the weight and the new slots, with None for a slot that it does not use.
The rules are Keras's, down to where epsilon goes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Rule = Callable[[Any, Any, Any, Any, Any, Any, Any], tuple[Any, Any, Any]]


def blend(old: Any, new: Any, share: Any) -> Any:
    """A moving average. Passing the small share rather than the decay keeps it exact in float32."""
    return old + (new - old) * share


def sgd(
    g: Any, first: Any, second: Any, rate: Any, share_1: Any, share_2: Any, epsilon: Any
) -> Any:
    return rate * g, None, None


def momentum(g: Any, speed: Any, second: Any, rate: Any, drag: Any, _: Any, epsilon: Any) -> Any:
    speed = (1 - drag) * speed + rate * g
    return speed, speed, None


def nesterov(g: Any, speed: Any, second: Any, rate: Any, drag: Any, _: Any, epsilon: Any) -> Any:
    speed = (1 - drag) * speed + rate * g
    return (1 - drag) * speed + rate * g, speed, None


def adagrad(g: Any, first: Any, squares: Any, rate: Any, start: Any, _: Any, epsilon: Any) -> Any:
    squares = squares + g * g
    return rate * g / np.sqrt(squares + (start + epsilon)), None, squares


def adadelta(g: Any, steps: Any, squares: Any, rate: Any, _: Any, share: Any, epsilon: Any) -> Any:
    squares = blend(squares, g * g, share)
    step = np.sqrt((steps + epsilon) / (squares + epsilon)) * g
    return rate * step, blend(steps, step * step, share), squares


def rmsprop(g: Any, first: Any, squares: Any, rate: Any, _: Any, share: Any, epsilon: Any) -> Any:
    squares = blend(squares, g * g, share)
    return rate * g / np.sqrt(squares + epsilon), None, squares


def rmsprop_momentum(
    g: Any, speed: Any, squares: Any, rate: Any, drag: Any, share: Any, epsilon: Any
) -> Any:
    step, _, squares = rmsprop(g, None, squares, rate, None, share, epsilon)
    speed = (1 - drag) * speed + step
    return speed, speed, squares


def adam(
    g: Any, mean: Any, squares: Any, rate: Any, share_1: Any, share_2: Any, epsilon: Any
) -> Any:
    """`rate` includes the correction for the averages' start at zero."""
    mean, squares = blend(mean, g, share_1), blend(squares, g * g, share_2)
    return rate * mean / (np.sqrt(squares) + epsilon), mean, squares


# Compiled code knows a rule by its position here.
RULES: tuple[Rule, ...] = (
    sgd,
    momentum,
    nesterov,
    adagrad,
    adadelta,
    rmsprop,
    rmsprop_momentum,
    adam,
)


def penalty(w: Any, l1: Any, l2: Any) -> Any:
    return l1 * np.abs(w) + l2 * w * w


def penalty_slope(w: Any, l1: Any, l2: Any) -> Any:
    return l1 * np.sign(w) + 2 * l2 * w


def truncate(w: Any, paid: Any, owed: Any) -> Any:
    """The cumulative L1 penalty of Tsuruoka, Tsujii and Ananiadou (2009), which leaves exact zeros.

    `owed` is all the shrinkage due so far, and `paid` the signed amount that this weight has had.
    """
    lowered, raised = np.maximum(w - (owed + paid), 0), np.minimum(w + (owed - paid), 0)
    shrunk = np.where(w > 0, lowered, np.where(w < 0, raised, w))
    return shrunk, paid + (shrunk - w)
