"""The fitted ensemble, and how its members' outputs become predictions."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from schuss.encoded import Encoded
from schuss.engine.activations import SOFTMAX, sigmoid
from schuss.engine.settings import Mixture
from schuss.nn.few_rows import FewRows
from schuss.nn.sequential import Sequential
from schuss.nn.stack import Stack
from schuss.nn.tabular.settings import Settings
from schuss.nn.tabular.target import LOSSES


def probabilities(scores: np.ndarray) -> np.ndarray:
    """(rows, classes) from raw scores. A single score is the log odds of the second of two."""
    return sigmoid(scores * [-1, 1]) if scores.shape[1] == 1 else SOFTMAX.value(scores, None)


def member_predictions(
    member: Sequential, rows: Any, classes: int, threads: int | None
) -> np.ndarray:
    """One member's probabilities, or its values before they are scaled back."""
    return _predictions(member.predict(rows, threads=threads), classes)


def _predictions(outputs: np.ndarray, classes: int) -> np.ndarray:
    outputs = outputs.astype(np.float64)
    return probabilities(outputs) if classes else outputs[:, 0]


@dataclass(frozen=True)
class Ensemble:
    """A weighted average of its members' probabilities, or of their values."""

    members: list[Sequential]
    shares: list[float]  # which add up to 1
    classes: int  # 0 for regression
    centre: float = 0.0  # of the target
    scale: float = 1.0
    curves: list[list[float]] = field(default_factory=list)  # each member's validation losses
    # How the members were trained, so that they can go on.
    settings: list[Settings] = field(default_factory=list)
    loss: str = "squared"
    quantile: float = 0.5

    def predict(self, encoded: Encoded, threads: int | None = None) -> np.ndarray:
        """float64 probabilities of shape (rows, classes), or values of shape (rows,)."""
        few_rows, stacks = self._short_way
        total = None
        if encoded.sparse is None:
            total = few_rows.outputs(stacks, encoded.dense, encoded.codes, threads)
        if total is None:
            return self.answers(member.predict(encoded, threads=threads) for member in self.members)
        return total if self.classes else total[:, 0]

    def answers(self, outputs: Iterable[np.ndarray]) -> np.ndarray:
        """From each member's outputs."""
        total: Any = 0
        for share, output in zip(self.shares, outputs, strict=True):
            total += share * _predictions(output, self.classes)
        return total if self.classes else total * self.scale + self.centre

    @cached_property
    def _short_way(self) -> tuple[FewRows, list[Stack]]:
        stacks = [member.stack for member in self.members]
        return FewRows(Mixture(tuple(self.shares), self.classes, self.centre, self.scale)), stacks

    def to_state(self) -> dict[str, Any]:
        members = [member.to_state(include_optimizer=False) for member in self.members]
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        return state | {"members": members, "settings": list(map(asdict, self.settings))}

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
        curves = [[float(loss) for loss in curve] for curve in state["curves"]]
        known = {each.name for each in fields(Settings)}  # a later release may have more
        settings = [Settings(**{k: each[k] for k in known & {*each}}) for each in state["settings"]]
        loss, quantile = state["loss"], float(state["quantile"])
        if len(settings) != len(members) or loss not in LOSSES or not 0 < quantile < 1:
            raise ValueError("the settings of its networks are not valid")
        return cls(members, shares, classes, centre, scale, curves, settings, loss, quantile)
