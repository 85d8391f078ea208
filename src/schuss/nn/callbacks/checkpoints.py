"""Callbacks that save the model as it trains."""

import os
from pathlib import Path

from schuss import storage
from schuss.errors import SchussError
from schuss.nn.callbacks.base import Callback, Logs
from schuss.nn.callbacks.control import Monitor


class ModelCheckpoint(Monitor):
    """Save the model, with its optimiser and random state, after each epoch.

    Args:
        filepath: may name the epoch and any score: "net-{epoch:02d}-{val_loss:.3f}.schuss".
        save_best_only: save only when `monitor` improves; `mode` is as in `EarlyStopping`.
        save_weights_only: leave out the optimiser, so that training cannot resume exactly.
        save_freq: "epoch", or a number of steps.
        initial_value_threshold: the score that the first save must beat.
    """

    remembered = ("best",)

    def __init__(
        self,
        filepath: str | os.PathLike[str],
        monitor: str = "val_loss",
        verbose: int = 0,
        save_best_only: bool = False,
        save_weights_only: bool = False,
        mode: str = "auto",
        save_freq: str | int = "epoch",
        initial_value_threshold: float | None = None,
    ) -> None:
        super().__init__(monitor, mode, 0, verbose)
        if save_freq != "epoch" and not (isinstance(save_freq, int) and save_freq > 0):
            raise SchussError(f"save_freq must be 'epoch' or a number of steps, not {save_freq!r}.")
        if save_freq != "epoch" and save_best_only and monitor != "loss":
            raise SchussError(
                f"Only the loss is known within an epoch, so save_freq={save_freq} cannot watch "
                f"{monitor!r}. Use save_freq='epoch'."
            )
        self.filepath = str(storage.as_path(filepath))
        self.save_best_only = save_best_only
        self.save_weights_only = save_weights_only
        self.save_freq = save_freq
        self.best = initial_value_threshold
        self.run_order = 1 if save_best_only else 2
        self._epoch = self._steps_unsaved = 0

    @property
    def wants_batches(self) -> bool:
        return self.save_freq != "epoch"

    def on_train_begin(self, logs: Logs) -> None:
        if "{" not in str(Path(self.filepath).parent):
            prepare_to_write(Path(self.filepath))

    def on_epoch_begin(self, epoch: int, logs: Logs) -> None:
        self._epoch = epoch

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        self._steps_unsaved += 1
        if self._steps_unsaved == self.save_freq:
            self._steps_unsaved = 0
            self._save(logs | {"batch": batch + 1})

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if self.save_freq == "epoch":
            self._save(logs)

    def _save(self, logs: Logs) -> None:
        if self.save_best_only:
            score = self._score(self._epoch, logs)
            if score is None or not self._improves(score, self.best):
                return
            self.best = score
        fields = logs | {"epoch": self._epoch + 1}
        try:
            path = Path(self.filepath.format(**fields))
        except (LookupError, ValueError) as error:
            raise SchussError(
                f"Cannot fill in the checkpoint's name {self.filepath!r} ({error}). "
                f"It can use: {', '.join(fields)}."
            ) from error
        prepare_to_write(path)
        (self.model.save_weights if self.save_weights_only else self.model.save)(path)
        self._say(f"Epoch {self._epoch + 1}: saved {path}")


class BackupAndRestore(Callback):
    """Make `fit` go on from its last whole epoch when an interrupted program is run again."""

    run_order = 2

    def __init__(
        self, backup_dir: str | os.PathLike[str], *, delete_checkpoint: bool = True
    ) -> None:
        self.path = storage.as_path(backup_dir or ".") / "backup.schuss"
        self.delete_checkpoint = delete_checkpoint

    def on_train_begin(self, logs: Logs) -> None:
        prepare_to_write(self.path)
        if self.path.exists():
            self.model.resume(self.path)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self.model.save(self.path)

    def on_train_end(self, logs: Logs) -> None:
        if self.delete_checkpoint:
            self.path.unlink(missing_ok=True)


def prepare_to_write(path: Path) -> None:
    """Make the folder for a file, and refuse now if the file cannot be written."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SchussError(f"Cannot make the folder {path.parent}: {error.strerror}.") from error
    storage.check_writable(path)
