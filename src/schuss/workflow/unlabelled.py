"""Read and encode a table that has no target."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import polars as pl

from schuss.encoded import Encoded
from schuss.features import Feature, as_specs, fit_transform
from schuss.features.checks import listed
from schuss.features.wild import TamingWorkbench
from schuss.model.inputs import Inputs
from schuss.model.segments import unlabelled_inputs
from schuss.model.space import refuse_bags
from schuss.tables import ReadOptions, Schema, read_typed
from schuss.tables.names import fold

log = logging.getLogger("schuss")

Names = str | Iterable[str]


@dataclass(frozen=True)
class Unlabelled:
    frame: pl.DataFrame
    schema: Schema
    columns: Sequence[str]  # those that may be features
    specs: Sequence[Feature] = ()

    @classmethod
    def read(
        cls, data: Any, drop: Names, only: Names | None, features: Any, options: ReadOptions
    ) -> Self:
        """A fault in a column that plays no part does not stop it."""
        specs = as_specs(features)
        dropped = [str(name) for name in listed(drop) if name is not None]
        chosen = None if only is None else [str(name) for name in listed(only)]
        without, within = {*map(fold, dropped)}, {*map(fold, chosen or ())}

        def needed(name: str) -> bool:
            return fold(name) not in without and (chosen is None or fold(name) in within)

        table = read_typed(data, needed=needed, **options)
        for note in table.notes:
            log.warning(note)
        schema = table.schema
        kept = {*map(schema.resolve, schema if chosen is None else chosen)}
        kept -= {*map(schema.resolve, dropped)}
        return cls(table.frame, schema, [name for name in schema if name in kept], specs)

    def encode(self, threads: int | None, warn: bool = True) -> tuple[Inputs, Encoded]:
        """Features as for a linear model, whose numbers are standardised."""
        encoder, encoded = fit_transform(
            self.frame,
            self.schema,
            specs=self.specs,
            learner="linear",
            columns=self.columns,
            threads=threads,
            workbench=partial(TamingWorkbench, warn=warn),
        )
        refuse_bags(encoder.layout)
        return unlabelled_inputs(self.schema, encoder), encoded
