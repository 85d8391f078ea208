"""Callbacks that report on a run: to the terminal, a CSV file or TensorBoard."""

import csv
import os
import sys
import time
from pathlib import Path
from typing import Any

from schuss import storage
from schuss.errors import SchussError, import_extra
from schuss.nn.callbacks.base import Callback, Logs
from schuss.nn.callbacks.checkpoints import prepare_to_write

_BAR_WIDTH = 20


class ProgbarLogger(Callback):
    """A line an epoch on standard error; in a terminal, also a bar unless `verbose` is 2."""

    def on_epoch_begin(self, epoch: int, logs: Logs) -> None:
        self._title = f"Epoch {epoch + 1}/{self.params.get('epochs')}"
        self._started = time.perf_counter()
        self._drawn = 0

    def on_progress(self, steps_done: int) -> None:
        if self.params.get("verbose") == 2 or not steps_done or not sys.stderr.isatty():
            return
        line = f"{self._title}  step {steps_done}"
        if steps := self.params.get("steps"):
            bar = "=" * (_BAR_WIDTH * steps_done // steps)
            left = (time.perf_counter() - self._started) * (steps / steps_done - 1)
            line += f"/{steps} [{bar:{_BAR_WIDTH}}] {_duration(left)} left"
        self._draw(line, end="")

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        scores = [f"{name}: {_rounded(value)}" for name, value in logs.items()]
        took = _duration(time.perf_counter() - self._started)
        self._draw(" - ".join([self._title, took, *scores]), end="\n")

    def _draw(self, line: str, end: str) -> None:
        start = "\r" if self._drawn else ""
        print(start + line.ljust(self._drawn), end=end, file=sys.stderr, flush=True)
        self._drawn = len(line)


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f}ms" if seconds < 1 else f"{seconds:.1f}s"


def _rounded(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.4e}" if 0 < abs(value) < 1e-3 else f"{value:.4f}"


class CSVLogger(Callback):
    """A row of scores an epoch. A score that an epoch lacks is left empty."""

    def __init__(
        self, filename: str | os.PathLike[str], separator: str = ",", append: bool = False
    ) -> None:
        self.filename = storage.as_path(filename)
        self.separator = separator
        self.append = append

    def on_train_begin(self, logs: Logs) -> None:
        prepare_to_write(self.filename)
        continues = self.append and self.filename.exists()
        self._columns, self._rows = self._read() if continues else ([], [])
        self._is_started = False

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        row = {"epoch": epoch} | dict(sorted(logs.items()))
        new = [name for name in row if name not in self._columns]
        if new or not self._is_started:
            self._columns += new
            header = {name: name for name in self._columns}
            with storage.atomic_write(self.filename) as temporary:
                self._write(temporary, "w", [header, *self._rows])
            self._is_started = True
        self._rows.append(row)
        self._write(self.filename, "a", [row])

    def _read(self) -> tuple[list[str], list[Logs]]:
        with self.filename.open(newline="", encoding="utf-8-sig", errors="surrogateescape") as file:
            reader = csv.DictReader(file, delimiter=self.separator, skipinitialspace=True)
            columns, rows = list(reader.fieldnames or ()), list(reader)
        is_table = len(set(columns)) == len(columns) and not any(None in row for row in rows)
        if (columns or rows) and not ("epoch" in columns and is_table):
            raise SchussError(
                f"Cannot add to {self.filename}: it is not a training log with the separator "
                f"{self.separator!r}. Choose another file."
            )
        return columns, rows

    def _write(self, path: Path, mode: str, rows: list[Logs]) -> None:
        with path.open(mode, newline="", encoding="utf-8", errors="surrogateescape") as file:
            csv.DictWriter(file, self._columns, delimiter=self.separator).writerows(rows)


class TensorBoard(Callback):
    """Each epoch's scores in `log_dir`/train and `log_dir`/validation, as Keras lays them out.

    With `histogram_freq=n`, also a histogram of each weight array every n epochs. Keras's options
    for graphs, images, profiles and embeddings are accepted and write nothing.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str] = "logs",
        histogram_freq: int = 0,
        write_graph: bool = True,
        write_images: bool = False,
        write_steps_per_second: bool = False,
        update_freq: str | int = "epoch",
        profile_batch: object = 0,
        embeddings_freq: int = 0,
        embeddings_metadata: object = None,
    ) -> None:
        self.log_dir = storage.as_path(log_dir or ".")
        self.histogram_freq = histogram_freq
        self._writers: dict[str, Any] = {}

    def on_train_begin(self, logs: Logs) -> None:
        self._close()  # whatever an interrupted run left open
        self._writer("train")

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        scores = {"learning_rate": float(self.model.optimizer.learning_rate)} | logs
        for name, value in scores.items():
            writer = self._writer("validation" if name.startswith("val_") else "train")
            writer.add_scalar(f"epoch_{name.removeprefix('val_')}", value, epoch)
        if self.histogram_freq and epoch % self.histogram_freq == 0:
            for name, weights in self.model.named_weights().items():
                self._writer("train").add_histogram(f"{name}/histogram", weights, epoch, bins=30)

    def on_train_end(self, logs: Logs) -> None:
        self._close()

    def _writer(self, run: str) -> Any:
        if run not in self._writers:
            library = import_extra("tensorboardX", "tensorboard")
            prepare_to_write(self.log_dir / run / "events")
            # The library names a file by the second, so a quick second fit would overwrite it.
            suffix = f".{time.time_ns()}"
            # Its `flush` does not wait for its queue, so its own timer has to do the flushing.
            self._writers[run] = library.SummaryWriter(
                str(self.log_dir / run), flush_secs=1, filename_suffix=suffix
            )
        return self._writers[run]

    def _close(self) -> None:
        while self._writers:
            self._writers.popitem()[1].close()
