"""Features shown on a few rows, in the user's units and words."""

from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from schuss.features import specs
from schuss.features.encoder import Encoder
from schuss.features.fitting import fit_features
from schuss.tables import read_typed


def preview(
    encoder: Encoder, frame: pl.DataFrame, rows: int, history: pl.DataFrame | None
) -> pl.DataFrame:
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


def preview_feature(feature: specs.Feature, data: Any, rows: int) -> pl.DataFrame:
    table = read_typed(data)
    alone = [feature, specs.ignore(list(table.schema))]
    encoder = fit_features(table.frame, table.schema, specs=alone)
    made = encoder.preview(table.frame, rows)
    raw = {
        f"{column} (raw)" if column in made.columns else column: table.frame[column].head(rows)
        for column in encoder.inputs
    }
    return pl.DataFrame(raw | made.to_dict())
