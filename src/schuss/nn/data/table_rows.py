"""Tables in files, of any size, as the rows of a `Dataset`."""

import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from schuss.encoded import Encoded
from schuss.errors import SchussError
from schuss.memory import Budget, Memory
from schuss.nn.data.blocks import Block, Tree
from schuss.row_cache import RowCache, Rows, Shard
from schuss.tables import ReadOptions, Table, open_table


class TableRows:
    """Its temporary files last as long as it does."""

    def __init__(
        self,
        source: Any,
        target: str | None,
        columns: Sequence[str] | None,
        weight: str | None,
        memory: Memory,
        options: ReadOptions,
    ) -> None:
        files = ExitStack()
        weakref.finalize(self, files.close)
        self.table = files.enter_context(open_table(source, memory=memory, **options))
        self.memory, schema = memory, self.table.schema
        if weight is not None and target is None:
            raise SchussError("A Dataset with a weight also needs a target.")
        self.answers = [schema.resolve(name) for name in (target, weight) if name is not None]
        others = [name for name in schema if name not in self.answers]
        self.columns = others if columns is None else list(schema.select(columns))
        for name in (*self.columns, *self.answers):
            if (kind := schema[name].kind) not in ("number", "boolean"):
                raise SchussError(
                    f"A Dataset takes numbers, but the column {name!r} is of the kind {kind!r}. "
                    "Name the columns, or let schuss.train(data, model=network) encode them."
                )

    def in_order(self) -> Iterator[Block]:
        return (Block(self._as_tree(rows)) for rows in self._chunks())

    def shuffled(self, rng: np.random.Generator) -> Iterator[Block]:
        for rows in self._chunks() if self._cache is None else self._cache.blocks(rng):
            yield Block(self._as_tree(rows), rng.permutation(len(rows[0])))

    @cached_property
    def _cache(self) -> RowCache | None:
        if isinstance(self.table, Table):
            return None
        rng, store = np.random.default_rng(0), self.table.space.store
        shards = [
            Shard.write(rows, rng.permutation(len(rows[0])), store) for rows in self._chunks()
        ]
        return RowCache(shards, Budget.of(self.memory).block)

    def _chunks(self) -> Iterator[Rows]:
        done = 0
        for frame in self.table.frames(dict.fromkeys([*self.columns, *self.answers])):
            for cells in frame:
                if len(gaps := cells.is_null().arg_true()):
                    raise SchussError(
                        f"Column {cells.name!r} has a gap in row {done + gaps[0] + 1}. "
                        "Fill it, or let schuss.train(data, model=network) do so."
                    )
            done += frame.height
            x = frame.select(self.columns).cast(pl.Float32).to_numpy(order="c")
            y, weight = (*(frame[name].to_numpy() for name in self.answers), None, None)[:2]
            no_codes = np.empty((len(x), 0), np.int32)
            yield Encoded(x, no_codes), no_codes if y is None else y, weight

    def _as_tree(self, rows: Rows) -> Tree:
        parts = (rows[0].dense, *rows[1:])[: 1 + len(self.answers)]
        return parts if self.answers else parts[0]
