"""Each activation and its derivative, as formulas for arrays and for compiled code alike."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Activation(NamedTuple):
    """Both formulas take (z, parameter); only leaky ReLU and ELU use the parameter."""

    name: str
    value: Callable[[Any, Any], Any]
    slope: Callable[[Any, Any], Any]
    parameter: float = 0.0
    slope_at_value: Callable[[Any], Any] | None = None  # if the value alone gives the slope


def from_value(name: str, value: Callable[[Any], Any], slope: Callable[[Any], Any]) -> Activation:
    """An activation whose slope is a function of its value, so that z need not be kept."""
    return Activation(name, lambda z, _: value(z), lambda z, _: slope(value(z)), 0.0, slope)


def sigmoid(z: Any) -> Any:
    small = np.exp(-np.abs(z))
    return np.where(z < 0, small, 1) / (1 + small)


def sigmoid_slope(z: Any) -> Any:
    small = np.exp(-np.abs(z))
    return small / np.square(1 + small)


def softplus(z: Any) -> Any:
    return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))


def normal_density(z: Any) -> Any:
    return np.exp(-0.5 * z * z) * (1 / math.sqrt(2 * math.pi))


def normal_distribution(z: Any) -> Any:
    """Abramowitz and Stegun, formula 26.2.17; the error is below 7.5e-8."""
    t = 1 / (1 + 0.2316419 * np.abs(z))
    series = 0.31938153 + t * (
        -0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))
    )
    tail = normal_density(z) * t * series
    return np.where(z < 0, tail, 1 - tail)


def elu(z: Any, alpha: Any) -> Any:
    return np.where(z > 0, z, alpha * np.expm1(np.minimum(z, 0)))


def elu_slope(z: Any, alpha: Any) -> Any:
    return np.where(z > 0, 1, alpha * np.exp(np.minimum(z, 0)))


def softmax_share(z: Any, log_total: Any) -> Any:
    """One entry of a softmax, given the log of the row's sum of exponentials."""
    return np.exp(z - log_total)


def log_sum_exp(z: np.ndarray) -> np.ndarray:
    """The `log_total` of each row of an array."""
    top = z.max(axis=-1, keepdims=True)
    return top + np.log(softmax_share(z, top).sum(axis=-1, keepdims=True))


SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772

LINEAR = Activation("linear", lambda z, _: z, lambda z, _: 0 * z + 1)
RELU = from_value("relu", lambda z: np.maximum(z, 0), lambda y: np.where(y > 0, 1.0, 0.0))
LEAKY_RELU = Activation(
    "leaky_relu",
    lambda z, leak: np.where(z < 0, leak * z, z),
    lambda z, leak: np.where(z > 0, 1.0, leak),
    parameter=0.2,
)
SIGMOID = from_value("sigmoid", sigmoid, lambda y: y * (1 - y))
TANH = from_value("tanh", np.tanh, lambda y: 1 - y * y)
ELU = Activation("elu", elu, elu_slope, parameter=1.0)
SELU = Activation(
    "selu",
    lambda z, _: SELU_SCALE * elu(z, SELU_ALPHA),
    lambda z, _: SELU_SCALE * elu_slope(z, SELU_ALPHA),
)
GELU = Activation(
    "gelu",
    lambda z, _: z * normal_distribution(z),
    lambda z, _: normal_distribution(z) + z * normal_density(z),
)
SILU = Activation(
    "silu", lambda z, _: z * sigmoid(z), lambda z, _: sigmoid(z) * (1 + z * (1 - sigmoid(z)))
)
SOFTPLUS = Activation("softplus", lambda z, _: softplus(z), lambda z, _: sigmoid(z))
EXPONENTIAL = from_value("exponential", np.exp, lambda y: y)

# Compiled code knows an activation by its position here.
ACTIVATIONS = (
    LINEAR,
    RELU,
    LEAKY_RELU,
    SIGMOID,
    TANH,
    ELU,
    SELU,
    GELU,
    SILU,
    SOFTPLUS,
    EXPONENTIAL,
)

# Softmax needs a whole row, so it has its own operations. Its slope is the Jacobian's diagonal.
SOFTMAX = Activation(
    "softmax",
    lambda z, _: softmax_share(z, log_sum_exp(z)),
    lambda z, _: (share := softmax_share(z, log_sum_exp(z))) * (1 - share),
)
