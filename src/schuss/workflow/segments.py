"""`segment`: k-means on a raw table."""

import warnings
from typing import Any, Unpack

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances, silhouette_score
from threadpoolctl import threadpool_limits

from schuss.errors import SchussError
from schuss.features import Decision, checks
from schuss.model.segments import Segments, nearest_centres
from schuss.model.space import Space
from schuss.tables import ReadOptions
from schuss.threads import thread_count
from schuss.workflow.components import Components
from schuss.workflow.traits import describe_segments
from schuss.workflow.unlabelled import Names, Unlabelled

MOST_SEGMENTS, _MOST_CHOSEN = 1000, 10
_ROWS_TO_CHOOSE = 2_000  # a silhouette takes the distance between every two rows
_ROWS_TO_START, _STARTS, _STARTS_TO_CHOOSE = 5_000, 10, 3
_MOST_CELLS = 2**25  # that the centres are refined on


def segment(
    data: Any,
    k: int | None = None,
    *,
    drop: Names = (),
    only: Names | None = None,
    features: Any = None,
    seed: int = 0,
    threads: int | None = None,
    **options: Unpack[ReadOptions],
) -> Segments:
    """Divide the rows into `k` groups of similar ones, and describe each.

    By default `k` is the one from 2 to 10 with the best silhouette. Numbers are standardised, and
    each level has an axis. The other arguments are those of `train`.
    """
    k = None if k is None else checks.whole("k", k, 2, MOST_SEGMENTS)
    seed, threads = checks.whole("seed", seed, 0, 2**32 - 1), thread_count(threads)
    table = Unlabelled.read(data, drop, only, features, options)
    inputs, encoded = table.encode(threads)
    space, order = (
        Space(inputs.encoder.layout),
        np.random.default_rng(seed).permutation(len(encoded)),
    )
    points = space.points(encoded, order[: max(_MOST_CELLS // len(space.names), _ROWS_TO_START)])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        centres, silhouettes = _cluster(points, k, seed, threads)
    del points
    labels = nearest_centres(space, centres, encoded)
    sizes = np.bincount(labels, minlength=len(centres))
    if (found := np.count_nonzero(sizes)) < (k or 2):
        raise SchussError(f"The table has too few different rows for {k or 2} segments.")
    by_size = np.argsort(-sizes, kind="stable")
    labels = by_size.argsort()[labels]
    decisions = {decision.column: decision for decision in inputs.encoder.decisions}
    return Segments(
        inputs,
        centres[by_size[:found]],
        describe_segments(table.frame[list(inputs.encoder.inputs)], labels),
        silhouettes,
        tuple(decisions.get(c, Decision(c, False, "left out on request")) for c in table.schema),
        labels + 1,
        Components.fit(inputs, encoded, 2),
    )


def _cluster(
    points: np.ndarray, k: int | None, seed: int, threads: int
) -> tuple[np.ndarray, dict[int, float]]:
    """The centres, and the silhouette of each k that was tried. The points are in random order."""

    def best_of(starts: int, k: int, rows: np.ndarray) -> KMeans:
        return KMeans(min(k, len(rows)), n_init=starts, random_state=seed).fit(rows)

    def silhouette(labels: np.ndarray) -> float:
        is_defined = 1 < len(np.unique(labels)) < len(labels)
        return silhouette_score(distances, labels, metric="precomputed") if is_defined else 0.0

    sample, silhouettes = points[:_ROWS_TO_CHOOSE], {}
    distances = pairwise_distances(sample)
    with threadpool_limits(1):  # more would only wait for each other on so few rows
        if k is None:
            most = min(_MOST_CHOSEN, len(np.unique(sample, axis=0)), len(sample) - 1)
            for each in range(2, max(most, 2) + 1):
                silhouettes[each] = silhouette(best_of(_STARTS_TO_CHOOSE, each, sample).labels_)
            k = max(silhouettes, key=silhouettes.__getitem__)
        fitted = best_of(_STARTS, k, points[:_ROWS_TO_START])
    if len(points) > _ROWS_TO_START:
        with threadpool_limits(threads):
            fitted = KMeans(k, init=fitted.cluster_centers_, copy_x=False).fit(points)
    return fitted.cluster_centers_, silhouettes or {k: silhouette(fitted.labels_[: len(sample)])}
