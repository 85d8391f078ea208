"""Deal partitioned rows into blocks that are each a random sample of the whole table.

Files are often sorted, and networks that have each seen one label do not average into a good one.
Rows go from worker to worker, as the results of tasks, so Dask can rebuild whatever is lost.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from schuss.encoded import Encoded
from schuss.executors import Executor, Handle
from schuss.nn.tabular.bulk import Bulk, Rows, Scaler

# Larger blocks need fewer tasks, and a worker has to hold a few at once.
BLOCK_BYTES = 128e6
# A smaller table still gets this many blocks of this many rows, to spread it over the workers.
FEW_BLOCKS, FEW_ROWS = 16, 65_536
# One exchange takes a task for each pair of a source and a block, so more sources go in stages.
MOST_SOURCES = 32


@dataclass(frozen=True)
class MixedBlock:
    encoded: Encoded
    target: np.ndarray  # in the network's units
    weight: np.ndarray | None
    is_for_training: np.ndarray  # (rows, splits); false where a split holds the row out

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: np.ndarray) -> Self:
        weight = None if self.weight is None else self.weight[rows]
        return type(self)(
            self.encoded.take(rows), self.target[rows], weight, self.is_for_training[rows]
        )

    @classmethod
    def concatenate(cls, blocks: Sequence[Self]) -> Self:
        weights = [each.weight for each in blocks if each.weight is not None]
        return cls(
            Encoded.concatenate([each.encoded for each in blocks]),
            np.concatenate([each.target for each in blocks]),
            np.concatenate(weights) if weights else None,
            np.concatenate([each.is_for_training for each in blocks]),
        )


def mixed_blocks(
    executor: Executor,
    sample: Rows,
    kept: Sequence[np.ndarray],
    bulk: Bulk,
    scaled: Scaler,
    seed: int,
) -> list[Handle]:
    """Blocks of about equal size. `kept` has each split's training rows in the scaled `sample`."""
    encoded, parts = sample[0], bulk.parts
    assert parts is not None
    is_for_training = np.zeros((len(encoded), len(kept)), bool)
    for split, rows in enumerate(kept):
        is_for_training[rows, split] = True
    count = block_count(len(encoded) + bulk.rows, row_bytes(encoded))
    sources, shared = [executor.share(MixedBlock(*sample, is_for_training))], executor.share(scaled)
    for places in np.array_split(np.arange(len(parts)), min(count, len(parts))):
        sources.append(executor.submit(as_block, shared, len(kept), *(parts[n] for n in places)))
    return shuffled(executor, sources, count, [seed])


def row_bytes(sample: Encoded) -> float:
    arrays = [sample.dense, sample.codes]
    if sample.sparse is not None:
        arrays += [sample.sparse.starts, sample.sparse.columns, sample.sparse.values]
    return sum(array.nbytes for array in arrays) / len(sample) + 16  # with target and splits


def block_count(rows: int, row_bytes: float) -> int:
    return max(math.ceil(rows * row_bytes / BLOCK_BYTES), min(FEW_BLOCKS, rows // FEW_ROWS))


def shuffled(
    executor: Executor, sources: Sequence[Handle], count: int, seed: list[int]
) -> list[Handle]:
    """At least `count` blocks. Each row goes to any one of them with the same chance."""
    if len(sources) <= MOST_SOURCES:
        return exchanged(executor, sources, count, seed)
    ways = min(MOST_SOURCES, math.ceil(math.sqrt(len(sources))))
    groups = math.ceil(len(sources) / ways)
    outputs = [exchanged(executor, sources[n::groups], ways, [*seed, 1, n]) for n in range(groups)]
    # The nth outputs of all the groups are together a random share of the table.
    return [
        block
        for n, share in enumerate(zip(*outputs, strict=True))
        for block in shuffled(executor, share, math.ceil(count / ways), [*seed, 2, n])
    ]


def exchanged(
    executor: Executor, sources: Sequence[Handle], count: int, seed: list[int]
) -> list[Handle]:
    hands = [
        [executor.submit(deal, source, hand, count, [*seed, 3, n, 1]) for hand in range(count)]
        for n, source in enumerate(sources)
    ]
    return [
        executor.submit(mix, [*seed, 4, n, 1], *dealt)
        for n, dealt in enumerate(zip(*hands, strict=True))
    ]


def as_block(scaled: Scaler, splits: int, *parts: Rows) -> MixedBlock:
    return MixedBlock.concatenate(
        [
            MixedBlock(encoded, *scaled(target, weight), np.ones((len(target), splits), bool))
            for encoded, target, weight in parts
        ]
    )


def deal(source: MixedBlock, hand: int, hands: int, seed: list[int]) -> MixedBlock:
    """The tasks for one source draw the same numbers, so each row is in exactly one hand."""
    drawn = np.random.default_rng(seed).integers(hands, size=len(source))
    return source.take(np.flatnonzero(drawn == hand))


def mix(seed: list[int], *hands: MixedBlock) -> MixedBlock:
    block = MixedBlock.concatenate(hands)
    return block.take(np.random.default_rng(seed).permutation(len(block)))
