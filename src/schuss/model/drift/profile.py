"""What a model remembers of its training rows, and new rows counted in the same way."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from schuss.features.dates import DATE_PARTS, DAY
from schuss.features.lookups import Labels, changes, read_labels, read_number, read_time, usable
from schuss.features.vocabulary import label_of
from schuss.metrics import SMALLEST_PROBABILITY
from schuss.model.drift import time_columns
from schuss.model.drift.bins import (
    KINDS,
    Bins,
    Calendar,
    Categories,
    Clock,
    Numbers,
    largest_change,
)
from schuss.sampling import sample_indices

if TYPE_CHECKING:
    import polars as pl

    from schuss.model.inputs import Inputs
    from schuss.model.target import Target

Cells = np.ndarray | Labels  # a column as `features.lookups` reads it

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 20_000, 2_000, 1_000_000  # that are sampled
_ROWS_OF_A_SAFE_LEVEL = 5  # among texts that may be people's own words
_MONTHS = 13  # 0 is for rows with no date
_MOST_EXAMPLES = 10


@dataclass(frozen=True, eq=False)
class Histogram:
    """Bins, and the rows in each."""

    bins: Bins
    counts: np.ndarray  # (months or 1, bins)
    # Likewise for the held-out rows and the whole table: those of the two that are unlike these.
    unlearned: tuple[np.ndarray, ...] = ()

    @classmethod
    def of(cls, bins: Bins, cells: Any, months: np.ndarray | None = None) -> Self:
        if months is None:
            return cls(bins, _count(bins, cells)[None])
        counts = np.bincount(months * bins.size + bins.places(cells), None, _MONTHS * bins.size)
        return cls(bins, counts.reshape(_MONTHS, -1))

    @cached_property
    def total(self) -> np.ndarray:
        return self.counts.sum(axis=0)

    def to_state(self) -> dict[str, Any]:
        bins = {field.name: getattr(self.bins, field.name) for field in fields(self.bins)}
        unlearned = [counts.tolist() for counts in self.unlearned]
        return {
            "kind": self.bins.kind,
            **bins,
            "counts": self.counts.tolist(),
            "unlearned": unlearned,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], lines: int = 1) -> Self:
        bins = KINDS[state["kind"]].from_state(state)
        counts = np.array([state["counts"], *state["unlearned"]], np.int64)
        if not (
            counts.shape[1:] == (lines, bins.size)
            and 0 <= counts.min() <= counts.max() < 2**31
            and not (isinstance(bins, Numbers) and not bins.quantiles and counts[..., :-1].any())
        ):
            raise ValueError("the profile's counts do not match its bins")
        return cls(bins, counts[0], tuple(counts[1:]))


@dataclass(frozen=True, eq=False)
class Tally:
    """New rows, counted in a profile's bins. Tallies add up, and their size is fixed."""

    rows: int
    columns: np.ndarray  # the bins of all columns, end to end
    months: np.ndarray
    predictions: np.ndarray
    losses: np.ndarray  # of the labelled rows
    total_loss: float = 0.0
    examples: Mapping[str, Counter[str]] = field(default_factory=dict)  # of new categories

    def __add__(self, other: Self) -> Self:
        examples = {**self.examples}
        for name, found in other.examples.items():
            examples[name] = _commonest(found + examples.get(name, Counter()))
        return type(self)(
            self.rows + other.rows,
            self.columns + other.columns,
            self.months + other.months,
            self.predictions + other.predictions,
            self.losses + other.losses,
            self.total_loss + other.total_loss,
            examples,
        )


@dataclass(frozen=True, eq=False)
class Profile:
    """Histograms of a sample of the training rows, and of predictions and losses on other rows."""

    columns: dict[str, Histogram]
    season: str | None  # the date column by whose month the columns are counted
    predictions: Histogram
    losses: Histogram
    mean_loss: float
    like_new_rows: bool  # whether those predictions are distributed as fresh rows' would be

    @classmethod
    def fit(
        cls,
        inputs: "Inputs",
        frame: "pl.DataFrame",
        rows: np.ndarray,
        output: np.ndarray | None,
        truth: np.ndarray | None,
        *,
        like_new_rows: bool = False,
        time: str | None = None,
    ) -> Self:
        """From the rising `rows` of a typed table, and the output for rows that were not learned.

        `time` is a column that is known to tell the time.
        """
        encoder = inputs.encoder
        names = [name for name in encoder.inputs if name not in encoder.optional_inputs]
        most = min(max(_MOST_CELLS // max(len(names), 1), _FEWEST_ROWS), _MOST_ROWS)
        sample = frame[names][rows[sample_indices(len(rows), most)]] if names else frame
        clocks = {time, *(step.args[0].time for step in encoder.steps if step.op == "history")}
        cells = {name: read_cells(inputs, sample[name]) for name in names}
        labelled = {step.inputs[0] for step in encoder.steps if step.op == "read_labels"}
        labelled -= {step.inputs[0] for step in encoder.steps if step.op == "read_number"}
        bins: dict[str, Bins] = {}
        for name in names:
            bins[name] = _choose_bins(inputs, name, cells[name], name in clocks)
            if name in labelled and isinstance(bins[name], Numbers):  # such as a store's number
                cells[name] = _as_labels(cells[name])
                bins[name] = Categories.fit(cells[name])
        season = next((name for name in names if _covers_a_year(bins[name])), None)
        months = None if season is None else _months(cells[season])
        columns = {name: Histogram.of(bins[name], cells[name], months) for name in names}

        target = inputs.target
        if output is None or truth is None:
            output, truth = np.zeros((0, len(target.classes)) if target.classes else 0), np.zeros(0)
        if frame.height > len(rows) + like_new_rows * len(output):
            for name, wider, counts in _unlearned(inputs, columns, season, frame, rows, most):
                columns[name] = replace(Histogram.of(wider, cells[name], months), unlearned=counts)
        chosen = sample_indices(len(output), _MOST_ROWS)
        predicted = _predicted(target, output[chosen])
        losses = _losses(output[chosen], truth[chosen])
        kind: Any = Categories if isinstance(predicted, Labels) else Numbers
        return cls(
            columns,
            season,
            Histogram.of(kind.fit(predicted), predicted),
            Histogram.of(Numbers.fit(losses), losses),
            float(losses.mean()) if len(losses) else 0.0,
            like_new_rows and not any(each.unlearned for each in columns.values()),
        )

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each column's bins lie in a tally."""
        spans, start = {}, 0
        for name, histogram in self.columns.items():
            spans[name] = slice(start, start := start + histogram.bins.size)
        return spans

    @cached_property
    def nothing(self) -> Tally:
        """The tally of no rows."""
        columns = sum(histogram.bins.size for histogram in self.columns.values())
        sizes = columns, _MONTHS, self.predictions.bins.size, self.losses.bins.size
        return Tally(0, *(np.zeros(size, np.int64) for size in sizes))  # type: ignore[arg-type]

    def tally(
        self,
        target: "Target",
        cells: Mapping[str, Any],
        output: np.ndarray,
        truth: np.ndarray | None = None,
        with_examples: bool = False,
    ) -> Tally:
        """Count new rows. `truth` has NaN where there is no label, and -1 for an unknown class."""
        counts, examples = np.zeros_like(self.nothing.columns), {}
        for name, histogram in self.columns.items():
            bins, column = histogram.bins, _as_counted(histogram.bins, cells[name])
            counts[self.spans[name]] = found = _count(bins, column)
            if with_examples and isinstance(bins, Categories) and found[-2]:
                examples[name] = _commonest(Counter(bins.others(column)))
        months = self.nothing.months
        if self.season is not None:
            months = np.bincount(_months(cells[self.season]), minlength=_MONTHS)
        losses = np.zeros(0) if truth is None else _losses(output, truth)
        return Tally(
            len(output),
            counts,
            months,
            _count(self.predictions.bins, _predicted(target, output)),
            _count(self.losses.bins, losses),
            float(losses.sum()),
            examples,
        )

    def to_state(self) -> dict[str, Any]:
        return {
            "columns": [{"name": name, **each.to_state()} for name, each in self.columns.items()],
            "season": self.season,
            "predictions": self.predictions.to_state(),
            "losses": self.losses.to_state(),
            "mean_loss": self.mean_loss,
            "like_new_rows": self.like_new_rows,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], inputs: "Inputs") -> Self:
        lines = 1 if state["season"] is None else _MONTHS
        profile = cls(
            {each["name"]: Histogram.from_state(each, lines) for each in state["columns"]},
            state["season"],
            Histogram.from_state(state["predictions"]),
            Histogram.from_state(state["losses"]),
            float(state["mean_loss"]),
            bool(state["like_new_rows"]),
        )
        if not profile._fits(inputs):
            raise ValueError("the profile does not match the model's columns")
        return profile

    def _fits(self, inputs: "Inputs") -> bool:
        encoder, schema = inputs.encoder, inputs.schema
        predicted = Categories if inputs.target.task == "multiclass" else Numbers
        return (
            self.columns.keys() <= set(encoder.inputs) - set(encoder.optional_inputs)
            and all(
                isinstance(histogram.bins, Categories | Calendar) or not holds_labels(inputs, name)
                for name, histogram in self.columns.items()
            )
            and (
                self.season is None
                or (self.season in self.columns and schema[self.season].kind == "date")
            )
            and isinstance(self.predictions.bins, predicted)
            and isinstance(self.losses.bins, Numbers)
            and 0 <= self.mean_loss < np.inf
        )


def holds_labels(inputs: "Inputs", name: str) -> bool:
    return inputs.schema[name].kind not in ("number", "date")


def read_cells(inputs: "Inputs", column: "pl.Series") -> Any:
    """A typed column as labels, or as numbers with NaN for what the model takes as a gap."""
    if holds_labels(inputs, column.name):
        return read_labels(column)
    return read_time(column) if inputs.schema[column.name].kind == "date" else read_number(column)


def _choose_bins(inputs: "Inputs", name: str, cells: Cells, is_time: bool) -> Bins:
    column = inputs.schema[name]
    if isinstance(cells, Labels):
        if column.kind == "text" and time_columns.is_calendar_text(name, cells):
            periods = time_columns.are_periods(cells)
            return Calendar(cycle=time_columns.whole_cycle(name, cells), periods=periods)
        is_free_text = column.kind == "text" and not column.levels
        return Categories.fit(cells, _ROWS_OF_A_SAFE_LEVEL if is_free_text else 1)
    values = cells[~np.isnan(cells)]
    if not len(values):
        return Calendar() if column.kind == "date" else Numbers(())
    ordered, dated = np.sort(values), column.kind == "date"
    distinct = ordered[changes(ordered)]
    if not dated and time_columns.is_calendar_number(name, distinct):
        return Calendar(highest=time_columns.highest_to_come(name, distinct))
    if dated or is_time or time_columns.is_clock(name, values, distinct):
        return Clock(float(distinct[0]), float(distinct[-1]), dated)
    return Numbers.fit(ordered)


def _unlearned(
    inputs: "Inputs",
    columns: Mapping[str, Histogram],
    season: str | None,
    frame: "pl.DataFrame",
    learned: np.ndarray,
    most: int,
) -> Iterator[tuple[str, Bins, tuple[np.ndarray, ...]]]:
    """Each column whose learned rows are not typical of the table: bins for all, and the counts."""
    rows, target = sample_indices(frame.height, most), inputs.target
    is_labelled = ~np.isnan(target.encode(frame[target.name].gather(rows), unknown=-1))
    is_held_out = is_labelled & ~np.isin(rows, learned)

    months = None if season is None else _months(read_cells(inputs, frame[season].gather(rows)))

    def counts(bins: Bins, cells: Any) -> np.ndarray:
        places, lines = bins.places(cells), 1 if months is None else _MONTHS
        places = places if months is None else months * bins.size + places
        both = [np.bincount(p, minlength=lines * bins.size) for p in (places[is_held_out], places)]
        return np.reshape(both, (2, lines, -1))

    for name, histogram in columns.items():
        bins, own = histogram.bins, histogram.total
        cells = _as_counted(bins, read_cells(inputs, frame[name].gather(rows)))
        held_out, whole = counts(bins, cells)
        unlike = [_are_unlike(bins, own, each.sum(axis=0)) for each in (held_out, whole)]
        if months is not None and not unlike[1]:
            by_month = (month if month.any() else own for month in histogram.counts)
            unlike[1] = any(map(partial(_are_unlike, bins), by_month, whole))
        if any(unlike):
            if isinstance(bins, Numbers):
                bins = Numbers.fit(cells)
            elif isinstance(bins, Categories):
                bins = Categories.fit(cells, bins.min_count)
            yield name, bins, tuple(counts(bins, cells)[unlike])


def _are_unlike(bins: Bins, counts: np.ndarray, others: np.ndarray) -> bool:
    """Laxer than a verdict, since a sample may show less of a difference than all the rows do."""
    return largest_change(bins, counts, others, chance=0.01, bar=0.5) is not None


def _as_counted(bins: Bins, cells: Cells) -> Any:
    are_codes = isinstance(bins, Categories) and not isinstance(cells, Labels)
    return _as_labels(cells) if are_codes else cells


def _as_labels(numbers: Any) -> Labels:
    distinct, index = np.unique(numbers, return_inverse=True)
    return Labels([*map(label_of, distinct.tolist())], index)


def _covers_a_year(bins: Bins) -> bool:
    """Or as much of one as is left to learn from after a split by time."""
    return isinstance(bins, Clock) and bins.dated and bins.last - bins.first > 270 * DAY


def _months(times: Any) -> np.ndarray:
    return np.nan_to_num(DATE_PARTS["month"](times)).astype(np.intp)


def _count(bins: Bins, cells: Any) -> np.ndarray:
    return np.bincount(bins.places(cells), minlength=bins.size)


def _predicted(target: "Target", output: np.ndarray) -> Cells:
    """The value, the probability of the positive class, or the likeliest of several classes."""
    if target.task == "multiclass":
        return Labels([*map(str, target.labels)], output.argmax(axis=1))
    return usable(output[:, 1] if target.classes else output)


def _losses(output: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The squared error or log loss of each labelled row."""
    labelled = ~np.isnan(truth)
    output, truth = output[labelled], truth[labelled]
    if output.ndim == 1:
        return np.square(np.fmin(np.abs(truth - output), 1e49))
    given = np.where(truth < 0, 0, output[np.arange(len(truth)), truth.astype(np.intp)])
    return -np.log(np.clip(given, SMALLEST_PROBABILITY, 1))


def _commonest(counts: Counter[str]) -> Counter[str]:
    return Counter(dict(counts.most_common(_MOST_EXAMPLES)))
