"""The colours of plots and pages."""

import colorsys
from collections.abc import Sequence

BLUE, ORANGE, GREEN, RED = "#2f6fd6", "#ee8a2b", "#1c9e77", "#d6455d"
PALETTE = (BLUE, ORANGE, GREEN, RED, "#8a63d2", "#22a7c4", "#a8763e", "#e377b8", "#8fa31e")
GREY = "#8b94a3"

_GOLDEN_TURN = 0.381966  # no two hues that it reaches are ever the same


def colour(place: int) -> str:
    """The colour of a class or a series. There is no last one."""
    if place < len(PALETTE):
        return PALETTE[place]
    shares = colorsys.hls_to_rgb(place * _GOLDEN_TURN % 1, (0.38, 0.52, 0.66)[place % 3], 0.55)
    return "#" + "".join(f"{round(255 * share):02x}" for share in shares)


def class_colours(shown: Sequence[object], classes: Sequence[object]) -> list[str]:
    """Each class keeps its colour from chart to chart, unless there are too many to tell apart."""
    is_kept = len(classes) <= len(PALETTE) and all(label in classes for label in shown)
    return [colour(classes.index(label) if is_kept else at) for at, label in enumerate(shown)]
