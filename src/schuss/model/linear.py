"""A fitted linear model inside a `Model`. Loading and predicting need NumPy alone."""

import math
import sys
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import pairwise
from operator import getitem, mul
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from schuss.encoded import Encoded
from schuss.engine.activations import SOFTMAX, sigmoid, softplus
from schuss.errors import SchussError
from schuss.linear.summary import Summary
from schuss.model.linear_statistics import FitSettings, Statistics, most_terms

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
    coefficient_table: Summary
    # What `update` needs, if the fit can be continued.
    settings: FitSettings | None = None
    statistics: Statistics | None = None

    def predict(self, encoded: Encoded, threads: int | None = None) -> np.ndarray:
        (rows, numbers), bags = encoded.dense.shape, encoded.sparse
        width = numbers + sum(encoded.levels) + (bags.width if bags else 0)
        if width != len(self.coef) or tuple(encoded.levels) != self.levels:
            raise ValueError("the rows are not laid out as the linear model's training rows were")
        if rows == 1 and bags is None and self.link in ("identity", "logit"):
            return self._predict_one(encoded)
        with np.errstate(all="ignore"):
            scores = encoded.dense @ self.coef[:numbers]
        scores += self.intercept
        start, firsts = numbers + sum(self.levels), self._first_levels
        height = max(_TERMS_AT_ONCE // (len(firsts) * len(self.intercept) or 1), 1)
        for top in range(0, len(scores) if self.levels else 0, height):
            places = encoded.codes[top : top + height].T + firsts
            scores[top : top + height] += np.add.reduce(self.coef[numbers:].take(places, 0))
        if bags is not None:
            owners = np.repeat(np.arange(rows), np.diff(bags.starts))
            for output, coef in enumerate(self.coef[start:].T):
                scores[:, output] += np.bincount(owners, coef[bags.columns] * bags.values, rows)
        if np.count_nonzero(np.isfinite(scores)) < scores.size:
            raise _too_large(np.flatnonzero(~np.isfinite(scores).all(axis=1))[0])
        return self.answers(scores)

    def _predict_one(self, encoded: Encoded) -> np.ndarray:
        """In plain Python, since each call to NumPy costs as much as dozens of terms."""
        intercept, slopes, effects = self._as_lists
        (numbers,), (codes,) = encoded.dense.tolist(), encoded.codes.tolist()
        score = sum(map(mul, numbers, slopes), intercept) + sum(map(getitem, effects, codes))
        if not math.isfinite(score):
            raise _too_large(0)
        if self.link == "identity":
            return np.array([score])
        small = math.exp(-abs(score))
        unlikely, likely = small / (1 + small), 1 / (1 + small)
        return np.array([[likely, unlikely] if score < 0 else [unlikely, likely]])

    @cached_property
    def _as_lists(self) -> tuple[float, list[float], list[Any]]:
        """The intercept, the numbers' coefficients and each category's, if there are no bags."""
        coef = self.coef[:, 0].tolist()
        edges = np.cumsum([0, len(coef) - sum(self.levels), *self.levels])
        slopes, *effects = (coef[start:end] for start, end in pairwise(edges))
        return float(self.intercept[0]), slopes, effects

    @cached_property
    def _first_levels(self) -> np.ndarray:
        return np.cumsum([0, *self.levels])[:-1, None]

    def answers(self, scores: np.ndarray) -> np.ndarray:
        return _LINKS[self.link](scores)

    @property
    def is_updatable(self) -> bool:
        return self.settings is not None and len(self.coef) <= most_terms(len(self.intercept))

    def summary(self) -> Summary:
        return self.coefficient_table

    def check(self, layout: "Layout", classes: int) -> None:
        """Raise ValueError unless this learner takes rows of that layout and gives that output."""
        levels = tuple(len(category.levels) for category in layout.categories)
        width = len(layout.numbers) + sum(levels) + sum(len(bag.levels) for bag in layout.bags)
        gives = {"logit": 2} | dict.fromkeys(_TO_VALUES, 0)
        outputs = gives.get(self.link, len(self.intercept))
        if (levels, width, classes) != (self.levels, len(self.coef), outputs):
            raise ValueError("the linear model's coefficients do not match its columns or classes")
        if self.settings and self.statistics:
            numbers, standardised = len(self.statistics.sums), self.settings.standardised
            if not max(standardised, default=-1) < numbers == len(layout.numbers):
                raise ValueError("the linear model's statistics do not match its columns")

    def to_state(self) -> dict[str, Any]:
        return {
            "coef": self.coef,
            "intercept": self.intercept,
            "link": self.link,
            "levels": self.levels,
            "description": self.description,
            "summary": self.coefficient_table.to_state(),
            "settings": self.settings and asdict(self.settings),
            "statistics": self.statistics and dict(vars(self.statistics)),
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
        table = Summary.from_state(state["summary"])
        settings = statistics = None
        if state.get("settings") is not None and link != "one_vs_rest":
            settings = FitSettings.from_state(state["settings"], len(coef))
        if state.get("statistics") is not None:
            statistics = Statistics.from_state(state["statistics"], *coef.shape)
        description = str(state["description"])
        return cls(coef, intercept, link, levels, description, table, settings, statistics)


def _too_large(row: int) -> SchussError:
    return SchussError(f"Row {row + 1} holds a number too large for the linear model.")
