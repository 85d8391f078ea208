"""What every plot starts and ends with. Matplotlib is loaded only when one is drawn."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.errors import SchussError
from schuss.plots.palette import GREY, PALETTE, colour
from schuss.plots.text import find_fonts, plain
from schuss.sampling import sample_indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SQUARE, WIDE = (5.4, 5.0), (6.8, 4.3)
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 1, "linestyle": (0, (4, 3)), "zorder": 1}

MOST_DOTS = 5_000
_LEGEND_INSIDE, _LEGEND_COLUMN = 8, 16  # entries


def axes(ax: "Axes | None", size: tuple[float, float] = WIDE) -> "Axes":
    """The user's axes as they are, or tidy ones in a new figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    _, made = plt.subplots(figsize=size, layout="constrained")
    if plt.rcParams["axes.prop_cycle"] == plt.rcParamsDefault["axes.prop_cycle"]:
        made.set_prop_cycle(color=PALETTE)
    made.spines[["top", "right"]].set_visible(False)
    made.spines[:].set_color(GREY)
    made.tick_params(which="both", color=GREY, labelsize="small")
    made.grid(color=GREY, alpha=0.2, linewidth=0.7)
    made.set_axisbelow(True)
    return made


def list_axes(ax: "Axes | None", names: Sequence[object], each: float = 0.27) -> "Axes":
    """Axes with a line for each name, from the top down."""
    ax = axes(ax, (WIDE[0], 1.5 + each * max(len(names), 4)))
    ax.set_yticks(range(len(names)), [plain(name) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(False, axis="y")
    return ax


def finish(ax: "Axes", title: str, x: str = "", y: str = "", corner: str | None = "best") -> "Axes":
    """Add the words, in which users' text must already be `plain`, and a legend if one is due.

    The legend stands in that `corner`, or beside the axes if there is none or it is long.
    """
    ax.set(xlabel=x, ylabel=y)
    texts = [*ax.texts, ax.xaxis.label, ax.yaxis.label, ax.set_title(title, loc="left")]
    texts += [*ax.get_xticklabels(), *ax.get_yticklabels()]
    if 0 < (count := len(ax.get_legend_handles_labels()[0])) <= 3 * _LEGEND_COLUMN:
        place: dict[str, Any] = {"loc": corner}
        if corner is None or count > _LEGEND_INSIDE:
            place = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        legend = ax.legend(
            fontsize="small", edgecolor="none", ncols=-(-count // _LEGEND_COLUMN), **place
        )
        texts += legend.get_texts()
    for text in texts:
        find_fonts(text)
    return ax


def dots(ax: "Axes", x: np.ndarray, y: np.ndarray, **style: Any) -> None:
    """A scatter that stays readable, and quick to draw, however many rows there are."""
    shown = sample_indices(len(x), MOST_DOTS)
    size, alpha = (6, 0.85) if len(x) < 100 else (4.5, 0.6) if len(x) < 1000 else (3, 0.35)
    usual: dict[str, Any] = {"markersize": size, "alpha": alpha, "markeredgewidth": 0}
    ax.plot(x[shown], y[shown], "o", **usual | style)


def dots_by_class(
    ax: "Axes", points: np.ndarray, classes: np.ndarray, names: Sequence[object], **style: Any
) -> None:
    """`classes` are places in `names`."""
    shown = sample_indices(len(points), MOST_DOTS)
    usual = {"markersize": 5 if len(points) < 1000 else 3, "alpha": 0.8}
    for place, name in enumerate(names):
        x, y = points[shown][classes[shown] == place].T
        dots(ax, x, y, color=colour(place), label=plain(name), **usual | style)


def named(things: Any) -> dict[str, Any]:
    """One thing, a list or a dict, under the names to show. One alone needs no name."""
    if isinstance(things, Mapping):
        found = {str(name): thing for name, thing in things.items()}
    elif isinstance(things, list | tuple):
        names = [_name_of(thing) for thing in things]
        found = {
            f"{name} ({place + 1})" if names.count(name) > 1 else name: thing
            for place, (name, thing) in enumerate(zip(names, things, strict=True))
        }
    else:
        found = {"": things}
    if not found:
        raise SchussError("There is nothing to plot: the list is empty.")
    return found


def _name_of(thing: Any) -> str:
    if isinstance(thing, str):
        return thing
    if hasattr(thing, "learner"):
        return str(thing.learner.description)
    if hasattr(thing, "get_config") or hasattr(thing, "get_params"):  # these show their settings
        return " ".join(repr(thing).split())
    return getattr(thing, "__name__", type(thing).__name__)
