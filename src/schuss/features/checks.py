"""Checks of a feature's options. Each gives the value in its plain form, or raises."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from schuss.errors import SchussError, did_you_mean
from schuss.features.vocabulary import label_of


def as_list(value: Any) -> list[Any]:
    many = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return list(value) if many else [value]


def labels(option: str, values: Any) -> tuple[str, ...]:
    labels = [label_of(value) for value in as_list(values)]
    kept = tuple(label for label in labels if label is not None)
    if not kept or len(set(kept)) < len(labels):
        raise SchussError(f"{option} must hold values with no gap and no repeat, not {values!r}.")
    return kept


def choice(option: str, value: Any, allowed: Sequence[str], also: str = "") -> str:
    if not isinstance(value, str) or value not in allowed:
        raise SchussError(
            f"{option} must be one of {', '.join(allowed)}, not {value!r}.{also}"
            + did_you_mean(value, allowed)
        )
    return value


def switch(option: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise SchussError(f"{option} must be true or false, not {value!r}.")
    return bool(value)


def number(option: str, value: Any) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise SchussError(f"{option} needs a finite number, not {value!r}.")
    return float(value)


def whole(option: str, value: Any, lowest: int, highest: float = math.inf) -> int:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or not lowest <= value <= highest:
        span = f"of {lowest} or more" if highest == math.inf else f"from {lowest} to {highest:,}"
        raise SchussError(f"{option} must be a whole number {span}, not {value!r}.")
    return int(value)
