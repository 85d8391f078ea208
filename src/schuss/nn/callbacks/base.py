"""The hooks that `fit` calls, and the list that passes each call on."""

from collections.abc import Callable
from typing import Any

from schuss.errors import SchussError
from schuss.nn.arguments import ChecksKeywords, refuse_unknown
from schuss.nn.names import numbered

Logs = dict[str, Any]

_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")


class Callback(ChecksKeywords):
    """Subclass this and override any hooks. `self.model` is the network being trained.

    `self.params` holds `epochs`, `steps` and `verbose`. Set `self.model.stop_training` to stop.
    Overriding a batch hook makes `fit` return to Python after every step, which is slower.
    """

    model: Any = None
    params: dict[str, Any]
    # Attributes that a checkpoint holds and a resumed run gets back: numbers, or lists of arrays.
    remembered: tuple[str, ...] = ()
    # Above 0 for those that save: they wait for the callbacks whose decisions they have to hold.
    run_order = 0

    def set_model(self, model: Any) -> None:
        self.model = model

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params

    def on_train_begin(self, logs: Logs) -> None:
        """Before the first epoch."""

    def on_resume(self) -> None:
        """After `on_train_begin` in a resumed run, once the `remembered` attributes are back."""

    def on_train_end(self, logs: Logs) -> None:
        """After the last epoch, with its logs."""

    def on_epoch_begin(self, epoch: int, logs: Logs) -> None:
        """Before each epoch, counted from 0."""

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        """After each epoch, with the loss and metrics; those of validation begin with `val_`."""

    def on_train_batch_begin(self, batch: int, logs: Logs) -> None:
        """Before each step, counted from 0 in each epoch."""
        self.on_batch_begin(batch, logs)

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        """After each step, with the epoch's loss so far."""
        self.on_batch_end(batch, logs)

    def on_batch_begin(self, batch: int, logs: Logs) -> None:
        """Keras's other name for `on_train_batch_begin`."""

    def on_batch_end(self, batch: int, logs: Logs) -> None:
        """Keras's other name for `on_train_batch_end`."""

    def on_test_begin(self, logs: Logs) -> None:
        """Before validation or `evaluate`."""

    def on_test_end(self, logs: Logs) -> None:
        """After validation or `evaluate`, with the scores."""

    def on_predict_begin(self, logs: Logs) -> None:
        """Before `predict`."""

    def on_predict_end(self, logs: Logs) -> None:
        """After `predict`."""

    def on_progress(self, steps_done: int) -> None:
        """Several times a second within an epoch. Unlike a batch hook, it costs no speed."""

    @property
    def wants_batches(self) -> bool:
        """Whether this callback needs to run at every step."""
        return any(
            hook in vars(self) or getattr(type(self), hook) is not getattr(Callback, hook)
            for hook in _BATCH_HOOKS
        )


class History(Callback):
    """What `fit` returns: `history[name]` has one value for each of the epochs in `epoch`."""

    def __init__(self) -> None:
        self.history: dict[str, list[Any]] = {}
        self.epoch: list[int] = []

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self.epoch.append(epoch)
        for name, value in logs.items():
            self.history.setdefault(name, []).append(value)


class LambdaCallback(Callback):
    """A callback from functions: `LambdaCallback(on_epoch_end=lambda epoch, logs: ...)`."""

    def __init__(self, **hooks: Callable[..., object] | None) -> None:
        known = [name for name in vars(Callback) if name.startswith("on_")]
        refuse_unknown("LambdaCallback", hooks, known)
        for name, function in hooks.items():
            if function is not None:
                setattr(self, name, function)


def flattened(given: Any) -> list[Callback]:
    """The callbacks in lists of any depth. None stands for no callback."""
    if isinstance(given, list | tuple):
        return [callback for each in given for callback in flattened(each)]
    if given is not None and not isinstance(given, Callback):
        raise SchussError(
            f"Callbacks must be instances of schuss.nn.callbacks.Callback, but one is {given!r}."
        )
    return [] if given is None else [given]


class CallbackList:
    """Calls each callback in turn. They share one `logs`, so later ones see what others add."""

    def __init__(self, callbacks: Any, model: Any, params: dict[str, Any]) -> None:
        self.callbacks = flattened(callbacks)
        for callback in self.callbacks:
            callback.set_model(model)
            callback.set_params(params)
        self.wants_batches = any(callback.wants_batches for callback in self.callbacks)
        involved = [n for n, each in enumerate(self.callbacks) if each.remembered or each.run_order]
        end = max(involved, default=0) + 1
        self.callbacks[:end] = sorted(self.callbacks[:end], key=lambda each: each.run_order)

    def remembering(self) -> dict[str, Callback]:
        """Those with something to remember, under names that another run would give them too."""
        chosen = [each for each in self.callbacks if each.remembered]
        names = numbered(f"{type(each).__name__} {getattr(each, 'monitor', '')}" for each in chosen)
        return dict(zip(names, chosen, strict=True))

    def call(self, hook: str, *arguments: Any) -> None:
        for callback in self.callbacks:
            getattr(callback, hook)(*arguments)
