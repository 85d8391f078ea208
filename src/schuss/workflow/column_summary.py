"""One column at a glance: its range, its histogram, and how the target varies with it."""

import math
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from schuss.features import Decision
from schuss.features.dates import DAY, show_date
from schuss.features.lookups import read_labels, read_number, read_time
from schuss.features.statistics import Distribution
from schuss.model.explanations.origins import shown
from schuss.text import figure

_BINS, _MOST_LEVELS = 20, 12
_MOST_GROUPS = 4096  # of levels, for a column's strength
_OUTER_SHARE = 0.005  # of the rows may be outliers, at each end
WIDEST_RANGE = 36  # letters
_OTHER = "(other)"


class Totals(NamedTuple):
    """What is known of all of a column's rows, however many chunks they come in."""

    gaps: int = 0
    total: float = 0.0
    low: float = math.inf
    high: float = -math.inf

    def plus(self, cells: pl.Series) -> "Totals":
        if (numbers := as_numbers(cells)) is None:
            return self._replace(gaps=self.gaps + cells.null_count())
        known = numbers[numbers == numbers]
        return Totals(
            self.gaps + len(numbers) - len(known),
            self.total + float(known.sum()),
            float(known.min(initial=self.low)),
            float(known.max(initial=self.high)),
        )


class Outcomes(NamedTuple):
    """The target of the labelled rows: numbers, or places among the sorted classes."""

    rows: np.ndarray | slice
    values: np.ndarray
    classes: int

    def means(self, groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows of each group, and their (groups, outputs) mean or shares of the classes."""
        groups = groups[self.rows]
        if self.classes:
            sums = np.bincount(groups * self.classes + self.values, None, count * self.classes)
        else:
            sums = np.bincount(groups, self.values, count)
        rows = np.bincount(groups, None, count)
        return rows, sums.reshape(count, -1) / np.where(rows, rows, np.nan)[:, None]

    def strength(self, groups: np.ndarray) -> float:
        """The share of the variance that goes when each row is told by the others in its group."""
        rows, means = self.means(groups, int(groups.max()) + 1)
        if self.classes:
            within = rows * (1 - np.square(means).sum(axis=1))
        else:
            own = groups[self.rows]
            within = np.bincount(own, np.square(self.values - means[own, 0]), len(rows))
        rows, means, within = rows[rows > 0], means[rows > 0], within[rows > 0]
        between = rows * np.square(means - rows @ means / rows.sum()).sum(axis=1)
        errors = np.where(rows > 1, within * (rows / np.maximum(rows - 1, 1)) ** 2, between)
        total = within.sum() + between.sum()
        return float(max(1 - errors.sum() / total, 0)) if total else 0.0


@dataclass(frozen=True, eq=False)
class ColumnSummary:
    """One column of a `Description`."""

    column: str
    type: str
    gaps: int
    distinct: int
    low: float | date | None
    high: float | date | None
    mean: float | date | None
    median: float | date | None
    range: str
    edges: np.ndarray | None  # of the bins, of which the outer two also hold far outliers
    levels: tuple[str, ...]  # the bins, if there are no edges
    counts: np.ndarray
    target_means: np.ndarray | None  # (bins,), or (bins, classes) shares
    strength: float | None  # the share of the target's variance that the column alone explains
    used: bool
    decision: str

    @classmethod
    def of(
        cls,
        cells: pl.Series,
        kind: str,
        totals: Totals,
        rows: int,
        outcomes: Outcomes | None,
        decision: Decision,
    ) -> Self:
        """`cells` may be a sample of the `rows` rows."""
        numbers, edges = as_numbers(cells), None
        figures: list[Any] = [None] * 4
        if numbers is None:
            groups, names = _commonest_first(cells)
            distinct, shown_count = len(names), _MOST_LEVELS - (len(names) > _MOST_LEVELS)
            levels = (*map(shown, names[:shown_count]), *[_OTHER] * (distinct > shown_count))
            bins, groups = np.minimum(groups, len(levels)), np.minimum(groups, _MOST_GROUPS)
            span = _some_levels(levels, distinct, is_sample=len(cells) < rows)
        else:
            seen, is_known, span = Distribution.of(numbers), numbers == numbers, ""
            distinct, show = len(seen.values), show_date if kind == "date" else shown
            if distinct > _MOST_LEVELS:
                edges, levels = _edges(seen, DAY if kind == "date" else 1), ()
                bins = is_known * (1 + edges[1:-1].searchsorted(numbers, "right"))
            else:
                levels = tuple(map(show, seen.values.tolist()))
                bins = is_known * (1 + seen.values.searchsorted(numbers))
            groups = bins
            if outcomes is not None and edges is not None:
                cuts = np.array(seen.equal_cuts(_BINS))
                groups = is_known * (1 + cuts.searchsorted(numbers, "right"))
            if distinct:
                mean = totals.total / (rows - totals.gaps)
                figures = [totals.low, totals.high, mean, seen.typical("median")]
                span = _span(totals.low, totals.high, kind == "date")
            if kind == "date":
                figures = [each if each is None else _as_date(each, cells) for each in figures]
                edges = edges if edges is None else edges.astype(np.int64).view("datetime64[us]")
        size = 1 + (len(levels) if edges is None else len(edges) - 1)  # gaps come first
        means = strength = None
        if outcomes is not None:
            means, strength = outcomes.means(bins, size)[1][1:], outcomes.strength(groups)
            means = means if outcomes.classes else means[:, 0]
        low, high, mean, median = figures
        return cls(
            column=cells.name,
            type=kind,
            gaps=totals.gaps,
            distinct=distinct,
            low=low,
            high=high,
            mean=mean,
            median=median,
            range=span,
            edges=edges,
            levels=levels,
            counts=np.bincount(bins, None, size)[1:],
            target_means=means,
            strength=strength,
            used=decision.used,
            decision=decision.text,
        )

    def to_dict(self) -> dict[str, Any]:
        """In plain values, with dates as text."""

        def plain(value: Any) -> Any:
            if isinstance(value, np.ndarray | tuple | list):
                return [*map(plain, value.tolist() if isinstance(value, np.ndarray) else value)]
            return value.isoformat() if isinstance(value, date) else value

        return {name: plain(value) for name, value in vars(self).items()}


def as_numbers(cells: pl.Series) -> np.ndarray | None:
    """Numbers and dates as features read them, with NaN for a gap or an infinity."""
    if cells.dtype.is_temporal():
        return read_time(cells)
    return read_number(cells) if cells.dtype.is_numeric() else None


def _commonest_first(cells: pl.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's level, counted from 1 with 0 for a gap, and the levels."""
    labels = read_labels(cells)
    counts = np.bincount(labels.index)
    order = [
        at for at in np.argsort(-counts, kind="stable").tolist() if labels.distinct[at] is not None
    ]
    codes = np.zeros(len(counts), np.intp)
    codes[order] = np.arange(1, len(order) + 1)
    return codes[labels.index], [labels.distinct[at] for at in order]


def _edges(seen: Distribution, unit: float) -> np.ndarray:
    """Equal bins that leave out far outliers, and that hold equally many whole units."""
    low, high = seen.values[[0, -1]]
    inner_low, inner_high = seen.quantiles([_OUTER_SHARE, 1 - _OUTER_SHARE])
    if reach := (inner_high - inner_low) / 2:
        low = low if low > inner_low - reach else seen.values[seen.values >= inner_low][0]
        high = high if high < inner_high + reach else seen.values[seen.values >= inner_high][0]
    if (seen.values % unit).any():
        return np.linspace(low, high, _BINS + 1)
    units = (high - low) / unit + 1
    width = math.ceil(units / _BINS)
    return low + unit * (float(width) * np.arange(math.ceil(units / width) + 1) - 0.5)


def _some_levels(levels: tuple[str, ...], distinct: int, is_sample: bool) -> str:
    """With as many whole examples as fit."""
    if distinct <= 2:
        return ", ".join(levels)
    count = f"{distinct:,}{'+' * is_sample} levels"
    texts = (f"{count}: {', '.join(levels[:examples])}, ..." for examples in (2, 1))
    return next((text for text in texts if len(text) <= WIDEST_RANGE), count)


def _span(low: float, high: float, is_date: bool) -> str:
    if not is_date:
        return " to ".join(map(_short, sorted({low, high})))
    if high - low > DAY:
        low, high = low - low % DAY, high - high % DAY
    return " to ".join(map(show_date, sorted({low, high})))


def _short(value: float) -> str:
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else figure(value)


def _as_date(time: float, cells: pl.Series) -> date:
    moment: datetime = np.datetime64(round(time), "us").item()
    return moment.date() if cells.dtype == pl.Date else moment
