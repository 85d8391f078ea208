"""L1 and L2 penalties on a layer's weights, added to the loss."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from schuss.engine import updates
from schuss.nn.arguments import number
from schuss.nn.registry import Configurable, Registry


class L1L2(Configurable):
    """l1 x sum(|w|) + l2 x sum(w^2)."""

    def __init__(self, l1: float = 0.0, l2: float = 0.0) -> None:
        self.l1, self.l2 = number("l1", l1), number("l2", l2)

    def __call__(self, weights: ArrayLike) -> float:
        return float(updates.penalty(np.asarray(weights, float), self.l1, self.l2).sum())


class L1(L1L2):
    def __init__(self, l1: float = 0.01) -> None:
        super().__init__(l1=l1)


class L2(L1L2):
    def __init__(self, l2: float = 0.01) -> None:
        super().__init__(l2=l2)


l1, l2, l1_l2 = L1, L2, L1L2
_REGISTRY = Registry("regularizer", L1L2, (L1, L2), l1_l2=L1L2)


def get(given: Any) -> L1L2:
    return L1L2() if given is None else _REGISTRY.get(given)
