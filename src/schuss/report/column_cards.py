"""A column's distribution, and the target along it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from schuss.model.target import Target
from schuss.plots.palette import ORANGE, class_colours
from schuss.plots.text import with_same_decimals
from schuss.report import words
from schuss.report.charts import Axis, Bar, Chart, as_numbers, bar_list

if TYPE_CHECKING:
    from schuss.workflow.description import ColumnSummary

_MOST_CLASSES = 5
_FEWEST_ROWS, _LEAST_SHARE = 5, 0.0005  # in a bin, for its average target to be drawn


class Card(NamedTuple):
    column: "ColumnSummary"
    values: Chart | list[Bar]
    caption: str  # of the target's picture
    against: Chart | list[Bar] | None


class _Curve(NamedTuple):
    name: str
    colour: str
    means: np.ndarray


def cards(columns: Sequence["ColumnSummary"], target: Target | None) -> list[Card]:
    """The target has one scale in all of them, so that a column of no use gives a flat line."""
    curves = [_curves(column, target) for column in columns]
    drawn = [
        curve.means[_well_filled(column)]
        for column, some in zip(columns, curves, strict=True)
        for curve in some
    ]
    is_share = bool(target and target.classes)
    means = np.concatenate([[0] * is_share, *drawn])
    up = Axis.of(means, _caption(target), kind="share" if is_share else "number", ticks=3)
    return [
        _of_levels(column, some, up, is_share)
        if column.edges is None
        else _of_bins(column, some, up)
        for column, some in zip(columns, curves, strict=True)
    ]


def spark(column: "ColumnSummary") -> str:
    """The path of a tiny histogram, 100 wide and 20 high."""
    counts = column.counts.tolist()
    width, most = 100 / max(len(counts), 5), max(counts, default=0)
    return "".join(
        f"M{place * width:.0f} 20v-{max(20 * count / most, 1):.0f}h{0.8 * width:.0f}V20"
        for place, count in enumerate(counts)
        if count
    )


def _of_levels(column: "ColumnSummary", curves: list[_Curve], up: Axis, is_share: bool) -> Card:
    values = bar_list(column.levels, column.counts / max(column.counts.sum(), 1), words.percent)
    if not curves:
        return Card(column, values, "", None)
    name, colour, means = curves[0]
    show = words.percent if is_share else with_same_decimals(means)
    against = bar_list(column.levels, means, show, span=[up.high], colours=[colour] * len(means))
    return Card(column, values, f"Share of “{name}”" if name else up.title, against)


def _of_bins(column: "ColumnSummary", curves: list[_Curve], up: Axis) -> Card:
    edges, across = as_numbers(column.edges), Axis.of_column(column.edges)
    shares, drawn = column.counts / column.counts.sum(), _well_filled(column)
    histogram = Chart(across, Axis.of([0, shares.max()], kind="share", ticks=3), "A histogram")
    trend = Chart(across, up, up.title)
    for name, colour, means in curves:
        trend.line((edges[1:] / 2 + edges[:-1] / 2)[drawn], means[drawn], colour, name)
    return Card(column, histogram.bars(edges, shares), up.title, trend if curves else None)


def _well_filled(column: "ColumnSummary") -> np.ndarray:
    counts = column.counts
    return counts >= min(max(_FEWEST_ROWS, _LEAST_SHARE * counts.sum()), counts.max())


def _caption(target: Target | None) -> str:
    if target is None or target.task == "multiclass":
        return "Share of each class"
    if target.task == "binary":
        return f"Share of “{words.cell(target.positive)}”"
    return f"Average {words.cell(target.name)}"


def _curves(column: "ColumnSummary", target: Target | None) -> list[_Curve]:
    """The target's mean in each bin, or the shares of the classes that vary most."""
    means = column.target_means
    if means is None or target is None or not column.counts.any():
        return []
    if means.ndim == 1:
        return [_Curve("", ORANGE, means)]
    if target.task == "binary":
        return [_Curve("", ORANGE, means[:, target.classes.index(target.positive)])]
    known, weight = np.nan_to_num(means), column.counts / column.counts.sum()
    places = np.argsort(-(weight @ (known - weight @ known) ** 2), kind="stable")[:_MOST_CLASSES]
    labels = [target.classes[place] for place in places]
    colours = class_colours(labels, target.classes)
    return list(map(_Curve, map(words.cell, labels), colours, means.T[places]))
