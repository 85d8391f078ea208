"""Training rows inside a `Model`, the nearest of which vote."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from schuss.encoded import Encoded
from schuss.features import Layout
from schuss.features.principal import blocks
from schuss.model import space
from schuss.model.neighbours.search import Index
from schuss.threads import thread_count


@dataclass(frozen=True, eq=False)
class NeighbourLearner:
    kind: ClassVar[str] = "knn"

    index: Index  # of the rows, as `space.compact_points` gives them
    target: np.ndarray  # (rows,) class indices or numbers
    weight: np.ndarray  # (rows,) above 0, with a mean of 1
    classes: int
    k: int
    smoothing: float = 1.0  # the votes, at most one, that follow the classes' overall shares

    @property
    def description(self) -> str:
        nearest = f"the {self.k} nearest neighbours" if self.k > 1 else "the nearest neighbour"
        return f"{nearest} (its file holds the training rows)"

    def predict(self, encoded: Encoded, threads: int | None = None) -> np.ndarray:
        queries, threads = space.compact_points(encoded, as_queries=True), thread_count(threads)
        parts = blocks(max(len(queries), 1), self.k)
        return np.concatenate(
            [self.vote(self.index.nearest(queries[part], self.k, threads)) for part in parts]
        )

    def vote(self, neighbours: np.ndarray) -> np.ndarray:
        """The answer for each row of neighbours, which come nearest first."""
        nearest = neighbours[:, : self.k]
        shares = self.weight[nearest]
        shares /= shares.sum(axis=1, keepdims=True)
        if not self.classes:
            return (shares * self.target[nearest]).sum(axis=1)
        cells = self.target[nearest] + self.classes * np.arange(len(nearest))[:, None]
        votes = np.bincount(cells.ravel(), shares.ravel(), len(nearest) * self.classes)
        votes = self.k * votes.reshape(-1, self.classes) + self.smoothing * self._overall
        return votes / (self.k + self.smoothing)

    @cached_property
    def _overall(self) -> np.ndarray:
        """Above 0 even for a class with no training row."""
        counts = np.bincount(self.target, self.weight, self.classes) + 1
        return counts / counts.sum()

    def check(self, layout: Layout, classes: int) -> None:
        caps = space.caps(len(layout.numbers), len(layout.categories))
        if layout.bags or classes != self.classes or not np.array_equal(caps, self.index.caps):
            raise ValueError("the stored rows do not match the features or the classes")

    def to_state(self) -> dict[str, Any]:
        numbers, codes = np.hsplit(self.index.points, [np.isinf(self.index.caps).sum()])
        return {"numbers": numbers, "codes": codes.astype(np.int32)} | {
            key: getattr(self, key) for key in ("target", "weight", "classes", "k", "smoothing")
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        classes, k, smoothing = int(state["classes"]), int(state["k"]), float(state["smoothing"])
        numbers, codes = state["numbers"], state["codes"]
        points = np.hstack([numbers, codes], dtype=np.float32)
        target = np.asarray(state["target"], np.int64 if classes else np.float64)
        weight = np.asarray(state["weight"], np.float64)
        if not (
            points.ndim == 2
            and target.shape == weight.shape == (len(points),)
            and 1 <= k <= len(points)
            and 0 < smoothing <= 1
            and (np.abs(points) <= np.float32(space.FARTHEST)).all()
            and np.isfinite(target + weight).all()
            and weight.min() > 0
            and (not classes or 0 <= target.min() <= target.max() < classes)
        ):
            raise ValueError("the stored rows, their answers or their weights are out of range")
        index = Index(points, space.caps(numbers.shape[1], codes.shape[1]))
        return cls(index, target, weight, classes, k, smoothing)
