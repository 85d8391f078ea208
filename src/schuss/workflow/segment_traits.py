"""What sets each segment apart, in the columns and units of the user's table."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from schuss.features.dates import DAY, show_date
from schuss.features.lookups import read_labels
from schuss.features.outliers import inliers
from schuss.features.statistics import Distribution
from schuss.model.segments import Segment, Trait
from schuss.workflow.column_summary import as_numbers

_MOST_TRAITS = 5
_LEAST_STRENGTH = 0.4  # standard deviations between a segment's mean, or share, and the table's
_FEW_VALUES, _MOSTLY = 8, 0.6

Found = Iterator[tuple[int, float, Trait]]  # each with its segment and its strength


def describe_segments(frame: pl.DataFrame, labels: np.ndarray) -> tuple[Segment, ...]:
    """`labels` count from 0, and leave none out."""
    sizes = np.bincount(labels)
    traits: list[list[tuple[float, Trait]]] = [[] for _ in sizes]
    for column in frame:
        # One for each segment. A typical value says more than a mean does, so it comes last.
        found = {at: (s, t) for at, s, t in _traits(column, labels) if s >= _LEAST_STRENGTH}
        for at, pair in found.items():
            traits[at].append(pair)

    def strongest(at: int) -> tuple[Trait, ...]:
        return tuple(trait for _, trait in sorted(traits[at], key=lambda p: -p[0])[:_MOST_TRAITS])

    return tuple(
        Segment(at + 1, size, size / len(labels), strongest(at))
        for at, size in enumerate(sizes.tolist())
    )


def _traits(column: pl.Series, labels: np.ndarray) -> Found:
    if (numbers := as_numbers(column)) is None:
        yield from _typical_values(column, labels)
        return
    is_date, values = column.dtype.is_temporal(), Distribution.of(numbers).values
    tame = inliers(values)
    if len(tame) > 1:
        is_tame = (tame[0] <= numbers) & (numbers <= tame[-1])
        rows = slice(None) if is_tame.all() else is_tame
        yield from _means(column.name, numbers[rows], labels[rows], is_date)
    if not is_date and (len(values) <= _FEW_VALUES or len(tame) < len(values)):
        yield from _typical_values(column, labels)
    elif (is_gap := np.isnan(numbers)).any():
        yield from _shares(column.name, "missing", is_gap, labels)


def _means(name: str, numbers: np.ndarray, labels: np.ndarray, is_date: bool) -> Found:
    def shown(mean: float) -> str:
        if is_date:
            return f"mean {show_date(mean - mean % (DAY if spread > DAY else 1e6))}"
        return f"mean {mean:,.0f}" if 1000 <= abs(mean) < 1e15 else f"mean {mean:.3g}"

    if not (spread := numbers.std()):
        return
    overall, counts, sums = numbers.mean(), np.bincount(labels), np.bincount(labels, numbers)
    for at in np.flatnonzero(counts).tolist():
        mean = sums[at] / counts[at]
        words = (("early", "late") if is_date else ("low", "high"))[int(mean > overall)]
        yield at, abs(mean - overall) / spread, Trait(name, words, shown(mean), shown(overall))


def _typical_values(column: pl.Series, labels: np.ndarray) -> Found:
    values = read_labels(column)
    pairs, counts = np.unique(labels * len(values.distinct) + values.index, return_counts=True)
    segments, levels = np.divmod(pairs, len(values.distinct))
    for level in np.unique(levels[counts >= _MOSTLY * np.bincount(labels)[segments]]):
        value = values.distinct[level]
        holds = values.index == level
        yield from _shares(column.name, "missing" if value is None else value, holds, labels)


def _shares(name: str, value: str, holds: np.ndarray, labels: np.ndarray) -> Found:
    shares, overall = np.bincount(labels, holds) / np.bincount(labels), holds.mean()
    for at in np.flatnonzero((shares >= _MOSTLY) & (shares > overall)).tolist():
        strength = (shares[at] - overall) / np.sqrt(overall * (1 - overall))
        yield at, strength, Trait(name, f"mostly {value}", f"{shares[at]:.0%}", f"{overall:.0%}")
