"""Turns specs into steps, learning each step's constants from the training rows."""

import logging
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from schuss.errors import SchussError, did_you_mean
from schuss.features import arithmetic
from schuss.features.feature import Feature, Source, own_row_columns
from schuss.features.history import History
from schuss.features.lookups import LARGEST
from schuss.features.naming import name_of
from schuss.features.outliers import OutlierRule, inliers
from schuss.features.specs import window_length
from schuss.features.statistics import Distribution
from schuss.features.steps import Ref, Step, Values, run
from schuss.features.vocabulary import Label, Vocabulary, token_counts
from schuss.features.windows import Window
from schuss.tables.spellings import Spellings, plainest
from schuss.threads import run_in_threads

if TYPE_CHECKING:
    import polars as pl

    from schuss.tables import Schema

log = logging.getLogger("schuss")

CATEGORY_KINDS = ("category", "one_hot", "embedding")
CODED_KINDS = ("hashed", "buckets", "crossed")
_READS = {"text": "read_labels", "number": "read_number"}
_OPERATORS = {"difference": "subtract", "ratio": "divide", "product": "multiply"}
# Floats blur whole numbers that are larger than _HUGE and differ by under _CLOSE of their size.
_HUGE, _CLOSE = 2**48, 2**-32


class _PlannedHistory(NamedTuple):
    keys: list[str]  # of its features
    inputs: tuple[int, ...]
    fit: Callable[[], Any]


class StepBuilder:
    """The steps so far, with their values on the whole table.

    Each method takes a column or a feature and gives the position of the step that computes it.
    Statistics come from `distribution` and `counts` alone, which read only the training rows.
    """

    def __init__(
        self,
        frame: "pl.DataFrame",
        schema: "Schema",
        rows: np.ndarray,
        specs: Sequence[Feature],
        withheld: set[str],
        outliers: OutlierRule | None,
    ) -> None:
        self.schema, self.rows = schema, rows
        self.steps: list[Step] = []
        self.values: Values = dict(frame.to_dict().items())
        self._withheld, self._outliers = withheld, outliers
        self._warned: set[int] = set()
        self._looking_back = [f for spec in specs for f in spec.walk() if f.looks_back]
        self._windows: dict[str, int] = {}
        self._positions: dict[Step, int] = {}
        self._distributions: dict[int, Distribution] = {}
        self._counts: dict[int, dict[Label, int]] = {}

    def step(self, op: str, inputs: Sequence[Ref], *args: Any) -> int:
        position = self._position(Step(op, tuple(inputs), args))
        if position not in self.values:
            run([(position, self.steps[position])], self.values)
        return position

    def _position(self, step: Step) -> int:
        if step not in self._positions:
            self._positions[step] = len(self.steps)
            self.steps.append(step)
        return self._positions[step]

    def chains(self, sources: Sequence[Source]) -> list[list[int]]:
        """For each column, the first steps on it. Each needs only those before it."""
        logged = [f.sources[0] for f in sources if isinstance(f, Feature) and _is_plain_log(f)]
        chains = []
        for column in dict.fromkeys(c for source in sources for c in own_row_columns(source)):
            if op := _READS.get(self.schema[column].kind):
                chains.append([self._position(Step(op, (column,)))])
            if op == "read_number" and column in logged:
                chains[-1].append(self._position(Step("log1p", (chains[-1][0],))))
        return chains

    def read_ahead(self, sources: Sequence[Source], threads: int) -> None:
        """Read and summarise columns side by side, which is most of the work of fitting."""
        chains = self.chains(sources)

        def read(chain: list[int]) -> None:
            for op, inputs, _ in map(self.steps.__getitem__, chain):
                (self.counts if op == "read_labels" else self.distribution)(self.step(op, inputs))

        # The first call fits the windows as well. That is the longest job, so it starts first.
        orders = dict.fromkeys(map(_order, self._looking_back))
        histories = [self._plan_history(time, by) for time, by in orders]
        self._looking_back = []
        jobs = [history.fit for history in histories]
        jobs += [partial(read, chain) for chain in chains]
        results = run_in_threads(lambda job: job(), jobs, threads)
        for planned, (history, values) in zip(histories, results, strict=False):
            position = self._position(Step("history", planned.inputs, (history,)))
            self.values[position] = values
            for place, key in enumerate(planned.keys):
                self._windows[key] = self.step("window", [position], place)

    def forget_summaries(self) -> None:
        self._distributions.clear()
        self._counts.clear()

    def distribution(self, number: int) -> Distribution:
        if number not in self._distributions:
            self._distributions[number] = Distribution.of(self.values[number].take(self.rows))
        return self._distributions[number]

    def counts(self, labels: int) -> dict[Label, int]:
        if labels not in self._counts:
            self._counts[labels] = self.values[labels].counts(self.rows)
        return self._counts[labels]

    def number(self, source: Source) -> int:
        if isinstance(source, str):
            return self._column_as_number(source)
        options, first = source.options, source.sources[0]
        match source.kind:
            case "numeric":
                value, filler = self.shaped(source)
                return self.step("fill", [value], filler)
            case "difference" | "ratio" | "product":
                return self.combine(_OPERATORS[source.kind], source.sources)
            case "threshold":
                above, below = options["above"], options["below"]
                ends = _bounded(
                    -np.inf if above is None else above, np.inf if below is None else below
                )
                return self.step("between", [self.number(first)], *ends)
            case "equals":
                labels = self.labels(first)
                return self.step("is_among", [labels], self._wanted(source, labels))
            case "date_part":
                return self.step("date_part", [self.time(first)], options["part"][0])
            case "rolling" | "lag":
                return self._windows[repr(source)]
        raise SchussError(f"{_called(source)} is used where one number is needed.")

    def combine(self, op: str, sources: Sequence[Source]) -> int:
        return reduce(lambda a, b: self.step(op, [a, b]), map(self.number, sources))

    def with_origin(self, column: str) -> tuple[int, int]:
        """A column as a number, and what was taken off it: 0 unless floats would blur it."""
        number = self.number(column)
        values = self.distribution(number).values
        if not self.schema[column].whole or not len(values) or abs(values[0]) < _HUGE:
            return number, 0
        if values[-1] - values[0] > _CLOSE * abs(values[0]):
            return number, 0
        return self.step("read_offset", [column], float(values[0])), int(values[0])

    def shaped(self, numeric: Feature, raw: int | None = None) -> tuple[int, float]:
        """A numeric feature after clip and log1p, and what fills its gaps.

        `raw` is a step to use in place of its source.
        """
        options = numeric.options
        value = raw = self.number(numeric.sources[0]) if raw is None else raw
        filler = options["impute"]
        if isinstance(filler, str):
            filler = self.distribution(raw).typical(filler)
        lowest = min(filler, self.distribution(raw).values.min(initial=filler))
        if options["clip"] is not None:
            ends = _bounded(*options["clip"])
            value = self.step("clip", [value], *ends)
            filler, lowest = arithmetic.clip(np.array([filler, lowest]), *ends)
        if options["log1p"]:
            if lowest <= -1:
                raise SchussError(
                    f"log1p needs numbers above -1, and {name_of(numeric.sources[0])!r} has "
                    f"{lowest:g}. Clip it at 0, or leave out log1p."
                )
            value, filler = self.step("log1p", [value]), arithmetic.log1p(filler)
        if self._outliers and options["scale"] == "auto":
            return self._with_outlier_rule(self._outliers, name_of(numeric), value, float(filler))
        return value, float(filler)

    def _with_outlier_rule(
        self, rule: OutlierRule, name: str, value: int, filler: float
    ) -> tuple[int, float]:
        if (ends := self.inlier_range(value)) is None:
            return value, filler
        is_clipped = rule.clip and not (
            rule.unless_in and self.inlier_range(self.number(rule.unless_in))
        )
        if rule.warn and value not in self._warned:
            self._warned.add(value)
            values = self.distribution(value).values
            farthest = values[-1] if values[-1] > ends[1] else values[0]
            outcome = (
                "They count as just beyond its other values."
                if is_clipped
                else "They decide its coefficient. If they are mistakes, correct them, make them "
                "gaps with missing= (--missing), or give its numeric feature a clip."
            )
            log.warning(f"{name!r} has far outliers, such as {farthest:g}. {outcome}")
        if not is_clipped:
            return value, filler
        deviation = self.distribution(self.step("clip", [value], *ends)).deviation
        ends = ends[0] - deviation, ends[1] + deviation
        return self.step("clip", [value], *ends), float(np.clip(filler, *ends))

    def inlier_range(self, number: int) -> tuple[float, float] | None:
        """The lowest and highest value but for far outliers, or None if there are none."""
        values = self.distribution(number).values
        kept = inliers(values)
        return None if len(kept) == len(values) else (float(kept[0]), float(kept[-1]))

    def time(self, source: Source) -> int:
        if not isinstance(source, str) or self._kind(source) != "date":
            raise SchussError(f"{name_of(source)!r} is used as a date, but does not hold dates.")
        return self.step("read_time", [source])

    def labels(self, source: Source) -> int:
        if isinstance(source, str):
            if self._kind(source) == "date":
                return self.step("label_date", [self.time(source)])
            return self.step("read_labels", [source])
        if source.kind not in CATEGORY_KINDS:
            return self.step("label", [self.number(source)])
        labels, filler = self.labels(source.sources[0]), source.options["impute"]
        if filler is None:
            return labels
        counts = {label: n for label, n in self.counts(labels).items() if label is not None}
        commonest = sorted(counts, key=lambda label: (-counts[label], label))
        if filler != "most_frequent":
            commonest = Spellings(commonest).candidates(filler) or [filler]
        return self.step("fill_label", [labels], commonest[0]) if commonest else labels

    def codes(self, source: Source, min_count: int = 1) -> int:
        if isinstance(source, Feature):
            options, first = source.options, source.sources[0]
            if source.kind == "hashed":
                return self.step("hash", [self.labels(first)], options["buckets"])
            if source.kind == "crossed":
                return self.step("cross", [*map(self.codes, source.sources)], options["buckets"])
            if source.kind == "buckets":
                return self._buckets(source)
            if source.kind in CATEGORY_KINDS:
                return self._category(source, min_count)
        labels = self.labels(source)
        return self.step("code", [labels], Vocabulary.fit(self.counts(labels), min_count))

    def bag(self, feature: Feature) -> int:
        labels, options = self.labels(feature.sources[0]), feature.options
        counts = token_counts(self.counts(labels), options["separator"])
        vocabulary = Vocabulary.fit(counts, options["min_count"], options["max_levels"])
        return self.step("count_tokens", [labels], options["separator"] or "", vocabulary)

    def _category(self, feature: Feature, min_count: int) -> int:
        options, first = feature.options, feature.sources[0]
        if all(options[key] is None for key in ("levels", "min_count", "max_levels", "impute")):
            return self.codes(first, min_count)
        if isinstance(first, Feature) and first.kind in CODED_KINDS:
            raise SchussError(
                f"{_called(first)} has its levels already, so levels, min_count, max_levels and "
                "impute cannot be set for it."
            )
        labels = self.labels(feature)
        counts = self.counts(labels)
        if options["levels"] is None:
            fewest = options["min_count"] or min_count
            vocabulary = Vocabulary.fit(counts, fewest, options["max_levels"])
        else:
            vocabulary = Vocabulary.listing(options["levels"], counts)
        return self.step("code", [labels], vocabulary)

    def _buckets(self, feature: Feature) -> int:
        number, edges = self.number(feature.sources[0]), feature.options["edges"]
        if edges is None:
            edges = self.distribution(number).equal_cuts(feature.options["count"])
        return self.step("bucket", [number], edges)

    def _wanted(self, equals: Feature, labels: int) -> Vocabulary:
        held = dict.fromkeys([*self.values[labels].distinct, *self.counts(labels)])
        seen = [label for label in held if label is not None]
        if not any(map(Spellings(seen).candidates, equals.options["value"])):
            value = equals.options["value"][0]
            raise SchussError(
                f"{name_of(equals.sources[0])!r} is never {value!r}.{did_you_mean(value, seen)}"
            )
        return Vocabulary.listing(equals.options["value"], self.counts(labels))

    def _kind(self, column: str) -> str:
        kind = self.schema[column].kind
        if kind == "empty":
            raise SchussError(f"No feature can be made from {column!r}, because it has no values.")
        return kind

    def _column_as_number(self, column: str) -> int:
        kind = self._kind(column)
        if kind == "date":
            return self.step("date_part", [self.time(column)], "day_number")
        if kind != "text":
            return self.step("read_number", [column])
        labels = self.labels(column)
        for label in self.counts(labels):
            if label is not None and plainest(label) not in ("0", "1"):
                raise SchussError(
                    f"{column!r} is used as a number, but holds text such as {label!r}. Make it a "
                    "category with one_hot or embedding, or a 0 or 1 with equals."
                )
        return self.step("truth", [labels])

    def _plan_history(self, time: str, by: tuple[str, ...]) -> _PlannedHistory:
        """All the windows with this time and these groups go together, so that they sort once."""
        kind = self._kind(time)
        if kind not in ("date", "number"):
            raise SchussError(f"The time column {time!r} must hold dates or numbers, not {kind}.")
        sharing = {repr(f): f for f in self._looking_back if _order(f) == (time, by)}
        windows = [self._window(feature, kind == "date") for feature in sharing.values()]
        inputs = (
            self.time(time) if kind == "date" else self.number(time),
            *map(self.labels, by),
            *map(self._windowed, sharing.values()),
        )
        columns = [self.values[ref] for ref in inputs]
        fit = partial(History.fit, time, by, kind == "date", windows, columns)
        return _PlannedHistory(list(sharing), inputs, fit)

    def _windowed(self, feature: Feature) -> int:
        """The numbers that a window is over. Text can only be counted, so any number serves."""
        source = feature.sources[0]
        is_text = isinstance(source, str) and self._kind(source) == "text"
        if is_text and feature.options.get("statistic") == "count":
            return self.step("is_among", [self.labels(source)], Vocabulary([], []))
        return self.number(source)

    def _window(self, feature: Feature, dated: bool) -> Window:
        name, options = name_of(feature), feature.options
        inner = list(feature.walk())[1:]
        if any(part.looks_back for part in inner):
            raise SchussError(f"{name!r} looks back over another rolling or lag feature.")
        awaited = not self._withheld.isdisjoint(feature.columns(timing=False))
        if awaited and any(part.options.get("impute") is not None for part in inner):
            raise SchussError(
                f"{name!r} fills the gaps of a column that is not known at predict time, which "
                "would hide a lack of history. Put numeric around it, not inside it."
            )
        if feature.kind == "lag":
            return Window(name, "lag", options["steps"], awaited)
        window = options["window"]
        if window is not None and isinstance(window, str) != dated:
            form = 'dates, so give a length such as "7d"' if dated else "numbers, so give a number"
            raise SchussError(f"The window is {window!r}, but {options['time']!r} holds {form}.")
        length = None if window is None else window_length(window)
        return Window(name, options["statistic"], length, awaited)


def _is_plain_log(feature: Feature) -> bool:
    return feature.options.get("log1p", False) and feature.options["clip"] is None


def _order(feature: Feature) -> tuple[str, tuple[str, ...]]:
    return feature.options["time"], feature.options["by"]


def _bounded(lowest: float, highest: float) -> tuple[float, float]:
    return max(lowest, -2 * LARGEST), min(highest, 2 * LARGEST)


def _called(feature: Feature) -> str:
    return f"The {feature.kind} feature {name_of(feature)!r}"
