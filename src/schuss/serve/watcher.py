"""The model that is being served, and its replacement when the file changes."""

import contextlib
import gc
import hashlib
import logging
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from timeit import repeat
from typing import Self

import numpy as np

from schuss.errors import SchussError
from schuss.model.drift.window import Window
from schuss.model.fitted import Model, load
from schuss.serve.openapi import example_row

log = logging.getLogger("schuss")

_POLL_SECONDS = 0.25
_QUICK_SECONDS, _MOST_QUICK_ROWS = 0.005, 128
_WARM_UP_RUNS = 3


@dataclass(frozen=True)
class LoadedModel:
    """A model that is ready to answer. A request keeps to the one that it began with."""

    model: Model
    version: str  # the start of its file's SHA-256
    quick_rows: int  # how many it answers in less time than other requests would mind waiting
    window: Window | None

    @classmethod
    def load(cls, path: Path, drift_window: int) -> Self:
        model = load(path)
        if not isinstance(model, Model):
            raise SchussError(f"{path} holds no model that predicts a column of a table.")
        with path.open("rb") as file:
            version = hashlib.file_digest(file, "sha256").hexdigest()[:12]
        window = Window(model.profile, model.inputs, drift_window) if model.profile else None
        return cls(model, version, _warm_up(model), window)


class ModelWatcher:
    """`current` is the last sound model that the file has held."""

    def __init__(self, path: str | os.PathLike[str], drift_window: int) -> None:
        self._path, self._drift_window = Path(path).expanduser(), drift_window
        while (loaded := self._load()) is None:
            pass
        self.current, self._seen = loaded, self._tried
        self.reloads = self.failed_reloads = 0
        self.is_stale = False  # whether the file now holds something else, that was refused

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        stopped = threading.Event()

        def watch() -> None:
            while not stopped.wait(_POLL_SECONDS):
                self.poll()

        threading.Thread(target=watch, name="schuss-reload", daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    def poll(self) -> None:
        """Load the file if it has changed, and has then stood still since the last poll."""
        before, self._seen = self._seen, self._stamp()
        if self._seen != before or self._seen == self._tried:
            return
        try:
            fresh = self._load()
        except Exception as error:  # whatever is wrong with the new file, the old model serves on
            self.failed_reloads, self.is_stale = self.failed_reloads + 1, True
            log.warning("Still serving model %s. %s", self.current.version, error)
            return
        if fresh is None:
            return
        self.is_stale = False
        if fresh.version != self.current.version:
            self.current, self.reloads = fresh, self.reloads + 1
            log.info("Now serving model %s.", fresh.version)
        del fresh
        gc.collect()  # the model that is no longer used may hold cycles, and large arrays

    def _load(self) -> LoadedModel | None:
        """None if the file changed meanwhile, since the model and its version may then differ."""
        self._tried = self._stamp()
        loaded = LoadedModel.load(self._path, self._drift_window)
        return loaded if self._stamp() == self._tried else None

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _warm_up(model: Model) -> int:
    """Load or compile what each kind of request needs. Gives the most rows that are quick."""
    rows = [example_row(model)]
    try:
        one, many = (
            min(repeat(partial(model.predict_rows, rows * count), number=1, repeat=_WARM_UP_RUNS))
            for count in (1, _MOST_QUICK_ROWS)
        )
    except SchussError:  # only the made-up row was refused; real ones then go to a thread
        return 0
    for choice in ({"reasons": 1}, {"interval": 0.5}):
        with contextlib.suppress(SchussError):  # not every model offers both
            model.predict_rows(rows, **choice)
    return int(np.interp(_QUICK_SECONDS, [one, max(one, many)], [1, _MOST_QUICK_ROWS], left=0))
