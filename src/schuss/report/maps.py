"""A map of rows for a page."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from schuss.plots.maps import axis_titles, plane_of
from schuss.plots.palette import colour
from schuss.report import words
from schuss.report.charts import MOST_DOTS, Axis, Chart, Panel
from schuss.sampling import sample_indices

if TYPE_CHECKING:
    from schuss.workflow.components import Components


def map_chart(
    components: "Components",
    classes: np.ndarray,
    names: Sequence[str] = (),
    colours: Sequence[str] = (),
) -> Chart:
    """Each row has the colour of its class: a place in `names`, or -1 to leave the row out."""
    known = np.flatnonzero(classes >= 0)
    shown = known[sample_indices(len(known), MOST_DOTS)]
    points, classes = plane_of(components)[shown], classes[shown]
    across, up = map(Axis.of, points.T, axis_titles(components))
    chart, kind = Chart(across, up, "A map of the rows"), "dots" + " many" * (len(points) > 600)
    for place in np.unique(classes).tolist():
        x, y = points[classes == place].T
        shade = colours[place] if colours else colour(place)
        chart.dots(x, y, shade, names[place] if names else "", kind)
    return chart


def map_panel(components: "Components", chart: Chart, coloured_by: str = "") -> Panel:
    by = f", coloured by {words.cell(coloured_by)}" if coloured_by else ""
    share = words.percent(min(float(components.explained[:2].sum()), 1), 0)
    note = f"Similar rows lie close together. These two directions hold {share} of the variation."
    return Panel(f"The rows, flattened to two dimensions{by}", note, chart)
