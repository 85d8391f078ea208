"""`Dataset`: the input pipeline of `tf.data`, feeding the engine large chunks."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from schuss.errors import SchussError
from schuss.memory import Memory
from schuss.nn.arguments import checks_keywords, whole
from schuss.nn.data import blocks
from schuss.nn.data.blocks import Block, Tree
from schuss.nn.data.mapping import Mapper

AUTOTUNE = -1
Seed = int | list[int]


class Chunk(NamedTuple):
    """Many batches at once. They start at the chunk's first row, and the last may be short."""

    x: Any
    y: np.ndarray | None
    weight: np.ndarray | None
    order: np.ndarray | None = None  # int64 numbers of the rows to visit; None for all in turn
    batch_size: int = 1


class _Pass(NamedTuple):
    """What one pass over a dataset tells the stages before it."""

    rng: np.random.Generator
    batched_later: bool = False


class _GeneratorSource:
    """A generator's elements, which are batches if they look so and nothing batches them."""

    def __init__(self, start: Callable[[], Iterable[Tree]]) -> None:
        self._start = start
        self._peeked: Iterator[Tree] | None = None

    @cached_property
    def batch_size(self) -> int | None:
        elements = iter(self._start())
        first = list(itertools.islice(elements, 1))
        self._peeked = itertools.chain(first, elements)
        if not first:
            return None
        shapes = [blocks.as_array(leaf).shape for leaf in blocks.leaves(first[0])]
        features = first[0][0] if isinstance(first[0], tuple) else first[0]
        tabular = isinstance(features, dict) or len(shapes[0]) > 1
        if tabular and all(shapes) and len({shape[0] for shape in shapes}) == 1:
            return shapes[0][0]
        return None

    def __call__(self, this_pass: _Pass) -> Iterator[Block]:
        batched = not this_pass.batched_later and self.batch_size is not None
        elements, self._peeked = self._peeked or self._start(), None
        return blocks.collected(elements, batched)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A recipe for a stream of rows or batches. Each method returns a new dataset.

    >>> rows = Dataset.from_tensor_slices((np.ones((10, 3)), np.arange(10)))
    >>> [len(y) for x, y in rows.shuffle(10).batch(4)]
    [4, 4, 2]
    """

    _open: Callable[[_Pass], Iterator[Block]]
    _length: float | None  # elements: infinite if endless, None if unknown
    _batch_size: int | None = None
    _generator: _GeneratorSource | None = None
    _reshuffles: bool = False
    _frame: tuple[np.ndarray, Any] | None = None  # x as an array, and the data frame that it was
    _passes: Iterator[int] = field(default_factory=itertools.count, init=False)
    _open_mixed: Callable[[np.random.Generator], Iterator[Block]] | None = field(
        default=None, init=False
    )  # of files as they are, with no stage after them

    @staticmethod
    def from_tensor_slices(tensors: Tree) -> "Dataset":
        """The rows of `x`, `(x, y)` or `(x, y, weight)`, where `x` may be a dict of columns.

        Arrays are not copied, and memory-mapped ones may be larger than memory.
        """
        block = Block(_as_arrays(tensors), lasting=True)
        rows = blocks.count_rows(block.data)
        x = tensors[0] if isinstance(tensors, tuple) else tensors
        frame = (blocks.leaves(block.data)[0], x) if hasattr(x, "columns") else None
        return Dataset(lambda _: iter([block] if rows else []), rows, _frame=frame)

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Tree]] | Iterable[Tree],
        output_types: object = None,
        output_shapes: object = None,
        args: tuple | None = None,
        output_signature: object = None,
    ) -> "Dataset":
        """What a generator function yields: rows to `batch`, or ready-made batches.

        The function is called anew for each pass. Types and shapes need not be declared.
        """
        source = _GeneratorSource(
            lambda: generator(*(args or ())) if callable(generator) else generator
        )
        return Dataset(source, None, _generator=source)

    @staticmethod
    def from_table(
        source: Any,
        target: str | None = None,
        *,
        columns: Sequence[str] | None = None,
        weight: str | None = None,
        memory: Memory = None,
        **options: Any,
    ) -> "Dataset":
        """The rows of a table of numbers, as `x`, `(x, y)` or `(x, y, weight)`.

        `source` and `options` are those of `read_table`, but files may be larger than `memory`.
        `x` holds the `columns`, by default all the others. `shuffle`, if it comes first, mixes
        the whole table.
        """
        from schuss.nn.data.table_rows import TableRows

        rows = TableRows(source, target, columns, weight, memory, cast(Any, options))
        dataset = Dataset(lambda _: rows.in_order(), rows.table.height)
        object.__setattr__(dataset, "_open_mixed", rows.shuffled)
        return dataset

    @checks_keywords
    def shuffle(
        self, buffer_size: int, seed: int | None = None, reshuffle_each_iteration: bool = True
    ) -> "Dataset":
        """Mix at least `buffer_size` elements at a time. Arrays in memory are mixed completely."""
        if whole("buffer_size", buffer_size, least=1) == 1:
            return self
        seed = whole("seed", seed or 0, least=0)

        def open_shuffled(this_pass: _Pass) -> Iterator[Block]:
            draw = int(this_pass.rng.integers(2**63)) if reshuffle_each_iteration else 0
            rng = np.random.default_rng([seed, draw])
            if self._open_mixed is not None:
                return self._open_mixed(rng)
            return blocks.shuffled(self._open(this_pass), buffer_size, rng)

        reshuffles = self._reshuffles or reshuffle_each_iteration
        return replace(self, _open=open_shuffled, _reshuffles=reshuffles)

    @checks_keywords
    def batch(self, batch_size: int, drop_remainder: bool = False) -> "Dataset":
        """Group rows into batches."""
        size = whole("batch_size", batch_size, least=1)
        if self._batch_size is not None:
            raise SchussError(f"This Dataset already has batches of {self._batch_size} rows.")

        def open_batched(this_pass: _Pass) -> Iterator[Block]:
            rows = self._open(this_pass._replace(batched_later=True))
            return blocks.in_batches(rows, size, drop_remainder)

        length = self._length
        if length is not None and not self.endless:
            length = length // size if drop_remainder else -(-length // size)
        return replace(self, _open=open_batched, _length=length, _batch_size=size)

    @checks_keywords
    def map(self, map_func: Callable[..., Tree], num_parallel_calls: object = None) -> "Dataset":
        """Apply a NumPy function to each row or, after `batch`, to each batch."""
        mapper = Mapper(map_func)
        return self._then(lambda stream: itertools.chain.from_iterable(map(mapper, stream)))

    def take(self, count: int) -> "Dataset":
        """The first `count` elements; -1 takes all."""
        if whole("count", count, least=-1) == -1:
            return self
        length = None if self._length is None else min(self._length, count)
        return replace(self._then(lambda stream: blocks.sliced(stream, 0, count)), _length=length)

    def skip(self, count: int) -> "Dataset":
        """All but the first `count` elements."""
        whole("count", count, least=0)
        if self._reshuffles:
            raise SchussError(
                "skip() after shuffle() would skip other rows at every pass, so training and "
                "validation rows would mix. Split before shuffling, or use "
                "shuffle(..., reshuffle_each_iteration=False)."
            )
        length = None if self._length is None else max(self._length - count, 0)
        skipped = self._then(lambda stream: blocks.sliced(stream, count, None))
        return replace(skipped, _length=length)

    def repeat(self, count: int | None = None) -> "Dataset":
        """`count` passes in a row; without end if `count` is None or -1."""
        endless = count is None or whole("count", count, least=-1) == -1

        def open_repeated(this_pass: _Pass) -> Iterator[Block]:
            for _ in itertools.count() if endless else range(count or 0):
                stream = self._open(this_pass)
                if (first := next(stream, None)) is None:
                    return
                yield first
                yield from stream

        if self._length == 0 or count == 0:
            length: float | None = 0
        elif endless:
            length = math.inf
        else:
            length = None if self._length is None else self._length * (count or 0)
        return replace(self, _open=open_repeated, _length=length)

    def cache(self) -> "Dataset":
        """Keep the elements in memory after the first complete pass."""
        kept: dict[bool, list[Block]] = {}

        def open_cached(this_pass: _Pass) -> Iterator[Block]:
            if this_pass.batched_later in kept:
                yield from kept[this_pass.batched_later]
                return
            seen = []
            for block in self._open(this_pass):
                seen.append(block)
                yield block
            kept[this_pass.batched_later] = seen

        return replace(self, _open=open_cached)

    def prefetch(self, buffer_size: int = AUTOTUNE) -> "Dataset":
        """Prepare the next chunk on another thread while the engine works on this one."""
        return self._then(lambda stream: blocks.read_ahead(blocks.loaded(stream)))

    def _then(self, stage: Callable[[Iterator[Block]], Iterator[Block]]) -> "Dataset":
        return replace(self, _open=lambda this_pass: stage(self._open(this_pass)))

    @property
    def batch_size(self) -> int | None:
        """Rows in a batch, or None if the elements are single rows."""
        if self._batch_size is None and self._generator is not None:
            return self._generator.batch_size
        return self._batch_size

    @property
    def endless(self) -> bool | None:
        """Whether a pass never ends, or None if only the generator knows."""
        return None if self._length is None else math.isinf(self._length)

    @property
    def steps(self) -> int | None:
        """Elements in one pass, or None if unknown or endless."""
        return None if self._length is None or self.endless else int(self._length)

    def chunks(self, seed: Seed) -> Iterator[Chunk]:
        """One pass, in the form that the training loop takes. `seed` decides its shuffling."""
        this_pass = _Pass(np.random.default_rng(seed))
        return map(self._as_chunk, blocks.loaded(self._open(this_pass)))

    def _as_chunk(self, block: Block) -> Chunk:
        parts = block.data if isinstance(block.data, tuple) else (block.data,)
        if len(parts) > 3:
            raise SchussError(
                f"A Dataset must give a model x, (x, y) or (x, y, weight), not {len(parts)} parts."
            )
        x, y, weight = (*parts, None, None)[:3]
        if self._frame is not None and x is self._frame[0]:
            x = self._frame[1]  # so that the network matches its columns by name
        return Chunk(x, y, weight, block.order, block.unit)

    def __iter__(self) -> Iterator[Tree]:
        for block in self._open(_Pass(np.random.default_rng(next(self._passes)))):
            yield from block.elements()

    as_numpy_iterator = __iter__

    def __len__(self) -> int:
        if self.steps is None:
            raise TypeError(f"This Dataset's length is {'endless' if self.endless else 'unknown'}.")
        return self.steps

    def __bool__(self) -> bool:
        return True


def _as_arrays(tree: Tree) -> Tree:
    if isinstance(tree, tuple):
        return tuple(_as_arrays(part) for part in tree)
    if isinstance(tree, Mapping):
        return {key: _as_arrays(part) for key, part in tree.items()}
    return tree if isinstance(tree, np.memmap) else blocks.as_array(tree)
