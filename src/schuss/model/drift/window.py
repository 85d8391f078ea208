"""The drift of the latest rows that a service has answered."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.features.dates import microseconds
from schuss.features.lookups import Labels, usable
from schuss.features.vocabulary import label_of
from schuss.model.drift.profile import Profile, Tally, holds_labels
from schuss.model.drift.verdict import Drift, judge

if TYPE_CHECKING:
    from schuss.model.inputs import Inputs

TypedRows = Sequence[Mapping[Any, Any]]

# Counted together, a row costs a fraction of what it would alone.
_MOST_WAITING_CALLS, _MOST_WAITING_ROWS = 256, 1_000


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
        self._steps: Iterator[None] = iter(())  # that remain of the latest count
        # Kept until more rows come, since a monitor asks often and a wide table takes seconds.
        self._verdict = lru_cache(1)(lambda old, new: judge(profile, old + new, inputs.target))
        self._lock = threading.RLock()

    def add(self, rows: TypedRows, output: np.ndarray) -> None:
        """Note a few rows of typed cells, and the model's output for them.

        Earlier rows are counted a step in each call, so that no one request waits for all of it.
        """
        with self._lock:
            next(self._steps, None)
            self._waiting += rows
            self._outputs.append(output)
            is_full = len(self._waiting) >= min(_MOST_WAITING_ROWS, self._rows // 4)
            if is_full or len(self._outputs) >= _MOST_WAITING_CALLS:
                self._start_counting()

    def count(self, rows: TypedRows, output: np.ndarray) -> Tally:
        """The tally of many rows, for `merge`. Other threads are not held up."""
        cells = dict(chain.from_iterable(self._columns(rows)))
        return self._profile.tally(self._inputs.target, cells, output)

    def merge(self, tally: Tally) -> None:
        with self._lock:
            self._newer += tally
            if self._newer.rows >= self._rows:
                self._older, self._newer = self._newer, self._profile.nothing

    def drift(self) -> Drift:
        with self._lock:
            self._start_counting()
            self._finish_counting()
            older, newer = self._older, self._newer
        return self._verdict(older, newer)

    def _start_counting(self) -> None:
        self._finish_counting()
        rows, outputs, self._waiting, self._outputs = self._waiting, self._outputs, [], []
        if rows:
            self._steps = self._count_in_steps(rows, np.concatenate(outputs))

    def _finish_counting(self) -> None:
        for _ in self._steps:
            pass

    def _count_in_steps(self, rows: TypedRows, output: np.ndarray) -> Iterator[None]:
        cells: dict[str, Any] = {}
        for some in self._columns(rows):
            cells.update(some)
            yield
        self.merge(self._profile.tally(self._inputs.target, cells, output))

    def _columns(self, rows: TypedRows) -> Iterator[Iterable[tuple[str, Any]]]:
        """Names and cells: of all the numbers together, then of each other column."""
        schema, names = self._inputs.schema, self._profile.columns
        numeric = [name for name in names if schema[name].kind == "number"]
        yield zip(numeric, _numbers(rows, numeric), strict=True)
        for name in names:
            if holds_labels(self._inputs, name):
                yield [(name, _labels(rows, name))]
            elif schema[name].kind == "date":
                yield [(name, _times(rows, name))]


def _numbers(rows: TypedRows, names: Sequence[str]) -> np.ndarray:
    """Of shape (names, rows), with NaN for None. One pass along each row is the quickest."""
    cells = map(itemgetter(*names), rows) if names else ()
    flat = np.fromiter(chain.from_iterable(cells) if len(names) > 1 else cells, np.float64)
    return usable(flat).reshape(len(rows), len(names)).T


def _labels(rows: TypedRows, name: str) -> Labels:
    """In no set order, since they are only counted."""
    counts = Counter(map(itemgetter(name), rows))
    return Labels([*map(label_of, counts)], np.arange(len(counts)).repeat([*counts.values()]))


def _times(rows: TypedRows, name: str) -> np.ndarray:
    return np.array([np.nan if row[name] is None else microseconds(row[name]) for row in rows])
