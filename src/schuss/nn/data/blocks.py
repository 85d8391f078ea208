"""Streams of rows in large blocks: the working parts of `Dataset`.

A block pairs arrays with the order in which to visit their rows, so shuffling, batching and
slicing move row numbers and leave the rows where they are.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from schuss.engine.records import SOURCE_TYPES
from schuss.errors import SchussError
from schuss.nn.arguments import unmasked

Tree = Any  # an array, or a tuple or dict of trees
BRANCHES = (tuple, dict)
SCALARS = (np.generic, int, float)

RESIDENT_BYTES = 512 << 20  # the most that is held in memory on the user's behalf
PIECE_BYTES = 8 << 20  # how much is read or transformed at a time
PIECE_ELEMENTS = 4096  # the most that a generator is run ahead
RUNS_PER_WINDOW = 256  # places in a file from which each shuffled window is read


def map_leaves(function: Callable[..., Any], tree: Tree, *others: Tree) -> Tree:
    """Apply `function` to the matching arrays of trees with one structure."""
    if isinstance(tree, tuple):
        return tuple(map_leaves(function, *parts) for parts in zip(tree, *others, strict=True))
    if isinstance(tree, dict):
        return {
            key: map_leaves(function, part, *(other[key] for other in others))
            for key, part in tree.items()
        }
    return function(tree, *others)


def leaves(tree: Tree) -> list[Any]:
    """The arrays of a tree."""
    if not isinstance(tree, BRANCHES):
        return [tree]
    found = []
    for part in tree.values() if isinstance(tree, dict) else tree:
        found += leaves(part) if isinstance(part, BRANCHES) else [part]
    return found


def count_rows(tree: Tree) -> int:
    """The length that all the arrays of a tree share."""
    lengths = {len(leaf) if np.ndim(leaf) else None for leaf in leaves(tree)}
    rows = lengths.pop() if lengths else None
    if lengths or rows is None:
        shapes = ", ".join(str(np.shape(leaf)) for leaf in leaves(tree))
        raise SchussError(
            f"The arrays of a Dataset must all have the same number of rows, but their shapes "
            f"are {shapes}. Give features and targets as a tuple: (x, y)."
        )
    return rows


def count_bytes(tree: Tree) -> int:
    return sum(leaf.nbytes for leaf in leaves(tree))


def combine(trees: list[Tree], batched: bool) -> Tree:
    """Put batches end to end, or stack rows."""
    join = np.concatenate if batched else np.array
    try:
        return map_leaves(lambda *parts: join(parts), *trees)
    except (ValueError, KeyError, TypeError) as error:
        raise SchussError(
            f"The elements of a Dataset must all have the same structure and shape: {error}"
        ) from error


@dataclass(frozen=True)
class Block:
    """Some elements of a dataset: single rows, or batches of which the last may be short."""

    data: Tree
    order: np.ndarray | None = None  # the rows to visit; None for all in turn
    batch: int | None = None
    lasting: bool = False  # every pass brings the same `data`

    @property
    def rows(self) -> int:
        return len(leaves(self.data)[0] if self.order is None else self.order)

    @property
    def unit(self) -> int:
        """Rows in one element."""
        return self.batch or 1

    def __len__(self) -> int:
        return -(-self.rows // self.unit)

    @property
    def on_disk(self) -> bool:
        """Whether the arrays are memory-mapped and too large to treat as if in memory."""
        mapped = any(isinstance(leaf, np.memmap) for leaf in leaves(self.data))
        return mapped and count_bytes(self.data) > RESIDENT_BYTES

    @property
    def is_readable_in_place(self) -> bool:
        """Whether the engine can take x straight from its file, and all the rest fits in memory."""
        x = self.data[0] if isinstance(self.data, tuple) else self.data
        return (
            isinstance(x, np.ndarray)
            and x.dtype in SOURCE_TYPES
            and x.flags.c_contiguous
            and x.flags.aligned
            and count_bytes(self.data) - x.nbytes <= RESIDENT_BYTES
        )

    @property
    def piece_length(self) -> int:
        """Elements in about PIECE_BYTES."""
        element_bytes = count_bytes(self.data) * self.unit // max(count_rows(self.data), 1)
        return max(PIECE_BYTES // max(element_bytes, 1), 1)

    def row_numbers(self) -> np.ndarray:
        return np.arange(self.rows) if self.order is None else self.order

    def part(self, start: int, stop: int | None = None) -> Self:
        """Elements `start` to `stop`."""
        first = start * self.unit
        last = self.rows if stop is None else min(stop * self.unit, self.rows)
        if first == 0 and last == self.rows:
            return self
        order = np.arange(first, last) if self.order is None else self.order[first:last]
        return replace(self, order=order)

    def gather(self) -> Tree:
        """A copy of the visited rows."""
        rows = self.row_numbers()
        return map_leaves(lambda leaf: _take(np.asarray(leaf), rows), self.data)

    def pieces(self) -> Iterator["Block"]:
        """Copies of the visited rows, about PIECE_BYTES at a time."""
        length = self.piece_length
        for start in range(0, len(self), length):
            yield Block(self.part(start, start + length).gather(), batch=self.batch)

    def elements(self) -> Iterator[Tree]:
        """Each row or batch, as a copy that the caller may change."""
        for piece in self.pieces():
            yield from _split(piece.data, self.batch)


def _take(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`take` is the quicker, but would first copy the whole of an array that is not contiguous."""
    return (
        array.take(rows, axis=0)
        if array.flags.c_contiguous and array.flags.aligned
        else array[rows]
    )


def _split(tree: Tree, batch: int | None) -> Iterator[Tree]:
    if isinstance(tree, tuple):
        return zip(*(_split(part, batch) for part in tree), strict=True)
    if isinstance(tree, dict):
        parts = _split(tuple(tree.values()), batch)
        return (dict(zip(tree, values, strict=True)) for values in parts)
    if batch is None:
        return iter(tree)
    return (tree[start : start + batch] for start in range(0, len(tree), batch))


def _copied(element: Tree) -> Tree:
    """Generators often reuse one buffer. This runs for every row, so the usual cases come first."""
    if isinstance(element, tuple):
        if len(element) == 2 and type(element[0]) is np.ndarray and isinstance(element[1], SCALARS):
            return element[0].copy(), element[1]
        return tuple([x.copy() if type(x) is np.ndarray else _copied(x) for x in element])
    if isinstance(element, SCALARS):
        return element
    if isinstance(element, dict):
        return {key: _copied(part) for key, part in element.items()}
    return as_array(element).copy()


def as_array(given: Any) -> np.ndarray:
    try:
        return unmasked(given)
    except ValueError as error:
        raise SchussError(
            f"A Dataset needs rows of one shape, and features and targets as a tuple, (x, y), "
            f"not a list: {error}"
        ) from error


def collected(elements: Iterable[Tree], batched: bool) -> Iterator[Block]:
    """Blocks of the given rows or batches. They start small, so that the first comes soon."""
    pending: list[Tree] = []
    wanted, batch = 1, None
    for element in map(_copied, elements):
        rows = count_rows(element) if batched else None
        if pending and rows != batch:
            yield Block(combine(pending, batched), batch=batch)
            pending = []
        if rows == 0:
            continue
        pending.append(element)
        batch = rows
        if len(pending) >= wanted:
            block = Block(combine(pending, batched), batch=batch)
            pending, wanted = [], min(2 * wanted, block.piece_length, PIECE_ELEMENTS)
            yield block
    if pending:
        yield Block(combine(pending, batched), batch=batch)


def joined(blocks: list[Block]) -> Block:
    """One block with the rows of all, copied only if they come from different arrays."""
    first = blocks[0]
    if len(blocks) == 1:
        return first
    batch = first.batch and max(block.unit for block in blocks)
    if all(block.data is first.data for block in blocks):
        return replace(first, order=np.concatenate([block.row_numbers() for block in blocks]))
    return Block(combine([block.gather() for block in blocks], batched=True), batch=batch)


def in_batches(blocks: Iterable[Block], size: int, drop_remainder: bool) -> Iterator[Block]:
    """Blocks of whole batches, and then what is left."""
    held: Block | None = None
    for block in blocks:
        if held is not None:
            whole = held.rows - held.rows % size
            if whole:
                yield replace(held.part(0, whole), batch=size)
            if whole < held.rows:
                block = joined([held.part(whole), block])
        held = block
    if held is not None:
        rows = held.rows - held.rows % size if drop_remainder else held.rows
        if rows:
            yield replace(held.part(0, rows), batch=size)


def shuffled(blocks: Iterable[Block], buffer: int, rng: np.random.Generator) -> Iterator[Block]:
    """Shuffle all that has been read, and keep `buffer` elements back to mix with what follows."""
    pool: list[Block] = []
    pooled = 0
    for block in blocks:
        if pooled >= 2 * buffer:
            mixed = _permuted(joined(pool), buffer, rng)
            leaving = max(len(mixed) - buffer, 1)
            yield mixed.part(0, leaving)
            pool, pooled = [mixed.part(leaving)], buffer
        pool.append(block)
        pooled += len(block)
    if pool:
        yield _permuted(joined(pool), buffer, rng)


def _permuted(block: Block, buffer: int, rng: np.random.Generator) -> Block:
    """The block's elements in a random order. A short batch stays last."""
    count = block.rows // block.unit
    window = max(buffer, block.piece_length) if block.on_disk else count
    order = _permutation_by_windows(count, window, rng)
    if block.batch is not None:
        whole = (order[:, None] * block.batch + np.arange(block.batch)).ravel()
        order = np.concatenate([whole, np.arange(len(whole), block.rows)])
    return replace(block, order=order if block.order is None else block.order[order])


def _permutation_by_windows(count: int, window: int, rng: np.random.Generator) -> np.ndarray:
    """A permutation in which each window mixes a few runs of neighbours: a disk reads runs fast."""
    from schuss.nn.data.shuffling import permutation  # loads Numba

    if window >= count:
        return permutation(count, rng)
    run = max(window // RUNS_PER_WINDOW, 1)
    order = (permutation(-(-count // run), rng)[:, None] * run + np.arange(run)).ravel()
    order = order[order < count]
    for start in range(0, count, window):
        part = order[start : start + window]
        part[:] = part.take(permutation(len(part), rng))
    return order


def sliced(blocks: Iterable[Block], start: int, stop: int | None) -> Iterator[Block]:
    """Elements `start` to `stop` of the stream, reading no further than that."""
    seen = 0
    for block in blocks:
        part = block.part(max(start - seen, 0), None if stop is None else stop - seen)
        if part.rows:
            yield part
        seen += len(block)
        if stop is not None and seen >= stop:
            return


def loaded(blocks: Iterable[Block]) -> Iterator[Block]:
    """The stream with what the engine cannot read from disk copied to memory, a piece at a time."""
    for block in blocks:
        yield from block.pieces() if block.on_disk and not block.is_readable_in_place else [block]


def read_ahead(blocks: Iterator[Block]) -> Iterator[Block]:
    """The stream, with each block prepared on another thread while the one before is in use."""
    block = next(blocks, None)
    with ThreadPoolExecutor(1) as pool:
        while block is not None:
            if block.lasting:  # already in memory: there is no work to overlap
                yield block
                block = next(blocks, None)
            else:
                upcoming = pool.submit(next, blocks, None)
                yield block
                block = upcoming.result()
