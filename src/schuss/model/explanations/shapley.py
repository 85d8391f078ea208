"""Shapley values: what each column adds, averaged over orders in which the columns can be swapped.

A row is turned into each reference row twice, in a random order and in its reverse. The changes
along such a chain add up to the difference between its ends, and the two orders together are exact
for columns that act alone or in pairs. The orders are fixed, so a row always gets the same answer.
"""

from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from schuss.errors import SchussError
from schuss.model.explanations.origins import Origins, Rows
from schuss.model.explanations.parts import LinearPart, Part, in_batches, parts_of
from schuss.model.explanations.reference import scores_of
from schuss.model.explanations.route import Route

if TYPE_CHECKING:
    from schuss.model.fitted import Model

_SMALLEST_PROBABILITY = 1e-90  # from which calibration leaves the ratio of two as it should be


class Shares(NamedTuple):
    values: np.ndarray  # (rows, columns)
    base: np.ndarray  # (rows,)
    sides: np.ndarray | None  # (rows, 2): the classes that the log-odds are for and against


class Chains:
    """One part's way from a row to some of the reference rows."""

    def __init__(self, part: Part, route: Route, pool: Rows) -> None:
        self.part, self.route, self.pool = part, route, pool
        self.turns = route.orders.argsort(axis=1)  # when each column is swapped
        (scores,) = part.walk(route, *route.versions(pool.take(np.arange(1)), pool))
        self.ends = scores[route.length :: route.length].sum(axis=0)

    def by_column(self, changes: np.ndarray) -> np.ndarray:
        """What the rows lose along all the chains, from what each swap adds."""
        return -changes[:, np.arange(len(self.turns))[:, None], self.turns].sum(axis=1)

    def values(self, rows: Rows, contrast: np.ndarray) -> np.ndarray:
        walked = self.part.walk(self.route, *self.route.versions(rows, self.pool))
        scores, length = np.einsum("rso,ro->rs", walked, contrast), self.route.length
        changes = scores[:, 1:] - scores[:, :-1]
        changes[:, ::length] = scores[:, 1::length] - scores[:, :1]  # each chain starts afresh
        return self.by_column(changes.reshape(len(rows), -1, length))


class Sampled:
    """For any model. An ensemble's members divide the chains among them, by their shares."""

    def __init__(self, parts: list[tuple[Part, float]], origins: Origins, pool: Rows) -> None:
        orders, self.count = _orders(np.arange(len(origins)), len(pool)), 2 * len(pool)
        middles = (np.arange(len(pool)) + 0.5) / len(pool)
        owners = np.cumsum([share for _, share in parts]).searchsorted(middles)
        self.chains = []
        for owner in np.unique(owners):
            own = np.flatnonzero(owners == owner)
            route = _route(origins, orders[own])
            self.chains.append(Chains(parts[owner][0], route, pool.take(own)))
        self.base = np.sum([chains.ends for chains in self.chains], axis=0) / self.count

    def values(self, rows: Rows, contrast: np.ndarray, threads: int | None) -> np.ndarray:
        def work(chosen: np.ndarray) -> np.ndarray:
            some = rows.take(chosen)
            return np.sum([each.values(some, contrast[chosen]) for each in self.chains], axis=0)

        most = max(self.chains, key=lambda chains: chains.route.swaps)
        batches = in_batches(work, len(rows), most.route, most.part, threads)
        return np.concatenate(batches) / self.count


class Exact:
    """For a linear model: a column's own terms, less their means over the training rows.

    Only terms of several columns need the reference rows, to be divided among them.
    """

    def __init__(self, part: LinearPart, origins: Origins, pool: Rows, means: np.ndarray) -> None:
        self.part, self.origins, self.chains = part, origins, None
        self.means = part.mean_terms(means, origins.encoder.layout)
        self.means[origins.is_mixed] = part.terms(pool.encoded).mean(axis=0)[origins.is_mixed]
        self.sums = self.means.sum(axis=0) + part.learner.intercept
        self.base = part.scores(self.sums)
        self.route = Route(origins, np.arange(len(origins))[None], np.zeros(1, np.intp))
        if origins.mixes.any():
            self.route = _route(origins, _orders(np.flatnonzero(origins.mixes), len(pool)))
            self.chains = Chains(part, self.route, pool)

    def values(self, rows: Rows, contrast: np.ndarray, threads: int | None) -> np.ndarray:
        def work(chosen: np.ndarray) -> np.ndarray:
            values = self._in_sums(rows.take(chosen))
            # A curved link stretches all of a row's values alike.
            rise = values.sum(axis=1)
            rise[np.abs(rise) < 1e-9] = 1e-9
            slopes = (self.part.scores(self.sums + rise) - self.base) / rise if is_curved else 1
            return np.einsum("rco,ro->rc", values, contrast[chosen] * slopes)

        is_curved = self.part.learner.link in ("log", "one_vs_rest")
        return np.concatenate(in_batches(work, len(rows), self.route, self.part, threads))

    def _in_sums(self, rows: Rows) -> np.ndarray:
        features, is_mixed = self.origins.features, self.origins.is_mixed[:, None]
        own = np.where(is_mixed, 0, self.part.terms(rows.encoded) - self.means)
        values = np.add.reduceat(own[:, features.columns], features.starts[:-1], axis=1)
        if self.chains is not None:
            table, places = self.route.versions(rows, self.chains.pool)
            mixed = np.where(is_mixed, self.part.terms(table), 0)
            lost = self.chains.by_column(self.part.changes(self.route, mixed, places))
            values[:, self.origins.mixes] += lost / len(self.route.orders)
        return values


class Explainer:
    """All that can be worked out before the rows are known."""

    def __init__(self, model: "Model") -> None:
        if model.reference is None:
            raise SchussError(
                "This model has nothing to measure contributions from. Train it again."
            )
        self.learner, self.adjustments = model.learner, model.adjustments
        self.origins = origins = Origins(model.features)
        parts, pool = parts_of(model), model.reference.rows(origins)
        self.method: Exact | Sampled
        if isinstance(parts[0][0], LinearPart):
            self.method = Exact(parts[0][0], origins, pool, model.reference.means)
        else:
            self.method = Sampled(parts, origins, pool)
            # Each member meets only a few of the rows, and may be far off there.
            if len(parts) > 1:
                self.method.base = scores_of(model.learner, pool.encoded).mean(axis=0)

    def shares(self, rows: Rows, label: int | None, threads: int | None) -> Shares:
        """`label` is the place of the class to explain; by default, each row's likeliest."""
        raw, rule = self.learner.predict(rows.encoded, threads), self.adjustments
        output, each = rule.apply(raw), np.arange(len(rows))
        if output.ndim == 1:
            base = np.full(len(rows), self.method.base[0])
            values = self._values(rows, np.ones((len(rows), 1)), threads)
            return Shares(_closed(values, output - base), base, None)
        chosen = output.argmax(axis=1) if label is None else np.full(len(rows), label)
        is_chosen = chosen[:, None] == np.arange(output.shape[1])
        sides = np.stack([chosen, np.where(is_chosen, -1, output).argmax(axis=1)], axis=1)
        signs = is_chosen.astype(float)
        signs[each, sides[:, 1]] = -1
        contrast = rule.power * signs[:, -len(self.method.base) :]
        base = (contrast * self.method.base).sum(axis=1) + rule.shift * signs[:, 1]
        values = self._values(rows, contrast, threads)
        # A probability that has been rounded to 0 says less than the scores do.
        pair = np.take_along_axis(raw, sides, 1)
        is_known = pair.min(axis=1) > _SMALLEST_PROBABILITY
        odds = rule.power * np.log(pair[is_known, 0] / pair[is_known, 1])
        total = odds + rule.shift * signs[is_known, 1]
        values[is_known] = _closed(values[is_known], total - base[is_known])
        return Shares(values, base, sides)

    def _values(self, rows: Rows, contrast: np.ndarray, threads: int | None) -> np.ndarray:
        """`contrast` is (rows, outputs): how much each score counts."""
        if not len(rows):
            return np.empty((0, len(self.origins)))
        return self.method.values(rows, contrast, threads)


_EXPLAINERS: "WeakKeyDictionary[Model, Explainer]" = WeakKeyDictionary()


def explainer_of(model: "Model") -> Explainer:
    """Kept for as long as the model is, so that a service's single rows are quick."""
    if model not in _EXPLAINERS:
        _EXPLAINERS[model] = Explainer(model)
    return _EXPLAINERS[model]


def _orders(columns: np.ndarray, count: int) -> np.ndarray:
    """`count` pairs of an order and its reverse."""
    # Not `permuted`: the stream of uniform numbers is the likeliest to outlast NumPy's versions.
    orders = columns[np.random.default_rng(0).random((count, len(columns))).argsort(axis=1)]
    return np.stack([orders, orders[:, ::-1]], axis=1)


def _route(origins: Origins, pairs: np.ndarray) -> Route:
    return Route(origins, pairs.reshape(2 * len(pairs), -1), np.arange(2 * len(pairs)) // 2)


def _closed(values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Values that add up to `wanted`: each makes up for what is lacking, by its size.

    The floor at zero leaves such a gap, and so do members that disagree, and rounding.
    """
    sizes = np.abs(values)
    sizes[~sizes.any(axis=1)] = 1
    return values + sizes / sizes.sum(axis=1)[:, None] * (wanted - values.sum(axis=1))[:, None]
