"""A learner as parts that can follow a route: its members if it is an ensemble, or else itself."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np

from schuss.encoded import Encoded, SparseRows
from schuss.engine.activations import SOFTMAX, sigmoid, softplus
from schuss.features import Layout
from schuss.model.explanations.origins import Rows
from schuss.model.explanations.reference import scores_of
from schuss.model.explanations.route import Route
from schuss.threads import run_in_threads, thread_count

if TYPE_CHECKING:
    from schuss.model.fitted import Model
    from schuss.model.learner import Learner
    from schuss.model.linear import LinearLearner

Result = TypeVar("Result")

_MOST_CELLS = 2**21  # of encoded rows, at a time on each thread


class Part(Protocol):
    batch: int  # how many swaps to follow at a time

    def walk(self, route: Route, table: Encoded, places: np.ndarray) -> np.ndarray:
        """The scores of each row as it is and after each swap, as (rows, 1 + swaps, outputs).

        A score is a predicted value, the log-odds of the second of two classes, or the log of
        each class's probability plus any constant. The other arguments are `route.versions`.
        """
        ...


def parts_of(model: "Model") -> list[tuple[Part, float]]:
    """Each with its share of the prediction."""
    learner, layout = model.learner, model.features.layout
    if learner.kind == "linear":
        return [(LinearPart(learner, layout), 1.0)]  # type: ignore[arg-type]
    if learner.kind in ("ensemble", "network"):
        from schuss.model.explanations.networks import network_parts  # loads Numba

        if parts := network_parts(learner):
            return parts
    return [(WholePart(learner, layout), 1.0)]


def in_batches(
    work: Callable[[np.ndarray], Result], rows: int, route: Route, part: Part, threads: int | None
) -> list[Result]:
    """`work` on runs of row numbers, each short enough for what a walk makes to stay in a cache."""
    cells = (2 + route.hybrids) * len(route.origins.is_mixed)
    size = max(1, min(part.batch // route.swaps, _MOST_CELLS // cells))
    runs = np.split(np.arange(rows), range(size, rows, size))
    return run_in_threads(work, runs, thread_count(threads))


def summed_over_swaps(
    model: "Model",
    route: Route,
    rows: Rows,
    pool: Rows,
    picks: np.ndarray | None,
    measure: Callable[[np.ndarray, np.ndarray], np.ndarray],
    threads: int | None,
) -> np.ndarray:
    """The sum over batches of `measure(row numbers, the model's outputs along the route)`."""
    parts = parts_of(model)

    def work(chosen: np.ndarray) -> np.ndarray:
        table, places = route.versions(
            rows.take(chosen), pool, None if picks is None else picks[chosen]
        )
        output: Any = 0
        for part, share in parts:
            scores = part.walk(route, table, places).reshape(len(chosen) * (1 + route.swaps), -1)
            if scores.shape[1] > 1:
                output += share * SOFTMAX.value(scores, None)
            else:
                output += share * (sigmoid(scores[:, 0]) if model.classes else scores[:, 0])
        if model.classes and output.ndim == 1:
            output = np.stack([np.maximum(1 - output, 0), output], axis=1)
        output = model.adjustments.apply(output)
        return measure(chosen, output.reshape(len(chosen), -1, *output.shape[1:]))

    return np.sum(in_batches(work, len(rows), route, parts[0][0], threads), axis=0)


class LinearPart:
    """A swap changes a few terms of a sum."""

    def __init__(self, learner: "LinearLearner", layout: Layout) -> None:
        self.learner, self.batch = learner, 2**16 // len(learner.intercept)
        widths = [len(each.levels) for each in (*layout.categories, *layout.bags)]
        self._numbers, self._categories = len(layout.numbers), len(layout.categories)
        self._firsts = self._numbers + np.cumsum([0, *widths])  # in `coef`

    def terms(self, encoded: Encoded) -> np.ndarray:
        """What each feature adds to the sums, as (rows, features, outputs)."""
        coef, numbers, bags = self.learner.coef, self._numbers, encoded.sparse
        terms = np.zeros((len(encoded), numbers + len(self._firsts) - 1, coef.shape[1]))
        terms[:, :numbers] = encoded.dense[:, :, None] * coef[:numbers]
        codes = encoded.codes + self._firsts[: self._categories]
        terms[:, numbers : numbers + self._categories] = coef[codes]
        if bags is not None:
            tokens = bags.columns + self._firsts[self._categories]
            features = numbers + self._firsts.searchsorted(tokens, "right") - 1
            rows = np.repeat(np.arange(len(encoded)), np.diff(bags.starts))
            np.add.at(terms, (rows, features), coef[tokens] * bags.values[:, None])
        return terms

    def mean_terms(self, means: np.ndarray, layout: Layout) -> np.ndarray:
        """Those of the training rows, given their numbers' means. Bags count as empty."""
        coef = self.learner.coef
        categories = [
            each.counts @ coef[first : first + len(each.counts)] / max(each.counts.sum(), 1)
            for each, first in zip(layout.categories, self._firsts, strict=False)
        ]
        bags = np.zeros((len(layout.bags), coef.shape[1]))
        return np.vstack([means[:, None] * coef[: self._numbers], *categories, bags])

    def scores(self, sums: np.ndarray) -> np.ndarray:
        if self.learner.link == "log":
            return np.exp(np.minimum(sums, 700))
        return -softplus(-sums) if self.learner.link == "one_vs_rest" else sums

    def walk(self, route: Route, table: Encoded, places: np.ndarray) -> np.ndarray:
        terms = self.terms(table)
        start = (terms[places[:, 0]].sum(axis=1) + self.learner.intercept)[:, None]
        moved = self.changes(route, terms, places).cumsum(axis=2)
        stops = start + moved.reshape(len(places), route.swaps, -1)
        return self.scores(np.concatenate([start, stops], axis=1))

    @staticmethod
    def changes(route: Route, terms: np.ndarray, places: np.ndarray) -> np.ndarray:
        """What each swap adds to the sums, as (rows, chains, length, outputs)."""
        old, new = (terms[places[:, each], route.features] for each in (route.old, route.new))
        changes = np.add.reduceat(new - old, route.starts[:-1], axis=1)
        return changes.reshape(len(places), *route.orders.shape, -1)


class WholePart:
    """Any learner: it predicts every swapped row in full."""

    batch = 2**11

    def __init__(self, learner: "Learner", layout: Layout) -> None:
        self.learner, self._numbers = learner, len(layout.numbers)
        self._dense = self._numbers + len(layout.categories)
        self._bag_ends = np.cumsum([len(bag.levels) for bag in layout.bags])

    def walk(self, route: Route, table: Encoded, places: np.ndarray) -> np.ndarray:
        width, length = len(route.origins.is_mixed), route.length
        size = length * max(1, _MOST_CELLS // (len(places) * length * width))
        scores = [scores_of(self.learner, table.take(places[:, 0]))[:, None]]
        for first in range(0, route.swaps, size):
            last = min(first + size, route.swaps)
            moves = slice(route.starts[first], route.starts[last])
            versions = np.zeros((last - first, width), np.intp)
            versions[route.swap_of[moves] - first, route.features[moves]] = route.new[moves]
            # Along a chain, a feature's versions only rise.
            versions = np.maximum.accumulate(versions.reshape(-1, length, width), axis=1)
            swapped = self._gather(table, places[:, versions].reshape(-1, width))
            scores.append(scores_of(self.learner, swapped).reshape(len(places), last - first, -1))
        return np.concatenate(scores, axis=1)

    def _gather(self, table: Encoded, places: np.ndarray) -> Encoded:
        """Rows that have each feature from its own place in the table."""
        numbers, codes, bags = np.split(places, [self._numbers, self._dense], axis=1)
        sparse = table.sparse and table.sparse.take(bags.ravel())
        if sparse is not None:
            wanted = np.repeat(np.arange(bags.size) % bags.shape[1], np.diff(sparse.starts))
            kept = np.flatnonzero(self._bag_ends.searchsorted(sparse.columns, "right") == wanted)
            starts = kept.searchsorted(sparse.starts[:: bags.shape[1]])
            sparse = SparseRows(starts, sparse.columns[kept], sparse.values[kept], sparse.width)
        dense = np.take_along_axis(table.dense, numbers, 0)
        return Encoded(dense, np.take_along_axis(table.codes, codes, 0), table.levels, sparse)
