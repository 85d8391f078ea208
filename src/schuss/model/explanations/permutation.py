"""Permutation importance: how much worse a model does when one column is shuffled."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.errors import SchussError
from schuss.features.checks import whole
from schuss.metrics import SMALLEST_PROBABILITY
from schuss.model.explanations.origins import Origins
from schuss.model.explanations.parts import summed_over_swaps
from schuss.model.explanations.route import Route
from schuss.model.pieces import Reading
from schuss.text import aligned, bar, figure

if TYPE_CHECKING:
    import polars as pl

    from schuss.model.fitted import Model

_USUAL_CELLS, _FEWEST_ROWS = 400_000, 300
_COLUMNS_SHOWN = 30


@dataclass(frozen=True, eq=False, repr=False)
class Importance:
    columns: tuple[str, ...]  # the most important first
    rises: np.ndarray  # (columns, repeats): of the loss, in each shuffle
    metric: str  # "rmse" or "log_loss"
    loss: float  # with nothing shuffled
    rows: int

    @property
    def mean(self) -> np.ndarray:
        return self.rises.mean(axis=1)

    @property
    def spread(self) -> np.ndarray:
        """The standard deviation over the shuffles."""
        return self.rises.std(axis=1)

    def __getitem__(self, column: str) -> float:
        return dict(zip(self.columns, self.mean.tolist(), strict=True))[column]

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(
            {"column": self.columns, "importance": self.mean, "spread": self.spread}
        )

    def to_dict(self) -> dict[str, Any]:
        about = {"metric": self.metric, "loss": self.loss, "rows": self.rows}
        return about | {"repeats": self.rises.shape[1], "columns": self.to_frame().to_dicts()}

    def __repr__(self) -> str:
        most, metric = self.mean[0], "RMSE" if self.metric == "rmse" else "log loss"
        lines = [("column", "rise", "+/-", "")] + [
            (name, figure(mean), f"{spread:.2g}", bar(mean / most if most > 0 else 0))
            for name, mean, spread in zip(
                self.columns[:_COLUMNS_SHOWN], self.mean, self.spread, strict=False
            )
        ]
        hidden = len(self.columns) - _COLUMNS_SHOWN
        return (
            f"The rise in {metric}, from {figure(self.loss)}, when a column is shuffled among "
            f"{self.rows:,} rows\n{aligned(lines, right=[1, 2])}"
        ) + f"\n{hidden:,} more columns are in to_frame() and --json." * (hidden > 0)


def importance(
    model: "Model", data: Any, how: Reading, sample: int | None, repeats: int, seed: int
) -> Importance:
    """See `Model.importance`."""
    origins, repeats = Origins(model.features), whole("repeats", repeats, 1)
    usual = max(_USUAL_CELLS // len(origins), _FEWEST_ROWS)
    size = usual if sample is None else whole("sample", sample, 2)
    rng = np.random.default_rng(whole("seed", seed, 0))
    frame, answers = model.inputs.read_labelled(data, how.options)
    chosen = np.sort(rng.permutation(answers.usable)[:size])
    if len(chosen) < 2:
        raise SchussError(
            "Importance needs at least two labelled rows to shuffle, and far more to be sure."
        )
    rows = origins.rows(*model.inputs.compute(frame, *how)).take(chosen)
    truth = answers.truth[chosen]
    weight = np.ones(len(chosen)) if answers.weight is None else answers.weight[chosen]

    def total_loss(some: np.ndarray, output: np.ndarray) -> np.ndarray:
        if output.ndim == 2:
            losses = np.square(output - truth[some, None])
        else:
            given = output[np.arange(len(some)), :, truth[some].astype(np.intp)]
            losses = -np.log(np.maximum(given, SMALLEST_PROBABILITY))
        return (weight[some, None] * losses).sum(axis=0)

    columns, shuffles = np.divmod(np.arange(len(origins) * repeats), repeats)
    route = Route(origins, columns[:, None], shuffles)
    picks = np.stack([rng.permutation(len(chosen)) for _ in range(repeats)], axis=1)
    losses = summed_over_swaps(model, route, rows, rows, picks, total_loss, how.threads)
    losses /= weight.sum()
    metric, losses = ("log_loss", losses) if model.classes else ("rmse", np.sqrt(losses))
    rises = (losses[1:] - losses[0]).reshape(-1, repeats)
    order = np.argsort(-rises.mean(axis=1), kind="stable")
    names = tuple(origins.names[column] for column in order)
    return Importance(names, rises[order], metric, float(losses[0]), len(chosen))
