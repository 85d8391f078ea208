"""How `train` was called, as plain values that are fit for a file which users share."""

import inspect
import math
import os
from collections.abc import Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

_OF_NO_EFFECT = ("threads", "memory", "client", "progress", "options")
_FILES = ("data", "test_data", "features")


def recorded(
    arguments: Mapping[str, Any], parameters: Mapping[str, inspect.Parameter]
) -> dict[str, Any]:
    """Those that differ from the defaults. Of a file, only its own name is kept."""
    record = {}
    for name, value in {**arguments, **arguments["options"]}.items():
        if name in _OF_NO_EFFECT or value is None:
            continue
        if name in _FILES and isinstance(value, str | os.PathLike):
            record[name] = Path(value).name
        elif name in _FILES or name == "callbacks":
            record[name] = f"<{type(value).__name__}>"
        elif name == "class_weight" and isinstance(value, Mapping):  # its keys need not be text
            record[name] = _plain(list(value.items()))
        elif name not in parameters or _plain(value) != _plain(parameters[name].default):
            record[name] = _plain(value)
    if record.get("data", "<").startswith("<"):
        record.pop(
            "data", None
        )  # the same rows give the same file, whatever kind of frame held them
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
