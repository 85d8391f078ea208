"""What drives a model: the columns that it leans on, and how its predictions move with them."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.linear.summary import INTERCEPT
from schuss.model.fitted import Model
from schuss.plots.explanations import METRIC_NAMES, moving_curves
from schuss.plots.palette import BLUE, ORANGE, class_colours
from schuss.plots.text import with_same_decimals
from schuss.report import words
from schuss.report.charts import Axis, Bar, Chart, Panel, as_numbers, bar_list
from schuss.sampling import sample_indices

if TYPE_CHECKING:
    from schuss.model.explanations.dependence import Dependence
    from schuss.report.rows import Rows

_MOST_BARS, _MOST_CURVES, _MOST_LEVELS, _MOST_CLASSES = 12, 6, 8, 4
_MOST_ROWS, _FEWEST_ROWS, _MOST_SHUFFLED_CELLS = 4_000, 200, 100_000
_ROWS_FOR_CURVES, _MOST_TERMS = 500, 200
_NOTABLE = 0.02  # of the largest importance


@dataclass(frozen=True)
class Drivers:
    columns: tuple[str, ...]  # all of them, the most important first
    leading: list[str]  # those whose importance stands out from noise
    note: str
    bars: list[Bar]
    effects: list[Panel]


def drivers(model: Model, rows: "Rows") -> Drivers:
    shared: dict[str, Any] = {"history": rows.history, "threads": rows.threads}
    count = int(
        np.clip(_MOST_SHUFFLED_CELLS / len(model.features.inputs), _FEWEST_ROWS, _MOST_ROWS)
    )
    frame = rows.frame[sample_indices(rows.frame.height, count)]
    with _without_messages():
        found = model.importance(frame, sample=count, repeats=3, **shared)
        rises = found.mean
        is_notable = (rises > found.spread) & (rises > _NOTABLE * rises[0])
        leading = [found.columns[place] for place in np.flatnonzero(is_notable)]
        curves = [
            model.partial_dependence(frame, column, sample=_ROWS_FOR_CURVES, **shared)
            for column in leading[:_MOST_CURVES]
        ]
    note = (
        f"How much the {METRIC_NAMES[found.metric]} rises when one "
        "column's values are shuffled between rows."
    )
    bars = bar_list(found.columns[:_MOST_BARS], rises[:_MOST_BARS], with_same_decimals(rises, "+"))
    return Drivers(found.columns, leading, note, bars, _effects(curves))


def coefficients(model: Model) -> dict[str, Any] | None:
    """A linear model's terms, of which very many are cut short."""
    if not hasattr(model.learner, "summary"):
        return None
    summary = model.summary()
    terms = summary.to_dicts()
    shown = [term for term in terms if term["coefficient"] or term["term"] == INTERCEPT]
    return {"summary": summary, "terms": shown[:_MOST_TERMS], "count": len(terms)}


@contextmanager
def _without_messages() -> Iterator[None]:
    """What there is to say about these rows was said when they were first read."""
    log, thread = logging.getLogger("schuss"), threading.get_ident()

    def is_of_another_thread(record: logging.LogRecord) -> bool:
        return record.thread != thread

    log.addFilter(is_of_another_thread)
    try:
        yield
    finally:
        log.removeFilter(is_of_another_thread)


def _effects(found: list["Dependence"]) -> list[Panel]:
    """All on one scale, so that a steeper curve is a stronger effect."""
    curves = [moving_curves(each, _MOST_CLASSES) for each in found]
    values = [value for each in curves for curve in each.values() for value in curve]
    is_share = bool(found and found[0].classes)
    up = Axis.of(values + [0] * is_share, kind="share" if is_share else "number", ticks=4)
    return [
        _by_level(each, lines) if each.kind == "level" else _by_value(each, lines, up)
        for each, lines in zip(found, curves, strict=True)
    ]


def _by_value(found: "Dependence", curves: dict[str, np.ndarray], up: Axis) -> Panel:
    grid = as_numbers(found.values)
    chart = Chart(Axis.of_column(found.values), up, f"The prediction by {found.column}")
    shades = class_colours(list(curves), list(map(str, found.classes)))
    for (name, curve), shade in zip(curves.items(), shades, strict=True):
        chart.line(grid, curve, shade, name)
        if len(grid) <= 5:
            chart.dots(grid, curve, shade, kind="points")
    return Panel(words.cell(found.column), "", chart)


def _by_level(found: "Dependence", curves: dict[str, np.ndarray]) -> Panel:
    name, curve = next(iter(curves.items()))
    usual, order = float(np.average(curve, weights=found.shares)), np.argsort(-curve, kind="stable")
    show = words.percent if found.classes else with_same_decimals(curve)
    note = f"{f'For “{words.cell(name)}”, a' if name else 'A'}gainst the average of {show(usual)}."
    if len(order) > _MOST_LEVELS:
        order = np.r_[order[: _MOST_LEVELS // 2], order[-_MOST_LEVELS // 2 :]]
        note += " The highest and lowest of its common levels."
    colours = [BLUE if value >= usual else ORANGE for value in curve[order]]
    names = [found.values[place] for place in order]
    bars = bar_list(names, curve[order], show, origin=usual, colours=colours)
    return Panel(words.cell(found.column), note, bars)
