"""Keras's optimisers: the settings of the engine's update rules, and the rate of each step."""

import math
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from schuss.engine import updates
from schuss.engine.parameters import AVERAGE, FIRST, GRADIENT, WEIGHTS, Parameter
from schuss.engine.settings import Clock, Optimiser
from schuss.errors import SchussError
from schuss.nn import schedules
from schuss.nn.arguments import number, refuse_unsupported
from schuss.nn.registry import Configurable, Registry, is_ours

Rate = float | schedules.LearningRateSchedule
LEAST_EPSILON = 1e-37  # A smaller one is 0 in float32.

sys.modules[f"{__name__}.schedules"] = schedules  # where Keras programs import them from


class Optimizer(Configurable):
    """What all optimisers share. Each takes `learning_rate` first, and the rest by keyword.

    Args:
        learning_rate: a number, or one of `nn.optimizers.schedules`.
        weight_decay: at each step, the weights shrink by this share times the learning rate.
        clipnorm: the largest norm of the gradient of each array of weights.
        clipvalue: the largest size of each entry of the gradient.
        global_clipnorm: the largest norm of all the gradients together. Give one clip at most.
        use_ema: make the network's weights a moving average of those that training visits.
        ema_momentum: the share of itself that this average keeps at each step.
    """

    def __init__(
        self,
        learning_rate: Rate,
        rule: updates.Rule,
        share_1: float = 0.0,
        share_2: float = 0.0,
        epsilon: float = 0.0,
        *,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        use_ema: bool = False,
        ema_momentum: float = 0.99,
        name: str | None = None,
    ) -> None:
        clips = {"clipnorm": clipnorm, "clipvalue": clipvalue, "global_clipnorm": global_clipnorm}
        given = [
            number(key, value, positive=True) for key, value in clips.items() if value is not None
        ]
        if len(given) > 1:
            raise SchussError("Give only one of clipnorm, clipvalue and global_clipnorm.")
        self.settings = Optimiser(
            rule,
            share_1,
            share_2,
            max(number("epsilon", epsilon, positive=share_2 > 0), LEAST_EPSILON),
            number("weight_decay", weight_decay or 0),
            clip_value=clipvalue,
            clip_norm=clipnorm or global_clipnorm,
            clips_globally=global_clipnorm is not None,
        )
        self.name = name or type(self).__name__.lower()
        self.use_ema, self.ema_momentum = use_ema, number("ema_momentum", ema_momentum, below=1)
        self.clock = Clock()
        self._rate: Rate = 0.0
        self.learning_rate = learning_rate
        self._set_aside: dict[Parameter, np.ndarray] = {}

    @property
    def iterations(self) -> int:
        return self.clock.step

    @property
    def learning_rate(self) -> float:
        """The rate of the next step."""
        return float(np.ravel(self._rates(1))[0])

    @learning_rate.setter
    def learning_rate(self, rate: Rate) -> None:
        if isinstance(rate, schedules.LearningRateSchedule):
            self._rate = rate
        elif isinstance(self._rate, schedules.LearningRateSchedule):
            raise SchussError("This optimiser follows a schedule, so its rate cannot be set.")
        else:
            self._rate = number("learning_rate", rate)

    def get_config(self) -> dict[str, Any]:
        is_foreign = not (isinstance(self._rate, float) or is_ours(self._rate))
        rate = schedules.UnsavedSchedule() if is_foreign else self._rate
        return super().get_config() | {"learning_rate": rate}

    def _rates(self, count: int) -> np.ndarray | float:
        if isinstance(self._rate, schedules.LearningRateSchedule):
            return self._rate.rates(self.clock.step, count)
        return self._rate

    def _correction(self, count: int) -> Any:
        return 1.0

    def schedule(self, count: int) -> np.ndarray:
        """The engine's schedule for the next steps."""
        table = np.zeros((count, 3))
        table[:, 0] = rates = self._rates(count)
        table[:, 1] = rates * self._correction(count)
        if self.use_ema:
            table[:, 2] = 1 - self.ema_momentum
            table[: int(self.clock.step == 0), 2] = 1
        return table

    def claim(self, parameters: Iterable[Parameter]) -> None:
        """Put this optimiser's state in the parameters' slots. Networks may share layers."""
        for parameter in parameters:
            if parameter.owner is self:
                continue
            if parameter.owner is not None:
                parameter.owner._set_aside[parameter] = parameter.slots[FIRST:AVERAGE].copy()
                parameter.slots[FIRST:AVERAGE] = self._set_aside.pop(parameter, 0)
            if self.use_ema:
                parameter.slots[AVERAGE] = parameter.slots[WEIGHTS]
            parameter.owner = self

    def reset(self, parameters: Iterable[Parameter]) -> None:
        """Start again from step 0, with no memory of earlier gradients."""
        self.clock.step = 0
        for parameter in parameters:
            parameter.slots[GRADIENT:], parameter.owner = 0, None


def _share(name: str, decay: float) -> float:
    return 1 - number(name, decay, below=1)


class SGD(Optimizer):
    """Gradient descent, with plain or Nesterov's `momentum` if that is above 0."""

    def __init__(
        self,
        learning_rate: Rate = 0.01,
        momentum: float = 0.0,
        nesterov: bool = False,
        **options: Any,
    ) -> None:
        rule = (updates.nesterov if nesterov else updates.momentum) if momentum else updates.sgd
        super().__init__(learning_rate, rule, _share("momentum", momentum), **options)


class Adagrad(Optimizer):
    """Divides each step by the root of the sum of all squared gradients so far."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        initial_accumulator_value: float = 0.1,
        epsilon: float = 1e-7,
        **options: Any,
    ) -> None:
        start = number("initial_accumulator_value", initial_accumulator_value)
        super().__init__(learning_rate, updates.adagrad, start, 1.0, epsilon, **options)


class Adadelta(Optimizer):
    """Scales each step by the ratio of recent steps to recent gradients, which fade by `rho`."""

    def __init__(
        self, learning_rate: Rate = 0.001, rho: float = 0.95, epsilon: float = 1e-7, **options: Any
    ) -> None:
        super().__init__(
            learning_rate, updates.adadelta, 0.0, _share("rho", rho), epsilon, **options
        )


class RMSprop(Optimizer):
    """Divides each step by the root mean square of recent gradients. `centered` must be False."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        rho: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-7,
        centered: bool = False,
        **options: Any,
    ) -> None:
        refuse_unsupported("RMSprop", centered=centered)
        rule = updates.rmsprop_momentum if momentum else updates.rmsprop
        shares = _share("momentum", momentum), _share("rho", rho)
        super().__init__(learning_rate, rule, *shares, epsilon, **options)


class Adam(Optimizer):
    """Gradients fade by `beta_1`, and their squares by `beta_2`. `amsgrad` must be False."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        amsgrad: bool = False,
        **options: Any,
    ) -> None:
        refuse_unsupported(type(self).__name__, amsgrad=amsgrad)
        shares = _share("beta_1", beta_1), _share("beta_2", beta_2)
        self._log_betas = [math.log(max(beta, 1e-30)) for beta in (beta_1, beta_2)]
        super().__init__(learning_rate, updates.adam, *shares, epsilon, **options)

    def _correction(self, count: int) -> Any:
        first = self.clock.step + 1.0
        steps = first if count == 1 else np.arange(first, first + count)
        filled_1, filled_2 = (-np.expm1(log_beta * steps) for log_beta in self._log_betas)
        return np.sqrt(filled_2) / filled_1


class AdamW(Adam):
    """Adam with `weight_decay` by default."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        weight_decay: float = 0.004,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        amsgrad: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(
            learning_rate, beta_1, beta_2, epsilon, amsgrad, weight_decay=weight_decay, **options
        )


_KINDS = (SGD, Adagrad, Adadelta, RMSprop, Adam, AdamW)
get = Registry("optimizer", Optimizer, (), **{each.__name__.lower(): each for each in _KINDS}).get
