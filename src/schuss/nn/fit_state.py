"""Where a network is in its training: what a checkpoint holds beside weights and optimiser."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Self

import numpy as np

from schuss.nn.arguments import whole
from schuss.nn.callbacks import Callback

CallbackState = dict[str, Any]  # a callback's `remembered` attributes, by name


@dataclass
class FitState:
    epochs_done: int = 0
    pass_start: int | None = None  # the step at which the pass over the data began
    callback_states: dict[str, CallbackState] = field(default_factory=dict)  # from a checkpoint
    is_from_file: bool = False  # and there has been no `fit` since
    callbacks: dict[str, Callback] = field(default_factory=dict)  # of a `fit` that is running

    def restore_callbacks(self) -> None:
        for name, callback in self.callbacks.items():
            saved = self.callback_states.get(name, {})
            vars(callback).update({key: saved[key] for key in saved.keys() & callback.remembered})
            callback.on_resume()

    def to_state(self) -> dict[str, Any]:
        running = {name: state_of(callback) for name, callback in self.callbacks.items()}
        return {
            "epochs_done": self.epochs_done,
            "pass_start": self.pass_start,
            "callbacks": running or self.callback_states,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        start = state["pass_start"]
        states = {name: dict(saved) for name, saved in dict(state["callbacks"]).items()}
        if not all(is_storable(value) for each in states.values() for value in each.values()):
            raise ValueError("a callback's state is neither a number nor a list of arrays")
        return cls(
            whole("epochs_done", state["epochs_done"], least=0),
            None if start is None else whole("pass_start", start, least=0),
            states,
            is_from_file=True,
        )


def state_of(callback: Callback) -> CallbackState:
    """A best score that is still None or infinite is left out, and so starts afresh."""
    values = {name: getattr(callback, name, None) for name in callback.remembered}
    return {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in values.items()
        if is_storable(value)
    }


def is_storable(value: Any) -> bool:
    if isinstance(value, list):
        return all(isinstance(each, np.ndarray) for each in value)
    return isinstance(value, Real) and math.isfinite(value)
