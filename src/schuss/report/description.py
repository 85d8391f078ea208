"""The page that describes a table."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from schuss import storage
from schuss.plots.maps import axis_titles, plane_of
from schuss.plots.palette import BLUE, GREY, ORANGE, colour
from schuss.report import words
from schuss.report.charts import Axis, Bar, Chart, Matrix, Panel, as_numbers, bar_list
from schuss.report.maps import map_chart
from schuss.report.pages import write_page

if TYPE_CHECKING:
    from schuss.model.target import Target
    from schuss.workflow.description import ColumnSummary, Description

_MOST_CARDS, _MOST_BARS, _MOST_LISTED, _MOST_CLASSES = 48, 10, 5_000, 5
_FEWEST_ROWS = 5  # in a bin, for its average target to be drawn
_RAMP = {"lowest quarter": "#a9c6f2", "second": "#6396e4", "third": "#2f6fd6", "highest": "#d9660f"}


class Card(NamedTuple):
    column: "ColumnSummary"
    values: Chart | list[Bar] | None
    caption: str  # of the second picture
    against: Chart | list[Bar] | None


def write_description(description: "Description", path: storage.FilePath) -> None:
    """Write one HTML page: each column's distribution and bearing on the target, and the links."""
    target, columns = description.target, list(description.columns)
    others = [each for each in columns if not target or each.name != target.name]
    ranked = sorted(others, key=lambda each: -(each.strength or 0))
    telling = [each for each in ranked if each.strength][:_MOST_BARS]
    shown = [description[target.name]] if target else []
    write_page(
        "description.html",
        path,
        description=description,
        gaps=sum(each.gaps for each in columns) / max(description.rows * len(columns), 1),
        telling=bar_list([c.name for c in telling], [c.strength for c in telling], words.percent),
        gappy=_gappy(description),
        cards=[_card(each, target) for each in (shown + ranked)[:_MOST_CARDS]],
        listed=columns[:_MOST_LISTED],
        sparks=spark,
        correlations=_correlations(description.correlations),
        pairs=_pairs(description.correlations.pairs[:_MOST_BARS]),
        map=_map(description),
    )


def spark(column: "ColumnSummary") -> str:
    """The path of a tiny histogram, 100 wide and 20 high."""
    counts = np.asarray(column.counts)
    width = 100 / max(len(counts), 5)
    return "".join(
        f"M{place * width:.0f} 20v-{max(20 * count / counts.max(), 1):.0f}h{0.8 * width:.0f}V20"
        for place, count in enumerate(counts.tolist())
        if count
    )


def _gappy(description: "Description") -> list[Bar]:
    worst = sorted((c for c in description.columns if c.gaps), key=lambda c: -c.gaps)[:_MOST_BARS]
    shares = [each.gaps / description.rows for each in worst]
    return bar_list(
        [each.name for each in worst], shares, words.percent, colours=[GREY] * len(worst)
    )


def _card(column: "ColumnSummary", target: "Target | None") -> Card:
    counts = np.asarray(column.counts)
    if not counts.any():
        return Card(column, None, "", None)
    shares, curves = counts / counts.sum(), _curves(column, target)
    is_share = bool(target and target.classes)
    caption = (
        f"Average {words.cell(target.name)}" if target and not is_share else "Share of each class"
    )
    if target and target.task == "binary":
        caption = f"Share of “{words.cell(target.positive)}”"
    if column.edges is None:
        values, against = bar_list(column.levels, shares, words.percent), None
        if curves:
            name, (_, means) = next(iter(curves.items()))
            show = words.percent if is_share else words.aligned(means)
            against = bar_list(column.levels, means, show, colours=[ORANGE] * len(means))
            caption = f"Share of “{name}”" if name else caption
        return Card(column, values, caption, against)
    edges, across = as_numbers(column.edges), Axis.over(column.edges)
    histogram = Chart(across, Axis.of([0, shares.max()], kind="share", ticks=3), "Its histogram")
    enough, trend = counts >= min(_FEWEST_ROWS, counts.max()), None
    if curves:
        means = [mean for _, curve in curves.values() for mean in curve[enough]] + [0] * is_share
        trend = Chart(
            across,
            Axis.of(means, caption, kind="share" if is_share else "number", ticks=3),
            caption,
        )
        for name, (shade, curve) in curves.items():
            trend.line((edges[1:] / 2 + edges[:-1] / 2)[enough], curve[enough], shade, name)
    return Card(column, histogram.bars(edges, shares), caption, trend)


def _curves(column: "ColumnSummary", target: "Target | None") -> dict[str, tuple[str, np.ndarray]]:
    """The colour and the values of the target's mean, or of the shares that vary most."""
    means = column.target_means
    if means is None or target is None or column.name == target.name:
        return {}
    if means.ndim == 1:
        return {"": (ORANGE, means)}
    if target.task == "binary":
        return {"": (ORANGE, means[:, target.classes.index(target.positive)])}
    known, weight = np.nan_to_num(means), column.counts / column.counts.sum()
    places = np.argsort(-(weight @ (known - weight @ known) ** 2), kind="stable")[:_MOST_CLASSES]
    return {words.cell(target.classes[p]): (colour(p), means[:, p]) for p in places}


def _correlations(found: Any) -> Matrix | None:
    if len(found.names) < 2:
        return None
    cells = [
        [(_correlation(value) if value == value else "", np.nan_to_num(value)) for value in row]
        for row in found.matrix.tolist()
    ]
    return Matrix(list(map(words.cell, found.names)), cells)


def _correlation(value: float) -> str:
    return f"{value:z.2f}".replace("0.", ".").replace("1.00", "1").replace("-", "\N{MINUS SIGN}")


def _pairs(pairs: tuple[tuple[str, str, float], ...]) -> list[Bar]:
    names = [f"\u2068{first}\u2069 and \u2068{second}\u2069" for first, second, _ in pairs]
    values = [value for _, _, value in pairs]
    colours = [BLUE if value > 0 else ORANGE for value in values]
    return bar_list(names, values, "{:+.2f}".format, span=[1], colours=colours)


def _map(description: "Description") -> Panel | None:
    components, target, values = description.map, description.target, description.map_target
    if components is None:
        return None
    points, titles = plane_of(components), axis_titles(components)
    shown = words.percent(float(components.explained[:2].sum()), 0)
    note = f"Similar rows lie close together. These two directions hold {shown} of the variation."
    if target is None or values is None:
        chart = map_chart(points, titles, np.zeros(len(points), int))
    elif target.classes:
        places = {label: place for place, label in enumerate(target.classes)}
        classes = np.array([places.get(value, -1) for value in values.tolist()])
        names = list(map(words.cell, target.classes))
        chart = map_chart(points[classes >= 0], titles, classes[classes >= 0], names)
    else:
        known = np.isfinite(values)
        quarters = np.quantile(values[known], [0.25, 0.5, 0.75]).searchsorted(values[known])
        chart = map_chart(points[known], titles, quarters, list(_RAMP), list(_RAMP.values()))
    by = f", coloured by {words.cell(target.name)}" if target else ""
    return Panel(f"The rows, flattened to two dimensions{by}", note, chart)
