"""`segment`: k-means on a raw table."""

import warnings
from typing import Any, Unpack

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import euclidean_distances
from threadpoolctl import ThreadpoolController

from schuss.errors import SchussError
from schuss.features import checks
from schuss.linear.blas import one_blas_thread
from schuss.model.segments import Segments, nearest_centres
from schuss.model.space import Space
from schuss.tables import ReadOptions
from schuss.threads import thread_count
from schuss.workflow.arguments import check_seed
from schuss.workflow.columns import Columns, Names, all_decisions
from schuss.workflow.components import Components
from schuss.workflow.segment_traits import describe_segments
from schuss.workflow.unlabelled import Unlabelled

MOST_SEGMENTS, _MOST_CHOSEN = 1000, 10
_ROWS_TO_CHOOSE = 2_000  # a silhouette takes the distance between every two rows
_ROWS_TO_START, _STARTS, _STARTS_TO_CHOOSE = 5_000, 10, 3
_MOST_CELLS = 2**25  # that the centres are refined on
_POOLS = ThreadpoolController()  # looking for them takes as long as clustering a small table


@one_blas_thread()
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
    seed, threads = check_seed(seed), thread_count(threads)
    columns = Columns(drop, only, features)
    table = Unlabelled.read(data, columns, options)
    inputs, encoded = table.encode(threads)
    space = Space(inputs.encoder.layout)
    order = np.random.default_rng(seed).permutation(len(encoded))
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
    return Segments(
        inputs,
        centres[by_size[:found]],
        describe_segments(table.frame[list(inputs.encoder.inputs)], labels),
        silhouettes,
        all_decisions(table.schema, columns.withheld(table.schema), inputs.encoder.decisions),
        labels + 1,
        Components.fit(inputs, encoded, 2),
    )


def _cluster(
    points: np.ndarray, k: int | None, seed: int, threads: int
) -> tuple[np.ndarray, dict[int, float]]:
    """The centres, and the silhouette of each k that was tried. The points are in random order."""

    def best_of(starts: int, k: int, rows: np.ndarray) -> KMeans:
        return KMeans(min(k, len(rows)), n_init=starts, random_state=seed).fit(rows)

    sample = points[:_ROWS_TO_CHOOSE]
    silhouettes: dict[int, float] = {}
    distances = euclidean_distances(sample)
    with _POOLS.limit(limits=1):  # more would only wait for each other on so few rows
        if k is None:
            for each in range(2, max(min(_MOST_CHOSEN, len(sample) - 1), 2) + 1):
                labels = best_of(_STARTS_TO_CHOOSE, each, sample).labels_
                if silhouettes and len(np.unique(labels)) < each:  # no more rows differ
                    break
                silhouettes[each] = _silhouette(distances, labels)
            k = max(silhouettes, key=silhouettes.__getitem__)
        fitted = best_of(_STARTS, k, points[:_ROWS_TO_START])
    if len(points) > _ROWS_TO_START:
        with _POOLS.limit(limits=threads, user_api="openmp"):
            fitted = KMeans(k, init=fitted.cluster_centers_, copy_x=False).fit(points)
    labels = fitted.labels_[: len(sample)]
    return fitted.cluster_centers_, silhouettes or {k: _silhouette(distances, labels)}


def _silhouette(distances: np.ndarray, labels: np.ndarray) -> float:
    """As scikit-learn's `silhouette_score`, in one product of matrices."""
    members = labels[:, None] == np.unique(labels)
    if members.shape[1] < 2:
        return 0.0
    sums, sizes = distances @ members.astype(float), members.sum(axis=0)
    others = members @ sizes - 1
    own = sums[members] / np.maximum(others, 1)
    next_best = np.where(members, np.inf, sums / sizes).min(axis=1)
    return float(np.mean((others > 0) * (next_best - own) / np.maximum(own, next_best)))
