"""`components`: the few directions in which a table's rows differ most."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self, Unpack

import numpy as np
import polars as pl

from schuss.encoded import Encoded
from schuss.errors import SchussError
from schuss.features import checks
from schuss.features.principal import principal_axes
from schuss.model.inputs import Inputs
from schuss.model.space import Space
from schuss.tables import ReadOptions
from schuss.text import printable
from schuss.workflow.columns import Columns, Names
from schuss.workflow.unlabelled import Unlabelled

_USUAL_COUNT = 10


@dataclass(frozen=True, eq=False, repr=False)
class Components:
    """Principal components of a table. `components` makes them."""

    inputs: Inputs
    names: tuple[str, ...]  # of the axes, such as "weight" and "island=Biscoe"
    means: np.ndarray  # (axes,)
    loadings: np.ndarray  # (components, axes)
    variances: np.ndarray  # (components,)
    explained: np.ndarray  # (components,) shares of the total variance
    scores: np.ndarray  # (rows, components), of the table that it was fitted on

    @classmethod
    def fit(cls, inputs: Inputs, encoded: Encoded, count: int) -> Self:
        space = Space(inputs.encoder.layout)
        axes = principal_axes(partial(space.points, encoded), len(encoded), count)
        if not len(axes.variances):
            raise SchussError("All the rows are alike, so they have no principal components.")
        return cls(inputs, space.names, *axes, _scores(inputs, *axes[:2], encoded))

    def transform(
        self,
        data: Any,
        *,
        history: Any = None,
        threads: int | None = None,
        **options: Unpack[ReadOptions],
    ) -> np.ndarray:
        """The scores of other rows."""
        encoded = self.inputs.encode(data, history, options, threads)
        return _scores(self.inputs, self.means, self.loadings, encoded)

    def leading(self, component: int, most: int = 3) -> dict[str, float]:
        """The largest loadings of a component, which is counted from 0."""
        loadings = self.loadings[component]
        largest = np.argsort(-np.abs(loadings).round(9), kind="stable")[:most]
        return {self.names[axis]: float(loadings[axis]) for axis in largest}

    def to_frame(self) -> pl.DataFrame:
        """The `scores`, as the columns component_1, component_2 and so on."""
        return pl.DataFrame({f"component_{at}": each for at, each in enumerate(self.scores.T, 1)})

    def to_dict(self) -> dict[str, Any]:
        """All but the scores, in plain values."""
        arrays = ("means", "loadings", "variances", "explained")
        return {"names": list(self.names)} | {key: getattr(self, key).tolist() for key in arrays}

    def __repr__(self) -> str:
        lines = (
            f"Component {at + 1} ({share:.1%} of the variance): "
            + ", ".join(f"{name} {loading:+.2f}" for name, loading in self.leading(at).items())
            for at, share in enumerate(self.explained)
        )
        return "\n".join(map(printable, lines))


def components(
    data: Any,
    count: int = _USUAL_COUNT,
    *,
    drop: Names = (),
    only: Names | None = None,
    features: Any = None,
    threads: int | None = None,
    **options: Unpack[ReadOptions],
) -> Components:
    """The first `count` principal components, or as many as the table has.

    Numbers are standardised, and each level has an axis. The other arguments are those of `train`.
    """
    count = checks.whole("count", count, 1)
    table = Unlabelled.read(data, Columns(drop, only, features), options)
    return Components.fit(*table.encode(threads), count)


def _scores(
    inputs: Inputs, means: np.ndarray, loadings: np.ndarray, encoded: Encoded
) -> np.ndarray:
    return Space(inputs.encoder.layout).apply(lambda points: (points - means) @ loadings.T, encoded)
