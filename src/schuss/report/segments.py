"""The page of a table's segments."""

from typing import TYPE_CHECKING

import numpy as np

from schuss import storage
from schuss.plots.maps import plane_of
from schuss.plots.palette import colour
from schuss.report import words
from schuss.report.charts import Axis, Bar, Chart, Panel, bar_list
from schuss.report.maps import map_chart, map_panel
from schuss.report.pages import write_page

if TYPE_CHECKING:
    from schuss.model.segments import Segments

# The least silhouette for each verdict, after Kaufman and Rousseeuw's rule of thumb.
_GRADES = [
    (0.5, "Clearly separate groups", "good"),
    (0.25, "Loose groups", "fair"),
    (-1, "Slices of one cloud, not separate groups", "poor"),
]


def write_segments(segments: "Segments", path: storage.FilePath) -> None:
    """Write one HTML page: each segment in the table's own words, and a map of the rows."""
    silhouette = segments.silhouettes.get(len(segments.groups), np.nan)
    write_page(
        "segments.html",
        path,
        segments=segments,
        sizes=_sizes(segments),
        grade=next((each[1:] for each in _GRADES if silhouette >= each[0]), None),
        silhouette=silhouette,
        map=_map(segments),
        choice=_choice(segments.silhouettes, len(segments.groups)),
    )


def _sizes(segments: "Segments") -> list[Bar]:
    groups = segments.groups
    names, shares = [f"Segment {g.number}" for g in groups], [g.share for g in groups]
    return bar_list(names, shares, words.percent, colours=[colour(g.number - 1) for g in groups])


def _map(segments: "Segments") -> Panel | None:
    if segments.map is None or segments.labels is None:
        return None
    points, chart = plane_of(segments.map), map_chart(segments.map, segments.labels - 1)
    for group in segments.groups:
        if len(own := points[segments.labels == group.number]):
            x, y = np.median(own, axis=0)
            chart.notes.append((x, y, str(group.number), colour(group.number - 1)))
    return map_panel(segments.map, chart)


def _choice(silhouettes: dict[int, float], chosen: int) -> Panel | None:
    if len(silhouettes) < 2:
        return None
    counts, scores = np.array(sorted(silhouettes.items())).T
    across = Axis.of(counts, "segments", kind="whole", ticks=len(counts))
    chart = Chart(across, Axis.of(np.r_[0, scores], "silhouette", margin=0.1), "Silhouettes")
    chart.line(counts, scores).dots(counts, scores, kind="points")
    chart.notes.append((chosen, silhouettes[chosen], str(chosen), colour(0)))
    note = "The silhouette is higher when rows are nearer their own segment than the next one."
    return Panel(f"Why {chosen} segments", note, chart)
