"""The command, or the line of Python, that trains a model again."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from schuss.model.record import Training

_FLAGS = {"settings": "--setting", "types": "--type"}
_SWITCHES = {"calibrate": "--no-calibrate", "refit": "--refit"}
_PYTHON_ONLY = ("epochs", "batch_size", "callbacks")
_MAY_BE_OBJECTS = ("model", "features", "test_data", "callbacks")


def command(training: Training) -> str | None:
    """For a POSIX shell. None if the model was trained from Python objects."""
    choices = _choices(training)
    data = choices.pop("data", None)
    if not isinstance(data, str) or choices.keys() & _PYTHON_ONLY:
        return None
    if any(_is_object(name, value) for name, value in choices.items()):
        return None
    words = ["schuss", "train", f"./{data}" if data.startswith("-") and data != "-" else data]
    for name, value in choices.items():
        words += [_SWITCHES[name]] if name in _SWITCHES else _option(name, value)
    return shlex.join(words)


def python_call(training: Training) -> str:
    """An object that the file cannot hold, such as the table, stands as a variable's name."""
    choices = _choices(training)
    data = choices.pop("data", None)
    parts = [repr(data) if isinstance(data, str) else "table"]
    parts += [
        f"{key}={key if _is_object(key, value) else repr(value)}" for key, value in choices.items()
    ]
    return f"model = schuss.train({', '.join(parts)})"


def _choices(training: Training) -> dict[str, Any]:
    choices = dict(training.arguments)
    if isinstance(choices.get("class_weight"), list):
        choices["class_weight"] = dict(choices["class_weight"])
    if training.tuning and training.tuning["settings"]:
        choices["settings"] = choices.get("settings", {}) | training.tuning["settings"]
    return choices


def _is_object(name: str, value: Any) -> bool:
    return name in _MAY_BE_OBJECTS and (not isinstance(value, str) or value.startswith("<"))


def _option(name: str, value: Any) -> Iterator[str]:
    flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
    if isinstance(value, Mapping):
        value = [f"{key}={each}" for key, each in value.items()]
    for text in map(str, value if isinstance(value, list | tuple) else [value]):
        yield from [f"{flag}={text}"] if text.startswith("-") else [flag, text]
