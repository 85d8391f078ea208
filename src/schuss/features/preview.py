"""Features shown on a few rows, in the user's units and words."""

from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from schuss.features import specs
from schuss.features.encoder import Encoder
from schuss.features.feature import Feature
from schuss.features.fitting import fit_features
from schuss.tables import Column, Kind, Schema, read_typed


def preview(encoder: Encoder, data: Any, rows: int, history: Any) -> pl.DataFrame:
    schema = _kinds_read_by(encoder, typed=isinstance(data, pl.DataFrame))
    frame = schema.read(data, optional=encoder.optional_inputs)
    if history is not None:
        history = schema.select(encoder.history_inputs).read(history)
    # Any row of the table may lie in a window of the first few.
    values = encoder.compute(frame if encoder.history_inputs else frame.head(rows), history)
    shown: dict[str, Any] = {}
    for output, filler in zip(encoder.numbers, encoder.scaling.fills, strict=True):
        shown[output.name] = np.nan_to_num(values[output.step][:rows].astype(float), nan=filler)
    for output, category in zip(encoder.categories, encoder.layout.categories, strict=True):
        shown[output.name] = [category.levels[code] for code in values[output.step][:rows]]
    for output, bag in zip(encoder.bags, encoder.layout.bags, strict=True):
        cells = values[output.step]
        shown[output.name] = [
            ", ".join(
                f"{bag.levels[cells.columns[at]]}: {cells.values[at]:g}" for at in range(*span)
            )
            for span in pairwise(cells.starts[: rows + 1])
        ]
    return pl.DataFrame(shown)


def _kinds_read_by(encoder: Encoder, *, typed: bool) -> Schema:
    """A frame that is `typed` has nulls for its gaps, so a text such as NA is a level."""
    kinds: dict[str, Kind] = {"read_labels": "text", "read_number": "number", "read_time": "date"}
    kinds["read_offset"] = "number"
    read = {str(inputs[0]): kinds[op] for op, inputs, _ in encoder.steps if op in kinds}
    whole = {inputs[0] for op, inputs, _ in encoder.steps if op == "read_offset"}
    return Schema(
        {name: Column(read[name], whole=name in whole, verbatim=typed) for name in encoder.inputs}
    )


def preview_feature(feature: Feature, data: Any, rows: int) -> pl.DataFrame:
    table = read_typed(data)
    alone = [feature, specs.ignore(list(table.schema))]
    encoder = fit_features(table.frame, table.schema, specs=alone)
    made = encoder.preview(table.frame, rows)
    raw = {
        f"{column} (raw)" if column in made.columns else column: table.frame[column].head(rows)
        for column in encoder.inputs
    }
    return pl.DataFrame(raw | made.to_dict())
