"""Read and encode a table that has no target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from schuss.encoded import Encoded
from schuss.features import Feature, fit_transform
from schuss.features.outliers import OutlierRule
from schuss.model.inputs import Inputs
from schuss.model.segments import unlabelled_inputs
from schuss.model.space import refuse_bags
from schuss.tables import ReadOptions, Schema
from schuss.workflow.columns import Columns


@dataclass(frozen=True)
class Unlabelled:
    frame: pl.DataFrame
    schema: Schema
    columns: Sequence[str]  # those that may be features
    specs: Sequence[Feature] = ()

    @classmethod
    def read(cls, data: Any, chosen: Columns, options: ReadOptions) -> Self:
        table = chosen.read(data, options)
        withheld = chosen.withheld(table.schema)
        columns = [name for name in table.schema if name not in withheld]
        return cls(table.frame, table.schema, columns, chosen.specs)

    def encode(self, threads: int | None, warn: bool = True) -> tuple[Inputs, Encoded]:
        """Features as for a linear model, whose numbers are standardised."""
        encoder, encoded = fit_transform(
            self.frame,
            self.schema,
            specs=self.specs,
            learner="linear",
            columns=self.columns,
            threads=threads,
            outliers=OutlierRule(clip=True, warn=warn),
        )
        refuse_bags(encoder.layout)
        return unlabelled_inputs(self.schema, encoder), encoded
