"""Arrays, datasets and generators as one kind of thing: a source of chunks of batches."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from schuss.errors import SchussError
from schuss.nn.arguments import whole
from schuss.nn.data.arrays import Arrays, count_rows
from schuss.nn.data.dataset import Chunk, Dataset

Source = Arrays | Dataset


def as_source(x: Any, y: Any, weight: Any, batch_size: int | None, shuffle: bool = False) -> Source:
    size = 32 if batch_size is None else whole("batch_size", batch_size)
    if isinstance(x, Iterator):
        x = Dataset.from_generator(x)
    if isinstance(x, Dataset | Arrays) and (y is not None or weight is not None):
        raise SchussError(
            "A Dataset or generator gives its own targets and weights: omit them here."
        )
    if isinstance(x, Dataset):
        return x if x.batch_size else x.batch(size)
    if isinstance(x, Arrays):
        return replace(x, batch_size=size, shuffle=shuffle)
    return Arrays(x, y, weight, None, size, shuffle)


def as_validation(data: Any, batch_size: int | None) -> Source:
    if not isinstance(data, tuple | list):
        return as_source(data, None, None, batch_size)
    if len(data) not in (2, 3):
        raise SchussError("validation_data must be (x, y), (x, y, weight) or a Dataset.")
    x, y, weight = (*data, None)[:3]
    return as_source(x, y, weight, batch_size)


class Batches:
    """A place in a source, from which any number of batches can be taken."""

    def __init__(self, source: Source, seed: list[int]) -> None:
        self.chunks = source.chunks(seed)
        self.rest: Chunk | None = None
        self.is_finished = False

    def take(self, count: float) -> Iterator[tuple[Chunk, int]]:
        """Chunks that hold `count` batches in all, or as many as remain, each with its number."""
        while count > 0:
            chunk, self.rest = self.rest or next(self.chunks, None), None
            if chunk is None:
                self.is_finished = True
                return
            order = np.arange(count_rows(chunk.x)) if chunk.order is None else chunk.order
            size = chunk.batch_size
            if len(order) > count * size:
                rows = int(count) * size
                order, self.rest = order[:rows], chunk._replace(order=order[rows:])
            steps = -(-len(order) // size)
            count -= steps
            if steps:
                yield Chunk(chunk.x, chunk.y, chunk.weight, order, size), steps
