"""Encoded rows on disk, read back in blocks that are each a random sample of them all.

Each piece of a table becomes a shard: a file of its rows in a random order. A block takes its
share of every shard, so a file that is sorted by label or time trains like a shuffled one. Files
are read, never mapped, since mapped pages count as the process's own memory.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from schuss.encoded import Encoded, SparseRows
from schuss.executors import ThreadExecutor
from schuss.scratch import blaming_disk
from schuss.workspace import Store

Rows = tuple[Encoded, np.ndarray, np.ndarray | None]  # with their target and their weight

_MOST_READS = 512  # for one block. With more shards than this, each block skips some.
_FEWEST_BLOCK_ROWS = 4_096
_ENTRY = np.dtype([("column", np.int32), ("value", np.float32)])


@dataclass(frozen=True)
class Shard:
    """A record for each row, and then the entries of the rows' bags."""

    path: Path
    rows: int
    size: int  # in bytes
    record: np.dtype
    levels: tuple[int, ...]
    tokens: int | None  # the width of the bags, if there are any

    @classmethod
    def write(cls, rows: Rows, order: np.ndarray, store: Store) -> Self:
        """Of the rows in `order`."""
        encoded, target, weight = rows
        fields = {"target": target, "dense": encoded.dense, "codes": encoded.codes}
        if weight is not None:
            fields["weight"] = weight
        entries, bags = np.empty(0, _ENTRY), encoded.sparse
        fields = {name: values.take(order, axis=0) for name, values in fields.items()}
        if bags is not None:
            bags = bags.take(order)
            fields |= {"first": bags.starts[:-1], "length": np.diff(bags.starts)}
            entries = np.empty(len(bags.columns), _ENTRY)
            entries["column"], entries["value"] = bags.columns, bags.values
        record = np.dtype([(name, a.dtype, a.shape[1:]) for name, a in fields.items()], align=True)
        records = np.zeros(len(order), record)
        for name, values in fields.items():
            records[name] = values
        path = store.write(records.view(np.uint8), entries.view(np.uint8))
        size = records.nbytes + entries.nbytes
        return cls(path, len(order), size, record, encoded.levels, bags.width if bags else None)

    def read(self, start: int, records: np.ndarray) -> np.ndarray | None:
        """Fill `records` from the row `start` on, and give their bags' entries."""
        with self.path.open("rb") as file:
            file.seek(start * self.record.itemsize)
            if file.readinto(records.view(np.uint8)) < records.nbytes:  # type: ignore[arg-type]
                raise OSError(f"{self.path.name} was cut short")
            if self.tokens is None:
                return None
            file.seek(self.rows * self.record.itemsize + records["first"][0] * _ENTRY.itemsize)
            return np.frombuffer(file.read(records["length"].sum() * _ENTRY.itemsize), _ENTRY)


class RowCache:
    def __init__(self, shards: Sequence[Shard], block_bytes: int) -> None:
        self.shards = [shard for shard in shards if shard.rows]
        self.rows = sum(shard.rows for shard in shards)
        blocks = math.ceil(sum(shard.size for shard in shards) / block_bytes)
        self.block_count = max(1, min(blocks, self.rows // _FEWEST_BLOCK_ROWS))

    def blocks(self, rng: np.random.Generator) -> Iterator[Rows]:
        """Every row once, in blocks that differ from pass to pass. The next is read meanwhile.

        Within a block, rows lie shard by shard.
        """
        count = self.block_count
        run = max(1, self.rows // count // _MOST_READS)  # rows that stay together
        runs = np.array([-(-shard.rows // run) for shard in self.shards], np.int64)
        phases = rng.integers(runs * count)

        def read(block: int) -> Rows | None:
            first, last = ((at * runs + phases) // count for at in (block, block + 1))
            places = []
            for index in np.flatnonzero(last > first):
                shard, ring = self.shards[index], int(runs[index]) * run
                start = int(first[index]) * run % ring
                stop = start + int(last[index] - first[index]) * run
                for low, high in (start, stop), (0, stop - ring):  # the end wraps round
                    if (high := min(high, shard.rows)) > low:
                        places.append((shard, low, high - low))
            return _gathered(places) if places else None

        yield from filter(None, ThreadExecutor(1).map(read, rng.permutation(count)))


def _gathered(places: list[tuple[Shard, int, int]]) -> Rows:
    """From shards, first rows and counts."""
    like, done, entries = places[0][0], 0, []
    records = np.empty(sum(count for _, _, count in places), like.record)
    with blaming_disk(like.path.parent):
        for shard, start, count in places:
            entries.append(shard.read(start, records[done : done + count]))
            done += count
    bags = None
    if like.tokens is not None:
        joined = np.concatenate([each for each in entries if each is not None])
        starts = np.append(0, np.cumsum(records["length"]))
        bags = SparseRows(starts, joined["column"].copy(), joined["value"].copy(), like.tokens)
    weight = records["weight"].copy() if "weight" in (like.record.names or ()) else None
    encoded = Encoded(records["dense"], records["codes"].copy(), like.levels, bags)
    return encoded, records["target"].copy(), weight
