"""Explanations. Each plot takes a `Model` and a table, or the result of the method of its name."""

from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.errors import SchussError
from schuss.model.fitted import Model
from schuss.plots.canvas import GUIDE, axes, finish, list_axes
from schuss.plots.palette import BLUE, ORANGE, PALETTE
from schuss.plots.text import plain, with_same_decimals

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from schuss.model.explanations.dependence import Dependence

METRIC_NAMES = {"rmse": "RMSE", "log_loss": "log loss"}


def importance(
    model: Any, data: Any = None, *, top: int = 20, ax: "Axes | None" = None, **choices: Any
) -> "Axes":
    """How much worse the model gets when each column is shuffled, for the `top` columns.

    Whiskers show the spread between shuffles. `choices` go to `Model.importance`.
    """
    found = _result(model, "importance", "rises", data, **choices)
    names, rises = found.columns[:top], found.mean[:top]
    ax = list_axes(ax, names)
    whiskers = {"xerr": found.spread[:top], "error_kw": {"elinewidth": 1, "ecolor": "0.25"}}
    ax.barh(range(len(names)), rises, 0.68, **whiskers)
    title = "Importance" + f": the top {top} of {len(found.columns):,}" * (len(found.columns) > top)
    return finish(ax, title, f"rise in {METRIC_NAMES[found.metric]} when the column is shuffled")


def partial_dependence(
    model: Any,
    data: Any = None,
    column: str | None = None,
    *,
    ax: "Axes | None" = None,
    **choices: Any,
) -> "Axes":
    """The average prediction when one column is given each of its values in every row.

    `choices` go to `Model.partial_dependence`.
    """
    if isinstance(model, Model) and column is None:
        raise SchussError("Name the column, as in partial_dependence(model, data, 'age').")
    found = _result(model, "partial_dependence", "average", data, column, **choices)
    curves, column = moving_curves(found, len(PALETTE)), plain(found.column)
    outcome = "probability" if found.classes else f"predicted {plain(found.target)}"
    if len(found.classes) == 2:
        outcome += f" of {plain(found.positive)}"
    title = f"{plain(found.target)} by {column}"
    if found.kind == "level":
        order = np.argsort(-next(iter(curves.values())), kind="stable")
        ax = list_axes(ax, [found.values[place] for place in order])
        ax.grid(True, axis="y")
        for name, curve in curves.items():
            ax.plot(curve[order], range(len(order)), "o", label=plain(name))
        return finish(ax, title, f"average {outcome}", corner=None)
    ax = axes(ax)
    for name, curve in curves.items():
        ax.plot(found.values, curve, "o-", markersize=3, linewidth=2, label=plain(name))
    return finish(ax, title, column, f"average {outcome}")


def contributions(
    model: Any,
    data: Any = None,
    *,
    index: int = 0,
    top: int = 12,
    ax: "Axes | None" = None,
    **choices: Any,
) -> "Axes":
    """The steps from the usual prediction to that of the row at `index`, from 0.

    The `top` largest come first, and the others as one. `choices` go to `Model.contributions`.
    """
    if isinstance(model, Model) and data is not None:
        choices, index = choices | {"index": [index]}, 0
    found = _result(model, "contributions", "base", data, **choices)
    if not 0 <= index < len(found.effects):
        raise SchussError(f"No row has the index {index}. The last has {len(found.effects) - 1}.")
    order = np.argsort(-np.abs(found.effects[index]), kind="stable")
    shown, others = np.split(order, [top if len(order) > top + 1 else len(order)])
    names = [f"{found.columns[place]} = {found.cell(index, place)}" for place in shown]
    steps = found.effects[index, shown]
    if len(others):
        names.append(f"{len(others):,} other columns")
        steps = np.r_[steps, found.effects[index, others].sum()]
    base, total = found.base[index], found.total[index]
    ax = list_axes(ax, names, each=0.32)
    colours = [BLUE if step >= 0 else ORANGE for step in steps]
    bars = ax.barh(range(len(steps)), steps, 0.68, base + np.cumsum(steps) - steps, color=colours)
    ax.bar_label(
        bars, list(map(with_same_decimals(steps, "+"), steps)), padding=3, fontsize="small"
    )
    ax.axvline(base, **GUIDE | {"zorder": 0.8, "alpha": 0.6})
    ax.use_sticky_edges = False
    ax.margins(x=0.15)
    units = plain(found.units)
    if found.labels is not None:
        units += f" of {plain(found.labels[index])} against {plain(found.against[index])}"
    show = with_same_decimals([*steps, total - base])
    return finish(ax, f"From the usual {show(base)} to this row's {show(total)}", units)


def moving_curves(found: "Dependence", most: int) -> dict[str, np.ndarray]:
    """One nameless curve, or of many classes those whose probabilities move most."""
    if not found.classes:
        return {"": found.average}
    if len(found.classes) == 2:
        return {"": found.average[:, found.classes.index(found.positive)]}
    places = np.argsort(-np.ptp(found.average, axis=0), kind="stable")[:most]
    return {str(found.classes[place]): found.average[:, place] for place in places}


def _result(model: Any, method: str, part: str, data: Any, *more: Any, **choices: Any) -> Any:
    if isinstance(model, Model) and data is not None:
        return getattr(model, method)(data, *more, **choices)
    if isinstance(model, Model) or not (hasattr(model, part) and hasattr(model, "to_frame")):
        raise SchussError(f"Give a Model and a table, or the result of model.{method}.")
    return model
