"""A fitted linear model inside a `Model`. Loading and predicting need NumPy alone."""

import sys
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from schuss.encoded import Encoded
from schuss.engine.activations import SOFTMAX, sigmoid, softplus
from schuss.errors import SchussError
from schuss.linear.summary import Summary
from schuss.model.evidence import Evidence, Method

if TYPE_CHECKING:
    from schuss.features.layout import Layout
    from schuss.model.learner import Problem

NAMES = ("linear", "ridge", "lasso")
_TERMS_AT_ONCE = 2**16
_TO_VALUES = {
    "identity": lambda scores: scores[:, 0],
    "log": lambda scores: np.exp(np.minimum(scores[:, 0], 700)),
}
_TO_PROBABILITIES = {
    "logit": lambda scores: sigmoid(scores * [-1, 1]),
    "softmax": lambda scores: SOFTMAX.value(scores, 0),
    "one_vs_rest": lambda scores: SOFTMAX.value(-softplus(-scores), 0),
}
_LINKS = _TO_VALUES | _TO_PROBABILITIES


def is_linear(model: object) -> bool:
    """Whether `model` is one of `NAMES` or one of Schuss's linear estimators."""
    if isinstance(model, str):
        return model in NAMES
    base = sys.modules.get("schuss.estimators.base")  # without it, no estimator can exist yet
    return base is not None and isinstance(model, base.LinearModel)


def task_of(model: object) -> str | None:
    """The task that an estimator insists on; None for a name, which serves both."""
    if isinstance(model, str):
        return None
    return "classification" if hasattr(model, "decision_function") else "regression"


def fit_linear(problem: "Problem", model: Any) -> "LinearLearner":
    from schuss.model.linear_fitting import fit_to_table

    return fit_to_table(problem, model)


@dataclass(frozen=True, eq=False)
class LinearLearner:
    """Coefficients for the dense block, then for every level of every category, then the bags."""

    kind: ClassVar[str] = "linear"

    coef: np.ndarray  # (columns, outputs)
    intercept: np.ndarray  # (outputs,)
    link: str
    levels: tuple[int, ...]
    description: str
    table: Summary
    # What `update` needs, if the fit can be continued.
    method: Method | None = None
    evidence: Evidence | None = None

    def predict(self, encoded: Encoded, threads: int | None = None) -> np.ndarray:
        numbers, bags = encoded.dense.shape[1], encoded.sparse
        width = numbers + sum(encoded.levels) + (bags.width if bags else 0)
        if width != len(self.coef) or tuple(encoded.levels) != self.levels:
            raise ValueError("the rows are not laid out as the linear model's training rows were")
        with np.errstate(all="ignore"):
            scores = encoded.dense @ self.coef[:numbers]
        scores += self.intercept
        start, firsts = numbers + sum(self.levels), self._first_levels
        height = max(_TERMS_AT_ONCE // (len(firsts) * len(self.intercept) or 1), 1)
        for top in range(0, len(scores) if self.levels else 0, height):
            places = encoded.codes[top : top + height].T + firsts
            scores[top : top + height] += np.add.reduce(self.coef[numbers:].take(places, 0))
        if bags is not None:
            rows = np.repeat(np.arange(len(encoded)), np.diff(bags.starts))
            for output, coef in enumerate(self.coef[start:].T):
                scores[:, output] += np.bincount(
                    rows, coef[bags.columns] * bags.values, len(encoded)
                )
        if np.count_nonzero(np.isfinite(scores)) < scores.size:
            row = np.flatnonzero(~np.isfinite(scores).all(axis=1))[0]
            raise SchussError(f"Row {row + 1} holds a number too large for the linear model.")
        return self.answers(scores)

    @cached_property
    def _first_levels(self) -> np.ndarray:
        return np.cumsum([0, *self.levels])[:-1, None]

    def answers(self, scores: np.ndarray) -> np.ndarray:
        return _LINKS[self.link](scores)

    def summary(self) -> Summary:
        return self.table

    def check(self, layout: "Layout", classes: int) -> None:
        """Raise ValueError unless this learner takes rows of that layout and gives that output."""
        levels = tuple(len(category.levels) for category in layout.categories)
        width = len(layout.numbers) + sum(levels) + sum(len(bag.levels) for bag in layout.bags)
        gives = {"logit": 2} | dict.fromkeys(_TO_VALUES, 0)
        outputs = gives.get(self.link, len(self.intercept))
        if (levels, width, classes) != (self.levels, len(self.coef), outputs):
            raise ValueError("the linear model's coefficients do not match its columns or classes")
        if self.method and self.evidence:
            numbers, standardised = self.evidence.sums.shape[1], self.method.standardised
            if not max(standardised, default=-1) < numbers == len(layout.numbers):
                raise ValueError("the linear model's statistics do not match its columns")

    def to_state(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)} | {
            "table": self.table.to_state(),
            "method": self.method and asdict(self.method),
            "evidence": self.evidence and dict(vars(self.evidence)),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        coef, intercept = (np.asarray(state[key], np.float64) for key in ("coef", "intercept"))
        link, levels = state["link"], tuple(map(int, state["levels"]))
        if link not in _LINKS:
            raise ValueError(f"the linear model has the unknown link {link!r}")
        several = link in ("softmax", "one_vs_rest")
        if coef.ndim != 2 or intercept.shape != coef.shape[1:] or several == (len(intercept) == 1):
            raise ValueError(f"linear coefficients of shape {coef.shape} do not suit a {link} link")
        if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
            raise ValueError("the linear model's coefficients are not finite")
        table = Summary.from_state(state["table"])
        method = evidence = None
        if state.get("method") is not None and link != "one_vs_rest":
            method = Method.from_state(state["method"], len(coef))
        if state.get("evidence") is not None:
            evidence = Evidence.from_state(state["evidence"], *coef.shape)
        description = str(state["description"])
        return cls(coef, intercept, link, levels, description, table, method, evidence)
