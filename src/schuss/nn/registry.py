"""Look things up by their Keras names, and save them as their constructor's arguments."""

import inspect
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from schuss.errors import SchussError, did_you_mean
from schuss.nn.arguments import ChecksKeywords
from schuss.nn.names import default_name

Thing = TypeVar("Thing")


def saved_name(kind: type) -> str:
    """Such as "losses.Huber": the public name, wherever in that package the class is defined."""
    return ".".join([*kind.__module__.split(".")[2:3], kind.__name__])


class Configurable(ChecksKeywords):
    """Remembers its constructor's arguments, which are all that a model file holds of it.

    Only Schuss's own classes can be saved, so that loading a file never runs foreign code.
    """

    _classes: ClassVar[dict[str, type["Configurable"]]] = {}
    _arguments: dict[str, Any]

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("schuss.nn."):
            Configurable._classes[saved_name(cls)] = cls

    def __new__(cls, *positional: Any, **named: Any) -> Self:
        self = super().__new__(cls, **named)
        names = _positional_names(cls.__init__)
        self._arguments = dict(zip(names, positional, strict=False)) | named
        return self

    def get_config(self) -> dict[str, Any]:
        return dict(self._arguments)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.get_config().items())
        return f"{type(self).__name__}({arguments})"


@cache
def _positional_names(constructor: Callable[..., None]) -> list[str]:
    return list(inspect.signature(constructor).parameters)[1:]


def is_ours(value: Any) -> bool:
    return Configurable._classes.get(saved_name(type(value))) is type(value)


def to_state(value: Any) -> Any:
    """A tree of JSON values and arrays for a `Configurable`, or for any of its arguments."""
    if is_ours(value):
        arguments = {name: to_state(each) for name, each in value.get_config().items()}
        return {"class": saved_name(type(value)), "arguments": arguments}
    if isinstance(value, list | tuple | range):
        return [to_state(each) for each in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str | np.ndarray):
        return value
    raise SchussError(
        f"{value!r} cannot be saved: a model file holds no code, only Schuss's own objects."
    )


def from_state(state: Any) -> Any:
    if isinstance(state, dict):
        arguments = {name: from_state(each) for name, each in state["arguments"].items()}
        return Configurable._classes[state["class"]](**arguments)
    if isinstance(state, list):
        return [from_state(each) for each in state]
    return state


class Registry(Generic[Thing]):
    """Names for one kind of thing. Case and underscores do not matter."""

    def __init__(
        self, what: str, base: type[Thing], kinds: Iterable[type[Thing]], **others: Any
    ) -> None:
        """`kinds` go by their default names. `others` name classes, or functions that make one."""
        makers = {default_name(kind): kind for kind in kinds} | others
        self.what, self.base, self.names = what, base, list(makers)
        self.makers = {self.fold(name): maker for name, maker in makers.items()}

    @staticmethod
    def fold(name: str) -> str:
        return name.casefold().replace("_", "")

    def get(self, given: Any) -> Thing:
        if isinstance(given, self.base):
            return given
        if isinstance(given, type) and issubclass(given, self.base):
            return given()
        if isinstance(given, str) and self.fold(given) in self.makers:
            return self.makers[self.fold(given)]()
        if callable(given):
            raise SchussError(
                f"The engine cannot run {given!r} as its {self.what}. "
                f"Choose from: {', '.join(self.names)}."
            )
        raise SchussError(
            f"Unknown {self.what} {given!r}.{did_you_mean(given, self.names)} "
            f"Choose from: {', '.join(self.names)}."
        )
