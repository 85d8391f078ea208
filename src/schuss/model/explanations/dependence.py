"""Partial dependence: the average prediction when every row is given one value of a column."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.errors import SchussError
from schuss.features.checks import as_list, whole
from schuss.features.dates import DAY, HOUR
from schuss.features.lookups import read_number, read_time
from schuss.features.steps import Ref, run
from schuss.model.explanations.origins import Origins, shown
from schuss.model.explanations.parts import summed_over_swaps
from schuss.model.explanations.route import Route
from schuss.model.pieces import Reading
from schuss.model.target import Label
from schuss.tables import Column, Schema
from schuss.tables.names import match_names
from schuss.text import aligned, bar, figure, printable

if TYPE_CHECKING:
    import polars as pl

    from schuss.model.fitted import Model

_OUTER_SHARE = 0.01  # of the rows lie beyond each end of the grid
_CLASSES_SHOWN = 6


@dataclass(frozen=True, eq=False, repr=False)
class Dependence:
    column: str
    kind: str  # "number", "date" or "level"
    values: list[Any]  # the grid
    shares: np.ndarray  # (points,): of the rows, those that are nearest to each value
    average: np.ndarray  # (points,) predictions, or (points, classes) probabilities
    target: str
    classes: tuple[Label, ...]
    positive: Label | None
    rows: int

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        names = [f"proba_{label}" for label in self.classes] or ["prediction"]
        curves = dict(zip(names, self.average.reshape(len(self.values), -1).T, strict=True))
        return pl.DataFrame({"value": self.values, "share": self.shares} | curves)

    def to_dict(self) -> dict[str, Any]:
        frame = self.to_frame()
        points = (frame.cast({"value": str}) if self.kind == "date" else frame).to_dicts()
        return {"column": self.column, "kind": self.kind, "rows": self.rows, "points": points}

    def __repr__(self) -> str:
        curves = self.average.reshape(len(self.values), -1)
        places = np.sort(np.argsort(-np.ptp(curves, axis=0), kind="stable")[:_CLASSES_SHOWN])
        if self.positive is not None:
            places = np.array([self.classes.index(self.positive)])
        names = [str(self.classes[place]) for place in places] if self.classes else [self.target]
        first = curves[:, places[0]] - curves[:, places[0]].min()
        lengths = first / (first.max() or 1) * (len(places) == 1)
        lines = [(self.column, "rows", *names, "")] + [
            (shown(value), f"{share:.0%}", *map(figure, curve[places]), bar(length))
            for value, share, curve, length in zip(
                self.values, self.shares, curves, lengths, strict=True
            )
        ]
        what = "probability" if self.classes else "prediction"
        title = f"The average {what} if each of {self.rows:,} rows had this {self.column!r}"
        title += f", for the {len(places)} classes that move most" * (
            len(self.classes) > _CLASSES_SHOWN
        )
        return f"{printable(title)}\n{aligned(lines, right=range(1, 2 + len(places)))}"


def partial_dependence(
    model: "Model",
    data: Any,
    how: Reading,
    column: str,
    points: int,
    values: Iterable[Any] | None,
    sample: int,
    seed: int,
) -> Dependence:
    """See `Model.partial_dependence`."""
    import polars as pl

    origins, target = Origins(model.features), model.inputs.target
    name = match_names([str(column)], origins.names, "the model")[str(column)]
    place, points = origins.names.index(name), whole("points", points, 2)
    rng, size = np.random.default_rng(whole("seed", seed, 0)), whole("sample", sample, 1)
    frame, source = model.inputs.read(data, how.options), origins.sources[place]
    encoded, computed = model.inputs.compute(frame, *how)
    rows = origins.rows(encoded, computed).take(np.sort(rng.permutation(len(encoded))[:size]))

    described = model.inputs.schema[source] if isinstance(source, str) else Column("number")
    kind = (
        described.kind if described.kind in ("number", "date") and not described.codes else "level"
    )
    cells = _present(pl.Series(name, computed[source]))
    if values is None:
        grid = _grid(cells, kind, points)
    else:
        given = pl.DataFrame([pl.Series(name, as_list(values), strict=False)])
        grid = _present(Schema({name: described}).read(given)[name]).unique(maintain_order=True)
        grid = grid if kind == "level" else grid.sort()
    if grid.is_empty() or not len(rows):
        raise SchussError(f"There are no rows with a value of {name!r} to try.")

    start: dict[Ref, Any] = {
        source: grid if isinstance(source, str) else grid.cast(float).to_numpy()
    }
    pool = origins.rows_from(run(origins.own_steps[place], start), len(grid))
    route = Route(origins, np.full((len(grid), 1), place), np.arange(len(grid)))
    sums = summed_over_swaps(
        model, route, rows, pool, None, lambda _, output: output.sum(axis=0), how.threads
    )
    average = sums[1:] / len(rows)
    return Dependence(
        name,
        kind,
        [*map(shown, grid)] if kind == "level" else grid.to_list(),
        _nearest_counts(cells, grid, kind) / len(encoded),
        target.in_class_order(average) if target.classes else average,
        target.name,
        target.classes,
        target.positive,
        len(rows),
    )


def _present(cells: "pl.Series") -> "pl.Series":
    return cells.filter(cells.is_finite()) if cells.dtype.is_float() else cells.drop_nulls()


def _grid(cells: "pl.Series", kind: str, points: int) -> "pl.Series":
    if kind == "level":
        counts = (
            cells.alias("level").value_counts().sort("count", "level", descending=[True, False])
        )
        return counts["level"].head(points)
    if cells.n_unique() <= points:
        return cells.unique().sort()
    cells = _at_one_time_of_the_week(cells, points) if kind == "date" else cells
    places = np.linspace(_OUTER_SHARE, 1 - _OUTER_SHARE, points) * (len(cells) - 1)
    return cells.sort()[places.round().astype(np.int64)].unique(maintain_order=True)


def _at_one_time_of_the_week(cells: "pl.Series", points: int) -> "pl.Series":
    """The dates that have the commonest weekday and hour, or failing that the commonest hour.

    Among others, a weekly or daily cycle would show as a zigzag over the years.
    """
    times = read_time(cells)
    for period in (7 * DAY, DAY):
        turns, hours = times // period, (times % period // HOUR).astype(np.intp)
        is_usual = hours == np.bincount(hours).argmax()
        if len(np.unique(turns[is_usual])) >= points:
            return cells.filter(is_usual)
    return cells


def _nearest_counts(cells: "pl.Series", grid: "pl.Series", kind: str) -> np.ndarray:
    if kind == "level":
        counts = dict(cells.alias("level").value_counts().iter_rows())
        return np.array([counts.get(level, 0) for level in grid])
    read = read_time if kind == "date" else read_number
    points = read(grid)
    return np.bincount(((points[1:] + points[:-1]) / 2).searchsorted(read(cells)), None, len(grid))
