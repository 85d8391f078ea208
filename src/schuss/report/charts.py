"""Charts for pages: marks in an SVG that stretches to fit, under labels that are HTML.

So the text keeps its size on a phone, the browser finds a font for any script, and a chart takes
well under a millisecond to make. The macro `chart` in templates/parts.html draws one.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from schuss.plots.palette import BLUE
from schuss.report import words
from schuss.sampling import sample_indices

SIDE = 1000  # of the SVG's own square
MOST_DOTS = 1_500

_DOT_LAYERS = 6  # dots in one path do not darken each other
_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
_SECONDS = {"Y": 31_556_952, "M": 2_629_746, "D": 86_400, "h": 3_600, "m": 60, "s": 1}


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    title: str = ""

    @classmethod
    def of(
        cls,
        values: ArrayLike,
        title: str = "",
        *,
        kind: str = "number",
        margin: float = 0.04,
        ticks: int = 5,
    ) -> Self:
        """Round ticks over these values. A `kind` is "number", "share", or "date" in seconds."""
        finite = np.asarray(values, float)
        finite = finite[np.isfinite(finite)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
        if high - low <= 1e-9 * abs(high):
            low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
        room = margin * high - margin * low
        low, high = low - room * (low != 0), high + room
        return cls(low, high, _TICKS[kind](low, high, ticks), title)

    @classmethod
    def of_column(cls, values: Any, title: str = "", margin: float = 0.02) -> Self:
        """For a column's own values, which may be dates."""
        numbers = as_numbers(values)
        kind = "number" if (numbers % 1).any() or np.ptp(numbers) > 10 else "whole"
        kind = "date" if np.asarray(values).dtype.kind in "MO" else kind
        return cls.of(numbers, title, kind=kind, margin=margin, ticks=4)

    @classmethod
    def shares(cls, title: str = "") -> Self:
        return cls(0, 1, _share_ticks(0, 1, 5), title)

    def place(self, values: ArrayLike) -> np.ndarray:
        """From 0 at the low end to 1 at the high one."""
        return (np.asarray(values, float) / 2 - self.low / 2) / (self.high / 2 - self.low / 2)


class Mark(NamedTuple):
    kind: str  # its CSS classes
    path: str
    colour: str


@dataclass
class Chart:
    x: Axis
    y: Axis
    summary: str  # for those who cannot see it
    marks: list[Mark] = field(default_factory=list)
    legend: dict[str, str] = field(default_factory=dict)  # each name's colour
    notes: list[tuple[float, float, str, str]] = field(default_factory=list)  # x, y, text, colour

    def line(
        self, x: ArrayLike, y: ArrayLike, colour: str = BLUE, name: str = "", kind: str = "line"
    ) -> Self:
        return self._add(kind, "M" + " ".join(self._points(x, y)), colour, name)

    def guide(self, x: ArrayLike, y: ArrayLike) -> Self:
        return self.line(x, y, "var(--muted)", kind="guide")

    def area(self, x: ArrayLike, y: ArrayLike, colour: str = BLUE) -> Self:
        """Down to the foot of the chart."""
        x, foot = np.asarray(x), self.y.low
        return self.line(np.r_[x[0], x, x[-1]], np.r_[foot, y, foot], colour, kind="area")

    def dots(
        self, x: ArrayLike, y: ArrayLike, colour: str = BLUE, name: str = "", kind: str = ""
    ) -> Self:
        shown = sample_indices(np.size(x), MOST_DOTS)
        points = self._points(np.asarray(x)[shown], np.asarray(y)[shown])
        kind = kind or ("dots" if len(points) < 400 else "dots many")
        for layer in range(_DOT_LAYERS):
            self._add(kind, "".join(f"M{p}h.1" for p in points[layer::_DOT_LAYERS]), colour, name)
        return self

    def bars(self, edges: ArrayLike, heights: ArrayLike, colour: str = BLUE) -> Self:
        """A histogram. A bar that is not empty is always tall enough to see."""
        across, up = SIDE * self.x.place(edges), SIDE * self.y.place(heights)
        gap = 0.07 * np.diff(across)
        parts = (
            f"M{left:.0f} {SIDE}V{SIDE - max(height, 12):.0f}H{right:.0f}V{SIDE}"
            for left, right, height in zip(across[:-1] + gap, across[1:] - gap, up, strict=True)
            if height > 0
        )
        return self._add("bars", "".join(parts), colour, "")

    def _points(self, x: ArrayLike, y: ArrayLike) -> list[str]:
        points = SIDE * np.c_[self.x.place(x), 1 - self.y.place(y)]
        points = points[np.isfinite(points).all(axis=1)].clip(0, SIDE)
        return [f"{across:.0f} {down:.0f}" for across, down in points.tolist()]

    def _add(self, kind: str, path: str, colour: str, name: str) -> Self:
        if len(path) > 1:
            self.marks.append(Mark(kind, path, colour))
        if name:
            self.legend[name] = colour
        return self


class Bar(NamedTuple):
    """A line of the macro `bars`. It runs between two places from 0 to 1."""

    name: str
    text: str
    start: float
    end: float
    colour: str = BLUE


class Panel(NamedTuple):
    """A card with one picture."""

    title: str
    note: str
    content: Chart | list[Bar]


@dataclass(frozen=True)
class Matrix:
    """A square table of shaded cells, each a text and a shade from -1 to 1."""

    names: list[str]
    cells: list[list[tuple[str, float]]]

    @property
    def is_turned(self) -> bool:
        """Whether the names are too long to stand across the top."""
        longest = max(map(len, self.names))
        return longest > 1 and longest * len(self.names) > 30


def bar_list(
    names: Sequence[object],
    values: ArrayLike,
    show: Callable[[float], str] = words.number,
    *,
    origin: float = 0.0,
    span: ArrayLike = (),
    colours: Sequence[str] = (),
) -> list[Bar]:
    """Bars from `origin` to each value, on a scale that also holds `span`."""
    values = np.asarray(values, float)
    axis = Axis.of(np.r_[values, origin, span], margin=0)
    zero, ends = float(axis.place(origin)), axis.place(np.nan_to_num(values, nan=origin)).clip(0, 1)
    return [
        Bar(words.cell(name), show(value), min(zero, end), max(zero, end), colour)
        for name, value, end, colour in zip(
            names, values.tolist(), ends.tolist(), colours or [BLUE] * len(values), strict=True
        )
    ]


def as_numbers(values: Any) -> np.ndarray:
    """Numbers as they are, and dates as seconds."""
    values = np.asarray(values)
    return (values.astype("M8[s]") if values.dtype.kind in "MO" else values).astype(float)


def _round_values(low: float, high: float, most: int, least_step: float = 0) -> list[float]:
    power = 10.0 ** math.floor(math.log10(high / most - low / most))
    sizes = (max(size * power, least_step) for size in (1, 2, 5, 10, 20))
    step = next(s for s in sizes if math.floor(high / s) - math.ceil(low / s) <= most)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)]


def _number_ticks(low: float, high: float, most: int) -> list[tuple[float, str]]:
    values = _round_values(low, high, most)
    largest, step = max(abs(low), abs(high)), abs(values[-1] - values[0]) / len(values)
    fitting = (pair for pair in _SUFFIXES if max(pair[0], 1e4) <= largest < 1e15)
    unit, suffix = next((pair for pair in fitting if step >= pair[0] / 100), (1, ""))
    return [(value, words.exact(value / unit, 11) + suffix * bool(value)) for value in values]


def _whole_ticks(low: float, high: float, most: int) -> list[tuple[float, str]]:
    return [(value, words.exact(value)) for value in _round_values(low, high, most, 1)]


def _share_ticks(low: float, high: float, most: int) -> list[tuple[float, str]]:
    values = [value for value in _round_values(low, high, most) if value <= 1]
    return [(value, words.exact(100 * value) + "%") for value in values]


def _date_ticks(low: float, high: float, most: int) -> list[tuple[float, str]]:
    """At the starts of years, months, days and so on. Their labels are long, so they are few."""
    unit = next((unit for unit, size in _SECONDS.items() if high - low >= 2 * size), "s")
    first, last = (np.datetime64(int(end), "s").astype(f"M8[{unit}]") for end in (low, high))
    count = {"Y": most, "M": 3, "D": 3}.get(unit, 2)
    step = np.timedelta64(1, unit)  # type: ignore[call-overload]
    moments = np.arange(first + step, last + step, step)
    moments = moments[:: max(math.ceil(len(moments) / count), 1)]
    labels = moments.astype("M8[m]") if unit == "h" else moments
    seconds = moments.astype("M8[s]").astype(float).tolist()
    return [(at, str(label).replace("T", " ")) for at, label in zip(seconds, labels, strict=True)]


_TICKS = {
    "number": _number_ticks,
    "whole": _whole_ticks,
    "share": _share_ticks,
    "date": _date_ticks,
}
