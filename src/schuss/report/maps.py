"""A map of rows for a page."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from schuss.plots.canvas import sample
from schuss.plots.palette import colour
from schuss.report import words
from schuss.report.charts import MOST_DOTS, Axis, Chart

if TYPE_CHECKING:
    from schuss.workflow.components import Components


def map_note(components: "Components") -> str:
    shown = words.percent(min(float(components.explained[:2].sum()), 1), 0)
    return f"Similar rows lie close together. These two directions hold {shown} of the variation."


def map_chart(
    points: np.ndarray,
    titles: Sequence[str],
    classes: np.ndarray,
    names: Sequence[str] = (),
    colours: Sequence[str] = (),
) -> Chart:
    """Each point has the colour of its class, which is a place in `names` if there are any."""
    shown = sample(len(points), MOST_DOTS)
    points, classes = points[shown], classes[shown]
    across, up = (Axis.of(values, title) for values, title in zip(points.T, titles, strict=True))
    chart, kind = Chart(across, up, "A map of the rows"), "dots" + " many" * (len(points) > 600)
    for place in np.unique(classes).tolist():
        x, y = points[classes == place].T
        shade = colours[place] if colours else colour(place)
        chart.dots(x, y, shade, names[place] if names else "", kind)
    return chart
