"""The fitted ensemble."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from schuss.encoded import Encoded
from schuss.nn.sequential import Sequential
from schuss.nn.tabular.goal import probabilities


def answers_of(member: Sequential, rows: Any, classes: int, threads: int | None) -> np.ndarray:
    """One member's probabilities, or its values before they are scaled back."""
    outputs = member.predict(rows, threads=threads).astype(np.float64)
    return probabilities(outputs) if classes else outputs[:, 0]


@dataclass(frozen=True)
class Ensemble:
    """A weighted average of its members' probabilities, or of their values."""

    members: list[Sequential]
    shares: list[float]  # which add up to 1
    classes: int  # 0 for regression
    centre: float = 0.0  # of the target
    scale: float = 1.0

    def predict(self, encoded: Encoded, threads: int | None = None) -> np.ndarray:
        """float64 probabilities of shape (rows, classes), or values of shape (rows,)."""
        total: Any = 0
        for member, share in zip(self.members, self.shares, strict=True):
            total += share * answers_of(member, encoded, self.classes, threads)
        return total * self.scale + self.centre

    def to_state(self) -> dict[str, Any]:
        members = [member.to_state(include_optimizer=False) for member in self.members]
        return vars(self) | {"members": members}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        members = [Sequential.from_state(each) for each in state["members"]]
        shares, classes = [float(each) for each in state["shares"]], int(state["classes"])
        centre, scale = float(state["centre"]), float(state["scale"])
        if {member.output_shape for member in members} != {(None, classes if classes > 2 else 1)}:
            raise ValueError(f"its networks do not have the outputs of {classes} classes")
        if len(shares) != len(members) or min(shares) <= 0 or not math.isclose(sum(shares), 1):
            raise ValueError("the shares of its networks do not add up to 1")
        if not math.isfinite(centre + scale) or (classes and (centre, scale) != (0, 1)):
            raise ValueError("the scale of its target is not valid")
        return cls(members, shares, classes, centre, scale)
