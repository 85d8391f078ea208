"""Training rows beyond the sample in memory: on disk, or on the workers of a cluster."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from schuss.executors import Handle
from schuss.nn.data.arrays import Arrays
from schuss.nn.data.dataset import Chunk, Seed
from schuss.row_cache import Rows

# Gives a target and a weight in the units that a network learns in.
Scaler = Callable[[np.ndarray, np.ndarray | None], tuple[np.ndarray, np.ndarray | None]]


class Bulk(Protocol):
    @property
    def rows(self) -> int: ...

    @property
    def parts(self) -> Sequence[Handle] | None:
        """On a cluster, the handles of all the `Rows`, in the table's order."""

    def blocks(self, rng: "np.random.Generator") -> Iterator[Rows]:
        """On one machine, a pass over all the rows. Each block is a random sample of them."""


@dataclass(frozen=True)
class SampleAndBulk(Arrays):
    """The rows in memory are a random sample too, so they are the first block of each pass."""

    bulk: Bulk = field(kw_only=True)
    scaled: Scaler = field(kw_only=True)

    @property
    def steps(self) -> int:
        return super().steps + self.bulk.rows // self.batch_size

    def chunks(self, seed: Seed) -> Iterator[Chunk]:
        from schuss.nn.data.shuffling import permutation  # loads Numba

        yield from super().chunks(seed)
        (rng,), size = np.random.default_rng(seed).spawn(1), self.batch_size
        for encoded, target, weight in self.bulk.blocks(rng):
            order = permutation(len(encoded), rng)
            # A step on the few rows left over would be noise. Another pass leaves out others.
            whole_batches = order[: len(order) // size * size or size]
            yield Chunk(encoded, *self.scaled(target, weight), whole_batches, size)
