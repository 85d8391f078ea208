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
from schuss.workflow.unlabelled import Names, Unlabelled

if TYPE_CHECKING:
    from schuss.nn import Sequential


def similar(
    data: Any,
    row: int | Mapping[str, Any],
    count: int = 5,
    *,
    model: Any = None,
    drop: Names = (),
    only: Names | None = None,
    features: Any = None,
    first_row: int = 0,
    threads: int | None = None,
    **options: Unpack[ReadOptions],
) -> pl.DataFrame:
    """The `count` nearest rows of the table, nearest first, after their `row` and `distance`.

    Args:
        row: the number of one of the table's rows, which is then not among the results; or a dict
            of values. Without a model, only the columns in that dict are compared.
        model: a `Model` or `Segments` whose view of the rows to take: a network's last hidden
            layer, or else the features. Without one, `drop`, `only` and `features` are `train`'s.
        first_row: the number of the table's first row.
    """
    count = checks.whole("count", count, 1)
    row = dict(row.items()) if hasattr(row, "items") else row  # such as a pandas row
    if model is not None and not isinstance(getattr(model, "inputs", None), Inputs):
        raise SchussError(f"model must come from train or segment, not be {type(model).__name__}.")
    if model is not None and (any(checks.listed(drop)) or only is not None or features is not None):
        raise SchussError("A model has its own features, so leave out drop, only and features.")
    table = Unlabelled.read(data, drop, only if model is None else (), features, options)
    place = _place(row, first_row, table.frame.height)
    if model is not None:
        inputs, encoded = model.inputs, model.inputs.encode(table.frame, None, {}, threads)
    else:
        inputs, encoded = _encode(table, row, threads)
    query = inputs.encode_row(row, None) if place is None else encoded.take(np.array([place]))
    distances = np.sqrt(_squared_distances(model, inputs, encoded, query, threads), dtype="f4")
    nearest = np.argsort(distances, kind="stable")[: count + 1]
    nearest = nearest[nearest != place][:count]
    result = table.frame[nearest]
    for name, values in [("distance", distances[nearest]), ("row", nearest + first_row)]:
        while name in result.columns:
            name += "_"
        result.insert_column(0, pl.Series(name, values))
    return result


def _place(row: Any, first: int, rows: int) -> int | None:
    if isinstance(row, Mapping):
        return None
    if not isinstance(row, Integral) or not first <= int(row) < first + rows:
        raise SchussError(
            f"row must be a number from {first} to {first + rows - 1:,}, or the values of some "
            f"columns, not {row!r:.60}."
        )
    return int(row) - first


def _encode(table: Unlabelled, row: Any, threads: int | None) -> tuple[Inputs, Encoded]:
    if isinstance(row, Mapping):
        given = {*map(table.schema.resolve, row)}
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
