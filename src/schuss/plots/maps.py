"""Maps: rows, or the levels of a category, flattened to two dimensions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.errors import SchussError, did_you_mean
from schuss.model.fitted import Model
from schuss.plots.canvas import MOST_DOTS, axes, dots, dots_by_class, finish
from schuss.plots.predictions import name_of
from schuss.plots.text import name_points, plain
from schuss.sampling import sample_indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from schuss.workflow.components import Components

_SIZE = (6.8, 5.2)
_MOST_COLOURS, _MOST_LEVELS = 30, 300


def row_map(result: Any, *, by: Any = None, ax: "Axes | None" = None) -> "Axes":
    """The rows of `schuss.segment` or `schuss.components`, on the first two components.

    They are coloured by segment, or `by` a label or a number for each row.
    """
    components = getattr(result, "map", result)
    if not hasattr(components, "explained"):
        raise SchussError(
            "A map needs a fresh result of schuss.segment or schuss.components. Segments that were "
            "loaded from a file hold no rows."
        )
    points, title = plane_of(components), "The rows"
    if by is not None and len(by) != len(points):
        raise SchussError(f"by has {len(by):,} values for {len(points):,} rows.")
    ax = axes(ax, _SIZE)
    if by is not None:
        _coloured(ax, points, np.asarray(by))
        title += f", by {plain(name)}" if (name := name_of(by, "")) else ""
    elif components is not result:
        names = [f"{g.number}: {', '.join(map(str, g.traits[:1]))}" for g in result.groups]
        dots_by_class(ax, points, result.labels - 1, names)
        title += ", by segment"
    else:
        dots(ax, *points.T)
    return finish(ax, title, *(plain(text, 64) for text in axis_titles(components)))


def embedding(
    model: Any,
    column: str | None = None,
    *,
    labels: Sequence[object] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """What a network learned about a category's levels. Those that it treats alike lie close.

    For a `Model`, `column` names the category, and its commonest levels are shown. For a
    `Sequential`, it names the layer, and `labels` the codes. A lone embedding needs no name.
    """
    tables = _of_model(model) if isinstance(model, Model) else _of_network(model)
    if not tables:
        raise SchussError("This model has no embedding. Ask for one with features.embedding.")
    column = next(iter(tables)) if column is None and len(tables) == 1 else column
    if column is None or column not in tables:
        hint = did_you_mean(column, tables)
        raise SchussError(f"Name one of the embeddings: {', '.join(map(repr, tables))}.{hint}")
    names, vectors = tables[column]
    if labels is not None and len(labels) != len(names):
        raise SchussError(f"There are {len(labels):,} labels for {len(names):,} levels.")
    centred = vectors[:_MOST_LEVELS] - vectors[:_MOST_LEVELS].mean(axis=0)
    directions, sizes, _ = np.linalg.svd(np.pad(centred, [(0, 1), (0, 1)]), full_matrices=False)
    points, shares = (directions * sizes)[:-1, :2], sizes**2 / (sizes @ sizes or 1)
    ax = axes(ax, _SIZE)
    dots(ax, *points.T)
    name_points(ax, points, names if labels is None else labels)
    titles = (f"direction {place + 1} ({shares[place]:.0%} of the variation)" for place in (0, 1))
    return finish(ax, f"The embedding of {plain(column)}", *titles)


def plane_of(components: "Components") -> np.ndarray:
    """The first two scores. A table may vary in only one direction."""
    scores = components.scores[:, :2]
    return np.pad(scores, [(0, 0), (0, 2 - scores.shape[1])])


def axis_titles(components: "Components") -> list[str]:
    """For the first two components, which way the columns that matter most run."""
    titles = ["", ""]
    for place, share in enumerate(components.explained[:2]):
        leading = components.leading(place, 2).items()
        terms = ", ".join(f"{'more' if size > 0 else 'less'} {name}" for name, size in leading)
        titles[place] = f"{terms}\N{LEFT-TO-RIGHT MARK} ({share:.0%})"  # a name may be Arabic
    return titles


def _coloured(ax: "Axes", points: np.ndarray, values: np.ndarray) -> None:
    is_number = values.dtype.kind in "iuf"
    names, places = np.unique(values if is_number else values.astype(str), return_inverse=True)
    if len(names) <= (10 if is_number else _MOST_COLOURS):
        dots_by_class(ax, points, places, names.tolist())
    elif is_number:
        shown = sample_indices(len(points), MOST_DOTS)
        marks = ax.scatter(points[shown, 0], points[shown, 1], 14, values[shown], linewidths=0)
        ax.figure.colorbar(marks, ax=ax)
    else:
        raise SchussError(f"by has {len(names):,} labels, and {_MOST_COLOURS} can be told apart.")


def _of_model(model: Model) -> dict[str, tuple[list[str], np.ndarray]]:
    """Each member of an ensemble has its own space, so their vectors are put end to end."""
    learner: Any = model.learner
    networks = learner.ensemble.members if learner.kind == "ensemble" else []
    networks = [learner.network] if learner.kind == "network" else networks
    layout = model.features.layout
    embedded = [each for each in layout.categories if each.embedding] + list(layout.bags)
    learned = [[vectors for _, vectors in _of_network(each).values()] for each in networks]
    tables = {}
    for category, vectors in zip(embedded, zip(*learned, strict=True), strict=False):
        commonest = np.argsort(-category.counts, kind="stable")[: np.count_nonzero(category.counts)]
        names = [category.levels[level] for level in commonest]
        tables[category.name] = names, np.hstack(vectors)[commonest]
    return tables


def _of_network(network: Any) -> dict[str, tuple[list[str], np.ndarray]]:
    if not hasattr(network, "named_weights"):
        raise SchussError(f"Expected a Model or a Sequential, but got {type(network).__name__}.")
    return {
        name.removesuffix("/embeddings"): ([str(code) for code in range(len(table))], table)
        for name, table in network.named_weights().items()
        if name.endswith("/embeddings")
    }
