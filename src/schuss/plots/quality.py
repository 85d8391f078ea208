"""How predictions compare with the truth."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss import metrics
from schuss.errors import SchussError
from schuss.plots.canvas import GUIDE, SQUARE, axes, dots, finish, named
from schuss.plots.palette import BLUE, PALETTE, colour
from schuss.plots.predictions import Predictions
from schuss.plots.text import plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WITH_LONG_LEGEND = (7.6, 5.0)
_MOST_CLASSES_WITH_COUNTS, _MOST_NAMED_CLASSES = 30, 60


def true_against_predicted(
    model: Any, x: Any, y: Any = None, *, ax: "Axes | None" = None
) -> "Axes":
    """A dot for each row. Those of a perfect model lie on the diagonal."""
    found = Predictions.of_numbers(model, x, y)
    ax = axes(ax, SQUARE)
    dots(ax, found.output, found.truth)
    ends = [min(found.truth.min(), found.output.min()), max(found.truth.max(), found.output.max())]
    ax.plot(ends, ends, **GUIDE)
    r2, target = metrics.r2(found.truth, found.output, found.weight), plain(found.target)
    title = f"True against predicted (R² {r2:.3f})"
    return finish(ax, title, f"predicted {target}", f"true {target}")


def residuals(model: Any, x: Any, y: Any = None, *, ax: "Axes | None" = None) -> "Axes":
    """Each row's error against its prediction. A pattern is something that the model missed."""
    found = Predictions.of_numbers(model, x, y)
    ax = axes(ax)
    dots(ax, found.output, found.truth - found.output)
    ax.axhline(0, **GUIDE)
    title = f"Residuals (RMSE {metrics.rmse(found.truth, found.output, found.weight):.4g})"
    return finish(ax, title, f"predicted {plain(found.target)}", "true less predicted")


def roc(model: Any, x: Any, y: Any = None, *, ax: "Axes | None" = None) -> "Axes":
    """The ROC curve of the positive class, or of each of many classes against the rest."""
    curves = list(_rankings(model, x, y, metrics.auc))
    ax = axes(ax, SQUARE if len(curves) < len(PALETTE) else _WITH_LONG_LEGEND)
    for found, place, style in curves:
        ax.plot(*found.roc(place), **style)
    ax.plot([0, 1], [0, 1], **GUIDE)
    return finish(
        ax,
        "ROC curve, with the area under it",
        "false positive rate",
        "true positive rate",
        "lower right",
    )


def precision_recall(model: Any, x: Any, y: Any = None, *, ax: "Axes | None" = None) -> "Axes":
    """Precision against recall, for the positive class or for each of many against the rest."""
    curves = list(_rankings(model, x, y, metrics.average_precision))
    ax = axes(ax, SQUARE if len(curves) < len(PALETTE) else _WITH_LONG_LEGEND)
    for found, place, style in curves:
        ax.plot(*found.precision_recall(place), drawstyle="steps-pre", **style)
    if len(found.labels) == 2:
        ax.axhline(np.average(found.truth, weights=found.weight), **GUIDE)  # what guessing gives
    ax.set_ylim(-0.05, 1.05)
    return finish(
        ax, "Precision and recall, with the average precision", "recall", "precision", "lower left"
    )


def calibration(
    model: Any, x: Any, y: Any = None, *, bins: int = 10, ax: "Axes | None" = None
) -> "Axes":
    """How often each probability comes true: the positive class's, or the predicted one's.

    Rows fall into that many `bins` of equal width, and a dot's size shows how many it holds.
    """
    results = {name: Predictions.of_classes(each, x, y) for name, each in named(model).items()}
    if any(found.output.min() < 0 or found.output.max() > 1 for found in results.values()):
        raise SchussError("This model gives scores, not probabilities, so it has no calibration.")
    ax = axes(ax, SQUARE)
    for name, found in results.items():
        promised, kept, rows = found.calibration(bins)
        (line,) = ax.plot(promised, kept, label=plain(name))
        sizes = 12 + 120 * np.sqrt(rows / rows.sum())
        ax.scatter(promised, kept, sizes, color=line.get_color(), zorder=3)
    ax.plot([0, 1], [0, 1], **GUIDE)
    subject = plain(found.labels[1]) if len(found.labels) == 2 else "the predicted class"
    return finish(ax, "Calibration", f"probability given to {subject}", "share that came true")


def confusion_matrix(model: Any, x: Any, y: Any = None, *, ax: "Axes | None" = None) -> "Axes":
    """The rows of each true and predicted class, shaded by their share of the true class."""
    from matplotlib.colors import LinearSegmentedColormap

    found = Predictions.of_classes(model, x, y)
    (counts, shades), size = found.confusion(), len(found.labels)
    side = float(np.clip(3.6 + 0.2 * size, 4.4, 9))
    ax = axes(ax, (side + 0.3, side))
    blues = LinearSegmentedColormap.from_list("blues", ["#f6f8fc", BLUE])
    ax.imshow(shades, cmap=blues, vmin=0, vmax=1)
    if size <= _MOST_CLASSES_WITH_COUNTS:
        style: dict[str, Any] = {"ha": "center", "va": "center"}
        style["fontsize"] = "medium" if size <= 6 else "small" if size <= 12 else "x-small"
        for row, column in np.argwhere((counts > 0) | (size <= 6)):
            ink = "white" if shades[row, column] > 0.7 else "black"
            ax.text(column, row, f"{counts[row, column]:,.0f}", color=ink, **style)
    if size <= _MOST_NAMED_CLASSES:
        names = [plain(label, 24) for label in found.labels]
        is_tight = size * max(map(len, names)) > 60
        turned: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        ax.set_xticks(range(size), names, **turned if is_tight else {})
        ax.set_yticks(range(size), names)
    ax.grid(False)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    accuracy = metrics.accuracy(found.truth, found.chosen, found.weight)
    by = "" if found.weight is None else ", by weight"
    return finish(ax, f"Confusion matrix{by} ({accuracy:.1%} right)", "predicted", "true")


def _rankings(
    models: Any, x: Any, y: Any, score: Callable[..., float]
) -> Iterator[tuple[Predictions, int, dict[str, Any]]]:
    """Each model and class that gets a curve, with the style of its line."""
    for name, model in named(models).items():
        found = Predictions.of_classes(model, x, y)
        present = np.unique(found.truth).tolist()
        if len(present) < 2:
            raise SchussError("This curve needs rows of two classes or more, but all are of one.")
        for place in [1] if len(found.labels) == 2 else present:
            words = [name] if name and len(found.labels) == 2 else [name, str(found.labels[place])]
            label = plain(": ".join(filter(None, words)))
            style = {"label": f"{label} ({score(*found.against_the_rest(place)):.3f})"}
            style |= {"color": colour(place)} if len(present) > len(PALETTE) else {}
            yield found, place, style
