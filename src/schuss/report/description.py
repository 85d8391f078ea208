"""The page that describes a table."""

from typing import TYPE_CHECKING, Any

import numpy as np

from schuss import storage
from schuss.plots.palette import BLUE, GREY, ORANGE
from schuss.plots.text import with_same_decimals
from schuss.report import words
from schuss.report.charts import Bar, Matrix, Panel, bar_list
from schuss.report.column_cards import cards, spark
from schuss.report.maps import map_chart, map_panel
from schuss.report.pages import write_page

if TYPE_CHECKING:
    from schuss.workflow.description import Description

_MOST_CARDS, _MOST_BARS, _MOST_LISTED = 48, 10, 5_000
_WEAK = 0.2  # a correlation below which a pair is not worth naming
_RAMP = {"lowest quarter": BLUE, "second": "#8fb4ee", "third": "#f3b877", "highest": "#d9660f"}


def write_description(description: "Description", path: storage.FilePath) -> None:
    """Write one HTML page: each column's distribution and bearing on the target, and the links."""
    target, columns = description.target, list(description.columns)
    others = [each for each in columns if not target or each.column != target.name]
    ranked = sorted(others, key=lambda each: -(each.strength or 0))
    telling = [each for each in ranked if each.strength][:_MOST_BARS]
    shown = [description[target.name]] if target else []
    write_page(
        "description.html",
        path,
        description=description,
        gaps=sum(each.gaps for each in columns) / max(description.rows * len(columns), 1),
        telling=bar_list(
            [c.column for c in telling], [c.strength or 0 for c in telling], words.percent
        ),
        gappy=_gappy(description),
        cards=cards((shown + ranked)[:_MOST_CARDS], target),
        listed=columns[:_MOST_LISTED],
        sparks=spark,
        correlations=_correlations(description.correlations),
        pairs=_pairs([each for each in description.correlations.pairs if abs(each[2]) >= _WEAK]),
        map=_map(description),
    )


def _gappy(description: "Description") -> list[Bar]:
    worst = sorted((c for c in description.columns if c.gaps), key=lambda c: -c.gaps)[:_MOST_BARS]
    shares = [each.gaps / description.rows for each in worst]
    return bar_list(
        [each.column for each in worst],
        shares,
        words.percent,
        span=[1],
        colours=[GREY] * len(worst),
    )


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


def _pairs(pairs: list[tuple[str, str, float]]) -> list[Bar]:
    pairs = pairs[:_MOST_BARS]
    names = [f"\u2068{first}\u2069 and \u2068{second}\u2069" for first, second, _ in pairs]
    values = [value for _, _, value in pairs]
    colours = [BLUE if value > 0 else ORANGE for value in values]
    return bar_list(names, values, with_same_decimals([1], "+"), span=[1], colours=colours)


def _map(description: "Description") -> Panel | None:
    components, target, values = description.map, description.target, description.map_target
    if components is None:
        return None
    if target is None or values is None:
        return map_panel(components, map_chart(components, np.zeros(len(components.scores), int)))
    if target.classes:
        places = {label: place for place, label in enumerate(target.classes)}
        classes = np.array([places.get(value, -1) for value in values.tolist()])
        chart = map_chart(components, classes, list(map(words.cell, target.classes)))
    else:
        known = np.isfinite(values)
        quarters = np.quantile(values[known], [0.25, 0.5, 0.75]).searchsorted(values)
        chart = map_chart(components, np.where(known, quarters, -1), [*_RAMP], [*_RAMP.values()])
    return map_panel(components, chart, target.name)
