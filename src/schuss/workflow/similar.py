"""`similar`: the rows of a table that are nearest to one row."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from schuss.encoded import Encoded
from schuss.errors import SchussError
from schuss.features import checks, one_hot
from schuss.features.principal import blocks
from schuss.model import space
from schuss.model.inputs import Inputs
from schuss.tables import ReadOptions
from schuss.workflow.columns import Columns, Names
from schuss.workflow.unlabelled import Unlabelled

if TYPE_CHECKING:
    from schuss.nn import Sequential


def similar(
    data: Any,
    like: int | Mapping[str, Any],
    count: int = 5,
    *,
    model: Any = None,
    drop: Names = (),
    only: Names | None = None,
    features: Any = None,
    threads: int | None = None,
    **options: Unpack[ReadOptions],
) -> pl.DataFrame:
    """The `count` nearest rows of the table, nearest first, after their `index` and `distance`.

    Args:
        like: the index of one of the table's rows, from 0, which is then not among the results; or
            a dict of values. Without a model, only the columns in that dict are compared.
        model: a `Model` or `Segments` whose view of the rows to take: a network's last hidden
            layer, or else the features. Without one, `drop`, `only` and `features` are `train`'s.
    """
    count, columns = checks.whole("count", count, 1), Columns(drop, only, features)
    like = dict(like.items()) if hasattr(like, "items") else like  # such as a pandas row
    if model is not None:
        if not isinstance(getattr(model, "inputs", None), Inputs):
            kind = type(model).__name__
            raise SchussError(f"model must come from train or segment, not be {kind}.")
        if columns.drop or only is not None or features is not None:
            raise SchussError("A model has its own features, so leave out drop, only and features.")
        columns = Columns(only=())
    table = Unlabelled.read(data, columns, options)
    index = _index(like, table.frame.height)
    if model is not None:
        inputs, encoded = model.inputs, model.inputs.encode(table.frame, None, {}, threads)
    else:
        inputs, encoded = _encode(table, like, threads)
    query = inputs.encode_row(like, None) if index is None else encoded.take(np.array([index]))
    distances = np.sqrt(_squared_distances(model, inputs, encoded, query, threads), dtype="f4")
    nearest = _smallest(distances, count + 1)
    nearest = nearest[nearest != index][:count]
    result = with_first_column(table.frame[nearest], "distance", distances[nearest])
    return with_first_column(result, "index", nearest)


def with_first_column(frame: pl.DataFrame, name: str, values: Any) -> pl.DataFrame:
    """A name that the frame already has gets an underscore at its end."""
    while name in frame.columns:
        name += "_"
    return pl.DataFrame([pl.Series(name, values), *frame])


def _smallest(values: np.ndarray, count: int) -> np.ndarray:
    """Their indices, from the least value up. Of equal values, the earlier comes first."""
    last = min(count, len(values)) - 1
    close = np.flatnonzero(values <= np.partition(values, last)[last])
    return close[np.argsort(values[close], kind="stable")[:count]]


def _index(like: Any, rows: int) -> int | None:
    if isinstance(like, Mapping):
        return None
    if not isinstance(like, Integral):
        raise SchussError(f"like must be a row's index or a dict of values, not {like!r:.60}.")
    if not 0 <= (index := int(like)) < rows:
        raise SchussError(
            f"There is no row {index + 1:,} (index {index}). The rows are 1 to {rows:,}."
        )
    return index


def _encode(table: Unlabelled, like: Any, threads: int | None) -> tuple[Inputs, Encoded]:
    if isinstance(like, Mapping):
        given = {*map(table.schema.resolve, like)}
        table = replace(table, columns=[name for name in table.columns if name in given])
        if not table.columns:
            raise SchussError("The row has a value for none of the columns that are compared.")
    inputs, encoded = table.encode(threads)
    # Levels that are seen once share a code, but here each has to match itself and no other.
    named = {column for spec in table.specs for column in spec.columns()}
    shared = [each.name for each in inputs.encoder.layout.categories if each.counts[0]]
    if automatic := [name for name in shared if name in table.columns and name not in named]:
        return replace(table, specs=[*table.specs, one_hot(automatic)]).encode(threads, warn=False)
    return inputs, encoded


def _squared_distances(
    model: Any, inputs: Inputs, encoded: Encoded, query: Encoded, threads: int | None
) -> np.ndarray:
    if not (networks := _hidden_parts(getattr(model, "learner", None))):
        space.refuse_bags(inputs.encoder.layout)
        squares = space.compact_points(encoded) - space.compact_points(query, as_queries=True)
        squares *= squares
        caps = space.caps(encoded.dense.shape[1], len(encoded.levels))
        return np.minimum(squares, caps, out=squares).sum(axis=1, dtype=np.float64)
    total, rows = np.zeros(len(encoded)), np.arange(len(encoded))
    for network, share in networks:
        own = network.predict(query, threads=threads)
        for block in blocks(len(rows), own.size):
            gaps = network.predict(encoded.take(rows[block]), threads=threads) - own
            total[block] += share * np.einsum("ij,ij->i", gaps, gaps)
    return total


def _hidden_parts(learner: Any) -> list[tuple["Sequential", float]]:
    """Each of a learner's networks without its last dense layer, and that network's share."""
    if hasattr(learner, "ensemble"):
        members = list(zip(learner.ensemble.members, learner.ensemble.shares, strict=True))
    elif hasattr(learner, "network"):
        members = [(learner.network, 1.0)]
    else:
        return []
    from schuss.nn import Dense, Sequential

    def hidden_part(network: Sequential) -> Sequential:
        dense = [at for at, layer in enumerate(network.layers) if isinstance(layer, Dense)]
        return Sequential(network.layers[: max(dense, default=len(network.layers))], seed=0)

    return [(hidden_part(network), share) for network, share in members]
