"""Checks on the numbers that users pass to layers, optimisers and `fit`."""

import math
from numbers import Integral, Real
from typing import Any

from schuss.errors import SchussError


def whole(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or value < least:
        raise SchussError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def number(name: str, value: Any, *, positive: bool = False, below: float = math.inf) -> float:
    """A finite number that is not negative."""
    if not isinstance(value, Real) or not 0 <= float(value) < below or (positive and value == 0):
        limits = "above 0" if positive else "of at least 0"
        limits += f" and below {below:g}" if below < math.inf else ""
        raise SchussError(f"{name} must be a number {limits}, not {value!r}.")
    return float(value)


def refuse_unsupported(owner: str, **options: Any) -> None:
    """For options of Keras that are accepted only at their defaults, which are all false."""
    for name, value in options.items():
        if value:
            raise SchussError(f"{owner} does not support {name}={value!r}.")
