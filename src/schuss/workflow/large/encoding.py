"""The one pass that encodes the training rows, and the forms in which learners take them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from schuss.encoded import Encoded
from schuss.executors import Handle
from schuss.features import Encoder
from schuss.memory import Budget
from schuss.model.target import Target
from schuss.row_cache import RowCache, Rows, Shard
from schuss.tables.parts import Types
from schuss.workflow.class_weights import target_and_weight
from schuss.workflow.large.row_keys import KeyedPart, RowKeys
from schuss.workflow.large.sample import Sampling
from schuss.workflow.large.selection import Choice, Selection
from schuss.workspace import Kept, Store, Workspace


@dataclass(frozen=True)
class Validation:
    """The period or the groups of the sample's validation rows, which no network may learn from."""

    last: np.uint64  # their highest key
    passed_over: np.ndarray  # keys below it that were kept for training

    @classmethod
    def of(cls, kept: np.ndarray, held: np.ndarray) -> Self:
        return cls(held.max(), np.unique(kept[kept <= held.max()]))

    def covers(self, keys: np.ndarray) -> np.ndarray:
        return (keys <= self.last) & ~np.isin(keys, self.passed_over)


@dataclass(frozen=True)
class ForNetworks:
    """The rows beyond the sample, shuffled on disk. On a cluster, the workers shuffle."""

    sampling: Sampling
    validation: Validation | None

    def keep(
        self, rows: Rows, row_keys: RowKeys, chosen: np.ndarray, store: Store
    ) -> tuple[Any, int]:
        is_left_out = self.sampling.draws(row_keys)[chosen]
        if self.validation is not None:
            is_left_out |= self.validation.covers(row_keys.keys[chosen])
        order = np.flatnonzero(~is_left_out)
        if store.folder is None:
            encoded, target, weight = rows
            part = encoded.take(order), target[order], None if weight is None else weight[order]
            return part, len(order)
        rng = np.random.default_rng([self.sampling.seed, row_keys.start])
        return Shard.write(rows, rng.permutation(order), store), len(order)

    def bulk(self, kept: list[Handle], rows: int, space: Workspace) -> "NetworkBulk":
        if space.executor.is_remote:
            return NetworkBulk(rows, kept, None)
        return NetworkBulk(rows, None, RowCache(kept, space.budget.block))


@dataclass(frozen=True)
class NetworkBulk:
    rows: int
    parts: Sequence[Handle] | None
    cache: RowCache | None

    def blocks(self, rng: np.random.Generator) -> Iterator[Rows]:
        assert self.cache is not None
        return self.cache.blocks(rng)


@dataclass(frozen=True)
class ForLinear:
    """All the rows, in order, each with its zone: the fold that it is validated in."""

    limits: np.ndarray
    is_by_time: bool

    def keep(
        self, rows: Rows, row_keys: RowKeys, chosen: np.ndarray, store: Store
    ) -> tuple[Any, int]:
        zones = self.limits.searchsorted(row_keys.keys[chosen], "right").astype(np.int8)
        return store.keep((rows, zones)), len(chosen)

    def bulk(self, kept: list[Handle], rows: int, space: Workspace) -> "LinearBulk":
        return LinearBulk(rows, self.is_by_time, kept, space)


@dataclass(frozen=True)
class LinearBulk:
    rows: int
    is_by_time: bool
    kept: list[Handle]
    space: Workspace

    @property
    def budget(self) -> Budget:
        return self.space.budget

    def map(self, function: Callable[..., Any], *shared: Any) -> Iterator[Any]:
        executor = self.space.executor
        return executor.map(_on_kept, self.kept, function, *map(executor.share, shared))


def _on_kept(kept: Kept, function: Callable[..., Any], *shared: Any) -> Any:
    return function(*kept.load(), *shared)


class _Tally(NamedTuple):
    rows: int  # that were kept
    counts: list[np.ndarray]  # of each category's levels, and then of all the bags' tokens
    repeated: np.ndarray  # which of the test rows' hashes are among these rows'


@dataclass(frozen=True)
class Encoding:
    encoder: Encoder
    target: Target
    class_factors: np.ndarray | None
    form: ForNetworks | ForLinear
    compared: list[str]  # the columns in which a test row may repeat a training row
    test_hashes: pl.Series

    def run(self, training: Selection) -> tuple[Encoder, Any, np.ndarray]:
        """The encoder with all the rows' counts, the bulk, and which test hashes were found."""
        space = training.table.space
        shared = space.executor.share(self), training.choice, training.types, space.store
        kept, rows, counts, is_repeat = [], 0, None, np.zeros(len(self.test_hashes), bool)
        for handle, tally in space.make(_encode, ((part, *shared) for part in training.keyed)):
            if tally is not None:
                counts = list(map(np.add, counts, tally.counts)) if counts else tally.counts
                is_repeat[tally.repeated] = True
                rows += tally.rows
                kept += [handle] if tally.rows else []
        encoder = _with_counts(self.encoder, counts or [])
        return encoder, self.form.bulk(kept, rows, space), is_repeat


def _encode(
    keyed: KeyedPart, encoding: Encoding, choice: Choice, types: Types, store: Store
) -> tuple[Any, _Tally | None]:
    row_keys = keyed.row_keys.load()
    if not len(chosen := choice.rows(row_keys)):
        return None, None
    columns = dict.fromkeys([*encoding.encoder.inputs, *encoding.compared])
    frame, repeated = keyed.part.frame(types, columns, chosen), np.empty(0, np.intp)
    if len(encoding.test_hashes):
        hashes = frame.select(encoding.compared).hash_rows()
        repeated = encoding.test_hashes.is_in(hashes.implode()).arg_true().to_numpy()
    encoded = encoding.encoder.transform(frame, threads=1)
    taught = target_and_weight(
        row_keys.answers.take(chosen), encoding.target, encoding.class_factors
    )
    kept, rows = encoding.form.keep((encoded, *taught), row_keys, chosen, store)
    return kept, _Tally(rows, _level_counts(encoded), repeated)


def _level_counts(encoded: Encoded) -> list[np.ndarray]:
    pairs, bags = zip(encoded.codes.T, encoded.levels, strict=True), encoded.sparse
    counts = [np.bincount(codes, minlength=levels) for codes, levels in pairs]
    if bags is not None:
        counts.append(np.bincount(bags.columns, bags.values, bags.width).astype(np.int64))
    return counts


def _with_counts(encoder: Encoder, counts: list[np.ndarray]) -> Encoder:
    if encoder.bags:
        ends = np.cumsum([len(bag.levels) for bag in encoder.layout.bags])
        counts = [*counts[:-1], *np.split(counts[-1], ends[:-1])]
    outputs = (*encoder.categories, *encoder.bags)
    counted = [output._replace(counts=each) for output, each in zip(outputs, counts, strict=True)]
    split = len(encoder.categories)
    return replace(encoder, categories=counted[:split], bags=counted[split:])
