"""Each row's contributions, and the largest of them as its reasons."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.encoded import Encoded
from schuss.errors import SchussError
from schuss.features.checks import as_list, whole
from schuss.model.explanations.origins import Computed, Rows
from schuss.model.explanations.shapley import explainer_of
from schuss.model.pieces import Reading
from schuss.text import aligned, figure, printable

if TYPE_CHECKING:
    import polars as pl

    from schuss.model.fitted import Model

_ROWS_SHOWN, _COLUMNS_SHOWN = 3, 10


@dataclass(frozen=True, eq=False, repr=False)
class Contributions:
    """For every row, `base` and the `effects` add up to `total`.

    That is the prediction itself or, for classes, the log of the probability of `labels[row]` over
    that of `against[row]`.
    """

    columns: tuple[str, ...]
    effects: np.ndarray  # (rows, columns)
    base: np.ndarray  # (rows,)
    units: str  # the target's name, or "log-odds"
    labels: np.ndarray | None
    against: np.ndarray | None
    _cells: Callable[[int, np.ndarray], list[str]]

    @property
    def total(self) -> np.ndarray:
        return self.base + self.effects.sum(axis=1)

    def __len__(self) -> int:
        return len(self.effects)

    def __getitem__(self, column: str) -> np.ndarray:
        """One column's contribution to every row."""
        return dict(zip(self.columns, self.effects.T, strict=True))[column]

    def cell(self, row: int, place: int) -> str:
        """What a row holds in `columns[place]`, as a short text."""
        return self._cells(place, np.array([row]))[0]

    def to_frame(self) -> "pl.DataFrame":
        """A column for each of the model's. The others have names in brackets."""
        import polars as pl

        frame: dict[str, Any] = {}
        if self.labels is not None and self.against is not None:
            frame = {"(label)": self.labels.tolist(), "(against)": self.against.tolist()}
        frame |= {"(total)": self.total, "(base)": self.base}
        for name in frame.keys() & {*self.columns}:
            raise SchussError(f"The column {name!r} has a name that this table needs. Rename it.")
        return pl.DataFrame(frame | dict(zip(self.columns, self.effects.T, strict=True)))

    def row(self, row: int) -> dict[str, Any]:
        """One row in plain values, with its largest contribution first."""
        effects = self.effects[row]
        about: dict[str, Any] = {"units": self.units}
        if self.labels is not None and self.against is not None:
            about |= {"label": self.labels.item(row), "against": self.against.item(row)}
        return about | {
            "base": float(self.base[row]),
            "total": float(self.base[row] + effects.sum()),
            "contributions": [
                {
                    "column": self.columns[at],
                    "value": self.cell(row, at),
                    "effect": effects.item(at),
                }
                for at in _largest_first(effects).tolist()
            ],
        }

    def row_as_text(self, row: int, most: int = _COLUMNS_SHOWN) -> str:
        about = self.row(row)
        first, rest = about["contributions"][:most], about["contributions"][most:]
        lines = [("(base)", "", figure(about["base"]))]
        lines += [(each["column"], each["value"], figure(each["effect"], "+")) for each in first]
        if rest:
            together = sum(each["effect"] for each in rest)
            lines.append((f"({len(rest):,} more)", "", figure(together, "+")))
        lines.append(("(total)", "", figure(about["total"])))
        sides = " of {label!r} against {against!r}".format_map(about) if "label" in about else ""
        return f"{printable(self.units + sides)}\n{aligned(lines, right=[2])}"

    def __repr__(self) -> str:
        shown = range(min(len(self), _ROWS_SHOWN))
        parts = [f"Row {row + 1}: {self.row_as_text(row)}" for row in shown]
        if len(self) > len(shown):
            parts.append(f"All {len(self):,} rows are in to_frame().")
        return "\n\n".join(parts)


def contributions(
    model: "Model", data: Any, how: Reading, index: int | Sequence[int] | None, label: object
) -> Contributions:
    """See `Model.contributions`."""
    frame, origins = model.inputs.read(data, how.options), explainer_of(model).origins
    encoded, values = model.inputs.compute(frame, *how)
    rows, chosen = origins.rows(encoded, values), np.arange(len(encoded))
    if index is not None:
        chosen = np.array([_position(each, len(rows)) for each in as_list(index)], np.intp)
        rows = rows.take(chosen)
    cells = {source: values[source][chosen] for source in origins.sources}
    return _explained(model, rows, cells, label, how.threads)


def reason_columns(
    model: "Model", encoded: Encoded, values: Computed, count: int, threads: int | None
) -> dict[str, np.ndarray]:
    """The column, value and signed effect of each row's `count` largest contributions."""
    count, origins = whole("reasons", count, 1), explainer_of(model).origins
    found = _explained(model, origins.rows(encoded, values), values, None, threads)
    places = _largest_first(found.effects)[:, :count]
    cells = np.empty(places.shape, object)
    for place in np.unique(places).tolist():
        rows, ranks = np.nonzero(places == place)
        cells[rows, ranks] = origins.cells(values, place, rows)
    names = np.array(found.columns, object)[places]
    effects = np.take_along_axis(found.effects, places, 1)
    return {
        f"reason_{rank + 1}{suffix}": table[:, rank]
        for rank in range(places.shape[1])
        for suffix, table in (("", names), ("_value", cells), ("_effect", effects))
    }


def _position(index: Any, rows: int) -> int:
    if not isinstance(index, Integral) or isinstance(index, bool):
        raise SchussError(f"index must hold the positions of rows, from 0, not {index!r}.")
    if not 0 <= (index := int(index)) < rows:
        raise SchussError(
            f"There is no row {index + 1:,} (index {index}). The rows are 1 to {rows:,}."
        )
    return index


def _explained(
    model: "Model", rows: Rows, cells: Computed, label: object, threads: int | None
) -> Contributions:
    target, explainer = model.inputs.target, explainer_of(model)
    if label is not None and not target.classes:
        raise SchussError(
            f"label is for classes, but the model predicts the number {target.name!r}."
        )
    label = target.positive if label is None else target.label_named(label, "label")
    place, origins = None if label is None else target.labels.index(label), explainer.origins
    effects, base, sides = explainer.shares(rows, place, threads)
    labels, against = (None, None) if sides is None else target.decode(sides.T)
    units, read = target.name if sides is None else "log-odds", partial(origins.cells, cells)
    return Contributions(origins.names, effects, base, units, labels, against, read)


def _largest_first(values: np.ndarray) -> np.ndarray:
    return np.argsort(-np.abs(values), kind="stable")
