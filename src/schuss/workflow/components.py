"""`components`: the few directions in which a table's rows differ most."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self, Unpack

import numpy as np

from schuss.encoded import Encoded
from schuss.errors import SchussError
from schuss.features import checks
from schuss.features.principal import principal_axes
from schuss.model.inputs import Inputs
from schuss.model.space import Space
from schuss.tables import ReadOptions
from schuss.workflow.unlabelled import Names, Unlabelled

_USUAL_COUNT = 10


@dataclass(frozen=True, eq=False, repr=False)
class Components:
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

    def __repr__(self) -> str:
        return "\n".join(
            f"Component {at + 1} ({share:.1%} of the variance): "
            + ", ".join(f"{name} {loading:+.2f}" for name, loading in self.leading(at).items())
            for at, share in enumerate(self.explained)
        )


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
    table = Unlabelled.read(data, drop, only, features, options)
    return Components.fit(*table.encode(threads), count)


def _scores(
    inputs: Inputs, means: np.ndarray, loadings: np.ndarray, encoded: Encoded
) -> np.ndarray:
    return Space(inputs.encoder.layout).apply(lambda points: (points - means) @ loadings.T, encoded)
