"""Callbacks that steer a run: when it stops, and at what rate it learns."""

import inspect
import math
import sys
from collections.abc import Callable

import numpy as np

from schuss.errors import SchussError, did_you_mean
from schuss.nn.arguments import number
from schuss.nn.callbacks.base import Callback, Logs


class Monitor(Callback):
    """The base of callbacks that watch one score for improvement."""

    def __init__(self, monitor: str, mode: str, min_delta: float, verbose: int) -> None:
        if mode not in ("auto", "min", "max"):
            raise SchussError(f"mode must be 'auto', 'min' or 'max', not {mode!r}.")
        self.monitor = monitor
        self.mode = mode
        self.min_delta = abs(min_delta)
        self.verbose = verbose
        self.best: float | None = None

    def _score(self, epoch: int, logs: Logs) -> float | None:
        """The watched score, or None in an epoch that `validation_freq` leaves unvalidated."""
        if self.monitor in logs:
            return float(logs[self.monitor])
        validated = any(name.startswith("val_") for name in logs)
        hint = did_you_mean(self.monitor, logs)
        if self.monitor.startswith("val_") and not validated:
            if self.params.get("validates"):
                return None
            hint = " Give fit() validation_split or validation_data."
        raise SchussError(
            f"{type(self).__name__} watches {self.monitor!r}, but epoch {epoch + 1} has only "
            f"{', '.join(logs)}.{hint}"
        )

    def _improves(self, score: float, reference: float | None) -> bool:
        sign = 1 if self._higher_is_better() else -1
        if reference is None:
            return not math.isnan(score)
        return sign * (score - reference) > self.min_delta

    def _higher_is_better(self) -> bool:
        if self.mode != "auto":
            return self.mode == "max"
        directions = {metric.name: metric.higher_is_better for metric in self.model.metrics}
        higher = (directions | {"loss": False}).get(self.monitor.removeprefix("val_"))
        if higher is None:
            raise SchussError(
                f"{type(self).__name__} cannot tell whether {self.monitor!r} should rise or fall. "
                "Give mode='max' or mode='min'."
            )
        return higher

    def _say(self, message: str) -> None:
        if self.verbose:
            print(message, file=sys.stderr)


class EarlyStopping(Monitor):
    """Stop after `patience` epochs in which the watched score has not improved.

    Args:
        monitor: a key of the history, such as "val_loss".
        min_delta: the least change that counts as an improvement.
        mode: "min", "max", or "auto" to let the metric say which is better.
        baseline: a score that must be beaten too.
        restore_best_weights: end `fit` with the weights of the best epoch.
        start_from_epoch: the epochs to pass over first.
    """

    remembered = ("best", "best_epoch", "best_weights", "wait", "stopped_epoch")

    def __init__(
        self,
        monitor: str = "val_loss",
        min_delta: float = 0,
        patience: int = 0,
        verbose: int = 0,
        mode: str = "auto",
        baseline: float | None = None,
        restore_best_weights: bool = False,
        start_from_epoch: int = 0,
    ) -> None:
        super().__init__(monitor, mode, min_delta, verbose)
        self.patience = number("patience", patience)
        self.baseline = baseline
        self.restore_best_weights = restore_best_weights
        self.start_from_epoch = start_from_epoch
        self._reset()

    def _reset(self) -> None:
        self.best = None
        self.best_weights: list[np.ndarray] | None = None
        self.wait = self.best_epoch = self.stopped_epoch = 0

    def on_train_begin(self, logs: Logs) -> None:
        self._reset()

    def on_resume(self) -> None:
        if self.stopped_epoch and self.wait >= self.patience:
            self.model.stop_training = True

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        score = self._score(epoch, logs)
        if score is None or epoch < self.start_from_epoch:
            return
        self.wait += 1
        if self._improves(score, self.best):
            self.best, self.best_epoch = score, epoch
            if self.restore_best_weights:
                self.best_weights = self.model.get_weights()
            if self._improves(score, self.baseline):
                self.wait = 0
        elif self.wait >= self.patience and epoch > 0:
            self.stopped_epoch = epoch
            self.model.stop_training = True
            self._say(f"Epoch {epoch + 1}: stopping early")

    def on_train_end(self, logs: Logs) -> None:
        if self.best_weights is not None:
            self.model.set_weights(self.best_weights)
            self._say(f"Restored the weights of the best epoch, {self.best_epoch + 1}")


class ReduceLROnPlateau(Monitor):
    """Multiply the learning rate by `factor` after `patience` epochs without improvement.

    It then waits for `cooldown` epochs, and never goes below `min_lr`. `monitor`, `mode` and
    `min_delta` are as in `EarlyStopping`.
    """

    remembered = ("best", "wait", "cooldown_counter")

    def __init__(
        self,
        monitor: str = "val_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 0,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0.0,
    ) -> None:
        super().__init__(monitor, mode, min_delta, verbose)
        if not 0 < factor < 1:
            raise SchussError(f"factor must lie between 0 and 1, not {factor!r}.")
        self.factor = factor
        self.patience = number("patience", patience)
        self.cooldown = cooldown
        self.min_lr = min_lr

    def on_train_begin(self, logs: Logs) -> None:
        self.best = None
        self.wait = self.cooldown_counter = 0

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        rate = logs["learning_rate"] = float(self.model.optimizer.learning_rate)
        score = self._score(epoch, logs)
        if score is None:
            return
        self.cooldown_counter = max(self.cooldown_counter - 1, 0)
        if self._improves(score, self.best):
            self.best, self.wait = score, 0
        elif not self.cooldown_counter:
            self.wait += 1
            if self.wait >= self.patience and rate > self.min_lr:
                lowered = max(rate * self.factor, self.min_lr)
                self.model.optimizer.learning_rate = lowered
                self.wait, self.cooldown_counter = 0, self.cooldown
                self._say(f"Epoch {epoch + 1}: lowering the learning rate to {lowered:.4g}")


class LearningRateScheduler(Callback):
    """Set each epoch's rate to `schedule(epoch, rate)` or `schedule(epoch)`."""

    def __init__(self, schedule: Callable[..., float], verbose: int = 0) -> None:
        if not callable(schedule):
            raise SchussError(f"schedule must be a function of the epoch, not {schedule!r}.")
        self.schedule = schedule
        self.verbose = verbose

    def on_epoch_begin(self, epoch: int, logs: Logs) -> None:
        arguments: tuple[float, ...] = (epoch, float(self.model.optimizer.learning_rate))
        try:
            inspect.signature(self.schedule).bind(*arguments)
        except TypeError:
            arguments = arguments[:1]
        rate = np.asarray(self.schedule(*arguments)).item()
        self.model.optimizer.learning_rate = rate
        if self.verbose:
            print(f"Epoch {epoch + 1}: the learning rate is {rate:.4g}", file=sys.stderr)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        logs["learning_rate"] = float(self.model.optimizer.learning_rate)


class TerminateOnNaN(Callback):
    """Accepted for Keras programs. It has nothing to do: `fit` itself refuses a NaN loss."""
