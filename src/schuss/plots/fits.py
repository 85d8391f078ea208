"""A model of one or two numbers, drawn over its data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.errors import SchussError
from schuss.model.fitted import Model
from schuss.plots.canvas import SQUARE, axes, dots, dots_by_class, finish, named
from schuss.plots.palette import GREY, colour
from schuss.plots.predictions import Predictions, name_of, outputs_of, refuse_targets
from schuss.plots.text import name_points, plain
from schuss.tables import read_table
from schuss.text import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVE_POINTS, _GRID_SIDE = 300, 220


@dataclass(frozen=True)
class _Plane:
    """Rows of a few numbers, and a model as a function of other such rows."""

    names: list[str]
    points: np.ndarray  # (rows, numbers), with NaN for gaps
    is_shown: np.ndarray  # for each row that was given: those with no target are left out
    rows: Predictions
    predict: Callable[[np.ndarray], np.ndarray]  # values, or for classes (rows, classes)


def fit(
    model: Any,
    x: Any,
    y: Any = None,
    *,
    steps: Sequence[int] = (),
    labels: Sequence[object] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The rows, and the line or curve of each model of one number.

    `steps` draws the line of an `SGDRegressor(record_steps=True)` after each of those numbers of
    steps. `labels` names the rows. A model may also be a function, such as a `numpy.poly1d`.
    """
    models = named(model)
    planes = {
        name: _plane(each, x, y, 1, "plots.partial_dependence") for name, each in models.items()
    }
    first = next(iter(planes.values()))
    if len(first.rows.labels) > 2:
        raise SchussError("This plot is for numbers or two classes. Try plots.partial_dependence.")
    across, truth = first.points[:, 0], first.rows.truth
    if labels is not None and len(labels) != len(first.is_shown):
        raise SchussError(f"There are {len(labels):,} labels for {len(first.is_shown):,} rows.")
    grid = np.linspace(np.nanmin(across), np.nanmax(across), _CURVE_POINTS)
    curves = {}
    for name, plane in planes.items():
        for step in steps:
            slope, intercept = _line_after(models[name], step)
            when = f"after {counted(step, 'step')}"
            curves[f"{name} {when}".strip()] = slope * grid + intercept
        if not len(steps):
            curves[name] = plane.predict(grid[:, None]).reshape(len(grid), -1)[:, -1]
    ax = axes(ax)
    dots(ax, across, truth, color=GREY)
    for name, curve in curves.items():
        ax.plot(grid, curve, linewidth=2, label=plain(name))
    if labels is not None:
        name_points(ax, np.c_[across, truth], list(compress(labels, first.is_shown)))
    target, column = plain(first.rows.target), plain(first.names[0])
    up = f"probability of {plain(first.rows.labels[1])}" if first.rows.labels else target
    return finish(ax, f"{target} against {column}", column, up)


def decision_boundary(model: Any, x: Any, y: Any = None, *, ax: "Axes | None" = None) -> "Axes":
    """The class that a model of two numbers gives to each point of the plane, under the rows."""
    plane = _plane(model, x, y, 2, "plots.confusion_matrix")
    if not (labels := plane.rows.labels):
        raise SchussError("This plot is for classes. For numbers, try plots.partial_dependence.")
    low, high = np.nanmin(plane.points, axis=0), np.nanmax(plane.points, axis=0)
    margin = np.where(high > low, 0.06 * (high - low), 1)
    across, up = np.meshgrid(*np.linspace(low - margin, high + margin, _GRID_SIDE).T)
    output = plane.predict(np.c_[across.ravel(), up.ravel()])
    if isinstance(model, Model) and model.threshold is not None:
        output = output - [1 - model.threshold, model.threshold]
    ax = axes(ax, (SQUARE[0] + 0.6, SQUARE[1]))
    second, best = np.sort(output, axis=1)[:, -2:].T
    for place, own in enumerate(output.T):
        lead = (own - np.where(own == best, second, best)).reshape(across.shape)
        if lead.max() > 0:  # a contour of the lead is smooth, where one of the class is jagged
            ax.contourf(across, up, lead, [0, lead.max()], colors=[colour(place)], alpha=0.16)
        if lead.min() < 0 < lead.max():
            ax.contour(across, up, lead, [0], colors=GREY, linewidths=0.8)
    dots_by_class(ax, plane.points, plane.rows.truth, labels)
    ax.grid(False)
    return finish(ax, f"Predicted {plain(plane.rows.target)}", *map(plain, plane.names))


def _plane(model: Any, x: Any, y: Any, width: int, other_plot: str) -> _Plane:
    def require(found: int, are_numbers: bool = True) -> None:
        if found != width or not are_numbers:
            wanted = "one column" if width == 1 else "two columns"
            has = f"has {found:,}" if found != width else "reads another kind"
            raise SchussError(
                f"This plot is for a model of {wanted} of numbers, but this one {has}. Train on "
                f"fewer, as with only=[...], or try {other_plot}."
            )

    if isinstance(model, Model):
        refuse_targets(y)
        names, schema = list(model.features.inputs), model.inputs.schema
        require(len(names), all(schema[name].kind == "number" for name in names))
        return _plane_of_table(model, x, names)
    points = np.asarray(x, float)
    points = points.reshape(len(points), -1)
    require(points.shape[1])
    columns = list(getattr(x, "columns", []))
    names = columns or ([name_of(x, "x")] if width == 1 else ["x0", "x1"])

    def as_given(rows: np.ndarray) -> Any:
        """An estimator that was fitted on a frame expects one."""
        return type(x)(dict(zip(columns, rows.T, strict=True))) if columns else rows

    rows = Predictions.of(model, as_given(points), y)
    every_row = np.ones(len(points), bool)
    return _Plane(names, points, every_row, rows, lambda at: outputs_of(model, as_given(at))[1])


def _plane_of_table(model: Model, data: Any, names: list[str]) -> _Plane:
    frame = model.inputs.schema.select([*names, model.target]).read(data)
    truth = model.inputs.target.encode(frame[model.target])
    is_labelled = ~np.isnan(truth)
    points = frame[names].to_numpy().astype(float)[is_labelled]

    def predict(rows: np.ndarray) -> np.ndarray:
        table = read_table(dict(zip(names, rows.T, strict=True)))
        return model.predict_encoded(model.features.transform(table), None)

    rows = Predictions.of_model(model, predict(points), truth[is_labelled], None)
    return _Plane(names, points, is_labelled, rows, predict)


def _line_after(model: Any, step: int) -> tuple[float, float]:
    if not hasattr(model, "step_coefs_"):
        raise SchussError("steps needs an SGDRegressor that was fitted with record_steps=True.")
    if not 1 <= step <= len(model.step_coefs_):
        raise SchussError(f"The fit took steps 1 to {len(model.step_coefs_):,}, not step {step}.")
    return model.step_coefs_[step - 1].item(), model.step_intercepts_[step - 1].item()
