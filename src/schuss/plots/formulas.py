"""The losses and activations themselves, drawn from the formulas that training uses."""

from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.errors import SchussError
from schuss.plots.canvas import axes, finish, named
from schuss.plots.palette import GREY
from schuss.plots.text import plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS = 601


def losses(
    which: Any = ("mse", "mae", "huber"),
    *,
    truth: float | None = None,
    reach: float = 3.0,
    derivatives: bool = False,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each of `nn.losses`, or of their names, as the prediction moves by `reach` either way.

    The `truth` is 0 for numbers, so that the prediction is the error. It is 1 for counts, and for
    two classes, where the prediction is the raw score. `derivatives` adds their slopes, dashed.
    """
    from schuss.nn import losses as known

    chosen = {name: known.get(each) for name, each in named(_listed(which)).items()}
    if any(isinstance(loss, known.CategoricalCrossentropy) for loss in chosen.values()):
        raise SchussError("Categorical cross-entropy has many scores. Plot binary_crossentropy.")
    has_counts = any(isinstance(loss, known.Poisson) for loss in chosen.values())
    has_classes = any(loss.is_classification for loss in chosen.values())
    truth = float(has_counts or has_classes) if truth is None else truth
    centre = 0 if has_classes else truth
    scores = np.linspace(
        max(centre - reach, 0.01 if has_counts else -np.inf), centre + reach, _POINTS
    )
    ax = axes(ax)
    for name, loss in chosen.items():
        for parameter in np.ravel(loss.parameter):
            value, slope = (f(scores, truth, parameter) for f in loss.formula[1:3])
            label = f"{name} at {parameter:g}" if np.size(loss.parameter) > 1 else name
            _curve(ax, scores, value, slope if derivatives else None, label)
    across = f"{'score' if has_classes else 'prediction'}, when the truth is {truth:g}"
    if truth == 0 and not has_classes:
        across = "error (prediction less truth)"
    return _finish(ax, "Losses", across, "loss", derivatives)


def activations(
    which: Any = ("relu", "sigmoid", "tanh"),
    *,
    reach: float = 3.0,
    derivatives: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each of `nn.activations`, or of their names, from `-reach` to `reach`.

    `derivatives` adds their slopes, dashed. Softmax is drawn against one rival of 0.
    """
    from schuss.nn import activations as known

    chosen = {name: known.get(each) for name, each in named(_listed(which)).items()}
    pairs = np.c_[np.linspace(-reach, reach, _POINTS), np.zeros(_POINTS)]
    ax = axes(ax)
    for name, function in chosen.items():
        slope = function.derivative(pairs)[:, 0] if derivatives else None
        _curve(ax, pairs[:, 0], function(pairs)[:, 0], slope, name)
    return _finish(ax, "Activations", "input", "output", derivatives)


def _listed(which: Any) -> Any:
    return which if isinstance(which, list | tuple | dict) else [which]


def _curve(ax: "Axes", x: np.ndarray, value: np.ndarray, slope: Any, name: str) -> None:
    (line,) = ax.plot(x, value, linewidth=2, label=plain(name))
    if slope is not None:
        ax.plot(x, slope, linewidth=1.3, linestyle="--", color=line.get_color())


def _finish(ax: "Axes", title: str, across: str, up: str, derivatives: bool) -> "Axes":
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    return finish(ax, title + ", with their derivatives dashed" * derivatives, across, up)
