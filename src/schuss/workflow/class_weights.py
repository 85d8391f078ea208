"""`class_weight`: how much each class counts in training, on top of each row's own weight."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from schuss.errors import SchussError
from schuss.model.inputs import Answers
from schuss.model.target import Target

ClassWeight = Mapping[Any, float] | str | None


def class_factors(target: Target, asked: ClassWeight, shares: np.ndarray) -> np.ndarray:
    """One for each of the target's `labels`, whose `shares` of the training rows are given."""
    if not target.classes:
        raise SchussError(f"class_weight is for classes, but {target.name!r} is taken as numbers.")
    factors = np.ones(len(target.classes))
    if isinstance(asked, Mapping):
        for key, factor in asked.items():
            place = target.labels.index(target.label_named(key, "class_weight"))
            if not isinstance(factor, Real) or not 0 < float(factor) < math.inf:
                raise SchussError(
                    f"The weight of class {key!r} must be a number above 0, not {factor!r}."
                )
            factors[place] = factor
    elif isinstance(asked, str) and asked == "balanced":
        np.divide(1 / len(factors), shares, out=factors, where=shares > 0)
    else:
        raise SchussError(f"class_weight must be {{label: weight}} or 'balanced', not {asked!r}.")
    return factors


def target_and_weight(
    answers: Answers, target: Target, factors: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """As a learner takes them: each row's own weight is multiplied by the factor of its class."""
    truth = answers.truth.astype(np.int64) if target.classes else answers.truth
    if factors is None:
        return truth, answers.weight
    return truth, factors[truth] if answers.weight is None else factors[truth] * answers.weight
