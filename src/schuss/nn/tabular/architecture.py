"""The layers of one member."""

import math
from typing import TYPE_CHECKING

import numpy as np

from schuss.nn import initializers, layers
from schuss.nn.regularizers import L1, L2
from schuss.nn.sequential import Sequential
from schuss.nn.tabular.settings import Settings
from schuss.nn.tabular.target import ScaledTarget

if TYPE_CHECKING:
    from schuss.features import Layout

ROWS_FOR_BINS = 100_000


def input_layer(
    layout: "Layout", curves: layers.PiecewiseLinear | None = None, penalty: float = 0.0
) -> layers.Columns:
    """The first layer of a network for encoded rows: numbers, one-hots, embeddings and bags."""
    parts: list[layers.Layer] = [] if curves is None else [curves]
    for category in layout.categories:
        levels = len(category.levels)
        if category.embedding is None:
            # A weight that no training row reaches would stay at its random start.
            parts.append(layers.OneHot(levels, mask_zero=levels > 1 and category.counts[0] == 0))
        else:
            parts.append(layers.Embedding(levels, category.embedding, "uniform", L2(penalty)))
    parts += [
        layers.Bag(len(bag.levels), bag.embedding or 1, "uniform", L2(penalty))
        for bag in layout.bags
    ]
    return layers.Columns(len(layout.numbers), parts)


def bin_edges(numbers: np.ndarray, bins: int) -> dict[int, np.ndarray]:
    """For each column with more than two values.

    A value counts by the root of its rows. Plain quantiles would spend nearly all the bins on the
    zeros of a column such as capital gains, and blur the rare amounts that matter.
    """
    if len(numbers) > ROWS_FOR_BINS:
        rng = np.random.default_rng(0)
        numbers = numbers[rng.choice(len(numbers), ROWS_FOR_BINS, replace=False)]
    edges = {}
    for column, values in enumerate(numbers.T if bins else ()):
        distinct, counts = np.unique(values.round(6).astype(np.float32), return_counts=True)
        if len(distinct) > bins + 1:
            reached = np.cumsum(np.sqrt(counts))
            places = reached.searchsorted(np.linspace(0, reached[-1], bins + 1))
            distinct = distinct[np.unique(places)]
        if len(distinct) > 2:
            edges[column] = distinct
    return edges


def make_member(
    layout: "Layout",
    edges: dict[int, np.ndarray],
    target: ScaledTarget,
    settings: Settings,
    rows: int,
    seed: int,
) -> Sequential:
    """Its last kernel is zero, so it begins by giving every row the average answer."""
    curves = None
    if edges:
        curves = layers.PiecewiseLinear(
            list(edges.values()),
            list(edges),
            settings.curve_spread,
            rate_factor=settings.curve_rate,
        )
    first = input_layer(layout, curves, settings.embedding_penalty / rows)
    # With no hidden layer, a scale would undo the lasso.
    scale = [layers.Scale()] if settings.depth else []
    parts = [first, *scale, layers.Dropout(settings.input_dropout)]
    for _ in range(settings.depth):
        parts.append(layers.Dense(settings.width, settings.activation))
        parts.append(layers.Dropout(settings.dropout))
    scores = target.average_scores
    start = initializers.Constant(scores)
    # The slope of a log loss is smaller than that of a squared error.
    lasso = L1(settings.lasso * (0.4 if target.classes else 1) / math.sqrt(rows))
    parts.append(layers.Dense(len(scores), target.last_activation, True, "zeros", start, lasso))
    return Sequential(parts, seed=seed)
