"""`train`'s arguments: their checks, and their record in a file that users share."""

import inspect
import math
import os
from collections.abc import Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from schuss.errors import SchussError, did_you_mean
from schuss.features import checks
from schuss.model.adjustments import THRESHOLD_METRICS
from schuss.tables import ReadOptions

_OF_NO_EFFECT = ("threads", "memory", "client", "progress", "options")
_FILES = ("data", "test_data", "features")


def check_seed(seed: Any) -> int:
    return checks.whole("seed", seed, 0, 2**32 - 1)


def check_arguments(arguments: Mapping[str, Any]) -> None:
    """Those that neither the model nor the table has a say in."""
    for name in arguments["options"].keys() - ReadOptions.__annotations__.keys():
        known = [*arguments, *ReadOptions.__annotations__]
        raise SchussError(f"There is no argument {name!r}.{did_you_mean(name, known)}")
    check_seed(arguments["seed"])
    for name in ("test_size", "validation_size"):
        if not isinstance(share := arguments[name], Real) or not 0 <= float(share) < 1:
            raise SchussError(f"{name} must be a share from 0 to below 1, not {share!r}.")
    budget, threshold = arguments["time_budget"], arguments["threshold"]
    if budget is not None and not (isinstance(budget, Real) and float(budget) > 0):
        raise SchussError(f"time_budget must be a number of seconds above 0, not {budget!r}.")
    if isinstance(threshold, Real):
        if not 0 < float(threshold) < 1:
            raise SchussError(f"threshold must lie between 0 and 1, not {threshold!r}.")
    elif threshold is not None:
        checks.choice("threshold", threshold, [*THRESHOLD_METRICS], " Or give a probability.")


def recorded(
    arguments: Mapping[str, Any], parameters: Mapping[str, inspect.Parameter]
) -> dict[str, Any]:
    """Those that differ from the defaults, in plain values. Of a file, only the name is kept."""
    record = {}
    for name, value in {**arguments, **arguments["options"]}.items():
        if name in _OF_NO_EFFECT or value is None:
            continue
        if name in _FILES and isinstance(value, str | os.PathLike):
            record[name] = Path(value).name
        elif name == "data":  # the same rows give the same file, whatever kind of frame held them
            continue
        elif name in _FILES or name == "callbacks":
            record[name] = f"<{type(value).__name__}>"
        elif name == "class_weight" and isinstance(value, Mapping):  # its keys need not be text
            record[name] = _plain(list(value.items()))
        elif name not in parameters or _plain(value) != _plain(parameters[name].default):
            record[name] = _plain(value)
    return record


def _plain(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, Real):
        number = int(value) if isinstance(value, Integral) else float(value)
        return number if math.isfinite(number) else str(number)
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        items = list(map(_plain, value))
        return items if isinstance(value, list | tuple) else sorted(items, key=str)
    return f"<{type(value).__name__}>"
