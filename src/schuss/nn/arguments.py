"""Checks on the arguments that users pass to layers, optimisers and `fit`."""

import inspect
import math
from collections.abc import Callable, Collection, Iterable
from functools import cache, wraps
from numbers import Integral, Real
from typing import Any, ParamSpec, Self, TypeVar

import numpy as np

from schuss.errors import SchussError, did_you_mean

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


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


def unmasked(given: Any) -> np.ndarray:
    """`np.asarray`, except that a masked entry becomes NaN, not the value under the mask."""
    if isinstance(given, np.ndarray) and hasattr(given, "filled"):
        given = np.ma.filled(given.astype(float), np.nan)
    return np.asarray(given)


def as_numbers(name: str, given: Any) -> np.ndarray:
    try:
        array = unmasked(given)
        if array.dtype.kind in "SUMmc" or array.ndim == 0:
            raise ValueError(f"it is {array.dtype} of shape {array.shape}")
        array = array.astype(float) if array.dtype.kind == "O" else array
    except (TypeError, ValueError) as error:
        raise SchussError(
            f"{name} must be an array of numbers, but {error}. "
            "For a table with text, dates or gaps, use schuss.train."
        ) from error
    return array.view(np.uint8) if array.dtype == bool else array


def refuse_unsupported(owner: str, **options: Any) -> None:
    """For options of Keras that are accepted only at their defaults, which are all false."""
    for name, value in options.items():
        if value:
            raise SchussError(f"{owner} does not support {name}={value!r}.")


def refuse_unknown(owner: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            hint = did_you_mean(name, known) or f" It takes: {', '.join(known) or 'none'}."
            raise SchussError(f"{owner} has no argument {name!r}.{hint}")


def checks_keywords(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a method answer a misspelt keyword with the nearest of its own."""
    owner = method.__qualname__.removesuffix(".__init__")
    known = list(inspect.signature(method).parameters)[1:]

    @wraps(method)
    def checked(*positional: Arguments.args, **named: Arguments.kwargs) -> Result:
        refuse_unknown(owner, named, known)
        return method(*positional, **named)

    return checked


class ChecksKeywords:
    """The same for the constructors of Schuss's own subclasses."""

    def __new__(cls, *positional: Any, **named: Any) -> Self:
        kind: type = cls
        if (
            named
            and kind.__module__.startswith("schuss.")
            and (known := _keywords(kind)) is not None
        ):
            refuse_unknown(kind.__name__, named, known)
        return super().__new__(cls)


@cache
def _keywords(kind: type) -> list[str] | None:
    """A constructor's `**options` stand for the keyword-only arguments of its base classes.

    None if it takes any keyword.
    """
    constructors = [
        vars(base)["__init__"] for base in kind.__mro__[:-1] if "__init__" in vars(base)
    ]
    known: list[str] = []
    for depth, constructor in enumerate(constructors):
        spec = inspect.getfullargspec(constructor)
        known += spec.kwonlyargs if depth else spec.args[1:] + spec.kwonlyargs
        if spec.varkw is None:
            return known
    return None if constructors else []
