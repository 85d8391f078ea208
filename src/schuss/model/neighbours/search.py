"""Exact nearest neighbours: a k-d tree whose leaves are large enough to scan with vectors.

With few columns most leaves are skipped, and with many this is a search by brute force. Unlike
scikit-learn's searches, it takes a category of any number of levels as one column.
"""

import math

import numpy as np

from schuss.engine.jit import kernel
from schuss.threads import run_in_threads

_MOST_IN_A_LEAF, _LANES = 256, 32
_QUERIES_AT_ONCE = 256  # that take turns at a leaf while it is in the cache
_ROWS_FOR_SPREAD = 64


class Index:
    """Of float32 points. Each column's squared difference counts up to its cap."""

    def __init__(self, points: np.ndarray, caps: np.ndarray) -> None:
        self.points, self.caps = points, caps
        self.depth = max(math.ceil(math.log2(len(points) / _MOST_IN_A_LEAF)), 0)
        leaves = 2**self.depth
        # Node 1 is the root, and node n has the children 2n and 2n + 1.
        self.columns, self.cuts = np.zeros(leaves, np.intp), np.zeros(leaves, np.float32)
        members = {1: np.arange(len(points))}
        for node in range(1, leaves):
            rows = members.pop(node)
            spread = points[rows[:: len(rows) // _ROWS_FOR_SPREAD]].var(axis=0)
            column = self.columns[node] = np.minimum(spread, caps / 2).argmax()
            rows = rows[points[rows, column].argsort(kind="stable")]
            members[2 * node], members[2 * node + 1] = np.split(rows, [len(rows) // 2])
            self.cuts[node] = points[rows[len(rows) // 2], column]
        size = _LANES * math.ceil(len(points) / leaves / _LANES)
        self.rows = np.full((leaves, size), -1, np.int32)  # a search passes over -1
        self.values = np.empty((leaves, len(caps), size), np.float32)
        for leaf, rows in enumerate(members.values()):
            self.rows[leaf, : len(rows)] = rows
            self.values[leaf] = points[np.resize(rows, size)].T
        self.lows, self.highs = self.values.min(axis=2), self.values.max(axis=2)

    def nearest(
        self, queries: np.ndarray, count: int, threads: int, among: np.ndarray | None = None
    ) -> np.ndarray:
        """The rows of each query's `count` nearest points, nearest first, `among` some rows."""
        rows = self.rows if among is None else np.where(np.isin(self.rows, among), self.rows, -1)
        nodes, each = np.ones(len(queries), np.intp), np.arange(len(queries))
        for _ in range(self.depth):
            nodes = 2 * nodes + (queries[each, self.columns[nodes]] >= self.cuts[nodes])
        homes = nodes - len(self.rows)
        found = np.zeros((len(queries), count), np.int32)
        tree = self.values, rows, self.lows, self.highs, self.caps

        def search(chosen: np.ndarray) -> None:
            found[chosen] = _search(queries[chosen], homes[chosen], count, *tree)

        order, step = homes.argsort(), _QUERIES_AT_ONCE
        run_in_threads(search, (order[at : at + step] for at in each[::step]), threads)
        return found


@kernel(fast_math=True)
def _search(
    queries: np.ndarray,
    homes: np.ndarray,
    count: int,
    values: np.ndarray,
    rows: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    caps: np.ndarray,
) -> np.ndarray:
    leaves, width, size = values.shape
    zero = np.float32(0)
    found = np.zeros((len(queries), count), np.int32)
    least = np.full((len(queries), count), np.inf, np.float32)
    sums = np.empty(size, np.float32)
    for turn in range(leaves):
        for q in range(len(queries)):
            leaf = homes[q] ^ turn  # its own leaf, then the sibling, the cousins and so on
            worst, bound = least[q, count - 1], zero
            for j in range(width):
                gap = max(lows[leaf, j] - queries[q, j], queries[q, j] - highs[leaf, j], zero)
                bound += min(gap * gap, caps[j])
            if bound >= worst:
                continue
            for i in range(size):
                sums[i] = zero
            for j in range(width):
                own, cap = queries[q, j], caps[j]
                for i in range(size):
                    gap = values[leaf, j, i] - own
                    sums[i] += min(gap * gap, cap)
            nearer = 0
            for i in range(size):
                nearer += sums[i] < worst
            for i in range(size if nearer else 0):
                if sums[i] < least[q, count - 1] and rows[leaf, i] >= 0:
                    at = count - 1
                    while at > 0 and least[q, at - 1] > sums[i]:
                        least[q, at], found[q, at] = least[q, at - 1], found[q, at - 1]
                        at -= 1
                    least[q, at], found[q, at] = sums[i], rows[leaf, i]
    return found
