"""Activations by name, and on arrays: `relu(x)`, `relu.derivative(x)`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from schuss.engine import activations as formulas
from schuss.nn.registry import Registry


class ActivationFunction:
    """The engine's own formula. Leaky ReLU takes its slope as a second argument, and ELU alpha."""

    def __init__(self, formula: formulas.Activation) -> None:
        self.formula = formula
        self.__name__ = formula.name

    def __call__(self, x: ArrayLike, parameter: float | None = None) -> np.ndarray:
        return self._apply(self.formula.value, x, parameter)

    def derivative(self, x: ArrayLike, parameter: float | None = None) -> np.ndarray:
        """Of each output with respect to its own input."""
        return self._apply(self.formula.slope, x, parameter)

    def _apply(self, formula: Any, x: ArrayLike, parameter: float | None) -> np.ndarray:
        x = np.asarray(x)
        x = x.astype(np.promote_types(x.dtype, np.float32) if x.dtype.kind == "f" else float)
        return np.asarray(
            formula(x, self.formula.parameter if parameter is None else parameter), x.dtype
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return get, (self.__name__,)

    def __repr__(self) -> str:
        return self.__name__


linear = ActivationFunction(formulas.LINEAR)
relu = ActivationFunction(formulas.RELU)
leaky_relu = ActivationFunction(formulas.LEAKY_RELU)
sigmoid = ActivationFunction(formulas.SIGMOID)
tanh = ActivationFunction(formulas.TANH)
softmax = ActivationFunction(formulas.SOFTMAX)
elu = ActivationFunction(formulas.ELU)
selu = ActivationFunction(formulas.SELU)
gelu = ActivationFunction(formulas.GELU)
silu = swish = ActivationFunction(formulas.SILU)
softplus = ActivationFunction(formulas.SOFTPLUS)
exponential = ActivationFunction(formulas.EXPONENTIAL)

_MAKERS = {
    name: lambda each=each: each
    for name, each in globals().items()
    if isinstance(each, ActivationFunction)
}
_REGISTRY = Registry("activation", ActivationFunction, (), **_MAKERS)


def get(given: Any) -> ActivationFunction:
    return linear if given is None else _REGISTRY.get(given)
