"""The drift of the latest rows that a service has answered."""

import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.features.lookups import Labels, read_time, usable
from schuss.features.vocabulary import label_of
from schuss.model.drift.profile import Profile, Tally, holds_labels
from schuss.model.drift.verdict import Drift, judge

if TYPE_CHECKING:
    from schuss.model.inputs import Inputs

TypedRows = Sequence[Mapping[Any, Any]]

_MOST_WAITING = 256  # rows; counted together, each costs a fraction of what it would alone


class Window:
    """Counts rows as they come, from any thread, and forgets all but the latest.

    It holds two tallies. When the newer has `rows` rows the older is dropped, so that a long,
    quiet past cannot hide a change.
    """

    def __init__(self, profile: Profile, inputs: "Inputs", rows: int) -> None:
        self._profile, self._inputs, self._rows = profile, inputs, rows
        self._older = self._newer = profile.nothing
        self._waiting: list[Mapping[Any, Any]] = []
        self._outputs: list[np.ndarray] = []
        self._lock = threading.RLock()

    def add(self, rows: TypedRows, output: np.ndarray) -> None:
        """Note a few rows of typed cells, and the model's output for them."""
        with self._lock:
            self._waiting += rows
            self._outputs.append(output)
            if len(self._waiting) >= _MOST_WAITING:
                self._count_waiting()

    def count(self, rows: TypedRows, output: np.ndarray) -> Tally:
        """The tally of many rows, for `merge`. Other threads are not held up."""
        cells = {name: self._read(rows, name) for name in self._profile.columns}
        return self._profile.tally(self._inputs.target, cells, output)

    def merge(self, tally: Tally) -> None:
        with self._lock:
            self._newer += tally
            if self._newer.rows >= self._rows:
                self._older, self._newer = self._newer, self._profile.nothing

    def drift(self) -> Drift:
        with self._lock:
            self._count_waiting()
            tally = self._older + self._newer
        return judge(self._profile, tally, self._inputs.target)

    def _count_waiting(self) -> None:
        rows, outputs, self._waiting, self._outputs = self._waiting, self._outputs, [], []
        if rows:
            self.merge(self.count(rows, np.concatenate(outputs)))

    def _read(self, rows: TypedRows, name: str) -> np.ndarray | Labels:
        cells = [row[name] for row in rows]
        if holds_labels(self._inputs, name):
            labels = Labels.of(cells)
            return Labels([*map(label_of, labels.distinct)], labels.index)
        if self._inputs.schema[name].kind == "date":
            return np.array([*map(read_time, cells)])
        return usable(np.array(cells, np.float64))
