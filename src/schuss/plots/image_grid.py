"""A grid of images with their labels."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.errors import SchussError
from schuss.plots.canvas import axes, finish
from schuss.plots.palette import RED
from schuss.plots.predictions import Predictions
from schuss.plots.text import plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ACROSS, _DOWN = 1.12, 1.42  # from one image to the next, in widths and heights of an image


def images(
    x: Any,
    labels: Any = None,
    *,
    model: Any = None,
    mistakes: bool = False,
    count: int = 24,
    columns: int = 8,
    ax: "Axes | None" = None,
) -> "Axes":
    """The first `count` images, which may be grey, in colour, or square and flattened.

    A `model` adds its prediction, in red, where that is wrong. `mistakes` shows those alone.
    `labels` are the true classes, and `columns` is the number of images in a line.
    """
    x, shown, wrong = np.asarray(x), np.arange(min(count, len(x))), {}
    if labels is not None and len(labels) != len(x):
        raise SchussError(f"There are {len(labels):,} labels for {len(x):,} images.")
    if mistakes and model is None:
        raise SchussError("mistakes=True needs the model whose mistakes they are.")
    title, names = "", None if labels is None else np.asarray(labels)
    if names is not None and names.size > len(names):  # one-hot rows
        names = names.argmax(axis=1)
    if model is not None:
        rows = len(x) if mistakes else len(shown)
        found = Predictions.of_classes(model, x[:rows], None if names is None else names[:rows])
        places = np.flatnonzero(found.chosen != found.truth)
        wrong = {place: found.labels[found.chosen[place]] for place in places}
        shown = places[:count] if mistakes else shown
        title = f"{len(places):,} of {rows:,} wrong (true → predicted)"
    pictures, columns = _as_pictures(x[shown]), max(min(columns, len(shown)), 1)
    lines, shape = max(math.ceil(len(shown) / columns), 1), pictures.shape[1] / pictures.shape[2]
    ax = axes(ax, (max(0.9 * columns, 4), 0.3 + 0.9 * lines * shape * _DOWN / _ACROSS))
    for order, (place, picture) in enumerate(zip(shown, pictures, strict=True)):
        left, top = _ACROSS * (order % columns), _DOWN * (order // columns)
        ax.imshow(picture, "gray_r", vmin=0, vmax=1, extent=(left, left + 1, top + 1, top))
        if names is not None:
            name, style = plain(names[place].item() if names.ndim > 1 else names[place], 12), {}
            if place in wrong:
                name, style = f"{name} → {plain(wrong[place], 12)}", {"color": RED}
            ax.text(left + 0.5, top + 1.05, name, style, ha="center", va="top", fontsize="small")
    ax.set(xlim=(0, _ACROSS * (columns - 1) + 1), ylim=(_DOWN * lines, 0), aspect=shape)
    ax.set_axis_off()
    return finish(ax, title)


def _as_pictures(x: np.ndarray) -> np.ndarray:
    """Of shape (images, height, width) or (images, height, width, channels), from 0 to 1."""
    if x.ndim == 2 and (side := math.isqrt(x.shape[1])) ** 2 == x.shape[1]:
        x = x.reshape(len(x), side, side)
    if not (x.ndim == 3 or (x.ndim == 4 and x.shape[3] in (1, 3, 4))):
        raise SchussError(
            f"An image cannot have the shape {x.shape[1:]}. Reshape the array to "
            "(images, height, width), with a last axis of 3 or 4 for colour."
        )
    low, high = float(x.min(initial=0)), float(x.max(initial=0))
    return (x - low) / (high - low or 1)
