"""Exact nearest neighbours: a k-d tree whose leaves are large enough to scan with vectors.

With few columns most leaves are skipped, and with many this is a search by brute force. Unlike
scikit-learn's searches, it takes a category of any number of levels as one column.
"""

import math
from typing import Any

import numpy as np

from schuss.engine import vectors
from schuss.engine.jit import helper, kernel
from schuss.engine.pointers import at, floats
from schuss.engine.records import LINE, aligned_zeros, padded
from schuss.threads import run_in_threads

_MOST_IN_A_LEAF = 256
_QUERIES_AT_ONCE = 256  # that take turns at a leaf while it is in the cache
_ROWS_FOR_SPREAD = 64


class Index:
    """Of float32 points. Each column's squared difference counts up to its cap.

    Columns without a cap, which is then infinite, come first.
    """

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
        size = padded(math.ceil(len(points) / leaves))
        self.rows = np.full((leaves, size), -1, np.int32)  # a search passes over -1
        self.values = aligned_zeros(leaves, len(caps), size)
        for leaf, rows in enumerate(members.values()):
            self.rows[leaf, : len(rows)] = rows
            self.values[leaf] = points[np.resize(rows, size)].T
        self.lows, self.highs = _padded(self.values.min(axis=2)), _padded(self.values.max(axis=2))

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
        tree = self.values, rows, self.lows, self.highs, _padded(self.caps)

        def search(chosen: np.ndarray) -> None:
            scratch = aligned_zeros(rows.shape[1])
            found[chosen] = _search(_padded(queries[chosen]), homes[chosen], count, *tree, scratch)

        order, step = homes.argsort(), _QUERIES_AT_ONCE
        run_in_threads(search, (order[first : first + step] for first in each[::step]), threads)
        return found


def _padded(array: np.ndarray) -> np.ndarray:
    """A copy whose rows are filled up with zeros to whole vectors."""
    *rows, width = array.shape
    copy = aligned_zeros(*rows, padded(width))
    copy[..., :width] = array
    return copy


def _squared(gap: Any, cap: Any) -> Any:
    return np.minimum(gap * gap, cap)


_distance_to_box = vectors.fold(
    lambda x, low, high, cap: _squared(np.minimum(np.maximum(x, low), high) - x, cap)
)
_add_column = vectors.sweep(lambda total, a, x, cap: total + _squared(a - x, cap))
_add_four_columns = vectors.sweep(
    lambda total, a, b, c, d, w, x, y, z: (
        total + np.square(a - w) + np.square(b - x) + np.square(c - y) + np.square(d - z)
    )
)
_smallest = vectors.fold(lambda x: x, np.minimum, np.inf)


@helper
def _any_within(
    limit: float, sums: Any, leaf: Any, width: int, size: int, query: Any, caps: Any
) -> bool:
    """Whether a point of a leaf, which is (width, size), is nearer to the query than `limit`.

    If so, `sums` holds the squared distance of each.
    """
    vectors.copy(size, sums, 0.0)
    done = 0
    # Four at a time save most of the loads and stores of the sums.
    while done + 4 <= width and caps[done + 3] == np.inf:
        a, x = at(leaf, done * size), at(query, done)
        b, c, d = at(a, size), at(a, 2 * size), at(a, 3 * size)
        _add_four_columns(size, sums, sums, a, b, c, d, x[0], x[1], x[2], x[3])
        done += 4
    if done and _smallest(size, sums) >= limit:
        return False
    for j in range(done, width):
        _add_column(size, sums, sums, at(leaf, j * size), query[j], caps[j])
    return _smallest(size, sums) < limit


@kernel
def _search(
    queries: np.ndarray,
    homes: np.ndarray,
    count: int,
    values: np.ndarray,
    rows: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    all_caps: np.ndarray,
    scratch: np.ndarray,
) -> np.ndarray:
    leaves, width, size = values.shape
    stride, caps, sums = len(all_caps), floats(all_caps.ctypes.data), floats(scratch.ctypes.data)
    found = np.zeros((len(queries), count), np.int32)
    least = np.full((len(queries), count), np.inf, np.float32)
    for turn in range(leaves):
        for q in range(len(queries)):
            leaf = homes[q] ^ turn  # its own leaf, then the sibling, the cousins and so on
            query, worst = at(floats(queries.ctypes.data), q * stride), least[q, count - 1]
            low = at(floats(lows.ctypes.data), leaf * stride)
            high = at(floats(highs.ctypes.data), leaf * stride)
            if _distance_to_box(stride, query, low, high, caps) >= worst:
                continue
            points = at(floats(values.ctypes.data), leaf * width * size)
            if not _any_within(worst, sums, points, width, size, query, caps):
                continue
            for first in range(0, size, LINE):
                if _smallest(LINE, at(sums, first)) >= worst:
                    continue
                for i in range(first, first + LINE):
                    if sums[i] < worst and rows[leaf, i] >= 0:
                        to = count - 1
                        while to > 0 and least[q, to - 1] > sums[i]:
                            least[q, to], found[q, to] = least[q, to - 1], found[q, to - 1]
                            to -= 1
                        least[q, to], found[q, to] = sums[i], rows[leaf, i]
                        worst = least[q, count - 1]
    return found
